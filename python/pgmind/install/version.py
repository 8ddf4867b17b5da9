"""Compares the version of an installed schema with this package's."""

import pgmind
from pgmind.errors import VersionMismatch


def parse_version(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def check_version(installed_version: str) -> None:
    """Raises VersionMismatch unless `installed_version` is this package's version."""
    if installed_version != pgmind.__version__:
        raise VersionMismatch(
            f"the database has pgmind {installed_version}, and this client is {pgmind.__version__}",
            "Run `pgmind upgrade` with the same DSN."
            if parse_version(installed_version) < parse_version(pgmind.__version__)
            else f"Upgrade the client to pgmind {installed_version}.",
        )
