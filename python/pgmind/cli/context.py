"""pgmind context."""

from typing import Any, get_args

import click

from pgmind.cli.filters import filter_options
from pgmind.cli.options import Target, build_list_option, json_option, with_target
from pgmind.cli.output import print_json, print_status
from pgmind.results import ContextSection


@click.command()
@click.argument("query", required=False)
@click.option("--max-tokens", type=int, metavar="N", help="The token budget.  [default: 1000]")
@build_list_option("--spaces", help="Read these spaces together, instead of the default one.")
@build_list_option("--sections", help=f"Only these of: {', '.join(get_args(ContextSection))}.")
@filter_options
@click.option("--asked-at", metavar="TIME", help="The time that 'yesterday' is relative to.")
@click.option("--time-zone", metavar="ZONE", help="For the query's dates, such as Europe/Paris.")
@click.option("--reinforce/--no-reinforce", default=True, help="Count this as a use of the best hits.")
@json_option
@with_target
def context(target: Target, query: str | None, as_json: bool, **options: Any) -> None:
    """Print the memories that the task QUERY needs, as text for a prompt. Without QUERY, a briefing."""
    memories = target.call_method("list_context_memories", query=query, **options)
    if as_json:
        print_json(memories)
    elif memories:
        click.echo("".join(memory.fragment for memory in memories))  # SQL has escaped the control characters
    else:
        print_status("Nothing relevant is remembered.")
