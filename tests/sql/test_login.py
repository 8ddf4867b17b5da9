"""A login never leaves the caller with the role's own rights by mistake."""

import psycopg
import pytest


@pytest.fixture
def key(mind):
    mind.store("A secret", "chat", visibility="private")
    return mind.register_agent("ann")


@pytest.mark.parametrize("protocol", ["simple", "extended", "prepared"])
def test_login_in_autocommit_is_an_error(db, key, protocol):
    with pytest.raises(psycopg.Error, match="outside a transaction block") as refusal:
        if protocol == "simple":
            db.execute(f"select pgmind.login('{key}')")
        else:
            db.execute("select * from pgmind.login(%s)", [key], prepare=protocol == "prepared")
    assert refusal.value.sqlstate == "PM006"
    assert db.execute("select from pg_cursors where is_holdable").rowcount == 0


def test_a_login_and_a_call_in_one_statement_work(db, key):
    query = "select (select count(*) from pgmind.recent(l.space)) from pgmind.login(%s) as l"
    assert db.execute(query, [key]).fetchone() == (0,)
    assert db.execute("select is_admin from pgmind.whoami()").fetchone() == (True,)


def test_a_transaction_may_log_in_without_making_a_call(db, key):
    for _ in range(2):
        with db.transaction():
            db.execute("set transaction read only")
            db.execute("select pgmind.login(%s)", [key])
    assert db.execute("select is_admin from pgmind.whoami()").fetchone() == (True,)


def test_a_login_survives_a_rolled_back_savepoint(db, key):
    with db.transaction():
        db.execute("select pgmind.login(%s)", [key])
        with db.transaction(force_rollback=True):
            db.execute("select pgmind.whoami()")
        assert db.execute("select agent from pgmind.whoami()").fetchone() == ("ann",)


@pytest.mark.parametrize(
    "query",
    [
        "with l as (select pgmind.login(%s)) select content from pgmind.recent()",
        "/* app */ WITH l AS (SELECT * FROM PGMIND.LOGIN (%s))\n SELECT content FROM pgmind.memories",
        "select r.content, pgmind.login(%s) from pgmind.recent() as r",
        "select (select max(content) from pgmind.memories where source = 'chat'), pgmind.login(%s)",
        "with l as (select pgmind.login(%s)) select pgmind.store('Stored as an admin', 'chat')",
    ],
)
def test_a_call_that_precedes_the_login_in_its_statement_is_an_error(db, key, query):
    with pytest.raises(psycopg.Error, match="before the login") as refusal, db.transaction():
        db.execute(query, [key])
    assert refusal.value.sqlstate == "PM006"


@pytest.mark.parametrize(
    "query",
    [
        "select pgmind.store('Call pgmind.login(key) first; it''s required', 'chat')",
        "select pgmind.store($$Call pgmind.login(key) first$$, 'chat')",
        "select pgmind.store(E'It\\'s pgmind.login(key)', 'chat')",
        "select pgmind.whoami() -- no pgmind.login(key) here",
        "select /* nor pgmind.login(key) here */ pgmind.whoami()",
        "select pgmind.login(pgmind.register_agent('bob'))",
    ],
)
def test_an_admin_statement_may_mention_login(db, query):
    with db.transaction():
        assert db.execute(query).rowcount == 1


def test_the_planner_may_call_a_function_before_a_lateral_login(mind, key):
    query = "select content from pgmind.memories where created_at > pgmind.instant('2020-01-01')"
    assert mind.using(key=key).sql(query) == []
