"""The blend of recall's scores with a cross-encoder's."""

import psycopg
import pytest

BLEND = "select * from pgmind.blend_scores(%s::float8[], %s::float8[])"


def test_reranker_reorders_near_ties_only(db):
    rows = db.execute(BLEND, [[0.9, 0.5, 0.48, 0.48], [0.0, 0.0, 1.0, 1.0]]).fetchall()
    assert [row.item for row in rows] == [1, 3, 4, 2]
    assert [row.score for row in rows] == pytest.approx([0.765, 0.558, 0.558, 0.425])
    assert db.execute(BLEND, [[], []]).fetchall() == []


@pytest.mark.parametrize("reranker_scores", [[], [0.1, 0.2], [None], None])
def test_unpaired_score_is_rejected(db, reranker_scores):
    with pytest.raises(psycopg.Error, match="same length") as caught:
        db.execute(BLEND, [[0.5], reranker_scores])
    assert caught.value.sqlstate == "PM001"
