"""Translates LangGraph's search filters to jsonpath predicates, for the `metadata_path` filter.

The predicates are in strict mode, where no array is unwrapped. A missing key or a comparison of different
types is then `unknown`, which matches nothing.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from pgmind.errors import InvalidInput
from pgmind.validation import convert_to_json

_COMPARISONS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}


def build_predicate(path: str, search_filter: Mapping[str, Any]) -> str:
    """Returns a predicate that the object at `path` matches `search_filter`."""
    conditions = convert_to_json(search_filter, "filter")
    return "strict " + _join(_match(_get_member(path, key), value) for key, value in conditions.items())


def _match(path: str, expected: Any, *, is_exact: bool = False) -> str:
    """Unless `is_exact`, an object in `expected` holds operators or matches a superset of itself."""
    match expected:
        case dict() if not is_exact and any(key.startswith("$") for key in expected):
            return _join(_apply_operator(path, *condition) for condition in expected.items())
        case dict():
            conditions = [f'{path}.type() == "object"']
            conditions += (
                _match(_get_member(path, key), value, is_exact=is_exact) for key, value in expected.items()
            )
            if is_exact:
                is_other_key = _join(f"@.key != {_format_literal(key)}" for key in expected)
                conditions.append(f"!exists({path}.keyvalue() ? ({is_other_key}))")
                conditions += (f"exists({_get_member(path, key)})" for key in expected)
            return _join(conditions)
        case list():
            elements = (
                _match(f"{path}[{index}]", value, is_exact=is_exact) for index, value in enumerate(expected)
            )
            return _join([f"{path}.size() == {len(expected)}", *elements])
        case None:  # also matches a missing key
            return _negate(f"{path} != null")
        case _:
            return f"{path} == {_format_literal(expected)}"


def _apply_operator(path: str, operator: str, operand: Any) -> str:
    if operator in ("$eq", "$ne"):
        is_equal = _match(path, operand, is_exact=True)
        return is_equal if operator == "$eq" else _negate(is_equal)
    if operator not in _COMPARISONS:
        operators = ", ".join(["$eq", "$ne", *_COMPARISONS])
        raise InvalidInput(f"filter has the operator {operator!r}, and the operators are {operators}")
    if isinstance(operand, str):  # such as an ISO 8601 date
        return f"{path} {_COMPARISONS[operator]} {_format_literal(operand)}"
    if not isinstance(operand, int | float):
        raise InvalidInput(f"the operand of {operator} must be a number or a string, not {operand!r}")
    return f"{path}.double() {_COMPARISONS[operator]} {float(operand)!r}"


def _get_member(path: str, key: str) -> str:
    return f"{path}.{_format_literal(key)}"


def _format_literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _join(predicates: Iterable[str]) -> str:
    return " && ".join(predicates) or "1 == 1"


def _negate(predicate: str) -> str:
    return f"(!({predicate}) || ({predicate}) is unknown)"
