"""Markdown: a memory for each list item, paragraph or table row, which begins with its headings."""

import re
from contextlib import suppress
from datetime import date
from pathlib import PurePosixPath

import yaml

from pgmind.errors import InvalidInput, LimitExceeded
from pgmind.importers import dates, fields, text_files
from pgmind.importers.markdown_blocks import Block, parse_blocks
from pgmind.importers.rows import MAX_LABEL_LENGTH, Record, Row, Rows, Skipped, get_object
from pgmind.importers.source import Source

SUFFIXES = (".md", ".markdown")
_MAX_FRONT_MATTER_LINES = 100
# Conventional file names, which say nothing about the subject.
_INDEX_NAMES = ("memory", "readme", "index", "notes", "claude", "agents", "gemini")
_EMBEDDED_DATE = re.compile(r"(?<![\w.-])((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?![^\W_])")


def matches_source(source: Source) -> bool:
    return source.suffix in SUFFIXES


def read_rows(source: Source) -> Rows:
    if source.path.stat().st_size > text_files.MAX_RECORD_LENGTH:
        raise LimitExceeded(f"the Markdown file is larger than {text_files.MAX_RECORD_LENGTH:,} bytes")
    lines = [line for _, line in source.read_lines()]
    front_matter, length = _parse_front_matter(lines)
    if length:
        yield Skipped("front matter")
    blocks = parse_blocks(["\n"] * length + lines[length:])

    file_day, file_title = _split_date(source.path.stem if source.name else "", source)
    file_day = file_day or _split_date(front_matter.get("date") or front_matter.get("created", ""), source)[0]
    title = front_matter.get("title") or front_matter.get("name", "")
    if not title and source.is_member:
        names = (file_title, *reversed(PurePosixPath(source.name or "").parent.parts))
        title = next((name for name in names if name.casefold() not in _INDEX_NAMES), "")
    if any(block.level == 1 for block in blocks):
        title = ""
    shared_fields = {"tags": tags} if (tags := front_matter.get("tags")) else {}

    headings: list[tuple[Block, date | None, str]] = []
    for block in blocks:
        if block.kind == "heading":
            headings = [heading for heading in headings if heading[0].level < block.level]
            headings.append((block, *_split_date(block.text, source)))
        if block.kind != "text":
            yield Skipped(f"{block.kind}s")
        elif block.text:
            labels = dict.fromkeys([title, *(label for _, _, label in headings), block.list_label])
            prefix = "".join(
                f"{label.rstrip(':')}: " for label in labels if 0 < len(label) <= MAX_LABEL_LENGTH
            )
            day = next((day for _, day, _ in reversed(headings) if day), file_day)
            yield _build_row(block, prefix, headings[-1][0] if headings else None, day, shared_fields)


def _build_row(
    block: Block, prefix: str, heading: Block | None, day: date | None, shared_fields: Record
) -> Row:
    metadata = block.metadata | (
        {"section": heading.text[:MAX_LABEL_LENGTH]} if heading and heading.text else {}
    )
    previous_text = f"{block.comment}\n{block.text}" if block.comment else block.text
    previous_record = {"content": previous_text, "metadata": metadata or None}
    record = previous_record | shared_fields | {"content": prefix + block.text}
    if heading and heading.text:
        record["metadata"] = metadata | {"pgmind_heading_level": heading.level}
    if day:
        record |= {"created_at": day.isoformat(), "discovered_on": day.isoformat()}
    location = f"line {block.line_index + 1}"
    return Row(location, record, previous_record=previous_record, kind="note", section=f"{day} {prefix}")


def _parse_front_matter(lines: list[str]) -> tuple[Record, int]:
    """Returns the text fields and tags of the YAML front matter, and its number of lines."""
    start = [line.rstrip() for line in lines[:_MAX_FRONT_MATTER_LINES]]
    if start[:1] != ["---"] or "---" not in start[1:] or not re.match(r"[\w-]+:", start[1]):
        return {}, 0
    end = start.index("---", 1)
    found: Record = {}
    with suppress(yaml.YAMLError, RecursionError):  # editors tolerate invalid front matter
        values = get_object(yaml.load("\n".join(start[1:end]), yaml.BaseLoader))
        found = {key.lower(): value for key, value in values.items() if isinstance(value, str)}
        tags = values.get("tags")
        is_list = isinstance(tags, list) and all(isinstance(tag, str) for tag in tags)
        found["tags"] = fields.parse_tags(tags if is_list else found.get("tags", "").replace("#", ""))
    return found, end + 1


def _split_date(title: str, source: Source) -> tuple[date | None, str]:
    """Returns the day that a title is or begins with, and the rest. A future day is not a note's date."""
    day, rest = None, title
    with suppress(InvalidInput, ValueError):
        if match := _EMBEDDED_DATE.match(title.lstrip("[")):
            day = date(int(match[1]), int(match[3]), int(match[4]))
            rest = re.sub(r"^[\W_]+", "", title.lstrip("[")[match.end() :])
        else:
            day, rest = (
                date.fromordinal(dates.parse_date(title, "a title", source.options.date_order).toordinal()),
                "",
            )
    return (day, rest) if day and day <= date.today() else (None, title)
