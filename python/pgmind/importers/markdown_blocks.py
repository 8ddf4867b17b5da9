"""Splits Markdown into the blocks that become memories, and the headings above them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise, repeat
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.token import Token

from pgmind.errors import LimitExceeded
from pgmind.importers.list_items import HORIZONTAL_RULE, LIST_MARKER, split_checkbox
from pgmind.importers.rows import MAX_LABEL_LENGTH, Record

_MAX_NESTING = 100
_CELL_SEPARATOR = re.compile(r"(?<!\\)\|")
_COMMENT = re.compile(r"<!--(?:(?!-->).)*-->", re.DOTALL)
_BOLD_TEXT = re.compile(r"(\*\*|__)((?:(?!\1).)+)\1:?")
# Inline markup stays as written. Notes indent freely and hold link definitions, so both are ordinary text.
# Normalization would replace a NUL byte, for which the row must be rejected.
_PARSER = (
    MarkdownIt("commonmark", {"maxNesting": _MAX_NESTING})
    .enable("table")
    .disable(["normalize", "inline", "text_join", "code", "reference"])
)


@dataclass
class Block:
    kind: Literal["text", "heading", "table header", "comment"]
    line_index: int
    text: str = ""
    level: int = 0  # of a heading
    metadata: Record = field(default_factory=dict)
    list_label: str = ""  # the paragraph that introduces the enclosing list
    comment: str = ""  # directly above a code block; 0.1.0 read it as part of the text


def parse_blocks(lines: list[str]) -> list[Block]:
    """A nested list item begins with its parents' text, and a table row names its columns."""
    blocks: list[Block] = []
    prefixes = [""]  # for each open list item, the text that its children begin with
    columns: list[str] = []
    list_label = ""
    text_end = -1  # the line index after the last paragraph or code block
    for previous, token in pairwise([Token("", "", 0), *_PARSER.parse("".join(lines))]):
        start, end = token.map or (0, 0)
        if token.level >= _MAX_NESTING - 1:
            raise LimitExceeded(f"line {start + 1}: lists or quotes are nested too deeply")
        if token.level == 0 and token.nesting >= 0:  # a top-level block starts
            is_introduced = token.type.endswith("_list_open") and previous.type == "paragraph_close"
            list_label = _parse_list_label(blocks[-1].text) if is_introduced and blocks else ""
        block_count = len(blocks)
        if token.type == "list_item_open":
            prefixes.append(prefixes[-1])
        elif token.type == "list_item_close":
            prefixes.pop()
        elif token.type == "tr_open" and previous.type == "thead_open":
            columns = [name[:MAX_LABEL_LENGTH] for name in _split_cells(lines[start])]
            blocks.append(Block("table header", start))
        elif token.type == "tr_open":
            cells = zip(chain(columns, repeat("")), _split_cells(lines[start]), strict=False)
            text = "; ".join(f"{name}: {cell}" if name else cell for name, cell in cells if cell)
            blocks.append(Block("text", start, text))
        elif previous.type == "heading_open" and (previous.markup.startswith("#") or end - start == 1):
            blocks.append(Block("heading", start, token.content, int(previous.tag[1])))
        elif token.type == "fence":
            code = f"{token.markup}{token.info}\n{token.content}{token.markup}"
            if start == text_end:  # it illustrates the text above it
                blocks[-1].text += f"\n{code}"
            else:
                is_commented = previous.type == "html_block" and (previous.map or [0])[-1] == start
                comment = " ".join(map(str.strip, previous.content.splitlines())) if is_commented else ""
                blocks.append(Block("text", start, code, comment=comment))
            text_end = end
        elif token.type == "html_block" and _COMMENT.fullmatch(token.content.strip()):
            blocks.append(Block("comment", start))
        elif token.type == "html_block" or previous.type in ("paragraph_open", "heading_open"):
            is_item = len(prefixes) > 1 and bool(LIST_MARKER.match(lines[start].lstrip("> \t")))
            paragraphs = list(_split_paragraph(token.content, start, is_item))
            if paragraphs and is_item:
                text = paragraphs[0].text = prefixes[-2] + paragraphs[0].text
                prefixes[-1] = f"{text.rstrip(':.')}: " if len(text) <= MAX_LABEL_LENGTH else ""
            blocks += paragraphs
            text_end = end if paragraphs else -1
        for block in blocks[block_count:]:
            block.list_label = list_label
    return blocks


def _parse_list_label(paragraph: str) -> str:
    """Returns the text of a paragraph that is bold or ends with a colon, else an empty string."""
    if match := _BOLD_TEXT.fullmatch(paragraph):
        return match[2]
    return paragraph if paragraph.endswith(":") else ""


def _split_cells(line: str) -> list[str]:
    """The parser's own cells would lack those beyond the header's width."""
    cells = _CELL_SEPARATOR.split(line.strip().lstrip("> ").removeprefix("|"))
    return [cell.strip().replace("\\|", "|") for cell in cells]


def _split_paragraph(content: str, start: int, is_item: bool) -> Iterator[Block]:
    """Joins wrapped lines. A list marker that CommonMark lacks, such as a bullet, still starts a block."""
    groups: list[tuple[int, Record, list[str]]] = []
    for index, line in enumerate(map(str.strip, content.split("\n")), start):
        marker = LIST_MARKER.match(line)
        if HORIZONTAL_RULE.fullmatch(line):
            continue
        if marker or not groups or line.startswith("|"):
            line = line[marker.end() :] if marker else line
            line, metadata = split_checkbox(line) if marker or is_item else (line, {})
            groups.append((index, metadata, []))
        groups[-1][2].append(line)
    for index, metadata, parts in groups:
        if text := " ".join(filter(None, parts)):
            yield Block("text", index, text, metadata=metadata)
