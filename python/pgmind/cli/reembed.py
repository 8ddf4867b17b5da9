"""pgmind reembed."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import click

from pgmind.cli.options import Target, json_option, with_target
from pgmind.cli.output import print_json, print_status, print_text, show_progress


@click.command()
@click.argument("model", required=False)
@click.option("--model-location", metavar="DIRECTORY", help="Where the model's files are on the server.")
@click.option("--client-side", is_flag=True, help="Continue even if the server can't run the new model.")
@click.option("--abandon", is_flag=True, help="Cancel the change that is in progress.")
@json_option
@with_target
def reembed(
    target: Target,
    model: str | None,
    model_location: str | None,
    client_side: bool,
    abandon: bool,
    as_json: bool,
) -> None:
    """Re-embed every space with MODEL, a name or a directory, while recall and store keep working.

    It switches at the end, in one step. If it is interrupted, run it again; MODEL may then be left out.
    """
    from pgmind import reembed

    if abandon and (model or model_location):
        raise click.UsageError("--abandon takes no model")
    with _show_stage_progress() as advance:
        if abandon:
            outcome = reembed.abandon(target.dsn, progress=print_status, advance=advance)
        else:
            outcome = reembed.reembed(
                target.dsn,
                model,
                location=model_location,
                client_side=client_side,
                progress=print_status,
                advance=advance,
            )
    if as_json:
        print_json(outcome)
    else:
        embedded = f" Memories embedded: {outcome.embedded:,}." if outcome.embedded else ""
        print_text(f"The database uses {outcome.model} ({outcome.dimensions} dimensions).{embedded}")


@contextmanager
def _show_stage_progress() -> Iterator[Callable[[str, int, int], None]]:
    """Shows one progress bar for each stage."""
    bars: dict[str, Callable[[float], None]] = {}
    with ExitStack() as stack:

        def advance(stage: str, done_count: int, total: int) -> None:
            if stage not in bars:
                stack.close()
                bars.clear()
                bars[stage] = stack.enter_context(show_progress(stage, 1))
            bars[stage](done_count / max(total, 1))

        yield advance
