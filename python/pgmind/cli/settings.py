"""pgmind config."""

import click

from pgmind import InvalidInput, Mind
from pgmind.cli.options import json_option, with_mind
from pgmind.cli.output import print_json, print_table


@click.command()
@click.argument("name", required=False)
@click.argument("value", required=False)
@click.option("--reset", is_flag=True, help="Reset NAME to its default.")
@json_option
@with_mind
def config(mind: Mind, name: str | None, value: str | None, reset: bool, as_json: bool) -> None:
    """List the settings, show NAME, or set it to VALUE: for --space, or else for every space."""
    if reset and (name is None or value is not None):
        raise click.UsageError("--reset takes a NAME and no VALUE.")
    if name is not None and (reset or value is not None):
        mind.configure(name, value)
    settings = [setting for setting in mind.settings() if name in (None, setting.name)]
    if not settings:
        raise InvalidInput(f'there is no setting "{name}"', "`pgmind config` lists them.")
    if as_json:
        print_json(settings)
    else:
        # A table would round a number to two places.
        rows = (
            (s.name, str(s.value).lower() if isinstance(s.value, int | float) else s.value, s.description)
            for s in settings
        )
        print_table(("name", "value", "description"), rows)
