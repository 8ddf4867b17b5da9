"""The installer and the client through a real PgBouncer, in transaction mode."""

import psycopg
import pytest

import pgmind
from pgmind.install.installer import install
from tests.support.deploying import run_pooler


@pytest.fixture
def pooled_dsn(empty_dsn):
    with run_pooler(empty_dsn) as dsn:
        yield dsn


def test_no_session_state_reaches_the_next_client(pooled_dsn):
    install(pooled_dsn, plpython=False)
    with pgmind.connect(pooled_dsn) as admin:
        keys = {name: admin.register_agent(name) for name in ("ana", "bo")}
        with (
            pgmind.connect(pooled_dsn, key=keys["ana"]) as ana,
            pgmind.connect(pooled_dsn, key=keys["bo"]) as bo,
        ):
            secret = ana.store("Project Kite ships in May", source="s", visibility="private")
            for _ in range(8):  # past the count at which psycopg prepares a statement
                assert [hit.id for hit in ana.recall("Project Kite")] == [secret.id]
                assert bo.recall("Project Kite") == []
    with psycopg.connect(pooled_dsn) as conn:
        left = conn.execute(
            "select (select agent from pgmind.whoami()), (select count(*) from pg_prepared_statements),"
            "(select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid())"
        )
        assert left.fetchone() == (None, 0, 0)
