"""Keyword candidates from pg_search beside those from the built-in index, on the server at --dsn."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from statistics import median

import psutil

from benchmarks.accuracy import retrieval
from benchmarks.datasets import public
from benchmarks.performance import speed
from benchmarks.support import database
from benchmarks.support.common import SOURCE, build_parser, compute_fingerprint, print_table
from pgmind.install import pg_search

SOURCES = {"built-in": pg_search.turn_off, "pg_search": pg_search.turn_on}
CALLS = 200
STORES = 100
ROUNDS = 3


def get_backend_clock(db: database.Database) -> Callable[[], float]:
    """The CPU seconds that the connection's backend has used; NaN if the server is on another machine."""
    (row,) = db.mind.sql("select pg_backend_pid() as pid")
    with suppress(psutil.Error):
        if "postgres" in (backend := psutil.Process(row["pid"])).name():
            return lambda: sum(backend.cpu_times()[:2])
    return lambda: float("nan")


def time_calls(clock: Callable[[], float], call: Callable[[int], object], count: int) -> list[float]:
    """The backend's mean CPU, and the median time on the wall, in milliseconds."""
    before, walls = clock(), []
    for n in range(count):
        started = time.perf_counter()
        call(n)
        walls.append(time.perf_counter() - started)
    return [1000 * (clock() - before) / count, 1000 * median(walls)]


def measure_costs(
    db: database.Database, space: str, queries: Sequence[str], spare: Sequence[str]
) -> list[float]:
    """Of a recall and then of a store, each with its vector given."""
    asked, said, clock = db.vectors.queries(queries), db.vectors.passages(spare), get_backend_clock(db)
    stored = []

    def recall(n: int) -> None:
        db.mind.recall(queries[n], space=space, top_k=speed.TOP_K, reinforce=False, embedding=asked[n])

    def store(n: int) -> None:
        stored.append(db.mind.store(spare[n], SOURCE, space=space, embedding=said[n]))

    time_calls(clock, recall, speed.WARM_UP)
    try:
        return time_calls(clock, recall, len(queries)) + time_calls(clock, store, len(spare))
    finally:
        db.undo_stores(space, stored)


def report_speed(db: database.Database, sentences: public.Sentences, size: int) -> None:
    space = f"benchmark/speed/{size}/{compute_fingerprint(sentences.memories)}"
    speed.load(db, space, sentences.memories, size)
    rounds: dict[str, list[list[float]]] = {name: [] for name in SOURCES}
    for _ in range(ROUNDS):
        for name, choose in SOURCES.items():
            choose(db.dsn)
            db.vacuum()
            rounds[name].append(
                measure_costs(db, space, sentences.queries[:CALLS], sentences.memories[-STORES:])
            )
    rows = [[name, *(f"{median(ms):.2f}" for ms in zip(*runs, strict=True))] for name, runs in rounds.items()]
    header = ["candidates", "recall, backend CPU", "p50", "store, backend CPU", "p50"]
    print_table(f"Speed at {size:,} memories, vector given, ms", header, rows)


def report_accuracy(db: database.Database, suites: Sequence[retrieval.LoadedSuite]) -> None:
    rows = []
    for name, choose in SOURCES.items():
        choose(db.dsn)
        rows.append([name, *(score for loaded in suites for score in loaded.scores(loaded.ask()))])
    header = [f"{loaded.suite.title} {metric}" for loaded in suites for metric in loaded.suite.metrics]
    print_table("Accuracy", ["candidates", *header], rows)


def main() -> None:
    arguments = build_parser(__doc__)
    database.add_options(arguments)
    arguments.add_argument("--sets", nargs="*", choices=retrieval.SUITES, default=["locomo", "hotpotqa"])
    arguments.add_argument("--sizes", type=int, nargs="*", default=[10_000], help="memories in the store")
    options = arguments.parse_args()
    if not options.dsn:
        arguments.error("give the --dsn of a server that has pg_search")

    with database.connect(options) as db, ExitStack() as cleanup:
        cleanup.callback(pg_search.turn_on if pg_search.is_on(db.dsn) else pg_search.turn_off, db.dsn)
        pg_search.turn_on(db.dsn)  # fails now, rather than after loading
        (row,) = db.mind.sql("select extversion from pg_extension where extname = 'pg_search'")
        print(db.describe(), f"pg_search {row['extversion']}.", end="\n\n")
        pg_search.turn_off(db.dsn)
        for size in options.sizes:
            report_speed(db, public.load_sentences(options.data), size)
        if suites := {name: retrieval.SUITES[name] for name in options.sets}:
            report_accuracy(
                db,
                [
                    retrieval.LoadedSuite(db, name, suite, suite.read(options.data))
                    for name, suite in suites.items()
                ],
            )


if __name__ == "__main__":
    main()
