"""The second round of recall."""

import pytest

BILLING, LEDGER = "Billing depends on Ledger", "Ledger is written in Go"
QUESTION = "what language is Billing's dependency in?"
OTHERS = [
    "The office plants are watered on Mondays",
    "Search is written in Rust",
    "Priya is learning Portuguese",
    "The staging cluster is rebuilt every night",
    "Invoices are emailed as PDF files",
    "The style guide asks for plain language",
]


def store_facts(mind, *texts, **options):
    return [mind.store(text, source="test", **options).id for text in texts]


def recall_contents(mind, query, **options):
    return [hit.content for hit in mind.recall(query, reinforce=False, **options)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_name_leads_to_the_memory_about_it(mind, order):
    texts = [BILLING, *OTHERS, LEDGER][::order]
    ids = dict(zip(texts, store_facts(mind, *texts), strict=True))
    first, second = mind.recall(QUESTION, top_k=2)
    assert (first.content, second.content) == (BILLING, LEDGER)
    assert second.why["edge"] == {"from": ids[BILLING], "relation": "depends on ledger", "hops": 1}
    assert second.why["graph"] > 0 == first.why["graph"]
    assert sum(share for name, share in second.why.items() if name != "edge") == pytest.approx(
        second.score, 1e-3
    )
    assert recall_contents(mind, QUESTION) == [BILLING, LEDGER]
    assert LEDGER not in recall_contents(mind, QUESTION, top_k=2, graph=False)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("what does Billing depend on?", [BILLING]),
        ("what is Search written in?", OTHERS[1:2]),
        ("when are the plants watered?", OTHERS[:1]),
        ("the capital of France", []),
    ],
)
def test_graph_adds_no_hit_to_an_answered_question(mind, query, expected):
    store_facts(mind, BILLING, LEDGER, *OTHERS)
    assert recall_contents(mind, query) == expected


def test_the_walk_finds_what_the_first_round_missed_and_stops_after_two_hops(mind):
    store_conversation(mind)
    texts = [
        "The refund service depends on Quill",
        "Quill runs on Basalt",
        "Basalt belongs to Oona",
        "Oona knits",
    ]
    ids = store_facts(mind, *texts)
    query = "whose machine is the refund service hosted on?"

    def explain_memories(**options):
        return [mind.why_not(query, id, top_k=3, **options) for id in ids[1:]]

    assert mind.why_not(query, ids[1], top_k=3, graph=False).rank > 30
    assert recall_contents(mind, query, top_k=2) == texts[:2]
    assert [row.why.get("edge", {}).get("hops") for row in explain_memories()] == [1, 2, None]


def store_conversation(mind, *texts):
    """Fills the candidate pool with messages about hosting, then stores `texts`. Each has its own thread."""
    hosting = [
        f"the {what} is hosted {where}"
        for what in ("wiki", "blog", "shop", "forum", "mail server", "chat", "calendar", "archive")
        for where in ("abroad", "in the cloud", "on a server", "in a rack", "locally", "by a vendor")
    ]
    stored = mind.store_many(
        {"content": text, "source": "test", "thread": text} for text in [*hosting, *texts]
    )
    return [memory.id for memory in stored[len(hosting) :]]


@pytest.mark.parametrize(
    ("target", "has_edge"), [("fact", True), ("message", False), ("linked message", True)]
)
def test_graph_follows_a_message_only_to_a_fact_or_along_a_link(mind, target, has_edge):
    [origin_id] = store_conversation(mind, "The refund service depends on Quill")
    target_id = mind.store(
        "Quill runs on Basalt", source="test", thread=None if target == "fact" else "other"
    ).id
    if target == "linked message":
        mind.link(origin_id, target_id)
    verdict = mind.why_not("whose machine is the refund service hosted on?", target_id, top_k=3)
    assert ("edge" in verdict.why) is has_edge


def test_recall_returns_a_linked_memory(mind):
    boiler, code, *_ = store_facts(
        mind, "the boiler is serviced each spring", "dial 4471 at the gate", *OTHERS
    )
    mind.link(code, boiler, relation="needed for")
    found = mind.recall("when is the boiler serviced?")
    assert [hit.id for hit in found] == [boiler, code]
    assert found[1].why["edge"]["relation"] == "needed for"


@pytest.mark.parametrize("exclusion", ["private", "filtered", "replaced", "expired"])
def test_the_walk_does_not_pass_through_a_memory_that_is_out_of_scope(mind, exclusion):
    ann, bob = (mind.using(key=mind.register_agent(name)) for name in ("ann", "bob"))
    start, end = store_facts(
        ann, "the boiler is serviced each spring", "parsnips sweeten after frost", tags=["home"]
    )
    options = {
        "private": {"visibility": "private"},
        "expired": {"created_at": "2020-01-01", "expires_at": "2020-02-01"},
    }.get(exclusion, {})
    (middle,) = store_facts(ann, "dial 4471 at the gate", **options)
    ann.link(start, middle)
    ann.link(middle, end)

    def recall_graph_ids(agent, **options):
        return {hit.id for hit in agent.recall("boiler service", top_k=5, **options) if "edge" in hit.why}

    if exclusion != "expired":
        assert recall_graph_ids(ann) == {middle, end}
    expected = set()
    if exclusion == "replaced":  # the successor inherits the links
        expected = {*store_facts(ann, "use the side door", supersedes=middle), end}
    assert recall_graph_ids(bob, tags=["home"] if exclusion == "filtered" else None) == expected


def test_graph_finds_the_relevant_fact_of_a_subject_with_many_facts(mind):
    facts = [{"content": f"Ledger had incident {n} in its queue", "source": "test"} for n in range(20)]
    mind.store_many(facts)
    _, expected_id, *_ = store_facts(mind, BILLING, "Ledger has Go as its language", *OTHERS)
    assert [hit.id for hit in mind.recall(QUESTION, top_k=2)][1] == expected_id
