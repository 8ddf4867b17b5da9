"""Every method through every interface, in a small space and a large one, and on awkward text."""

import itertools
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from statistics import median
from typing import Any

from benchmarks.datasets import difficult_texts, public
from benchmarks.performance import speed
from benchmarks.support import database
from benchmarks.support.common import SOURCE, build_parser, compute_fingerprint, print_table
from benchmarks.support.interface_adapters import INTERFACES, STORING_METHODS, Arguments, Interface
from pgmind import Stored

Cells = Iterator[tuple[str, str, float]]  # row, column, milliseconds

CALLS = 11
CELL_TIMEOUT_SECONDS = 0.4  # of timed calls in a cell, after which it makes no more
BATCH = 10
THREAD = TAG = "everything"
FIRST_MESSAGE = datetime(2025, 1, 1, tzinfo=UTC)  # long enough ago for all to be dormant

WRITES = (
    "store store_many store_messages update_memory supersede_memory retract_memory link pin restore forget"
)
READS = "recall build_context why_not get history restatements related"
LISTS = "recent list_memories list_inferred_updates forget_matching browse overview"
WHOLE_SPACE = "retag forget_dormant maintain export check"
METHODS = f"{WRITES} {READS} {LISTS} {WHOLE_SPACE} time_window settings status start".split()
FULL_SCAN_METHODS = ("retag", "forget_dormant", "export", "check")  # the interface adds nothing that shows


@dataclass
class Clock:
    """Milliseconds, by what was timed."""

    times: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def __call__[T](self, label: str, action: Callable[[], T]) -> T:
        started = time.perf_counter()
        result = action()
        self.times[label].append(1000 * (time.perf_counter() - started))
        return result

    def rounds(self) -> Iterator[int]:
        """At least two, of which the first is a warm-up, unless that alone is far too slow to repeat."""
        for number in range(1 + CALLS):
            spent = sum(map(sum, self.times.values())) / 1000
            if spent > CELL_TIMEOUT_SECONDS * (5 if number == 1 else len(self.times)) > 0:
                return
            yield number

    def medians(self) -> Iterator[tuple[str, float]]:
        return ((label, median(times[1:] or times)) for label, times in self.times.items())


@dataclass
class Bench:
    db: database.Database
    space: str
    queries: Sequence[str]
    spare: Iterator[str]  # sentences that the space doesn't hold
    key: str | None = None  # of the agent that stores

    @contextmanager
    def undo_afterwards(self) -> Iterator[list[Stored]]:
        """Afterwards, forgets what was put in the list."""
        stored: list[Stored] = []
        try:
            yield stored
        finally:
            self.db.undo_stores(self.space, stored)

    def store(self, stored: list[Stored], content: str, **fields: Any) -> int:
        stored.append(self.db.mind.using(key=self.key).store(content, SOURCE, space=self.space, **fields))
        return stored[-1].id

    def recall(self, query: str, **filters: Any) -> object:
        return self.db.mind.recall(query, space=self.space, top_k=speed.TOP_K, reinforce=False, **filters)

    def new_memory(self, stored: list[Stored]) -> int:
        """One that neither repeats nor replaces another, so that a method may do anything to it."""
        while self.store(stored, next(self.spare)) and stored[-1].action != "new":
            pass
        return stored[-1].id

    def arguments(self, method: str, number: int, stored: list[Stored]) -> Arguments:
        query = self.queries[number]
        match method:
            case "store":
                return {"content": next(self.spare), "source": SOURCE}
            case "store_many":
                return {"items": [self.arguments("store", number, stored) for _ in range(BATCH)]}
            case "store_messages":
                roles = itertools.islice(itertools.cycle(("user", "assistant")), BATCH)
                messages = [{"role": role, "content": next(self.spare)} for role in roles]
                return {"messages": messages, "thread": THREAD, "source": SOURCE}
            case "update_memory":
                return {"id": self.new_memory(stored), "content": next(self.spare), "source": SOURCE}
            case "supersede_memory":
                return {"id": self.new_memory(stored), "replaced_by": self.new_memory(stored)}
            case "recall":
                return {"query": query, "top_k": speed.TOP_K, "reinforce": False}
            case "build_context":
                return {"query": query}
            case "forget_matching":  # a dry run
                self.store(stored, next(self.spare), tags=[TAG], deduplicate=False)
                return {"tags": [TAG]}
            case "why_not":
                return {"query": query, "id": self.new_memory(stored)}
            case "get" | "history" | "restatements" | "related" | "pin" | "forget":
                return {"id": self.new_memory(stored)}
            case "link":
                return {"id": self.new_memory(stored), "other_id": self.new_memory(stored)}
            case "restore" | "retract_memory":
                old = self.new_memory(stored)
                new = self.store(stored, next(self.spare), supersedes=old)
                return {"id": old if method == "restore" else new}
            case "time_window":
                return {"query": query}
            case "browse":
                return {"sort": ("newest", "strongest")[number % 2]}
            case "retag":
                return {"dry_run": True}
        return {}

    def time_method(self, interface: Interface, method: str) -> float:
        clock = Clock()
        for number in clock.rounds():
            with self.undo_afterwards() as stored:
                rows = clock(method, partial(interface.call, method, self.arguments(method, number, stored)))
                if method in STORING_METHODS:
                    stored += [Stored(row["id"], row["action"], []) for row in rows]
        return dict(clock.medians())[method]

    def time_methods(self) -> Cells:
        for name, through in INTERFACES.items():
            with through(self.db, self.space) as interface:
                for method in METHODS:
                    if method in interface.methods and (name == "SQL" or method not in FULL_SCAN_METHODS):
                        yield method, name, replace(self, key=interface.key).time_method(interface, method)

    def time_texts(self, sentences: Sequence[str]) -> Cells:
        for kind, write in difficult_texts.generate_writers(sentences):
            clock = Clock()
            with self.undo_afterwards() as stored:
                for _ in clock.rounds():
                    text = write()
                    clock("store", partial(self.store, stored, text))
                    clock("recall a phrase", partial(self.recall, text[len(text) // 2 :][:30]))
                    clock("recall with all of it", partial(self.recall, text))
                while stored:
                    clock("forget", partial(self.db.undo_stores, self.space, [stored.pop()]))
            yield from ((kind, column, ms) for column, ms in clock.medians())

    def time_thread(self, size: int) -> Cells:
        mind, clock = self.db.mind.using(space=self.space), Clock()

        def store_message(position: float | None, stored: list[Stored]) -> None:
            at = None if position is None else FIRST_MESSAGE + timedelta(minutes=position)
            self.store(stored, next(self.spare), thread=THREAD, tags=[TAG], created_at=at)

        for number in clock.rounds():
            query = self.queries[number]
            with self.undo_afterwards() as stored:
                clock("append a message", partial(store_message, None, stored))
                clock("backfill one near the end", partial(store_message, size - 10.5, stored))
                clock("backfill one at the start", partial(store_message, 0.5, stored))
                clock("forget that one", partial(mind.forget, stored.pop().id))
            clock("recall", partial(self.recall, query))
            clock("recall with the tag", partial(self.recall, query, tags=[TAG]))
            clock("recent of the thread", partial(mind.recent, thread=THREAD, dormant=True))
            clock("recent with the tag", partial(mind.recent, tags=[TAG], dormant=True))
            clock("recent, past dormant messages alone", partial(mind.recent, dormant=False))
            clock("browse the tag", partial(mind.sql, _BROWSE, [self.space, [TAG]]))
        clock("retag, dry run", partial(mind.retag, dry_run=True))
        yield from ((row, "ms", ms) for row, ms in clock.medians())


_BROWSE = "select * from pgmind.browse(%s, tags => %s, sort => 'strongest')"


def load_thread(db: database.Database, space: str, texts: Sequence[str]) -> None:
    if not db.reuse_space(space):
        items = (
            {"content": text, "source": SOURCE, "thread": THREAD, "tags": [TAG], "embedding": windows}
            | {"created_at": FIRST_MESSAGE + timedelta(minutes=n), "speaker": ("Ann", "Bo")[n % 2]}
            for n, (text, windows) in enumerate(zip(texts, db.vectors.passages(texts), strict=True))
        )
        db.mind.store_many(items, space=space)
    db.warm_up()


class Table:
    """Each cell holds a figure for each size."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._cells: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))

    def fill(self, cells: Cells) -> None:
        for row, column, ms in cells:
            self._cells[row][column].append(f"{ms:.1f}" if ms < 10 else f"{ms:,.0f}")
            print(f"{row}, {column}: {ms:.1f}", file=sys.stderr)

    def print(self) -> None:
        columns = list(dict.fromkeys(itertools.chain.from_iterable(self._cells.values())))
        rows = ([row, *(" / ".join(cells[name]) for name in columns)] for row, cells in self._cells.items())
        print_table(self._title, ["", *columns], rows)


def main() -> None:
    arguments = build_parser(__doc__)
    database.add_options(arguments)
    arguments.add_argument("--sizes", type=int, nargs="*", default=[100, 100_000], help="memories in a space")
    arguments.add_argument("--threads", type=int, nargs="*", default=[100, 20_000], help="their messages")
    options = arguments.parse_args()
    sentences = public.load_sentences(options.data)
    corpus, spare = compute_fingerprint(sentences.memories), reversed(sentences.memories)

    def format_sizes(sizes: Sequence[int]) -> str:
        return " / ".join(f"{size:,}" for size in sizes)

    methods = Table(f"Methods: p50 ms at {format_sizes(options.sizes)} memories (batches of {BATCH})")
    texts = Table(f"Awkward text, from Python: p50 ms at {format_sizes(options.sizes)} memories")
    threads = Table(
        f"One thread, with one tag on everything: p50 at {format_sizes(options.threads)} messages"
    )
    for size in options.sizes:
        with database.connect(options, f"-{size}") as db:
            bench = Bench(db, f"benchmark/speed/{size}/{corpus}", sentences.queries, spare)
            speed.load(db, bench.space, sentences.memories, size)
            methods.fill(bench.time_methods())
            texts.fill(bench.time_texts(sentences.memories))
    with database.connect(options, "-threads") as db:
        print(db.describe(), end="\n\n")
        for size in options.threads:
            bench = Bench(db, f"benchmark/thread/{size}/{corpus}", sentences.queries, spare)
            load_thread(db, bench.space, sentences.memories[:size])
            threads.fill(bench.time_thread(size))
    for table in (methods, texts, threads):
        table.print()


if __name__ == "__main__":
    main()
