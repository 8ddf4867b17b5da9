"""The dashboard: a web application on the loopback address, with the access rights of one client."""

from collections.abc import Callable

from pgmind import Mind
from pgmind.dashboard.server import DEFAULT_PORT, Dashboard

__all__ = ["DEFAULT_PORT", "Dashboard", "serve_in_background"]


def serve_in_background(connect: Callable[[], Mind], port: int = DEFAULT_PORT) -> str | None:
    """Serves the dashboard until the process ends. Returns its URL and token, or None if the port is taken.

    Nothing is written to stdout, and `connect` is not called before someone opens the page.
    """
    try:
        return Dashboard(connect, port).url
    except OSError:
        return None
