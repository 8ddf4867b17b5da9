"""Time and peak memory of `pgmind import` and `pgmind export` as whole processes, on synthetic text."""

import argparse
import json
import os
import random
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pgmind
from benchmarks.support.common import print_table

SPACE = "benchmark/transfer"
WORDS = "oven rye van till flour rota invoice lease mixer yeast crate ledger awning scale apron menu"
MEGABYTE = 1e6 if sys.platform == "darwin" else 1e3  # in ru_maxrss's unit


def write_samples(directory: Path, size: int) -> list[Path]:
    rng = random.Random(0)
    texts = [f"Order {n} covers the {' and the '.join(rng.sample(WORDS.split(), 4))}" for n in range(size)]
    vault = {"namespace": "main", "provenance": {}, "created": 1772400000}
    files = {
        "table.csv": ["content", *texts],
        "lines.txt": texts,
        "list.md": [f"- {text}" for text in texts],
        "chat.jsonl": [json.dumps({"role": "user", "content": text}) for text in texts],
        "compartment.jsonl": [json.dumps({"text": f"{text} [till, 2026-03-01]", **vault}) for text in texts],
    }
    for name, lines in files.items():
        (directory / name).write_text("\n".join(lines))
    with closing(sqlite3.connect(directory / "yourmemory.db")) as store, store:
        store.execute("create table memories (id, user_id, content, recall_count, created_at)")
        store.executemany("insert into memories values (?, 'u', ?, 1, '2026-03-01')", enumerate(texts))
    return [directory / name for name in (*files, "yourmemory.db")]


def measure(dsn: str, *arguments: object) -> tuple[float, float]:
    command = [sys.executable, "-m", "pgmind", "--dsn", dsn, "--space", SPACE, *map(str, arguments)]
    start = time.perf_counter()
    pid = os.posix_spawn(sys.executable, command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
    _, status, usage = os.wait4(pid, 0)
    if status:
        sys.exit(f"pgmind {arguments[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / MEGABYTE


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--dsn", required=True, help="a database with pgmind installed")
    options.add_argument("--sizes", type=int, nargs="+", default=[100, 10_000])
    given = options.parse_args()
    rows = []
    with pgmind.connect(given.dsn) as mind:
        for size in given.sizes:
            with tempfile.TemporaryDirectory() as directory:
                plain, vectors, graph = (
                    Path(directory, n) for n in ("own.jsonl", "vectors.jsonl", "own.graphml")
                )
                samples = write_samples(Path(directory), size)
                for path in (*samples, plain, vectors):
                    mind.forget_space(SPACE)
                    rows.append((f"import {path.name}", size, *measure(given.dsn, "import", path)))
                    if path == samples[0]:
                        rows.append(("the same again", size, *measure(given.dsn, "import", path)))
                        for file, flags in {plain: [], vectors: ["--embeddings"], graph: []}.items():
                            rows.append(
                                (f"export {file.name}", size, *measure(given.dsn, "export", file, *flags))
                            )
        mind.forget_space(SPACE)
    print_table("Import and export", ("command", "memories", "seconds", "client's peak MB"), rows)


if __name__ == "__main__":
    main()
