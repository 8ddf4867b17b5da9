"""Reads the definitions in the files of sql/, and the references between them, without a database."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

_FUNCTION = re.compile(
    r"^create (?:or replace )?(?:function|procedure) pgmind\.(?P<name>\w+)(?P<signature>\([^;]*?)"
    r"\b(?P<attributes>language\s[^;$]*?)\bas\s+(?P<quote>\$\w*\$)(?P<body>.*?)(?P=quote)",
    re.MULTILINE | re.DOTALL,
)
_VIEW = re.compile(
    r"^create (?:or replace )?view pgmind\.(?P<name>\w+)(?: with \(.*?\))? as\b(?P<body>.*?);",
    re.MULTILINE | re.DOTALL,
)
_CREATE = re.compile(
    r"\bcreate (?:or replace |unlogged )?(?P<kind>materialized view|\w+) (?:if not exists )?"
    r"pgmind\.(?P<name>\w+)(?=(?P<rest>[^;]*))"
)
_STRING_OR_COMMENT = re.compile(r"'[^']*'|--[^\n]*|/\*.*?\*/", re.DOTALL)
_PUBLIC_NAME = re.compile(r"pgmind\.[a-z]")
_REFERENCE = re.compile(
    r"(?:\b(?P<write>into|update|delete\s+from)\s+|\b(?P<read>from|join|using)[\s(]+"
    r"|(?P<literal>\b(?:table|analyze)\s+|[{,'])|(?P<listed>,\s+))?"
    r"(?P<qualified>\bpgmind\.(?P<name>\w[\w%]*))(?P<call>\s*\()?",
    re.IGNORECASE,
)
_ROW_ACCESS = re.compile(r"\bfor\s+(no key update|update|key share|share)\b|\b(ctid|xmin|xmax|tablesample)\b")


class Usage(Enum):
    """How a body uses a name."""

    CALL = auto()
    READ = auto()
    WRITE = auto()
    PHYSICAL = auto()  # needs the table itself: locks, system columns and regclass literals
    TYPE = auto()


@dataclass(frozen=True)
class Reference:
    """An occurrence of `pgmind.name` in a body, from offset `start` to `end`."""

    name: str
    usage: Usage
    start: int
    end: int


@dataclass(frozen=True)
class Definition:
    """A function with a quoted body, or a view as the equivalent function."""

    name: str
    signature: str  # the parameter list and the `returns` clause
    attributes: str  # from `language` to the body
    body: str
    layer: str | None
    is_view: bool = False

    @cached_property
    def parameters(self) -> list[tuple[str, str]]:
        """The name and type of each input parameter."""
        text = _STRING_OR_COMMENT.sub("", self.signature.split("returns")[0])
        return re.findall(r"[(,]\s*(?!out\b)(\w+)\s+([\w.\[\]]+)", text)

    @cached_property
    def references(self) -> list[Reference]:
        """The names that the body uses, apart from those in comments and messages."""
        if "plpython" in self.attributes:
            return list(_find_references(_mask_public_names(self.body)))
        return list(_find_references(mask_prose(self.body)))


def parse_definitions(text: str, layer: str | None) -> Iterator[Definition]:
    """Yields the functions and views that a file creates at its top level."""
    masked = mask_prose(text)
    for match in _FUNCTION.finditer(text):
        yield Definition(match["name"], match["signature"], match["attributes"], match["body"], layer)
    for match in _VIEW.finditer(masked):
        signature, body = f"() returns setof pgmind.{match['name']} ", text[slice(*match.span("body"))]
        yield Definition(match["name"], signature, "language sql stable ", body, layer, is_view=True)


def list_objects(text: str) -> Iterator[tuple[str, str, bool]]:
    """Yields the name and kind of each object that a file creates, and whether it has a `space` column."""
    for match in _CREATE.finditer(re.sub(r"--[^\n]*", "", text)):
        yield match["name"], match["kind"], bool(re.search(r"[(,]\s*space text\b", match["rest"]))


def mask_prose(text: str) -> str:
    """Blanks comments, and the public names and semicolons in string literals. Offsets don't change."""
    return _STRING_OR_COMMENT.sub(
        lambda match: (
            _mask_public_names(match[0]).replace(";", " ") if match[0][0] == "'" else " " * len(match[0])
        ),
        text,
    )


def _mask_public_names(text: str) -> str:
    return _PUBLIC_NAME.sub(lambda match: " " * len(match[0]), text)


def _find_references(masked: str) -> Iterator[Reference]:
    for statement in re.finditer(r"[^;]+", masked):
        if "pgmind." not in statement[0]:
            continue
        read_usage = Usage.PHYSICAL if _ROW_ACCESS.search(statement[0]) else Usage.READ
        for match in _REFERENCE.finditer(masked, *statement.span()):
            if match["write"]:
                usage = Usage.WRITE
            elif match["call"]:
                usage = Usage.CALL
            elif match["literal"]:
                usage = Usage.PHYSICAL
            else:
                usage = read_usage if match["read"] or match["listed"] else Usage.TYPE
            yield Reference(match["name"], usage, *match.span("qualified"))
