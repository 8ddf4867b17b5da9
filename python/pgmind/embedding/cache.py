"""The cache of converted models: one directory a model, with a manifest that lists its files' digests."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs

MANIFEST = "pgmind.json"


def get_cache_path(label: str, key: object) -> Path:
    """The directory for a model. `key` holds every value that its conversion depends on."""
    digest = hashlib.sha256(repr(key).encode()).hexdigest()[:12]
    return platformdirs.user_cache_path("pgmind") / "models" / f"{label}-{digest}"


def create_model_directory(directory: Path, convert: Callable[[Path], dict[str, Any]]) -> None:
    """Create `directory` atomically, unless it exists or another process creates it first.

    `convert` writes the model's files to the directory that it is given, and returns the manifest.
    """
    if directory.exists():
        return

    from filelock import FileLock

    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{directory}.lock"):
        if directory.exists():
            return
        staging = Path(f"{directory}.new")
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        manifest = convert(staging)
        digests = {path.name: _compute_digest(path) for path in sorted(staging.iterdir())}
        (staging / MANIFEST).write_text(json.dumps(manifest | {"sha256": digests}, indent=2))
        for path in staging.iterdir():
            path.chmod(0o644)
            with path.open("r+b") as file:
                os.fsync(file)
        staging.rename(directory)


def _compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
