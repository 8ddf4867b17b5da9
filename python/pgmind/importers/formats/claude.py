"""Claude's data export: conversations.json, in which each conversation lists its chat_messages."""

from pgmind.importers import messages, transcripts
from pgmind.importers.options import Options
from pgmind.importers.rows import Record, Rows, Skipped, get_array, get_object
from pgmind.importers.source import Source
from pgmind.results import RejectedRow


def matches_source(source: Source) -> bool:
    return any({"uuid", "chat_messages"} <= data.keys() for data in source.first_objects)


def read_rows(source: Source) -> Rows:
    for value in source.read_objects():
        if isinstance(value, RejectedRow):
            yield value
        elif "chat_messages" not in value.data:
            yield RejectedRow(value.location, "the conversation has no chat_messages")
        elif not get_array(value.data, "chat_messages"):
            yield Skipped("empty conversations")
        else:
            yield from messages.assign_thread(_parse_conversation(value.location, value.data, source.options))


def _parse_conversation(location: str, conversation: Record, options: Options) -> Rows:
    thread, start_time = conversation.get("uuid"), conversation.get("created_at")
    chat_messages = list(map(get_object, conversation["chat_messages"]))
    branch_ids = _find_current_branch(chat_messages, conversation.get("current_leaf_message_uuid"))
    for number, message in enumerate(chat_messages, 1):
        uuid, message_location = message.get("uuid"), f"{location}, message {number}"
        if branch_ids and str(uuid) not in branch_ids:
            yield Skipped("messages of other branches")
            continue
        # `text` also holds reasoning and placeholders for tool calls, so the blocks take precedence.
        parts = transcripts.list_text_parts(message.get("content") or message.get("text"))
        row = messages.add_previous_record(
            messages.parse_message(
                message_location, message | {"content": parts}, options, thread, start_time
            ),
            messages.parse_message(message_location, message, options, thread, start_time),
        )
        yield messages.add_external_id(row, f"claude:{thread}:{uuid}" if uuid and thread else None)


def _find_current_branch(chat_messages: list[Record], leaf_id: object) -> set[str]:
    """Returns the ids from the last message to the root, or none if a message has no parent id."""
    parent_ids = {str(message.get("uuid")): message.get("parent_message_uuid") for message in chat_messages}
    branch_ids: set[str] = set()
    if all(message.get("parent_message_uuid") for message in chat_messages[1:]):
        uuid = str(leaf_id or chat_messages[-1].get("uuid"))
        while uuid in parent_ids and uuid not in branch_ids:
            branch_ids.add(uuid)
            uuid = str(parent_ids[uuid])
    return branch_ids
