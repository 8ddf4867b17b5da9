"""Whether recall prefers the correction when a figure is corrected later in a long chat.

Each case has a user's message with a figure, the assistant's reply, a related message without the figure,
and a correction in other words. The cases of one chat are interleaved with unrelated messages.
"""

import json
import random
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean

import pgmind
from benchmarks.support import database
from benchmarks.support.common import SOURCE, build_parser, print_table

DATA_DIRECTORY = Path(__file__).parents[1] / "datasets"
START = datetime(2026, 2, 2, 9, tzinfo=UTC)
MESSAGE_INTERVAL = timedelta(hours=3)
TOP_K = 50

Case = dict[str, str]


@dataclass(frozen=True)
class Figures:
    """Percentages of a chat's questions."""

    question_count: int
    above_original: float
    in_first_five: float


def build_chat(cases: Sequence[Case], filler: Sequence[str]) -> list[tuple[str, str]]:
    """The (speaker, content) of each message. Every correction comes after every original."""
    generator = random.Random(0)
    early = [[("user", case["original"]), ("assistant", case["reply"])] for case in cases]
    late = [[("user", case["correction"])] for case in cases]
    for content in [*(case["related"] for case in cases), *filler]:
        generator.choice([early, late]).append([("user", content)])
    generator.shuffle(early)
    generator.shuffle(late)
    return [message for exchange in early + late for message in exchange]


def store_chat(mind: pgmind.Mind, cases: Sequence[Case]) -> None:
    conversation = json.loads((DATA_DIRECTORY / "conversation.json").read_text("utf-8"))
    messages = build_chat(cases, [memory["content"] for memory in conversation["memories"]])
    mind.store_many(
        {
            "content": content,
            "source": SOURCE,
            "thread": "chat",
            "speaker": speaker,
            "created_at": START + index * MESSAGE_INTERVAL,
        }
        for index, (speaker, content) in enumerate(messages)
    )
    mind.maintain(space=mind.space)


def score_chat(mind: pgmind.Mind, cases: Sequence[Case]) -> Figures:
    def get_ranks(case: Case) -> tuple[int, int]:
        hits = mind.recall(case["query"], top_k=TOP_K, reinforce=False)
        ranks = {hit.content: rank for rank, hit in enumerate(hits)}
        return ranks.get(case["correction"], TOP_K), ranks.get(case["original"], TOP_K)

    ranks = [get_ranks(case) for case in cases]
    return Figures(
        len(cases),
        100 * fmean(correction < original for correction, original in ranks),
        100 * fmean(correction < 5 for correction, _ in ranks),
    )


def measure_corrections(
    mind: pgmind.Mind, path: Path = DATA_DIRECTORY / "corrections.json"
) -> dict[str, Figures]:
    """The figures of each chat in the file, which is stored afresh in a space of its own."""
    figures = {}
    for name, cases in json.loads(path.read_text("utf-8")).items():
        space = f"benchmark/corrections/{name}"
        mind.forget_space(space)
        store_chat(mind.using(space=space), cases)
        figures[name] = score_chat(mind.using(space=space), cases)
    return figures


def main() -> None:
    parser = build_parser(__doc__, requires_data=False)
    database.add_options(parser)
    with database.connect(parser.parse_args()) as db:
        print(db.describe(), end="\n\n")
        print_table(
            "Figures corrected later in a chat",
            ["chat", "questions", "correction above original", "correction in first five"],
            ([name, *vars(figures).values()] for name, figures in measure_corrections(db.mind).items()),
        )


if __name__ == "__main__":
    main()
