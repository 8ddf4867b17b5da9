"""The order of versions in history, and edits that void an inferred update."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise, permutations

import pytest

START = datetime(2026, 1, 1, tzinfo=UTC)
CONTENTS = ["Lunch is pizza", "The canteen serves soup", "Everyone brings sandwiches"]


def store_on_day(mind, content, day, **fields):
    return mind.store(content, "test", created_at=START + timedelta(day), **fields).id


@pytest.mark.parametrize("days", list(permutations(range(3))))
def test_history_lists_each_version_before_its_replacement(mind, days):
    ids = [store_on_day(mind, content, day) for content, day in zip(CONTENTS, days, strict=True)]
    for replaced_id, replacement_id in pairwise(ids):
        mind.supersede_memory(replaced_id, replacement_id)
    assert [memory.id for memory in mind.history(ids[0])] == ids


@pytest.mark.parametrize(
    ("fields", "conflicting_fields"),
    [
        ({"metadata": {"site": "Leeds"}}, {"metadata": {"site": "York"}}),
        ({"tags": ["site:leeds"]}, {"tags": ["site:york"]}),
    ],
)
def test_conflicting_edit_voids_an_inferred_update_until_it_is_undone(
    db, mind, space, fields, conflicting_fields
):
    older, newer = (store_on_day(mind, content, day, **fields) for day, content in enumerate(CONTENTS[:2]))
    db.execute("insert into pgmind._inferred_update values (%s, %s, %s, 0.99)", [space, older, newer])

    def get_outdated_by_and_update_count():
        (hit,) = (hit for hit in mind.recall("is lunch pizza?") if hit.id == older)
        return hit.outdated_by, len(mind.sql("select * from pgmind.list_inferred_updates(%s)", [space]))

    assert get_outdated_by_and_update_count() == (newer, 1)
    mind.update_memory(newer, **conflicting_fields)
    assert get_outdated_by_and_update_count() == (None, 0)
    mind.update_memory(newer, **fields)
    assert get_outdated_by_and_update_count() == (newer, 1)
