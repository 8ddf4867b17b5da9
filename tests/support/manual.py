"""Reads the examples out of the manual's pages. docs/testing.md explains the marks."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LANGUAGES = {"sh", "sql", "python"}
NOT_CODE = {"text", "json"}
GIVEN = re.compile(r"<!-- given:(.+?)-->", re.DOTALL)
NOT_RUN = re.compile(r"<!-- not run(?: `(.+?)`)?: \S.*?-->", re.DOTALL)


@dataclass
class Example:
    line: int
    language: str
    code: str
    shown: str | None = None


def parse_markdown(text):
    return MarkdownIt().enable("table").parse(text)


def extract_examples(text):
    """What there is to run on a page, in order."""
    found, left_out, previous = [], [], None
    for token in parse_markdown(text):
        example = None
        if token.type == "html_block":
            found += [Example(token.map[0] + 1, "sh", code) for code in GIVEN.findall(token.content)]
            left_out += NOT_RUN.findall(token.content)
        elif token.type == "fence" and token.info in NOT_CODE:
            if previous:
                previous.shown = token.content
        elif token.type in ("fence", "code_block"):
            line = token.map[0] + 1
            assert token.info in LANGUAGES, f"line {line}: a block must be one of {LANGUAGES | NOT_CODE}"
            assert all(words in token.content for words in left_out), f"line {line}: a mark matches nothing"
            kept = [row for row in token.content.splitlines() if not any(words in row for words in left_out)]
            if kept:
                found.append(example := Example(line, token.info, "\n".join(kept) + "\n"))
            left_out = []
        else:
            assert not left_out, "a `not run` mark must stand just above its block"
        previous = example
    return found
