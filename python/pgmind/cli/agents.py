"""pgmind agent."""

import click

from pgmind import Mind, NotFound
from pgmind.cli.options import Target, build_list_option, json_option, with_mind, with_target
from pgmind.cli.output import print_json, print_rows, print_status, print_text


@click.group()
@with_target
def agent(target: Target) -> None:
    """Register, list and revoke agents. An agent acts through its key, set as PGMIND_KEY."""


@agent.command()
@click.argument("name")
@click.option("--read/--no-read", default=True, help="Whether it may recall.")
@click.option("--write/--no-write", default=True, help="Whether it may store.")
@build_list_option("--read-spaces", help="Other spaces whose shared memories it may read.")
@json_option
@with_mind
def register(
    mind: Mind, name: str, read: bool, write: bool, read_spaces: list[str] | None, as_json: bool
) -> None:
    """Add an agent to the space, and print its key."""
    _print_key(
        name, mind.register_agent(name, can_read=read, can_write=write, read_spaces=read_spaces), as_json
    )


@agent.command("list")
@json_option
@with_mind
def list_agents(mind: Mind, as_json: bool) -> None:
    """List the agents of every space, or of --space."""
    columns = ("space", "name", "can_read", "can_write", "read_spaces", "created_at", "revoked_at")
    print_rows(mind.agents(), columns, as_json, "No agents.")


@agent.command()
@click.argument("name")
@json_option
@with_mind
def rotate(mind: Mind, name: str, as_json: bool) -> None:
    """Print a new key for an agent. The old one stops working."""
    _print_key(name, mind.rotate_key(name), as_json)


@agent.command()
@click.argument("name")
@with_mind
def revoke(mind: Mind, name: str) -> None:
    """Revoke an agent's key. Its memories are kept."""
    if not mind.revoke_agent(name):
        raise NotFound(f'there is no agent "{name}" in this space')
    print_text(f"Revoked {name}.")


def _print_key(name: str, key: str, as_json: bool) -> None:
    if as_json:
        print_json({"name": name, "key": key})
    else:
        print_text(key)
        print_status("Keep this key: it can't be shown again.")
