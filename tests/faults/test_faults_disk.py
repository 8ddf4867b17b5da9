"""A full disk: a small file system of the test's own, which takes the right to mount one."""

import errno
import os
import subprocess
from contextlib import contextmanager

import pytest

import pgmind
from pgmind.server import ServerError
from tests.support.faults import FaultServer, run_fault_server, start_command, use_as_embedded_server

FACT = "Builds run on Buildkite"
QUESTION = "where do builds run?"
NO_SPACE = os.strerror(errno.ENOSPC)


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    directory = tmp_path_factory.mktemp("disk")
    mount = subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", directory], capture_output=True
    )
    if mount.returncode:
        pytest.skip(f"this user can't mount a file system: {mount.stderr.decode().strip()}")
    yield directory
    subprocess.run(["umount", "--lazy", directory], check=True)


@pytest.fixture(scope="module")
def server(disk):
    with run_fault_server(disk / "home") as server:
        yield server


@contextmanager
def fill_disk(disk):
    assert disk.is_mount()
    filler = disk / "filler"
    try:
        with filler.open("wb", buffering=0) as file, pytest.raises(OSError, match=NO_SPACE):
            while True:
                file.write(bytes(1 << 20))
        yield
    finally:
        filler.unlink()


def build_message(n):
    return f"Message {n}: " + " ".join(f"word{n}x{index}" for index in range(30))


def store_until_disk_full(mind):
    """The texts that were acknowledged."""
    texts = []
    with pytest.raises(pgmind.DiskFull, match=NO_SPACE):
        for n in range(1000):
            mind.store(build_message(n), "test", thread="call")
            texts.append(build_message(n))
    return texts


def test_writes_fail_atomically_and_succeed_once_space_is_free(server, disk, space, tmp_path):
    lines = [build_message(-n) for n in range(1, 21)]
    (tmp_path / "notes.txt").write_text("\n".join(lines))
    importing = ("import", tmp_path / "notes.txt", "--thread", "notes", "--space", space)
    with pgmind.connect(space=space) as mind:
        mind.store(FACT, "test")
        with fill_disk(disk):
            texts = store_until_disk_full(mind)
            refused = start_command(*importing)
            assert NO_SPACE in (stderr := refused.communicate()[1]) and "Traceback" not in stderr
            assert refused.returncode == 1
        assert server.read_contents(space) == [FACT, *texts]
        assert mind.import_file(tmp_path / "notes.txt", thread="notes").new == len(lines)
    assert server.read_contents(space) == [FACT, *texts, *lines]


def test_recall_still_answers(server, disk, space):
    with pgmind.connect(space=space) as mind:
        mind.store(FACT, "test")
        server.run_query("truncate pgmind._recall_log")  # so that noting a recall needs a new page
        with fill_disk(disk):
            assert [hit.content for hit in mind.recall(QUESTION)] == [FACT]


def test_server_crash_reports_the_full_disk_and_recovers(server, disk, space):
    with pgmind.connect(space=space) as mind:
        mind.store(FACT, "test")
        with fill_disk(disk):
            with pytest.raises(pgmind.ConnectionFailed, match="is full"):
                for _ in range(100):  # until the write-ahead log needs another file
                    mind.sql("select pg_logical_emit_message(true, '', repeat('x', 4000000))", writes=True)
            with pytest.raises(pgmind.Error, match=f"is full|{NO_SPACE}"):
                mind.store_many({"content": build_message(n), "source": "test"} for n in range(100))
        assert [hit.content for hit in mind.recall(QUESTION)] == [FACT]
    assert server.read_contents(space) == [FACT]


def test_a_stopped_server_and_a_first_run_name_the_cause_too(server, disk, space):
    with pgmind.connect(space=space) as mind:
        mind.store(FACT, "test")
    server.stop()
    first = FaultServer(disk / "first")
    with fill_disk(disk):
        for each in (server, first):
            with (
                use_as_embedded_server(each),
                pytest.raises(ServerError, match=r"disk that holds .* is full"),
            ):
                pgmind.connect()
    assert server.read_contents(space) == [FACT]
    try:
        first.start()
        assert first.run_query("select 42") == [(42,)]
    finally:
        first.stop()


def test_failed_export_preserves_the_previous_file(server, disk, space):
    file = disk / "exports" / "all.jsonl"
    file.parent.mkdir()
    with pgmind.connect(space=space) as mind:
        mind.store(FACT, "test")
        mind.export(file)
        last = file.read_bytes()
        with fill_disk(disk), pytest.raises(OSError, match=NO_SPACE):
            mind.export(file)
    assert (list(file.parent.iterdir()), file.read_bytes()) == ([file], last)
