"""What the benchmarks share: options, progress and Markdown tables."""

import argparse
import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import track

SOURCE = "benchmark"


def build_parser(description: str | None, *, requires_data: bool = True) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    if requires_data:
        arguments.add_argument(
            "--data", type=Path, required=True, help="the directory that holds the data sets"
        )
    arguments.add_argument(
        "--cache",
        type=Path,
        default=Path.home() / ".cache" / "pgmind-benchmarks",
        help="where vectors and the peer's vaults are kept (default: %(default)s)",
    )
    return arguments


def add_sizes(arguments: argparse.ArgumentParser) -> None:
    arguments.add_argument(
        "--sizes", type=int, nargs="+", default=[1_000, 10_000, 100_000], help="memories in the store"
    )


def compute_fingerprint(texts: Iterable[str]) -> str:
    """Returns a short hash of `texts`, which keys whatever is cached for them."""
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:12]


def track_progress[T](steps: Sequence[T], description: str) -> Iterable[T]:
    console = Console(stderr=True)
    return track(steps, description, console=console, transient=True, disable=not console.is_terminal)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row), "|")
    print(flush=True)
