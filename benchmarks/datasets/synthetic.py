"""Any number of memories. Each joins two real ones of one topic, and blends their vectors."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from benchmarks.support.common import SOURCE
from benchmarks.support.vectors import VectorCache

BLOCK = 100  # memories drawn from one seed, so that any stretch can be made without what comes before it
THREAD = 20  # messages
TOPICS = 100
END = datetime(2026, 1, 1, tzinfo=UTC)
SPAN = timedelta(days=730)
CATEGORIES = ("fact",) * 7 + ("strategy", "assumption", "failure")
LONGEST_SENTENCE = 100


class Memories:
    """Dated over two years. Two in five are messages in threads, and one in three has its topic as a tag."""

    def __init__(self, sentences: Sequence[str], cache: VectorCache) -> None:
        self._texts = [text for text in sentences if len(text) <= LONGEST_SENTENCE]
        self._vectors = np.stack([windows[0] for windows in cache.passages(self._texts)])
        centred = self._vectors - self._vectors.mean(axis=0)
        self._topics = (centred @ centred[:TOPICS].T).argmax(axis=1)
        self._members = [np.flatnonzero(self._topics == topic) for topic in range(TOPICS)]

    def between(self, start: int, stop: int) -> Iterator[dict[str, Any]]:
        """The items of `store_many` from one multiple of BLOCK to another."""
        for block in range(start // BLOCK, stop // BLOCK):
            yield from self._generate_block(block)

    def _generate_block(self, block: int) -> Iterator[dict[str, Any]]:
        draw = np.random.default_rng(block)
        firsts = draw.integers(len(self._texts), size=BLOCK)
        topics = self._topics[firsts]
        pairs = np.stack([firsts, [draw.choice(self._members[topic]) for topic in topics]], axis=1)
        lengths = np.array([[len(self._texts[n]) for n in pair] for pair in pairs], np.float32)
        blends = (self._vectors[pairs] * np.sqrt(lengths)[..., None]).sum(axis=1)
        moments = [END - SPAN * share for share in draw.random(BLOCK)]
        for n, (first, second) in enumerate(pairs):
            item = {
                "content": f"{self._texts[first]} {self._texts[second]}",
                "source": SOURCE,
                "embedding": blends[n],
                "created_at": moments[n],
                "category": CATEGORIES[n % len(CATEGORIES)],
                "tags": [f"topic-{topics[n]}"] if n % 3 == 0 else [],
            }
            if n < 2 * THREAD:
                thread, turn = divmod(n, THREAD)
                item["thread"] = f"{block}/{thread}"
                item["created_at"] = moments[thread] + timedelta(minutes=turn)
            yield item
