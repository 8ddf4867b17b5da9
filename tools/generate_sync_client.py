"""Generates `pgmind.client.sync` from `pgmind.client.aio`: `python -m tools.generate_sync_client`.

It removes `async` and `await`, renames identifiers to their blocking counterparts and formats the result.
Strings and comments are copied unchanged, so they must describe both clients.
"""

import ast
import io
import re
import subprocess
import sys
import tokenize
from pathlib import Path

CLIENT_DIRECTORY = Path(__file__).resolve().parent.parent / "python" / "pgmind" / "client"
SOURCE_DIRECTORY = CLIENT_DIRECTORY / "aio"
OUTPUT_DIRECTORY = CLIENT_DIRECTORY / "sync"

_HEADER = "# Generated from ../aio/{name} by `python -m tools.generate_sync_client`. Do not edit.\n"
_RENAMES = {
    "aio": "sync",
    "asynccontextmanager": "contextmanager",
    "__aenter__": "__enter__",
    "__aexit__": "__exit__",
}
_ASYNC_AFFIX = re.compile(r"Async(?=[A-Z])|_async$")
_ASYNC_ONLY_METHODS = {"__await__"}


def convert_source(source: str) -> str:
    """Returns the blocking equivalent of an asyncio module, unformatted."""
    source = _remove_async_only_methods(source)
    lines = source.splitlines(keepends=True)
    # In reverse, so that an edit doesn't move the tokens that remain to be edited.
    for token in reversed(list(tokenize.generate_tokens(io.StringIO(source).readline))):
        if token.type != tokenize.NAME:
            continue
        (row, start), (_, end) = token.start, token.end
        prefix, suffix = lines[row - 1][:start], lines[row - 1][end:]
        if token.string in ("async", "await"):
            lines[row - 1] = prefix + suffix.lstrip(" ")
        else:
            lines[row - 1] = prefix + _RENAMES.get(token.string, _ASYNC_AFFIX.sub("", token.string)) + suffix
    return "".join(lines)


def generate_modules() -> dict[Path, str]:
    """Returns the path and text of each generated module."""
    modules = {}
    for path in sorted(SOURCE_DIRECTORY.glob("[!_]*.py")):
        output_path = OUTPUT_DIRECTORY / path.name
        text = _HEADER.format(name=path.name) + convert_source(path.read_text())
        text = _run_ruff(["check", "--select", "I,F401", "--fix-only"], output_path, text)
        modules[output_path] = _run_ruff(["format"], output_path, text)
    return modules


def _remove_async_only_methods(source: str) -> str:
    lines = source.splitlines(keepends=True)
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef) and node.name in _ASYNC_ONLY_METHODS:
            for index in range(node.lineno - 1, node.end_lineno or node.lineno):
                lines[index] = ""
    return "".join(lines)


def _run_ruff(arguments: list[str], path: Path, text: str) -> str:
    command = [sys.executable, "-m", "ruff", *arguments, "--quiet", "--stdin-filename", str(path)]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> None:
    modules = generate_modules()
    for stale_path in set(OUTPUT_DIRECTORY.glob("[!_]*.py")) - modules.keys():
        stale_path.unlink()
    for path, text in modules.items():
        path.write_text(text)


if __name__ == "__main__":
    main()
