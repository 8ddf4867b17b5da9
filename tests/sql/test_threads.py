"""A thread stays in order of time however it is loaded, at a cost that doesn't grow with its length."""

import json
import uuid
from datetime import UTC, datetime, timedelta

import psycopg
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

START = datetime(2025, 1, 1, tzinfo=UTC)
VECTOR = [1] + [0] * 383


def store_messages_at(conn, space, minutes, **fields):
    items = [
        {"content": uuid.uuid4().hex, "source": "chat", "thread": "t", "embedding": VECTOR, **fields}
        | {"created_at": (START + timedelta(minutes=minute)).isoformat()}
        for minute in minutes
    ]
    return [
        row[0] for row in conn.execute("select * from pgmind.store_many(%s, %s)", [json.dumps(items), space])
    ]


def list_recent_ids(conn, space, top_k):
    query = "select id from pgmind.recent(%s, %s::int, thread => 't', dormant => true)"
    return [row[0] for row in conn.execute(query, [space, top_k])]


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.lists(st.integers(0, 12), min_size=1, max_size=4), st.booleans()), max_size=6))
def test_turns_follow_time_and_only_forgetting_leaves_gaps(db, calls):
    space, messages, forgotten = f"thread-{uuid.uuid4()}", [], 0
    for minutes, forget in calls:
        messages += zip(minutes, store_messages_at(db, space, minutes), strict=True)
        if forget:
            db.execute("select pgmind.forget(%s, %s)", [messages.pop(len(messages) // 2)[1], space])
            forgotten += 1
        rows = db.execute("select id, turn from pgmind._memory where space = %s order by turn", [space])
        turns = dict(rows.fetchall())
        assert list(turns) == [id for _, id in sorted(messages)]
        assert len(set(turns.values())) == len(messages)
        assert not messages or max(turns.values()) - min(turns.values()) < len(messages) + forgotten
    assert list_recent_ids(db, space, 3) == [id for _, id in sorted(messages, reverse=True)[:3]]
    assert db.execute("select * from pgmind.check(%s) where part = 'threads'", [space]).fetchall() == []


def test_recent_merges_the_audiences_of_a_thread(db, space):
    shared, private = (
        store_messages_at(db, space, [0, 2]),
        store_messages_at(db, space, [1, 3], visibility="private"),
    )
    assert list_recent_ids(db, space, 3) == [private[1], shared[1], private[0]]


def test_reading_either_end_of_a_long_thread_scans_few_rows(bare_dsn):
    touched = """
        select pg_stat_get_xact_tuples_updated('pgmind._memory'::regclass)
            + pg_stat_get_xact_tuples_returned('pgmind._memory_turn'::regclass)
    """
    with psycopg.connect(bare_dsn) as conn:
        store_messages_at(conn, "long", range(400))
        for action in (
            lambda: store_messages_at(conn, "long", [-2, -1]),
            lambda: store_messages_at(conn, "long", [3.5]),
            lambda: store_messages_at(conn, "long", [396.5]),
            lambda: list_recent_ids(conn, "long", 5),
        ):
            (before,) = conn.execute(touched).fetchone()
            action()
            assert conn.execute(touched).fetchone()[0] - before < 100
