"""Compartment, the peer, in-process with its defaults. As a command, it builds its vaults ahead of a run."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.datasets import public
from benchmarks.datasets.public import Corpus
from benchmarks.support.common import SOURCE, add_sizes, build_parser, compute_fingerprint, track_progress
from benchmarks.support.metrics import Answer

CALLER = "user"
PASSPHRASE = "benchmark"
IMPORT_STEP = 2000

Vault = Any  # Compartment ships no type information.


def open_vault(path: Path) -> Vault:
    """Open the vault at `path`, or create it empty."""
    os.environ["COMPARTMENT_EMBED_DAEMON"] = "0"
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime  # noqa: F401 (it crashes if it is loaded after usearch, as a large vault would have it)
    from compartment.vault import Vault

    return Vault.unlock(str(path), PASSPHRASE) if path.exists() else Vault.create(str(path), PASSPHRASE)


def describe() -> str:
    return f"Compartment {version('compartment')} with usearch {version('usearch')}."


def accepts(text: str) -> bool:
    """Whether a single store would take the text: it refuses long ones, and lists."""
    from compartment import gate

    return gate.rejection(text, gate.DEFAULT_MAX_CHARS) is None


def store(vault: Vault, text: str) -> None:
    vault.store(text, CALLER, source=SOURCE)


def store_many(vault: Vault, texts: Sequence[str]) -> None:
    """Its quickest batch route, which embeds the texts together and writes the vault once."""
    vault.import_jsonl("\n".join(json.dumps({"text": text, "source": SOURCE}) for text in texts), CALLER)


def search(vault: Vault, query: str, top_k: int) -> list[str]:
    return [hit["id"] for hit in vault.search(query, CALLER, top_k=top_k)["results"]]


@contextmanager
def precompute_query_vectors(vault: Vault, queries: Sequence[str]) -> Iterator[None]:
    """Its search takes no vector, so these queries are embedded now, and looked up when it asks for them."""
    embed = vault.embedder.embed_query
    ready = {query: embed(query) for query in queries}
    vault.embedder.embed_query = lambda query: ready[query] if query in ready else embed(query)
    try:
        yield
    finally:
        vault.embedder.embed_query = embed


@contextmanager
def open_cli(vault: Path) -> Iterator[Callable[..., None]]:
    """Runs its command as in daily use, which is quickest: unlocked, and with its embedding daemon."""
    program = [str(Path(sys.executable).with_name("compartment")), "--vault", str(vault)]
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"COMPARTMENT_HOME": home, "COMPARTMENT_EMBED_DAEMON": "1"}

        def run(*arguments: str) -> None:
            subprocess.run([*program, *arguments], env=environment, check=True, stdout=subprocess.DEVNULL)

        run("unlock", "--passphrase", PASSPHRASE)
        try:
            yield run
        finally:
            run("embed-daemon", "stop")
            run("lock")


def answers(corpora: Sequence[Corpus], top_k: int) -> list[Answer]:
    """Its rankings, from a vault a corpus that holds the same texts and dates."""
    found = []
    for corpus in track_progress(corpora, "Asking Compartment"):
        with tempfile.TemporaryDirectory() as directory:
            vault = open_vault(Path(directory) / "vault")
            labels: dict[str, frozenset[str]] = {}
            for document in corpus.documents:
                created = document.created_at and document.created_at.timestamp()
                # Ungated, as in its import: the gate would refuse every long turn.
                stored = vault.store(document.content, CALLER, source=SOURCE, created=created, _gate=False)
                labels.setdefault(stored["id"], document.labels)
            for question in corpus.questions:
                hits = search(vault, question.text, top_k)
                found.append(Answer(corpus, question, [labels[hit] for hit in hits]))
    return found


def get_cached_vault(cache: Path, texts: Sequence[str], size: int) -> Path:
    """A vault of exactly the first `size` texts. It grows from the largest smaller one, and resumes."""
    directory = cache / f"compartment-{compute_fingerprint(texts)}"
    directory.mkdir(parents=True, exist_ok=True)
    path, partial = directory / f"{size}.vault", directory / f"{size}.partial"
    if path.exists():
        return path
    smaller = [int(built.stem) for built in directory.glob("*.vault") if int(built.stem) < size]
    if smaller and not partial.exists():
        shutil.copy(directory / f"{max(smaller)}.vault", partial)
    vault = open_vault(partial)
    # For this load only: it would drop look-alikes, and end with fewer memories than asked for.
    vault.config.settings["duplicate_threshold"] = 2.0
    for start in track_progress(
        range(vault.status()["records"], size, IMPORT_STEP), f"Compartment, {size:,}"
    ):
        store_many(vault, texts[start : min(start + IMPORT_STEP, size)])
    vault.lock()
    return partial.rename(path)


def main() -> None:
    arguments = build_parser(__doc__)
    add_sizes(arguments)
    options = arguments.parse_args()
    texts = public.load_sentences(options.data).memories
    for size in sorted(options.sizes):
        print(get_cached_vault(options.cache, texts, size), flush=True)


if __name__ == "__main__":
    main()
