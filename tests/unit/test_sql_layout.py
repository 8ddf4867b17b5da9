"""The layout of the SQL source: the direction of calls, one public function a file, and no unused code."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from pgmind.install.build import SQL

# A directory may call only itself and those before it.
DIRECTORIES = ("core", "language", "index", "store", "recall", "tags", "decay", "admin", "api")
MAX_API_BODY_LINES = 30
# Users schedule these procedures in pg_cron, so they are public despite their names.
SCHEDULED_BY_USERS = {"_keep_up", "_keep_up_updates"}

# Existing violations. Remove each entry when it is fixed, and add none.
KNOWN_UNREACHABLE_FUNCTIONS = {"_search_keywords"}

DEFINITION = re.compile(r'^create (?:or replace )?(?:function|procedure) pgmind\."?(\w+)', re.MULTILINE)
COMMENT = re.compile(r"/\*.*?\*/|--[^\n]*|^comment on .*?';$", re.DOTALL | re.MULTILINE)
CALL = re.compile(r"pgmind\.\"?(\w+)\"?\(")
STRING_LITERAL = re.compile(r"'[^'\n]*'")


@dataclass(frozen=True)
class Function:
    name: str
    path: Path
    source: str

    @property
    def directory(self):
        return self.path.relative_to(SQL / "functions").parts[0]


def is_private(name):
    return name.startswith("_") and name not in SCHEDULED_BY_USERS


def read_code(path):
    return COMMENT.sub("", path.read_text("utf-8"))


@cache
def list_functions():
    functions = []
    for path in sorted(SQL.glob("functions/**/*.sql")):
        _, *pieces = DEFINITION.split(read_code(path))
        functions += [
            Function(name, path, source) for name, source in zip(pieces[::2], pieces[1::2], strict=True)
        ]
    return functions


def test_every_directory_has_a_position_in_the_call_order():
    assert {function.directory for function in list_functions()} == set(DIRECTORIES)


@pytest.mark.parametrize("directory", DIRECTORIES[:-1])
def test_directory_calls_only_earlier_directories(directory):
    later_directories = DIRECTORIES[DIRECTORIES.index(directory) + 1 :]
    forbidden = {f.name: f.directory for f in list_functions() if f.directory in later_directories}
    violations = {
        f"{caller.name} calls {forbidden[name]}/{name}"
        for caller in list_functions()
        if caller.directory == directory
        for name in CALL.findall(STRING_LITERAL.sub("", caller.source))
        if name in forbidden
    }
    assert not violations, "\n".join(sorted(violations))


def test_each_api_file_defines_one_public_function_named_after_it():
    defined = {path.stem: DEFINITION.findall(read_code(path)) for path in SQL.glob("functions/api/*.sql")}
    assert {stem: names for stem, names in defined.items() if names != [stem] or is_private(stem)} == {}


def test_public_functions_are_defined_only_in_api():
    assert [f.name for f in list_functions() if f.directory != "api" and not is_private(f.name)] == []


def test_api_functions_are_short():
    line_counts = {
        f.name: len(f.source.partition("$$")[2].strip().splitlines())
        for f in list_functions()
        if f.directory == "api"
    }
    assert {name for name, count in line_counts.items() if count > MAX_API_BODY_LINES} == set()


def test_every_private_function_is_reachable():
    """Follows references from the public functions and from the SQL outside functions/."""
    unreached = {f.name for f in list_functions() if is_private(f.name)}
    pending = [f.source for f in list_functions() if f.name not in unreached] + [
        read_code(path)
        for path in SQL.glob("**/*.sql")
        if path.relative_to(SQL).parts[0] not in ("functions", "dist", "migrations")
    ]
    while pending:
        reached = unreached.intersection(re.findall(r"\w+", pending.pop()))
        unreached -= reached
        pending += [f.source for f in list_functions() if f.name in reached]
    assert sorted(unreached - KNOWN_UNREACHABLE_FUNCTIONS) == []
