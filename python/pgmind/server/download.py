"""Installs conda-forge packages: `python download.py PREFIX CACHE SPEC...`.

With `--list` for PREFIX, it only prints the name and version of each package that it would install.
It is a script so that it has its own event loop and umask, and so that Ctrl-C terminates it at once.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install_packages(prefix: str, cache: Path, specs: list[str]) -> None:
    records = await rattler.solve(
        [os.environ.get("PGMIND_CHANNEL") or "conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
        strategy="highest",
    )
    if prefix == "--list":
        print("\n".join(f"{record.name.normalized} {record.version}" for record in records), flush=True)
    else:
        await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(install_packages(sys.argv[1], Path(sys.argv[2]), sys.argv[3:]))
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # rattler's threads can still be calling into Python while the interpreter shuts down
