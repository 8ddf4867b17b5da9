"""Scores whether a later memory makes an earlier one outdated.

The model directory comes from `pgmind.embedding.update_model.fetch_classifier`. This file is also part
of the program of a server's classifier process, so it imports nothing from pgmind.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

# earlier_content, earlier_tags, later_content, later_tags
MemoryPair = tuple[str, Sequence[str] | None, str, Sequence[str] | None]

MAX_PAIR_TOKENS = 128  # DeBERTa's relative positions are linear up to here, which the graph relies on
MAX_TAG_COUNT = 4
MAX_TAG_TOKENS = 12
MAX_CONTENT_CHARACTERS = (
    20_000  # bounds the time to select sentences; the middle of longer content is skipped
)
MAX_THREAD_COUNT = 4
_CLS, _SEP = 1, 2
_STEM_LENGTH = 5
# A sentence or a line. One of over 200 characters is split, at a space if it has one.
_SENTENCE = re.compile(r"\S.{0,200}?(?:[.!?](?=\s)|[\u3002\uff01\uff1f]|$)|\S.{0,200}(?=\s)|\S{1,200}", re.M)
_TERM = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")  # Chinese and Japanese have no spaces


class UpdateClassifier:
    """A cross-encoder with early exits, safe to share between threads.

    The layers are split into stages. A pair whose probability after a stage is below that stage's
    `exit_below` skips the remaining stages. Each pair runs alone, so its score is independent of the batch.
    """

    def __init__(self, directory: Path, manifest: dict[str, Any]) -> None:
        self.name: str = manifest["name"]
        self.threshold: float = manifest["threshold"]
        self._encoder = PairEncoder(directory / "tokenizer.json")
        self._stages = [
            (_create_session(directory / stage["graph"]), stage["exit_below"]) for stage in manifest["stages"]
        ]

    def score_pairs(
        self, pairs: Sequence[MemoryPair], check: Callable[[], object] = lambda: None
    ) -> list[float]:
        """For each pair, the probability that the later memory makes the earlier one outdated.

        A probability of at least `threshold` is an update. `check` is called on the caller's thread after
        each pair, and can cancel the work by raising.
        """
        thread_count = min(os.cpu_count() or 1, MAX_THREAD_COUNT)
        pool = ThreadPoolExecutor(thread_count, "pgmind-classify")
        probabilities = []
        try:
            for probability in pool.map(self._score_pair, pairs):
                probabilities.append(probability)
                check()
        finally:
            pool.shutdown(cancel_futures=True)
        return probabilities

    def _score_pair(self, pair: MemoryPair) -> float:
        states = np.array(self._encoder.encode_pair(pair), np.int64)
        for session, exit_below in self._stages:
            states, probability = session.run(None, {"input": states})
            if probability.item() < exit_below:
                break
        return float(probability.item())


class PairEncoder:
    """Builds the model's input, for both training and inference."""

    def __init__(self, tokenizer_path: Path) -> None:
        import tokenizers

        tokenizer: Any = tokenizers.Tokenizer.from_file(str(tokenizer_path))
        # PyPI has tokenizers 1, which is compiled first, and conda-forge has 0.2x.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

    def encode_pair(self, pair: MemoryPair) -> list[int]:
        """At most `MAX_PAIR_TOKENS` token ids: each memory's unshared tags, then its content."""
        earlier, later = _clip_content(pair[0]), _clip_content(pair[2])
        earlier_tags, later_tags = self._encode_tags(pair[1], pair[3]), self._encode_tags(pair[3], pair[1])
        earlier_ids, later_ids = self._tokenize(earlier), self._tokenize(later)
        budget = MAX_PAIR_TOKENS - len(earlier_tags) - len(later_tags) - 3
        earlier_budget = max(budget // 2, budget - len(later_ids))
        if len(earlier_ids) > earlier_budget:
            earlier_ids = self._select_sentences(earlier, later, earlier_budget)
        if len(later_ids) > budget - len(earlier_ids):
            later_ids = self._select_sentences(later, earlier, budget - len(earlier_ids))
        return [_CLS, *earlier_tags, *earlier_ids, _SEP, *later_tags, *later_ids, _SEP]

    def _tokenize(self, text: str) -> list[int]:
        ids = self._tokenizer.encode(" ".join(text.split()), add_special_tokens=False).ids
        return [token for token in ids if token > _SEP]  # "[SEP]" in a memory must not separate anything

    def _encode_tags(self, tags: Sequence[str] | None, other_tags: Sequence[str] | None) -> list[int]:
        """Tags that both memories have are omitted: they cost time and can't separate two subjects."""
        unshared = sorted(set(tags or ()) - set(other_tags or ()))[:MAX_TAG_COUNT]
        if not unshared:
            return []
        return self._tokenize(" ".join(unshared))[: MAX_TAG_TOKENS - 1] + self._tokenize("|")

    def _select_sentences(self, content: str, other_content: str, token_budget: int) -> list[int]:
        """The token ids of the sentences that share the most with `other_content`, in text order."""
        sentences, other_sentences = _SENTENCE.findall(content), set(_SENTENCE.findall(other_content))
        # A sentence that both memories contain is not the one that changed.
        sentences = [sentence for sentence in sentences if sentence not in other_sentences] or sentences
        other_terms = _extract_terms(other_content)
        shared_terms = [_extract_terms(sentence) & other_terms for sentence in sentences]
        frequencies = Counter(term for terms in shared_terms for term in terms)
        # Short terms are mostly function words, and a term in many sentences identifies none of them.
        overlaps = [
            sum(len(term) ** 2 / frequencies[term] for term in sorted(terms)) for terms in shared_terms
        ]
        # The sentence after a relevant one often continues it with a pronoun: "It is 45 now."
        scores = [overlap + previous / 3 for overlap, previous in zip(overlaps, [0, *overlaps], strict=False)]
        selected: dict[int, list[int]] = {}
        for index in sorted(range(len(sentences)), key=lambda index: -scores[index]):
            ids = self._tokenize(sentences[index])
            if selected and len(ids) > token_budget:
                break
            selected[index] = ids[:token_budget]
            token_budget -= len(selected[index])
        return [token for index in sorted(selected) for token in selected[index]]


def load_classifier(directory: str | Path) -> UpdateClassifier:
    """Load the classifier from the directory that `fetch_classifier` returned, or from a copy of it."""
    return UpdateClassifier(Path(directory), json.loads(Path(directory, "pgmind.json").read_bytes()))


def _clip_content(content: str) -> str:
    half = MAX_CONTENT_CHARACTERS // 2
    return content if len(content) <= MAX_CONTENT_CHARACTERS else f"{content[:half]}\n{content[-half:]}"


def _extract_terms(text: str) -> set[str]:
    return {term[:_STEM_LENGTH] for term in _TERM.findall(text.casefold())}


def _create_session(graph_path: Path) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # failures are raised
    options.enable_mem_pattern = False  # it would keep an allocation plan for every input length
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(str(graph_path), options, providers=["CPUExecutionProvider"])
