"""The graph's edges: how they are made, bounded and listed."""

import json

import numpy as np
import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgmind


def extract_names(db, text, speaker=None):
    rows = db.execute("select * from pgmind._extract_names(%s, %s)", [text, speaker])
    return {(row.name, "subject" if row.is_subject else row.verb) for row in rows}


def store(mind, *texts, **options):
    return [mind.store(text, source="test", **options).id for text in texts]


def list_relations(mind, id, **options):
    return {neighbour.id: neighbour.relation for neighbour in mind.related(id, **options)}


def build_clustered_vectors(count, clusters, seed=0):
    random = np.random.default_rng(seed)
    themes = random.normal(size=(clusters, 384))
    return (
        themes[np.arange(count) % clusters]
        + random.normal(size=(count, 8)) @ random.normal(size=(8, 384)) / 3
    )


def load_vectors(db, space, vectors, order=None, step=10_000, text="note {}"):
    """Messages, as they are never merged. Returns the ids in the order of `vectors`."""
    order = list(range(len(vectors)) if order is None else order)
    items = [
        {"content": text.format(n), "source": "test", "thread": str(n), "embedding": vectors[n].tolist()}
        for n in order
    ]
    ids = []
    for start in range(0, len(items), step):
        batch = json.dumps(items[start : start + step])
        ids += [row[0] for row in db.execute("select id from pgmind.store_many(%s, %s)", [batch, space])]
    return [id for _, id in sorted(zip(order, ids, strict=True))]


def list_edges(db, space, ids, audience=0):
    place = {id: n for n, id in enumerate(ids)}
    rows = db.execute(
        "select from_id, to_id, weight from pgmind._edge where space = %s and audience = %s",
        [space, audience],
    )
    return {frozenset((place[a], place[b])): weight for a, b, weight in rows}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Billing depends on Ledger", {("billing", "subject"), ("ledger", "depends on")}),
        ("The billing service uses redis.", {("billing", "subject"), ("redis", "uses")}),
        ("`db_7` is owned by the Data Team", {("db_7", "subject"), ("data team", "owned by")}),
        ("Decision: Ledger moves to Go", {("decision", "subject"), ("ledger", "subject"), ("go", None)}),
        ("We met José Núñez's sister. She left.", {("jose nunez", None)}),
        ("I read J. R. Tolkien, and ledger.py", {("j r tolkien", None), ("ledger py", None)}),
        ("Bank of Japan sets rates", {("bank of japan", "subject"), ("bank", None), ("japan", None)}),
        ("Олег живёт в Москве", {("олег", "subject"), ("москве", None)}),
        ("It broke. Write it up. Ledger was down", {("ledger", None)}),
        ("?!", set()),
    ],
)
def test_names_are_extracted_with_their_roles(db, text, expected):
    assert extract_names(db, text) == expected


def test_speaker_is_not_a_subject_of_a_message(db):
    assert extract_names(db, "Ana: Ledger is slow", "Ana") == {("ledger", "subject")}


@given(st.lists(st.sampled_from([*"AaZzé .:'_-/&\x01\n", " of ", "The ", " uses ", "备"])).map("".join))
def test_any_text_gives_well_formed_names(db, text):
    for name, _ in extract_names(db, text + " uses " + text):
        assert name == name.strip().lower() != ""


@pytest.mark.parametrize("piece", ["Word ", "A. ", "a", "a_b-", "Of the ", "Name{} and, "])
def test_indexed_names_per_memory_are_limited(db, space, piece):
    text = "".join(piece.format(n) for n in range(100_000 // len(piece)))[:100_000]
    load_vectors(db, space, build_clustered_vectors(1, 1), text=text)
    assert db.execute("select count(*) from pgmind._name where space = %s", [space]).fetchone()[0] <= 32


def test_edges_connect_only_similar_memories(mind):
    cat, kitten, _ = store(
        mind,
        "my cat sleeps on the sofa all day",
        "our kitten naps in the armchair",
        "invoices fall due monthly",
    )
    assert list_relations(mind, cat) == {kitten: "similar"}
    assert list_relations(mind, kitten) == {cat: "similar"}


def test_relation_verb_gives_a_higher_weight_than_a_mention(mind, space):
    ledger, uses, mentions = store(
        mind, "Zorblat is written in Go", "Billing depends on Zorblat", "Billing was demoed after Zorblat"
    )
    found = {neighbour.id: neighbour for neighbour in mind.related(ledger)}
    assert (found[uses].relation, found[mentions].relation) == ("depends on zorblat", "mentions zorblat")
    weights = mind.sql(
        "select id, weight from pgmind._list_neighbours(%s, '{0}', %s, '{}') where kind = 'name'",
        [space, ledger],
    )
    assert max(weights, key=lambda row: row["weight"])["id"] == uses


def test_name_edges_are_independent_of_insertion_order(mind, space):
    texts = [
        "Billing depends on Ledger",
        "Ana Ruiz maintains Ledger",
        "Ledger is written in Go",
        "Go has no macros",
    ]

    def graph(space, texts):
        ids = store(mind, *texts, space=space)
        return {
            (text, n.content, n.relation, round(n.weight, 2))
            for text, id in zip(texts, ids, strict=True)
            for n in mind.related(id, space=space)
        }

    forwards = graph(space, texts)
    assert forwards == graph(space + "/backwards", texts[::-1])
    assert (texts[0], texts[2], "depends on ledger") in {edge[:3] for edge in forwards}


def test_similarity_edges_are_mostly_independent_of_insertion_order(db, space):
    vectors = build_clustered_vectors(200, 4)

    def list_strongest_edges(space, **how):
        found = list_edges(db, space, load_vectors(db, space, vectors, **how))
        return {
            (n, pair) for n in range(200) for pair in sorted((p for p in found if n in p), key=found.get)[-5:]
        }

    together = list_strongest_edges(space)
    singly = list_strongest_edges(
        space + "/singly", order=np.random.default_rng(1).permutation(200).tolist(), step=1
    )
    assert len(together & singly) > 0.95 * len(together) > 900


def test_numpy_builds_the_same_edges_as_sql(db, bare_dsn, space):
    if db.execute("select to_regproc('pgmind._search_neighbours_batch')").fetchone()[0] is None:
        pytest.skip("the server has no PL/Python")
    vectors = build_clustered_vectors(1100, 40)
    with psycopg.connect(bare_dsn) as bare:
        expected = list_edges(bare, space, load_vectors(bare, space, vectors))
    found = list_edges(db, space, load_vectors(db, space, vectors))
    assert db.execute("select pgmind._is_batch_search_faster(1100, 1100)").fetchone()[0]
    common = expected.keys() & found.keys()
    assert len(common) > 0.99 * max(len(expected), len(found), 5000)  # near-ties may round either way
    assert max(abs(expected[pair] - found[pair]) for pair in common) < 2e-3


def test_a_hub_keeps_a_bounded_number_of_edges_and_all_its_links(db, mind, space):
    hub = build_clustered_vectors(1, 1)
    spokes = hub + np.random.default_rng(2).normal(size=(120, 384))
    centre, stranger = load_vectors(db, space, np.vstack([hub, -hub]), text="Acme fact {}")
    mind.link(stranger, centre)
    spoke_ids = load_vectors(db, space, spokes, text="it was sold to Acme, lot {}")
    found = list_relations(mind, centre, top_k=1000)
    assert found[stranger] == "related"
    assert 20 < len(found) <= 31
    assert list_relations(mind, spoke_ids[-1], top_k=1000)[centre] == "mentions acme"


def test_links_are_listed_from_both_ends_changed_and_removed(mind):
    a, b = store(mind, "the boiler was serviced in spring", "parsnips sweeten after frost")
    mind.link(a, b, relation="same day", weight=0.4)
    mind.link(b, a, relation="same day", weight=0.6)
    assert [(n.id, n.relation, n.weight) for n in mind.related(a)] == [(b, "same day", 0.6)]
    assert list_relations(mind, b) == {a: "same day"}
    mind.link(a, b, relation="same day", weight=0)
    assert mind.related(a) == []


@pytest.mark.parametrize(
    ("arguments", "sqlstate"),
    [
        ("%(a)s, %(a)s", "PM001"),
        ("%(a)s, null", "PM001"),
        ("%(a)s, %(b)s, weight => 2", "PM001"),
        ("%(a)s, %(b)s, weight => 'nan'", "PM001"),
        ("%(a)s, %(b)s, relation => repeat('x', 201)", "PM002"),
        ("%(a)s, -1", "PM004"),
    ],
)
def test_invalid_link_is_rejected(db, space, arguments, sqlstate):
    a, b = load_vectors(db, space, build_clustered_vectors(2, 2))
    with pytest.raises(psycopg.Error) as refusal:
        db.execute(f"select pgmind.link({arguments}, space => %(space)s)", {"a": a, "b": b, "space": space})
    assert refusal.value.sqlstate == sqlstate


def test_links_per_memory_are_limited(db, mind, space):
    hub, *others = load_vectors(db, space, build_clustered_vectors(102, 102))
    for other in others[:100]:
        mind.link(other, hub)
    with pytest.raises(pgmind.Error, match="100 links"):
        mind.link(others[100], hub)
    assert len(mind.related(hub, top_k=1000)) == 100


def test_replaced_expired_and_forgotten_memories_are_not_listed(db, mind, space):
    ledger, old, gone = store(mind, "Ledger is written in Go", "Billing calls Ledger", "Ana owns Ledger")
    store(mind, "Search needs Ledger", created_at="2020-01-01", expires_at="2020-02-01")
    (new,) = store(mind, "Invoicing relies on Ledger", supersedes=old)
    mind.link(ledger, gone)
    mind.forget(gone)
    assert list_relations(mind, ledger).keys() == {new}
    left = db.execute(
        "select from pgmind._edge where %(id)s in (from_id, to_id) union all"
        " select from pgmind._link where %(id)s in (from_id, to_id) union all"
        " select from pgmind._name where memory_id = %(id)s",
        {"id": gone},
    )
    assert left.fetchall() == []


def test_private_memories_and_their_links_stay_private(mind):
    ann, bob = (mind.using(key=mind.register_agent(name)) for name in ("ann", "bob"))
    shared, other = store(ann, "Project Kite ships in May", "The budget for Project Kite is fixed")
    before = bob.related(shared)
    secrets = store(ann, *(f"Vendor {n} overcharged Project Kite" for n in range(25)), visibility="private")
    ann.link(secrets[0], shared, relation="fraud")

    assert list_relations(ann, shared)[secrets[0]] == "fraud"
    assert bob.related(shared) == before
    assert [n.id for n in before] == [other]
    for attempt in (lambda: bob.related(secrets[0]), lambda: bob.link(shared, secrets[0])):
        with pytest.raises(pgmind.Error, match=f"there is no memory {secrets[0]}"):
            attempt()

    (bobs,) = store(bob, "Project Kite bores me", visibility="private")
    assert list_relations(bob, bobs).keys() == {shared, other}
    with pytest.raises(pgmind.Error, match="different readers"):
        mind.link(bobs, secrets[0])
