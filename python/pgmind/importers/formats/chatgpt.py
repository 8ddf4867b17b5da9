"""ChatGPT's data export: conversations.json, in which each conversation is a tree of messages."""

import re

from pgmind.importers import messages
from pgmind.importers.options import Options
from pgmind.importers.rows import Record, Rows, Skipped, get_array, get_object
from pgmind.importers.source import Source
from pgmind.results import RejectedRow

# Citations are delimited by private-use characters or, in older exports, lenticular brackets.
_CITATION = re.compile(
    r" ?(?:\ue200(?!entity)[^\ue200\ue201]*+\ue201|【\d[^【】†]*+†[^【】]*+】)|[\ue203-\ue206]"
)
_ENTITY = re.compile(r'\ue200entity\ue202\["[^"]*+", ?"([^"]*+)"[^\ue200\ue201]*+\ue201')


def matches_source(source: Source) -> bool:
    return any(
        "parent" in get_object(node) or "children" in get_object(node)
        for data in source.first_objects
        for node in get_object(data, "mapping").values()
    )


def read_rows(source: Source) -> Rows:
    for value in source.read_objects():
        if isinstance(value, RejectedRow):
            yield value
        elif not isinstance(value.data.get("mapping"), dict):
            yield RejectedRow(value.location, "the conversation has no mapping")
        else:
            yield from messages.assign_thread(_parse_conversation(value.location, value.data, source.options))


def _parse_conversation(location: str, conversation: Record, options: Options) -> Rows:
    thread = conversation.get("conversation_id") or conversation.get("id")
    created_at = conversation.get("create_time")
    for number, (node_id, message) in enumerate(_list_current_branch(conversation), 1):
        created_at = message.get("create_time") or created_at
        if get_object(message, "metadata").get("is_visually_hidden_from_conversation"):
            yield Skipped("hidden messages")
        elif message.get("recipient") not in (None, "all"):
            yield Skipped("system and tool messages")
        else:
            data = {"role": get_object(message, "author").get("role"), "content": _extract_text(message)}
            row = messages.parse_message(f"{location}, message {number}", data, options, thread, created_at)
            yield messages.add_external_id(row, f"chatgpt:{thread}:{node_id}" if thread else None)


def _list_current_branch(conversation: Record) -> list[tuple[str, Record]]:
    """The other branches hold edited prompts and regenerated answers."""
    nodes = conversation["mapping"]
    node_id = str(conversation.get("current_node"))
    if node_id not in nodes:
        parent_ids = {str(get_object(node).get("parent")) for node in nodes.values()}
        leaf_ids = [id for id in reversed(nodes) if id not in parent_ids]
        node_id = max(leaf_ids, key=lambda id: _get_create_time(nodes[id]), default="")
    branch: dict[str, Record] = {}
    while node_id in nodes and node_id not in branch:
        branch[node_id] = get_object(nodes, node_id, "message")
        node_id = str(get_object(nodes, node_id).get("parent"))
    return [(id, message) for id, message in reversed(branch.items()) if message]


def _get_create_time(node: object) -> float:
    create_time = get_object(node, "message").get("create_time")
    return create_time if isinstance(create_time, int | float) else 0


def _extract_text(message: Record) -> str:
    """Reasoning, code runs and browsing results have other content types. Of media, only speech has text."""
    content = get_object(message, "content")
    if content.get("content_type", "text") not in ("text", "multimodal_text"):
        return ""
    parts = (part.get("text") if isinstance(part, dict) else part for part in get_array(content, "parts"))
    text = "\n".join(part for part in parts if part and isinstance(part, str))
    return _CITATION.sub("", _ENTITY.sub(r"\1", text))
