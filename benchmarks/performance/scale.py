"""One space from 10,000 to 1,000,000 synthetic memories, and 10,000 small spaces beside the largest."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

import pgmind
from benchmarks.datasets import public, synthetic
from benchmarks.performance import growth
from benchmarks.performance.speed import TOP_K, WARM_UP, time_interleaved
from benchmarks.support import bulk_load, database
from benchmarks.support.common import build_parser, compute_fingerprint, print_table
from benchmarks.support.database import Database
from pgmind.install import installer, schema

SPACE = "benchmark/scale"
MID_SIZED = "benchmark/mid-sized"
MONTH = {"since": synthetic.END - timedelta(days=30)}

# For each kind of recall: what follows the question, and its other arguments.
KINDS: dict[str, tuple[str, dict[str, Any]]] = {
    "plain": ("", {}),
    "with a key": ("", {}),
    "one tag": ("", {"tags": ["topic-7"]}),
    "one category in ten": ("", {"category": "strategy"}),
    "`since` a month ago": ("", MONTH),
    '"yesterday"': (" yesterday", {}),
    '"last month"': (" last month", {}),
}

Figure = str | list[float]  # formatted, or the milliseconds of each call
Rows = Iterator[tuple[str, Figure]]


def get_small_space_name(number: int) -> str:
    return f"benchmark/small/{number}"


def recall(mind: pgmind.Mind, space: str, kind: str, query: str) -> set[int]:
    suffix, options = KINDS[kind]
    hits = mind.recall(
        query.rstrip("?") + suffix,
        space=space,
        top_k=TOP_K,
        reinforce=False,
        asked_at=synthetic.END,
        **options,
    )
    return {hit.id for hit in hits}


def time_recall(db: Database, kinds: Sequence[str], queries: Sequence[str]) -> Rows:
    with db.log_in_agent(SPACE) as agent:
        for kind in kinds:
            run: Callable[[str], object] = partial(recall, agent if "key" in kind else db.mind, SPACE, kind)
            yield f"recall, {kind}, ms", time_interleaved({kind: run}, queries, warm_up=WARM_UP)[kind]


def recall_exhaustively(db: Database, kind: str, query: str) -> set[int]:
    """Takes many seconds at a million, so the result is cached until the SQL or the memories change."""
    assert db.home is not None
    state = db.mind.sql("select * from pgmind._corpus where space = %s", [SPACE])
    key = compute_fingerprint([schema.build_reapply_script(), repr(state), kind, query])
    cache_path = db.home / "exhaustive" / f"{key}.json"
    if not cache_path.exists():
        with db.override_settings([SPACE], {"exhaustive": "true"}):
            ids = recall(db.mind, SPACE, kind, query)
        cache_path.parent.mkdir(exist_ok=True)
        cache_path.write_text(json.dumps(sorted(ids)))
    return set(json.loads(cache_path.read_text()))


def measure_agreement(db: Database, kinds: Sequence[str], queries: Sequence[str]) -> Rows:
    for kind in (kind for kind in kinds if "key" not in kind):
        shares = []
        for query in queries:
            expected_ids = recall_exhaustively(db, kind, query)
            shares.append(len(recall(db.mind, SPACE, kind, query) & expected_ids) / len(expected_ids))
        yield f"top 10 shared with exhaustive scoring, {kind}", f"{fmean(shares):.1%}"


def add_neighbours(db: Database, memories: synthetic.Memories, spaces: int) -> None:
    """A mid-sized space, and small ones of one block each. Each hundredth is copied to the rest."""
    first = 100_000 * synthetic.BLOCK  # past those of the large space
    if not db.count(MID_SIZED):
        db.mind.store_many(memories.between(first - 10_000, first), space=MID_SIZED)
    for number in range(0, spaces, 100):
        original, *copies = map(get_small_space_name, range(number, min(number + 100, spaces)))
        if not db.count(original):
            start = first + number * synthetic.BLOCK
            db.mind.store_many(memories.between(start, start + synthetic.BLOCK), space=original)
        if copies and not db.count(copies[0]):
            bulk_load.copy(db, original, copies)


def time_neighbours(db: Database, queries: Sequence[str]) -> Rows:
    for name, space in (("100", get_small_space_name(0)), ("10,000", MID_SIZED)):
        times = time_interleaved({name: partial(recall, db.mind, space, "plain")}, queries, warm_up=WARM_UP)
        yield f"recall in a neighbour of {name}, ms", times[name]


def measure(db: Database, options: argparse.Namespace, size: int, sentences: public.Sentences) -> Rows:
    queries = sentences.queries[: WARM_UP + options.calls]
    if "fill" in options.parts or "growth" in options.parts:
        memories = synthetic.Memories(sentences.memories, db.vectors)
    if "fill" in options.parts:
        bulk_load.fill(db, SPACE, memories, size)
        add_neighbours(db, memories, options.spaces if size == max(options.sizes) else 1)
        db.warm_up()
    if "growth" in options.parts:
        yield from growth.measure(db, SPACE, memories)
        db.warm_up()
    if "recall" in options.parts:
        db.prewarm_tables()
        yield from time_recall(db, options.kinds, queries)
        yield from time_neighbours(db, queries)
    if "agreement" in options.parts:
        yield from measure_agreement(db, options.kinds, queries[WARM_UP:][: options.checked])


def format_figure(figure: Figure) -> str:
    return figure if isinstance(figure, str) else "{:.1f} ({:.1f})".format(*np.percentile(figure, [50, 95]))


def format_growth(first: Figure, last: Figure) -> str:
    if isinstance(first, str) or isinstance(last, str):
        return ""
    return f"{np.percentile(last, 95) / np.percentile(first, 95):.1f}x"


def main() -> None:
    parts = ["fill", "growth", "recall", "agreement"]
    arguments = build_parser(__doc__)
    database.add_options(arguments)
    arguments.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    arguments.add_argument("--spaces", type=int, default=10_000, help="small spaces beside the largest")
    arguments.add_argument("--calls", type=int, default=100, help="timed recalls of each kind")
    arguments.add_argument("--checked", type=int, default=20, help="questions that are scored exhaustively")
    arguments.add_argument("--parts", nargs="+", choices=parts, default=parts)
    arguments.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS), help="kinds of recall")
    options = arguments.parse_args()
    if options.dsn:
        arguments.error("--dsn is not supported: this benchmark resets the usage and tags of every space")
    sentences = public.load_sentences(options.data)
    table: dict[str, list[Figure]] = {}
    for size in options.sizes:
        with database.connect(options, f"-scale-{size}") as db:
            installer.upgrade(db.dsn, reapply=True)  # a cached server may have older functions
            db.mind.configure("infer_updates", "false")  # in every space, or warm_up would classify for hours
            for name, figure in measure(db, options, size, sentences):
                table.setdefault(name, []).append(figure)
                print(f"{size:,}: {name}: {format_figure(figure)}", file=sys.stderr, flush=True)
    print_table(
        "Scale: p50 (p95)",
        ["memories", *(f"{size:,}" for size in options.sizes), "p95, last over first"],
        (
            [name, *map(format_figure, figures), format_growth(figures[0], figures[-1])]
            for name, figures in table.items()
        ),
    )


if __name__ == "__main__":
    main()
