"""recall: successors, outdated_by, and questions about the past."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

NOW = datetime(2026, 9, 16, 12, tzinfo=UTC)
QUERY = "when is Tom's football practice?"
CHAIN = [
    "Tom's football practice is on Mondays",
    "The coach moved training to Thursdays",
    "Sessions at the pitch take place every Saturday morning",
]


def store_dated(mind, content, age_days, **fields):
    return mind.store(content, "test", created_at=NOW - timedelta(days=age_days), **fields).id


def list_ids(mind, query, **arguments):
    return [hit.id for hit in mind.recall(query, asked_at=NOW, **arguments)]


@pytest.fixture
def infer_updates(db, space):
    """Records inferred updates along `ids`, as maintain would."""

    def insert_edges(*ids):
        for predecessor_id, successor_id in pairwise(ids):
            db.execute(
                "insert into pgmind._inferred_update (space, predecessor_id, successor_id, probability)"
                " values (%s, %s, %s, 0.99) on conflict do nothing",
                [space, predecessor_id, successor_id],
            )

    return insert_edges


@pytest.fixture
def chain(mind, infer_updates):
    """The ids of CHAIN, oldest first: from February, June and August."""
    ids = [store_dated(mind, content, age) for content, age in zip(CHAIN, (200, 100, 30), strict=True)]
    store_dated(mind, "Tom's football boots are in the hall", 50)
    infer_updates(*ids)
    return ids


def test_successors_rank_directly_above_their_predecessors(caller, chain):
    first, second, third = chain
    hits = caller.recall(QUERY)[:3]
    assert [(hit.id, hit.outdated_by, hit.state) for hit in hits] == [
        (third, None, "live"),
        (second, third, "live"),
        (first, second, "live"),
    ]
    assert [hit.why.get("outdates") for hit in hits] == [second, first, None]
    assert hits[0].why["recency"] > 0 == hits[2].why["recency"]
    assert list_ids(caller, QUERY, top_k=1) == [third]
    assert caller.why_not(QUERY, third).reason == "returned"


def test_decay_does_not_reorder_versions(mind, infer_updates):
    old, new = store_dated(mind, CHAIN[0], 300, importance=1), store_dated(mind, CHAIN[1], 200, importance=0)
    mind.pin(old)
    infer_updates(old, new)
    assert list_ids(mind, QUERY) == [new, old]


def test_a_replaced_memory_leads_to_its_successor_and_stays_hidden(caller):
    old = store_dated(caller, CHAIN[0], 200)
    new = store_dated(caller, CHAIN[2], 100, supersedes=[old])
    assert list_ids(caller, QUERY) == list_ids(caller, QUERY, top_k=5) == [new]


def test_a_dismissed_update_neither_orders_nor_marks(mind, db, space, chain):
    db.execute("update pgmind._inferred_update set is_dismissed = true where space = %s", [space])
    best = mind.recall(QUERY)[0]
    assert (best.id, best.outdated_by) == (chain[0], None)


def test_restating_a_memory_voids_the_updates_against_it(mind, chain):
    assert store_dated(mind, CHAIN[0], 1) == chain[0]
    best = mind.recall(QUERY)[0]
    assert (best.id, best.outdated_by) == (chain[0], None)


def test_outdated_by_skips_a_successor_that_a_filter_excludes(mind, infer_updates):
    first = store_dated(mind, CHAIN[0], 200, tags=["sport"])
    second = store_dated(mind, CHAIN[1], 100)
    third = store_dated(mind, CHAIN[2], 30, tags=["sport"])
    infer_updates(first, second, third)

    def list_marks(**filters):
        return [(hit.id, hit.outdated_by) for hit in mind.recall(QUERY, **filters)]

    assert list_marks(tags=["sport"]) == [(third, None), (first, third)]
    assert list_marks(until=NOW - timedelta(days=150)) == [(first, None)]
    assert list_marks(as_of=NOW - timedelta(days=50)) == [(second, None), (first, second)]


def test_only_the_latest_of_several_successors_in_scope_is_promoted(mind, infer_updates):
    old = store_dated(mind, CHAIN[0], 200)
    unrelated = store_dated(mind, "Lunch is at noon", 150)
    second, third = store_dated(mind, CHAIN[1], 100), store_dated(mind, CHAIN[2], 30)
    for successor in (unrelated, second, third):
        infer_updates(old, successor)
    assert list_ids(mind, QUERY, top_k=2) == [third, old]
    assert list_ids(mind, QUERY, top_k=2, until=NOW - timedelta(days=50)) == [second, old]


def test_another_agents_private_successor_leaves_no_trace(mind, infer_updates):
    ann, bob = (mind.using(key=mind.register_agent(name)) for name in ("ann", "bob"))
    old, new = store_dated(ann, CHAIN[0], 200), store_dated(ann, CHAIN[1], 100, visibility="private")
    (before,) = bob.recall(QUERY, reinforce=False)
    infer_updates(old, new)
    (after,) = bob.recall(QUERY, reinforce=False)
    assert (after.outdated_by, after.score) == (None, pytest.approx(before.score, abs=1e-4))
    assert list_ids(ann, QUERY) == [new, old]


def test_the_present_value_ranks_above_a_future_one(mind):
    today = datetime.now(UTC)
    present = mind.store("The rent is 900", "test", created_at=today - timedelta(days=300))
    mind.store("The rent is 950", "test", created_at=today + timedelta(days=30))
    best = mind.recall("how much is the rent?")[0]
    assert (best.id, best.outdated_by) == (present.id, None)


def test_a_present_or_future_period_selects_the_value_that_is_valid_in_it(mind):
    today = datetime.now(UTC)
    for rent, day_offset in [(900, -300), (950, 30), (990, 200)]:
        mind.store(f"The rent is {rent}", "test", created_at=today + timedelta(days=day_offset))
    expected_rents = {
        "how much is the rent today?": 900,
        "how much will the rent be in 10 days?": 900,
        "how much will the rent be in 100 days?": 950,
        "how much will the rent be in 400 days?": 990,
    }
    best_contents = {query: mind.recall(query, reinforce=False)[0].content for query in expected_rents}
    assert best_contents == {query: f"The rent is {rent}" for query, rent in expected_rents.items()}


@pytest.mark.parametrize(
    ("query", "expected_index"),
    [
        ("when was Tom's football practice originally?", 0),
        ("when was Tom's first football practice?", 0),
        ("when was Tom's football practice previously?", 1),
        ("when did Tom's football practice use to be?", 1),
        ("when was Tom's football practice before Thursdays?", 0),
        ("when was Tom's football practice in April?", 0),
        ("when was Tom's football practice in July?", 1),
        ("when is Tom's football practice, before I forget?", 2),
    ],
)
@pytest.mark.parametrize("is_confirmed", [False, True], ids=["inferred", "confirmed"])
def test_a_question_about_the_past_gets_that_version(
    mind, infer_updates, query, expected_index, is_confirmed
):
    ids = []
    for content, age in zip(CHAIN, (200, 100, 30), strict=True):
        ids.append(store_dated(mind, content, age, supersedes=ids[-1:] if is_confirmed else None))
    if not is_confirmed:
        infer_updates(*ids)
    best = mind.recall(query, asked_at=NOW)[0]
    assert best.id == ids[expected_index]
    assert best.state == ("replaced" if is_confirmed and expected_index < 2 else "live")
    assert best.outdated_by == [*ids, None][expected_index + 1]


def test_history_reaches_a_value_that_an_exact_rule_replaced(caller):
    store_dated(caller, "Builds run on Jenkins", 200)
    store_dated(caller, "Builds now run on Buildkite", 100)
    best = caller.recall("what did we originally use for builds?")[0]
    assert (best.content, best.state) == ("Builds run on Jenkins", "replaced")


def test_a_value_replaced_before_the_period_stays_hidden(mind):
    store_dated(mind, "Builds run on Jenkins", 200)
    new = store_dated(mind, "Builds now run on Buildkite", 100)
    assert list_ids(mind, "where did builds run last week?", top_k=5) == [new]


def test_a_corrected_figure_in_a_chat_ranks_above_the_original(mind):
    contents = [
        "The session timeout is 30 minutes. Is that sensible for a finance app?",
        *(f"Can you suggest a name for my {pet}?" for pet in ("cat", "dog", "parrot", "rabbit", "gecko")),
        "The review asked for something stricter, so sessions expire after 15 minutes.",
    ]
    ids = [store_dated(mind, content, 20 - turn, thread="chat") for turn, content in enumerate(contents)]
    assert list_ids(mind, "what is the session timeout?")[:2] == [ids[-1], ids[0]]


NOTES = [*CHAIN, "Lunch is at noon", "The boiler is serviced in May", "Tom plays in goal"]
INDEX_PAIRS = st.lists(st.integers(0, len(NOTES) - 1), min_size=2, max_size=2, unique=True).map(sorted)


@settings(max_examples=25)
@given(st.lists(INDEX_PAIRS, max_size=8), st.sampled_from([None, 1, 3, 10]))
def test_no_hit_ranks_above_its_latest_successor(mind, db, space, infer_updates, index_pairs, top_k):
    ids = [store_dated(mind, content, 100 - index) for index, content in enumerate(NOTES)]
    db.execute("delete from pgmind._inferred_update where space = %s", [space])
    edges = {(ids[earlier], ids[later]) for earlier, later in index_pairs}
    for edge in edges:
        infer_updates(*edge)

    hits = mind.recall(QUERY, top_k=top_k)
    assert hits
    for rank, hit in enumerate(hits):
        successor_ids = {successor for predecessor, successor in edges if predecessor == hit.id}
        assert hit.outdated_by == max(successor_ids, default=None)
        assert hit.outdated_by in [None, *(better.id for better in hits[:rank])]
        contributions = [
            value for key, value in hit.why.items() if key not in ("edge", "outdates", "version_of")
        ]
        assert sum(contributions) == pytest.approx(hit.score, abs=1e-4)


def test_a_later_neighbour_passes_the_cut_unmarked(mind):
    old = store_dated(mind, "Laptops run Shieldmoth antivirus", 200)
    new = store_dated(mind, "Endpoint malware protection on all laptops is Ravelin Guard", 100)
    hits = mind.recall("which antivirus do we run?")
    assert [(hit.id, hit.outdated_by) for hit in hits] == [(old, None), (new, None)]


@pytest.mark.parametrize(
    ("contents", "query"),
    [
        ([CHAIN[0], "The coach moved Tom's training to Thursdays"], QUERY),
        (
            ["The user prefers cider", "The user prefers cocoa", "The user prefers cider"],
            "what does the user prefer?",
        ),
        (
            ["My favourite tennis player is Okafor.", "My current favourite tennis player is Lindqvist."],
            "who is my favourite tennis player?",
        ),
        (
            ["Service ledger-sync status: active", "Service ledger-sync status: deprecated"],
            "is ledger-sync active?",
        ),
        (["用户喜欢喝绿茶", "用户现在喜欢喝豆浆"], "用户喜欢喝什么\N{FULLWIDTH QUESTION MARK}"),
    ],
    ids=["reworded", "returning", "announced", "status", "Chinese"],
)
def test_the_newest_value_ranks_first_after_maintain(mind, contents, query):
    ids = [store_dated(mind, content, 200 - 50 * index) for index, content in enumerate(contents)]
    mind.maintain(space=mind.space)
    newest, *older = mind.recall(query)
    assert (newest.id, newest.outdated_by) == (ids[-1], None)
    assert [hit.id for hit in older] in ([ids[-2]], [])
    if query.isascii():
        assert all(hit.outdated_by == newest.id for hit in older)
