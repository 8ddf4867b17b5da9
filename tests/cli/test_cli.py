"""The command line."""

import json
import os
import re
import shutil
import subprocess
import sys

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgmind
from pgmind import cli
from pgmind.cli import output, search

FACT = "Builds run on Buildkite"


def test_every_listed_command_loads():
    for name in cli.COMMANDS:
        assert isinstance(cli.main.get_command(None, name), click.Command)


def test_store_recall_restore_and_forget(run_cli):
    old = run_cli("store", "Builds run on Jenkins", "-s", "chat", "--created-at", "2026-01-05", "--json")[
        "id"
    ]
    fields = ("--tags", "ci, infra", "--metadata", '{"pr": 7}', "--discovered-on", "2026-08-01")
    new = run_cli("store", "-", "-s", "chat", "--supersedes", old, *fields, "--json", input=FACT + "\n")["id"]
    assert f"{FACT} [chat, 2026-08-01]" in run_cli("recall", "where do builds run?", "--why").stdout
    (hit,) = run_cli("recall", "builds", "--tag", "ci", "--since", "2026-02-01", "--no-graph", "--json")
    assert (hit["id"], hit["tags"], hit["metadata"]) == (new, ["ci", "infra"], {"pr": 7})
    assert [hit["id"] for hit in run_cli("recall", "builds", "--as-of", "2026-03-01", "--json")] == [old]
    assert "replaced" in run_cli("why-not", "builds", old).stdout
    assert [version["id"] for version in run_cli("history", new, "--json")] == [old, new]
    run_cli("pin", new)
    assert run_cli("get", new, "--json")["pinned"]
    run_cli("restore", old)
    assert "Jenkins" in run_cli("recent").stdout
    assert run_cli("forget", old, "--json")["removed"] >= 1
    for command in ("get", "history", "forget", "pin", "restore"):
        assert "there is no" in run_cli(command, old, status=1).stderr


def test_space_option_precedes_or_follows_the_command_and_forget_all_needs_confirmation(run_cli):
    run_cli("--space", "a", "store", FACT, "-s", "chat")
    assert run_cli("recent", "--json") == []
    assert len(run_cli("recent", "--json", PGMIND_SPACE="a")) == 1
    assert "--space" in run_cli("forget", "--all", "--yes", status=2).stderr
    run_cli("forget", "--all", "--space", "a", input="n\n", status=1)
    assert run_cli("forget", "--all", "--space", "a", "--yes", "--json") == {"removed": 1}


def test_prune_and_retag_show_before_they_change(run_cli, bare_dsn):
    run_cli("store", FACT, "-s", "chat", "--created-at", "2019-01-01", "--importance", "0.01")
    assert run_cli("retag", "--dry-run", "--json") == []
    with pgmind.connect(bare_dsn) as mind:
        mind.maintain()
    assert "dry run" in run_cli("prune").stderr
    assert len(run_cli("prune", "--delete", "--json")) == 1
    assert run_cli("prune", "--json") == []


def test_agent_keys_are_registered_rotated_and_revoked(run_cli):
    key = run_cli("agent", "--space", "team", "register", "ana", "--no-write").stdout.strip()
    assert [(a["space"], a["name"]) for a in run_cli("agent", "list", "--json")] == [("team", "ana")]
    assert "may not write" in run_cli("store", FACT, "-s", "chat", PGMIND_KEY=key, status=1).stderr
    new_key = run_cli("agent", "rotate", "ana", "--space", "team", "--json")["key"]
    run_cli("recent", PGMIND_KEY=key, status=1)
    run_cli("recent", PGMIND_KEY=new_key)
    run_cli("agent", "revoke", "ana", "--space", "team")
    run_cli("recent", PGMIND_KEY=new_key, status=1)


def test_config_sets_and_resets_a_setting(run_cli):
    assert run_cli("config", "retag_interval_hours", "12", "--json")[0]["value"] == 12
    assert run_cli("config", "retag_interval_hours", "--reset", "--json")[0]["value"] == 6
    assert "language" in run_cli("config").stdout
    assert "no setting" in run_cli("config", "colour", status=1).stderr


def test_install_status_and_dsn(run_cli, empty_dsn):
    assert "pgmind install" in run_cli("status", "--dsn", empty_dsn, status=1).stderr
    assert "now installed" in run_cli("install", "--no-plpython", "--dsn", empty_dsn).stdout
    assert run_cli("--dsn", empty_dsn, "status", "--json")["version"] == "0.2.0"
    assert run_cli("dsn", "--dsn", empty_dsn).stdout == empty_dsn + "\n"


def test_status_and_stop_start_nothing(run_cli, tmp_path):
    embedded = {"PGMIND_DSN": None, "PGMIND_HOME": str(tmp_path / "home")}
    assert run_cli("status", "--json", **embedded)["server"]["running"] is False
    assert "not running" in run_cli("stop", **embedded).stdout
    assert not (tmp_path / "home").exists()


def test_psql_takes_the_key_and_the_space(dsn, mind):
    if not shutil.which("psql"):
        pytest.skip("needs psql on PATH")
    command = [
        sys.executable,
        "-m",
        "pgmind",
        "psql",
        "--dsn",
        dsn,
        "-XAtc",
        "select agent from pgmind.whoami()",
    ]
    environment = {**os.environ, "PGMIND_KEY": mind.register_agent("ana")}
    assert subprocess.check_output(command, env=environment, text=True) == "ana\n"
    store = [*command[:-2], "--space", mind.space, "-Xc", "select pgmind.store('From psql', 'test')"]
    subprocess.run(store, check=True)
    assert [memory.content for memory in mind.recent()] == ["From psql"]


def test_the_demo_answers_and_leaves_nothing(run_cli, bare_dsn):
    demo_output = run_cli("demo").output
    for question, answer in [
        ("how should I open the report?", "figures before conclusions"),
        ("9f3c2ab", "double charge"),
        ("what did we discuss yesterday?", "mobile app"),
        ("where do builds run?", "Buildkite"),
        ("what is the capital of France?", "Nothing relevant"),
        ("who is on call for payments?", "Marco"),
        ("who is on call for payments?", "Marco"),
    ]:
        assert answer in "".join(demo_output.partition(f"> {question}\n")[2].splitlines()[:2])
    with pgmind.connect(bare_dsn) as mind:
        assert mind.sql("select * from pgmind.memories") == []


def test_markup_and_control_characters_are_printed_as_text(run_cli):
    content = "[red]Builds[/red] :smile: \x1b]0;title\x07 \x9b2J \u202e run"
    run_cli("store", content, "-s", "chat")
    assert (
        r"[red]Builds[/red] :smile: \x1b]0;title\x07 \x9b2J \u202e run" in run_cli("recall", "builds").stdout
    )
    assert run_cli("recall", "builds", "--json")[0]["content"] == content
    assert "\x1b" not in run_cli("config", "\x1b[2J", status=1).stderr


def test_invalid_utf8_is_rejected_by_name(run_cli):
    assert "content holds" in run_cli("store", "-", "-s", "chat", input=b"caf\xe9", status=1).stderr


@given(st.text(st.characters(codec="utf-8")))
def test_json_is_exact_and_holds_no_control_characters(capsys, text):
    output.print_json([text])
    printed = capsys.readouterr().out
    assert json.loads(printed) == [text]
    assert output.escape_text(printed) == printed


def test_why_terms_are_sorted_and_sum_to_the_score(run_cli):
    run_cli("store", "Ledger is written in Go", "-s", "chat")
    (hit,) = run_cli("recall", "what is Ledger written in?", "--no-reinforce", "--json")
    stdout_text = run_cli("recall", "what is Ledger written in?", "--why").stdout
    terms = [float(term) for term in re.findall(r"[a-z] ([+-]\d\.\d\d)", stdout_text)]
    assert terms == sorted(terms, reverse=True)
    assert terms[-1] < 0
    assert sum(terms) == pytest.approx(hit["score"], abs=0.03)

    why = {
        "edge": {"from": 7, "hops": 1, "relation": "uses"},
        "strength": -0.001,
        "graph": 0.2,
        "outdates": 3,
    }
    assert search.format_why(why) == "graph +0.20 (from 7: uses)"
    assert (
        search.format_why({"meaning": 0.3, "score_before_rerank": 0.3})
        == "0.30 before reranking: meaning +0.30"
    )
