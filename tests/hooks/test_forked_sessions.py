"""A forked Claude Code session repeats its parent's transcript under a new session id."""

from pgmind.importers.formats.claude_code import read_new_messages
from tests.support.importing import format_json_lines


def test_forked_session_adds_only_its_own_messages(mind, tmp_path):
    contents = ["Invoices are rendered with WeasyPrint", "The CDN is Fastly"]
    for session_id, message_count in (("parent", 1), ("fork", 2)):
        entries = (
            {"type": "user", "sessionId": session_id, "uuid": f"entry-{index}"}
            | {"timestamp": f"2026-03-02T10:0{index}:00Z", "message": {"role": "user", "content": content}}
            for index, content in enumerate(contents[:message_count])
        )
        path = tmp_path / f"{session_id}.jsonl"
        path.write_text(format_json_lines(*entries))
        messages = [message.to_dict() for message in read_new_messages(path)[0]]
        actions = [stored.action for stored in mind.store_messages(messages, session_id, "claude-code")]
    assert actions == ["unchanged", "new"]

    imported = mind.import_file(tmp_path)
    assert (imported.new, imported.replaced, imported.known) == (0, 0, 3)
    assert [memory.thread for memory in mind.list_memories()] == ["fork", "parent"]
