"""external_id, update_memory, supersede_memory, retract_memory, restore and read_spaces."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from pgmind import errors

YESTERDAY, TOMORROW = (datetime.now(UTC) + timedelta(days=n) for n in (-1, 1))


def list_live(caller, **filters):
    return sorted(memory.content for memory in caller.list_memories(**filters))


def list_audit_actions(db, space):
    return [
        row.action
        for row in db.execute("select action from pgmind.audit_log where space = %s order by id", [space])
    ]


@pytest.fixture
def agents(caller):
    return [caller.using(key=caller.register_agent(name)) for name in ("ann", "bob")]


@pytest.fixture(autouse=True)
def check_space(mind, space):
    yield
    assert mind.check(space=space) == []


def test_the_same_external_id_makes_a_new_version_unless_all_is_equal(caller):
    first = caller.store("Prefers email", "crm", external_id="contact", tags=["crm"])
    same = caller.store("Prefers email", "crm", external_id="contact", tags=["crm"])
    changed = caller.store("Wants phone calls", "crm", external_id="contact")
    assert [(s.id, s.action) for s in (same, changed)] == [(first.id, "unchanged"), (changed.id, "replaced")]
    assert caller.get(external_id="contact").tags == ["crm"]

    retagged = caller.store("Wants phone calls", "crm", external_id="contact", tags=["vip"])
    assert (caller.get(external_id="contact").id, caller.get(retagged.id).tags) == (retagged.id, ["vip"])
    assert len(caller.history(first.id)) == 3
    assert caller.get(external_id="missing") is None


def test_the_versions_of_a_record_are_ordered_by_date(caller):
    items = [
        {"content": f"Status {month}", "source": "crm", "external_id": "x", "created_at": f"2025-0{month}-01"}
        for month in (3, 1, 2, 1)
    ]
    stored = caller.store_many(items)
    assert [s.action for s in stored] == ["new", "new", "new", "unchanged"]
    assert list_live(caller) == [caller.get(external_id="x").content] == ["Status 3"]
    assert list_live(caller, as_of="2025-02-10T00:00Z") == ["Status 2"]


def test_an_expired_record_does_not_bring_back_its_predecessor(caller):
    caller.store("Old", "app", external_id="x", created_at="2025-01-01T00:00Z")
    caller.store("New", "app", external_id="x", created_at="2025-02-01T00:00Z", expires_at=YESTERDAY)
    assert list_live(caller) == []


def test_an_external_id_is_unique_within_its_audience(caller, agents):
    ann, bob = agents
    ann.store("Shared", "app", external_id="x")
    assert bob.store("Private", "app", external_id="x", visibility="private").action == "new"
    assert [agent.get(external_id="x").content for agent in (ann, bob, caller)] == [
        "Shared",
        "Private",
        "Shared",
    ]
    with pytest.raises(errors.PermissionDenied):
        caller.using(key=caller.register_agent("writer", can_read=False)).store(
            "Mine", "app", external_id="x"
        )


def test_update_memory_changes_fields_in_place(db, caller, space):
    stored = caller.store("The wiki is slow", "chat", tags=["old"], expires_at=TOMORROW)
    changes = {"tags": ["zanzibar"], "category": "failure", "importance": 0.9}
    assert [caller.update_memory(stored.id, **changes).action for _ in range(2)] == ["updated", "unchanged"]
    memory = caller.get(stored.id)
    assert ({name: getattr(memory, name) for name in changes}, memory.expires_at) == (changes, TOMORROW)
    assert [hit.id for hit in caller.recall("zanzibar")] == [stored.id]
    assert list_audit_actions(db, space) == ["stored", "updated"]

    db.execute(
        """select pgmind.update_memory(%s, expires_at => 'infinity', metadata => '{"a": 1}', space => %s)""",
        [stored.id, space],
    )
    assert (caller.get(stored.id).expires_at, caller.get(stored.id).metadata) == (None, {"a": 1})


def test_update_memory_with_new_content_makes_a_version(caller):
    old = caller.store("The cat sleeps indoors", "chat", tags=["a", "b"], importance=0.8, external_id="pet")
    new = caller.update_memory(old.id, content="The dog sleeps outdoors", tags=["a"])
    memory = caller.get(external_id="pet")
    assert (new.action, memory.id, memory.tags, memory.importance) == ("replaced", new.id, ["a"], 0.8)
    assert (caller.get(old.id).replaced_by, caller.get(old.id).tags) == (new.id, ["a", "b"])
    assert [hit.id for hit in caller.recall("where does the puppy rest?", top_k=1)] == [new.id]
    with pytest.raises(errors.InvalidInput, match="has been replaced"):
        caller.update_memory(old.id, importance=0.1)


def test_only_the_author_changes_the_visibility(agents):
    ann, bob = agents
    ids = [ann.store(f"The rent is {rent}", "chat", tags=["flat"]).id for rent in (900, 950)]
    other = bob.store("The flat has a balcony", "chat")
    bob.link(other.id, ids[1])
    with pytest.raises(errors.PermissionDenied):
        bob.update_memory(ids[1], visibility="private")

    ann.update_memory(ids[1], visibility="private")
    assert [bob.get(ids[0]), bob.get(ids[1]), bob.related(other.id)] == [None, None, []]
    assert [hit.id for hit in bob.recall("flat rent", top_k=5)] == [other.id]
    with pytest.raises(errors.NotFound):
        bob.update_memory(ids[1], importance=1)

    ann.update_memory(ids[1], visibility="shared")
    assert [m.id for m in bob.history(ids[1])] == ids[1:]
    bob.store("The rent is 950", "chat")
    with pytest.raises(errors.PermissionDenied, match="other authors"):
        ann.update_memory(ids[1], visibility="private")


def test_supersede_memory_replaces_one_stored_memory_by_another(caller, agents):
    ann, bob = agents
    old = ann.store("Practice is on Mondays", "chat", tags=["tom"])
    new = ann.store("Training moved to Thursdays", "chat")
    assert [bob.supersede_memory(old.id, new.id) for _ in range(2)] == [True, False]
    assert [(m.id, m.tags) for m in ann.list_memories()] == [(new.id, ["tom"])]

    private = bob.store("No practice at all", "chat", visibility="private")
    for agent, ids, error in [
        (ann, (new.id, old.id), errors.InvalidInput),
        (ann, (new.id, new.id), errors.InvalidInput),
        (ann, (new.id, private.id), errors.NotFound),
        (bob, (new.id, private.id), errors.PermissionDenied),
    ]:
        with pytest.raises(error):
            agent.supersede_memory(*ids)


def test_retract_memory_makes_the_predecessor_live_again(db, agents, space):
    ann, bob = agents
    ids = [ann.store(f"The rent is {rent}", "chat").id for rent in (800, 9000, 950)]
    with pytest.raises(errors.PermissionDenied):
        bob.retract_memory(ids[1])
    assert [ann.retract_memory(ids[1]), ann.retract_memory(ids[1])] == [True, False]
    assert (list_live(ann), ann.get(ids[0]).replaced_by) == (["The rent is 950"], ids[2])
    ann.retract_memory(ids[2])
    assert list_live(ann) == ["The rent is 800"]
    assert list_audit_actions(db, space)[-2:] == ["restored", "retracted"]


def test_a_restored_memory_is_not_replaced_by_the_same_successor_again(caller):
    old = caller.store("The rent is 900", "chat")
    caller.store("The rent is 950", "chat")
    assert caller.restore(old.id)
    for rent in (950, 900):
        assert caller.store(f"The rent is {rent}", "mail").action == "reinforced"
        assert list_live(caller) == ["The rent is 900", "The rent is 950"]


def test_restore_dismisses_an_inferred_update_and_an_export_keeps_that(db, caller, space):
    ids = [
        caller.store(text, "chat").id for text in ("Practice is on Mondays", "Training moved to Thursdays")
    ]
    records = [{"type": "rival", "id": ids[0], "other_id": ids[1], "probability": 0.9}]

    def copy_space(source, target, extra_records=()):
        exported = [row[0] for row in db.execute("select * from pgmind.export(%s)", [source])]
        db.execute(
            "select * from pgmind.import(%s, %s)", [json.dumps([*exported[:-1], *extra_records]), target]
        )

    def list_marks(in_space):
        return [
            hit.outdated_by
            for hit in caller.recall("when is practice?", space=in_space)
            if "Mondays" in hit.content
        ]

    copy_space(space, space, records)
    assert list_marks(space) == [ids[1]]
    assert [caller.restore(ids[0]), caller.restore(ids[0])] == [True, False]
    copy_space(space, space + "2")
    assert list_marks(space) == list_marks(space + "2") == [None]
    dismissed = db.execute("select is_dismissed from pgmind._inferred_update where space = %s", [space + "2"])
    assert dismissed.fetchall() == [(True,)]


def test_read_spaces_gives_read_access_to_shared_memories_only(caller, space):
    company, other = space + "_company", space + "_other"
    shared = caller.store("Refunds take five days", "wiki", space=company)
    private = caller.store("Refunds are a loss", "wiki", space=company, visibility="private")
    agent = caller.using(key=caller.register_agent("ann", read_spaces=[company]))

    assert [hit.id for hit in agent.recall("refunds", spaces=[space, company], top_k=5)] == [shared.id]
    assert (agent.get(shared.id, space=company).id, agent.get(private.id, space=company)) == (shared.id, None)
    for call in [
        lambda: agent.recall("refunds", space=other),
        lambda: agent.store("A fact", "chat", space=company),
        lambda: agent.forget(shared.id, space=company),
        lambda: agent.pin(shared.id, space=company),
        lambda: agent.update_memory(shared.id, importance=0, space=company),
        lambda: agent.retag(space=company),
    ]:
        with pytest.raises(errors.PermissionDenied):
            call()


@pytest.mark.parametrize(
    ("part", "corruption"),
    [
        ("versions", "update pgmind._memory set replaced_by = id + 1000000 where replaced_by is not null"),
        (
            "versions",
            "update pgmind._memory set replaced_by = lineage, replaced_at = now() where lineage <> id",
        ),
        ("versions", "update pgmind._memory set external_id = 'x' where replaced_at is null"),
        ("versions", "update pgmind._memory set resumed_during = null where true"),
        ("match_keys", "delete from pgmind._match_key where true"),
    ],
)
def test_check_finds_and_repairs_broken_versions(db, mind, space, part, corruption):
    mind.store("The rent is 900", "chat")
    mind.store("The rent is 950", "chat", expires_at=TOMORROW)
    mind.store("The flat has a balcony", "chat")
    db.execute(f"{corruption} and space = %s", [space])
    assert (part, True) in [
        (problem.part, problem.repaired) for problem in mind.check(space=space, repair=True)
    ]
