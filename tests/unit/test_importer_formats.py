"""The importers of other programs' formats."""

import json
import zipfile
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmind
from pgmind.importers.formats import claude_code, codex
from pgmind.importers.options import Format
from pgmind.importers.registry import IMPORTERS
from tests.support.importing import format_json_lines, read_path, read_text, select_fields

TIME = "2026-03-02T10:00:00+00:00"
URL, MASKED_URL = "postgres://ann:hunter2@db/app", "postgres://ann:[REDACTED]@db/app"


def build_node(parent, role, *parts, content_type="text", **fields):
    content = {"content_type": content_type, "parts": list(parts)}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content} | fields}


def build_entry(role, content, **fields):
    entry = {"type": role, "sessionId": "s", "uuid": str(len(str(content))), "timestamp": TIME}
    return entry | {"message": {"role": role, "content": content}} | fields


def build_item(role, *texts):
    content = [{"type": "input_text" if role == "user" else "output_text", "text": text} for text in texts]
    return {"type": "message", "role": role, "content": content}


def wrap_item(item):
    return {"timestamp": TIME, "type": "response_item", "payload": item}


CHATGPT = {
    "id": "c",
    "create_time": 1772445600,
    "current_node": "e",
    "mapping": {
        "root": {"parent": None, "message": None},
        "a": build_node("root", "user", {"asset_pointer": "file"}, "Bread?", content_type="multimodal_text"),
        "b": build_node("a", "assistant", "A discarded answer"),
        "c": build_node("a", "assistant", "search('bread')", recipient="web"),
        "d": build_node("c", "tool", "Results"),
        "e": build_node("d", "assistant", "Rye. \ue200cite\ue202turn0search1\ue201"),
    },
}
CLAUDE_BLOCKS = [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Rye."}]
CLAUDE = {
    "uuid": "c",
    "created_at": TIME,
    "chat_messages": [
        {"uuid": "a", "sender": "human", "text": "Bread?", "content": []},
        {"uuid": "b", "sender": "assistant", "text": "A discarded answer", "parent_message_uuid": "a"},
        {
            "uuid": "c",
            "sender": "assistant",
            "text": "Hm Rye.",
            "content": CLAUDE_BLOCKS,
            "parent_message_uuid": "a",
        },
    ],
}
CLAUDE_CODE = [
    {"type": "file-history-snapshot", "snapshot": {}},
    build_entry("user", "A caveat", isMeta=True),
    build_entry("user", "<command-name>/cost</command-name>\n<command-args></command-args>"),
    build_entry("user", "<local-command-stdout>\x1b[1m0.12</local-command-stdout>"),
    build_entry(
        "user", f"<pgmind-context>\n#1 Tea\n</pgmind-context>Use {URL}<system-reminder>x</system-reminder>"
    ),
    build_entry("user", [{"type": "tool_result", "content": "Output"}]),
    build_entry("user", [{"type": "text", "text": "[Request interrupted by user]"}]),
    build_entry("assistant", "A subagent's report", isSidechain=True),
    build_entry(
        "assistant", [{"type": "tool_use"}, {"type": "text", "text": "I kept the <bash-input> tag."}]
    ),
]
CODEX = [
    {"timestamp": TIME, "type": "session_meta", "payload": {"id": "s", "source": "cli"}},
    wrap_item(build_item("developer", "Rules")),
    wrap_item(build_item("user", "# AGENTS.md instructions for /app", "<goal_context>\nx\n</goal_context>")),
    wrap_item(build_item("user", f"# Context from my IDE setup:\na.py\n## My request for Codex:\nUse {URL}")),
    {"timestamp": TIME, "type": "event_msg", "payload": {"type": "user_message", "message": f"Use {URL}"}},
    wrap_item({"type": "function_call_output", "output": "Output"}),
    wrap_item(build_item("assistant", "I kept the <bash-input> tag.")),
]
RESPONSES = [
    build_item("user", "Bread?"),
    {"type": "function_call", "name": "f"},
    build_item("assistant", "Rye."),
]
MEM0 = {
    "id": "m",
    "memory": "Likes tea",
    "user_id": "ann",
    "hash": "h",
    "categories": ["food"],
    "updated_at": TIME,
}
SLACK = [
    {"type": "message", "subtype": "channel_join", "user": "U1", "text": "joined", "ts": "1772445500.0"},
    {
        "type": "message",
        "user": "U1",
        "text": "<@U1> R&amp;D: <https://a.example|wiki>",
        "ts": "1772445600.0",
    },
    {"type": "message", "user": "U2", "text": "Thanks", "ts": "1772445660.0", "thread_ts": "1772445600.0"},
]


def write_archive(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, str) else json.dumps(content))
    return path


def test_every_format_has_an_importer():
    assert set(IMPORTERS) == set(get_args(Format))


@pytest.mark.parametrize(
    ("conversations", "speaker"),
    [([CHATGPT], "user"), ([{"uuid": "e", "chat_messages": []}, CLAUDE], "human")],
)
def test_chat_export_gives_the_visible_messages_of_the_current_branch(tmp_path, conversations, speaker):
    files = {"conversations.json": conversations, "users.json": [{"uuid": "u"}], "chat.html": "<p>"}
    for records in (
        read_text(json.dumps(conversations)),
        read_path(write_archive(tmp_path / "a.zip", files)),
    ):
        assert select_fields(records, "thread", "speaker", "content", "created_at") == [
            ("c", speaker, "Bread?", TIME),
            ("c", "assistant", "Rye.", TIME),
        ]


@pytest.mark.parametrize(("importer", "entries"), [(claude_code, CLAUDE_CODE), (codex, CODEX)])
def test_transcript_gives_the_same_masked_dialogue_to_an_import_and_a_hook(tmp_path, importer, entries):
    text, path = format_json_lines(*entries), tmp_path / "session.jsonl"
    records = read_text(text)
    assert select_fields(records, "thread", "speaker", "content") == [
        ("s", "user", f"Use {MASKED_URL}"),
        ("s", "assistant", "I kept the <bash-input> tag."),
    ]
    path.write_text(text[:-20])
    first_messages, offset = importer.read_new_messages(path)
    path.write_text(text)
    last_messages, offset = importer.read_new_messages(path, offset)
    assert (len(first_messages), offset) == (1, len(text))
    assert select_fields(records, "content", "external_id") == [
        (message.content, message.external_id) for message in first_messages + last_messages
    ]


@pytest.mark.parametrize(
    "data", [RESPONSES, {"object": "list", "data": RESPONSES}, {"input": "Bread?", "output": RESPONSES[1:]}]
)
def test_responses_items_give_their_messages(data):
    records = read_text(json.dumps(data))
    assert select_fields(records, "speaker", "content") == [("user", "Bread?"), ("assistant", "Rye.")]


def test_mem0_memory_keeps_its_id_categories_and_user():
    text = json.dumps({"results": [MEM0, MEM0 | {"id": "n", "user_id": "bob"}]})
    with pytest.raises(pgmind.InvalidInput, match="'ann', 'bob'"):
        read_text(text)
    assert select_fields(read_text(text, only=["ann"]), "external_id", "tags", "created_at", "metadata") == [
        ("mem0:m", ["food"], TIME, {"user_id": "ann"})
    ]


def test_slack_export_resolves_names_and_omits_private_channels(tmp_path):
    files = {
        "users.json": [{"id": "U1", "name": "lena", "profile": {"real_name": "Lena"}}],
        "groups.json": [{"id": "G1", "name": "pay"}],
        "ops/2026-03-02.json": SLACK,
        "pay/2026-03-02.json": SLACK[2:],
    }
    path = write_archive(tmp_path / "export.zip", files)
    assert select_fields(read_path(path), "thread", "speaker", "content") == [
        ("slack #ops", "Lena", "@Lena R&D: wiki (https://a.example)"),
        ("slack #ops 1772445600.0", "U2", "Thanks"),
    ]
    assert select_fields(read_path(path, only=["pay"]), "thread") == [("slack #pay 1772445600.0",)]


@pytest.mark.parametrize(
    "header",
    [
        "[14.03.25, 18:02:00] ",
        "\u200e[3/14/25, 6:02:00\u202fPM] ",
        "14/03/2025, 18:02 - ",
        "14/3/25, 6:02 p. m. - ",
        "2025/3/14 下午6:02 - ",
        "[14.3.2025 klo 18.02.00] ",
    ],
)
def test_whatsapp_chat_reads_the_same_in_each_locale(tmp_path, header):
    lines = ["Lena added Tariq", "Tariq: Boathouse: at six,\n\nbring a paddle", "Lena: <Media omitted>"]
    text = "".join(f"{header}{line}\n" for line in [*lines, "Lena: \u200eimage omitted"])
    records = read_path(write_archive(tmp_path / "WhatsApp Chat - Rowing (1).zip", {"_chat.txt": text}))
    assert select_fields(records, "thread", "speaker", "content", "created_at") == [
        ("WhatsApp Chat - Rowing", "Tariq", "Boathouse: at six,\n\nbring a paddle", "2025-03-14T18:02:00")
    ]


def test_whatsapp_chat_with_ambiguous_dates_needs_an_option():
    with pytest.raises(pgmind.InvalidInput, match="--date-order"):
        read_text("1/2/25, 18:02 - Lena: Hi\n")


@pytest.mark.parametrize(
    ("name", "text", "day"),
    [
        ("2026-03-09.md", "## Work\n- Fixed it", "2026-03-09"),
        ("log.md", "# Monday, March 9, 2026\n## Work\n- Fixed it", "2026-03-09"),
        ("log.md", "## 2026-03-08\n## 2026-03-09: Work\n- Fixed it", "2026-03-09"),
        ("log.md", "---\ndate: 2026-03-09\ntitle: Work\n---\nFixed it", "2026-03-09"),
        ("2099-03-09.md", "# Work\nFixed it", None),
    ],
)
def test_daily_note_is_dated_by_its_name_or_title(tmp_path, name, text, day):
    (tmp_path / name).write_text(text)
    assert select_fields(read_path(tmp_path / name), "content", "created_at") == [("Work: Fixed it", day)]


def test_damaged_or_empty_archive_is_refused(tmp_path):
    path = write_archive(tmp_path / "a.zip", {"photo.jpg": "x"})
    with pytest.raises(pgmind.InvalidInput, match="holds no notes"):
        read_path(path)
    path.write_bytes(path.read_bytes()[:30])
    with pytest.raises(pgmind.InvalidInput, match="unreadable"):
        read_path(path)


def mutate_value(data, value):
    """Replaces one value at any depth."""
    if not value or not isinstance(value, dict | list) or data.draw(st.integers(0, 5)) == 5:
        return data.draw(st.sampled_from([None, 1, True, "", "a", "\0", "\ud800", [], [[]], {}, {"a": {}}]))
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    mutated = value.copy()
    mutated[key] = mutate_value(data, value[key])
    return mutated


@pytest.mark.parametrize(
    ("format", "values"),
    [
        ("chatgpt", [CHATGPT]),
        ("claude", [CLAUDE]),
        ("claude-code", CLAUDE_CODE),
        ("codex", CODEX),
        ("responses", RESPONSES),
        ("mem0", [MEM0]),
        ("slack", SLACK),
        ("mcp-memory", [{"name": "Noor", "entityType": "person", "observations": ["Plays the oboe"]}]),
    ],
)
@settings(max_examples=60)
@given(st.data())
def test_unexpected_value_gives_records_or_a_clear_error(format, values, data):
    text = format_json_lines(*(mutate_value(data, value) for value in values))
    try:
        records = read_text(text, data.draw(st.sampled_from([format, None])))
    except pgmind.InvalidInput as error:
        records = [error.message]
    assert all(record["content"] if isinstance(record, dict) else 0 < len(record) < 500 for record in records)


@pytest.mark.parametrize("label", ["Never do this:", "**Never do this:**", "__Never do this__"])
def test_markdown_list_items_begin_with_the_paragraph_that_introduces_them(label):
    records = read_text(f"{label}\n- Force push\n  - To main\n\nWe use git.\n\n- Rebase\n", "markdown")
    assert [record["content"] for record in records] == [
        label,
        "Never do this: Force push",
        "Never do this: Force push: To main",
        "We use git.",
        "Rebase",
    ]


def test_markdown_file_with_a_generic_name_is_titled_by_its_subdirectory(tmp_path):
    for name in ("README.md", "billing/README.md", "search/notes/index.md"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("- Uses MySQL\n")
    contents = {record["content"] for record in read_path(tmp_path)}
    assert contents == {"Uses MySQL", "billing: Uses MySQL", "search: Uses MySQL"}
