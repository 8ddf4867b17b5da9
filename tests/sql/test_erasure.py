"""After forget, a memory's text, tags and names are in no table, and not in the planner's statistics."""

import psycopg
import pytest

import pgmind


def list_relations_containing(conn, word):
    relations = conn.execute(
        "select oid::regclass::text from pg_class"
        " where relnamespace = 'pgmind'::regnamespace and relkind in ('r', 'm')"
    ).fetchall()
    return {
        name
        for (name,) in [*relations, ("pg_stats",)]
        if conn.execute(f"select from {name} as t where t::text ilike %s limit 1", [f"%{word}%"]).rowcount
    }


@pytest.mark.parametrize("function", ["forget", "retract_memory", "forget_space"])
def test_nothing_of_a_deleted_memory_remains(bare_dsn, function):
    with psycopg.connect(bare_dsn, autocommit=True) as conn, pgmind.connect(conn, space="s") as mind:
        mind.store_many({"content": f"Invoice {n} was paid", "source": "csv"} for n in range(12))
        fields = {"source": "quokka call", "tags": ["quokka"], "metadata": {"quokka": 1}, "speaker": "Quokka"}
        items = [fields | {"content": f"Billing depends on Quokka for region {n}"} for n in range(4)]
        items.append(fields | {"content": "Quokka says hello", "thread": "quokka", "external_id": "quokka"})
        ids = [stored.id for stored in mind.store_many(items)]
        mind.store_many(item | {"source": "quokka mail"} for item in items)
        mind.link(ids[0], ids[1], relation="quokka")
        mind.retag()
        conn.execute("analyze")
        assert {"pgmind._retag_state", "pgmind._restatement"} <= list_relations_containing(conn, "quokka")

        if function == "forget_space":
            mind.forget_space("s")
        else:
            for id in ids:
                conn.execute(f"select pgmind.{function}(%s, 's')", [id])
        assert list_relations_containing(conn, "quokka") == set()
