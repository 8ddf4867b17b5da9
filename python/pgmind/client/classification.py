"""The update classifier in a client's process, for a database that can't run it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from pgmind.errors import EmbedderError
from pgmind.results import ProgressCallback

if TYPE_CHECKING:
    from pgmind.embedding.update_classifier import UpdateClassifier


@dataclass(frozen=True)
class UnclassifiedPair:
    predecessor_id: int
    predecessor_content: str
    predecessor_tags: list[str]
    successor_id: int
    successor_content: str
    successor_tags: list[str]


class ClassifierLoader:
    """Fetches and loads the classifier on first use. It lasts for one `maintain`, and so does the model.

    Its methods block, and raise EmbedderError if the classifier is unavailable.
    """

    def __init__(self, progress: ProgressCallback | None, is_embedded: bool) -> None:
        self.is_fetched = False
        self.is_registered = False  # whether the database has accepted the directory
        self._progress = progress
        self._is_embedded = is_embedded

    def fetch_directory(self) -> Path:
        """Returns the model's directory. For the embedded server, it is a copy that the server can read."""
        from pgmind.embedding.models import build_missing_package_error
        from pgmind.embedding.update_model import BASE_MODEL, fetch_classifier
        from pgmind.server import Server

        if not self._is_embedded and not find_spec("onnxruntime"):
            raise build_missing_package_error(BASE_MODEL, ModuleNotFoundError(name="onnxruntime"))
        directory = fetch_classifier(self._progress)
        self.is_fetched = True
        return Server().publish_model(directory) if self._is_embedded else directory

    def classify_pairs(self, pairs: Sequence[UnclassifiedPair]) -> dict[str, object]:
        """Returns the arguments of `supply_classifications`."""
        probabilities = self._classifier.score_pairs(
            [
                (p.predecessor_content, p.predecessor_tags, p.successor_content, p.successor_tags)
                for p in pairs
            ]
        )
        items = [
            {"predecessor_id": p.predecessor_id, "successor_id": p.successor_id, "probability": probability}
            for p, probability in zip(pairs, probabilities, strict=True)
        ]
        return {"items": json.dumps(items), "threshold": self._classifier.threshold}

    @cached_property
    def _classifier(self) -> UpdateClassifier:
        from pgmind.embedding.update_classifier import load_classifier
        from pgmind.embedding.update_model import get_classifier_directory

        try:
            return load_classifier(get_classifier_directory())
        except Exception as error:  # tokenizers and ONNX Runtime raise nothing more specific
            raise EmbedderError(f"could not load the update classifier: {error}") from error
