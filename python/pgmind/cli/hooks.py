"""pgmind hooks."""

import os
import sys
from pathlib import Path

import click

import pgmind
from pgmind.cli.hook_runner import run_hook
from pgmind.cli.options import Target, with_target
from pgmind.cli.output import print_status, print_text
from pgmind.integrations.hooks import installation, settings
from pgmind.integrations.hooks.clients import CLIENTS
from pgmind.integrations.hooks.projects import compute_project_space

# Claude Code keeps at most 10,000 characters of a hook's context.
_TOKEN_COUNT = click.IntRange(100, 2000)

_client_argument = click.argument(
    "client_name", metavar="CLIENT", type=click.Choice(list(CLIENTS), case_sensitive=False)
)
_dry_run_option = click.option("--dry-run", is_flag=True, help="Only show the change.")
_yes_option = click.option("-y", "--yes", is_flag=True, help="Don't ask for confirmation on a terminal.")


@click.group()
def hooks() -> None:
    """Make a coding agent remember without being asked.

    CLIENT is claude-code, codex, gemini-cli or cursor.
    """


@hooks.command()
@_client_argument
@click.option(
    "--shared-space",
    "shared_spaces",
    multiple=True,
    metavar="NAME",
    help=f"A space that every project reads, or '' for none.  [default: {settings.DEFAULT_SHARED_SPACE}]",
)
@click.option(
    "--briefing-tokens",
    type=_TOKEN_COUNT,
    default=settings.DEFAULT_BRIEFING_TOKENS,
    show_default=True,
    help="The token budget at the start of a conversation.",
)
@click.option(
    "--prompt-tokens",
    type=_TOKEN_COUNT,
    default=settings.DEFAULT_PROMPT_TOKENS,
    show_default=True,
    help="The token budget before each prompt.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0.1, 120),
    default=settings.DEFAULT_TIMEOUT_SECONDS,
    show_default=True,
    help="The seconds after which a hook exits without a result.",
)
@_dry_run_option
@_yes_option
@with_target
def install(
    target: Target,
    client_name: str,
    shared_spaces: tuple[str, ...],
    briefing_tokens: int,
    prompt_tokens: int,
    timeout: float,
    dry_run: bool,
    yes: bool,
) -> None:
    """Add the hooks to CLIENT's configuration. Each project gets its own space, unless --space is given."""
    key = os.getenv("PGMIND_KEY") or None
    space = (target.space or None) if target.is_space_explicit else None
    if key and not space:
        raise click.UsageError(
            "PGMIND_KEY is set, and a key can write to only one space. Unset it to give each project its "
            "own space, or pass the key's space as --space to store every project there."
        )
    if not shared_spaces and not key:
        shared_spaces = (settings.DEFAULT_SHARED_SPACE,)
    hook_settings = settings.Settings(
        dsn=target.dsn or None,
        key=key,
        space=space,
        shared_spaces=tuple(filter(None, shared_spaces)),
        timeout_seconds=timeout,
        briefing_tokens=briefing_tokens,
        prompt_tokens=prompt_tokens,
    )
    client = CLIENTS[client_name]
    change = installation.plan_install(client, hook_settings)
    if not _confirm_change(change, dry_run, yes):
        return
    # This does a first run's downloads now, and reports a wrong DSN, key or space, which a hook can't.
    with pgmind.connect(hook_settings.dsn, progress=print_status) as mind:
        spaces = [space or compute_project_space(Path.cwd()), *hook_settings.shared_spaces]
        mind.build_context("warm up", spaces=spaces, reinforce=False)
    settings.save_settings(client_name, hook_settings)
    change.apply()
    print_status(f"The hooks are installed. {client.activation_step}")


@hooks.command()
@_client_argument
@_dry_run_option
@_yes_option
def uninstall(client_name: str, dry_run: bool, yes: bool) -> None:
    """Remove the hooks from CLIENT's configuration. The memories are kept."""
    change = installation.plan_uninstall(CLIENTS[client_name])
    if _confirm_change(change, dry_run, yes):
        change.apply()
        settings.delete_settings(client_name)


@hooks.command()
@_client_argument
def run(client_name: str) -> None:
    """Answer the event on standard input. CLIENT runs this command."""
    run_hook(client_name)


@hooks.command("space")
@click.argument("directory", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path))
def print_space(directory: Path) -> None:
    """Print the space of the project that contains DIRECTORY (default: the current one)."""
    print_text(compute_project_space(directory))


def _confirm_change(change: installation.ConfigChange, dry_run: bool, yes: bool) -> bool:
    """Shows the change, and returns whether to apply it."""
    diff_lines = change.format_diff()
    for line in diff_lines:
        print_text(line.expandtabs(4))
    if not diff_lines:
        print_status(f"{change.path} needs no change.")
    elif not (dry_run or yes) and sys.stdin.isatty():
        click.confirm("Apply this change?", default=True, abort=True, err=True)
    return not dry_run
