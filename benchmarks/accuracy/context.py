"""Whether build_context holds the memory that a task needs, on the scenarios of changing_facts.

The scenarios are stored once and kept, because classifying their updates takes minutes.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import pgmind
from benchmarks.accuracy.changing_facts import DEFAULT_DIRECTORY, Answer, group_figures, store_scenario
from benchmarks.support import database
from benchmarks.support.common import build_parser, print_table

KINDS = ("implicit", "current", "stable")


def ask_scenario(mind: pgmind.Mind, path: Path, max_tokens: int) -> Iterator[Answer]:
    """Builds a context for each question of the scenario at `path`, which `mind`'s space holds."""
    scenario = json.loads(path.read_text("utf-8"))
    key_by_content = {fact["content"]: fact["key"] for fact in scenario["facts"]}
    for question in scenario["questions"]:
        if question["kind"] in KINDS:
            memories = mind.list_context_memories(
                question["query"], max_tokens=max_tokens, asked_at=question["asked_at"], reinforce=False
            )
            yield Answer(question, [key_by_content[memory.content] for memory in memories])


def ask_scenarios(db: database.Database, directory: Path, max_tokens: int) -> Iterator[Answer]:
    for path in sorted(directory.glob("*.json")):
        space = f"benchmark/context/{path.stem}"
        mind = db.mind.using(space=space)
        if not db.reuse_space(space):
            store_scenario(mind, json.loads(path.read_text("utf-8"))["facts"], "classifier")
        yield from ask_scenario(mind, path, max_tokens)


def main() -> None:
    parser = build_parser(__doc__, requires_data=False)
    database.add_options(parser)
    parser.add_argument(
        "directories", type=Path, nargs="*", default=[DEFAULT_DIRECTORY], help="directories of scenarios"
    )
    parser.add_argument("--max-tokens", type=int, nargs="+", default=[1000], help="token budgets")
    options = parser.parse_args()
    with database.connect(options) as db:
        print(db.describe(), end="\n\n")
        for directory in options.directories:
            for max_tokens in options.max_tokens:
                figures = group_figures(list(ask_scenarios(db, directory, max_tokens)))
                print_table(
                    f"Context: {directory}, {max_tokens:,} tokens",
                    ["kind", "questions", "expected in context", "stale only"],
                    (
                        [kind, figures[kind].question_count, figures[kind].returned, figures[kind].stale_only]
                        for kind in KINDS
                    ),
                )


if __name__ == "__main__":
    main()
