"""Kinds of data loss that a store must not have, through plain SQL and through Python."""

import itertools
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from pgmind import errors

NOW = datetime.now(UTC)


def add_days(day_count):
    return (NOW + timedelta(days=day_count)).isoformat()


def list_live(caller, **filters):
    return sorted(memory.content for memory in caller.list_memories(**filters))


def create_agents(caller, *names):
    return [caller.using(key=caller.register_agent(name)) for name in names]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"tags": ["staging"]}, {"tags": ["production"]}),
        ({"tags": ["db", "env:staging"]}, {"tags": ["db", "env:staging", "env:production"]}),
        ({"metadata": {"customer": "Ann"}}, {"metadata": {"customer": "Bob"}}),
        ({"speaker": "Ann"}, {"speaker": "Bob"}),
        ({"external_id": "a"}, {"external_id": "b"}),
    ],
)
def test_memories_of_different_subjects_are_never_joined(caller, one, other):
    pairs = [
        ("The database port is 5432", "The database port is 6432"),
        ("Allergic to peanuts", "Allergic to peanuts"),
        ("Ann works at Acme", "Ann works at Acme in Berlin"),
    ]
    for first, second in pairs:
        stored = caller.store_many(
            [{"content": first, "source": "chat"} | one, {"content": second, "source": "chat"} | other],
            space=(space := uuid.uuid4().hex),
        )
        assert [s.action for s in stored] == ["new", "new"]
        assert list_live(caller, space=space) == sorted([first, second])


def test_a_value_replaces_only_its_own_subject_and_none_if_several_qualify(caller):
    for port, tags in [(5432, ["staging"]), (6432, ["production"]), (7000, []), (5433, ["staging", "db"])]:
        caller.store(f"The database port is {port}", "chat", tags=tags)
    assert list_live(caller) == [f"The database port is {port}" for port in (5433, 6432, 7000)]
    assert caller.store("The database port is 7001", "chat").action == "replaced"
    assert list_live(caller) == [f"The database port is {port}" for port in (5433, 6432, 7001)]


def test_an_untagged_value_inherits_the_only_subject(caller):
    caller.store_many(
        [
            {"content": "The rent is 900", "source": "chat", "tags": ["flat"], "metadata": {"city": "Oslo"}},
            {"content": "The rent is 950", "source": "chat"},
            {"content": "The rent is 400", "source": "chat", "metadata": {"city": "Riga"}},
        ]
    )
    assert [(m.content, m.tags, m.metadata) for m in caller.list_memories()] == [
        ("The rent is 400", [], {"city": "Riga"}),
        ("The rent is 950", ["flat"], {"city": "Oslo"}),
    ]


def test_each_of_many_subjects_has_its_own_history(caller):
    for balance in (10, 20):
        caller.store_many(
            {"content": f"The balance is {balance}", "source": "csv", "metadata": {"customer": n}}
            for n in range(40)
        )
    assert list_live(caller) == ["The balance is 20"] * 40


def test_ignored_metadata_keys_do_not_separate_subjects(caller, space):
    def store(**metadata):
        return caller.store_many(
            [{"content": "Allergic to peanuts", "source": "chat", "metadata": metadata}]
        )[0].action

    assert [store(message_id=1, pgmind_line=1), store(message_id=1, pgmind_line=2)] == ["new", "reinforced"]
    caller.configure("ignored_metadata_keys", "trace, message_id", space=space)
    assert [store(message_id=2), store(customer="Ann"), store(customer="Bob")] == [
        "reinforced",
        "reinforced",
        "new",
    ]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("My email is ann@example.com", "My email is bob@example.com"),
        ("I am vegan",) * 2,
        ("Ich bin vegan",) * 2,
    ],
)
def test_first_person_statements_belong_to_their_author(caller, one, other):
    ann, bob = create_agents(caller, "ann", "bob")
    assert [ann.store(one, "chat").action, bob.store(other, "chat").action] == ["new", "new"]
    assert sorted((m.author, m.content) for m in caller.list_memories()) == [("ann", one), ("bob", other)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("The deploy failed today",) * 2,
        ("Heute ist der Build kaputt",) * 2,
        ("The queue length is 5 today", "The queue length is 9 today"),
    ],
)
def test_an_event_on_another_day_is_another_event(caller, first, second):
    stored = [
        caller.store(text, "chat", created_at=add_days(day)) for text, day in [(first, -20), (second, -1)]
    ]
    assert [s.action for s in stored] == ["new", "new"]
    assert list_live(caller, since=add_days(-3)) == [second]
    assert caller.store(second, "mail", created_at=add_days(-1)).id == stored[1].id


def test_a_repeated_message_is_stored_unless_it_has_the_same_external_id(caller):
    assert [caller.store("yes", "chat", thread="t").action for _ in range(2)] == ["new", "new"]
    retries = [caller.store("yes", "chat", thread="t", external_id="m3") for _ in range(2)]
    assert [(s.id, s.action) for s in retries] == [(retries[0].id, "new"), (retries[0].id, "unchanged")]
    assert list_live(caller) == ["yes"] * 3


@pytest.mark.parametrize("is_explicit", [False, True])
def test_a_permanent_value_is_live_again_after_a_temporary_one(caller, is_explicit):
    permanent = caller.store("The rate limit is 100", "chat", created_at=add_days(-10))
    temporary = caller.store(
        "The rate limit is 500",
        "chat",
        created_at=add_days(-5),
        expires_at=add_days(-2),
        supersedes=permanent.id if is_explicit else None,
    )
    assert temporary.action == "replaced"
    assert list_live(caller, as_of=add_days(-3)) == ["The rate limit is 500"]
    assert [hit.content for hit in caller.recall("what is the rate limit?")] == ["The rate limit is 100"]
    assert (caller.get(permanent.id).state, caller.get(permanent.id).replaced_by) == ("live", None)
    assert caller.store("The rate limit is 100", "chat").id == permanent.id


def test_forgetting_a_temporary_value_keeps_the_permanent_one(caller):
    caller.store("The rate limit is 100", "chat")
    assert caller.forget(caller.store("The rate limit is 500", "chat", expires_at=add_days(2)).id) == 1
    assert list_live(caller) == ["The rate limit is 100"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_partial_restatement_does_not_extend_the_detail(caller, order):
    for text, expires_at in [("Ann works at Acme in Berlin", add_days(2)), ("Ann works at Acme", None)][
        ::order
    ]:
        caller.store(text, "chat", expires_at=expires_at)
    assert list_live(caller, as_of=add_days(3)) == ["Ann works at Acme"]


def test_forgetting_a_future_value_keeps_the_live_one_and_its_history(caller):
    ids = [
        caller.store(f"The rent is {rent}", "chat", created_at=add_days(day)).id
        for rent, day in [(800, -60), (900, -30), (950, 30)]
    ]
    assert caller.forget(ids[2]) == 1
    assert [m.id for m in caller.history(ids[1])] == ids[:2]
    assert list_live(caller, as_of=add_days(60)) == ["The rent is 900"]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Refunds take five days",) * 2,
        ("Refunds take five days", "refunds take 5 days."),
        ("Ann works at Acme in Berlin", "Ann works at Acme"),
    ],
)
def test_forget_keeps_another_authors_statement(caller, space, one, other, order):
    ann, bob = create_agents(caller, "ann", "bob")
    writes = [(ann, one, "ann's notes"), (bob, other, "bob's notes")][::order]
    ann_id, bob_id = [agent.store(text, source).id for agent, text, source in writes][::order]
    assert ann.forget(ann_id) == 1
    (memory,) = bob.list_memories()
    assert (memory.id, memory.content, memory.author) == (bob_id, other, "bob")
    assert "ann's" not in memory.provenance
    assert caller.check(space=space) == []


@pytest.mark.parametrize("order", [1, -1])
def test_a_batch_of_dated_values_has_one_live_value_and_one_history(caller, order):
    items = [
        {"content": f"The spot price is ${n % 50}", "source": "feed", "created_at": add_days(n - 200)}
        for n in range(150)
    ]
    stored = caller.store_many(items[::order])
    assert list_live(caller) == ["The spot price is $49"]
    assert [m.content for m in caller.history(stored[0].id)] == [item["content"] for item in items]


@pytest.mark.parametrize(
    ("contents", "expected_indexes"),
    [
        (["Builds run on Jenkins", "Builds now run on Buildkite", "Builds now run on Jenkins"], [2]),
        (["Billing depends on Ledger", "Billing depends on Auth", "Billing now depends on Redis"], [0, 1, 2]),
        (["Ann works at Acme", "Ann works at Acme in Berlin", "ann works at Acme."], [1]),
        (["The flag is set", "The flag is not set", "The flag is set"], [2]),
    ],
)
def test_the_live_memories_do_not_depend_on_the_order_of_arrival(mind, contents, expected_indexes):
    items = [
        {"content": text, "source": "chat", "created_at": add_days(n - 9)} for n, text in enumerate(contents)
    ]
    for permutation in itertools.permutations(items):
        mind.store_many(permutation, space=(space := uuid.uuid4().hex))
        live = [text.replace("now ", "") for text in list_live(mind, space=space)]
        assert sorted(live) == sorted(contents[n].replace("now ", "") for n in expected_indexes), permutation


@pytest.mark.parametrize("order", [1, -1])
def test_the_later_of_two_successors_replaces_the_earlier(caller, order):
    old = caller.store("Lunch is pizza", "chat", created_at=add_days(-9))
    for text, day in [("We order sushi", -5), ("We stopped catering", -2)][::order]:
        caller.store(text, "chat", created_at=add_days(day), supersedes=old.id)
    assert list_live(caller) == ["We stopped catering"]
    assert list_live(caller, as_of=add_days(-3)) == ["We order sushi"]


def test_links_pins_and_tags_follow_the_live_version(caller):
    old = caller.store("Ann works at Acme", "chat", tags=["people"])
    other = caller.store("The canteen closes at two", "chat")
    caller.link(old.id, other.id, relation="explains")
    caller.pin(old.id)
    caller.store("Ann works at Acme in Berlin", "chat")
    new = caller.store("Ann retired", "chat", supersedes=old.id)
    assert [(n.id, n.relation) for n in caller.related(other.id)] == [(new.id, "explains")]
    assert (caller.get(new.id).pinned, caller.get(new.id).tags) == (True, ["people"])


def test_a_successor_gains_no_conflicting_tag(caller):
    old = caller.store("The service is in beta", "chat", tags=["project:atlas", "status"])
    new = caller.store("The service has launched", "chat", tags=["project:borealis"], supersedes=old.id)
    assert caller.get(new.id).tags == ["project:borealis", "status"]


@pytest.mark.parametrize("content", ["Builds run on Buildkite", "The deploy failed today", "if x:\n  run()"])
@pytest.mark.parametrize("template", ["{0.content} {0.provenance}", "- {0.content}\n{0.provenance}"])
def test_recalled_text_that_is_stored_again_reinforces(caller, content, template):
    stored = caller.store(content, "flyer [page 2]", created_at=add_days(-20))
    again = caller.store(template.format(caller.get(stored.id)), "agent")
    assert (again.id, again.action) == (stored.id, "reinforced")


def test_a_bracket_that_is_not_the_provenance_is_content(caller):
    stored = [
        caller.store(f"Deploy failed [{name}, 2026-01-01]", "chat") for name in ("staging", "production")
    ]
    assert [s.action for s in stored] == ["new", "new"]


def test_deduplicate_false_always_makes_a_new_memory(caller):
    contents = ["The total is 5", "The total is 5", "The total is 6"]
    assert [caller.store(text, "log", deduplicate=False).action for text in contents] == ["new"] * 3
    assert list_live(caller) == contents


def test_similar_ids_are_the_likely_predecessors(caller):
    old = caller.store("Tom's football practice is on Mondays", "chat")
    caller.store("Tom's football practice is on Fridays", "chat", tags=["team:b"])
    caller.store("The office plants need water", "chat")
    assert caller.store(
        "The coach moved Tom's training to Thursdays", "chat", tags=["team:a"]
    ).similar_ids == [old.id]


def test_an_empty_space_name_is_refused(caller):
    for call in (lambda: caller.store("A fact", "chat", space=""), lambda: caller.recall("fact", space="")):
        with pytest.raises(errors.InvalidInput, match="space is empty"):
            call()
