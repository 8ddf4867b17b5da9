"""Faults that users of other memory systems have met. Others are tested beside their subject."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import psycopg
import pytest
from psycopg.rows import namedtuple_row

import pgmind
from tests.support.callers import SqlCaller
from tests.support.deploying import run_pooler
from tests.support.results import list_contents


def test_the_new_value_outranks_the_old_but_not_in_the_past(caller):
    caller.store("Builds run on Jenkins", "chat", created_at="2026-01-15T12:00Z")
    caller.store("Builds now run on Buildkite", "chat", created_at="2026-06-15T12:00Z")
    assert list_contents(caller.recall("where do builds run?")) == ["Builds now run on Buildkite"]
    assert list_contents(caller.recall("where do builds run?", as_of="2026-03-15T12:00Z")) == [
        "Builds run on Jenkins"
    ]


def test_shared_name_does_not_connect_two_agents_private_memories(caller):
    agents = {name: caller.using(key=caller.register_agent(name)) for name in ("ann", "bob")}
    ids = {
        name: agent.store(f"Project Kite pays {name}", "chat", visibility="private", tags=[name]).id
        for name, agent in agents.items()
    }
    for name, other in [("ann", "bob"), ("bob", "ann")]:
        me, mine, theirs = agents[name], ids[name], ids[other]
        assert [(m.id, m.tags) for m in me.recall("Project Kite", top_k=10)] == [(mine, [name])]
        assert [m.id for m in me.recent()] == [mine]
        assert me.related(mine) == me.history(theirs) == me.recall("Kite", tags=[other], top_k=1) == []
        assert (me.get(theirs), me.forget(theirs), me.why_not("Kite", theirs).reason) == (
            None,
            0,
            "not_found",
        )
        with pytest.raises(pgmind.NotFound):
            me.link(mine, theirs)
    echo = agents["ann"].store("Project Kite pays bob", "chat", visibility="private")
    assert ids["bob"] not in (echo.id, *echo.similar_ids)


@pytest.mark.parametrize("server_zone", ["Etc/GMT-14", "Etc/GMT+11"])
def test_yesterday_ignores_the_session_time_zone(caller, db, mind, server_zone):
    db.execute("select set_config('timezone', %s, false)", [server_zone])
    mind.sql("select set_config('timezone', %s, false)", [server_zone], writes=True)
    window = caller.time_window("yesterday", asked_at="2026-03-18T10:30Z", time_zone="Europe/Paris")
    assert [window.lower, window.upper] == [datetime(2026, 3, day, 23, tzinfo=UTC) for day in (16, 17)]


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("what listens on port 2019?", "Caddy's admin API listens on port 2019"),
        ("may I deploy?", "You may deploy after a review"),
        ("what lived 90000 years ago?", "Mammoths lived 90000 years ago"),
    ],
)
def test_number_is_not_parsed_as_a_date(caller, query, answer):
    caller.store(answer, "chat")
    assert caller.time_window(query) is None
    assert list_contents(caller.recall(query)) == [answer]


@pytest.mark.parametrize(
    ("character", "in_python", "in_postgres"),
    [("\0", "NUL byte", "Unicode escape"), ("\ud83d", "lone surrogate", "type json")],
    ids=["NUL", "surrogate"],
)
def test_invalid_character_rejects_the_whole_batch(caller, mind, character, in_python, in_postgres):
    items = [{"content": text, "source": "chat"} for text in ("A good one", f"A bad{character} one")]
    with pytest.raises(pgmind.InvalidInput) as refusal:
        caller.store_many(items)
    if caller is mind:
        assert refusal.value.message.startswith(f"item 2: content holds a {in_python}")
    else:  # the cast to jsonb refuses it before pgmind is called, and quotes the context
        assert in_postgres in refusal.value.message
        assert "A bad" in refusal.value.__cause__.diag.context
    assert caller.recent() == []


def test_concurrent_python_clients_neither_duplicate_nor_deadlock(dsn, mind, space):
    facts = ["Builds run on Buildkite", *(f"Invoice {n} was paid" for n in range(20))]
    items = [
        {"content": fact, "source": "chat", "embedding": vector}
        for fact, vector in zip(facts, mind.embed(facts), strict=True)
    ]
    batches = [items[:1]] * 16 + [items[1:], items[:0:-1]]
    barrier = threading.Barrier(len(batches))

    def store_batch(batch):
        with pgmind.connect(dsn, space=space) as client:
            barrier.wait(60)
            return [stored.id for stored in client.store_many(batch)]

    with ThreadPoolExecutor(len(batches)) as pool:
        *singles, forward, backward = pool.map(store_batch, batches)
    assert (singles, forward) == ([singles[0]] * 16, backward[::-1])
    assert sorted(list_contents(mind.recent(top_k=100))) == sorted(facts)


def test_a_login_in_sql_does_not_reach_the_poolers_next_client(bare_dsn):
    options = {"autocommit": True, "row_factory": namedtuple_row, "prepare_threshold": None}
    with (
        run_pooler(bare_dsn) as dsn,
        psycopg.connect(dsn, **options) as one,
        psycopg.connect(dsn, **options) as other,
    ):
        ann, bob = (
            SqlCaller(conn, "default", SqlCaller(conn, "default").register_agent(name))
            for conn, name in [(one, "ann"), (other, "bob")]
        )
        ann.store("Project Kite ships in May", "chat", visibility="private")
        assert other.execute("select agent from pgmind.whoami()").fetchall() == [(None,)]
        assert [len(agent.recall("Project Kite", top_k=5)) for agent in (ann, bob)] == [1, 0]
