"""Commands on the embedded server, as whole processes, with the daemon that serves them."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

import pgmind
from pgmind.cli import daemon
from pgmind.install.installer import install
from pgmind.server import Server
from pgmind.server.paths import is_locked
from tests.support.faults import wait_until

# The last line on stderr says whether the command imported psycopg, which it does only without the daemon.
PROGRAM = """
import atexit, runpy, sys, pgmind.cli.daemon
pgmind.cli.daemon.ACCEPT_TIMEOUT_SECONDS = 3  # so that CPU load is not mistaken for a busy daemon
atexit.register(lambda: print("direct" if "psycopg" in sys.modules else "daemon", file=sys.stderr))
runpy.run_module("pgmind", run_name="__main__")
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("daemon") / "home")
    try:
        install(server.start(), publish=server.publish_model)
        yield server
    finally:
        server.stop()


@pytest.fixture
def admin(server):
    with psycopg.connect(server.start(), autocommit=True) as conn:
        yield conn


@pytest.fixture
def start_command(server, space):
    def start_command(*arguments, **variables):
        environment = os.environ | {"PGMIND_HOME": str(server.home), "PGMIND_SPACE": space} | variables
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-c", PROGRAM, *arguments]
        return subprocess.Popen(command, env=environment, text=True, **pipes)

    return start_command


@pytest.fixture
def run_command(start_command):
    def run_command(*arguments, route="daemon", status=0, input=None, **variables):
        process = start_command(*arguments, **variables)
        stdout, stderr = process.communicate(input, timeout=60)
        assert process.returncode == status, stderr
        assert route in (None, stderr.split()[-1])
        return (
            json.loads(stdout)
            if "--json" in arguments
            else stdout + stderr.rsplit(maxsplit=1)[0] * bool(status)
        )

    return run_command


@pytest.fixture
def warm_up(start_command):
    def warm_up(**variables):
        wait_until(
            lambda: start_command("recall", "anything", **variables).communicate()[1].endswith("daemon\n")
        )

    return warm_up


def list_daemon_backends(conn, condition="true"):
    query = f"select pid from pg_stat_activity where application_name = 'pgmind daemon' and {condition}"
    return conn.execute(query).fetchall()


def test_output_is_the_same_with_and_without_the_daemon(run_command, warm_up):
    warm_up()
    assert "Stored" in run_command("store", "-", "-s", "chat", input="Builds run on Buildkite\n")
    for status, *command in (
        (0, "recall", "where do builds run?", "--no-reinforce"),
        (0, "ask", "where do builds run?"),
        (1, "recall", "builds", "--since", "never"),
    ):
        daemon_output = run_command(*command, status=status)
        assert ("since" if status else "Buildkite") in daemon_output
        assert daemon_output == run_command(
            *command, status=status, route="direct", PGMIND_STANDBY_SECONDS="0"
        )


def test_each_call_has_its_own_identity(run_command, warm_up, admin, space):
    mind = pgmind.connect(admin, space=space)
    ann, bob = mind.register_agent("ann"), mind.register_agent("bob", can_write=False)
    warm_up()
    run_command("store", "The safe's code is 4711", "-s", "chat", "--visibility", "private", PGMIND_KEY=ann)
    assert len(run_command("recall", "safe code", "--json", PGMIND_KEY=ann)) == 1
    assert run_command("recall", "safe code", "--json", PGMIND_KEY=bob) == []
    run_command("store", "Bob was here", "-s", "chat", status=1, PGMIND_KEY=bob)
    id = run_command("store", "Lunch is at noon", "-s", "chat", "--json")["id"]
    assert mind.get(id).author is None
    mind.revoke_agent("ann")
    assert "key" in run_command("recall", "safe code", status=1, route=None, PGMIND_KEY=ann)


def test_changed_environment_replaces_the_daemon_and_timestamps_are_unaffected(
    run_command, warm_up, admin, space
):
    warm_up()
    for text, route in (("Lunch is at noon", "direct"), ("Builds run on Buildkite", "daemon")):
        arguments = ("store", text, "-s", "chat", "--created-at", "2026-01-05T09:00", "--json")
        id = run_command(*arguments, route=route, PGTZ="JST-9")["id"]
        assert pgmind.connect(admin).get(id, space=space).created_at.isoformat()[:13] == "2026-01-05T09"
        warm_up(PGTZ="JST-9")


def test_changed_code_replaces_the_daemon(run_command, warm_up, tmp_path):
    package = Path(pgmind.__file__).parent
    copy = shutil.copytree(package, tmp_path / "pgmind")
    for name in ("sql", "migrations"):
        if not (copy / name).exists():
            (copy / name).symlink_to(package.parents[1] / name)
    warm_up(PYTHONPATH=str(tmp_path))
    with (copy / "client/sync/mind.py").open("a") as module:
        module.write("# a new version\n")
    run_command("recall", "anything", route="direct", PYTHONPATH=str(tmp_path))


def test_busy_daemon_is_bypassed_and_ctrl_c_cancels_its_call(
    run_command, start_command, warm_up, admin, server, space
):
    warm_up()
    with psycopg.connect(server.dsn) as blocker:
        blocker.execute("select pgmind.store('This holds the space', 'test', %s)", [space])
        waiting = start_command("store", "Never to be stored", "-s", "chat")
        wait_until(lambda: list_daemon_backends(admin, "wait_event_type = 'Lock'"))
        run_command("recall", "anything", "--space", "elsewhere", route="direct")
        waiting.send_signal(signal.SIGINT)
        waiting.communicate()
        wait_until(lambda: list_daemon_backends(admin, "state = 'idle'"))
        blocker.rollback()
    assert run_command("recall", "never stored", "-k", "5", "--json") == []


def test_directory_readable_by_other_users_is_not_used(run_command, warm_up, server):
    warm_up()
    daemon.get_directory(server).chmod(0o755)
    try:
        run_command("recall", "anything", route="direct")
    finally:
        daemon.get_directory(server).chmod(0o700)


def test_daemon_exits_when_idle_and_when_the_server_stops(run_command, warm_up, admin, server):
    earlier = set(list_daemon_backends(admin))
    run_command("recall", "anything", route="direct", PGMIND_STANDBY_SECONDS="2")
    wait_until(lambda: set(list_daemon_backends(admin)) - earlier)
    wait_until(lambda: not list_daemon_backends(admin))
    warm_up()
    server.stop()
    wait_until(lambda: not is_locked(daemon.get_directory(server)))
    assert not server.is_running()


def test_dsn_daemon_embeds_client_side_and_exits_for_drop_database(run_command, warm_up, admin, server):
    admin.execute("create database other")
    dsn = server.dsn.replace("/pgmind?", "/other?")
    install(dsn)
    with psycopg.connect(dsn) as conn:
        conn.execute("update pgmind._model set location = null")
    warm_up(PGMIND_DSN=dsn)
    id = str(run_command("store", "Builds run on Buildkite", "-s", "chat", "--json", PGMIND_DSN=dsn)["id"])
    assert "Buildkite" in run_command(
        "recall", "which CI service compiles the build?", "-k", "1", PGMIND_DSN=dsn
    )
    assert "Buildkite" in run_command("get", id, PGMIND_DSN=dsn)
    assert run_command("recent", "--json", route=None) == []
    with psycopg.connect(dsn) as conn:
        assert conn.execute("select count(*) from pgmind._vector").fetchone() == (1,)

    ((pid,),) = list_daemon_backends(admin, "datname = 'other'")
    admin.execute("drop database other")
    assert (pid,) not in list_daemon_backends(admin)


def test_libpq_service_dsn_starts_no_daemon(monkeypatch):
    monkeypatch.setattr(daemon, "start_detached", lambda *arguments: pytest.fail("started"))
    for dsn in ("service=memory", "postgresql:///?service=memory"):
        daemon.start_daemon(dsn)
        assert not daemon.get_directory(dsn).exists()
