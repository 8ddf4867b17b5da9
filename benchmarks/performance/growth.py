"""How the work that covers a whole space grows with it, in a backend's processor time and its own memory."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import psutil
import psycopg

import pgmind
from benchmarks.datasets.synthetic import Memories
from benchmarks.support.bulk_load import BATCH, PLANNER
from benchmarks.support.database import Database

Connection = psycopg.Connection[Any]
Work = Callable[[Connection], object]

_RESET_MAINTENANCE = """
delete from pgmind._space_maintenance; delete from pgmind._retag_state; delete from pgmind._maintenance;
delete from pgmind._usage; delete from pgmind._tag where is_inferred; select pgmind._log_write_to_all_spaces()
"""
_TOTALS = """
select sum(memories)::bigint as memories, (
    select sum(pg_total_relation_size(oid))::bigint from pg_class
    where relnamespace = 'pgmind'::regnamespace and relkind in ('r', 'm')
) as bytes
from pgmind._corpus
"""


def measure(db: Database, space: str, memories: Memories) -> Iterator[tuple[str, str]]:
    """Needs Linux and a server on this machine. It leaves the spaces as they were, but maintained."""
    size = db.count(space)
    unseen = list(memories.between(20_000 * BATCH, 20_002 * BATCH))

    def run(name: str, work: Work, rows: int, *, keep: bool = False) -> tuple[str, str]:
        with psycopg.connect(db.dsn, autocommit=keep) as connection:
            seconds, megabytes = _measure_backend(connection, work)
            connection.rollback()
        return f"{name}, µs a memory (peak MB)", f"{1e6 * seconds / rows:,.0f} ({megabytes})"

    def call(function: str) -> Work:
        return lambda connection: connection.execute(f"select count(*) from pgmind.{function}(%s)", [space])

    def maintain(connection: Connection) -> None:
        call("maintain")(connection)
        connection.execute(f"{PLANNER}; select pgmind._refresh_views()")

    def rebuild_graph(connection: Connection) -> None:
        connection.execute(PLANNER)
        some = "array(select id from pgmind._memory where space = %s order by id limit %s)"
        connection.execute(f"select pgmind._add_to_graph(%s, {some})", [space, space, 2 * BATCH])

    with psycopg.connect(db.dsn, autocommit=True) as connection:
        connection.execute(_RESET_MAINTENANCE)
    yield run("first `retag`", call("retag"), size, keep=True)
    yield run("first `maintain` after that", maintain, size, keep=True)
    (totals,) = db.mind.sql(_TOTALS)
    others = totals["memories"] - size
    yield run(
        "first `maintain` of the neighbours", lambda c: c.execute("call pgmind._keep_up()"), others, keep=True
    )
    yield "bytes a memory, indexes included", f"{totals['bytes'] / totals['memories']:,.0f}"
    yield run("export", lambda c: pgmind.connect(c).export(Path(os.devnull), space=space), size)
    yield run("`store_many` of 2,000 more", lambda c: pgmind.connect(c).store_many(unseen, space=space), 2000)
    yield run("the graph alone, for 2,000", rebuild_graph, 2000)
    yield run("`forget_space`", call("forget_space"), size)


def _measure_backend(connection: Connection, work: Work) -> tuple[float, int]:
    """The backend's processor seconds for the work, and the most private memory that it holds."""
    connection.execute("select")  # opens the transaction, if there is to be one
    backend = psutil.Process(connection.info.backend_pid)
    peak, before = 0, sum(backend.cpu_times()[:2])
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work, connection)
        while wait([running], timeout=0.05).not_done:
            memory = backend.memory_info()
            peak = max(peak, memory.rss - memory.shared)
    running.result()
    return sum(backend.cpu_times()[:2]) - before, peak >> 20
