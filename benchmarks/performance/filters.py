"""The cost of each filter at three selectivities, relative to no filter, and of deep list pages."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from statistics import median
from typing import Any

import pgmind
from benchmarks.datasets import public, synthetic
from benchmarks.performance.speed import TOP_K, time_interleaved
from benchmarks.support import bulk_load, database
from benchmarks.support.common import build_parser, print_table

# Memories fall into disjoint groups by their index modulo 1,000. Each group has a value of each field.
GROUP_SIZES = {"0.1%": 1, "2%": 20, "50%": 500}
GROUP_BY_REMAINDER = [name for name, size in GROUP_SIZES.items() for _ in range(size)]
GROUP_BY_REMAINDER += ["other"] * (1000 - len(GROUP_BY_REMAINDER))
GROUPS = [*GROUP_SIZES, "other"]
CATEGORIES = dict(zip(GROUPS, ("failure", "assumption", "strategy", "fact"), strict=True))
WARM_UP_COUNT = 8
PAGE_SIZE = 100


class GroupedMemories(synthetic.Memories):
    def between(self, start: int, stop: int) -> Iterator[dict[str, Any]]:
        for index, item in enumerate(super().between(start, stop), start):
            group = GROUP_BY_REMAINDER[index * 7919 % 1000]  # a prime spreads each group over the ids
            yield item | {
                "tags": [group],
                "category": CATEGORIES[group],
                "thread": group,
                "speaker": f"speaker{GROUPS.index(group)}",
                "source": group,
                "metadata": {"group": group, "priority": GROUPS.index(group), "number": index},
                "created_at": synthetic.END - timedelta(minutes=1_000_000 - index),
            }


def build_filters(group: str, size: int) -> dict[str, dict[str, Any]]:
    """For each kind of filter, the arguments that match about the group's share of `size` memories."""
    priority = GROUPS.index(group)
    age = timedelta(minutes=1_000_000 - size + size * GROUP_SIZES[group] // 1000)
    return {
        "tags": {"tags": [group]},
        "any_tags": {"any_tags": [group, "unused"]},
        "exclude_tags": {"exclude_tags": [other for other in GROUPS if other != group]},
        "category": {"category": CATEGORIES[group]},
        "since": {"since": synthetic.END - age},
        "thread": {"thread": group},
        "speaker": {"speaker": f"speaker{priority}"},
        "source": {"source": group},
        "metadata": {"metadata": {"group": group}},
        "metadata_path, equality": {"metadata_path": f"$.priority == {priority}"},
        "metadata_path, range": {"metadata_path": f"$.priority >= {priority} && $.priority < {priority + 1}"},
    }


def time_filters(mind: pgmind.Mind, size: int, queries: list[str]) -> list[list[object]]:
    def recall(query: str, **filters: Any) -> None:
        assert len(mind.recall(query, top_k=TOP_K, reinforce=False, **filters)) == TOP_K

    rows: dict[str, list[object]] = {}
    for group in GROUP_SIZES:
        calls: dict[str, Callable[[str], object]] = {"none": recall}
        calls |= {kind: partial(recall, **filters) for kind, filters in build_filters(group, size).items()}
        times = time_interleaved(calls, queries, warm_up=WARM_UP_COUNT)
        for kind, durations in times.items():
            ratio = median(durations) / median(times["none"])
            rows.setdefault(kind, [kind]).append(f"{median(durations):.1f} ({ratio:.1f}x)")
    return list(rows.values())


def time_pages(mind: pgmind.Mind) -> list[list[object]]:
    ids = [
        row["id"]
        for row in mind.sql("select id from pgmind.memories where space = %s order by id desc", [mind.space])
    ]

    def list_page(after_id: int, _: object) -> None:
        mind.list_memories(top_k=PAGE_SIZE, after_id=after_id)

    depths = [0, len(ids) // 2, len(ids) - PAGE_SIZE - 1]
    calls: dict[str, Callable[[int], object]] = {
        f"{depth:,}": partial(list_page, ids[depth]) for depth in depths
    }
    times = time_interleaved(calls, range(4 * WARM_UP_COUNT), warm_up=WARM_UP_COUNT)
    return [[depth, median(durations)] for depth, durations in times.items()]


def main() -> None:
    parser = build_parser(__doc__)
    database.add_options(parser)
    parser.add_argument("--size", type=int, default=100_000, help="memories, a multiple of 10,000")
    parser.add_argument("--queries", type=int, default=60, help="queries for each filter and selectivity")
    options = parser.parse_args()
    sentences = public.load_sentences(options.data)
    with database.connect(options, f"-filters-{options.size}") as db:
        mind = db.mind.using(space=f"benchmark/filters/{options.size}")
        mind.configure("infer_updates", "false", space=mind.space)
        mind.configure("retag_interval_hours", "0", space=mind.space)
        memories = GroupedMemories(sentences.memories[: options.size], db.vectors)
        bulk_load.fill(db, f"benchmark/filters/{options.size}", memories, options.size)
        db.warm_up()
        print(db.describe(), end="\n\n")
        print_table(
            f"Recall under a filter among {options.size:,} memories: median ms, text in",
            ["filter", *GROUP_SIZES],
            time_filters(mind, options.size, sentences.queries[: options.queries + WARM_UP_COUNT]),
        )
        print_table(f"A page of {PAGE_SIZE} from list_memories", ["depth", "median ms"], time_pages(mind))


if __name__ == "__main__":
    main()
