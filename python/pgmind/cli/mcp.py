"""pgmind mcp."""

import asyncio
import os
import signal
import sys
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TextIO
from urllib.parse import urlsplit

import click
from click.core import ParameterSource

from pgmind.cli.options import Target, with_target
from pgmind.cli.output import print_status, print_text
from pgmind.integrations.hooks.projects import compute_project_space
from pgmind.mcp import clients

_PORT = click.IntRange(0, 65535)
_project_option = click.option(
    "--project", is_flag=True, help="Default to the space of the working directory's project, as hooks do."
)


@click.group(invoke_without_command=True)
@click.option("--http", is_flag=True, help="Serve streamable HTTP, to agents with keys, in place of stdio.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=_PORT, default=3034, show_default=True, help="Its port.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="Another name that clients reach it by.")
@_project_option
@click.option("--ui/--no-ui", default=True, help="Serve the dashboard too.")
@click.option("--ui-port", type=_PORT, default=3033, show_default=True, help="The dashboard's port.")
@with_target
def mcp(
    target: Target,
    http: bool,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    project: bool,
    ui: bool,
    ui_port: int,
) -> None:
    """Serve memory to agents over the Model Context Protocol."""
    context = click.get_current_context()
    if context.invoked_subcommand:
        return
    sources = {context.get_parameter_source(name) for name in ("host", "port", "allow_host")}
    if not http and sources != {ParameterSource.DEFAULT}:
        raise click.UsageError("--host, --port and --allow-host need --http.")
    if project:
        if http or target.is_space_explicit:
            raise click.UsageError("--project can't be combined with --http or --space.")
        target = replace(target, space=compute_project_space(Path.cwd()))
    protocol_output = _reserve_stdout()

    from pgmind.mcp.backend import Backend
    from pgmind.mcp.http import create_listener, serve_http
    from pgmind.mcp.server import serve_stdio

    backend = Backend(target.dsn, print_status)
    if http:
        serving = serve_http(backend, create_listener(host, port), [host, *allow_host])
    else:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # else Ctrl-C would wait for the thread that reads stdin
        serving = serve_stdio(backend, target.space, protocol_output)
    if ui:
        threading.Thread(target=_serve_dashboard, args=[target, ui_port], daemon=True).start()
    asyncio.run(serving)


def _reserve_stdout() -> TextIO:
    """Returns standard output for the protocol alone, and redirects descriptor 1 to stderr until exit.

    The SDK's own redirection ends before the process does, which is when C libraries flush their buffers.
    """
    protocol_output = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return protocol_output


def _serve_dashboard(target: Target, port: int) -> None:
    from pgmind.cli.ui import connect_without_starting
    from pgmind.dashboard import serve_in_background

    url = serve_in_background(partial(connect_without_starting, target), port)
    if url is None:
        print_status(f"Port {port} is in use, so this server has no dashboard.")
    elif sys.stderr.isatty():
        print_status(f"Dashboard: {url}")
    else:  # clients write stderr to log files, which must not hold the token
        print_status(
            f"Dashboard: {urlsplit(url)._replace(query='', fragment='').geturl()} (`pgmind ui` opens it)"
        )


@mcp.command()
@click.argument("client", type=click.Choice(list(clients.CLIENTS), case_sensitive=False))
@click.option("--url", help="Connect to a running `pgmind mcp --http`, with the key in PGMIND_KEY.")
@_project_option
@with_target
def config(target: Target, client: str, url: str | None, project: bool) -> None:
    """Print the configuration for a client. It keeps the database, space and key that are set now."""
    key = os.getenv("PGMIND_KEY")
    if project and (url or key or target.is_space_explicit):
        raise click.UsageError("--project can't be combined with --url, --space or PGMIND_KEY.")
    if url:
        print_text(clients.format_http_config(client, url, key or "YOUR_AGENT_KEY"))
    else:
        environment = {"PGMIND_DSN": target.dsn, "PGMIND_SPACE": target.space, "PGMIND_KEY": key}
        if target.dsn is None:  # a client does not inherit the shell's environment
            environment["PGMIND_CHANNEL"] = os.getenv("PGMIND_CHANNEL")
            for name in ("PGMIND_HOME", "PGMIND_RUNTIME", "XDG_DATA_HOME"):
                if directory := os.getenv(name):
                    environment[name] = str(Path(directory).expanduser().resolve())
        variables = {name: value for name, value in environment.items() if value}
        print_text(clients.format_stdio_config(client, variables, ["--project"] if project else []))
    print_status(clients.CLIENTS[client].instructions)
    if url and not key:
        print_status("Replace YOUR_AGENT_KEY with a key from `pgmind agent register NAME`.")
    elif key or target.dsn:
        print_status("It holds your key or connection string: keep it out of version control.")
