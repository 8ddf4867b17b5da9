"""The size of each index while a space forgets random memories and stores as many new ones."""

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count, islice

import numpy as np

from benchmarks.datasets import public, synthetic
from benchmarks.support import database
from benchmarks.support.common import build_parser, print_table
from benchmarks.support.database import Database

SPACE = "benchmark/churn"
ROUNDS_PER_TURNOVER = 3  # in one turnover, as many memories are forgotten as the space holds
LISTED_INDEX_COUNT = 12
_INDEX_SIZES = """
    select indexrelname as name, pg_relation_size(indexrelid) as bytes from pg_stat_user_indexes
    where schemaname = 'pgmind' and relname not in ('_audit', '_tombstone')
"""


def run_turnovers(db: Database, memories: synthetic.Memories, size: int) -> Iterator[dict[str, int]]:
    """Yields the indexes' sizes after the first load, and after each turnover.

    Each memory's source is the round in which it is forgotten, drawn so that all ages have the same risk. A
    vacuum after each round stands in for autovacuum, so the result doesn't depend on the machine's speed.
    """
    random = np.random.default_rng(0)
    items = memories.between(0, sys.maxsize)
    missing_count = size
    db.mind.configure("infer_updates", "false", space=SPACE)
    for round_number in count():
        last_rounds = round_number + random.geometric(1 / ROUNDS_PER_TURNOVER, missing_count)
        batch = zip(islice(items, missing_count), last_rounds, strict=True)
        db.mind.store_many((item | {"source": f"round {last}"} for item, last in batch), space=SPACE)
        db.mind.maintain()
        db.vacuum()
        if round_number % ROUNDS_PER_TURNOVER == 0:
            yield {row["name"]: row["bytes"] for row in db.mind.sql(_INDEX_SIZES)}
        missing_count = len(
            db.mind.forget_matching(space=SPACE, source=f"round {round_number + 1}", dry_run=False)
        )


def main() -> None:
    arguments = build_parser(__doc__)
    database.add_options(arguments)
    arguments.add_argument("--size", type=int, default=2_200, help="live memories")
    arguments.add_argument("--turnovers", type=int, default=12)
    options = arguments.parse_args()
    sentences = public.load_sentences(options.data)
    samples = []
    with ExitStack() as homes, database.connect(options, f"-churn-{time.time_ns()}") as db:
        if db.home:
            homes.callback(shutil.rmtree, db.home)
        memories = synthetic.Memories(sentences.memories, db.vectors)
        for sample in islice(run_turnovers(db, memories, options.size), options.turnovers + 1):
            samples.append(sample)
            print(
                f"turnover {len(samples) - 1}: {sum(sample.values()) / 1e6:.2f} MB",
                file=sys.stderr,
                flush=True,
            )
    names = sorted(samples[-1], key=samples[-1].__getitem__, reverse=True)[:LISTED_INDEX_COUNT]
    rows = [[f"`{name}`", *(f"{sample[name] / 1e6:.2f}" for sample in samples)] for name in names]
    rows.append(
        [
            "all but the audit log's and the tombstones'",
            *(f"{sum(sample.values()) / 1e6:.2f}" for sample in samples),
        ]
    )
    print_table("Index size after each turnover, MB", ["index", *map(str, range(len(samples)))], rows)


if __name__ == "__main__":
    main()
