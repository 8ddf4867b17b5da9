"""The MCP server as a process: how it starts, what reaches stdout, and how it recovers."""

import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import threading
import tomllib
from pathlib import Path

import httpx2
import pytest
from click.testing import CliRunner

import pgmind
from pgmind import cli
from pgmind.integrations.hooks.projects import compute_project_space
from pgmind.mcp import backend, clients
from pgmind.mcp.server import build_server
from pgmind.mcp.tools import TOOLS
from pgmind.server import Server
from tests.support.mcp_clients import COMMAND, connect_agent, connect_stdio, run_http_server

FACT = {"content": "Builds run on Buildkite", "source": "chat"}

# Writes to descriptor 1 while it connects, and leaves more in C's buffer for the exit to flush.
NOISY_SCRIPT = """
import ctypes, os, pgmind, pgmind.cli
connect = pgmind.connect
def connect_noisily(*arguments, **options):
    os.write(1, b"raw noise\\n")
    ctypes.CDLL(None).puts(b"buffered noise")
    print("python noise")
    return connect(*arguments, **options)
pgmind.connect = connect_noisily
pgmind.cli.main()
"""


def test_stdout_holds_only_json_rpc_and_a_dashboard_port_in_use_is_not_an_error(dsn, space, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = ["--dsn", dsn, "--space", space, "--ui-port", str(listener.getsockname()[1])]
        with subprocess.Popen(
            [sys.executable, "-c", NOISY_SCRIPT, "mcp", *options], text=True, **pipes
        ) as server:

            def send_message(**message):
                print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
                return json.loads(server.stdout.readline())["result"] if "id" in message else None

            assert send_message(id=1, method="initialize", params=hello)["serverInfo"]["name"] == "pgmind"
            send_message(method="notifications/initialized")
            assert not send_message(id=2, method="tools/call", params={"name": "store", "arguments": FACT})[
                "isError"
            ]
            assert "is in use" in next(line for line in server.stderr if "ashboard" in line)
            server.stdin.close()
            assert (server.stdout.read(), server.wait()) == ("", 0)
            assert "buffered noise" in server.stderr.read()


def test_sigint_stops_the_server_while_stdin_is_open(empty_dsn):
    command = [*COMMAND, "--no-ui", "--dsn", empty_dsn]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        assert "not installed" in server.stderr.readline()
        server.send_signal(signal.SIGINT)
        assert server.wait(30) == -signal.SIGINT


def test_the_dashboard_starts_with_the_server(dsn):
    read_descriptor, write_descriptor = os.pipe()
    with (
        os.fdopen(read_descriptor) as log,
        os.fdopen(write_descriptor, "w") as stderr,
        connect_stdio([*COMMAND, "--ui-port", "0"], stderr, PGMIND_DSN=dsn),
        httpx2.Client(follow_redirects=True, trust_env=False, timeout=60) as browser,
    ):
        url = next(line for line in log if "ashboard" in line).split()[1]
        assert url.endswith("/ui")  # with no token, as this is a log
        assert "pgmind" in browser.get(url).raise_for_status().text


def test_the_handshake_does_not_wait_for_a_first_run_and_a_call_reports_progress(dsn, space, monkeypatch):
    installed, connect = threading.Event(), pgmind.connect

    def connect_slowly(dsn, progress):
        progress("Downloading Postgres")
        installed.wait()
        return connect(dsn, space=space)

    monkeypatch.setattr(pgmind, "connect", connect_slowly)
    with connect_agent(build_server(backend.Backend(dsn, print), lambda mind, context: mind)) as agent:
        with monkeypatch.context() as patch:
            patch.setattr(backend, "STARTUP_TIMEOUT_SECONDS", 0.5)
            assert re.search("still starting.*Downloading Postgres", agent.fetch_error("store", **FACT))
        pending_call = agent.start_call("store", **FACT)
        assert len(agent.portal.call(agent.client.list_tools).tools) == len(TOOLS)
        assert not pending_call.done()
        installed.set()
        assert '"action":"new"' in pending_call.result(120).content[0].text


def test_a_failure_to_connect_is_a_tool_error_and_the_next_call_tries_again(empty_dsn):
    from pgmind.install.installer import install

    with connect_agent(build_server(backend.Backend(empty_dsn, print), lambda mind, context: mind)) as agent:
        assert "pgmind is not installed" in agent.fetch_error("recent")
        install(empty_dsn, plpython=False)
        assert agent.fetch_text("recent") == "No memories."


def test_http_returns_503_while_keys_cannot_be_checked(empty_dsn):
    with run_http_server(empty_dsn) as url:
        response = httpx2.post(url, headers={"Authorization": "Bearer pgm_1"}, timeout=60, trust_env=False)
    assert (response.status_code, response.headers["Retry-After"]) == (503, "5")


def test_the_printed_configuration_installs_on_first_use_and_reconnects_after_a_restart(tmp_path):
    server = Server(tmp_path / "home")
    entry = json.loads(run_config("cursor", PGMIND_HOME=str(server.home)).stdout)["mcpServers"]["pgmind"]
    command = [entry["command"], *entry["args"], "--no-ui"]
    try:
        with (tmp_path / "stderr").open("w") as log, connect_stdio(command, log, **entry["env"]) as agent:
            while (result := agent.start_call("store", **FACT).result(120)).is_error:
                assert "still starting" in result.content[0].text
            assert server.is_running()
            server.stop()
            assert agent.fetch_rows("store", content="Deploys happen on Tuesdays", source="chat")
            assert agent.fetch_rows("recall", query="where do builds run?")[0]["content"] == FACT["content"]
    finally:
        server.stop()


def run_config(*arguments, status=0, **environment):
    result = CliRunner().invoke(cli.main, ["mcp", "config", *arguments], env=environment)
    assert result.exit_code == status, result.output
    return result


def parse_entry(client, text):
    if client == "codex":
        return tomllib.loads(text)["mcp_servers"]["pgmind"]
    return json.loads(text)["servers" if client == "vscode" else "mcpServers"]["pgmind"]


@pytest.mark.parametrize("client", list(clients.CLIENTS))
def test_each_clients_configuration_has_the_full_path_and_the_settings(client):
    settings = {"PGMIND_DSN": "host=db password='a b'", "PGMIND_SPACE": "it's $HOME", "PGMIND_KEY": "pgm_1"}
    printed = run_config(client, **settings)
    if client == "claude-code":
        words = shlex.split(printed.stdout)
        command = words[words.index("--") + 1 :]
        environment = dict(word.split("=", 1) for word in words if word.startswith("PGMIND_"))
    else:
        entry = parse_entry(client, printed.stdout)
        command, environment = [entry["command"], *entry["args"]], entry["env"]
    assert Path(command[0]).is_absolute() and os.access(command[0], os.X_OK) and command[-1] == "mcp"
    assert environment == settings
    assert "out of version control" in printed.stderr


def test_http_configuration_has_each_clients_url_and_header_fields():
    url = "https://memory.example/mcp"
    for client, url_field, headers_field in (
        ("windsurf", "url", "headers"),
        ("gemini-cli", "httpUrl", "headers"),
        ("codex", "url", "http_headers"),
    ):
        entry = parse_entry(client, run_config(client, "--url", url, PGMIND_KEY="pgm_1").stdout)
        assert entry == {url_field: url, headers_field: {"Authorization": "Bearer pgm_1"}}
    assert "agent register" in run_config("claude-code", "--url", url).stderr
    assert "stdio" in run_config("claude-desktop", "--url", url, status=1).stderr


def test_project_makes_the_working_directorys_space_the_default(dsn, mind, tmp_path, monkeypatch):
    entry = parse_entry("codex", run_config("codex", "--project", "--dsn", dsn).stdout)
    command = [entry["command"], *entry["args"], "--no-ui"]
    monkeypatch.chdir(tmp_path)
    with (tmp_path / "stderr").open("w") as log, connect_stdio(command, log, **entry["env"]) as agent:
        (stored,) = agent.fetch_rows("store", **FACT)
    assert mind.get(stored["id"], space=compute_project_space(tmp_path)).content == FACT["content"]


def test_an_http_port_in_use_is_reported():
    from pgmind.mcp.http import create_listener

    with create_listener("127.0.0.1", 0) as listener, pytest.raises(pgmind.Error, match="in use"):
        create_listener(*listener.getsockname())
