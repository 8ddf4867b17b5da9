"""How fast pgmind recalls and stores beside Compartment, on the same sentences, interleaved in one run."""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, Self
from unittest.mock import patch

import numpy as np

import pgmind
from benchmarks.datasets import public
from benchmarks.datasets.public import Document, Question, Sentences
from benchmarks.peers import compartment
from benchmarks.support import database
from benchmarks.support.common import SOURCE, add_sizes, build_parser, compute_fingerprint, print_table
from pgmind.embedding.embedder import Vectors

Results = Iterator[tuple[str, list[object]]]  # rows, each with the key of its table

TOP_K = 10
WARM_UP = 10
CALLS_PER_TURN = 20  # calls in a row before the next candidate's turn
SETTLE_SECONDS = 0.1  # lets the last candidate's threads stop spinning
COMMANDS = 9
COMMAND_WARM_UP = 2
BATCHES = 2
ENCYCLOPEDIA_SIZE = 5_000


def time_interleaved[T](
    candidates: Mapping[str, Callable[[T], object]],
    inputs: Sequence[T],
    *,
    warm_up: int,
    turn: int = CALLS_PER_TURN,
) -> dict[str, list[float]]:
    """Each candidate's milliseconds on every input after the warm-up. The order rotates."""
    times: dict[str, list[float]] = {name: [] for name in candidates}
    order = list(candidates)
    for start in range(0, len(inputs), turn):
        for name in order:
            time.sleep(SETTLE_SECONDS)
            for value in inputs[start : start + turn]:
                started = time.perf_counter()
                candidates[name](value)
                times[name].append(1000 * (time.perf_counter() - started))
        order.append(order.pop(0))
    return {name: durations[warm_up:] for name, durations in times.items()}


def format_comparison(pgmind_times: Sequence[float], peer_times: Sequence[float]) -> list[object]:
    """Both p50s and p95s, and how many times longer the other's p50 is."""
    figures = [np.percentile(times, [50, 95]) for times in (pgmind_times, peer_times)]
    return [*(f"{ms:.2f}" for pair in figures for ms in pair), f"{figures[1][0] / figures[0][0]:.2f}x"]


def load(db: database.Database, space: str, texts: Sequence[str], size: int) -> None:
    """Fill the space with `size` live memories, making up for sentences that pgmind takes for duplicates."""
    if not db.reuse_space(space):
        used = 0
        while (missing_count := size - db.count(space)) and used < len(texts):
            db.load(space, [Document(text) for text in texts[used : used + missing_count]])
            used += missing_count
    db.mind.configure("infer_updates", "false", space=space)  # classifying a large space would take hours
    db.warm_up()  # on a rerun too, which follows a thousand stores and forgets


@dataclass
class Comparison:
    """pgmind and the peer, holding the same number of memories."""

    db: database.Database
    space: str
    vault: compartment.Vault
    queries: Sequence[str]

    def recall(self, query: str, mind: pgmind.Mind | None = None, **options: Any) -> list[int]:
        hits = (mind or self.db.mind).recall(query, space=self.space, top_k=TOP_K, reinforce=False, **options)
        return [hit.id for hit in hits]

    def time_recall(self, *, vector_given: bool) -> dict[str, list[float]]:
        vectors = dict(zip(self.queries, self.db.vectors.queries(self.queries), strict=True))
        given = vectors if vector_given else {}
        with (
            self.db.log_in_agent(self.space) as agent,
            compartment.precompute_query_vectors(self.vault, list(given)),
        ):
            candidates: dict[str, Callable[[str], object]] = {
                "pgmind": lambda query: self.recall(query, embedding=given.get(query)),
                "peer": lambda query: compartment.search(self.vault, query, TOP_K),
                "agent": lambda query: self.recall(query, agent, embedding=given.get(query)),
            }
            return time_interleaved(candidates, self.queries, warm_up=WARM_UP)

    def measure_agreement(self) -> float:
        """The percentage of the exhaustive top 10 that the usual top 10 holds."""
        asked = list(zip(self.queries, self.db.vectors.queries(self.queries), strict=True))[WARM_UP:]
        usual = [set(self.recall(query, embedding=vector)) for query, vector in asked]
        with self.db.override_settings([self.space], {"exhaustive": "true"}):
            exact = [set(self.recall(query, embedding=vector)) for query, vector in asked]
        return 100 * fmean(len(a & b) / len(b) for a, b in zip(usual, exact, strict=True))

    def measure_recall(self) -> Results:
        yield "held", [f"{self.db.count(self.space):,}", f"{self.vault.status()['records']:,}"]
        for table, label in (("text", "text in"), ("vector", "vector given")):
            times = self.time_recall(vector_given=table == "vector")
            yield table, format_comparison(times["pgmind"], times["peer"])
            yield "key", [label, *format_comparison(times["pgmind"], times["agent"])]
        yield "agreement", [self.measure_agreement()]

    def time_stores(self, singles: Sequence[str], batches: Sequence[Sequence[str]]) -> Results:
        """Store singly, then in batches, each committed and with its embedding, and undo it all."""
        mind, stored = self.db.mind, []

        def store_many(texts: Sequence[str]) -> None:
            items = [{"content": text, "source": SOURCE} for text in texts]
            stored.extend(mind.store_many(items, space=self.space))

        one: dict[str, Callable[[str], object]] = {
            "pgmind": lambda text: stored.append(mind.store(text, source=SOURCE, space=self.space)),
            "peer": lambda text: compartment.store(self.vault, text),
        }
        many: dict[str, Callable[[Sequence[str]], object]] = {
            "pgmind": store_many,
            "peer": lambda texts: compartment.store_many(self.vault, texts),
        }
        try:
            singly = time_interleaved(one, singles, warm_up=WARM_UP)
            batched = time_interleaved(many, batches, warm_up=0, turn=1)
        finally:
            self.db.undo_stores(self.space, stored)
        pgmind_times, peer_times = (sum(batched[name]) / sum(map(len, batches)) for name in many)
        yield "store", format_comparison(singly["pgmind"], singly["peer"])
        yield "batch", [f"{pgmind_times:.2f}", f"{peer_times:.2f}", f"{peer_times / pgmind_times:.2f}x"]


def time_commands(db: database.Database, space: str, vault: Path, queries: Sequence[str]) -> Results:
    """Whole processes. Each side has the background process that its first command leaves behind."""

    def recall(where: Sequence[str], query: str) -> None:
        options = [*where, "--space", space, "--top-k", str(TOP_K), "--no-reinforce"]
        command = [sys.executable, "-m", "pgmind", "recall", *options, "--", query]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    routes: dict[str, list[str]] = {"embedded": []} if db.home else {}
    routes["with a DSN"] = ["--dsn", db.dsn]
    pgmind_times: dict[str, Callable[[str], object]] = {
        name: partial(recall, where) for name, where in routes.items()
    }
    unset = ("PGMIND_DSN", "PGMIND_KEY", "PGMIND_STANDBY_SECONDS", "PYTHONDONTWRITEBYTECODE")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    # Both run from bytecode, as pip leaves them, however they were installed here.
    environment |= {
        "PYTHONPYCACHEPREFIX": str(vault.with_name("bytecode")),
        "PGMIND_HOME": str(db.home or ""),
    }
    with patch.dict(os.environ, environment, clear=True), compartment.open_cli(vault) as run_compartment:
        candidates = pgmind_times | {"peer": partial(run_compartment, "search", "--top-k", str(TOP_K), "--")}
        times = time_interleaved(
            candidates, queries[: COMMAND_WARM_UP + COMMANDS], warm_up=COMMAND_WARM_UP, turn=1
        )
    for route in routes:
        yield "command", [route, *format_comparison(times[route], times["peer"])]


def measure_encyclopedia(db: database.Database, options: argparse.Namespace) -> Results:
    """Long questions with many names, which make recall follow the graph."""
    sentences = public.load_encyclopedia_sentences(options.data)
    space = f"benchmark/speed/encyclopedia/{compute_fingerprint(sentences.memories)}"
    load(db, space, sentences.memories, ENCYCLOPEDIA_SIZE)
    cached_vault = compartment.get_cached_vault(options.cache, sentences.memories, ENCYCLOPEDIA_SIZE)
    with tempfile.TemporaryDirectory() as directory:
        vault = compartment.open_vault(Path(shutil.copy(cached_vault, directory)))
        yield from Comparison(db, space, vault, sentences.queries[: WARM_UP + options.calls]).measure_recall()


def measure_conversation(db: database.Database, options: argparse.Namespace) -> Results:
    """One LoCoMo conversation with default settings, so maintenance has inferred its updates."""
    corpus = public.load_locomo(options.data)[0]
    space = f"benchmark/speed/conversation/{compute_fingerprint(d.content for d in corpus.documents)}"
    if not db.reuse_space(space):
        db.load(space, corpus.documents)
    db.warm_up()
    questions = corpus.questions[: WARM_UP + options.calls]
    asked = list(zip(questions, db.vectors.queries([question.text for question in questions]), strict=True))

    def recall(pair: tuple[Question, Vectors], *, reinforce: bool) -> None:
        question, vector = pair
        db.mind.recall(
            question.text,
            space=space,
            top_k=TOP_K,
            asked_at=question.asked_at,
            embedding=vector,
            reinforce=reinforce,
        )

    candidates = {
        name: partial(recall, reinforce=name == "reinforcing") for name in ("reading", "reinforcing")
    }
    times = time_interleaved(candidates, asked, warm_up=WARM_UP)
    yield "conversation", format_comparison(times["reading"], times["reinforcing"])[:-1]


BESIDE_PEER = ["pgmind p50", "p95", "Compartment p50", "p95", "pgmind is faster by"]
TABLES = {
    "held": ("Live memories", ["pgmind", "Compartment"]),
    "text": ("Recall, text in, ms", BESIDE_PEER),
    "vector": ("Recall, vector given, ms", BESIDE_PEER),
    "conversation": (
        "Recall in a threaded conversation, vector given, ms",
        ["p50", "p95", "with `reinforce` p50", "p95"],
    ),
    "key": ("Recall with an agent's key, ms", ["", "no key p50", "p95", "key p50", "p95", "a key takes"]),
    "agreement": ("Agreement with exhaustive scoring", ["top 10, %"]),
    "store": ("Store singly, embedding included, ms", BESIDE_PEER),
    "batch": (
        "Store in batches, embedding included, ms a memory",
        ["pgmind", "Compartment", BESIDE_PEER[-1]],
    ),
    "command": ("`pgmind recall` and `compartment search`, whole process, ms", ["", *BESIDE_PEER]),
}


@dataclass(frozen=True)
class Workload:
    memories: Sequence[str]
    queries: Sequence[str]
    singles: Sequence[str]
    batches: Sequence[Sequence[str]]

    @classmethod
    def split(cls, sentences: Sentences, calls: int, batch: int) -> Self:
        """The timed stores take sentences from the end of the list, which neither system holds."""
        spare = filter(compartment.accepts, reversed(sentences.memories))
        singles = list(itertools.islice(spare, WARM_UP + calls))
        batches = [list(itertools.islice(spare, batch)) for _ in range(BATCHES)]
        memories = sentences.memories[: sentences.memories.index(batches[-1][-1])]
        return cls(memories, sentences.queries[: WARM_UP + calls], singles, batches)


def measure(
    db: database.Database, space: str, cached_vault: Path, work: Workload, *, commands: bool
) -> Results:
    with tempfile.TemporaryDirectory() as directory:
        vault = Path(shutil.copy(cached_vault, directory))
        if commands:
            yield from time_commands(db, space, vault, work.queries)
        comparison = Comparison(db, space, compartment.open_vault(vault), work.queries)
        yield from comparison.measure_recall()
        yield from comparison.time_stores(work.singles, work.batches)


def main() -> None:
    arguments = build_parser(__doc__)
    database.add_options(arguments)
    add_sizes(arguments)
    arguments.add_argument("--calls", type=int, default=100, help="timed recalls, and single stores")
    arguments.add_argument("--batch", type=int, default=500, help="memories in a batch")
    arguments.add_argument(
        "--command-limit",
        type=int,
        default=10_000,
        help="the largest size at which to time commands: from 20,000, the peer's each rebuild its index",
    )
    for name, description in (
        ("encyclopedia", "HotpotQA's sentences"),
        ("conversation", "a LoCoMo conversation"),
    ):
        arguments.add_argument(
            f"--{name}",
            action=argparse.BooleanOptionalAction,
            default=True,
            help=f"time recall on {description}",
        )
    options = arguments.parse_args()
    sentences = public.load_sentences(options.data)
    work = Workload.split(sentences, options.calls, options.batch)
    if max(options.sizes) > len(work.memories):
        arguments.error(f"the data has sentences for at most {len(work.memories):,} memories")
    sizes, corpus = sorted(options.sizes), compute_fingerprint(sentences.memories)
    spaces = {size: f"benchmark/speed/{size}/{corpus}" for size in sizes}
    vaults = {size: compartment.get_cached_vault(options.cache, sentences.memories, size) for size in sizes}
    rows: dict[str, list[list[object]]] = {table: [] for table in TABLES}

    def add_rows(label: str, results: Results) -> None:
        for table, row in results:
            rows[table].append([label, *row])
            print(f"{TABLES[table][0]}:", label, *row, file=sys.stderr)

    for size in sizes:
        with database.connect(options, f"-{size}") as db:  # a database a size, as the peer has a vault
            if size == sizes[0]:
                print(db.describe(), compartment.describe(), end="\n\n", flush=True)
            load(db, spaces[size], work.memories, size)
            commands = size <= options.command_limit
            add_rows(f"{size:,}", measure(db, spaces[size], vaults[size], work, commands=commands))
    if options.encyclopedia:
        with database.connect(options, "-encyclopedia") as db:
            add_rows(f"{ENCYCLOPEDIA_SIZE:,} of HotpotQA", measure_encyclopedia(db, options))
    if options.conversation:
        with database.connect(options, "-conversation") as db:
            add_rows("LoCoMo", measure_conversation(db, options))
    for table, (title, header) in TABLES.items():
        if rows[table]:
            print_table(title, ["memories", *header], rows[table])


if __name__ == "__main__":
    main()
