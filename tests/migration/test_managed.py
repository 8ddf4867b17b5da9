"""Every feature on a managed host: no superuser, no PL/Python, pgvector off the path, and a pooler."""

import inspect
import io
import json
import shutil
from unittest.mock import Mock

import httpx2
import networkx
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

import pgmind
from pgmind import reembed
from pgmind.dashboard import Dashboard
from pgmind.embedding import models
from pgmind.install import installer
from tests.conftest import database, unique
from tests.support.deploying import CAT, run_pooler, run_query
from tests.support.mcp_clients import COMMAND, connect_http, connect_stdio, run_http_server
from tests.support.results import list_contents

CAT_QUERY = "where does the kitten nap?"  # shares no word with CAT, so only a vector finds it


@pytest.fixture(scope="module")
def host(postgres):
    role = unique("app")
    run_query(postgres.dsn, f"create role {role} login password '{role}'")
    try:
        with database(postgres, "template0") as dsn:
            run_query(dsn, f"grant create on database {conninfo_to_dict(dsn)['dbname']} to {role}")
            run_query(
                dsn, f"create schema x; create extension vector schema x; grant usage on schema x to {role}"
            )
            with run_pooler(make_conninfo(dsn, user=role, password=role), reset_always=True) as pooled:
                assert not installer.install(pooled).in_database
                yield pooled
                installer.uninstall(pooled, drop_memories=True)
    finally:
        run_query(postgres.dsn, f"drop role {role}")


@pytest.fixture
def mind(host, space):
    with pgmind.connect(host, space=space) as mind:
        yield mind


def use_memories(mind):
    cat = mind.store(CAT, "chat").id
    assert mind.store(CAT.lower(), "letter").action == "reinforced"
    assert [restatement.source for restatement in mind.restatements(cat)] == ["letter"]
    old, new = mind.store_many(
        {"content": text, "source": "chat"}
        for text in ("Builds run on Jenkins", "Builds now run on Buildkite")
    )
    assert [version.state for version in mind.history(new.id)] == ["replaced", "live"]
    assert mind.restore(old.id) and mind.pin(cat) and mind.get(cat).pinned
    assert list_contents(mind.recall(CAT_QUERY, top_k=1)) == [CAT]
    assert mind.why_not(CAT_QUERY, cat, top_k=1).rank == 1
    mind.link(cat, new.id, relation="disturbs")
    assert mind.related(cat)[0].relation == "disturbs"
    assert mind.forget(new.id) == 1
    assert {memory.id for memory in mind.recent()} == {cat, old.id}
    assert mind.time_window("yesterday", asked_at="2026-03-18", time_zone="UTC").lower.day == 17


def use_files(mind):
    assert mind.import_file(io.BytesIO(b"content\nAna likes tea\n"), format="csv", source="wiki").new == 1
    for embeddings in (False, True):
        backup, copy = io.BytesIO(), mind.using(space=unique("copy"))
        assert mind.export(backup, embeddings=embeddings) == 3
        assert copy.import_file(io.BytesIO(backup.getvalue())).new == 3
        assert list_contents(copy.recall(CAT_QUERY, top_k=1)) == [CAT]
        assert mind.forget_space(copy.space) == 3
    mind.export(graph := io.BytesIO(), format="graphml")
    assert len(networkx.parse_graphml(graph.getvalue())) == 3


def use_maintenance(mind):
    for text in ("Invoices go out monthly", "Refunds take a week", "Prices include tax"):
        mind.store(text, "wiki", tags="billing")
    untagged = mind.store("Priya runs billing", "wiki").id
    assert (untagged, ["billing"]) in [(row.id, row.added) for row in mind.retag()]

    mind.store("The fax machine is broken", "chat", created_at="2001-01-01")
    mind.sql("select pgmind.store('My car needs new tyres', 'sql', %s)", [mind.space], writes=True)
    assert "embed" in [task.task for task in mind.maintain()]
    assert list_contents(mind.recall("automobile wheels", top_k=1)) == ["My car needs new tyres"]
    assert list_contents(mind.forget_dormant(dry_run=False)) == ["The fax machine is broken"]
    assert not mind.status()["maintenance"]["failures"]

    damage = (
        "with done as (update pgmind._vector set embedding = '[1,0,0]' where space = %s returning 1),"
        " too as (delete from pgmind._posting where space = %s) select from done"
    )
    mind.sql(damage, [mind.space, mind.space], writes=True)
    assert {"keywords", "vectors"} <= {problem.part for problem in mind.check()}
    assert all(problem.repaired for problem in mind.check(repair=True))
    assert mind.check() == []
    assert list_contents(mind.recall(CAT_QUERY, top_k=1)) == [CAT]


def use_editing(mind):
    messages = [{"role": "user", "content": "Never call me before noon"}]
    assert [stored.action for stored in mind.store_messages(messages, "call", "phone")] == ["new"]
    old = mind.store("The office is in Leeds", "wiki", tags="office").id
    edited = mind.update_memory(old, content="The office is in York").id
    assert mind.retract_memory(edited)
    new = mind.store("We relocated to Hull", "wiki", tags="office").id
    assert mind.supersede_memory(old, new)
    assert [memory.id for memory in mind.list_memories(tags="office")] == [new]
    assert all(update.predecessor_id != new for update in mind.list_inferred_updates())
    assert new in [memory.id for memory in mind.list_context_memories(tags="office")]
    assert "Hull" in mind.build_context(tags="office")
    assert {memory.id for memory in mind.forget_matching(tags="office", dry_run=False)} == {old, new}


def use_administration(mind):
    stale = mind.using(key=mind.register_agent("ann"))
    ann = mind.using(key=mind.rotate_key("ann"))
    assert (ann.whoami().agent, mind.whoami()) == ("ann", None)
    assert [agent.name for agent in mind.agents()] == ["ann"]
    assert mind.revoke_agent("ann")
    for client in (stale, ann):
        with pytest.raises(pgmind.InvalidKey):
            client.recent()
    mind.configure("language", "french")
    assert {setting.name: setting.value for setting in mind.settings()}["language"] == "french"
    assert mind.embed([CAT]).shape == (1, mind.model().dimensions)
    assert mind.version() == pgmind.__version__
    mind.close()


def test_every_client_method_works_on_a_managed_host(mind):
    spy = Mock(wraps=mind, space=mind.space)
    for scenario in (use_memories, use_files, use_maintenance, use_editing, use_administration):
        scenario(spy)
    methods = {name for name, _ in inspect.getmembers(pgmind.Mind, inspect.isfunction) if name[0] != "_"}
    assert {name for name, _, _ in spy.method_calls} == methods


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_every_mcp_tool_works_on_a_managed_host(host, mind, transport, tmp_path):
    def use(agent):
        agent.fetch_text("store", content=CAT, source="chat")
        agent.fetch_text("store_many", items=[{"content": "Builds run on Buildkite", "source": "chat"}])
        (hit,) = agent.fetch_rows("recall", query=CAT_QUERY, top_k=1)
        for tool in ("get", "history"):
            assert [row["content"] for row in agent.fetch_rows(tool, id=hit["id"])] == [CAT]
        agent.fetch_text("forget", id=hit["id"])
        assert [row["content"] for row in agent.fetch_rows("recent")] == ["Builds run on Buildkite"]

    key = mind.register_agent("coder")
    if transport == "http":
        with run_http_server(host) as url, connect_http(url, key) as agent:
            use(agent)
    else:
        command = [*COMMAND, "--no-ui", "--dsn", host]
        with (tmp_path / "log").open("w") as log, connect_stdio(command, log, PGMIND_KEY=key) as agent:
            use(agent)


def test_every_dashboard_endpoint_works_on_a_managed_host(mind, tmp_path, monkeypatch):
    monkeypatch.setenv("PGMIND_HOME", str(tmp_path))
    cat = mind.store(CAT, "chat", tags="pets").id
    with Dashboard(lambda: mind, 0) as dashboard:
        address, _, token = dashboard.url.partition("#token=")

        def ask(path, method="GET", **given):
            url = httpx2.URL(address).join(f"/api/{path}")
            headers = {"Authorization": f"Bearer {token}"}
            answer = httpx2.request(method, url, params=given, headers=headers, timeout=120, trust_env=False)
            assert answer.is_success, answer.text
            return answer.json()

        assert mind.space in ask("session")["spaces"]
        assert ask("overview")["tags"] == [{"tag": "pets", "memories": 1}]
        assert [row["id"] for row in ask("memories", sort="weakest")["memories"]] == [cat]
        assert [row["id"] for row in ask("search", q=CAT_QUERY)["hits"]] == [cat]
        assert ask("memory", id=cat)["memory"]["content"] == CAT
        assert ask("retag")["total"] == 0
        assert ask("pin", "POST", id=cat) == {"pinned": True}
        assert ask("forget", "POST", id=cat) == {"removed": 1}


def test_vector_index_reembed_and_upgrade_work_on_a_managed_host(host, mind, tmp_path):
    run_query(
        host, "create or replace function pgmind._get_exact_scan_limit() returns int immutable return 20"
    )
    mind.store(CAT, "chat")
    mind.store_many({"content": f"Invoice {n} is paid", "source": "log", "thread": "t"} for n in range(40))
    assert [task for task in mind.maintain() if "error" in task.detail] == []
    indexed = f"select count(index_partition) from pgmind._vector where space = '{mind.space}'"
    assert run_query(host, indexed) == [(41,)]
    assert list_contents(mind.recall(CAT_QUERY, top_k=1)) == [CAT]

    # With no name, the same weights are another model, known by its directory.
    other = shutil.copytree(models.fetch(models.DEFAULT), tmp_path.resolve() / "other")
    manifest = json.loads((other / "pgmind.json").read_text())
    (other / "pgmind.json").write_text(json.dumps(manifest | {"name": None}))
    for model in (str(other), models.DEFAULT):
        assert reembed.reembed(host, model).embedded >= 41
        with pgmind.connect(host, space=mind.space) as moved:
            assert moved.model().name == model
            assert list_contents(moved.recall(CAT_QUERY, top_k=1)) == [CAT]
            assert moved.check() == []
    installer.upgrade(host, reapply=True)
    with pgmind.connect(host, space=mind.space) as upgraded:
        assert list_contents(upgraded.recall(CAT_QUERY, top_k=1)) == [CAT]
