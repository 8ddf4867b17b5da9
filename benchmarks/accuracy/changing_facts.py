"""Whether recall returns the current value of a fact that has changed, on scenarios of dated notes.

A scenario is a JSON file with `facts` and `questions`. Each is stored in its own space, without its labels.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, get_args

import pgmind
from benchmarks.support import database
from benchmarks.support.common import SOURCE, build_parser, print_table

# The source of updates: the classifier in `maintain`, the labels as if the classifier had inferred them,
# the labels confirmed with `supersedes`, or nowhere.
Edges = Literal["classifier", "true", "confirmed", "none"]

DEFAULT_DIRECTORY = Path(__file__).parents[1] / "datasets" / "changing_facts"
UNANSWERED_KINDS = ("unknown", "implicit")  # `implicit` questions measure build_context


@dataclass(frozen=True)
class Answer:
    """A scenario's question, with the keys of the facts that recall returned."""

    question: dict[str, Any]
    keys: list[str]


@dataclass(frozen=True)
class Figures:
    """Percentages of the questions of one kind."""

    question_count: int
    first: float  # the first hit is expected
    returned: float  # some hit is expected
    stale_only: float  # some hit is stale, and none is expected
    silent: float  # there are no hits


def store_scenario(mind: pgmind.Mind, facts: Sequence[dict[str, Any]], edges: Edges) -> dict[int, str]:
    """Stores `facts` in the space of `mind`, and returns each memory's key by id."""
    ids: dict[str, int] = {}
    if edges != "classifier":
        mind.configure("infer_updates", "false", space=mind.space)
    for fact in facts:
        predecessors = [ids[key] for key in fact["supersedes"]]
        ids[fact["key"]] = mind.store(
            fact["content"],
            SOURCE,
            tags=fact["tags"],
            created_at=fact["created_at"],
            supersedes=predecessors if edges == "confirmed" and predecessors else None,
        ).id
        if edges == "true":
            mind.sql(
                "insert into pgmind._inferred_update (space, predecessor_id, successor_id, probability)"
                " select %s, unnest(%s::bigint[]), %s, 1 on conflict do nothing",
                [mind.space, predecessors, ids[fact["key"]]],
                writes=True,
            )
    mind.maintain(space=mind.space)
    return {memory_id: key for key, memory_id in ids.items()}


def ask_scenarios(mind: pgmind.Mind, directory: Path, edges: Edges = "classifier") -> Iterator[Answer]:
    """Stores each scenario in `directory` afresh, and asks its questions with the default settings."""
    for path in sorted(directory.glob("*.json")):
        scenario = json.loads(path.read_text("utf-8"))
        space = f"benchmark/changing_facts/{edges}/{path.stem}"
        mind.forget_space(space)
        scenario_mind = mind.using(space=space)
        key_by_id = store_scenario(scenario_mind, scenario["facts"], edges)
        for question in scenario["questions"]:
            hits = scenario_mind.recall(question["query"], asked_at=question["asked_at"], reinforce=False)
            yield Answer(question, [key_by_id[hit.id] for hit in hits])


def compute_figures(answers: Sequence[Answer]) -> Figures:
    def score_answer(answer: Answer) -> tuple[bool, ...]:
        expected = set(answer.question["expected_keys"])
        is_returned = not expected.isdisjoint(answer.keys)
        has_stale = not set(answer.question.get("stale_keys", ())).isdisjoint(answer.keys)
        is_first = not expected.isdisjoint(answer.keys[:1])
        return is_first, is_returned, has_stale and not is_returned, not answer.keys

    columns = zip(*map(score_answer, answers), strict=True)
    return Figures(len(answers), *(100 * fmean(column) for column in columns))


def group_figures(answers: Sequence[Answer]) -> dict[str, Figures]:
    """The figures of each kind of question, and of all kinds that have an answer as `answerable`."""
    groups: dict[str, list[Answer]] = {}
    for answer in answers:
        groups.setdefault(answer.question["kind"], []).append(answer)
    groups["answerable"] = [answer for answer in answers if answer.question["kind"] not in UNANSWERED_KINDS]
    return {kind: compute_figures(group) for kind, group in groups.items()}


def measure_changing_facts(
    mind: pgmind.Mind, directory: Path = DEFAULT_DIRECTORY, edges: Edges = "classifier"
) -> dict[str, Figures]:
    """The figures by kind of question, over all scenarios in `directory`."""
    return group_figures(list(ask_scenarios(mind, directory, edges)))


def main() -> None:
    parser = build_parser(__doc__, requires_data=False)
    database.add_options(parser)
    parser.add_argument(
        "directories", type=Path, nargs="*", default=[DEFAULT_DIRECTORY], help="directories of scenarios"
    )
    parser.add_argument(
        "--edges", choices=get_args(Edges), default="classifier", help="the source of updates"
    )
    options = parser.parse_args()
    with database.connect(options) as db:
        print(db.describe(), end="\n\n")
        for directory in options.directories:
            print_table(
                f"Changing facts: {directory}, edges: {options.edges}",
                ["kind", "questions", "first", "returned", "stale only", "silent"],
                (
                    [kind, *vars(figures).values()]
                    for kind, figures in measure_changing_facts(db.mind, directory, options.edges).items()
                ),
            )


if __name__ == "__main__":
    main()
