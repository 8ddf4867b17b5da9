"""Fault injection: a durable server for one test module, whose work can be paused and killed."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import psycopg
import pytest

import pgmind
from pgmind.install.installer import install
from pgmind.server import Server

# A transaction that fires one of these triggers blocks while `FaultServer.pause_at_triggers` is active.
PAUSE_TRIGGERS = """
    create function public.pause() returns trigger language plpgsql as
        'begin perform pg_advisory_xact_lock_shared(1); return null; end';
    create function public.pause_ddl() returns event_trigger language plpgsql as
        'begin perform pg_advisory_xact_lock_shared(1); end';

    create constraint trigger pause_before_commit after insert on pgmind._memory initially deferred
        for each row when (new.content like '%zebra%') execute function public.pause();
    create trigger pause_after_retag after insert on pgmind._tag
        for each row when (new.is_inferred) execute function public.pause();
    create event trigger pause_after_grant on ddl_command_end when tag in ('GRANT')
        execute function public.pause_ddl();
"""
PAUSING_CONTENT = "The zebra is fed at noon"  # a write of this content pauses just before its commit


def wait_until(condition, timeout=120):
    """Polls `condition`, and returns its first true result."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout} seconds"
        time.sleep(0.01)
    return result


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


class FaultServer(Server):
    """An embedded server whose processes a test may kill."""

    def run_query(self, statement, *values):
        with psycopg.connect(self.dsn, autocommit=True) as conn:
            cursor = conn.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else None

    def get_postmaster(self):
        return psutil.Process(int((self.data / "postmaster.pid").read_text().split()[0]))

    def wait_for_backend(self, wait_event):
        """Returns the process of a backend that is blocked on `wait_event`, once there is one."""
        query = "select pid from pg_stat_activity where wait_event = %s"
        return psutil.Process(wait_until(lambda: self.run_query(query, wait_event))[0][0])

    @contextmanager
    def pause_at_triggers(self):
        conn = psycopg.connect(self.dsn, autocommit=True)
        try:
            conn.execute("select pg_advisory_lock(1)")
            yield
        finally:
            conn.close()

    def kill(self, target, backend=None):
        """Kills a "backend", the "postmaster" or the whole "server", and waits until all sessions end."""
        with psycopg.connect(self.dsn, autocommit=True) as conn:
            pids = conn.execute("select pid from pg_stat_activity where backend_type = 'client backend'")
            sessions = [psutil.Process(pid) for (pid,) in pids if psutil.pid_exists(pid)]
            postmaster = self.get_postmaster()
            if target == "backend":  # the postmaster terminates the others, and replays the WAL
                processes = [backend or psutil.Process(conn.info.backend_pid)]
            elif target == "postmaster":
                processes = [postmaster]
            else:
                postmaster.suspend()
                processes = [*postmaster.children(), postmaster]
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            wait_until(lambda: all(map(has_exited, processes + sessions)))

    def read_contents(self, space):
        """Asserts that `check` finds no problem in any space, and returns the space's texts, oldest first."""
        with pgmind.connect() as mind:
            assert mind.check() == []
            rows = mind.sql("select content from pgmind.memories where space = %s order by id", [space])
        return [row["content"] for row in rows]


@contextmanager
def use_as_embedded_server(server):
    """Makes `server` the embedded server of this process and its children."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PGMIND_HOME", str(server.home))
        patch.setenv("PGMIND_MAINTAIN_SECONDS", "0")
        patch.setenv("PGMIND_STANDBY_SECONDS", "0")
        yield


@contextmanager
def run_fault_server(home):
    server = FaultServer(home)
    try:
        with use_as_embedded_server(server):
            install(None)
            assert server.run_query("show fsync") == [("on",)]
            server.run_query(PAUSE_TRIGGERS)
            yield server
    finally:
        server.stop()


def start_python(*arguments, **variables):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, *arguments], env=os.environ | variables, text=True, **pipes)


def start_command(*arguments, **variables):
    return start_python("-m", "pgmind", *arguments, **variables)
