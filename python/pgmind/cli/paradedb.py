"""pgmind paradedb."""

import click

from pgmind import Error
from pgmind.cli.options import Target, with_target
from pgmind.cli.output import print_text, show_progress


@click.command()
@click.argument("state", type=click.Choice(["on", "off"]), required=False)
@with_target
def paradedb(target: Target, state: str | None) -> None:
    """Take keyword candidates from pg_search's index (on) or from pgmind's own (off), or say which it is.

    It applies to every space. Scores and access rules are the same either way.
    """
    from pgmind.install import pg_search

    if target.dsn is None:
        raise Error("the embedded server has no pg_search", "Give the --dsn of a ParadeDB server.")
    if state == "on":
        with show_progress("Indexing"):
            pg_search.turn_on(target.dsn)
    elif state == "off":
        pg_search.turn_off(target.dsn)
    source = "pg_search" if pg_search.is_on(target.dsn) else "the built-in index"
    print_text(f"Keyword candidates come from {source}.")
