"""What 0.1.0 stored keeps its meaning under the rules of the present store."""

import json

import psycopg
import pytest
from psycopg.rows import namedtuple_row

from pgmind.install import schema
from tests.support.callers import SqlCaller

ROW = {"content": "An imported row", "source": "csv", "key": "k1"}


def import_records(conn, records, space):
    query = "select action, problem from pgmind.import(%s, %s)"
    return conn.execute(query, [json.dumps(records), space]).fetchall()


@pytest.fixture
def old_database(empty_dsn):
    with psycopg.connect(empty_dsn, autocommit=True, row_factory=namedtuple_row) as conn:
        conn.execute(schema.build_install_script(version="0.1.0").encode())
        yield conn


def test_stored_memories_imported_rows_and_restores_are_still_known(old_database):
    caller = SqlCaller(old_database, "s")
    rent = caller.store("The rent is 900", "quokka call")
    restored = caller.store("The team likes tabs", "quokka call")
    caller.store("The team doesn't like tabs", "quokka call")
    caller.restore(restored.id)
    import_records(old_database, [ROW], "s")
    old_database.execute("analyze")
    old_database.execute(schema.build_install_script().encode())

    assert old_database.execute("select from pg_stats as s where s::text like '%quokka%'").rowcount == 0
    assert caller.store("the rent is 900.", "mail").id == rent.id
    assert caller.store("The rent is 950", "mail").action == "replaced"
    assert caller.store("The team doesn't like tabs", "mail").action == "reinforced"
    assert caller.get(restored.id).state == "live"

    record = ROW | {"external_id": "row 1"}
    edited = record | {"content": "An edited row", "key": "k2"}
    actions = [import_records(old_database, [r], "s")[0].action for r in (record, edited, edited, record)]
    assert actions == ["known", "replaced", "known", "replaced"]
    assert caller.check() == []


def test_the_empty_space_is_renamed_and_its_export_imports_with_oversized_metadata(old_database):
    caller = SqlCaller(old_database, "")
    key = caller.register_agent("ann")
    for name in "ab":
        caller.store_many([{"content": "A fact", "source": "chat", "metadata": {name: "x" * 600_000}}])
    caller.store("The name is taken", "chat", space="unnamed")
    records = [row[0] for row in caller.export()]
    notices = []
    old_database.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    old_database.execute(schema.build_install_script().encode())

    assert any('renamed to "unnamed_2"' in notice for notice in notices)
    renamed = SqlCaller(old_database, "unnamed_2")
    assert [m.content for m in renamed.using(key).recent()] == ["A fact"]
    assert import_records(old_database, records, "copy") == [("new", None)]
    assert sorted(renamed.recent(space="copy")[0].metadata) == ["a", "b"]
    assert renamed.check() == []

    for name in "cd":  # the present version keeps each statement's metadata, but merges only up to the limit
        renamed.store_many([{"content": "Another", "source": "chat", "metadata": {name: "x" * 600_000}}])
    assert sorted(renamed.recent()[0].metadata) == ["c"]


def read_index_rows(conn, space):
    query = """
        select m.content, k.key::text, k.subject_key from pgmind._match_key as k
        join pgmind._memory as m on (m.space, m.id) = (k.space, k.memory_id) where k.space = %(space)s
        union all
        select m.content, t.term, t.audience from pgmind._tag_term as t
        join pgmind._memory as m on (m.space, m.id) = (t.space, t.memory_id) where t.space = %(space)s
        union all
        select m.content, v.sort_key::text, v.path_hash from pgmind._metadata_value as v
        join pgmind._memory as m on (m.space, m.id) = (v.space, v.memory_id) where v.space = %(space)s
    """
    return sorted(conn.execute(query, {"space": space}))


def test_maintain_makes_the_indexes_of_upgraded_spaces_equal_fresh_ones(old_database):
    tagged = [
        {"content": "The rent is 900", "source": "chat", "tags": ["billingService", "Zürich—Büro", "v1.2"]}
        | {"metadata": {"priority": 3}}
    ]
    items = tagged + [{"content": f"Ann owns ticket {n}", "source": "chat"} for n in range(1010)]
    SqlCaller(old_database, "large").store_many(items)
    SqlCaller(old_database, "small").store_many(tagged)
    old_database.execute(schema.build_install_script().encode())
    SqlCaller(old_database, "fresh large").store_many(items)
    SqlCaller(old_database, "fresh small").store_many(tagged)
    assert len(SqlCaller(old_database, "small").list_memories(metadata_path="$.priority > 2")) == 1

    query = "select detail from pgmind.maintain() where task = 'upgrade'"
    with psycopg.connect(old_database.info.dsn, password=old_database.info.password) as writer:
        writer.execute("select pgmind._lock_space('large'), pgmind._lock_space('small')")
        assert [row.detail for row in old_database.execute(query)] == [{"busy": True}] * 2
    rounds = [[row.detail for row in old_database.execute(query)] for _ in range(3)]

    assert [sum(detail["memories"] for detail in details) for details in rounds] == [1000, 12, 0]
    assert [any(detail["more"] for detail in details) for details in rounds] == [True, False, False]
    for space in ("large", "small"):
        assert read_index_rows(old_database, space) == read_index_rows(old_database, f"fresh {space}")
    assert SqlCaller(old_database, "large").store("The rent is 950", "mail").action == "replaced"
