"""Converts vectors from the types that callers pass to pgvector's."""

import json
from collections.abc import Sequence
from numbers import Real
from typing import Any

from pgvector import HalfVector, Vector

from pgmind.errors import InvalidInput

# SQL rejects longer content, so embedding it would only delay the error.
MAX_TEXT_LENGTH = 100_000


def is_embeddable(text: object) -> bool:
    return isinstance(text, str) and 0 < len(text) <= MAX_TEXT_LENGTH


def convert_to_vector(value: Any, field: str) -> Vector:
    """Returns a sequence of numbers, a numpy array or a pgvector value as a `Vector`."""
    if isinstance(value, Vector):
        return value
    try:
        if isinstance(value, str):
            value = json.loads(value)
        elif isinstance(value, HalfVector):
            value = value.to_list()
        return Vector(list(value) if isinstance(value, Sequence) and not isinstance(value, bytes) else value)
    except OverflowError, TypeError, ValueError:
        raise InvalidInput(f"{field} must be a flat list or array of numbers") from None


def format_embedding(value: Any, field: str = "embedding") -> str | list[str]:
    """Returns one vector, or one for each window of a long text, in pgvector's text format."""
    from pgmind.embedding.embedder import format_vector  # imports numpy

    is_nested = getattr(value, "ndim", None) == 2 or (
        isinstance(value, list | tuple) and value and not isinstance(value[0], Real)
    )
    windows = value if is_nested else [value]
    texts = [format_vector(convert_to_vector(window, field).to_numpy()) for window in windows]
    return texts if is_nested else texts[0]
