"""The CLI daemon's messages: one JSON object a line, one request and one response on each connection.

daemon:   READY
command:  {"fingerprint": ..., "call": {"method": ..., "arguments": {...}, "key": ..., "space": ...}}
daemon:   {"result": ..., "class": ...}, {"error": {...}}, or {} if it declines the call

A hook imports this module before every prompt, so dataclasses and the result classes are imported late.
"""

import json
from datetime import date, datetime
from typing import Any, NamedTuple, get_args

from pgmind import errors

READY = b"!"
DECLINED = b"{}\n"


class Call(NamedTuple):
    """A call of a client method, with the identity and default space to make it with."""

    method: str
    arguments: dict[str, Any]
    key: str | None
    space: str | None


class DaemonUnavailable(Exception):
    """The daemon did not accept the call, so the command must run it."""


def encode_request(fingerprint: str, call: Call) -> bytes:
    return _encode({"fingerprint": fingerprint, "call": call._asdict()})


def decode_request(line: bytes, expected_fingerprint: str) -> Call | None:
    """Returns the call, or None if the command's code or environment differs from the daemon's."""
    request = json.loads(line)
    return Call(**request["call"]) if request["fingerprint"] == expected_fingerprint else None


def encode_result(result: object) -> bytes:
    """Encodes a JSON value, an instance of a class in `pgmind.results`, or a list of such instances."""
    from dataclasses import is_dataclass

    first = result[0] if isinstance(result, list) and result else result
    return _encode({"result": result, "class": type(first).__name__ if is_dataclass(first) else None})


def encode_error(error: Exception) -> bytes:
    """An exception that `pgmind.errors` doesn't define is sent as the base class."""
    if not isinstance(error, errors.Error) or type(error).__module__ != errors.__name__:
        error = errors.Error(str(error))
    return _encode({"error": {"class": type(error).__name__, "message": error.message, "hint": error.hint}})


def decode_response(line: bytes, as_json: bool = False) -> Any:
    """Returns the call's result, or raises its error. With `as_json`, rows stay dictionaries."""
    match json.loads(line):
        case {"error": error}:
            raise getattr(errors, error["class"])(error["message"], error["hint"])
        case {"result": result, "class": class_name} if as_json or class_name is None:
            return result
        case {"result": list(rows), "class": class_name}:
            return [_decode_row(class_name, row) for row in rows]
        case {"result": row, "class": class_name}:
            return _decode_row(class_name, row)
    raise DaemonUnavailable


def _encode(message: dict[str, Any]) -> bytes:
    # ASCII escapes preserve lone surrogates, which the client then rejects by argument name.
    return f"{json.dumps(message, default=_convert_to_json)}\n".encode()


def _convert_to_json(value: Any) -> object:
    from dataclasses import fields

    if isinstance(value, date):
        return value.isoformat()
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _decode_row(class_name: str, row: dict[str, Any]) -> object:
    from dataclasses import fields

    from pgmind import results

    result_class = getattr(results, class_name)
    for field in fields(result_class):
        for date_class in (datetime, date):
            if date_class in (field.type, *get_args(field.type)) and row[field.name] is not None:
                row[field.name] = date_class.fromisoformat(row[field.name])
    return result_class(**row)
