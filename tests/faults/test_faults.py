"""kill -9, of the client, its backend or the server, in the middle of each kind of work."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import pgmind
from pgmind.importers import spool
from pgmind.install import installer
from tests.support.deploying import read_catalog
from tests.support.faults import (
    PAUSING_CONTENT,
    has_exited,
    run_fault_server,
    start_command,
    start_python,
    wait_until,
)

parametrize_kill_target = pytest.mark.parametrize("kill_target", ["client", "backend", "server"])

WRITER = f"""
import pgmind
from pgmind.client import chunks
chunks.MAX_CHUNK_ITEMS = 20
with pgmind.connect() as mind:
    for rack in range(3):
        print(mind.store(f"Rack {{rack}} holds the backups", "test").id, flush=True)
    print(mind.forget(mind.store("Lunch is at noon", "test").id), flush=True)
    texts = [*(f"Invoice {{n}} was paid" for n in range(chunks.MAX_CHUNK_ITEMS)), {PAUSING_CONTENT!r}]
    mind.store_many({{"content": text, "source": "test"}} for text in texts)
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with run_fault_server(tmp_path_factory.mktemp("faults")) as server:
        yield server


def kill_during_work(server, kill_target, start):
    """Starts a process, and kills `kill_target` once its work is paused. Returns its output."""
    with server.pause_at_triggers(), start() as client:
        backend = server.wait_for_backend("advisory")
        if kill_target == "client":
            client.kill()
        else:
            server.kill(kill_target, backend)
        stdout, stderr = client.communicate()
        wait_until(lambda: has_exited(backend))  # a dead client's work ends too, and frees its locks
    assert client.returncode != 0
    assert kill_target == "client" or re.search("the connection (was|is) lost", stderr)
    return stdout, stderr


@parametrize_kill_target
def test_acknowledged_writes_survive_and_a_batch_is_not_half_stored(server, space, kill_target):
    stdout, _ = kill_during_work(server, kill_target, lambda: start_python("-c", WRITER, PGMIND_SPACE=space))
    *ids, forgotten = map(int, stdout.split())
    assert (len(ids), forgotten) == (3, 1)
    assert server.read_contents(space) == [f"Rack {rack} holds the backups" for rack in range(3)]
    with pgmind.connect(space=space) as mind:
        assert {hit.id for hit in mind.recall("where are the backups?")} == set(ids)


@parametrize_kill_target
def test_an_interrupted_import_is_finished_by_running_it_again(server, space, tmp_path, kill_target):
    # In a thread, only the import's own record keeps a second "yes" from being stored again.
    lines = ["yes" if n % 2 else f"Was invoice {n} paid?" for n in range(spool.CHUNK_ROWS + 10)]
    lines[-5] = PAUSING_CONTENT
    file = tmp_path / "call.txt"
    file.write_text("\n".join(lines))

    _, stderr = kill_during_work(
        server, kill_target, lambda: start_command("import", file, "--thread", "call", "--space", space)
    )
    assert "Traceback" not in stderr
    assert server.read_contents(space) == lines[: spool.CHUNK_ROWS]
    with pgmind.connect(space=space) as mind:
        report = mind.import_file(file, thread="call")
    assert (report.known, report.new) == (spool.CHUNK_ROWS, 10)
    assert server.read_contents(space) == lines


@parametrize_kill_target
def test_an_interrupted_retag_changes_nothing_and_loses_no_work(server, space, kill_target):
    with pgmind.connect(space=space) as mind:
        for host in ("Anchor", "Beacon", "Cinder"):
            mind.store(f"Postgres on {host} is backed up nightly", "test", tags=["postgres"])
            mind.store(f"Postgres on {host} needs an upgrade", "test")
        expected_changes = mind.retag(dry_run=True)
        assert len(expected_changes) == 3

        _, stderr = kill_during_work(server, kill_target, lambda: start_command("retag", "--space", space))
        assert "Traceback" not in stderr
        assert mind.retag() == expected_changes
    assert len(server.read_contents(space)) == 6


@parametrize_kill_target
def test_an_interrupted_upgrade_leaves_the_old_code_whole(server, space, kill_target):
    functions = "select array_agg(oid order by oid) from pg_proc where pronamespace = 'pgmind'::regnamespace"
    with pgmind.connect(space=space) as mind:
        stored = mind.store("Builds run on Buildkite", "test")
        before = read_catalog(server.dsn), server.run_query(functions)

        _, stderr = kill_during_work(server, kill_target, lambda: start_command("upgrade", "--reapply"))
        assert "Traceback" not in stderr
        assert [hit.id for hit in mind.recall("where do builds run?")] == [stored.id]
        assert (read_catalog(server.dsn), server.run_query(functions)) == before

    installer.upgrade(None, reapply=True)
    assert read_catalog(server.dsn) == before[0]
    assert server.run_query(functions) != before[1]
    assert server.read_contents(space) == ["Builds run on Buildkite"]


@pytest.mark.parametrize(
    ("fields", "expected_action"),
    [({}, "reinforced"), ({"thread": "call", "external_id": "m1"}, "unchanged")],
)
def test_unacknowledged_commit_is_reported_as_unknown_and_safe_to_repeat(
    server, space, fields, expected_action
):
    # With no such standby, a commit reaches the disk and is never acknowledged.
    settings = server.data / "postgresql.auto.conf"
    server.stop()
    settings.write_text("synchronous_standby_names = 'absent'")
    with ThreadPoolExecutor() as pool, pgmind.connect(space=space) as mind:
        settings.write_text("")  # for the next start
        storing = pool.submit(mind.store, "Ship it", "test", **fields)
        server.wait_for_backend("SyncRep")
        server.kill("server")
        with pytest.raises(pgmind.ConnectionFailed, match="may or may not have been committed"):
            storing.result()

        assert server.read_contents(space) == ["Ship it"]
        assert mind.store("Ship it", "test", **fields).action == expected_action
    assert server.read_contents(space) == ["Ship it"]
