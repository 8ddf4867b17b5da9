"""Latency on Citus beside a single node, and a worker joining under load.

`--dsn` names a coordinator with three workers or more. The run makes a database of its own on each node,
and holds the last worker back until the rebalance.
"""

import json
import statistics
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo

from benchmarks.datasets import public
from benchmarks.support.common import SOURCE, build_parser, print_table
from benchmarks.support.vectors import VectorCache
from pgmind.embedding import embedder, models
from pgmind.install import installer

Connection = psycopg.Connection[Any]
Embedded = Sequence[tuple[str, str]]  # texts with their vectors

STORE = f"select id from pgmind.store(%s, '{SOURCE}', %s, embedding => %s)"
RECALL = "select content from pgmind.recall(%s, %s, 10, embedding => %s)"


@dataclass(frozen=True)
class Cluster:
    """A database with pgmind installed, not yet distributed, and a worker that has yet to join."""

    dsn: str
    workers: list[str]  # their DSNs
    spare: tuple[str, int]

    def add_spare_worker(self) -> int:
        """Adds the spare worker, rebalances without blocking calls, and returns its shard count."""
        with psycopg.connect(self.dsn, autocommit=True) as conn:
            conn.execute("select citus_add_node(%s, %s)", self.spare)
            conn.execute("select rebalance_table_shards(rebalance_strategy => 'by_shard_count')")
            return conn.execute(
                "select from pg_dist_shard join pg_dist_shard_placement using (shardid)"
                " where logicalrelid = 'pgmind._space'::regclass and nodename = %s and nodeport = %s",
                self.spare,
            ).rowcount


@contextmanager
def create_database(server: str, name: str) -> Iterator[str]:
    with psycopg.connect(server, autocommit=True) as conn:
        conn.execute(f"create database {name}")
        try:
            yield make_conninfo(server, dbname=name)
        finally:
            conn.execute(f"alter database {name} allow_connections false")  # other nodes would reconnect
            # Citus's daemon may be dropping orphaned shards after a move, for longer than one drop waits.
            for _ in range(5):
                with suppress(psycopg.errors.ObjectInUse):
                    conn.execute(f"drop database if exists {name} with (force)")
            conn.execute(f"drop database if exists {name} with (force)")


@contextmanager
def create_cluster(
    coordinator: str, install: Callable[[str], object] = installer.install
) -> Iterator[Cluster]:
    with psycopg.connect(coordinator) as conn:
        nodes = conn.execute("select nodename, nodeport from pg_dist_node order by groupid").fetchall()
    name = f"pgmind_{uuid.uuid4().hex[:12]}"
    with ExitStack() as cleanup:
        servers = [make_conninfo(coordinator, host=host, port=port) for host, port in nodes]
        dsns = [cleanup.enter_context(create_database(server, name)) for server in servers]
        install(dsns[0])
        for dsn in dsns:
            with psycopg.connect(dsn) as conn:
                conn.execute("create extension citus")
        with psycopg.connect(dsns[0], autocommit=True) as conn:
            conn.execute("select citus_set_coordinator_host(%s, %s)", nodes[0])
            for worker in nodes[1:-1]:
                conn.execute("select citus_add_node(%s, %s)", worker)
        yield Cluster(dsns[0], dsns[1:-1], nodes[-1])


def load_memories(conn: Connection, spaces: Sequence[str], memories: Embedded) -> None:
    items = json.dumps([{"content": text, "source": SOURCE, "embedding": v} for text, v in memories])
    for space in spaces:
        conn.execute("select from pgmind.store_many(%s::jsonb, %s)", [items, space])
    conn.execute("analyze")


def measure_latencies(
    conns: Sequence[Connection], statement: str, spaces: Sequence[str], texts: Embedded
) -> list[float]:
    """Each connection's median and 95th percentile, in ms. Calls alternate; the first tenth is warm-up."""
    samples: list[list[float]] = [[] for _ in conns]
    for n, (text, vector) in enumerate(texts):
        for conn, times in zip(conns, samples, strict=True):
            start = time.perf_counter()
            conn.execute(statement, [text, spaces[n % len(spaces)], vector]).fetchall()
            times.append(1000 * (time.perf_counter() - start))
    quantiles = [statistics.quantiles(times[len(texts) // 10 :], n=20) for times in samples]
    return [values[index] for values in quantiles for index in (9, 18)]


def measure_rebalance(
    cluster: Cluster, conn: Connection, spaces: Sequence[str], texts: Embedded
) -> list[object]:
    select_all = "select space, id from pgmind.memories"
    expected = set(conn.execute(select_all))
    calls, slowest, started = 0, 0.0, time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        moved = pool.submit(cluster.add_spare_worker)
        while not moved.done():
            (text, vector), space = texts[calls // len(spaces) % len(texts)], spaces[calls % len(spaces)]
            start = time.perf_counter()
            expected |= {(space, id) for (id,) in conn.execute(STORE, [text, space, vector])}
            calls, slowest = calls + 1, max(slowest, time.perf_counter() - start)
    seconds = time.perf_counter() - started
    lost = expected - set(conn.execute(select_all))
    problem_count = conn.execute("select from pgmind.check()").rowcount
    return [moved.result(), seconds, calls, slowest, len(expected), len(lost), problem_count]


def main() -> None:
    arguments = build_parser(__doc__)
    arguments.add_argument("--dsn", required=True, help="the coordinator, as a superuser")
    arguments.add_argument("--spaces", type=int, default=8)
    arguments.add_argument("--memories", type=int, default=1_000, help="in each space")
    arguments.add_argument("--shards", type=int, default=6)
    arguments.add_argument("--calls", type=int, default=400)
    options = arguments.parse_args()

    data, cache = public.load_sentences(options.data), VectorCache(options.cache, models.DEFAULT)
    size, calls = options.memories, options.calls
    texts, questions = data.memories[: size + 2 * calls], data.queries[:calls]
    memories = [(t, embedder.format_vector(v[0])) for t, v in zip(texts, cache.passages(texts), strict=True)]
    queries = [
        (t, embedder.format_vector(v)) for t, v in zip(questions, cache.queries(questions), strict=True)
    ]
    spaces = [f"space {n}" for n in range(options.spaces)]

    with ExitStack() as stack:
        cluster = stack.enter_context(create_cluster(options.dsn))
        single_node = stack.enter_context(create_database(options.dsn, f"pgmind_{uuid.uuid4().hex[:12]}"))
        installer.install(single_node)
        conns = [
            stack.enter_context(psycopg.connect(dsn, autocommit=True)) for dsn in (single_node, cluster.dsn)
        ]
        conns[1].execute("select pgmind.distribute(%s::int)", [options.shards])
        for conn in conns:
            load_memories(conn, spaces, memories[:size])
        print_table(
            f"Milliseconds a call, vector given, {len(spaces)} spaces of {size:,} memories",
            ["call", "single p50", "single p95", "Citus p50", "Citus p95"],
            [
                ["recall", *measure_latencies(conns, RECALL, spaces, queries)],
                ["store", *measure_latencies(conns, STORE, spaces, memories[size : size + calls])],
            ],
        )
        print_table(
            "A worker joins while a client stores",
            [
                "shards moved",
                "seconds",
                "stores",
                "slowest store, s",
                "memories",
                "lost",
                "problems in check",
            ],
            [measure_rebalance(cluster, conns[1], spaces, memories[size + calls :])],
        )


if __name__ == "__main__":
    main()
