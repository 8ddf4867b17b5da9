"""File operations that are safe when hooks run concurrently or are killed."""

import os
import time
from pathlib import Path

_MAX_LOG_BYTES = 1_000_000


def create_private_directory(directory: Path) -> None:
    """Creates `directory` and its missing parents with mode 700."""
    if not directory.is_dir():
        create_private_directory(directory.parent)
        directory.mkdir(mode=0o700, exist_ok=True)


def write_atomically(path: Path, text: str, mode: int = 0o600) -> None:
    create_private_directory(path.parent)
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        temporary_path.touch(0o600)
        temporary_path.write_text(text, "utf-8", "backslashreplace", newline="")
        temporary_path.chmod(mode)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def append_log(directory: Path, message: str) -> None:
    """Appends to hooks.log. A client may show a hook's stderr to the user, or pass it to the model."""
    create_private_directory(directory)
    path = directory / "hooks.log"
    if path.exists() and path.stat().st_size > _MAX_LOG_BYTES:
        path.replace(path.with_suffix(".log.1"))
    with path.open("a", encoding="utf-8", errors="backslashreplace") as log:
        log.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {message}\n")
