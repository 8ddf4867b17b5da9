"""Builds the statements that the client sends: calls of pgmind's SQL functions with named arguments."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from pgmind.client.arguments import NO_EXPIRY, TIMESTAMP_PARAMETERS, convert_parameter
from pgmind.validation import validate_text

# These have no SQL default, so None is sent as null.
_REQUIRED_PARAMETERS = frozenset({"id", "other_id", "replaced_by", "name", "value"})


class Statement(NamedTuple):
    query: str
    values: Sequence[object] = ()


def build_call(function: str, result_class: type | None, arguments: Mapping[str, Any]) -> Statement:
    """Builds a call that selects `result_class`'s fields. An argument of None takes its SQL default."""
    time_zone = arguments.get("time_zone")
    if time_zone is not None:
        validate_text(time_zone, "time_zone")
    parameters = {
        name: None if value is None else convert_parameter(value, name, time_zone)
        for name, value in arguments.items()
        if value is not None or name in _REQUIRED_PARAMETERS
    }
    naive_names = frozenset(name for name in TIMESTAMP_PARAMETERS if _is_naive(parameters.get(name)))
    values: list[object] = []
    for name, value in parameters.items():
        values += (value, time_zone, parameters.get("space")) if name in naive_names else (value,)
    return Statement(_format_call(function, result_class, tuple(parameters), naive_names), tuple(values))


def format_columns(result_class: type | None) -> str:
    """Returns the select list for a result dataclass."""
    return ", ".join(f'"{field.name}"' for field in fields(result_class)) if result_class else "*"


def add_login(statement: Statement, key: str | None) -> Statement:
    """Combines the login and `statement` in one statement, so that no pooler can separate them."""
    return statement if key is None else Statement(_format_login(statement.query), (key, *statement.values))


def _is_naive(timestamp: object) -> bool:
    return (
        isinstance(timestamp, str)
        and timestamp != NO_EXPIRY
        and datetime.fromisoformat(timestamp).tzinfo is None
    )


@lru_cache(maxsize=1024)
def _format_call(
    function: str, result_class: type | None, names: tuple[str, ...], naive_names: frozenset[str]
) -> str:
    arguments = ", ".join(f'"{name}" => {_format_placeholder(name, name in naive_names)}' for name in names)
    return f"select {format_columns(result_class)} from pgmind.{function}({arguments})"


def _format_placeholder(name: str, is_naive: bool) -> str:
    if is_naive:
        return f"pgmind.instant(%s, %s, %s, end_of_day => {name == 'until'})"
    return "%b" if name == "embedding" else "%s"


@lru_cache(maxsize=1024)
def _format_login(query: str) -> str:
    # SQL rejects an autocommit login that no function uses, so whoami uses it whatever `query` does.
    # The lateral references order the three steps, and "offset 0" stops the planner from flattening them.
    return (
        "select result.* from pgmind.login(%s) as _login, "
        "lateral (select agent from pgmind.whoami() where _login.agent is not null offset 0) as _caller, "
        f"lateral (select * from ({query}\n) as result where _caller.agent is not null offset 0) as result"
    )
