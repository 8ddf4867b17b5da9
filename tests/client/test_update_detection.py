"""Update detection with the real classifier: in the database, in the client, and without the model."""

import os
import subprocess
import sys

import psutil
import psycopg
import pytest

import pgmind
from pgmind.embedding.update_model import fetch_classifier
from pgmind.server import Server
from tests.support.faults import wait_until


def store_change(mind):
    older = mind.store("Tom's football practice is on Mondays", "test", created_at="2026-01-01")
    mind.store("Tom's sister Isla plays football too", "test", created_at="2026-02-01")
    newer = mind.store("The coach moved Tom's training to Thursdays", "test", created_at="2026-03-01")
    return [(older.id, newer.id)]


def list_updates(mind):
    return [(update.predecessor_id, update.successor_id) for update in mind.list_inferred_updates()]


def register_classifier(mind, postgres):
    location = str(postgres.publish(fetch_classifier()))
    assert mind.sql("select pgmind.register_classifier(%s) as ok", [location]) == [{"ok": True}]


def test_client_classifies_for_a_database_without_plpython(bare_dsn):
    with pgmind.connect(bare_dsn) as mind:
        expected = store_change(mind)
        assert mind.status()["updates"] == {"classifier": "unavailable", "error": None, "pending_spaces": 1}
        (detail,) = [task.detail for task in mind.maintain() if task.task == "classify"]
        assert detail["updates"] == 1 and list_updates(mind) == expected
        assert mind.status()["updates"] == {"classifier": "client", "error": None, "pending_spaces": 0}
        assert mind.maintain() == []


@pytest.mark.plpython
def test_database_classifies_in_one_call_without_loading_the_model_in_the_backend(postgres, fresh_dsn):
    with pgmind.connect(fresh_dsn) as mind:
        register_classifier(mind, postgres)
        expected = store_change(mind)
        mind.sql("select * from pgmind.maintain()")
        assert list_updates(mind) == expected
        assert mind.status()["updates"]["classifier"] == "database"
        mind.sql("do language plpython3u $$import sys; assert 'onnxruntime' not in sys.modules$$")


@pytest.mark.plpython
def test_client_takes_over_when_the_database_cannot_load_the_model(postgres, fresh_dsn):
    with pgmind.connect(fresh_dsn) as mind:
        with pytest.raises(pgmind.EmbedderError, match="cannot load the update classifier from /missing"):
            mind.sql("select pgmind.register_classifier('/missing')")
        mind.sql("insert into pgmind._classifier (location) values ('/missing')")
        expected = store_change(mind)
        with psycopg.connect(fresh_dsn, autocommit=True) as connection:
            connection.execute("call pgmind._keep_up()")
        status = mind.status()
        assert status["updates"]["classifier"] == "unavailable" and "/missing" in status["updates"]["error"]
        assert status["maintenance"]["failures"] == []
        mind.maintain()
        assert list_updates(mind) == expected


def test_other_tasks_run_when_the_model_cannot_be_downloaded(bare_dsn, tmp_path):
    offline = {"XDG_CACHE_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-m", "pgmind", "maintain", "--json", "--dsn", bare_dsn]
    with pgmind.connect(bare_dsn) as mind:
        store_change(mind)
        output = subprocess.check_output(command, env=os.environ | offline, text=True)
        assert '"decay"' in output and "could not prepare the update classifier" in output
        assert mind.status()["updates"]["classifier"] == "unavailable"
        assert mind.recall("when is football practice?")


def list_workers(server):
    processes = psutil.process_iter(["cmdline"])
    return [p for p in processes if {str(server.data), "-S"} <= set(p.info["cmdline"] or ())]


def test_embedded_server_maintains_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("PGMIND_HOME", str(tmp_path / "home"))
    server = Server()
    try:
        monkeypatch.setenv("PGMIND_MAINTAIN_SECONDS", "1")
        with pgmind.connect() as mind:
            ((older, _),) = expected = store_change(mind)
            wait_until(lambda: mind.get(older).dormant and list_updates(mind) == expected)
        server.stop()
        wait_until(lambda: not list_workers(server))

        monkeypatch.setenv("PGMIND_MAINTAIN_SECONDS", "3600")
        with pgmind.connect(space="after a restart") as mind:
            server.start_maintenance_worker()
            expected = store_change(mind)
            wait_until(lambda: list_updates(mind) == expected)
            wait_until(lambda: len(list_workers(server)) == 1)
            sessions = "select pid from pg_stat_activity where application_name ~ 'maintenance worker'"
            wait_until(lambda: not mind.sql(sessions))
    finally:
        server.stop()
