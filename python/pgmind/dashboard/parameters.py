"""Parsing of request parameters."""

from starlette.datastructures import QueryParams

from pgmind.errors import InvalidInput

_MAX_DIGITS = 18  # fits a bigint


def parse_integer(text: str, name: str) -> int:
    if not (text.isdecimal() and len(text) <= _MAX_DIGITS and int(text) > 0):
        raise InvalidInput(f"{name} must be a positive integer of at most {_MAX_DIGITS} digits")
    return int(text)


def get_id(parameters: QueryParams, name: str = "id") -> int:
    return parse_integer(parameters.get(name, ""), name)


def get_ids(parameters: QueryParams) -> list[int]:
    return [parse_integer(text, "id") for text in parameters.getlist("id") or [""]]


def get_filters(parameters: QueryParams) -> tuple[list[str], str | None, str | None]:
    """Returns the `tags`, `category` and `agent` arguments of browse, overview and tag_statistics."""
    return parameters.getlist("tag"), parameters.get("category"), parameters.get("agent")
