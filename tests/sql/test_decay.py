"""Strength, reinforcement and dormancy, through the public functions."""

import math
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

JENKINS = "Builds run on the Jenkins server in the basement"
CACHE = "The Jenkins server keeps its build cache on a second disk"
PEANUTS = "Priya is allergic to peanuts"


def get_past_time(days):
    return datetime.now(UTC) - timedelta(days=days)


@pytest.fixture
def store_memory(mind):
    def store_memory(content, days=0, client=mind, **options):
        return client.store(content, source="test", created_at=get_past_time(days), **options).id

    return store_memory


@pytest.mark.parametrize(
    ("category", "rate"), [("fact", 0.16), ("strategy", 0.10), ("assumption", 0.20), ("failure", 0.35)]
)
def test_strength_decays_at_the_rate_of_its_category(mind, store_memory, category, rate):
    id = store_memory(JENKINS, 10, category=category, importance=0.7)
    assert mind.get(id).strength == pytest.approx(0.7 * math.exp(-rate * (1 - 0.8 * 0.7) * 10), rel=1e-3)
    mind.configure(f"decay_{category}", 0)
    assert mind.get(id).strength == pytest.approx(0.7)


@given(
    st.floats(0, 1), st.floats(0, 1e6, width=32), st.floats(allow_nan=False, width=32), st.integers(0, 10**12)
)
def test_strength_stays_between_0_and_1(db, importance, decay, days, recalls):
    (row,) = db.execute("select pgmind.strength(%s, %s, %s, %s)", [importance, decay, days, recalls])
    assert 0 <= row.strength <= 1


@pytest.mark.parametrize("active_days", [False, True])
def test_extreme_dates_give_a_valid_strength(mind, active_days):
    mind.configure("decay_active_days_only", active_days)
    first = mind.store(JENKINS, source="test", created_at="0001-01-01T00:00Z").id
    last = mind.store(PEANUTS, source="test", created_at="9999-12-31T23:59Z").id
    assert not [task for task in mind.maintain() if "error" in task.detail]
    assert 0 <= mind.get(first).strength < 0.5 == mind.get(last).strength
    assert [mind.get(id).dormant for id in (first, last)] == [not active_days, False]


def test_weak_memory_is_dormant_until_recalled(mind, store_memory):
    old, new = store_memory(JENKINS, 400), store_memory(PEANUTS, 1)
    assert not mind.get(old).dormant
    mind.maintain()
    assert mind.get(old).dormant and mind.history(old)[0].dormant
    assert [memory.id for memory in mind.recent(dormant=False)] == [new]
    assert [memory.id for memory in mind.recent()] == [new, old]

    assert mind.recall("where do builds run?", reinforce=False)[0].id == old
    mind.maintain()
    assert mind.get(old).dormant

    assert mind.recall("where do builds run?")[0].id == old
    mind.maintain()
    reactivated = mind.get(old)
    assert (reactivated.dormant, reactivated.recalls, reactivated.strength) == (
        False,
        1,
        pytest.approx(0.6, abs=0.01),
    )


def test_restatement_reactivates_a_dormant_memory_immediately(mind, store_memory):
    id = store_memory(JENKINS, 400)
    mind.maintain()
    assert store_memory(JENKINS) == id
    assert not mind.get(id).dormant


def test_pinned_memory_never_goes_dormant(mind, store_memory):
    before, after = store_memory(JENKINS, 400), store_memory(PEANUTS, 400)
    mind.pin(before)
    mind.maintain()
    assert [mind.get(id).dormant for id in (before, after)] == [False, True]
    mind.pin(after)
    assert mind.forget_dormant() == []


def test_strong_neighbour_prevents_dormancy(mind, store_memory, db, space):
    similar, linked, isolated_id = (
        store_memory(JENKINS, 400),
        store_memory(PEANUTS, 400),
        store_memory("Flights are cheap on Tuesdays", 400),
    )
    strong = store_memory(CACHE)
    mind.link(strong, linked)
    mind.maintain()
    assert [mind.get(id).dormant for id in (similar, linked, isolated_id)] == [False, False, True]

    mind.forget(strong)
    mind.maintain()
    assert not mind.get(similar).dormant  # decay is daily
    db.execute(
        "update pgmind._space_maintenance set decayed_at = decayed_at - interval '25h', due_at = now()"
        " where space = %s",
        [space],
    )
    mind.maintain()
    assert mind.get(similar).dormant and mind.get(linked).dormant


def test_weak_backfilled_memory_goes_dormant_before_the_daily_decay(mind, store_memory):
    store_memory(CACHE)
    mind.maintain()
    neighbour_id, isolated_id = store_memory(JENKINS, 400), store_memory(PEANUTS, 400)
    mind.maintain()
    assert [mind.get(id).dormant for id in (neighbour_id, isolated_id)] == [False, True]


def test_lowering_dormant_below_reactivates_a_memory(mind, store_memory):
    id = store_memory(JENKINS, 30)
    mind.maintain()
    assert mind.get(id).dormant
    mind.configure("dormant_below", 0.001)
    mind.maintain()
    assert not mind.get(id).dormant


def record_recall(db, space, *ids, days=0):
    db.execute(
        "insert into pgmind._recall_log values (%s, %s, null, %s)", [space, get_past_time(days), list(ids)]
    )


def test_recall_reinforces_neighbours_less_than_the_hit(mind, store_memory, db, space):
    hit, neighbour, other, gone = (
        store_memory(JENKINS),
        store_memory(CACHE),
        store_memory(PEANUTS),
        store_memory("Soon forgotten"),
    )
    record_recall(db, space, hit, gone), record_recall(db, space, hit), record_recall(db, space)
    mind.forget(gone)
    mind.maintain()
    assert mind.get(hit).recalls == 2 and mind.get(other).recalls == 0
    assert 0 < mind.get(neighbour).recalls <= 0.5


def test_private_memory_does_not_reinforce_a_shared_one(mind, store_memory, db, space):
    ann = mind.using(key=mind.register_agent("ann"))
    shared, hers = store_memory(JENKINS, 400), store_memory(CACHE, client=ann, visibility="private")
    ann.link(hers, shared)
    record_recall(db, space, hers)
    mind.maintain()
    assert (mind.get(shared).recalls, mind.get(shared).dormant, ann.get(hers).recalls) == (0, True, 1)


def test_decay_active_days_only_ignores_idle_days(mind, store_memory, db, space):
    mind.configure("decay_active_days_only", True)
    id = store_memory(JENKINS, 400)
    for days in (3, 3, 7, 500):
        record_recall(db, space, days=days)
    mind.maintain()
    memory = mind.get(id)  # two days with recalls since it was learned, and today's store
    assert (memory.dormant, memory.strength) == (False, pytest.approx(0.5 * math.exp(-0.16 * 0.6 * 3)))


def test_forget_dormant_deletes_only_without_dry_run(mind, store_memory):
    old, new = store_memory(JENKINS, 400), store_memory(PEANUTS)
    mind.maintain()
    assert [memory.id for memory in mind.forget_dormant()] == [old]
    assert mind.get(old)
    assert [memory.id for memory in mind.forget_dormant(dry_run=False)] == [old]
    assert mind.get(old) is None and mind.get(new)


def test_decay_curve_passes_through_the_current_strength_and_reaches_dormancy(mind, db, space):
    id = mind.store("The lease ends in May", "test", created_at=get_past_time(5)).id
    curve = db.execute("select * from pgmind.get_decay_curve(%s, %s)", [id, space]).fetchall()
    days, strengths = [point.day for point in curve], [point.strength for point in curve]
    assert (len(curve), days[0], curve[0].idle_days) == (121, 0, pytest.approx(5, abs=0.01))
    assert np.interp(5, days, strengths) == pytest.approx(mind.get(id).strength, abs=0.001)
    assert curve[0].dormant_day == next(point.day for point in curve if point.strength < 0.05)


def test_decay_curve_of_another_agents_private_memory_is_empty(mind):
    ann, bob = (mind.using(key=mind.register_agent(name)) for name in ("ann", "bob"))
    id = ann.store("The lease ends in May", "test", visibility="private").id
    query = "select * from pgmind.get_decay_curve(%s)"
    assert [len(agent.sql(query, [id])) for agent in (ann, bob)] == [121, 0]
