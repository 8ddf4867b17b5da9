"""Fills a large space through the public API, and copies small ones."""

import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import psycopg

import pgmind
from benchmarks.datasets.synthetic import BLOCK, Memories
from benchmarks.support.database import Database

BATCH = 10 * BLOCK
LOAD_BATCH = 100 * BLOCK
MAINTENANCE_RUNNERS = 2  # as with an embedded server: the caller, and the background worker
# What the public functions set for the private ones.
PLANNER = "set plan_cache_mode = force_generic_plan; set enable_seqscan = off; set enable_bitmapscan = off"

_COPIED = (  # noqa: SIM905
    "_space _corpus _memory _restatement _tag _tag_term _match_key _vector _term _posting _edge _name _audit "
    "_usage _active_day _inferred_update _update_feed _space_maintenance _link _dismissed_tag _tombstone "
    "_update_queue _update_candidate _retag_state _imported _metadata_value"
).split()


def fill(db: Database, space: str, memories: Memories, size: int) -> None:
    """Stores memories until there are `size`, and runs all maintenance but update classification."""
    db.mind.configure("infer_updates", "false", space=space)
    with _report_stage(db, "store_many"):
        start = _count_memories(db, space) // BATCH * BATCH
        while (missing_count := size - _count_memories(db, space)) > 0:  # a few are drawn twice
            stop = start + min(LOAD_BATCH, -(-missing_count // BATCH) * BATCH)
            db.mind.store_many(memories.between(start, stop), space=space)
            start = stop
    with _report_stage(db, "maintain"), ThreadPoolExecutor(MAINTENANCE_RUNNERS) as pool:
        for tasks in pool.map(_run_maintenance, [db.dsn] * MAINTENANCE_RUNNERS):
            print(*tasks, sep="\n", file=sys.stderr)


def _run_maintenance(dsn: str) -> list[pgmind.Task]:
    with pgmind.connect(dsn) as mind:
        return mind.maintain()


@contextmanager
def _report_stage(db: Database, stage: str) -> Iterator[None]:
    started_at, client_before, server_before = time.perf_counter(), time.process_time(), _sum_server_cpu(db)
    yield
    print(
        f"{stage}: {time.perf_counter() - started_at:,.0f} s, with {time.process_time() - client_before:,.0f}"
        f" CPU seconds in the client and {_sum_server_cpu(db) - server_before:,.0f} in the server",
        file=sys.stderr,
        flush=True,
    )


def _sum_server_cpu(db: Database) -> float:
    """The CPU seconds of an embedded server's processes, including those that have exited."""
    if db.home is None:
        return float("nan")
    postmaster = psutil.Process(int((db.home / "data/postmaster.pid").read_text().split()[0]))
    seconds = 0.0
    for process in (postmaster, *postmaster.children()):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds


def _count_memories(db: Database, space: str) -> int:
    (row,) = db.mind.sql(
        "select coalesce(sum(memories), 0) as count from pgmind._corpus where space = %s", [space]
    )
    return int(row["count"])


def copy(db: Database, space: str, names: Sequence[str]) -> None:
    """Make other spaces that hold just what a small one does."""
    with psycopg.connect(db.dsn) as connection:
        for table in _COPIED:
            columns = [c.name for c in connection.execute(f"table pgmind.{table} limit 0").description or ()]
            assert columns[0] == "space"
            connection.execute(
                f"insert into pgmind.{table} select copy.name, {', '.join(f't.{c}' for c in columns[1:])}"
                f" from unnest(%s::text[]) as copy (name) cross join pgmind.{table} as t"
                " where t.space = %s order by 1",
                [list(names), space],
            )
