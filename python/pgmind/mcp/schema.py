"""The JSON schemas of the tools' arguments, and the messages for arguments that don't match them."""

from typing import Any

from pydantic import ValidationError
from pydantic.json_schema import GenerateJsonSchema

_MAX_REPORTED_ERRORS = 10


class PlainSchema(GenerateJsonSchema):
    """Schemas without titles, null unions or references: they cost tokens, and some clients reject them."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def list_schema(self, schema: Any) -> dict[str, Any]:
        array = super().list_schema(schema)
        return array | {"items": self.resolve_ref_schema(array["items"])}

    def model_schema(self, schema: Any) -> dict[str, Any]:
        return {key: value for key, value in super().model_schema(schema).items() if key != "title"}


def format_validation_error(error: ValidationError) -> str:
    """Returns one line for each invalid argument. Items are numbered from 1, as in SQL's errors."""
    lines = []
    for details in error.errors()[:_MAX_REPORTED_ERRORS]:
        match details["loc"]:
            case ("items", int(index), *fields):
                location = [f"item {index + 1}", *fields[:1]]
            case path:
                location = list(path[:1])
        lines.append(": ".join([*map(str, location), details["msg"].removeprefix("Value error, ")]))
    if error.error_count() > _MAX_REPORTED_ERRORS:
        lines.append(f"and {error.error_count() - _MAX_REPORTED_ERRORS} more")
    return "\n".join([*lines, "Nothing was done."])
