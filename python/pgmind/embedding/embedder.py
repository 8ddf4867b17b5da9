"""Embeds text, with a model directory that `pgmind.embedding.models.fetch` created.

This file is also part of the program of a server's embedder process, so it imports nothing from pgmind.
"""

import ctypes
import json
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Vectors = np.ndarray[Any, np.dtype[np.float32]]

MANIFEST = "pgmind.json"
OVERLAP = 1 / 8  # of a window, so that a sentence on a boundary is complete in one of the two
QUERY_WINDOWS = 4  # bounds the time of a very long query
MAX_THREADS = 8
_M_ARENA_MAX = -8  # from malloc.h


class Embedder:
    """One model, safe to share between threads.

    Each window runs alone on one core. On a CPU that is as fast as padded batches, it needs little
    memory, and a text's vector never depends on the rest of its batch.
    """

    def __init__(self, name: str, directory: Path, manifest: dict[str, Any]) -> None:
        self._manifest = manifest
        self.name = name
        self.dimensions: int = manifest["dimensions"]
        self._tokenize = _load_tokenizer(directory / "tokenizer.json")
        self._prompts: dict[str, str] = manifest["prompts"]
        sessions = {file: _create_session(directory / file) for file in set(manifest["graphs"].values())}
        self._sessions = {kind: sessions[file] for kind, file in manifest["graphs"].items()}
        _call_glibc("malloc_trim", 0)

    def embed_windows(
        self, texts: Sequence[str], kind: str = "passage", check: Callable[[], object] = lambda: None
    ) -> list[Vectors]:
        """Returns unit vectors for each text: a row for each window of a passage, and one row for a query.

        `check` is called between windows, and can cancel the work by raising.
        """
        if kind not in self._prompts:
            raise ValueError(f"kind must be 'query' or 'passage', not {kind!r}")
        if isinstance(texts, str):
            raise TypeError("texts must be a list of strings, not one string")
        jobs = (
            (item, ids) for item, text in enumerate(texts) for ids in self._split_into_windows(text, kind)
        )
        window_vectors: list[list[Vectors]] = [[] for _ in texts]
        session = self._sessions[kind]

        def run_window(job: tuple[int, list[int]]) -> tuple[int, Vectors]:
            return job[0], session.run(None, {"input_ids": np.array([job[1]], np.int64)})[0][0]

        is_small = sum(map(len, texts)) < 4 * self._manifest["window"]
        map_jobs = map if is_small and len(texts) == 1 else _map_in_parallel
        try:
            for item, vector in map_jobs(run_window, jobs):
                window_vectors[item].append(vector)
                check()
        finally:
            if not is_small:
                self._release_memory(kind)
        unit_vectors = [_normalize(np.stack(rows)) for rows in window_vectors]
        return [_average(rows)[None] for rows in unit_vectors] if kind == "query" else unit_vectors

    def embed(self, texts: Sequence[str], kind: str = "passage") -> Vectors:
        """Returns one unit vector for each text: the mean of its windows."""
        means = [_average(rows) for rows in self.embed_windows(texts, kind)]
        return np.array(means, np.float32).reshape(len(texts), self.dimensions)

    def _release_memory(self, kind: str) -> None:
        """Frees a large job's memory, which the process would otherwise retain."""
        shrink = _import_onnxruntime().RunOptions()
        shrink.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        self._sessions[kind].run(
            None, {"input_ids": np.array(self._split_into_windows("", kind), np.int64)}, shrink
        )
        _call_glibc("malloc_trim", 0)

    def _split_into_windows(self, text: str, kind: str) -> list[list[int]]:
        """Returns the token ids of each window, with the model's prompt and special tokens."""
        prompt = self._prompts[kind]
        ids = self._tokenize(prompt + text)
        prompt_length = len(self._tokenize(prompt.rstrip())) if prompt else 0
        head, body = self._manifest["opening"] + ids[:prompt_length], ids[prompt_length:]
        tail = self._manifest["closing"]
        parts = compute_window_spans(len(body), self._manifest["window"] - len(head) - len(tail))
        if kind == "query" and len(parts) > QUERY_WINDOWS:
            parts = [parts[i * (len(parts) - 1) // (QUERY_WINDOWS - 1)] for i in range(QUERY_WINDOWS)]
        return [head + body[start:stop] + tail or [0] for start, stop in parts]  # a graph needs a token


def load(name: str, directory: str | Path) -> Embedder:
    """Loads the model `name` from its directory."""
    manifest = json.loads(Path(directory, MANIFEST).read_bytes())
    # A model that is identified by its path has no name to check.
    if manifest["name"] not in (None, name) and not Path(name).expanduser().is_dir():
        raise ValueError(f"{directory} holds the model {manifest['name']}, not {name}")
    return Embedder(name, Path(directory), manifest)


def format_vector(vector: Any) -> str:
    """Returns a vector in pgvector's text format. Nine digits keep every float32 exact."""
    values = np.asarray(vector).tolist()
    return "[" + ("%.9g," * len(values) % tuple(values))[:-1] + "]"


def compute_window_spans(length: int, max_length: int) -> list[tuple[int, int]]:
    """Returns the fewest overlapping ranges of equal size, at most `max_length`, that cover `length`."""
    if length <= max_length:
        return [(0, length)]
    overlap = int(max_length * OVERLAP)
    stride_total = length - overlap
    count = -(-stride_total // (max_length - overlap))
    return [(i * stride_total // count, (i + 1) * stride_total // count + overlap) for i in range(count)]


def _normalize(vectors: Vectors) -> Vectors:
    norms = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    unit_vectors: Vectors = vectors / np.maximum(norms, 1e-12)
    return unit_vectors


def _average(rows: Vectors) -> Vectors:
    return rows[0] if len(rows) == 1 else _normalize(rows.mean(axis=0))


def _load_tokenizer(path: Path) -> Callable[[str], list[int]]:
    """Returns a function from text to token ids that treats special tokens, such as [SEP], as plain text."""
    import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):  # PyPI has tokenizers 1, and conda-forge 0.2x
        encode = partial(tokenizer.compile().encode, encode_special_tokens=True)
        return lambda text: list(encode(text, add_special_tokens=False).ids)
    tokenizer.encode_special_tokens = True
    # Unlike encode, this releases the GIL, so a long text doesn't block other threads.
    return lambda text: tokenizer.encode_batch_fast([text], add_special_tokens=False)[0].ids


def _import_onnxruntime() -> Any:
    """Imports onnxruntime with its telemetry disabled."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


def _create_session(path: Path) -> Any:
    options = _import_onnxruntime().SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every length of text
    options.log_severity_level = 4  # failures are raised
    return _import_onnxruntime().InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def use_one_heap() -> None:
    """Limits glibc to one malloc arena, because malloc_trim can't shrink a per-thread arena."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def _call_glibc(function: str, *arguments: int) -> None:
    """Calls a function of glibc's allocator, which retains freed memory until it is trimmed."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "gnu_get_libc_version"):
        getattr(libc, function)(*arguments)


def _map_in_parallel(function: Callable[[Any], Any], jobs: Iterator[Any]) -> Iterator[Any]:
    """Like `map`, on every core, with a bounded number of pending results."""
    from concurrent.futures import Future, ThreadPoolExecutor

    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    thread_count = min(core_count, MAX_THREADS)
    pending: deque[Future[Any]] = deque()
    pool = ThreadPoolExecutor(thread_count, "pgmind-embed")
    try:
        for job in jobs:
            pending.append(pool.submit(function, job))
            if len(pending) > 8 * thread_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
