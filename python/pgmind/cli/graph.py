"""pgmind link and related."""

import click

from pgmind.cli.options import Target, id_argument, json_option, top_k_option, with_target
from pgmind.cli.output import print_rows, print_text


@click.command()
@id_argument
@click.argument("other_id", type=int)
@click.option("--relation", help="How the first relates to the second, such as 'depends on'.")
@click.option("--weight", type=float, metavar="0..1", help="The edge's weight.")
@with_target
def link(target: Target, id: int, other_id: int, relation: str | None, weight: float | None) -> None:
    """Add a graph edge between two memories, so that recalling one can also return the other."""
    target.call_method("link", id=id, other_id=other_id, relation=relation, weight=weight)
    print_text(f"Linked {id} and {other_id}.")


@click.command()
@id_argument
@top_k_option
@json_option
@with_target
def related(target: Target, id: int, top_k: int | None, as_json: bool) -> None:
    """List a memory's neighbours in the graph."""
    columns = ("id", "weight", "relation", "content", "provenance")
    print_rows(target.call_method("related", id=id, top_k=top_k), columns, as_json, "No neighbours.")
