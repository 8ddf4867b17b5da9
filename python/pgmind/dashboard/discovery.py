"""Finding a running dashboard. Its URL contains the token, so it is kept in an owner-only directory."""

import html
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pgmind.server.paths import get_default_home


def _get_state_path(port: int, suffix: str) -> Path:
    home = Path(os.environ.get("PGMIND_HOME") or get_default_home()).expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    directory = home / "dashboard"
    directory.mkdir(mode=0o700, exist_ok=True)
    return directory / f"{port}.{suffix}"


def _write_private_file(path: Path, text: str) -> None:
    path.unlink(missing_ok=True)
    with open(path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)


@contextmanager
def publish_url(port: int, url: str) -> Iterator[None]:
    """Publishes `url` for find_running_url. The file lock marks it as valid until the process exits."""
    url_path = _get_state_path(port, "url")
    _write_private_file(url_path, url)
    try:
        with FileLock(_get_state_path(port, "lock"), timeout=1, thread_local=False):
            yield
    finally:
        url_path.unlink(missing_ok=True)
        url_path.with_suffix(".html").unlink(missing_ok=True)


def find_running_url(port: int) -> str | None:
    """The URL of this user's dashboard on `port`, or None. No request is sent to the port."""
    try:
        with FileLock(_get_state_path(port, "lock"), blocking=False):
            return None
    except Timeout:
        return _get_state_path(port, "url").read_text(encoding="utf-8")
    except OSError:
        return None


def write_redirect_page(port: int, url: str) -> str:
    """Returns an owner-only file that redirects to `url`, since every user can read a command line."""
    page, target = _get_state_path(port, "html"), html.escape(url)
    _write_private_file(
        page,
        f'<!doctype html><title>pgmind</title><meta http-equiv="refresh" content="0; url={target}">'
        f'<a href="{target}">Open the dashboard</a>',
    )
    return page.as_uri()
