"""How often `time_window` agrees with the English date cases of Microsoft's Recognizers-Text.

A case is past-facing when its past resolution starts no later than its reference day. "Same days" allows the
last day to differ by one for periods, because the cases end some periods on their last day and some after it.
"""

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from psycopg.types.range import Range

import pgmind
from benchmarks.support.common import build_parser, print_table

DAY = timedelta(days=1)
HOLDOUT_SEED = 19
FILES = ("DateParser.json", "DatePeriodParser.json")


@dataclass(frozen=True)
class Case:
    text: str
    asked_at: datetime
    is_period: bool
    readings: list[tuple[datetime, datetime]]  # the past resolution, then the future one


def parse_timestamp(text: str) -> datetime:
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def parse_resolution(resolution: dict[str, str]) -> tuple[datetime, datetime] | None:
    start = resolution.get("date") or resolution.get("startDate")
    end = resolution.get("date") or resolution.get("endDate")
    if not start or not end or start.startswith("0001"):  # the cases' mark for an impossible date
        return None
    return parse_timestamp(start), parse_timestamp(end) + (DAY if "date" in resolution else timedelta())


def load_cases(directory: Path) -> Iterator[Case]:
    """The cases that have one expression, resolved to days."""
    for name in FILES:
        for case in json.loads((directory / name).read_text(encoding="utf-8-sig")):
            if len(case["Results"]) != 1:
                continue
            value = case["Results"][0].get("Value") or {}
            both = [parse_resolution(value.get(side, {})) for side in ("PastResolution", "FutureResolution")]
            if readings := [days for days in both if days]:
                asked_at = parse_timestamp(case.get("Context", {}).get("ReferenceDateTime", "2016-11-07"))
                yield Case(case["Input"], asked_at, name == FILES[1], readings)


def classify_window(case: Case, window: Range[datetime] | None) -> str:
    if window is None:
        return "no window"
    lower, upper = window.lower, window.upper
    slack = DAY if case.is_period else timedelta()
    if any(lower == start and upper and abs(upper - end) <= slack for start, end in case.readings):
        return "same days"
    if any((not lower or lower < end) and (not upper or start < upper) for start, end in case.readings):
        return "overlaps"
    return "elsewhere"


def is_held_out(case: Case) -> bool:
    """Selects the third of the cases that `--misses` does not list."""
    return random.Random(f"{HOLDOUT_SEED} {case.text}").randrange(3) == 0


def main() -> None:
    arguments = build_parser(__doc__)
    arguments.add_argument("--dsn", help="a database with pgmind (default: as for pgmind.connect)")
    arguments.add_argument("--misses", action="store_true", help="list the cases that do not agree")
    options = arguments.parse_args()

    results = []
    with pgmind.connect(options.dsn) as mind:
        for case in load_cases(options.data / "recognizers-text"):
            window = mind.time_window(case.text, asked_at=case.asked_at, time_zone="UTC")
            result = classify_window(case, window)
            results.append((case, result))
            if options.misses and result != "same days" and not is_held_out(case):
                print(f"{result}: {case.text}")

    verdicts = ("same days", "overlaps", "elsewhere", "no window")
    groups = {
        "past-facing": [result for case, result in results if case.readings[0][0] <= case.asked_at],
        "past-facing, held out": [
            result for case, result in results if case.readings[0][0] <= case.asked_at and is_held_out(case)
        ],
        "all": [result for _, result in results],
    }
    print_table(
        "Recognizers-Text dates and periods, % of cases (either resolution counts)",
        ("cases", "count", *verdicts),
        [
            (name, len(group), *(100 * group.count(each) / len(group) for each in verdicts))
            for name, group in groups.items()
        ],
    )


if __name__ == "__main__":
    main()
