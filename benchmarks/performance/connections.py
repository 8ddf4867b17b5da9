"""The server's memory when every connection of a pool embeds text. The server must be local, on Linux."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import fmean, median

import psutil
import psycopg

from benchmarks.datasets import public
from benchmarks.support import database
from benchmarks.support.common import SOURCE, build_parser, print_table

SPACE = "benchmark/connections"
STEPS = {
    "connect": "select",
    "recall": "select * from pgmind.recall('Where did builds run last week?', %(space)s)",
    "store": "select * from pgmind.store('Runner ' || %(n)s || ' builds the docs', %(source)s, %(space)s)",
    "recall 100,000 characters": "select * from pgmind.recall(%(long)s, %(space)s)",
    "store 5,000": "select * from pgmind.store(substr(%(long)s, %(n)s * 1000, 5000), %(source)s, %(space)s)",
}


def read_megabytes(pids: Sequence[int], field: str) -> list[float]:
    """A figure of each process. Pss divides each shared page among those that map it."""
    lines = []
    for pid in pids:
        with suppress(FileNotFoundError, ProcessLookupError):  # autovacuum's workers come and go
            lines += Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return [int(line.split()[1]) / 1024 for line in lines if line.startswith(f"{field}:")]


def list_server_pids(backend_pid: int) -> list[int]:
    """The postmaster and its children, and the model processes, which also run in its data directory."""
    data_directory = Path(f"/proc/{backend_pid}/cwd").stat()
    pids = []
    for pid in psutil.pids():
        with suppress(OSError):
            if os.path.samestat(Path(f"/proc/{pid}/cwd").stat(), data_directory):
                pids.append(pid)
    return pids


def main() -> None:
    arguments = build_parser(__doc__)
    database.add_options(arguments)
    arguments.add_argument("--connections", type=int, default=50)
    options = arguments.parse_args()
    long = " ".join(public.load_sentences(options.data).memories[:3000])[:100_000]
    values = {"space": SPACE, "source": SOURCE, "long": long}
    rows = []
    with database.connect(options, "-connections") as db, ExitStack() as stack:
        if not db.mind.model().in_database:
            arguments.error("this server does not run the model")
        print(db.describe(), end="\n\n")
        stack.callback(db.mind.forget_space, SPACE)
        db.mind.store("Builds run on Buildkite", source=SOURCE, space=SPACE)
        pool = [
            stack.enter_context(psycopg.connect(db.dsn, autocommit=True)) for _ in range(options.connections)
        ]
        backends = [connection.info.backend_pid for connection in pool]
        for step, statement in STEPS.items():
            times = []
            for number, connection in enumerate(pool):
                started = time.perf_counter()
                connection.execute(statement, values | {"n": number})
                times.append(1000 * (time.perf_counter() - started))
            private, total = (
                fmean(read_megabytes(backends, "Anonymous")),
                sum(read_megabytes(list_server_pids(backends[0]), "Pss")),
            )
            rows.append([step, median(times), private, f"{total:,.0f}"])
    header = ["after each has done this too", "first call, ms", "its own MB", "the server's PSS, MB"]
    print_table(f"{options.connections} connections", header, rows)


if __name__ == "__main__":
    main()
