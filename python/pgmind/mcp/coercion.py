"""Coerces the arguments that models and clients really send to the forms that the tools declare."""

import json
import re
from collections.abc import Collection
from difflib import get_close_matches

# Added by Gemini CLI, Antigravity, Cline, Cursor and n8n, in the form that `_split_words` gives them.
_CLIENT_ARGUMENTS = frozenset(
    """wait_for_previous wait_for_previous_tools tool_action tool_summary task_progress explanation
    tool_call_id session_id chat_input action tool""".split()  # noqa: SIM905
)
# Other memory APIs use these words to scope, limit or date a call, so ignoring one would change its meaning.
_SYNONYMS = frozenset(
    """after agent before count date dry end filter filters from k limit memory n namespace private project
    replaces scope start tenant to topic ttl type user where""".split()  # noqa: SIM905
)
_GENERIC_WORDS = frozenset({"as", "at", "by", "id", "of", "on"})
_MIN_SIMILARITY = 0.7
_MAX_NAME_LENGTH = 100


def is_blank(value: object) -> bool:
    """Returns whether `value` is a placeholder, as a model sends for an argument that it doesn't need."""
    if isinstance(value, list):
        return all(not isinstance(element, list) and is_blank(element) for element in value)
    return value is None or value == {} or (isinstance(value, str) and value.strip() in ("", "[]", "{}"))


def is_client_argument(name: str) -> bool:
    """Returns whether clients are known to add an argument of this name for their own use."""
    return name.startswith("_") or "_".join(_split_words(name)) in _CLIENT_ARGUMENTS


def find_similar_name(name: str, known_names: Collection[str]) -> str | None:
    """Returns the one of `known_names` that `name` is probably a misspelling of."""
    matches = get_close_matches("_".join(_split_words(name)), known_names, 1, _MIN_SIMILARITY)
    return matches[0] if matches else None


def resembles_argument(name: str, known_names: Collection[str]) -> bool:
    """Returns whether the unknown argument `name` was probably meant to affect the call."""
    known_words = {word for known_name in known_names for word in _split_words(known_name)} - _GENERIC_WORDS
    shares_word = not (known_words | _SYNONYMS).isdisjoint(_split_words(name))
    return shares_word or find_similar_name(name, known_names) is not None


def decode_json(value: object) -> object:
    """Decodes an array or object that was sent as a JSON string."""
    if not (isinstance(value, str) and value.lstrip().startswith(("[", "{"))):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the string is not valid JSON: {error}") from None


def coerce_list(value: object) -> object:
    """Accepts a scalar or a comma-separated string as a list, and drops blank elements."""
    match decode_json(value):
        case str(text):
            return [part.strip() for part in text.split(",") if part.strip()]
        case list(elements):
            return [element for element in elements if not is_blank(element)]
        case scalar:
            return [scalar]


def coerce_id(value: object) -> object:
    """Accepts "#7", as a context shows it. Rejects a boolean, which would be read as memory 1."""
    if isinstance(value, bool):
        raise ValueError("an id is a number, not true or false")
    return value.strip().removeprefix("#") if isinstance(value, str) else value


def coerce_choice(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _split_words(name: str) -> list[str]:
    """Splits a snake_case, kebab-case or camelCase name into lowercase words."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name[:_MAX_NAME_LENGTH])]
