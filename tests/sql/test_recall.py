"""recall: ranking, filters, the relevance cut and explanations."""

from datetime import UTC, datetime, timedelta

import numpy as np
import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from psycopg.rows import namedtuple_row

import pgmind
from pgmind import errors
from tests.support.callers import SqlCaller
from tests.support.results import list_contents

NOW = datetime(2026, 9, 16, 12, tzinfo=UTC)
NOTES = [
    "The client wants figures before conclusions",
    "Builds run on Buildkite",
    "Maria is allergic to peanuts",
]


def store_facts(mind, *facts, **fields):
    return [s.id for s in mind.store_many({"content": fact, "source": "test"} | fields for fact in facts)]


def get_past_time(days):
    return NOW - timedelta(days=days)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("should numbers come first in the report?", NOTES[:1]),
        ("where do builds run?", NOTES[1:2]),
        ("what food must Maria avoid?", NOTES[2:]),
        ("what is the capital of France?", []),
        ("how tall is Mount Everest?", []),
    ],
)
def test_small_space_returns_only_relevant_memories(mind, query, expected):
    store_facts(mind, *NOTES)
    assert list_contents(mind.recall(query)) == expected


def test_top_k_is_exact(mind):
    store_facts(mind, *NOTES)
    assert [len(mind.recall("the capital of France", top_k=k)) for k in (1, 2, 3, 50)] == [1, 2, 3, 3]


def test_many_equal_answers_are_returned_up_to_a_hundred(mind):
    store_facts(mind, *NOTES, *(f"Invoice {n} was paid" for n in range(130)))
    assert len(mind.recall("which invoices were paid?")) == 100
    assert len(mind.recall("which invoices were paid?", top_k=125)) == 125


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"query": " "}, errors.InvalidInput),
        ({"query": "x" * 100_001}, errors.LimitExceeded),
        ({"top_k": 0}, errors.InvalidInput),
        ({"top_k": 10_001}, errors.LimitExceeded),
        ({"category": "gossip"}, errors.InvalidInput),
        ({"time_zone": "Mars/Olympus"}, errors.InvalidInput),
        ({"embedding": [1.0] * 768}, errors.ModelMismatch),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_arguments_are_refused(mind, arguments, error):
    with pytest.raises(error):
        mind.recall(**{"query": "anything"} | arguments)


def test_the_longest_query_is_answered(mind):
    store_facts(mind, *NOTES)
    query = ("Buildkite builds " + " ".join(f"w{n}" for n in range(20_000)))[:100_000]
    assert list_contents(mind.recall(query, top_k=1)) == NOTES[1:2]


def test_recall_applies_tag_category_and_date_filters(mind):
    (a,) = store_facts(
        mind, "Deploy with care", tags=["x", "y"], created_at=get_past_time(9), discovered_on="2020-01-01"
    )
    (b,) = store_facts(
        mind, "Deploys need a review", tags=["x"], created_at=get_past_time(5), category="strategy"
    )

    def recall_ids(**filters):
        return {hit.id for hit in mind.recall("deploy", top_k=5, **filters)}

    assert (
        recall_ids(tags=["x"]),
        recall_ids(tags=["y", "x"]),
        recall_ids(tags=["z"]),
        recall_ids(tags=[]),
    ) == (
        {a, b},
        {a},
        set(),
        {a, b},
    )
    assert (recall_ids(category="strategy"), recall_ids(category="failure")) == ({b}, set())
    assert (recall_ids(since=get_past_time(5)), recall_ids(until=get_past_time(9))) == ({b}, {a})
    assert recall_ids(since=get_past_time(5).date(), until=str(get_past_time(5).date()), time_zone="UTC") == {
        b
    }
    assert (recall_ids(discovered_since="2020-01-02"), recall_ids(discovered_until="2020-01-01")) == (
        {b},
        {a},
    )


def test_filters_fill_top_k_when_the_nearest_vectors_are_excluded(bare_dsn):
    """Narrow vectors, no graph and an index built afterwards keep 20,000 memories quick to load."""
    rng = np.random.default_rng(0)
    target = rng.normal(size=16)

    def build_cluster(name, size, centre, **fields):
        vectors = centre + 0.5 * rng.normal(size=(size, 16))
        return [
            {"content": f"{name} {n}", "source": "t", "embedding": v} | fields for n, v in enumerate(vectors)
        ]

    with psycopg.connect(bare_dsn, autocommit=True, row_factory=namedtuple_row) as conn:
        conn.execute("select pgmind.register_model('test/narrow', 16)")
        mind = pgmind.connect(conn)
        near_key, far_key = (mind.register_agent(name) for name in ("near", "far"))
        far = {
            "category": "failure",
            "created_at": get_past_time(400),
            "visibility": "private",
            "tags": ["rare"],
        }
        near = {"created_at": NOW, "visibility": "private", "thread": "t"}
        mind.using(key=near_key).store_many(build_cluster("near", 20_000, target, **near))
        for (statement,) in conn.execute("select * from pgmind.prepare_index_build()").fetchall():
            conn.execute(statement)
        mind.using(key=far_key).store_many(build_cluster("far", 12, -target, **far))
        mind.store_many(build_cluster("apart", 12, -target), space="apart")

        def assert_filter_fills_top_k(key, **filters):
            for caller in (mind.using(key=key), SqlCaller(conn, "default", key)):
                hits = caller.recall("near", embedding=str(target.tolist()), top_k=10, **filters)
                assert len(hits) == 10, filters
                assert not any(hit.content.startswith("near") for hit in hits)

        assert_filter_fills_top_k(far_key)
        assert_filter_fills_top_k(None, space="apart")
        assert_filter_fills_top_k(None, tags=["rare"])
        assert_filter_fills_top_k(None, category="failure")
        assert_filter_fills_top_k(None, until=get_past_time(300))
        assert_filter_fills_top_k(None, discovered_until=get_past_time(300).date())
        assert_filter_fills_top_k(None, as_of=get_past_time(300))
        # Too many to list, and still far.
        mind.store_many(build_cluster("distant", 1500, -target, tags=["common"], thread="u", created_at=NOW))
        assert_filter_fills_top_k(None, tags=["common"])

        bounded = list_contents(mind.recall("which?", embedding=target, top_k=10))
        mind.configure("exhaustive", "true")
        assert len(set(bounded) & set(list_contents(mind.recall("which?", embedding=target, top_k=10)))) >= 7


def test_a_question_with_only_a_time_returns_that_time(mind):
    store_facts(mind, "Yesterday we discussed the budget at length", created_at=get_past_time(200))
    store_facts(mind, "The printer is out of toner", created_at=get_past_time(0))
    store_facts(mind, "Lunch moves to one o'clock", created_at=get_past_time(2))
    then = store_facts(
        mind, "We chose Postgres for the ledger", "Maria takes over on-call", created_at=get_past_time(1)
    )
    for query in ("What did we discuss yesterday?", "what did we accomplish yesterday", "yesterday"):
        assert {hit.id for hit in mind.recall(query, asked_at=NOW)} == set(then)
    assert mind.recall("what happened in 2011?", asked_at=NOW) == []


@pytest.mark.parametrize(
    "in_march",
    [
        {"content": "The outage was caused by DNS", "created_at": "2026-03-10T10:00Z"},
        {
            "content": "The outage was caused by DNS",
            "created_at": get_past_time(9),
            "discovered_on": "2026-03-10",
        },
        {"content": "The outage on 10 March 2026 was caused by DNS", "created_at": get_past_time(9)},
    ],
    ids=["created", "discovered", "mentioned"],
)
def test_each_of_a_memorys_dates_can_put_it_in_the_window(mind, in_march):
    mind.store(source="test", thread="a", **in_march)
    store_facts(mind, "The outage was caused by a full disk", created_at=get_past_time(3), thread="b")
    best = mind.recall("what caused the outage in March?", asked_at=NOW)[0]
    assert "DNS" in best.content
    assert best.why["time"] > 0


def test_the_window_supplies_candidates_of_its_own(mind):
    store_facts(
        mind, *(f"The release went out, build {n}" for n in range(150)), created_at=get_past_time(100)
    )
    (late,) = store_facts(mind, "We shipped the new version", created_at=get_past_time(1))
    assert mind.why_not("which release went out yesterday?", late, asked_at=NOW, top_k=200).why["time"] > 0
    assert mind.why_not("which release went out yesterday?", late, asked_at=NOW).reason != "candidates"


def store_thread(mind, thread, *lines):
    mind.store_many(
        {"content": text, "speaker": speaker, "thread": thread, "source": "chat"} for speaker, text in lines
    )


def test_an_answer_is_found_by_the_question_before_it(mind):
    store_thread(
        mind, "a", ("Bob", "Hi!"), ("Bob", "Where did you go on holiday?"), ("Ann", "Lisbon, with my sister.")
    )
    store_thread(mind, "b", ("Bob", "Hello"), ("Ann", "Oslo, with my brother."))
    ranked = mind.recall("where did Ann go on holiday?", top_k=5)
    assert ranked[0].content == "Lisbon, with my sister."
    assert ranked[0].why["context"] > 0


@pytest.mark.parametrize("name", ["Ann", "Bob"])
def test_a_named_speaker_is_preferred(mind, name):
    store_thread(mind, "a", ("Ann", "I play the cello"))
    store_thread(mind, "b", ("Bob", "I play the drums"))
    assert mind.recall(f"what instrument does {name} play?")[0].speaker == name


def test_old_relevant_memory_ranks_above_a_recent_irrelevant_one(caller):
    now = datetime.now(UTC)
    answer = caller.store("The wifi password is heron42", "test", created_at=now - timedelta(days=365))
    caller.store("The wifi router was dusted", "test", importance=1, created_at=now - timedelta(days=1))
    assert caller.recall("what is the wifi password?", reinforce=False)[0].id == answer.id
    caller.maintain(space=caller.space)
    assert caller.get(answer.id).dormant
    assert caller.recall("what is the wifi password?")[0].id == answer.id


def test_strength_reorders_a_tie(mind):
    for speaker, importance in [("a1", 0.9), ("a2", 0.2)]:
        mind.store("Retry with backoff", "test", speaker=speaker, importance=importance)
    assert [hit.speaker for hit in mind.recall("retry")] == ["a1", "a2"]


def test_ambiguous_update_keeps_both_memories_and_ranks_the_newer_first(mind):
    old = mind.store("The standup is in the blue room", "test", created_at=get_past_time(30), importance=1)
    new = mind.store("The standup is in the big glass meeting room", "test", created_at=get_past_time(20))
    assert (new.action, new.similar_ids) == ("new", [old.id])
    assert [hit.id for hit in mind.recall("which room is the standup in?")] == [new.id, old.id]
    assert mind.recall("what happens in the blue room?")[0].id == old.id


def test_old_value_is_returned_with_the_memory_that_changes_it(mind):
    store_facts(mind, "Builds run on Jenkins", created_at=get_past_time(90))
    store_facts(mind, "We moved the builds to Buildkite", NOTES[2])
    assert set(list_contents(mind.recall("where do builds run?"))) == {
        "Builds run on Jenkins",
        "We moved the builds to Buildkite",
    }


def test_only_a_reinforcing_recall_writes(db, mind, space):
    store_facts(mind, *NOTES)
    recall = "select count(*) from pgmind.recall('where do builds run?', %s, reinforce => %s)"
    for mode, reinforce, writes in [("write", False, False), ("only", True, False), ("write", True, True)]:
        with db.transaction():
            db.execute(f"set transaction read {mode}")
            assert db.execute(recall, [space, reinforce]).fetchone() == (1,)
            assert db.execute("select pg_current_xact_id_if_assigned() is not null").fetchone() == (writes,)


def test_why_not_reports_the_exclusion_reason(mind):
    (old,) = store_facts(mind, "Builds run on Jenkins", created_at=get_past_time(90))
    (new,) = store_facts(mind, "Builds now run on Buildkite")
    (other,) = store_facts(mind, NOTES[2])
    query = "where do builds run?"
    for reason, verdict in {
        "returned": mind.why_not(query, new),
        "replaced": mind.why_not(query, old),
        "as_of": mind.why_not(query, new, as_of=get_past_time(30)),
        "tags": mind.why_not(query, new, tags=["ci"]),
        "category": mind.why_not(query, new, category="failure"),
        "cut": mind.why_not(query, other),
        "rank": mind.why_not(query, other, top_k=1),
        "no_answer": mind.why_not("the capital of France", new),
        "not_found": mind.why_not(query, 0),
    }.items():
        assert verdict.reason == reason
        assert verdict.detail


WORDS = "builds Maria peanuts figures Ann holiday Lisbon yesterday when where 9f3c2ab".split()  # noqa: SIM905


@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(" ".join))
def test_contributions_sum_to_a_score_from_0_to_1(mind, query):
    store_facts(mind, *NOTES)
    store_thread(mind, "a", ("Bob", "Where did you go on holiday?"), ("Ann", "Lisbon, yesterday."))
    hits = mind.recall(query, top_k=5)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    for hit in hits:
        assert 0 <= hit.score <= 1
        assert sum(
            share for name, share in hit.why.items() if name not in ("edge", "version_of")
        ) == pytest.approx(hit.score, abs=1e-4)
