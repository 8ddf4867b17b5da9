"""Tag inference by neighbours, implication and phrase, within the caller's audience."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmind
from tests.support.faults import wait_until

UNRELATED = [
    "The staging database is restored from a snapshot every Sunday",
    "Priya is allergic to peanuts",
    "The office wifi password is on the fridge",
    "Use pnpm rather than npm in the frontend repository",
    "The quarterly tax payment is due in the middle of the month",
    "Tomatoes in the greenhouse need water twice a day in summer",
    "The car is due for new tyres before winter",
    "Flights to Lisbon are cheapest on Tuesdays",
    "The printer on the second floor jams with thick paper",
    "Our dog sleeps in the hallway",
    "TLS certificates renew automatically through the load balancer",
    "The choir rehearses in the church hall",
]
STORIES = [
    (
        "The client wants figures before conclusions",
        [
            "This client likes to see the numbers first and the conclusions after",
            "Lead with the data, then give the recommendation, when reporting to the client",
            "The client asked for figures up front, ahead of any summary",
        ],
    ),
    (
        "Northwind prefers reports that show the figures before drawing conclusions",
        [
            "Harbour wants the numbers shown first, with conclusions at the end of the report",
            "In reports for Harbour, put the data tables ahead of the takeaways",
            "Harbour's finance lead dislikes conclusions that come before the figures",
            "Harbour's offices are beside the old docks",
        ],
    ),
    (
        "The client wants figures before conclusions",
        [
            "Harbour wants the data shown before any recommendation",
            "Start Harbour reports with the numbers, then the takeaways",
            "The Harbour CFO dislikes summaries that come before the evidence",
        ],
    ),
    (
        "They hate being phoned without warning and would rather get an email",
        [
            "Always email this customer first instead of calling out of the blue",
            "The customer does not take unscheduled phone calls",
            "Written messages suit them better than surprise calls",
        ],
    ),
    (
        "Never release on a Friday afternoon, as nobody is around to fix it",
        [
            "No deployments late on Fridays",
            "We avoid shipping to production just before the weekend",
            "Releases go out early in the week so that people are on hand for problems",
        ],
    ),
]


def build_vector(topic, seed, spread=0.5):
    """Vectors of one topic are close, and those of different topics are unrelated."""
    centre, noise = (np.random.default_rng(key).normal(size=384) for key in ([0, topic], [1, seed]))
    return centre + spread * noise


@pytest.fixture
def store_memory(mind):
    """Stores a memory near a topic, or near nothing. Each is a message, so that none is merged."""
    numbers = itertools.count(1000)

    def store_memory(*tags, topic=None, content=None, client=mind, **options):
        n = next(numbers)
        return client.store(
            content or f"note {n}",
            source="test",
            tags=list(tags),
            thread=str(n),
            embedding=build_vector(n if topic is None else topic, n),
            **options,
        ).id

    return store_memory


def get_added_tags(changes):
    return {change.id: change.added for change in changes if change.added}


def build_tagged_items(size):
    people = ["Ana", "Bo", "Cy", "Dee", "Eli", "Fay", "Gus", "Hal", "Ivy", "Jo", "Kit", "Lou"]
    things = ["keeps bees", "plays the cello", "cycles to work", "bakes rye bread", "collects stamps"]
    things += ["is learning Welsh", "grows orchids", "swims at dawn", "restores clocks", "coaches hockey"]
    pairs = itertools.islice(itertools.product(enumerate(things), people), size)
    return [{"content": f"{who} {what}", "source": "test", "tags": [f"h{n}"]} for (n, what), who in pairs]


@pytest.mark.parametrize("size", [0, 120])
@pytest.mark.parametrize(("old", "new"), STORIES)
def test_old_memory_gains_the_tag_of_similar_new_memories(mind, old, new, size):
    mind.store_many([{"content": text, "source": "test"} for text in UNRELATED] + build_tagged_items(size))
    kept = mind.store(old, source="kick-off", tags=["northwind"], created_at="2022-03-01").id
    for text in (
        "Invoices go to their Leeds office",
        "Their contract renews in May",
        f"As noted in 2021: {old}",
    ):
        mind.store(text, source="kick-off", tags=["northwind"], created_at="2022-03-02", thread="kick-off")
    mind.store_many({"content": text, "source": "call", "tags": ["harbour"]} for text in new)
    assert kept not in [hit.id for hit in mind.recall(old, tags=["harbour"])]

    changes = mind.retag()

    assert kept in [hit.id for hit in mind.recall(old, tags=["harbour"])]
    assert mind.get(kept).tags_origin == ["northwind"]
    assert not {mind.get(change.id).content for change in changes} & set(UNRELATED)


def test_each_signal_gives_its_reason(mind, store_memory):
    for _ in range(3):
        store_memory("rust", topic=1), store_memory("k8s", "machine-learning")
    near, implied = store_memory(topic=1), store_memory("k8s")
    mentions = store_memory(content="We took up Machine Learning, at last")
    store_memory(content="Learning to fix the machine"), store_memory(content="Trust is earned")

    reasons = {change.id: change.reasons for change in mind.retag()}

    assert reasons.keys() == {near, implied, mentions}
    assert reasons[near]["rust"]["signal"] == "neighbours" and reasons[near]["rust"]["voters"] == 3
    assert [mind.get(id).tags_origin for id in reasons[near]["rust"]["voter_ids"]] == [["rust"]] * 3
    assert reasons[implied] == {"machine-learning": {"signal": "implied", "by": "k8s", "share": 0.75}}
    assert reasons[mentions]["machine-learning"] == {"signal": "phrase"}


@pytest.fixture
def split_vote(store_memory):
    """Gives "billing" a minority of the votes of topic 1."""
    for tag in ["billing"] * 2 + ["support"] * 5:
        store_memory(tag, topic=1)
    for tag in ["billing", "legal"] * 3:
        store_memory(tag)
    for _ in range(30):
        store_memory(content="filler")


def test_term_evidence_adds_a_minority_tag_to_an_untagged_memory(mind, store_memory, split_vote):
    with_term = store_memory(topic=1, content="the invoice is late")
    store_memory(topic=1, content="the parcel is late"), store_memory(content="an invoice without neighbours")
    store_memory("legal", topic=1, content="the invoice is disputed", expires_at="2020-01-01")
    assert get_added_tags(mind.retag())[with_term] == ["support"]

    for _ in range(4):
        store_memory("billing", content="invoices")
    (change,) = mind.retag()

    assert (change.id, change.added) == (with_term, ["billing"])
    reason = change.reasons["billing"]
    assert [reason[key] for key in ("term", "term_count", "match_count", "voters")] == ["invoic", 4, 4, 2]


def test_term_evidence_ignores_tagged_targets_and_private_examples(mind, store_memory, split_vote):
    ann = mind.using(key=mind.register_agent("ann"))
    for _ in range(4):
        store_memory("billing", content="invoices", client=ann, visibility="private")
    private = {"topic": 1, "content": "the invoice is late", "client": ann, "visibility": "private"}
    untagged = store_memory(**private)
    store_memory("legal", **private), store_memory(topic=1, content="the invoice is late")
    assert [change.id for change in mind.retag() if "billing" in change.added] == [untagged]


@pytest.mark.parametrize(
    ("tag", "text", "found"),
    [
        ("c++", "Written in C++ long ago", True),
        ("c++", "Written in C long ago", False),
        ("café", "Meet at the CAFE", True),
        ("备份", "数据库每晚自动备份", True),
        ("it", "Leave it there", False),
        ("a.*(b", "a quick b", False),
    ],
)
def test_phrase_signal_matches_whole_words_literally(mind, store_memory, tag, text, found):
    store_memory(tag), store_memory(tag), store_memory(tag)
    id = store_memory(content=text)
    assert get_added_tags(mind.retag()) == ({id: [tag]} if found else {})


def test_date_tags_do_not_propagate(mind, store_memory):
    dates = [
        "2024",
        "2024-03",
        "2024-03-01",
        "20240301",
        "2024-03-01T10:00Z",
        "Q1-2024",
        "3/1/24",
        "march-2024",
    ]
    dates += ["due:15-mar", "standup-2024-03-01", "FY2025", "2024-W09"]
    others = ["cve-2024-3094", "may", "port-8080", "python3.12", "q", "win2019"]
    for _ in range(3):
        store_memory(*dates, *others, topic=1)
    id = store_memory(topic=1)
    assert get_added_tags(mind.retag()) == {id: sorted(others)}


def test_tag_propagates_from_three_memories_up_to_a_quarter_of_the_space(mind, store_memory):
    store_memory("rare", topic=1), store_memory("rare", topic=1)
    for _ in range(8):
        store_memory("common", topic=2)
    near_rare, near_common = store_memory(topic=1), store_memory(topic=2)
    assert mind.retag() == []

    store_memory("rare")
    assert get_added_tags(mind.retag()) == {near_rare: ["rare"]}
    for _ in range(18):
        store_memory()
    assert mind.retag() == []
    store_memory()
    assert get_added_tags(mind.retag()) == {near_common: ["common"]}


def test_replaced_and_expired_memories_neither_vote_nor_gain(mind, store_memory):
    store_memory("x"), store_memory("x"), store_memory("x")
    store_memory("x", topic=1, expires_at="2020-01-01"), store_memory("x", topic=1, expires_at="2020-01-01")
    store_memory(supersedes=store_memory("x", topic=1))
    store_memory(topic=1), store_memory(content="about x", expires_at="2020-01-01")
    assert mind.retag() == []


def test_only_prune_removes_tags_and_only_inferred_ones(mind, store_memory):
    tagged_ids = [store_memory("x", topic=1) for _ in range(3)]
    inferred_id = store_memory("own", topic=1)
    mind.retag()
    mind.forget(tagged_ids[0])
    assert mind.retag() == []

    planned = mind.retag(prune=True, dry_run=True)
    assert mind.get(inferred_id).tags == ["own", "x"]
    assert planned == mind.retag(prune=True)
    assert [(change.id, change.removed) for change in planned] == [(inferred_id, ["x"])]
    assert [mind.get(id).tags for id in (inferred_id, tagged_ids[1])] == [["own"], ["x"]]


def test_private_tags_do_not_propagate_to_other_audiences(mind, store_memory):
    ann, bob = (mind.using(key=mind.register_agent(name)) for name in ("ann", "bob"))
    for _ in range(3):
        store_memory("kite", topic=1, client=ann, visibility="private")
    (
        store_memory("pair", topic=2),
        store_memory("pair", topic=2),
        store_memory("pair", topic=2, client=ann, visibility="private"),
    )
    (
        store_memory(topic=1, content="the kite"),
        store_memory(topic=2),
        store_memory(topic=1, client=bob, visibility="private"),
    )
    hers = store_memory(topic=1, client=ann, visibility="private")

    assert bob.retag() == []
    assert get_added_tags(mind.retag(dry_run=True)) == get_added_tags(ann.retag()) == {hers: ["kite"]}
    assert [row["tag"] for row in bob.sql("select * from pgmind.tag_statistics()")] == ["pair"]


def test_read_only_agent_may_only_dry_run(mind, store_memory, db, space):
    store_memory("x", topic=1), store_memory("x", topic=1), store_memory("x", topic=1), store_memory(topic=1)
    reader = mind.using(key=mind.register_agent("reader", can_write=False))
    assert len(reader.retag(dry_run=True)) == 1
    with pytest.raises(pgmind.Error, match="may not write"):
        reader.retag()
    with db.transaction():
        db.execute("set transaction read only")
        assert len(db.execute("select * from pgmind.retag(%s, dry_run => true)", [space]).fetchall()) == 1


steps = st.tuples(
    st.sampled_from(["store"] * 6 + ["private", "supersede", "forget", "retag", "prune"]),
    st.lists(st.sampled_from(["alpha", "beta", "gamma", "env:a", "env:b"]), unique=True),
    st.integers(1, 3),
    st.sampled_from(["plain", "plain", "alpha", "gamma", "env a"]),
)


@settings(max_examples=15)
@given(st.lists(steps, min_size=10, max_size=24))
def test_every_pass_equals_its_dry_run_and_a_full_pass(mind, store_memory, db, space, script):
    mind.forget_space(space)
    shared = []
    for operation, tags, topic, word in [*script, ("retag", [], 0, ""), ("prune", [], 0, "")]:
        if operation == "forget" and shared:
            mind.forget(shared.pop(0))
        elif operation == "private":
            store_memory(*tags, topic=topic, content=word, visibility="private")
        elif operation in ("store", "supersede"):
            old = shared.pop() if shared and operation == "supersede" else None
            shared.append(store_memory(*tags, topic=topic, content=word, supersedes=old))
        elif operation in ("retag", "prune"):
            prune = operation == "prune"
            with db.transaction(force_rollback=True):
                db.execute("delete from pgmind._retag_state where space = %s", [space])
                full = db.execute("select * from pgmind.retag(%s, true, %s)", [space, prune]).fetchall()
            planned = mind.retag(dry_run=True, prune=prune)
            assert [(c.id, c.added, c.removed, c.reasons) for c in planned] == full
            assert mind.retag(prune=prune) == planned
            assert mind.retag(prune=prune) == []
            with db.transaction(force_rollback=True):
                db.execute("delete from pgmind._retag_state where space = %s", [space])
                assert db.execute("select * from pgmind.retag(%s, true, %s)", [space, prune]).fetchall() == []


def test_scope_tag_does_not_spread_to_a_memory_of_another_scope(mind):
    facts = ["uses Postgres 16", "uses Postgres for its job queue", "backs up its Postgres database nightly"]
    mind.store_many(
        {"content": f"The Atlas service {f}", "source": "test", "tags": ["project:atlas"]} for f in facts
    )
    borealis = mind.store("The Borealis service uses Postgres 14", "test", tags=["project:borealis"]).id
    mind.retag()
    assert mind.get(borealis).tags == ["project:borealis"]
    assert borealis not in [hit.id for hit in mind.recall("which Postgres?", tags=["project:atlas"])]


@pytest.mark.parametrize("signal", ["neighbours", "phrase", "implied"])
def test_no_signal_adds_a_conflicting_key_value_tag(mind, store_memory, signal):
    for _ in range(12):
        store_memory("project:atlas", "backend", topic=1)
    mind.store_many(
        {"content": f"filler {n}", "source": "test", "thread": str(n), "embedding": build_vector(n, n)}
        for n in range(10, 60)
    )
    tags = ["backend"] if signal == "implied" else []
    options = {"neighbours": {"topic": 1}, "phrase": {"content": "about project atlas"}, "implied": {}}[
        signal
    ]
    other_key, same_key = (
        store_memory("team:core", *tags, **options),
        store_memory("Project:borealis", *tags, **options),
    )

    reasons = {change.id: change.reasons for change in mind.retag()}

    assert reasons[other_key]["project:atlas"]["signal"] == signal
    assert "project:atlas" not in mind.get(same_key).tags


def test_rejected_tag_implies_no_other_tag(mind, store_memory):
    for _ in range(3):
        store_memory("env:staging", "disposable")
    unscoped = store_memory(content="copied from env staging")
    store_memory("env:production", content="copied from env staging")
    assert get_added_tags(mind.retag()) == {unscoped: ["disposable", "env:staging"]}


def test_memory_gains_neither_of_two_proposed_values(mind, store_memory):
    for _ in range(3):
        store_memory("env:staging"), store_memory("env:production")
    store_memory(content="env staging mirrors env production")
    assert mind.retag() == []


def test_inferred_value_blocks_another_until_it_is_pruned(mind, store_memory):
    staging = [store_memory("env:staging") for _ in range(3)]
    id = store_memory(content="env staging mirrors env production")
    assert get_added_tags(mind.retag()) == {id: ["env:staging"]}
    for _ in range(3):
        store_memory("env:production")
    assert mind.retag() == mind.retag(prune=True) == []

    mind.forget(staging[0])
    assert mind.retag() == []
    assert [(c.added, c.removed) for c in mind.retag(prune=True)] == [(["env:production"], ["env:staging"])]


def test_prune_removes_an_inferred_tag_that_conflicts_with_an_explicit_one(mind, store_memory, db, space):
    for _ in range(3):
        store_memory("env:staging", topic=1)
    id = store_memory("env:production", topic=1)
    db.execute(
        "insert into pgmind._tag (space, memory_id, tag, is_inferred) values (%s, %s, 'env:staging', true)",
        [space, id],
    )
    assert [(change.id, change.removed) for change in mind.retag(prune=True)] == [(id, ["env:staging"])]


@pytest.mark.parametrize(("own", "proposed"), [("use::editing", "use::viewing"), ("https://a", "https://b")])
def test_namespaced_tags_and_urls_do_not_conflict(mind, store_memory, own, proposed):
    for _ in range(3):
        store_memory(proposed, topic=1)
    id = store_memory(own, topic=1)
    assert get_added_tags(mind.retag()) == {id: [proposed]}


def count_states_with(db, space, tag):
    query = "select count(*) from pgmind._retag_state as s where space = %s and strpos(s::text, %s) > 0"
    return db.execute(query, [space, tag]).fetchone()[0]


@pytest.mark.parametrize("visibility", ["shared", "private"])
def test_forget_removes_tags_from_the_retag_state(mind, store_memory, db, space, visibility):
    ids = [store_memory("confidential", visibility=visibility) for _ in range(3)]
    store_memory()
    mind.retag()
    assert count_states_with(db, space, "confidential") == 1
    for id in ids:
        mind.forget(id)
    assert count_states_with(db, space, "confidential") == 0


def test_forget_clears_the_state_of_a_concurrent_first_pass(mind, store_memory, db, dsn, space):
    ids = [store_memory("confidential") for _ in range(3)]
    is_blocking = "select exists (select from pg_stat_activity where %s = any(pg_blocking_pids(pid)))"
    with ThreadPoolExecutor() as pool, psycopg.connect(dsn) as conn:
        conn.execute("select from pgmind.retag(%s)", [space])
        forgotten = pool.submit(mind.forget, ids[0])
        wait_until(lambda: db.execute(is_blocking, [conn.info.backend_pid]).fetchone()[0])
    assert forgotten.result() == 1
    assert count_states_with(db, space, "confidential") == 0
