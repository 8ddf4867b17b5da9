"""The types of the methods' arguments, and their conversion to SQL parameters."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from numbers import Real
from typing import TYPE_CHECKING, Any, TypedDict

from pgvector import HalfVector, Vector

from pgmind.embedding.vectors import convert_to_vector, format_embedding
from pgmind.errors import InvalidInput
from pgmind.validation import convert_to_json, convert_to_list, format_date, format_timestamp, validate_text

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

type Timestamp = datetime | date | str
type Strings = str | Iterable[str]
type Embedding = Sequence[float] | NDArray[Any] | Vector | HalfVector
type Vectors = NDArray[np.float32]
type Converter = Callable[[Any, str], object]

TIMESTAMP_PARAMETERS = ("since", "until", "as_of", "asked_at", "expires_at")
NO_EXPIRY = "infinity"

encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class ExplicitFilters(TypedDict, total=False):
    """The filters of `forget_matching`, which matches explicit tags only."""

    tags: Strings | None
    any_tags: Strings | None
    exclude_tags: Strings | None
    category: str | None
    since: Timestamp | None
    until: Timestamp | None
    discovered_since: Timestamp | None
    discovered_until: Timestamp | None
    as_of: Timestamp | None
    metadata: Mapping[str, Any] | None
    metadata_path: str | None
    thread: str | None
    speaker: str | None
    source: str | None


class Filters(ExplicitFilters, total=False):
    """Keyword arguments that restrict which memories a call considers. None means no restriction."""

    inferred_tags: bool


def check_filters(filters: Mapping[str, object], filter_class: type[Any] = Filters) -> Mapping[str, object]:
    """Returns `filters`. Raises TypeError for an unknown name, as Python does for any keyword argument."""
    if unknown_names := filters.keys() - filter_class.__optional_keys__:
        names = ", ".join(filter_class.__annotations__)
        raise TypeError(f"unexpected keyword argument {min(unknown_names)!r}; the filters are {names}")
    return filters


def _encode_json_parameter(value: object, field: str) -> str:
    return encode_json(convert_to_json(value, field))


def _convert_to_text_array(value: object, field: str) -> list[str]:
    return [
        validate_text(text, f"{field}[{index}]") for index, text in enumerate(convert_to_list(value, field))
    ]


def _format_id_array(value: Any, field: str) -> str:
    ids = convert_to_list(value, field)
    if not all(type(memory_id) is int for memory_id in ids):
        raise InvalidInput(f"{field} must be a list of integers")
    return f"{{{','.join(map(str, ids))}}}"


def _convert_scalar(value: object, field: str) -> str:
    return (
        str(convert_to_json(value, field)) if isinstance(value, int | Real) else validate_text(value, field)
    )


_PARAMETER_CONVERTERS: dict[str, Converter] = {
    **dict.fromkeys(("query", "space", "key", "name"), validate_text),
    **dict.fromkeys(TIMESTAMP_PARAMETERS, format_timestamp),
    **dict.fromkeys(("discovered_since", "discovered_until"), format_date),
    **dict.fromkeys(("tags", "any_tags", "exclude_tags", "spaces", "read_spaces"), _convert_to_text_array),
    "expires_at": lambda value, field: NO_EXPIRY if value == NO_EXPIRY else format_timestamp(value, field),
    **dict.fromkeys(("metadata", "embedding_windows"), _encode_json_parameter),
    "sections": _convert_to_text_array,
    "exclude_ids": _format_id_array,
    "embedding": convert_to_vector,
    "question_embedding": convert_to_vector,
}

_ITEM_CONVERTERS: dict[str, Converter] = {
    "tags": convert_to_list,
    "supersedes": convert_to_list,
    "created_at": format_timestamp,
    "expires_at": format_timestamp,
    "discovered_on": format_date,
    "embedding": format_embedding,
}


def convert_parameter(value: object, name: str, time_zone: str | None) -> object:
    """Converts a SQL argument. Scalars are sent as text, which Postgres casts to the declared type."""
    if time_zone and name in TIMESTAMP_PARAMETERS and isinstance(value, datetime):
        return value.isoformat()  # if it is naive, SQL resolves it in time_zone
    return _PARAMETER_CONVERTERS.get(name, _convert_scalar)(value, name)


def convert_items(items: object, label: str) -> Iterator[dict[str, Any]]:
    """Converts items or messages to JSON types. An error names the `label` and number of the invalid one."""
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InvalidInput(f"{label}s must be an iterable of mappings, not a {type(items).__name__}")
    for number, item in enumerate(items, 1):
        try:
            converted_item = _convert_item(item)
        except InvalidInput as error:
            raise InvalidInput(f"{label} {number}: {error.message}", error.hint) from None
        yield converted_item


def _convert_item(item: object) -> dict[str, Any]:
    """SQL validates the keys."""
    if not isinstance(item, Mapping):
        raise InvalidInput(f"expected a mapping, not {type(item).__name__}")
    return {
        validate_text(field, "a key"): _ITEM_CONVERTERS.get(field, convert_to_json)(value, field)
        for field, value in item.items()
        if value is not None
    }
