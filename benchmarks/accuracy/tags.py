"""Retagging on Debtags: every fifth record is stored without its tags, and scored on those that it gains."""

import json
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.peers import compartment
from benchmarks.support import database
from benchmarks.support.common import SOURCE, build_parser, print_table

Record = Mapping[str, Any]

SPACE = "benchmark/debtags"
ARRIVALS = 10
ROUNDS = 5


def time_call[T](action: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return action(), time.perf_counter() - start


def items(records: Sequence[Record]) -> list[dict[str, Any]]:
    return [
        {"content": record["content"], "source": SOURCE, "tags": record["tags"] if n % 5 else []}
        for n, record in enumerate(records)
    ]


def scores(records: Sequence[Record], inferred_tags: Mapping[str, Sequence[str]]) -> list[str]:
    """Precision, recall and F1 over the held-out records. `inferred_tags` is by content."""
    pairs = [(set(record["tags"]), set(inferred_tags.get(record["content"], ()))) for record in records[::5]]
    right = sum(len(true & found) for true, found in pairs)
    missing_count, offered = (sum(len(pair[side]) for pair in pairs) for side in (0, 1))
    return [
        f"{share:.3f}"
        for share in (right / max(offered, 1), right / missing_count, 2 * right / (missing_count + offered))
    ]


def load(db: database.Database, batch: Sequence[dict[str, Any]]) -> list[int]:
    vectors = db.vectors.passages([item["content"] for item in batch])
    embedded = ({**item, "embedding": windows} for item, windows in zip(batch, vectors, strict=True))
    return [stored.id for stored in db.mind.store_many(embedded, space=SPACE)]


def measure_pgmind(db: database.Database, records: Sequence[Record]) -> list[str]:
    everything = items(records)
    db.mind.forget_space(SPACE)
    db.mind.configure("retag_interval_hours", 0, space=SPACE)  # or maintenance might make the first pass
    ids = load(db, everything)
    db.vacuum()
    changes, first = time_call(lambda: db.mind.retag(space=SPACE))
    added = {change.id: change.added for change in changes}
    inferred_tags = {record["content"]: added.get(id, []) for record, id in zip(records, ids, strict=True)}

    # Some records leave, and come back a few at a time.
    step = len(ids) // (ARRIVALS * ROUNDS)
    leavers = range(0, step * ARRIVALS * ROUNDS, step)
    for n in leavers:
        db.mind.forget(ids[n], space=SPACE)
    db.mind.retag(space=SPACE)
    later = []
    for turn in range(ROUNDS):
        load(db, [everything[n] for n in leavers[turn::ROUNDS]])
        later.append(time_call(lambda: db.mind.retag(space=SPACE))[1])
    return ["pgmind", *scores(records, inferred_tags), f"{first:.2f}", f"{median(later):.3f}"]


def measure_peer(records: Sequence[Record]) -> list[str]:
    from compartment import retag
    from compartment.vault import strip_provenance

    with tempfile.TemporaryDirectory() as directory:
        vault = compartment.open_vault(Path(directory) / "vault")
        vault.config.settings["duplicate_threshold"] = 2.0  # or it would drop look-alike records
        lines = (json.dumps({"text": item.pop("content"), **item}) for item in items(records))
        vault.import_jsonl("\n".join(lines), compartment.CALLER)
        _, first = time_call(lambda: retag.run(vault))
        exported = map(json.loads, vault.export_jsonl().splitlines())
        inferred_tags = {strip_provenance(record["text"]): record["tags"] for record in exported}
    return ["Compartment", *scores(records, inferred_tags), f"{first:.2f}", ""]


def main() -> None:
    arguments = build_parser(__doc__)
    database.add_options(arguments)
    arguments.add_argument("--no-peer", action="store_true", help="leave Compartment out")
    options = arguments.parse_args()
    with (options.data / "debtags.jsonl").open(encoding="utf-8") as lines:
        records = [json.loads(line) for line in lines]
    with database.connect(options) as db:
        print(db.describe(), "\n")
        rows = [measure_pgmind(db, records)]
    if not options.no_peer:
        rows.append(measure_peer(records))
    header = ["", "precision", "recall", "F1", "first pass, s", f"after {ARRIVALS} new, s"]
    print_table(f"Debtags, {len(records):,} records", header, rows)


if __name__ == "__main__":
    main()
