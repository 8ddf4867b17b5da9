"""pgmind status, psql, dsn and stop."""

import os
import shutil
from collections.abc import Iterator, Mapping
from typing import Any

import click
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from pgmind import Error, errors
from pgmind.cli.options import Target, json_option, with_target
from pgmind.cli.output import print_fields, print_text
from pgmind.install import build
from pgmind.server import Server


@click.command()
@json_option
@with_target
def status(target: Target, as_json: bool) -> None:
    """Show the version, model, layers and maintenance of the database. Never starts the embedded server."""
    report: dict[str, Any] = {}
    if target.dsn is None:
        server = Server()
        report["server"] = {"home": str(server.home), "running": server.is_running()}
    if target.dsn is not None or report["server"]["running"]:
        with target.connect() as mind:
            report |= mind.status()
        report["layers"] = {
            layer.name: "on" if layer.name in report["layers"] else _describe_requirements(layer)
            for layer in build.list_layers()
        }
    print_fields(report if as_json else dict(_flatten_fields(report)), as_json)


def _describe_requirements(layer: build.Layer) -> str:
    modules = f" with {', '.join(layer.imports)}" if layer.imports else ""
    requirements = ", ".join(layer.extensions) + modules
    return f"off: `pgmind install` as a superuser adds it, if the server has {requirements}"


def _flatten_fields(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flatten_fields(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@with_target
def psql(target: Target, arguments: tuple[str, ...]) -> None:
    """Open psql on the database. ARGUMENTS go to psql, as in: pgmind psql -c 'select pgmind.version()'."""
    with errors.translate_connection_errors():
        parameters = conninfo_to_dict(_resolve_dsn(target))
    program = shutil.which("psql", path=Server().bin if target.dsn is None else None)
    if program is None:
        raise Error("psql is not on PATH", "Install the PostgreSQL client programs.")
    # Secrets go in the environment, as other users can read a command line.
    environment = dict(os.environ)
    if password := parameters.pop("password", None):
        environment["PGPASSWORD"] = str(password)
    options = str(parameters.pop("options", None) or environment.get("PGOPTIONS", ""))
    for name, value in {"key": environment.get("PGMIND_KEY"), "space": target.space}.items():
        if value:
            escaped = "".join(
                f"\\{character}" if not character.isalnum() else character for character in value
            )
            options += f" -c pgmind.{name}={escaped}"
    if options:
        environment["PGOPTIONS"] = options
    os.execve(program, [program, "--dbname", make_conninfo("", **parameters), *arguments], environment)


@click.command()
@with_target
def dsn(target: Target) -> None:
    """Print the database's connection string, starting the embedded server if that is the one."""
    print_text(_resolve_dsn(target))


def _resolve_dsn(target: Target) -> str:
    if target.dsn is not None:
        return target.dsn
    target.connect().close()
    return Server().dsn


@click.command()
def stop() -> None:
    """Stop the embedded server. The next command that requirements it starts it again."""
    server = Server()
    was_running = server.is_running()
    server.stop()
    print_text("Stopped the embedded server." if was_running else "The embedded server is not running.")
