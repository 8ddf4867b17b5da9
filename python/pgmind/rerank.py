"""Optional reranking with a cross-encoder, which scores the query and a memory as a pair."""

from collections.abc import Sequence

from pgmind.errors import EmbedderError

DEFAULT = "cross-encoder/ms-marco-MiniLM-L6-v2"


class Reranker:
    """A sentence-transformers cross-encoder. `name` is its Hugging Face name or its directory."""

    def __init__(self, name: str = DEFAULT) -> None:
        try:
            from sentence_transformers import CrossEncoder
        except ImportError as error:
            raise EmbedderError(
                f"reranking needs sentence-transformers: {error}", "Run: pip install sentence-transformers"
            ) from error
        try:
            self._model = CrossEncoder(name, processor_kwargs={"split_special_tokens": True})
        except (OSError, ValueError) as error:
            raise EmbedderError(
                f"could not load the reranker {name}: {error}", f"Name a cross-encoder, such as {DEFAULT}."
            ) from error
        if self._model.num_labels != 1:
            raise EmbedderError(f"{name} is a classifier, not a reranker", f"Try {DEFAULT}.")
        self.name = name

    def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        """Returns each text's relevance to `query`, from 0 to 1. A long text is truncated."""
        import torch

        pairs = [(query, text) for text in texts]
        scores = self._model.predict(
            pairs, batch_size=8, activation_fn=torch.sigmoid, show_progress_bar=False
        )
        return [float(score) for score in scores]
