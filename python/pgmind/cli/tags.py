"""pgmind retag."""

from typing import TYPE_CHECKING

import click

from pgmind.cli.options import json_option, with_mind
from pgmind.cli.output import print_rows, print_status, show_progress

if TYPE_CHECKING:
    from pgmind import Mind


@click.command()
@click.option("--dry-run", is_flag=True, help="Show the changes without making them.")
@click.option("--prune", is_flag=True, help="Also remove inferred tags that no longer apply.")
@json_option
@with_mind
def retag(mind: Mind, dry_run: bool, prune: bool, as_json: bool) -> None:
    """Infer tags for memories from their neighbours, their other tags and their text."""
    with show_progress("Retagging"):
        changes = mind.retag(dry_run=dry_run, prune=prune)
    print_rows(changes, ("id", "added", "removed", "reasons"), as_json, "No tags to change.")
    if changes and dry_run:
        print_status("This was a dry run: nothing changed.")
