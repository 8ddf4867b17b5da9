"""Encodes chunks of a spool for `pgmind.import`, and counts the outcomes."""

from collections.abc import Callable, Mapping

from pgmind.errors import RowsRejected
from pgmind.importers.records import extend_object
from pgmind.importers.spool import Entry
from pgmind.results import Imported, RejectedRow

_MAX_REPORTED_PROBLEMS = 1000


def select_records(chunk: list[Entry]) -> list[Entry]:
    """Returns the entries that are sent to the database."""
    return [entry for entry in chunk if entry.kind != "problem"]


def encode_records(records: list[Entry], embeddings: Mapping[int, object] | None = None) -> str:
    """Returns a JSON array. `embeddings` maps the index of a record to its embedding."""
    texts = [record.text for record in records]
    for index, embedding in (embeddings or {}).items():
        texts[index] = extend_object(texts[index], {"embedding": embedding})
    return f"[{','.join(texts)}]"


def record_outcomes(
    report: Imported,
    chunk: list[Entry],
    rows: list[tuple[int, str, str | None]],
    on_problem: Callable[[RejectedRow], object] | None,
) -> None:
    """Adds a chunk to `report`. `rows` are the item, action and problem that `pgmind.import` returned."""
    outcomes = {item: (action, cause) for item, action, cause in rows if action != "removed"}
    report.removed += sum(action == "removed" for _, action, _ in rows)
    item = 0
    for entry in chunk:
        item += entry.kind != "problem"
        action, cause = ("rejected", entry.text) if entry.kind == "problem" else outcomes.get(item, ("", ""))
        if action:
            setattr(report, action, getattr(report, action) + 1)
        if cause and len(report.problems) < _MAX_REPORTED_PROBLEMS:
            report.problems.append(RejectedRow(entry.location, cause))
        if cause and on_problem:
            on_problem(RejectedRow(entry.location, cause))


def build_rejection_error(report: Imported) -> RowsRejected:
    error = RowsRejected(
        f"{report.rejected:,} of the rows could not be imported; the first is {report.problems[0]}",
        "The others are stored. Correct these and import the file again: nothing is stored twice.",
    )
    error.report = report
    return error
