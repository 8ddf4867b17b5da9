"""The cost of a call among many small spaces, beside its cost in a database with only one.

It reports the CPU time of the Postgres backend, which other load on the machine hardly changes. Each size has
an embedded server of its own, kept in the cache.
"""

import json
import random
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import psutil
import psycopg

import pgmind
from benchmarks.accuracy.changing_facts import DEFAULT_DIRECTORY
from benchmarks.support import bulk_load, database
from benchmarks.support.common import SOURCE, build_parser, print_table, track_progress

MEMORIES_PER_SPACE = 50
COPY_BATCH_SIZE = 500
CALL_COUNT = 200
WRITE_CYCLE_COUNT = 10


def measure_backend_cpu(
    connection: psycopg.Connection[Any], call: Callable[[], object], call_count: int = CALL_COUNT
) -> float:
    """Returns the mean CPU milliseconds that `call` costs the local backend of `connection`."""
    backend = psutil.Process(connection.info.backend_pid)
    for _ in range(call_count // 10):  # the warm-up
        call()
    start = sum(backend.cpu_times()[:2])
    for _ in range(call_count):
        call()
    return 1000 * (sum(backend.cpu_times()[:2]) - start) / call_count


def load_spaces(db: database.Database, spaces: Sequence[str], facts: Sequence[dict[str, Any]]) -> None:
    """Stores and maintains the first space, and copies it to those that an earlier run did not load."""
    db.mind.configure("infer_updates", "false")
    if not db.reuse_space(spaces[0]):
        items = [{"content": fact["content"], "tags": fact["tags"], "source": SOURCE} for fact in facts]
        db.mind.store_many(items, space=spaces[0])
        db.mind.maintain()
    loaded = {row["space"] for row in db.mind.sql("select space from pgmind._space")}
    missing = [space for space in spaces if space not in loaded]
    for start in track_progress(range(0, len(missing), COPY_BATCH_SIZE), "copying spaces"):
        bulk_load.copy(db, spaces[0], missing[start : start + COPY_BATCH_SIZE])
    db.vacuum()
    while db.mind.maintain():
        pass


def measure_calls(
    db: database.Database, spaces: Sequence[str], queries: Sequence[str], contents: Sequence[str]
) -> dict[str, float]:
    """Returns the mean backend CPU milliseconds of each kind of call, each in a space drawn at random."""
    draw = random.Random(0)
    with psycopg.connect(db.dsn, autocommit=True) as connection, pgmind.connect(connection) as mind:
        measure_call = partial(measure_backend_cpu, connection)

        def store_and_roll_back() -> None:
            with connection.transaction(force_rollback=True):
                mind.store(draw.choice(contents), SOURCE, space=draw.choice(spaces))

        def maintain_after_store() -> None:
            space = draw.choice(spaces)
            stored = mind.store(draw.choice(contents), SOURCE, space=space, deduplicate=False)
            connection.execute("select * from pgmind.maintain()")
            mind.forget(stored.id, space=space)

        return {
            "idle maintain": measure_call(lambda: connection.execute("select * from pgmind.maintain()")),
            "recall": measure_call(
                lambda: mind.recall(draw.choice(queries), space=draw.choice(spaces), reinforce=False)
            ),
            "build_context": measure_call(
                lambda: mind.build_context(draw.choice(queries), space=draw.choice(spaces), reinforce=False)
            ),
            "store": measure_call(store_and_roll_back),
            "store, maintain and forget": measure_call(maintain_after_store, WRITE_CYCLE_COUNT),
        }


def main() -> None:
    parser = build_parser(__doc__, requires_data=False)
    parser.add_argument("--spaces", type=int, default=10_000, help="the number of spaces")
    parser.set_defaults(dsn=None, model=None, reload=False)
    options = parser.parse_args()
    scenario = json.loads(min(DEFAULT_DIRECTORY.glob("*.json")).read_text("utf-8"))
    facts = scenario["facts"]
    queries = [question["query"] for question in scenario["questions"]]
    new_contents = [fact["content"] for fact in facts[MEMORIES_PER_SPACE:]]
    costs = []
    for space_count in (1, options.spaces):
        with database.connect(options, f"-spaces-{space_count}") as db:
            spaces = [f"benchmark/customer/{index}" for index in range(space_count)]
            load_spaces(db, spaces, facts[:MEMORIES_PER_SPACE])
            costs.append(measure_calls(db, spaces, queries, new_contents))
            description = db.describe()
    print(description, end="\n\n")
    one, many = costs
    print_table(
        f"Backend CPU milliseconds a call, with {MEMORIES_PER_SPACE} memories a space",
        ["call", "1 space", f"{options.spaces:,} spaces", "ratio"],
        ([name, one[name], many[name], many[name] / one[name]] for name in one),
    )


if __name__ == "__main__":
    main()
