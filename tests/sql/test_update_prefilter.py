"""Which pairs of long texts reach the update classifier."""

import pytest

BRIDGE = (
    "The Harwick bridge is a steel arch that carries a railway and a footpath across the river Lune. It"
    " opened in 1931, spans 240 metres, and is inspected every spring by the county engineers, who publish"
    " a report."
)
REVISION = BRIDGE.replace("every spring", "each autumn").replace("county", "regional")
RELATED = (
    "The Harwick ferry crossed the river Lune until the bridge made it unprofitable. Its last boat, a"
    " paddle steamer named Curlew, was sold to a museum, restored by volunteers, and gives short summer"
    " tours from the old quay."
)


@pytest.mark.parametrize(
    ("later", "expected_count"), [(REVISION, 1), (RELATED, 0)], ids=["revision", "related"]
)
def test_a_document_is_a_candidate_only_for_its_revision(mind, db, space, later, expected_count):
    mind.store(BRIDGE, "test", created_at="2026-01-05")
    mind.store(later, "test", created_at="2026-03-05")
    mind.maintain(space=space)
    rows = db.execute("select from pgmind._update_candidate where space = %s", [space])
    assert rows.rowcount == expected_count
