"""pgmind ui."""

import os
import webbrowser
from contextlib import suppress
from functools import partial
from urllib.parse import urlencode

import click

from pgmind import Error, Mind
from pgmind.cli.options import Target, with_target
from pgmind.cli.output import print_status, print_text
from pgmind.dashboard import DEFAULT_PORT, Dashboard, discovery
from pgmind.server import Server


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), help=f"0 takes any free one.  [default: {DEFAULT_PORT}]"
)
@click.option("--open/--no-open", "browser", default=True, help="Open it in the browser.")
@with_target
def ui(target: Target, port: int | None, browser: bool) -> None:
    """Open the dashboard, and print its URL.

    If yours is already running, as it is beside `pgmind mcp`, this opens that one. With a DSN or a key it
    always starts another, on a free port if the usual one is taken.
    """
    requested_port = DEFAULT_PORT if port is None else port
    if (
        target.dsn is None
        and not os.getenv("PGMIND_KEY")
        and (url := discovery.find_running_url(requested_port))
    ):
        print_status("Your dashboard is already running. To start another, add --port 0.")
        _show_url(requested_port, url, target, browser)
        return
    target.connect().close()  # a wrong DSN or key is reported here, and a first install shows its steps
    connect_client = partial(connect_without_starting, target)
    try:
        dashboard = Dashboard(connect_client, requested_port)
    except OSError as error:
        if port is not None:
            raise Error(
                f"can't listen on port {port}: {error.strerror}", "--port 0 takes a free one."
            ) from error
        print_status(f"Port {DEFAULT_PORT} is taken, so this dashboard is on another.")
        dashboard = Dashboard(connect_client, 0)
    with dashboard, suppress(KeyboardInterrupt):
        print_status("Whoever has this URL can read and change your memories. Ctrl+C stops the dashboard.")
        _show_url(dashboard.port, dashboard.url, target, browser)
        dashboard.wait()


def connect_without_starting(target: Target) -> Mind:
    """Connects by DSN, so that an open tab's polling does not restart a server that the user stopped."""
    return Target(Server().dsn if target.dsn is None else target.dsn, target.space).connect()


def _show_url(port: int, url: str, target: Target, browser: bool) -> None:
    if target.space is not None:
        url += "&" + urlencode({"space": target.space})
    print_text(url)
    if browser:
        with suppress(OSError):  # the printed URL still works
            webbrowser.open(discovery.write_redirect_page(port, url))
