"""Sixteen pgbench clients read and write while `maintain` classifies updates. Exits 1 after any fault."""

import argparse
import json
import shutil
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import psycopg

import pgmind
from benchmarks.datasets import public
from benchmarks.support import database
from benchmarks.support.common import SOURCE, build_parser, print_table
from benchmarks.support.pgbench import Call, Pgbench
from pgmind.embedding.update_model import fetch_classifier
from pgmind.embedding.vectors import format_embedding
from pgmind.server import Server

SCRIPTS = Path(__file__).with_name("load_scripts")
CLIENTS = 16
# A space holds a fifth of its pool, so five stores add as many memories as four forgets take away.
POOL = 5
WEIGHTS = {"recall": 20, "store": 10, "forget": 8, "chorus": 2, "edit": 8, "context": 2}
RECORDS = 20  # for each space: the external ids and conversations that `edit` writes
CLASSIFIER_ROUNDS = 3
CLASSIFIER_TIMEOUT_SECONDS = 60
LARGE_PERCENT = 70  # of the calls; the small spaces share the rest
SMALL_SPACES, SMALL_SIZE = 4, 200
TABLES = (
    "_memory",
    "_vector",
    "_posting",
    "_term",
    "_edge",
    "_name",
    "_usage",
    "_recall_log",
    "_corpus",
    "_space",
)

SPACES = [f"benchmark/load/{number}" for number in range(1 + SMALL_SPACES)]
_SIZES = """
    select relname, pg_table_size(relid), pg_indexes_size(relid), autovacuum_count
    from pg_stat_user_tables where schemaname = 'pgmind'
"""
_LIVE_COUNT = "select count(*) from pgmind.memories where space = any(%s) and state = 'live'"
_DUPLICATES = """
    select format('duplicates %%s in thread %%L', array_agg(id order by id), thread)
    from pgmind.memories
    where space = any(%s) and state = 'live'
        and (source <> 'edit' or thread is not null or external_id is not null)  -- these are de-duplicated
    group by space, thread, coalesce(external_id, content)
    having count(*) > 1
"""
_CLASSIFIED_PAIRS = "select count(*) from pgmind._update_candidate where state <> 'pending'"
_DEADLOCKS = "select deadlocks from pg_stat_database where datname = current_database()"

Connection = psycopg.Connection[Any]


@dataclass(frozen=True)
class Sample:
    """The database at one moment."""

    at: float
    live: int
    duplicates: set[str]
    tables: dict[str, tuple[int, int, int]]  # bytes of rows, bytes of indexes, and vacuums so far

    @classmethod
    def take(cls, conn: Connection) -> Sample:
        now = time.time()
        ((live,),) = conn.execute(_LIVE_COUNT, [SPACES])
        duplicates = {description for (description,) in conn.execute(_DUPLICATES, [SPACES])}
        tables = {name: (rows, indexes, vacuums) for name, rows, indexes, vacuums in conn.execute(_SIZES)}
        return cls(now, live, duplicates, tables)


def set_classification(db: database.Database, *, is_enabled: bool) -> None:
    """The spaces are filled with it disabled, so the classifier starts with a backlog."""
    for space in SPACES:
        db.mind.configure("infer_updates", str(is_enabled).lower(), space=space)


@contextmanager
def fill_spaces(
    db: database.Database, conn: Connection, sentences: public.Sentences, size: int
) -> Iterator[None]:
    """One large space and some small ones, half of which are reached with a key."""

    def clear() -> None:
        conn.execute("drop schema if exists benchmark_load cascade")
        for space in SPACES:
            db.mind.revoke_agent("load", space=space)
            db.mind.forget_space(space)

    clear()
    set_classification(db, is_enabled=False)
    conn.execute((SCRIPTS / "setup.sql").read_bytes())
    texts, queries = sentences.memories[: POOL * size], sentences.queries
    with conn.cursor().copy("copy benchmark_load.sentence from stdin") as copy:
        for n, (text, windows) in enumerate(zip(texts, db.vectors.passages(texts), strict=True), 1):
            item = {"content": text, "source": SOURCE, "embedding": format_embedding(windows, "embedding")}
            copy.write_row((n, json.dumps(item | {"tags": [f"topic-{n % 50}"] * (n % 2)})))
    with conn.cursor().copy("copy benchmark_load.question from stdin") as copy:
        for n, (query, vector) in enumerate(zip(queries, db.vectors.queries(queries), strict=True), 1):
            copy.write_row((n, query, json.dumps(vector.tolist())))
    for number, space in enumerate(SPACES):
        key = db.mind.register_agent("load", space=space) if number % 2 else None
        conn.execute("insert into benchmark_load.space values (%s, %s, %s)", [number, space, key])
        memory_count = SMALL_SIZE if number else size
        for first in range(1, memory_count, 1000):
            bounds = [number, first, min(first + 999, memory_count)]
            conn.execute("select benchmark_load.store(%s::int, %s::int, %s::int)", bounds)
    db.mind.maintain()
    db.vacuum()
    yield
    clear()


@contextmanager
def run_maintenance(db: database.Database, pause: float) -> Iterator[list[pgmind.Task]]:
    """Runs `maintain` again and again, and collects what it did."""
    tasks: list[pgmind.Task] = []
    ended = threading.Event()

    def maintain_until_stopped() -> None:
        with pgmind.connect(db.dsn) as mind:
            while not ended.wait(pause):
                tasks.extend(mind.maintain())

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(maintain_until_stopped)
        try:
            yield tasks
        finally:
            ended.set()
            set_classification(db, is_enabled=False)  # or `maintain` would finish the backlog first
        running.result()


def run_load(bench: Pgbench, conn: Connection, seconds: int, step: int) -> tuple[list[Call], list[Sample]]:
    samples = [Sample.take(conn)]
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(bench.run, WEIGHTS, CLIENTS, seconds)
        for elapsed in range(step, seconds + 1, step):
            time.sleep(max(samples[0].at + elapsed - time.time(), 0))
            samples.append(Sample.take(conn))
        return running.result(), samples


LATENCIES = ["calls a second", "recall p50", "p95", "store p50", "p95", "forget p50", "p95"]
LATENCIES += ["edit p50", "p95", "context p50", "p95"]


def summarize_latencies(calls: Sequence[Call], seconds: float) -> list[float]:
    taken = defaultdict(list)
    for call in calls:
        taken["store" if call.script == "chorus" else call.script].append(call.milliseconds)
    methods = ("recall", "store", "forget", "edit", "context")
    figures = [np.percentile(taken[method] or [np.nan], [50, 95]) for method in methods]
    return [len(calls) / seconds, *(float(figure) for pair in figures for figure in pair)]


def report(calls: Sequence[Call], samples: Sequence[Sample]) -> None:
    def format_minute(sample: Sample) -> str:
        return f"{round((sample.at - samples[0].at) / 60, 1):g}"

    def format_megabytes(sample: Sample, names: Sequence[str]) -> str:
        return " + ".join(f"{sum(sample.tables[name][part] for name in names) / 1e6:.1f}" for part in (0, 1))

    rows = []
    for before, after in pairwise(samples):
        during = [call for call in calls if before.at < call.ended <= after.at]
        rows.append(
            [format_minute(after), f"{after.live:,}", *summarize_latencies(during, after.at - before.at)]
        )
    print_table(f"{CLIENTS} clients, ms", ["minute", "live memories", *LATENCIES], rows)

    names = [*TABLES, "_audit"]
    others = [name for name in samples[0].tables if name != "_audit"]
    sizes = [
        [format_minute(s), *(format_megabytes(s, [name]) for name in names), format_megabytes(s, others)]
        for s in samples
    ]
    vacuums = [samples[-1].tables[name][2] - samples[0].tables[name][2] for name in names]
    header = ["minute", *(f"`{name}`" for name in names), "all but the audit log"]
    print_table("Rows + indexes, MB", header, [*sizes, ["autovacuums", *map(str, vacuums), ""]])


def wait_for_classifier(conn: Connection) -> None:
    """Returns once the first batch of pairs is classified, so that loading the model is not timed."""
    deadline = time.monotonic() + CLASSIFIER_TIMEOUT_SECONDS
    while conn.execute(_CLASSIFIED_PAIRS).fetchall() == [(0,)]:
        if time.monotonic() > deadline:
            raise TimeoutError(f"no pair was classified in {CLASSIFIER_TIMEOUT_SECONDS} seconds")
        time.sleep(0.1)


def report_classifier_effect(db: database.Database, conn: Connection, bench: Pgbench, seconds: int) -> None:
    """Compares one client's recalls with the classifier idle and busy, in alternating runs."""
    latencies: dict[bool, list[float]] = {False: [], True: []}
    pair_counts = Counter[bool]()
    for is_enabled in (False, True) * CLASSIFIER_ROUNDS:
        set_classification(db, is_enabled=is_enabled)
        if not is_enabled:
            db.mind.maintain()  # waits for the batch that is being classified
            # Every memory is then classified again.
            for table in ("_inferred_update", "_update_candidate", "_update_feed"):
                conn.execute(t"delete from pgmind.{table:i} where space = any({SPACES})")
        else:
            wait_for_classifier(conn)
        ((count_before,),) = conn.execute(_CLASSIFIED_PAIRS)
        latencies[is_enabled] += (call.milliseconds for call in bench.run_warm({"recall": 1}, 1, seconds))
        ((count_after,),) = conn.execute(_CLASSIFIED_PAIRS)
        pair_counts[is_enabled] += count_after - count_before
    idle, busy = (np.percentile(latencies[is_enabled], [50, 95]).tolist() for is_enabled in (False, True))
    rows: list[list[object]] = [
        ["idle", *idle, pair_counts[False]],
        ["busy", *busy, pair_counts[True]],
        ["ratio", *(f"{with_it / without:.2f}x" for with_it, without in zip(busy, idle, strict=True)), ""],
    ]
    print_table("Recall beside the classifier, ms", ["classifier", "p50", "p95", "pairs classified"], rows)


def measure(db: database.Database, conn: Connection, bench: Pgbench, options: argparse.Namespace) -> bool:
    """Prints the tables, and returns whether the run had no fault."""
    ((earlier_deadlocks,),) = conn.execute(_DEADLOCKS)
    with run_maintenance(db, options.maintain_seconds) as tasks:
        set_classification(db, is_enabled=True)
        calls, samples = run_load(bench, conn, round(60 * options.minutes), options.step)
        report(calls, samples)
        if seconds := options.throughput_seconds:
            rows = [
                [count, *summarize_latencies(bench.run_warm(WEIGHTS, count, seconds), seconds)]
                for count in (1, 2, CLIENTS)
            ]
            print_table("Throughput, and ms a call", ["clients", *LATENCIES], rows)
        problems = [problem for space in SPACES for problem in db.mind.check(space=space)]
        if options.classifier_seconds:  # after the check, as it deletes the classifier's results
            report_classifier_effect(db, conn, bench, options.classifier_seconds)

    errors = bench.errors + [
        f"{task.task}: {task.detail}" for task in tasks if task.detail.keys() & {"error", "unavailable"}
    ]
    ((deadlocks,),) = conn.execute(_DEADLOCKS)
    duplicates = Sample.take(conn).duplicates.union(*(sample.duplicates for sample in samples))
    faults = {
        "errors": len(errors),
        "deadlocks": deadlocks - earlier_deadlocks,
        "duplicates": len(duplicates),
        "problems that `check` finds": sum(problem.problems for problem in problems),
    }
    done = [f"{len(calls):,}", f"{len(tasks):,}"]
    print_table("Outcome", ["calls", "`maintain` tasks", *faults], [[*done, *faults.values()]])
    for fault, count in Counter(map(str, [*errors, *duplicates, *problems])).items():
        print(f"{count} of: {fault}", file=sys.stderr)
    return not any(faults.values())


def main() -> None:
    arguments = build_parser(__doc__)
    database.add_options(arguments)
    arguments.add_argument("--minutes", type=float, default=10)
    arguments.add_argument("--size", type=int, default=5_000, help="live memories in the large space")
    arguments.add_argument("--step", type=int, default=60, help="seconds from one row of figures to the next")
    arguments.add_argument("--maintain-seconds", type=float, default=1, help="the pause between rounds")
    arguments.add_argument("--throughput-seconds", type=int, default=20, help="for each number of clients")
    arguments.add_argument("--classifier-seconds", type=int, default=8, help="for each run of recalls alone")
    options = arguments.parse_args()
    sentences = public.load_sentences(options.data)
    if not SMALL_SIZE <= options.size <= len(sentences.memories) // POOL:
        arguments.error(f"--size must be from {SMALL_SIZE} to {len(sentences.memories) // POOL:,}")

    with ExitStack() as stack:
        # Sizes are to be those of new tables, so an embedded server is used only once.
        homes = stack.enter_context(ExitStack())
        db = stack.enter_context(database.connect(options, f"-load-{time.time_ns()}"))
        if db.home:
            homes.callback(shutil.rmtree, db.home)
        program = shutil.which("pgbench", path=Server(db.home).bin if db.home else None)
        if program is None:
            arguments.error("pgbench is not on PATH")
        if db.home:  # as its worker does; otherwise the runner of `maintain` classifies
            location = Server(db.home).publish_model(fetch_classifier())
            db.mind.sql("select pgmind.register_classifier(%s)", [str(location)])
        print(db.describe(), end="\n\n", flush=True)
        conn = stack.enter_context(psycopg.connect(db.dsn, autocommit=True))
        with fill_spaces(db, conn, sentences, options.size):
            variables = {
                "large_percent": LARGE_PERCENT,
                "large_pool": POOL * options.size,
                "small_spaces": SMALL_SPACES,
                "small_pool": POOL * SMALL_SIZE,
                "questions": len(sentences.queries),
                "records": RECORDS,
            }
            bench = Pgbench(program, db.dsn, SCRIPTS, variables)
            is_successful = measure(db, conn, bench, options)
    sys.exit(not is_successful)


if __name__ == "__main__":
    main()
