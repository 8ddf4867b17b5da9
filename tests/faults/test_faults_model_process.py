"""The process that runs a model for all the backends of a server: its life cycle, isolation and failures."""

import os
import re
import shutil
import signal
import stat
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import pytest
from psycopg import sql

from pgmind.embedding import models
from pgmind.install import build
from tests.support.faults import FaultServer, has_exited, use_as_embedded_server, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

LAYER_SOURCE = build.read_source(build.SQL / "plpython/embed.sql")
LONG_TEXT = "The quarterly report covers revenue, costs and the outlook for sales. " * 1400


class EmbedderServer(FaultServer):
    """A server with only the layer plpython/embed."""

    def connect(self):
        return psycopg.connect(self.dsn, autocommit=True)

    def embed_texts(self, conn, *texts, is_prefetch=False):
        values = (list(texts), models.DEFAULT, str(self.location), is_prefetch)
        query = "select embedding from pgmind._run_embedder(%s, 'passage', %s, %s, %s)"
        return [embedding for (embedding,) in conn.execute(query, values)]

    def list_embedders(self):
        return [
            process
            for process in psutil.process_iter(["cmdline", "cwd"])
            if "pgmind-embedder" in (process.info["cmdline"] or ()) and process.info["cwd"] == str(self.data)
        ]

    def list_sockets(self):
        return sorted(self.data.glob("pg_stat_tmp/pgmind-embedder-*.sock"))

    def kill_embedders(self):
        for process in self.list_embedders():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        wait_until(lambda: not self.list_embedders())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = EmbedderServer(tmp_path_factory.mktemp("home"))
    with use_as_embedded_server(server):
        try:
            server.start()
            server.location = server.publish_model(models.fetch(models.DEFAULT))
            server.run_query(f"create extension plpython3u; create schema pgmind; {LAYER_SOURCE}")
            yield server
        finally:
            server.stop()


@pytest.fixture
def conn(server):
    with server.connect() as conn:
        yield conn


@pytest.fixture
def embedder(server, conn):
    """The only embedder process, to which `conn` is connected."""
    server.embed_texts(conn, "start")
    (process,) = server.list_embedders()
    return process


def test_concurrent_first_calls_start_one_process_and_import_no_runtime(server):
    def embed_in_new_connection(_):
        with server.connect() as conn:
            (vector,) = server.embed_texts(conn, "tea")
            conn.execute("do language plpython3u $$import sys; assert 'numpy' not in sys.modules$$")
            return vector

    server.kill_embedders()
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(embed_in_new_connection, range(8)))) == 1
    assert len(server.list_embedders()) == 1


def test_vectors_keep_their_order_across_messages(server, conn):
    texts = [str(number % 3) for number in range(130)]
    vectors = {text: server.embed_texts(conn, text)[0] for text in set(texts)}
    assert server.embed_texts(conn, *texts) == [vectors[text] for text in texts]


def test_prefetch_does_not_wait_and_is_used_only_for_its_text(server, conn, embedder):
    tea, coffee = server.embed_texts(conn, "tea", "coffee")
    embedder.suspend()
    try:
        assert server.embed_texts(conn, "tea", is_prefetch=True) == []
    finally:
        embedder.resume()
    assert server.embed_texts(conn, "tea") == [tea]
    server.embed_texts(conn, "tea", is_prefetch=True)
    assert server.embed_texts(conn, "coffee") == [coffee]


@pytest.mark.parametrize("is_in_flight", [False, True])
def test_call_succeeds_after_the_process_is_killed(server, conn, embedder, is_in_flight):
    expected = server.embed_texts(conn, "tea")
    if is_in_flight:
        embedder.suspend()
        server.embed_texts(conn, "tea", is_prefetch=True)
    embedder.kill()
    assert server.embed_texts(conn, "tea") == expected


@pytest.mark.parametrize("text_count", [1, 100], ids=["receiving", "sending"])
def test_statement_timeout_interrupts_a_call_to_a_hung_process(server, conn, embedder, text_count):
    expected = server.embed_texts(conn, "tea")
    embedder.suspend()
    try:
        with pytest.raises(psycopg.errors.QueryCanceled), conn.transaction():
            conn.execute("set local statement_timeout = 200")
            server.embed_texts(conn, *[LONG_TEXT[:10_000]] * text_count)
    finally:
        embedder.resume()
    assert server.embed_texts(conn, "tea") == expected


def test_bulk_job_blocks_no_other_call_and_stops_when_it_is_cancelled(server, conn, embedder):
    thread_count, cpu_seconds = embedder.num_threads(), embedder.cpu_times().user
    with server.connect() as bulk_conn, ThreadPoolExecutor(1) as pool:
        job = pool.submit(server.embed_texts, bulk_conn, *[LONG_TEXT] * 128)
        try:
            wait_until(lambda: embedder.cpu_times().user > cpu_seconds + 0.2)
            assert len(server.embed_texts(conn, "tea")) == 1
        finally:
            bulk_conn.cancel_safe()
        assert isinstance(job.exception(), psycopg.errors.QueryCanceled)
    wait_until(lambda: embedder.num_threads() <= thread_count, timeout=30)


def test_process_inherits_no_descriptor_shared_memory_or_signal_state(embedder):
    for process in (embedder, embedder.parent()):
        assert not re.search(r"SYSV|/dev/zero|pg_dynshmem", Path(f"/proc/{process.pid}/maps").read_text())
    # The supervisor has the descriptors that the process inherited: /dev/null and the listening socket.
    descriptors = Path(f"/proc/{embedder.ppid()}/fd").iterdir()
    assert sorted(str(path.readlink()).partition(":")[0] for path in descriptors) == ["/dev/null"] * 3 + [
        "socket"
    ]
    masks = dict(re.findall(r"(SigBlk|SigIgn):\s+(\w+)", Path(f"/proc/{embedder.pid}/status").read_text()))
    standard_signals = 2**31 - 1
    assert int(masks["SigBlk"], 16) == 0
    assert int(masks["SigIgn"], 16) & standard_signals == 1 << signal.SIGPIPE - 1


def test_socket_is_accessible_only_to_the_servers_user(server, embedder):
    permissions = {
        (stat.S_IMODE(status.st_mode), status.st_uid) for status in map(Path.stat, server.list_sockets())
    }
    assert permissions == {(0o600, server.data.stat().st_uid)}


def test_process_that_adopts_orphans_sees_exit_code_zero_after_a_kill(server, conn):
    """The backend adopts orphans here, as a postmaster that is PID 1 does."""
    server.kill_embedders()
    set_child_subreaper = 36
    conn.execute(f"do language plpython3u 'import ctypes; ctypes.CDLL(None).prctl({set_child_subreaper}, 1)'")
    server.embed_texts(conn, "tea")
    (process,) = server.list_embedders()
    os.killpg(os.getpgid(process.pid), signal.SIGTERM)
    conn.execute("do language plpython3u 'import os; assert os.wait()[1] == 0'")


def test_new_code_gets_a_new_process_which_exits_when_idle(server, conn, embedder):
    sockets = server.list_sockets()
    with conn.transaction(force_rollback=True):
        conn.execute(LAYER_SOURCE.replace("idle_seconds=3600", "idle_seconds=1").replace(".9g", ".1f"))
        (vector,) = server.embed_texts(conn, "tea")
    assert re.match(r"\[-?0\.\d,", vector)
    wait_until(lambda: server.list_embedders() == [embedder])
    assert server.list_sockets() == sockets


def test_load_failure_is_reported_and_repaired_files_are_loaded(server, conn, monkeypatch):
    model_directory = server.location
    with tempfile.TemporaryDirectory() as directory:
        shutil.copytree(
            model_directory, directory, ignore=shutil.ignore_patterns("*.onnx"), dirs_exist_ok=True
        )
        Path(directory).chmod(0o755)
        monkeypatch.setattr(server, "location", directory)
        with pytest.raises(psycopg.Error, match=r"cannot load the model .*model\.onnx") as caught:
            server.embed_texts(conn, "tea")
        assert caught.value.sqlstate == "PM007"
        shutil.copy(model_directory / "model.onnx", directory)
        assert len(server.embed_texts(conn, "tea")) == 1
    server.kill_embedders()


def test_process_that_always_crashes_raises_an_embedder_error(server, conn):
    replace_source = sql.SQL(
        "create or replace function pgmind._get_embedder_source() returns text return {}"
    ).format("import os; os._exit(1)")
    with pytest.raises(psycopg.Error, match="pgmind-embedder exited 4 times") as caught, conn.transaction():
        conn.execute(replace_source)
        server.embed_texts(conn, "tea")
    assert caught.value.sqlstate == "PM007"


@pytest.mark.parametrize("is_killed", [False, True])
def test_process_exits_with_the_postmaster(server, conn, is_killed):
    expected = server.embed_texts(conn, "tea")
    processes = server.list_embedders()
    conn.close()
    if is_killed:
        server.kill("server")
    else:
        server.stop()
        assert not server.list_sockets()
    server.start()
    wait_until(lambda: all(map(has_exited, processes)))
    with server.connect() as new_conn:
        assert server.embed_texts(new_conn, "tea") == expected
