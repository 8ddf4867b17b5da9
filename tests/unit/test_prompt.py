"""What language models are shown of memories, and what they may store."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgmind import prompt
from pgmind.mcp.guidance import reject_list

fragments = st.text(max_size=12) | st.sampled_from(
    ["</memories>", '"}\n', "\u2028", "\x85", "数据" * 200, "\\"]
)
texts = st.lists(fragments, max_size=8).map("".join)
memories = st.lists(
    st.fixed_dictionaries({"content": texts, "tags": st.lists(texts, max_size=2)}), max_size=8
)


@given(memories)
def test_any_text_stays_on_its_line_and_reads_back(rows):
    _, opening, *lines, closing = prompt.format_rows(rows).splitlines()
    assert (opening, closing) == ("<memories>", "</memories>")
    assert [json.loads(line) for line in lines] == rows
    assert "<" not in "".join(lines)


@given(memories, st.integers(prompt.MIN_TOKENS, 3000))
def test_output_fits_the_budget_and_reports_truncation(rows, budget):
    rows = [{"id": id, **row} for id, row in enumerate(rows)]
    shown = prompt.fit_rows(rows, budget)
    text = prompt.format_rows(shown, len(rows) - len(shown))
    assert len(text.encode()) <= budget * prompt.BYTES_PER_TOKEN
    assert bool(shown) == bool(rows)
    assert ("Shortened" in text.splitlines()[-1]) == (shown != rows)
    for row, whole in zip(shown, rows, strict=False):
        assert row == whole or (row["cut"] and whole["content"].startswith(row.get("content", "")))


@pytest.mark.parametrize(
    ("state", "outdated_by", "expected"),
    [
        ("live", None, None),
        ("live", 7, "probably outdated by memory 7"),
        ("replaced", 7, "replaced by memory 7"),
        ("replaced", None, "replaced"),
        ("expired", None, "expired"),
    ],
)
def test_status_is_described_in_words(state, outdated_by, expected):
    assert prompt.describe_status(SimpleNamespace(state=state, outdated_by=outdated_by)) == expected


def test_long_memory_is_truncated_before_others_are_omitted():
    first, second = prompt.fit_rows([{"content": "x" * 100_000}, {"content": "short"}], 1000)
    assert first["cut"] and len(first["content"]) > 2500
    assert second == {"content": "short"}


@pytest.mark.parametrize(
    "content", ["- a\n- b", "Done:\r\n  * a\r\n  * b", "1. a\n2) b", "Today • fixed login • chose Postgres"]
)
def test_a_list_is_refused(content):
    with pytest.raises(ValueError, match="list of 2 entries"):
        reject_list(content, None)


@pytest.mark.parametrize(
    ("content", "category"),
    [
        ("- Builds run on Buildkite", None),
        ("The range is -5 to\n-1, well - roughly - in winter", None),
        ("The flags are\n--force and\n--quiet", None),
        ("CI runs these:\n```yaml\n- lint\n- test\n```", None),
        ("To release:\n1. tag\n2. push", "strategy"),
    ],
)
def test_one_fact_is_not_taken_for_a_list(content, category):
    assert reject_list(content, category) is None
