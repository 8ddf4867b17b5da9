"""A private Postgres that installs itself on first use and stays up between commands."""

from pgmind.server.paths import ServerError
from pgmind.server.server import Server

__all__ = ["Server", "ServerError"]
