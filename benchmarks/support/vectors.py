"""pgmind's vectors, kept on disk by model and text. As a command, it embeds every set ahead of a run."""

import hashlib
import sqlite3
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.datasets import public
from benchmarks.support.common import build_parser, compute_fingerprint, track_progress
from pgmind.embedding import embedder, models
from pgmind.embedding.embedder import Vectors

STEP = 500
PROBE = "A cache holds one model's vectors, and a model can change under its name."


class VectorCache:
    """The vectors that storing or asking the plain text would make: one for each window of a long text."""

    def __init__(self, directory: Path, model: str) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._embedder = embedder.load(model, models.fetch(model))
        self._file = sqlite3.connect(directory / f"vectors-{compute_fingerprint([model])}.sqlite", timeout=60)
        self._file.execute("pragma journal_mode = wal")
        self._file.execute("create table if not exists vectors (key blob primary key, windows blob)")
        if not np.allclose(self.queries([PROBE])[0], self._embedder.embed([PROBE], "query")[0], atol=1e-4):
            with self._file:
                self._file.execute("delete from vectors")
            self.queries([PROBE])

    def passages(self, texts: Sequence[str]) -> list[Vectors]:
        return self._embed_cached_windows(texts, "passage")

    def queries(self, texts: Sequence[str]) -> list[Vectors]:
        return [windows[0] for windows in self._embed_cached_windows(texts, "query")]

    def _embed_cached_windows(self, texts: Sequence[str], kind: str) -> list[Vectors]:
        keys = {text: hashlib.sha256(f"{kind} {text}".encode()).digest() for text in texts}
        found = {}
        for text, key in keys.items():
            for (kept,) in self._file.execute("select windows from vectors where key = ?", [key]):
                found[text] = np.frombuffer(kept, np.float32).reshape(-1, self._embedder.dimensions)
        missing = [text for text in keys if text not in found]
        for start in range(0, len(missing), STEP):
            step = missing[start : start + STEP]
            found.update(zip(step, self._embedder.embed_windows(step, kind), strict=True))
            with self._file:
                rows = [(keys[text], found[text].tobytes()) for text in step]
                self._file.executemany("insert or replace into vectors values (?, ?)", rows)
        return [found[text] for text in texts]


def main() -> None:
    arguments = build_parser(__doc__)
    arguments.add_argument("--model", default=models.DEFAULT)
    options = arguments.parse_args()
    cache, data = VectorCache(options.cache, options.model), options.data
    corpora = [
        *public.load_locomo(data),
        *public.load_locomo(data, observations=True),
        *public.load_hotpotqa(data),
        *public.load_longmemeval(data),
    ]
    for corpus in track_progress(corpora, "Embedding the accuracy sets"):
        cache.passages([document.content for document in corpus.documents])
        cache.queries([question.text for question in corpus.questions])
    sentences = public.load_sentences(data).memories
    for start in track_progress(range(0, len(sentences), STEP), "Embedding the sentences"):
        cache.passages(sentences[start : start + STEP])


if __name__ == "__main__":
    main()
