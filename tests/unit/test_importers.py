"""The generic importers: CSV, JSON, lines and Markdown."""

import pytest

import pgmind
from tests.support.importing import read_path, read_text

CSV = 'content,tags,importance,created_at\n"Tea, not coffee","a,b",0.5,2026-03-25\nRye sells,,1,2026-04-02\n'
MARKDOWN = "---\na: b\n---\n# Shop\n- [x] Tea\n  is free\n\n1. Rye\n```\ncode\n```\n"


@pytest.mark.parametrize(
    "text",
    [
        f"```csv\n{CSV}```\n",
        "\ufeff" + CSV.replace("\n", "\r\n,,,\r\n"),
        "Notes\n\nText;TAGS;Importance;Created At\n"
        "Tea, not coffee;a, b;0,5;25/03/2026\nRye sells;;1;02/04/2026",
        "content\ttags\timportance\tdate\n"
        "Tea, not coffee\ta|b\t50%\tMarch 25, 2026\nRye sells\t\t1\t2 Apr 2026",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert read_text(text, "csv") == read_text(CSV, "csv")
    assert [row["discovered_on"] for row in read_text(text, "csv")] == ["2026-03-25", "2026-04-02"]


def test_an_ambiguous_date_needs_an_option():
    text = "content,date\nTea,01/02/2026\n"
    with pytest.raises(pgmind.InvalidInput, match=r"(?s)line 2.*--date-order"):
        read_text(text, "csv")
    assert read_text(text, "csv", date_order="mdy")[0]["discovered_on"] == "2026-01-02"


def test_a_row_of_totals_is_reported():
    assert (
        read_text(CSV + "Total,,1.5,\n", "csv")[2] == "it looks like a row of totals, which is not a memory"
    )


def test_markdown_joins_wrapped_lines_and_keeps_code_with_its_text():
    assert [row["content"] for row in read_text(MARKDOWN, "markdown")] == [
        "Shop: Tea is free",
        "Shop: Rye\n```\ncode\n```",
    ]


def test_a_nested_item_names_its_parents():
    text = "- Priya\n  - likes tea\n  - Allergies:\n\t- nuts\n- Marta is on call\n\nNotes\n\n  - Rye sells\n"
    assert [row["content"] for row in read_text(text, "markdown")] == [
        "Priya",
        "Priya: likes tea",
        "Priya: Allergies:",
        "Priya: Allergies: nuts",
        "Marta is on call",
        "Notes",
        "Rye sells",
    ]


def test_a_tables_rows_name_their_columns():
    text = "| Service | Owner |\n|---|:-:|\n| Ledger | Marta |\n| a \\| b | |\n\n<!-- a\nremark -->\n"
    assert [row["content"] for row in read_text(text, "markdown")] == [
        "Service: Ledger; Owner: Marta",
        "Service: a | b",
    ]


@pytest.mark.parametrize("format", ["markdown", "lines"])
def test_checkbox_becomes_metadata(format):
    rows = read_text("- [x] Pay rent\n- [ ] Call Bob\n", format)
    assert [row["metadata"] for row in rows] == [{"done": True}, {"done": False}]


def test_a_log_may_open_with_events():
    event = '{"type": "summary", "summary": "Tools"}\n'
    message = '{"type": "user", "message": {"role": "user", "content": "Use pnpm"}}\n'
    assert [row["content"] for row in read_text(event + message, "json")] == ["Use pnpm"]
    assert read_text(event + '{"type": "note", "text": "Tea"}', "json")[0] == "it has no content or text"


def test_empty_column_mapping_makes_the_column_metadata():
    (row,) = read_text("Note,Category\nTea,Work\n", "csv", columns={"category": ""})
    assert (row.get("category"), row["metadata"]) == (None, {"Category": "Work"})


@pytest.mark.parametrize(("name", "advice"), [("notes.xlsx", "as CSV"), ("backup.jsonl.gz", "Unpack")])
def test_unsupported_binary_file_gets_advice(tmp_path, name, advice):
    (tmp_path / name).write_bytes(b"\x1f\x8b\x08")
    with pytest.raises(pgmind.InvalidInput, match=advice):
        read_path(tmp_path / name)


@pytest.mark.parametrize(
    ("format", "text", "cause"),
    [
        ("csv", "content,date\nTea,46035\n", "a spreadsheet's day number"),
        ("json", '"Tea"\n```', "Markdown code fence"),
        ("json", '// mine\n["Tea"]', "comment"),
        ("json", "[{'content': 'Tea'}]", "double quotes"),
    ],
)
def test_error_names_a_common_mistake(format, text, cause):
    try:
        (message,) = read_text(text, format)
    except pgmind.InvalidInput as error:
        message = error.message
    assert cause in message


def test_lone_surrogate_in_a_json_array_rejects_only_its_element():
    problem, record = read_text(r'["Tea \ud83d\u0041", "Rye \ud83d\ude00"]', "json")
    assert "lone surrogate" in problem and record["content"] == "Rye 😀"


def test_nul_byte_in_markdown_rejects_only_its_item():
    problem, record = read_text("- Tea\0\r\n- Rye\r\n", "markdown")
    assert "NUL byte" in problem and record["content"] == "Rye"
