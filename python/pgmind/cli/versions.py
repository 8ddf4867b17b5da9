"""The commands that list and change a memory's versions."""

from typing import Any

import click

from pgmind import NotFound
from pgmind.cli.memories import build_not_found_error
from pgmind.cli.options import (
    Target,
    build_tags_option,
    category_option,
    id_argument,
    json_option,
    metadata_type,
    top_k_option,
    visibility_option,
    with_target,
)
from pgmind.cli.output import print_json, print_rows, print_text
from pgmind.cli.store import read_content


@click.command()
@id_argument
@json_option
@with_target
def history(target: Target, id: int, as_json: bool) -> None:
    """List a memory's versions, oldest first."""
    versions = target.call_method("history", id=id)
    if not versions:
        raise build_not_found_error(id)
    print_rows(versions, ("id", "state", "content", "provenance"), as_json, "")


@click.command()
@id_argument
@click.option("--content", help="The text of a new version. - reads it from standard input.")
@click.option("-s", "--source", help="Where the new content came from.")
@build_tags_option("Replace its explicit tags. '' removes them.")
@click.option("--metadata", type=metadata_type, help="Replace its metadata.")
@category_option
@click.option("--importance", type=float, metavar="0..1")
@click.option("--expires-at", metavar="TIME", help="When it stops being recalled. 'infinity' means never.")
@visibility_option
@json_option
@with_target
def update(target: Target, id: int, as_json: bool, **fields: Any) -> None:
    """Change a memory. New content makes a new version, and the other fields change in place."""
    if all(value is None for value in fields.values()):
        raise click.UsageError("Pass at least one field to change, such as --content or --tags.")
    if fields["content"] is not None:
        fields["content"] = read_content(fields["content"])
    stored = target.call_method("update_memory", id=id, **fields)
    if as_json:
        print_json(stored)
    elif stored.action == "replaced":
        print_text(f"Stored {stored.id}, the new version of {id}.")
    else:
        print_text(f"Memory {stored.id} is {stored.action}.")


@click.command()
@id_argument
@click.argument("replaced_by", type=int)
@with_target
def supersede(target: Target, id: int, replaced_by: int) -> None:
    """Confirm that memory REPLACED_BY replaces memory ID, which stays in the history."""
    has_changed = target.call_method("supersede_memory", id=id, replaced_by=replaced_by)
    print_text(f"Memory {replaced_by} {'now' if has_changed else 'already'} replaces {id}.")


@click.command()
@id_argument
@with_target
def retract(target: Target, id: int) -> None:
    """Permanently delete a wrong version, and make its predecessor live again."""
    if not target.call_method("retract_memory", id=id):
        raise build_not_found_error(id)
    print_text(f"Retracted {id}.")


@click.command()
@id_argument
@with_target
def restore(target: Target, id: int) -> None:
    """Undo the replacement of memory ID, or dismiss the inferred update that marks it as outdated."""
    if not target.call_method("restore", id=id):
        raise NotFound(f"there is no replaced or outdated memory {id} in this space")
    print_text(f"Restored {id}.")


@click.command()
@top_k_option
@click.option("--after-successor-id", type=int, metavar="ID", help="From the previous page's last row.")
@click.option("--after-predecessor-id", type=int, metavar="ID", help="From the previous page's last row.")
@click.option("--dismissed", is_flag=True, help="List the dismissed updates instead.")
@json_option
@with_target
def list_inferred_updates(target: Target, as_json: bool, **options: Any) -> None:
    """List the inferred updates, newest first. `supersede` confirms one, and `restore` dismisses it."""
    columns = ("predecessor_id", "predecessor_content", "successor_id", "successor_content", "probability")
    print_rows(
        target.call_method("list_inferred_updates", **options), columns, as_json, "No inferred updates."
    )
