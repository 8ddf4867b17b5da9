"""Agents, keys and privacy, through the client."""

import re
import uuid

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pgmind import errors


@pytest.fixture
def agent(mind):
    return lambda name, **rights: mind.using(key=mind.register_agent(name, **rights))


def list_contents(rows):
    return sorted(row.content for row in rows)


def test_a_key_is_recognisable_and_only_its_hash_is_kept(db, mind, space):
    key = mind.register_agent("ann")
    assert re.fullmatch(r"pgm_[0-9a-f]{64}", key)
    row = db.execute(
        "select a::text as whole, key_hash = sha256(%s) as hashed from pgmind._agent a where space = %s",
        [key.encode(), space],
    ).fetchone()
    assert row.hashed
    assert key[4:] not in row.whole
    with pytest.raises(errors.InvalidInput, match="already has"):
        mind.register_agent("ann")


def test_revoking_and_rotating_take_effect_inside_an_open_transaction(dsn, mind):
    for name, end in [("ann", mind.revoke_agent), ("bob", mind.rotate_key)]:
        with psycopg.connect(dsn) as conn:
            conn.execute("select pgmind.login(%s)", [mind.register_agent(name)])
            conn.execute("select pgmind.recent()")
            end(name)
            assert conn.execute("select from pgmind.memories").rowcount == 0
            with pytest.raises(psycopg.Error) as refusal:
                conn.execute("select pgmind.recent()")
            assert refusal.value.sqlstate == "PM006"


def test_a_rotated_agent_keeps_its_memories_and_a_new_agent_of_that_name_does_not(mind, agent):
    agent("ann").store("My secret", "chat", visibility="private")
    assert list_contents(mind.using(key=mind.rotate_key("ann")).recent()) == ["My secret"]
    mind.revoke_agent("ann")
    assert agent("ann").recent() == []


def test_an_identity_ends_with_its_transaction(db, mind):
    with db.transaction():
        db.execute("select pgmind.login(%s)", [mind.register_agent("ann")])
        assert db.execute("select agent, is_admin from pgmind.whoami()").fetchone() == ("ann", False)
    assert db.execute("select agent, is_admin from pgmind.whoami()").fetchone() == (None, True)


def test_an_agent_is_no_admin_and_stays_in_its_space(agent, space):
    ann = agent("ann")
    for call in [
        lambda: ann.forget_space(space),
        lambda: ann.register_agent("friend"),
        lambda: ann.revoke_agent("ann"),
        lambda: ann.rotate_key("ann"),
        lambda: ann.configure("window_boost", "1"),
        lambda: ann.recall("anything", space="another"),
        lambda: ann.store("anything", "chat", space="another"),
    ]:
        with pytest.raises(errors.PermissionDenied):
            call()


def test_write_results_disclose_nothing_without_read_permission(mind, agent):
    known = mind.store("Builds run on Jenkins", "chat")
    writer = agent("writer", can_read=False)
    for text in ("Builds run on Jenkins", "Rack 14 runs builds on Jenkins"):
        stored = writer.store(text, "chat")
        assert stored.action == "new"
        assert known.id not in [stored.id, *stored.similar_ids]
    with pytest.raises(errors.NotFound):
        writer.store("Something else", "chat", supersedes=known.id)
    assert writer.forget(known.id) == 0


def test_a_private_write_never_replaces_what_others_see(agent):
    ann, bob = agent("ann"), agent("bob")
    shared = ann.store("Builds run on Jenkins", "chat")
    for text in ("Builds run on Jenkins", "Builds now run on Buildkite"):
        assert bob.store(text, "chat", visibility="private").id != shared.id
    with pytest.raises(errors.PermissionDenied):
        bob.store("No builds", "chat", visibility="private", supersedes=shared.id)
    assert list_contents(ann.recall("where do builds run?")) == ["Builds run on Jenkins"]


def test_replacing_anothers_memory_gives_no_right_to_delete_it(agent):
    ann, bob = agent("ann"), agent("bob")
    old = ann.store("Builds run on Jenkins", "chat")
    assert bob.forget(bob.store("Builds now run on Buildkite", "chat").id) == 1
    assert ann.get(old.id).state == "replaced"


def test_private_memories_change_nothing_that_another_agent_can_see(mind, agent):
    ann, bob = agent("ann"), agent("bob")
    message = {"source": "chat", "thread": "t", "speaker": "Ann", "created_at": "2020-01-01T10:00Z"}
    ids = [
        ann.store("Project Kite ships in May", "chat", visibility="private", created_at="2020-01-01").id,
        ann.store("Project Kite depends on Ledger", "chat", tags=["kite"], created_at="2020-01-01").id,
        ann.store("What is the budget of Project Kite?", **message).id,
        ann.store("Nobody knows yet", **message | {"created_at": "2020-01-01T12:00Z"}).id,
    ]

    def read_visible_state():
        hits = ann.recall("what is Zed's secret Project Kite budget?", top_k=10, reinforce=False)
        return (
            [(hit.id, hit.tags, hit.provenance, hit.why) for hit in hits],
            [[(n.id, n.relation, n.weight) for n in ann.related(id)] for id in ids],
            [[m.id for m in ann.history(id)] for id in ids],
            ann.sql("select count(*), pgmind.status() -> 'memories' as status from pgmind.memories"),
        )

    before = read_visible_state()
    private = {"source": "secret", "visibility": "private", "tags": ["hush"]}
    secrets = bob.store_many(
        [{"content": f"Project Kite has a secret budget of {n} million"} | private for n in range(40)]
        + [{"content": "Project Kite depends on Ledger"} | private]
        + [
            message
            | private
            | {"content": "Nine million", "speaker": "Zed", "created_at": "2020-01-01T11:00Z"}
        ]
    )
    bob.link(secrets[0].id, ids[1], relation="hush")
    assert read_visible_state() == before
    assert ann.why_not("budget", secrets[0].id).reason == ann.why_not("budget", 0).reason == "not_found"
    assert not {s.id for s in secrets} & set(
        ann.store("Project Kite has a secret budget", "chat").similar_ids
    )


def test_audit_log_records_agent_and_action_without_content(db, mind, agent, space):
    ann = agent("ann")
    old = ann.store("Builds run on Jenkins", "chat").id
    new = ann.store("Builds now run on Buildkite", "chat").id
    mind.forget(new)
    assert ann.sql("select * from pgmind.audit_log") == []
    mind.revoke_agent("ann")

    log = db.execute("select * from pgmind.audit_log where space = %s order by id", [space]).fetchall()
    assert [(row.agent, row.action, row.memory_id or row.subject_agent) for row in log] == [
        (None, "registered", "ann"),
        ("ann", "stored", old),
        ("ann", "replaced", old),
        ("ann", "stored", new),
        (None, "forgot", new),
        (None, "forgot", old),
        (None, "revoked", "ann"),
    ]
    assert not re.search("Builds|pgm_", str(log))


RIGHTS = st.fixed_dictionaries({"can_read": st.booleans(), "can_write": st.booleans()})
STEPS = st.tuples(
    st.integers(0, 2),
    st.sampled_from(["shared", "private", "private", "recall", "recent", "view", "get", "related", "forget"]),
    st.integers(0, 20),
)


@settings(max_examples=30)
@given(st.lists(RIGHTS, min_size=1, max_size=1), st.lists(STEPS, min_size=8, max_size=25))
def test_random_calls_agree_with_a_model_of_who_sees_what(mind, random_rights, steps):
    owner = mind.using(space=str(uuid.uuid4()))
    rights = [{"can_read": True, "can_write": True}] * 2 + random_rights
    agents = [owner.using(key=owner.register_agent(f"a{n}", **r)) for n, r in enumerate(rights)]
    model = {}  # id: (author, visibility)

    for step, (who, operation, pick) in enumerate(steps):
        me, may = agents[who], rights[who]
        visible = {id for id, (author, scope) in model.items() if scope == "shared" or author == who}
        target = sorted(model)[pick % len(model)] if model else 0
        writes = operation in ("shared", "private", "forget")

        if operation == "view":
            rows = me.sql("select id from pgmind.memories")
            assert {row["id"] for row in rows} == (visible if may["can_read"] else set())
        elif not may["can_write" if writes else "can_read"]:
            with pytest.raises(errors.PermissionDenied):
                me.store("Anything", "test") if writes else me.get(target)
        elif operation in ("shared", "private"):
            stored = me.store(f"Project Kite invoice {step} was paid", "test", visibility=operation)
            assert set(stored.similar_ids) <= visible
            model[stored.id] = (who, operation)
        elif operation == "recall":
            assert {hit.id for hit in me.recall("Project Kite", top_k=50)} == visible
        elif operation == "recent":
            assert {memory.id for memory in me.recent(top_k=50)} == visible
        elif operation == "get":
            assert (me.get(target) is not None) == bool(me.history(target)) == (target in visible)
        elif operation == "related" and target in visible:
            assert {neighbour.id for neighbour in me.related(target)} <= visible
        elif operation == "forget" and target in visible and model[target][0] != who and may["can_read"]:
            with pytest.raises(errors.PermissionDenied):
                me.forget(target)
        elif operation == "forget":
            is_mine = target in visible and model[target][0] == who
            assert me.forget(target) == is_mine
            if is_mine:
                del model[target]

    assert {memory.id for memory in owner.recent(top_k=50)} == set(model)
