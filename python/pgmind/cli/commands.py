"""The root command, and the table of its subcommands. A module is imported only when its command runs."""

import sys
from importlib import import_module
from typing import Any

import click

import pgmind
from pgmind.cli.options import Target, with_target
from pgmind.cli.output import escape_text

# command: (module, function, summary for --help)
COMMANDS = {
    "store": ("store", "store", "Store one memory."),
    "store-messages": ("store", "store_messages", "Store a conversation's new messages."),
    "recall": ("search", "recall", "Find the memories that answer a question."),
    "context": ("context", "context", "Print the memories that a task needs, for a prompt."),
    "ask": ("ask", "ask", "Answer a question from memory, with sources."),
    "why-not": ("search", "why_not", "Report what excludes a memory from a recall."),
    "get": ("memories", "get", "Show every field of a memory."),
    "history": ("versions", "history", "List a memory's versions."),
    "recent": ("memories", "recent", "List the newest memories."),
    "list": ("memories", "list_memories", "List memories in pages, with filters."),
    "update": ("versions", "update", "Change a memory's content or other fields."),
    "supersede": ("versions", "supersede", "Confirm that one memory replaces another."),
    "retract": ("versions", "retract", "Delete a wrong version, and restore its predecessor."),
    "forget": ("forget", "forget", "Delete memories, or a whole space."),
    "forget-matching": ("forget", "forget_matching", "Delete the memories that match filters."),
    "import": ("transfer", "import_", "Store the memories in a file."),
    "export": ("transfer", "export", "Write a space as JSONL, or its graph as GraphML."),
    "backup": ("backup", "backup", "Back up or restore every space, with keys and settings."),
    "link": ("graph", "link", "Add a graph edge between two memories."),
    "related": ("graph", "related", "List a memory's neighbours in the graph."),
    "pin": ("decay", "pin", "Prevent a memory from becoming dormant."),
    "restore": ("versions", "restore", "Undo the replacement of a memory."),
    "list-inferred-updates": ("versions", "list_inferred_updates", "List inferred updates, for review."),
    "prune": ("decay", "prune", "List dormant memories, or delete them."),
    "retag": ("tags", "retag", "Infer tags for memories."),
    "maintain": ("maintain", "maintain", "Run the maintenance that is due."),
    "check": ("check", "check", "Verify the indexes against the memories."),
    "reembed": ("reembed", "reembed", "Move to another embedding model."),
    "paradedb": ("paradedb", "paradedb", "Turn pg_search's keyword index on or off."),
    "agent": ("agents", "agent", "Register, list and revoke agents."),
    "config": ("settings", "config", "Show or change settings."),
    "ui": ("ui", "ui", "Open the dashboard."),
    "mcp": ("mcp", "mcp", "Serve memory to agents, over MCP."),
    "hooks": ("hooks", "hooks", "Make a coding agent remember without being asked."),
    "demo": ("demo", "demo", "Run a short example in a temporary space."),
    "install": ("install", "install", "Install pgmind in a database."),
    "upgrade": ("install", "upgrade", "Upgrade a database to this version."),
    "uninstall": ("install", "uninstall", "Remove pgmind from a database."),
    "fetch-model": ("install", "fetch_model", "Write a model's files, for a server to load."),
    "fetch-classifier": ("maintain", "fetch_classifier", "Write the update classifier's files."),
    "status": ("database", "status", "Show the state of the database."),
    "psql": ("database", "psql", "Open psql on the database."),
    "dsn": ("database", "dsn", "Print the database's connection string."),
    "stop": ("database", "stop", "Stop the embedded server."),
}


def _get_expected_errors() -> tuple[type[Exception], ...]:
    """Returns the exceptions that are reported without a traceback. It doesn't import psycopg."""
    driver = sys.modules.get("psycopg")
    return (pgmind.Error, OSError, *([driver.Error] if driver else []))


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, function, _ = COMMANDS[cmd_name]
        command: click.Command = getattr(import_module(f"pgmind.cli.{module}"), function)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, _, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits silently, as a command piped into `head` should
        except _get_expected_errors() as error:
            click.echo(f"Error: {escape_text(str(error))}", err=True)
            sys.exit(1)


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(pgmind.__version__, prog_name="pgmind")
@with_target
def main(target: Target) -> None:
    """Long-term memory for AI agents, inside Postgres.

    With no DSN, pgmind installs and runs a private Postgres under PGMIND_HOME. Set PGMIND_KEY to act as
    an agent.
    """
