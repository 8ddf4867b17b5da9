"""The runtime directory: the server's programs (Postgres, pgvector, PL/Python) and the models that it reads.

The programs embed their prefix, and other homes' servers may be running from it. So an update installs a new
prefix beside the old one, and then switches the symbolic link `postgres-MAJOR.current` to it.
"""

import hashlib
import os
import platform
import shutil
import stat
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pgmind.server.paths import (
    ServerError,
    create_readable_directory,
    get_server_uid,
    hold_lock,
    open_descriptor,
)

PACKAGES = (
    "pgvector >=0.8",
    "postgresql-plpython",
    "numpy >=2",
    "onnxruntime >=1.24 *cpu",
    "tokenizers >=0.22",
)

_UPDATED_PACKAGES = ("postgresql", "pgvector")
_DOWNLOAD_COMMAND = (sys.executable, "-P", str(Path(__file__).with_name("download.py")))
_MAX_PREFIX_BYTES = 200  # conda's binaries reserve a fixed length for it
_MIN_MACOS_VERSION = 14
# Verifies the install, and writes bytecode, which the server's user may not be allowed to do.
_IMPORT_TEST = "import concurrent.futures.thread, json, mmap, numpy, onnxruntime, tokenizers"


def install(prefix: Path, major: str, progress: Callable[[str], object]) -> None:
    """Installs one major version of Postgres in `prefix`, unless a complete install is there."""
    if (prefix / ".complete").exists():
        return
    _check_platform()
    create_readable_directory(prefix.parent)
    with hold_lock(prefix.parent / "install.lock") as lock:
        if not (prefix / ".complete").exists():
            progress(f"Downloading Postgres {major} (about 130 MB, once)")
            _install_packages(prefix, [f"postgresql {major}.*", *PACKAGES], lock)


def update(prefix: Path, major: str, progress: Callable[[str], object]) -> dict[str, str]:
    """Installs the channel's newest Postgres `major` and pgvector, and returns the versions that changed."""
    directory = prefix.parent
    with hold_lock(directory / "install.lock") as lock:
        records = (path.name.rsplit("-", 2) for path in prefix.glob("conda-meta/*-*-*.json"))
        installed = {name: version for name, version, _ in records if name in _UPDATED_PACKAGES}
        specs = [f"postgresql {major}.*", *PACKAGES, *(f"{n} >={v}" for n, v in installed.items())]
        listing = _run_step([*_DOWNLOAD_COMMAND, "--list", str(directory / "downloads"), *specs], lock)
        offered = dict(line.split() for line in listing.splitlines())
        changes = {name: offered[name] for name in installed if offered[name] != installed[name]}
        if changes:
            progress(f"Downloading {', '.join(f'{name} {version}' for name, version in changes.items())}")
            generation = int(prefix.suffix.lstrip(".") or 0) + 1
            new_prefix = directory / f"postgres-{major}.{generation}"
            _install_packages(new_prefix, specs, lock)
            link = directory / f"postgres-{major}.new"
            link.unlink(missing_ok=True)
            link.symlink_to(new_prefix.name)
            link.replace(link.with_suffix(".current"))
            _remove_unused_prefixes(directory, major, keep={prefix, new_prefix})
        shutil.rmtree(directory / "downloads", ignore_errors=True)
    return changes


def _check_platform() -> None:
    if sys.platform == "darwin":
        version, _, machine = platform.mac_ver()
        if machine != "arm64" or int(version.partition(".")[0]) < _MIN_MACOS_VERSION:
            raise ServerError(
                f"The embedded server needs Apple silicon and macOS {_MIN_MACOS_VERSION} or later, "
                f"and this is macOS {version} on {machine}. Set PGMIND_DSN to a Postgres that has pgvector."
            )


def _install_packages(prefix: Path, specs: list[str], lock: int) -> None:
    # initdb passes its own path to a shell.
    if set(str(prefix)) & set('"$`\\\n') or len(os.fsencode(prefix)) > _MAX_PREFIX_BYTES:
        raise ServerError(f"Postgres cannot run from {prefix}. Set PGMIND_RUNTIME to a short, plain path.")
    # A prefix can't be staged and renamed. An interrupted install restarts, and reuses complete downloads.
    shutil.rmtree(prefix, ignore_errors=True)
    cache = prefix.parent / "downloads"
    _run_step([*_DOWNLOAD_COMMAND, str(prefix), str(cache), *specs], lock)
    _run_step([str(prefix / "bin" / "python"), "-I", "-c", _IMPORT_TEST], lock)
    shutil.rmtree(cache)
    os.sync()
    (prefix / ".complete").touch()


def _run_step(command: list[str], lock: int) -> str:
    process = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", umask=0o022, pass_fds=[lock]
    )
    if process.returncode:
        raise ServerError(
            f"Could not install Postgres: {process.stderr.strip()}\n"
            "The first run needs to reach conda-forge, as does an update. Try again, or set PGMIND_DSN."
        )
    return process.stdout


def _remove_unused_prefixes(directory: Path, major: str, keep: set[Path]) -> None:
    import psutil

    in_use = {Path(process.info["exe"] or "/").parent.parent for process in psutil.process_iter(["exe"])}
    for prefix in {directory / f"postgres-{major}", *directory.glob(f"postgres-{major}.[0-9]*")}:
        if prefix not in keep | in_use:
            (prefix / ".complete").unlink(missing_ok=True)
            shutil.rmtree(prefix, ignore_errors=True)


def publish(directory: Path, models: Path) -> Path:
    """Copies a model's files to a content-addressed subdirectory of `models`, and returns it."""
    # The manifest holds a digest of the other files, so they need not be read.
    target = models / hashlib.sha256((directory / "pgmind.json").read_bytes()).hexdigest()[:16]
    if target.exists():
        return target
    create_readable_directory(models)
    with hold_lock(models / "publish.lock"):
        if not target.exists():
            staging = models / ".staging"
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir(mode=0o700)
            for file in filter(Path.is_file, directory.iterdir()):
                _link_or_copy(file, staging / file.name)
            if os.geteuid() == 0:  # a model can be private: root's server may read it, and nobody else
                os.chown(staging, 0, get_server_uid())
                staging.chmod(0o750)
            staging.rename(target)
    return target


def _link_or_copy(source: Path, target: Path) -> None:
    """Creates a world-readable copy of a file, as a hard link where possible."""
    status = source.lstat()
    if (status.st_mode, status.st_uid) == (stat.S_IFREG | 0o644, os.geteuid()):
        with suppress(OSError):  # another file system
            return target.hardlink_to(source)
    shutil.copyfile(source, target)
    target.chmod(0o644)
    with open_descriptor(target) as copy:
        return os.fsync(copy)
