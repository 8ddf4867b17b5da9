"""The pipeline that infers updates. The tests act as a SQL client's classifier, so they need no model."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmind
from tests.conftest import database, unique

START = datetime(2026, 1, 1, tzinfo=UTC)
MONDAYS = "Tom's football practice is on Mondays"
THURSDAYS = "The coach moved Tom's training to Thursdays"
SATURDAYS = "Tom plays football on Saturday mornings this season"


@pytest.fixture(scope="module")
def client(postgres, bare_template):
    with database(postgres, bare_template) as dsn, pgmind.connect(dsn) as mind:
        yield mind, dsn


@pytest.fixture
def mind(client, space):
    return client[0].using(space=space)


@pytest.fixture
def connection(client):
    with psycopg.connect(client[1], autocommit=True) as connection:
        yield connection


def store(mind, content, day, **options):
    return mind.store(content, "test", created_at=START + timedelta(day), **options).id


def list_pairs(mind):
    return mind.sql("select * from pgmind.list_unclassified_pairs(%s)", [mind.space])


def supply(mind, pairs, probability=1.0):
    items = json.dumps([pair | {"probability": probability} for pair in pairs])
    return mind.sql("select pgmind.supply_classifications(%s, %s) as r", [items, mind.space])[0]["r"]


def run_maintain(mind):
    details = [row["detail"] for row in mind.sql("select * from pgmind.maintain(%s)", [mind.space])]
    assert not [detail for detail in details if "error" in detail]
    return any(detail.get("more") for detail in details)


def classify_all(mind):
    """Accepts every selected pair, and returns the pairs' contents."""
    classified = []
    while run_maintain(mind) | bool(pairs := list_pairs(mind)):
        supply(mind, pairs)
        classified += [(pair["predecessor_content"], pair["successor_content"]) for pair in pairs]
    return classified


def list_updates(mind, arguments=""):
    rows = mind.sql(f"select * from pgmind.list_inferred_updates(%s{arguments})", [mind.space])
    return [(row["predecessor_id"], row["successor_id"]) for row in rows]


def list_edges(mind):
    rows = mind.sql("select * from pgmind._inferred_update where space = %s", [mind.space])
    return {(row["predecessor_id"], row["successor_id"]) for row in rows}


def test_related_memories_are_paired_once_in_date_order(mind):
    thursdays, mondays = store(mind, THURSDAYS, 100), store(mind, MONDAYS, 0)
    store(mind, "The invoice was paid by bank transfer", 50)
    assert classify_all(mind) == [(MONDAYS, THURSDAYS)]
    assert list_updates(mind) == [(mondays, thursdays)]
    store(mind, THURSDAYS, 101)
    assert classify_all(mind) == []


def test_probability_below_threshold_infers_nothing(mind):
    store(mind, MONDAYS, 0), store(mind, THURSDAYS, 1)
    run_maintain(mind)
    pairs = list_pairs(mind)
    assert supply(mind, pairs, 0.49) == {"pairs": 1, "updates": 0, "more": False}
    assert supply(mind, pairs)["pairs"] == 0
    assert list_edges(mind) == set()


def test_backfilled_memory_is_paired_with_later_memories(mind):
    thursdays = store(mind, THURSDAYS, 100)
    classify_all(mind)
    mondays = store(mind, MONDAYS, 0)
    classify_all(mind)
    assert list_edges(mind) == {(mondays, thursdays)}


def test_restatement_reverses_the_edge(mind):
    cider, cocoa = store(mind, "The user prefers cider", 0), store(mind, "The user prefers cocoa", 1)
    classify_all(mind)
    assert list_edges(mind) == {(cider, cocoa)}
    assert store(mind, "The user prefers cider", 2) == cider
    assert list_updates(mind) == []
    classify_all(mind)
    assert list_edges(mind) == {(cocoa, cider)}


def test_dismissed_pair_stays_dismissed_in_both_directions(mind):
    mondays, thursdays = store(mind, MONDAYS, 0), store(mind, THURSDAYS, 1)
    classify_all(mind)
    assert mind.restore(mondays)
    for content, day in ((MONDAYS, 2), (THURSDAYS, 3)):
        store(mind, content, day)
        classify_all(mind)
        assert list_updates(mind) == []
    assert list_updates(mind, ", dismissed => true") == [(mondays, thursdays)]


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ({"metadata": {"customer": "Ann"}}, {"metadata": {"customer": "Bob"}}),
        ({"tags": ["env:staging"]}, {"tags": ["env:production"]}),
        ({"speaker": "Ann", "thread": "chat"}, {"speaker": "Bob", "thread": "chat"}),
    ],
)
def test_conflicting_subjects_are_not_paired(mind, older, newer):
    (
        store(mind, "My flat is in Leeds", 0, **older),
        store(mind, "I rent a house in York these days", 1, **newer),
    )
    assert classify_all(mind) == []
    store(mind, "I bought a house near Hull", 2, **newer)
    assert classify_all(mind) == [("I rent a house in York these days", "I bought a house near Hull")]


def test_predecessor_is_found_behind_many_memories_of_other_subjects(mind):
    random = np.random.default_rng(1)
    topic, other_topic = random.normal(size=(2, 384))
    expected = store(mind, "Pays monthly", 0, metadata={"customer": 0}, embedding=topic + other_topic)
    mind.store_many(
        {"content": "Pays yearly", "source": "test", "created_at": START, "metadata": {"customer": n}}
        | {"embedding": topic + 0.1 * random.normal(size=384)}
        for n in range(1, 70)
    )
    newer = store(mind, "Switched to annual billing", 1, metadata={"customer": 0}, embedding=topic)
    classify_all(mind)
    assert list_edges(mind) == {(expected, newer)}


def test_private_memories_neither_leak_nor_displace_shared_candidates(mind):
    ann, bob = (mind.using(key=mind.register_agent(name)) for name in ("ann", "bob"))
    random = np.random.default_rng(2)
    topic, other_topic = random.normal(size=(2, 384))
    shared = store(mind, MONDAYS, 0, embedding=topic + other_topic)
    secrets = {
        store(
            ann, f"Secret {word} plan", 1, visibility="private", embedding=topic + random.normal(size=384) / 2
        )
        for word in ("red", "green", "blue", "amber", "violet", "grey")
    }
    bobs = store(bob, SATURDAYS, 3, visibility="private", embedding=topic)
    newer = store(mind, THURSDAYS, 2, embedding=topic)
    classify_all(mind)

    assert set(list_updates(bob)) == {(shared, newer), (shared, bobs), (newer, bobs)}
    assert {older for older, successor in list_updates(ann) if successor == newer} & secrets
    assert not {older for older, successor in list_edges(mind) if successor == bobs} & secrets
    for call in ("list_unclassified_pairs()", "supply_classifications('[]')", "list_maintenance_steps()"):
        with pytest.raises(pgmind.Error, match="not an admin"):
            ann.sql(f"select * from pgmind.{call}")


def test_corrected_figure_in_a_chat_is_paired_and_questions_are_not(mind):
    messages = [
        "I have 37 coins in my collection. How should I store them?",
        "Which albums are best for a coin collection?",
        "Can I clean the coins in my collection?",
        "Thanks for the help. There are 38 coins in my collection since the fair. Where can I insure them?",
    ]
    for day, content in enumerate(messages):
        store(mind, content, day, thread="chat", speaker="user")
    assert classify_all(mind) == [(messages[0], messages[3])]


def test_memory_without_a_vector_is_paired_once_it_is_embedded(mind, connection):
    query = "select id from pgmind.store(%s, 'test', %s, created_at => %s)"
    (mondays,) = connection.execute(query, [MONDAYS, mind.space, START]).fetchone()
    thursdays = store(mind, THURSDAYS, 1)
    assert classify_all(mind) == []
    items = mind.sql(
        "select %s as id, embedding::real[] from pgmind._vector where memory_id = %s", [mondays, thursdays]
    )
    mind.sql("select pgmind.supply_embeddings(%s, %s)", [json.dumps(items), mind.space])
    classify_all(mind)
    assert list_edges(mind) == {(mondays, thursdays)}


def test_forgotten_memory_leaves_no_row(mind):
    mondays, thursdays, saturdays = (store(mind, c, n) for n, c in enumerate((MONDAYS, THURSDAYS, SATURDAYS)))
    run_maintain(mind)
    pairs = list_pairs(mind)
    mind.forget(thursdays)
    supply(mind, pairs)
    classify_all(mind)
    assert list_edges(mind) == {(mondays, saturdays)}
    assert len(mind.sql("select 1 from pgmind._update_candidate where space = %s", [mind.space])) == 1


def test_selection_holds_no_lock_that_a_writer_needs(mind, connection):
    mondays, _ = store(mind, MONDAYS, 0), store(mind, THURSDAYS, 1)
    with connection.transaction():
        connection.execute("select pgmind._classify_spaces(%s)", [mind.space])
        mind.sql("select set_config('lock_timeout', '5s', false)")
        assert store(mind, SATURDAYS, 2) and mind.forget(mondays) == 1


def test_backlog_is_selected_newest_first_and_pauses_without_a_classifier(mind):
    random = np.random.default_rng(3)
    topic = random.normal(size=384)
    stored = mind.store_many(
        {"content": f"Rack {n} holds backups", "source": "test", "embedding": topic + random.normal(size=384)}
        for n in range(60)
    )
    while run_maintain(mind):
        pass
    pairs = list_pairs(mind)
    assert max(Counter(pair["successor_id"] for pair in pairs).values()) == 3
    assert 32 <= len(pairs) < 35 and pairs[0]["successor_id"] == stored[-1].id
    assert mind.space not in [row["space"] for row in mind.sql("select * from pgmind.due_spaces()")]


def test_setting_disables_inference_until_it_is_reset(mind):
    mind.configure("infer_updates", False)
    store(mind, MONDAYS, 0), store(mind, THURSDAYS, 1)
    assert classify_all(mind) == []
    mind.configure("infer_updates", None)
    assert classify_all(mind) == [(MONDAYS, THURSDAYS)]


def test_likely_predecessors_are_similar_earlier_and_readable(mind):
    ann, bob = (mind.using(key=mind.register_agent(name)) for name in ("ann", "bob"))
    store(mind, "The invoice was paid by bank transfer", 0)
    mondays, secret = store(mind, MONDAYS, 1), store(ann, SATURDAYS, 2, visibility="private")
    thursdays = store(mind, THURSDAYS, 3)

    def list_predecessors(agent, id):
        rows = agent.sql("select * from pgmind.list_likely_predecessors(%s)", [id])
        return {row["predecessor_id"] for row in rows}

    assert list_predecessors(ann, thursdays) == {mondays, secret}
    assert list_predecessors(bob, thursdays) == {mondays}
    assert list_predecessors(bob, mondays) == set()
    with pytest.raises(pgmind.NotFound):
        list_predecessors(bob, secret)


def test_review_list_is_paged(mind):
    first, second, third = (store(mind, c, n) for n, c in enumerate((MONDAYS, THURSDAYS, SATURDAYS)))
    classify_all(mind)
    assert list_updates(mind, ", top_k => 1") == [(second, third)]
    assert list_updates(mind, f", after_successor_id => {third}, after_predecessor_id => {second}") == [
        (first, third),
        (first, second),
    ]


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ({}, "JSON array"),
        ([1], "item 1: predecessor_id"),
        ([{"predecessor_id": 1, "successor_id": "x", "probability": 1}], "item 1: predecessor_id"),
        ([{"predecessor_id": 1, "successor_id": 2}], "item 1: probability"),
        ([{"predecessor_id": 1, "successor_id": 2, "probability": 1.5}], "item 1: probability"),
        ([{"predecessor_id": 1, "successor_id": 2, "probability": [1]}], "item 1: probability"),
    ],
)
def test_invalid_classifications_are_refused(mind, items, message):
    with pytest.raises(pgmind.InvalidInput, match=message):
        mind.sql("select pgmind.supply_classifications(%s)", [json.dumps(items)])


def test_check_repairs_missing_and_spurious_edges(mind, connection):
    mondays, thursdays = store(mind, MONDAYS, 0), store(mind, THURSDAYS, 1)
    classify_all(mind)
    connection.execute(
        "update pgmind._inferred_update set predecessor_id = successor_id, successor_id = predecessor_id"
        " where space = %s",
        [mind.space],
    )
    rows = mind.sql("select part, problems, repaired from pgmind.check(%s, repair => true)", [mind.space])
    assert rows == [{"part": "updates", "problems": 2, "repaired": True}]
    assert list_edges(mind) == {(mondays, thursdays)}


WORDS = [
    "amber",
    "birch",
    "cedar",
    "dune",
    "elm",
    "fern",
    "grove",
    "heath",
    "iris",
    "juniper",
    "kelp",
    "larch",
]
# (word, day): the last two restate a memory.
STATEMENTS = [*((word, day) for day, word in enumerate(WORDS)), ("birch", 20), ("fern", 21)]


@settings(max_examples=6)
@given(st.permutations(STATEMENTS), st.sets(st.integers(0, len(STATEMENTS))))
def test_edges_are_independent_of_arrival_order(client, order, maintain_after):
    random = np.random.default_rng(4)
    vectors = dict(zip(WORDS, random.normal(size=384) + random.normal(size=(len(WORDS), 384)), strict=True))

    def infer_edges(statements, maintain_indexes):
        mind, words = client[0].using(space=unique("order")), {}
        for index, (word, day) in enumerate(statements):
            words[store(mind, f"The team likes {word}", day, embedding=vectors[word])] = word
            if index in maintain_indexes:
                classify_all(mind)
        classify_all(mind)
        return {(words[older], words[newer]) for older, newer in list_edges(mind)}

    edges, last_day = infer_edges(order, maintain_after), dict(STATEMENTS)
    assert len(edges) > len(WORDS) and edges == infer_edges(STATEMENTS, ())
    assert all(last_day[older] < last_day[newer] for older, newer in edges)
