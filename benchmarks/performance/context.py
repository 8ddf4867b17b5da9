"""The backend CPU time of build_context in a large space, beside that of recall.

It shares the space and the server of the filters benchmark.
"""

from collections.abc import Callable
from functools import partial
from itertools import cycle

import psycopg

import pgmind
from benchmarks.datasets import public
from benchmarks.performance.filters import GroupedMemories
from benchmarks.performance.many_spaces import measure_backend_cpu
from benchmarks.support import bulk_load, database
from benchmarks.support.common import build_parser, print_table

CALL_COUNT = 50


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--size", type=int, default=100_000, help="memories, a multiple of 10,000")
    parser.set_defaults(dsn=None, model=None, reload=False)
    options = parser.parse_args()
    sentences = public.load_sentences(options.data)
    space = f"benchmark/filters/{options.size}"
    with database.connect(options, f"-filters-{options.size}") as db:
        db.mind.configure("infer_updates", "false", space=space)
        db.mind.configure("retag_interval_hours", "0", space=space)
        bulk_load.fill(
            db, space, GroupedMemories(sentences.memories[: options.size], db.vectors), options.size
        )
        db.warm_up()
        print(db.describe(), end="\n\n")
        with psycopg.connect(db.dsn, autocommit=True) as connection, pgmind.connect(connection) as mind:
            build_context = partial(mind.build_context, space=space, reinforce=False)
            calls: dict[str, Callable[[str], object]] = {
                "recall": partial(mind.recall, space=space, reinforce=False),
                "build_context": build_context,
                "only the section recalled": partial(build_context, sections=["recalled"], max_tokens=400),
                "with a filter that matches 2%": partial(build_context, tags=["2%"]),
                "briefing": lambda _: build_context(),
            }

            def measure_call(call: Callable[[str], object]) -> float:
                queries = cycle(sentences.queries)
                return measure_backend_cpu(connection, lambda: call(next(queries)), CALL_COUNT)

            print_table(
                f"Backend CPU milliseconds among {options.size:,} memories, text in",
                ["call", "mean"],
                ([name, measure_call(call)] for name, call in calls.items()),
            )


if __name__ == "__main__":
    main()
