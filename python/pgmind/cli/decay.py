"""pgmind pin and prune."""

from typing import TYPE_CHECKING

import click

from pgmind.cli.memories import build_not_found_error
from pgmind.cli.options import Target, id_argument, json_option, with_mind, with_target
from pgmind.cli.output import print_rows, print_status, print_text, show_progress

if TYPE_CHECKING:
    from pgmind import Mind


@click.command()
@id_argument
@click.option("--off", is_flag=True, help="Unpin it.")
@with_target
def pin(target: Target, id: int, off: bool) -> None:
    """Prevent a memory from becoming dormant."""
    if not target.call_method("pin", id=id, pinned=not off) and target.call_method("get", id=id) is None:
        raise build_not_found_error(id)
    print_text(f"{'Unpinned' if off else 'Pinned'} {id}.")


@click.command()
@click.option("--delete", is_flag=True, help="Permanently delete them. Without this, nothing changes.")
@json_option
@with_mind
def prune(mind: Mind, delete: bool, as_json: bool) -> None:
    """List the dormant memories, and with --delete forget them."""
    with show_progress("Pruning"):
        dormant = mind.forget_dormant(dry_run=not delete)
    print_rows(dormant, ("id", "content"), as_json, "No memory is dormant.")
    if dormant:
        print_status(
            f"Deleted {len(dormant):,}." if delete else "This was a dry run. Add --delete to delete them."
        )
