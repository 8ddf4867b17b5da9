"""pgmind get, recent and list."""

from dataclasses import asdict
from typing import Any

import click

from pgmind import Memory, NotFound
from pgmind.cli.filters import filter_options
from pgmind.cli.options import Target, json_option, top_k_option, with_target
from pgmind.cli.output import format_value, print_fields, print_rows, print_status

_DEFAULT_PAGE_SIZE = 100


@click.command()
@click.argument("id", type=int, required=False)
@click.option("--external-id", metavar="TEXT", help="Find it by your own id instead.")
@json_option
@with_target
def get(target: Target, id: int | None, external_id: str | None, as_json: bool) -> None:
    """Show every field of a memory."""
    if (id is None) == (external_id is None):
        raise click.UsageError("Pass either ID or --external-id.")
    memory = target.call_method("get", id=id, external_id=external_id)
    if memory is None:
        raise build_not_found_error(f"with the external id {external_id!r}" if id is None else id)
    print_fields(asdict(memory), as_json)


@click.command()
@top_k_option
@filter_options
@click.option("--dormant/--no-dormant", default=True, help="Include dormant memories.")
@json_option
@with_target
def recent(target: Target, as_json: bool, **options: Any) -> None:
    """List the newest memories."""
    _print_memories(target.call_method("recent", **options), as_json)


@click.command("list")
@click.option(
    "-k", "--top-k", default=_DEFAULT_PAGE_SIZE, show_default=True, metavar="N", help="The page size."
)
@click.option("--after-id", type=int, metavar="ID", help="The last id of the previous page.")
@filter_options
@json_option
@with_target
def list_memories(target: Target, top_k: int, as_json: bool, **options: Any) -> None:
    """List a page of live memories, including dormant ones, newest first."""
    memories = target.call_method("list_memories", top_k=top_k, **options)
    _print_memories(memories, as_json)
    if len(memories) == top_k and not as_json:
        print_status(f"For the next page, add --after-id {memories[-1].id}.")


def build_not_found_error(*ids: int | str) -> NotFound:
    return NotFound(f"there is no memory {format_value(list(ids))} in this space")


def _print_memories(memories: list[Memory], as_json: bool) -> None:
    print_rows(memories, ("id", "strength", "content", "provenance", "tags"), as_json, "No memories.")
