"""pgmind import and export."""

import sys
from typing import Any, Literal, get_args

import click

from pgmind import Mind
from pgmind.cli.options import build_tags_option, json_option, with_mind
from pgmind.cli.output import format_memory_count, print_json, print_status, print_text, show_progress
from pgmind.importers.options import DateOrder, Format, Options
from pgmind.results import Imported

_OUTCOME_LABELS = {
    "new": "new",
    "reinforced": "reinforced",
    "merged": "merged",
    "replaced": "replacing an older value",
    "known": "imported before",
    "removed": "no longer in the file and kept as history",
    "rejected": "rejected",
}


def _parse_columns(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str, str]:
    if not all("=" in value for value in values):
        raise click.BadParameter("write it as FIELD=NAME, such as content=Summary")
    return dict(value.split("=", 1) for value in values)


@click.command("import")
@click.argument("file")
@click.option("--format", type=click.Choice(get_args(Format)), help="[default: detected]")
@click.option("-s", "--source", help="For rows that name none.  [default: the file's name]")
@build_tags_option("Add these tags to every memory.")
@click.option("--private", is_flag=True, help="Make every memory private.")
@click.option("--thread", help="Put the rows in this thread.")
@click.option("--only", multiple=True, metavar="NAME", help="The namespace, user or channel to import.")
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=NAME",
    callback=_parse_columns,
    help="The column of a field. With no NAME, its default column becomes metadata.",
)
@click.option("--encoding", default=Options.encoding, metavar="NAME", help="[default: UTF-8]")
@click.option("--date-order", type=click.Choice(get_args(DateOrder)), help="For dates such as 01/02/2026.")
@click.option("--time-zone", metavar="ZONE", help="For times with no offset.  [default: the space's]")
@json_option
@with_mind
def import_(mind: Mind, file: str, as_json: bool, **options: Any) -> None:
    """Store the memories in FILE: notes, a table, a chat export, an agent's transcript, or another memory
    program's data (see --format). FILE may be a directory or a zip archive. "-" is standard input.

    Running it again stores nothing twice, and turns edited rows into new versions. Invalid rows are
    listed, the rest are stored, and the exit status is 1.
    """
    with show_progress("Importing", 1) as advance:
        report = mind.import_file(
            sys.stdin.buffer if file == "-" else file,
            progress=lambda done, total: advance(done / total),
            on_problem=lambda problem: print_status(str(problem)),
            **options,
        )
    if as_json:
        print_json(report)
    else:
        print_text(_format_summary(report))
    if report.rejected:
        print_status("Correct the rejected rows and import the file again: nothing is stored twice.")
        sys.exit(1)


def _format_summary(report: Imported) -> str:
    outcomes = [
        f"{count:,} {label}"
        for outcome, label in _OUTCOME_LABELS.items()
        if (count := getattr(report, outcome))
    ]
    skipped = "".join(f"\nLeft out {kind}: {count:,}." for kind, count in report.skipped.items())
    return f"Read as {report.format}: {', '.join(outcomes) or 'no memories'}.{skipped}"


@click.command()
@click.argument("file", default="-")
@click.option(
    "--format", type=click.Choice(["jsonl", "graphml"]), help="[default: by FILE's name, else jsonl]"
)
@click.option("--embeddings", is_flag=True, help="Include the vectors: a larger file, a faster import.")
@with_mind
def export(mind: Mind, file: str, format: Literal["jsonl", "graphml"] | None, embeddings: bool) -> None:
    """Write everything that you may read in one space to FILE, or to standard output."""
    with show_progress("Exporting", 1) as advance:
        count = mind.export(
            sys.stdout.buffer if file == "-" else file,
            format=format,
            embeddings=embeddings,
            progress=lambda done, total: advance(done / max(total, 1)),
        )
    print_status(f"Exported {format_memory_count(count)}.")
    print_status(
        "An export holds one space, without keys or settings. `pgmind backup create` saves everything."
    )
