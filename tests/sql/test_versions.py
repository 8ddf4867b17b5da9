"""Duplicates, updates, history and forgetting."""

import itertools
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pgmind import errors
from tests.support.results import list_contents

JENKINS, BUILDKITE, CIRCLE = (f"Builds now run on {name}" for name in ("Jenkins", "Buildkite", "CircleCI"))


def get_month(number):
    return datetime(2026, number, 10, tzinfo=UTC)


def recall_builds(mind, **options):
    return list_contents(mind.recall("where do builds run?", top_k=10, **options))


def test_the_same_fact_keeps_both_provenances(mind):
    first = mind.store("Builds run on Buildkite", "chat", discovered_on="2026-01-01", tags=["ci"])
    again = mind.store("Builds run on Buildkite", "wiki", discovered_on="2026-02-01", tags=["ci", "infra"])
    reworded = mind.store("builds run on Buildkite.", "mail", discovered_on="2026-03-01")
    assert [(s.id, s.action) for s in (again, reworded)] == [(first.id, "reinforced")] * 2
    memory = mind.get(first.id)
    assert memory.provenance == "[chat, 2026-01-01] [mail, 2026-03-01] [wiki, 2026-02-01]"
    assert (memory.tags, memory.tags_origin) == (["ci", "infra"], ["ci"])
    wordings = mind.sql("select content from pgmind.restatements(%s, %s)", [first.id, memory.space])
    assert [row["content"] for row in wordings] == ["Builds run on Buildkite", "builds run on Buildkite."]


def test_detail_is_merged_and_the_old_text_stays(mind):
    old = mind.store("Ann works at Acme", "chat", tags=["people"], importance=0.9, category="assumption")
    new = mind.store("Ann works at Acme in Berlin", "chat")
    assert new.action == "merged"
    assert list_contents(mind.history(old.id)) == ["Ann works at Acme", "Ann works at Acme in Berlin"]
    (live,) = mind.recent()
    assert (live.id, live.tags, live.importance) == (new.id, ["people"], 0.9)
    assert live.category == "assumption"


def test_a_contradiction_erases_nothing_and_can_be_undone(caller):
    old = caller.store("The team likes tabs", "chat")
    new = caller.store("The team dislikes tabs", "chat")
    assert new.action == "replaced"
    assert list_contents(caller.recall("does the team like tabs?")) == ["The team dislikes tabs"]
    assert (caller.get(old.id).content, caller.get(old.id).replaced_by) == ("The team likes tabs", new.id)

    assert [caller.restore(old.id), caller.restore(old.id)] == [True, False]
    assert [hit.id for hit in caller.recall("what about tabs?")] == [new.id, old.id]
    assert caller.forget(new.id) == 1
    assert list_contents(caller.recent()) == ["The team likes tabs"]


def test_similar_texts_are_not_merged(caller):
    facts = [
        "Rack 14 holds the backups",
        "Rack 15 holds the backups",
        "Billing calls Search",
        "Search calls Billing",
    ]
    stored = [caller.store(fact, "chat") for fact in facts]
    assert [s.action for s in stored] == ["new"] * 4
    assert stored[1].similar_ids == [stored[0].id]
    assert list_contents(caller.recall("what does rack 14 hold?"))[0] == facts[0]


def test_equal_texts_of_two_speakers_stay_separate(mind):
    assert [mind.store("I like tea", "chat", speaker=name).action for name in ("Ann", "Bob")] == [
        "new",
        "new",
    ]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("values", [(JENKINS, BUILDKITE, CIRCLE), (JENKINS, BUILDKITE, JENKINS)])
def test_the_latest_value_wins_in_any_order_of_arrival(mind, order, values):
    for n in order:
        mind.store(values[n], "chat", created_at=get_month(1 + 3 * n))
    assert recall_builds(mind) == [values[2]]
    assert recall_builds(mind, as_of=get_month(2)) == [values[0]]
    assert recall_builds(mind, as_of=get_month(5)) == [values[1]]
    assert recall_builds(mind, as_of=get_month(1) - timedelta(days=1)) == []


NEXT_YEAR = datetime.now(UTC) + timedelta(days=365)


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (0, 1, 0, 1)])
def test_a_future_dated_value_takes_effect_at_its_time(mind, order):
    for n in order:
        mind.store((JENKINS, BUILDKITE)[n], "chat", created_at=(None, NEXT_YEAR)[n])
    assert recall_builds(mind) == [JENKINS, BUILDKITE]
    assert [memory.state for memory in mind.recent()] == ["live", "live"]
    assert recall_builds(mind, as_of=NEXT_YEAR) == [BUILDKITE]


@pytest.mark.parametrize(
    ("text", "by_id", "today"),
    [
        (CIRCLE, False, [CIRCLE, BUILDKITE]),
        (CIRCLE, True, [CIRCLE, BUILDKITE]),
        (BUILDKITE, False, [BUILDKITE]),
    ],
)
def test_todays_value_can_change_before_a_future_dated_one(mind, text, by_id, today):
    old = mind.store(JENKINS, "chat", created_at=get_month(1))
    mind.store(BUILDKITE, "chat", created_at=NEXT_YEAR)
    mind.store(text, "chat", supersedes=old.id if by_id else None)
    assert recall_builds(mind) == today
    assert recall_builds(mind, as_of=NEXT_YEAR) == [BUILDKITE]


def test_small_clock_skew_does_not_delay_an_update(mind):
    mind.store(JENKINS, "chat")
    mind.store(BUILDKITE, "chat", created_at=datetime.now(UTC) + timedelta(seconds=40))
    assert recall_builds(mind) == [BUILDKITE]


def test_an_old_discovery_does_not_replace_a_newer_one(mind):
    mind.store(BUILDKITE, "chat")
    assert mind.store("Builds run on Jenkins", "old wiki", discovered_on="2020-01-01").action == "new"
    assert recall_builds(mind) == [BUILDKITE]


def test_supersedes_takes_an_id_or_several(db, mind, space):
    ids = [
        mind.store(text, "chat").id for text in ("Lunch is pizza", "The sky is green", "Otters hold hands")
    ]
    call = "select * from pgmind.store(%s, 'chat', %s, supersedes => {})"
    one = db.execute(call.format(ids[0]), ["We stopped catering", space]).fetchone()
    rest = db.execute(call.format(f"'{{{ids[1]},{one.id}}}'"), ["All is forgiven", space]).fetchone()
    assert (one.action, rest.action) == ("replaced", "replaced")
    assert list_contents(mind.recent()) == ["All is forgiven", "Otters hold hands"]
    assert len(mind.history(rest.id)) == 4
    with pytest.raises(errors.NotFound):
        mind.store("Elsewhere", "chat", space=space + "2", supersedes=ids[2])


def test_an_expired_memory_is_not_recalled_until_it_is_stated_again(mind):
    old = mind.store(JENKINS, "chat", created_at=get_month(1), expires_at=get_month(3))
    assert (recall_builds(mind), recall_builds(mind, as_of=get_month(2))) == ([], [JENKINS])
    assert mind.get(old.id).state == "expired"
    assert mind.store(JENKINS, "chat").action == "new"
    assert recall_builds(mind) == [JENKINS]


def test_restatement_never_advances_expiry_unless_it_supersedes(mind):
    soon, later = (datetime(year, 1, 1, tzinfo=UTC) for year in (2990, 2995))
    fact = "Ann works at Acme"
    id = mind.store(fact, "chat", expires_at=later).id
    mind.store(fact, "chat", expires_at=soon)
    assert mind.get(id).expires_at == later
    assert mind.store(f"{fact} in Berlin", "chat", expires_at=soon).action == "new"
    shortened = mind.store(fact, "chat", expires_at=soon, supersedes=id)
    assert (shortened.action, mind.get(shortened.id).expires_at) == ("replaced", soon)


def test_of_two_similar_values_the_one_stated_last_is_first(mind):
    for n, city in enumerate(["Boston", "Seattle", "Boston"], 1):
        mind.store(f"Dana lives in {city}", "chat", created_at=get_month(n))
        assert mind.recall("where does Dana live?")[0].content == f"Dana lives in {city}"


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("ann works at Acme.", "reinforced"),
        ("Ann works at Acme in Berlin", "merged"),
        ("Ann now works at Initech", "replaced"),
        ("Bob works at Acme", "new"),
    ],
)
def test_documented_examples_give_the_documented_actions(mind, text, action):
    mind.store("Ann works at Acme", "chat")
    assert mind.store(text, "chat").action == action


def test_a_dormant_memory_that_was_just_recalled_is_not_pruned(mind):
    mind.store("The spare key is under the blue pot", "chat", created_at="2020-01-01")
    mind.maintain(space=mind.space)
    assert len(mind.forget_dormant()) == 1
    mind.recall("where is the spare key?")
    assert mind.forget_dormant(dry_run=False) == []


def test_a_dated_transcript_is_stored_once(mind):
    lines = ["yes", JENKINS, "yes", BUILDKITE, "yes", "yes"]
    items = [
        {"content": line, "source": "chat", "thread": "t", "created_at": get_month(n)}
        for n, line in enumerate(lines, 1)
    ]
    first, longer = mind.store_many(items[:5]), mind.store_many(items)
    assert [s.action for s in first] == ["new"] * 5
    assert [s.id for s in longer[:5]] == [s.id for s in first]
    assert list_contents(mind.recent(thread="t"))[::-1] == lines


def list_tables_with_rows(db, space):
    """The tables that hold anything of the space."""
    tables = db.execute(
        "select c.oid::regclass::text from pg_class c join pg_attribute a on attrelid = c.oid"
        " where relnamespace = 'pgmind'::regnamespace and relkind = 'r' and attname = 'space'"
    ).fetchall()
    return {
        name for (name,) in tables if db.execute(f"select from {name} where space = %s", [space]).rowcount
    }


def test_forget_deletes_earlier_versions_and_leaves_no_row(db, mind, space):
    mind.store(JENKINS, "chat", tags=["ci"])
    mind.store(JENKINS, "wiki")
    new = mind.store(BUILDKITE, "chat")
    assert [mind.forget(new.id), mind.forget(new.id)] == [2, 0]
    assert recall_builds(mind) == []
    assert list_tables_with_rows(db, space) <= {
        "pgmind._space",
        "pgmind._audit",
        "pgmind._recall_log",
        "pgmind._tombstone",
        "pgmind._write_log",
    }


def test_forgetting_an_old_version_keeps_the_later_ones(mind):
    ids = [mind.store(text, "chat").id for text in (JENKINS, BUILDKITE, CIRCLE)]
    assert mind.forget(ids[1]) == 2
    assert list_contents(mind.history(ids[2])) == [CIRCLE]


def test_forget_space_leaves_only_the_audit_log(db, mind, space):
    mind.store_many([{"content": text, "source": "chat", "tags": ["ci"]} for text in (JENKINS, BUILDKITE)])
    recall_builds(mind)
    assert mind.forget_space(space) == 2
    assert list_tables_with_rows(db, space) == {"pgmind._audit"}


FACTS = [JENKINS, BUILDKITE, CIRCLE, JENKINS.lower(), "Ann works at Acme", "Ann works at Acme in Berlin"]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(FACTS), st.integers(1, 6)), min_size=1, max_size=8))
def test_batch_gives_the_same_state_as_single_calls(mind, calls):
    items = [{"content": text, "source": "chat", "created_at": get_month(when)} for text, when in calls]
    batch, singly = str(uuid.uuid4()), str(uuid.uuid4())
    batch_actions = [s.action for s in mind.store_many(items, space=batch)]
    assert batch_actions == [mind.store(**item, space=singly).action for item in items]
    state = "select content, state, created_at, replaced_at from pgmind.memories where space = %s order by id"
    assert mind.sql(state, [batch]) == mind.sql(state, [singly])
