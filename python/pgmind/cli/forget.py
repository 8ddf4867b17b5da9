"""pgmind forget and forget-matching."""

from typing import Any

import click

from pgmind.cli.filters import explicit_filter_options
from pgmind.cli.memories import build_not_found_error
from pgmind.cli.options import Target, json_option, with_target
from pgmind.cli.output import (
    escape_text,
    format_memory_count,
    print_json,
    print_rows,
    print_status,
    print_text,
)


@click.command()
@click.argument("ids", nargs=-1, type=int)
@click.option(
    "--all", "deletes_all", is_flag=True, help="Delete every memory in the space that --space names."
)
@click.option("--yes", is_flag=True, help="With --all, don't ask for confirmation.")
@json_option
@with_target
def forget(target: Target, ids: tuple[int, ...], deletes_all: bool, yes: bool, as_json: bool) -> None:
    """Permanently delete memories, with the versions that they replaced."""
    if deletes_all == bool(ids):
        raise click.UsageError("Pass the ids to forget, or --all.")
    if deletes_all and target.space is None:
        raise click.UsageError("--all requires --space.")
    if deletes_all and not yes:
        click.confirm(
            escape_text(f"Delete every memory in the space {target.space!r}?"), abort=True, err=True
        )
    if len(ids) == 1:
        row_counts = {ids[0]: target.call_method("forget", id=ids[0])}
        total = row_counts[ids[0]]
    else:
        with target.connect() as mind:
            row_counts = {id: mind.forget(id) for id in dict.fromkeys(ids)}
            total = mind.forget_space(target.space or "") if deletes_all else sum(row_counts.values())
    if as_json:
        print_json({"removed": total})
    else:
        print_text(f"Removed {format_memory_count(total)}.")
    if unknown_ids := [id for id, row_count in row_counts.items() if not row_count]:
        raise build_not_found_error(*unknown_ids)


@click.command()
@explicit_filter_options
@click.option(
    "--dry-run/--no-dry-run",
    " /--delete",
    default=True,
    help="Only list them, which is the default, or delete them.",
)
@json_option
@with_target
def forget_matching(target: Target, dry_run: bool, as_json: bool, **filters: Any) -> None:
    """List the memories that match the filters, and with --delete permanently delete them.

    It matches explicit tags only, and includes replaced, expired and future-dated versions.
    """
    memories = target.call_method("forget_matching", dry_run=dry_run, **filters)
    print_rows(memories, ("id", "state", "content"), as_json, "No memory matches.")
    if memories and dry_run:
        print_status("This was a dry run. Add --delete to delete them.")
    elif memories:
        print_status(f"Removed {format_memory_count(len(memories))}.")
