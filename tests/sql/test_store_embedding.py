"""When a store runs the model in the database."""

import pytest

from tests.support.callers import SqlCaller

pytestmark = pytest.mark.plpython

CONTENT = "The deploy window opens at noon"


def count_embedder_calls(db):
    query = "select coalesce(pg_stat_get_xact_function_calls('pgmind._embed_texts'::regproc), 0)"
    return db.execute(query).fetchone()[0]


def test_a_verbatim_duplicate_is_not_embedded(db, space):
    caller = SqlCaller(db, space)
    with db.transaction():
        db.execute("set local track_functions = 'pl'")
        initial_count = count_embedder_calls(db)
        assert [caller.store(CONTENT, source).action for source in ("chat", "mail")] == ["new", "reinforced"]
        assert count_embedder_calls(db) == initial_count + 1


def test_a_repeated_text_with_another_subject_gets_its_vector(db, space):
    caller = SqlCaller(db, space)
    assert [caller.store(CONTENT, "chat", tags=[tag]).action for tag in ("env:a", "env:b")] == ["new", "new"]
    query = "select count(*) as total, count(distinct embedding::text) from pgmind._vector where space = %s"
    assert tuple(db.execute(query, [space]).fetchone()) == (2, 1)
    assert caller.check() == []
