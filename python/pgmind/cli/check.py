"""pgmind check."""

import click

import pgmind
from pgmind.cli.options import json_option, with_mind
from pgmind.cli.output import print_rows, print_status, show_progress


@click.command()
@click.option("--repair", is_flag=True, help="Rebuild what differs. A space's writers wait meanwhile.")
@json_option
@with_mind
def check(mind: pgmind.Mind, repair: bool, as_json: bool) -> None:
    """Verify the keyword index, vectors, graph, statistics, threads and sequences against the memories.

    Without --space, in every space. Exits 1 if a problem remains.
    """
    with show_progress("Checking"):
        found = mind.check(repair=repair)
    for warning in mind.status()["warnings"]:
        print_status(f"Warning: {warning}")
    print_rows(found, ("space", "part", "problems", "repaired"), as_json, "Everything matches the memories.")
    if remaining := sorted({problem.part for problem in found if not problem.repaired}):
        raise pgmind.Error(
            f"these don't match the memories: {', '.join(remaining)}",
            None if repair else "`pgmind check --repair` rebuilds them.",
        )
