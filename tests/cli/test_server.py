"""The embedded server, in homes of the tests' own."""

import os
import pwd
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import psycopg
import pytest

from pgmind.server import Server, ServerError, paths
from tests.support.faults import wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the embedded server needs Linux or macOS")
as_root = pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="only root can change user")

START = "from pgmind.server import Server; print(Server().start())"


def start_python(code, home, **variables):
    environment = {**os.environ, "PGMIND_HOME": str(home), **variables}
    command = [sys.executable, "-c", code]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def run_query(server, statement):
    with psycopg.connect(server.dsn, autocommit=True) as conn:
        cursor = conn.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def get_postmaster(server):
    return psutil.Process(int((server.data / "postmaster.pid").read_text().split()[0]))


def kill_server(server):
    first = get_postmaster(server)
    first.suspend()
    for process in (*first.children(), first):
        process.kill()
    wait_until(lambda: not paths.is_locked(server.data) and not server.is_running())


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    """A home with special characters, created by three concurrent first runs after an interrupted one."""
    home = tmp_path_factory.mktemp("server") / ("long " * 30) / 'it\'s a "home", $HOME `é` 100%\\'
    (home / "data.new" / "base").mkdir(parents=True)
    environment = {"PGDATA": "/nowhere", "PGPORT": "1", "PGTZ": "Asia/Tokyo", "SECRET": "hunter2"}
    runs = [start_python(START, home, **environment) for _ in range(3)]
    server = Server(home)
    try:
        # Reading to the end of their output also shows that the server did not keep their pipes.
        assert [run.communicate(timeout=600)[0].strip() for run in runs] == [server.dsn] * 3
        yield server
    finally:
        server.stop()
        shutil.rmtree(server.socket.parent, ignore_errors=True)


@pytest.fixture
def server(shared_server):
    shared_server.start()
    return shared_server


def test_server_is_durable_utf8_and_has_no_tcp_port(server):
    expected = {"server_encoding": "UTF8", "listen_addresses": "", "fsync": "on", "synchronous_commit": "on"}
    assert {name: run_query(server, f"show {name}") for name in expected} == expected
    assert run_query(server, "select (current_database(), upper('é'), 'Z' < 'a')::text") == "(pgmind,É,t)"
    psql = subprocess.run([server.bin / "psql", server.dsn, "-XAtc", "select 6 * 7"], capture_output=True)
    assert psql.stdout == b"42\n"


def test_server_inherits_no_environment_variables(server):
    run_query(server, "create extension if not exists plpython3u")
    body = "import os, numpy, onnxruntime, tokenizers; return list(os.environ)"
    run_query(server, f"create or replace function names() returns text[] language plpython3u as $${body}$$")
    assert not {"SECRET", "PGTZ", "PGPORT", "PYTHONPATH"} & set(run_query(server, "select names()"))


def test_start_of_running_server_imports_no_slow_module(server):
    heavy = "{'rattler', 'psutil', 'numpy', 'pgmind.server.cluster'}"
    run = start_python(f"{START}; import sys; print(sorted({heavy} & set(sys.modules)))", server.home)
    assert run.communicate()[0].splitlines() == [server.dsn, "[]"]


def test_server_restarts_without_network(server, monkeypatch):
    run_query(server, "create table stopped as select 1 as n")
    server.stop()
    server.stop()
    assert not server.is_running()
    monkeypatch.setenv("PGMIND_CHANNEL", (server.home / "no-channel").as_uri())
    steps = []
    server.start(steps.append)
    assert (run_query(server, "select n from stopped"), steps) == (1, [])


@pytest.mark.parametrize("pid_file", ["stale", "reused", "empty"])
def test_commits_survive_a_crash_with_any_pid_file(server, pid_file):
    run_query(server, f"create table {pid_file}_pid as select 1 as n")
    kill_server(server)
    user = paths.get_server_uid() if os.geteuid() == 0 else None
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=user) as other_process:
        path = server.data / "postmaster.pid"
        rest = path.read_text().partition("\n")[2]
        if pid_file != "stale":
            path.write_text(f"{other_process.pid}\n{rest}" if pid_file == "reused" else "")
        server.start()
        assert run_query(server, f"select n from {pid_file}_pid") == 1
        assert other_process.poll() is None


def test_orphaned_backend_is_killed(server):
    with psycopg.connect(server.dsn, autocommit=True) as busy:
        busy.pgconn.send_query(b"do $$ begin loop end loop; end $$")
        wait_until(lambda: run_query(server, "select count(*) from pg_stat_activity where query like 'do %'"))
        get_postmaster(server).kill()
        wait_until(lambda: not server.is_running())
        server.start()
        assert run_query(server, "select count(*) from pg_stat_activity where query like 'do %'") == 0
        busy.close()


def test_server_recovers_from_deleted_socket(server):
    shutil.rmtree(server.socket.parent)
    server.start()
    assert run_query(server, "select 1") == 1


def test_public_socket_directory_is_refused(server):
    server.stop()
    server.socket.parent.chmod(0o777)
    try:
        with socket.socket(socket.AF_UNIX) as other_socket:
            other_socket.bind(str(server.socket))
            other_socket.listen()
            with pytest.raises(ServerError, match="not private"):
                server.start()
    finally:
        shutil.rmtree(server.socket.parent)


def test_a_failure_to_start_quotes_the_log(server):
    server.stop()
    settings = server.data / "postgresql.auto.conf"
    settings.write_text("work_mem = 'plenty'\n")
    try:
        with pytest.raises(ServerError, match="plenty"):
            server.start()
    finally:
        settings.write_text("")


def test_log_omits_statement_text(server):
    with pytest.raises(psycopg.DataError):
        run_query(server, "select 'my secret'::int")
    assert "my secret" not in server.log.read_text()


def test_only_the_owner_reaches_the_data_or_the_socket(server):
    for directory in (server.data, server.socket.parent):
        assert directory.stat().st_mode & 0o077 == 0
        assert directory.stat().st_uid == get_postmaster(server).uids().real
    if os.geteuid() == 0:
        assert get_postmaster(server).uids().real not in {account.pw_uid for account in pwd.getpwall()}
        assert server.home.parents[1].stat().st_mode & 0o077 == 0


def test_a_published_model_is_readable_by_the_server_and_is_restored_if_lost(server, tmp_path):
    (tmp_path / "pgmind.json").write_text(f'{{"name": "{tmp_path.name}"}}')
    (tmp_path / "pgmind.json").chmod(0o600)
    published = server.publish_model(tmp_path)
    try:
        assert server.publish_model(tmp_path) == published
        assert tmp_path.name in run_query(server, f"select pg_read_file('{published}/pgmind.json')")
        assert published.stat().st_mode & 0o007 == 0
        server.stop()
        shutil.rmtree(published)  # as when a home is mounted in a new container
        server.start()
        assert tmp_path.name in (published / "pgmind.json").read_text()
    finally:
        shutil.rmtree(published)


def test_data_directory_selects_major_version(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "PG_VERSION").write_text("17\n")
    assert Server(tmp_path).bin.parent.name == "postgres-17"


def test_foreign_data_directory_is_refused(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "notes.txt").write_text("mine")
    with pytest.raises(ServerError, match="not a Postgres data directory"):
        Server(tmp_path).start()
    assert (tmp_path / "data" / "notes.txt").stat().st_uid == os.geteuid()


def test_windows_error_names_alternatives(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(ServerError, match=r"WSL or Docker.*PGMIND_DSN"):
        Server()


@as_root
def test_root_does_not_take_over_ordinary_users_home(server):
    nobody = pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.chown(temporary_directory, nobody.pw_uid, nobody.pw_gid)
        home = Path(temporary_directory, 'a "b"')
        code = f"""
import grp, os, psutil, psycopg  # now, as the new user may not be able to read them
from pgmind.server import Server, cluster, runtime
os.setgroups([]); os.setgid({nobody.pw_gid}); os.setuid({nobody.pw_uid})
server = Server()
with psycopg.connect(server.start()) as conn:
    print(conn.execute("select current_database()").fetchone()[0])
server.stop()
print(server.is_running(), os.access({str(server.socket)!r}, os.F_OK))
"""
        run = start_python(code, home, PGMIND_RUNTIME=str(server.bin.parents[1]))
        assert run.communicate()[0].split() == ["pgmind", "False", "False"]
        with pytest.raises(ServerError, match="belongs to user"):
            Server(home).start()
