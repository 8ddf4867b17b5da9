"""The database and space that a command targets, and the options that commands share."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, get_args

import click

import pgmind
from pgmind.cli.output import print_status
from pgmind.results import Category, Visibility

Command = Callable[..., Any]

_EMBEDDING_METHODS = ("store", "store_messages", "recall", "why_not", "list_context_memories")


@dataclass(frozen=True)
class Target:
    dsn: str | None  # None for the embedded server
    space: str | None
    is_space_explicit: bool = False  # from --space, not from PGMIND_SPACE

    def connect(self) -> pgmind.Mind:
        return pgmind.connect(self.dsn, space=self.space, progress=print_status)

    def call_method(self, method: str, **arguments: Any) -> Any:
        """Calls a method of the client: in the CLI daemon if it accepts the call, else in this process."""
        if arguments.get("spaces") and self.is_space_explicit:  # `spaces` overrides only a default space
            arguments["space"] = self.space

        def call_directly() -> Any:
            with self.connect() as mind:
                return getattr(mind, method)(**arguments)

        # A cross-encoder is too large to keep loaded, and an empty DSN depends on libpq's defaults.
        if arguments.get("rerank") or self.dsn == "":
            return call_directly()
        from pgmind import server
        from pgmind.cli import daemon
        from pgmind.cli.daemon.protocol import Call, DaemonUnavailable

        database = self.dsn or server.Server()
        with suppress(DaemonUnavailable):
            return daemon.send_call(
                database, Call(method, arguments, os.getenv("PGMIND_KEY") or None, self.space)
            )
        result = call_directly()
        if method in _EMBEDDING_METHODS:  # after another method, the daemon might download an unused model
            daemon.start_daemon(database)
        return result


def with_target(command: Command) -> Command:
    """Adds --dsn and --space, and passes the `Target` first. They may precede or follow the command."""

    @click.option("--dsn", metavar="DSN", help="The database.  [default: PGMIND_DSN, else the embedded one]")
    @click.option("--space", metavar="NAME", help="The space.  [default: PGMIND_SPACE, else 'default']")
    @wraps(command)
    def run(dsn: str | None, space: str | None, **options: Any) -> Any:
        context = click.get_current_context()
        target = context.obj or Target(os.getenv("PGMIND_DSN") or None, os.getenv("PGMIND_SPACE") or None)
        if dsn is not None:
            target = replace(target, dsn=dsn)
        if space is not None:
            target = replace(target, space=space, is_space_explicit=True)
        context.obj = target
        return command(target, **options)

    return run


def with_mind(command: Command) -> Command:
    """Like `with_target`, but passes a connected client."""

    @with_target
    @wraps(command)
    def run(target: Target, **options: Any) -> Any:
        with target.connect() as mind:
            return command(mind, **options)

    return run


def _split_commas(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> list[str] | None:
    return [part.strip() for value in values if value for part in value.split(",")] if values else None


def build_list_option(*names: str, help: str) -> Callable[[Command], Command]:
    """Returns an option that takes comma-separated values and may be repeated. It is None if absent."""
    return click.option(*names, multiple=True, metavar="A,B", callback=_split_commas, help=help)


def build_tags_option(help: str) -> Callable[[Command], Command]:
    return build_list_option("-t", "--tags", "--tag", help=help)


class _JsonObject(click.ParamType[dict[str, Any]]):
    name = "json"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> dict[str, Any]:
        try:
            parsed = json.loads(value)
        except (ValueError, RecursionError) as error:
            self.fail(f"it is not valid JSON: {error}", param, ctx)
        if not isinstance(parsed, dict):
            self.fail('it must be a JSON object, such as {"customer": "Ann"}', param, ctx)
        return parsed


metadata_type = _JsonObject()
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
category_option = click.option("--category", type=click.Choice(get_args(Category)))
visibility_option = click.option("--visibility", type=click.Choice(get_args(Visibility)))
top_k_option = click.option("-k", "--top-k", type=int, metavar="N", help="The number of results.")
id_argument = click.argument("id", type=int)
