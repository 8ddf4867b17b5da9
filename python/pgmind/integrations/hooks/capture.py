"""Stores the new messages of a client's conversations. A message stays pending until its store commits."""

import hashlib
import json
import shutil
import time
from datetime import UTC, datetime
from importlib import import_module
from itertools import batched
from pathlib import Path
from typing import Any

from pgmind import InvalidInput, LimitExceeded, Mind
from pgmind.importers.masking import mask_secrets
from pgmind.importers.transcripts import Message, strip_harness_text
from pgmind.integrations.hooks.clients import Client
from pgmind.integrations.hooks.conversations import Conversation
from pgmind.integrations.hooks.events import replace_invalid_characters
from pgmind.integrations.hooks.files import append_log

_BATCH_SIZE = 50
_MAX_CONTENT_LENGTH = 100_000  # the limit of store
_RETENTION_SECONDS = 90 * 24 * 3600


def capture_conversations(mind: Mind, client: Client, state_directory: Path) -> None:
    """Processes every conversation, so that it also stores what earlier runs could not."""
    for directory in state_directory.glob("*/"):
        try:
            conversation = Conversation.load(directory)
            for path in conversation.list_pending_paths():
                _store_messages(
                    mind, client, conversation, _read_pending_messages(client, conversation, path)
                )
                path.unlink()
            _capture_transcript(mind, client, conversation)
            if _is_obsolete(conversation):
                shutil.rmtree(directory)
        except Exception as error:  # it is retried by the next run, and must not block the others
            append_log(state_directory.parent, f"{client.name}: capture of {directory.name} failed: {error}")


def _is_obsolete(conversation: Conversation) -> bool:
    """An offset is kept as long as its transcript, or a resumed session would restore forgotten messages."""
    if time.time() - conversation.directory.stat().st_mtime < _RETENTION_SECONDS:
        return False
    return not (conversation.transcript_path and Path(conversation.transcript_path).expanduser().exists())


def _capture_transcript(mind: Mind, client: Client, conversation: Conversation) -> None:
    if conversation.transcript_path is None:
        return
    path, offset = Path(conversation.transcript_path).expanduser(), conversation.read_offset()
    if path.is_file() and path.stat().st_size != offset:
        reader = import_module(f"pgmind.importers.formats.{client.transcript_format}")
        messages, next_offset = reader.read_new_messages(path, offset)
        _store_messages(mind, client, conversation, messages)
        conversation.save_offset(next_offset)


def _read_pending_messages(client: Client, conversation: Conversation, path: Path) -> list[Message]:
    try:
        turn = json.loads(path.read_bytes())
    except ValueError:  # truncated by a power failure
        append_log(conversation.directory.parents[1], f"{client.name}: skipped the corrupt file {path.name}")
        return []
    created_at = datetime.fromtimestamp(turn["time"], UTC).isoformat()
    messages = []
    for role, text in turn["messages"]:
        if content := mask_secrets(strip_harness_text(replace_invalid_characters(text))):
            # The same payload gives the same external_id, so a repeated event stores nothing twice.
            digest = hashlib.sha256(ascii((turn["turn_id"], role, content)).encode()).hexdigest()[:16]
            external_id = f"{client.name}:{conversation.session_id}:{digest}"
            messages.append(Message(role, content, conversation.session_id, created_at, external_id))
    return messages


def _store_messages(mind: Mind, client: Client, conversation: Conversation, messages: list[Message]) -> None:
    def store_batch(batch: tuple[dict[str, Any], ...]) -> None:
        try:
            stored = mind.store_messages(
                batch, conversation.session_id, client.name, space=conversation.space
            )
        except (InvalidInput, LimitExceeded) as error:
            if not error.message.startswith("message "):
                raise
            if len(batch) == 1:  # retrying it can't succeed, and would block every later message
                append_log(conversation.directory.parents[1], f"{client.name}: skipped {error.message}")
                return
            for message in batch:
                store_batch((message,))
        else:
            conversation.add_known_ids(message.id for message in stored if message.id is not None)

    parts = (part for message in messages for part in _split_message(message))
    for batch in batched(parts, _BATCH_SIZE, strict=False):
        store_batch(batch)


def _split_message(message: Message) -> list[dict[str, Any]]:
    """Returns the message as input for store_messages, in several parts if it exceeds the length limit."""
    parts = []
    for start in range(0, len(message.content), _MAX_CONTENT_LENGTH):
        part = message.to_dict() | {"content": message.content[start : start + _MAX_CONTENT_LENGTH]}
        if start and message.external_id:
            part["external_id"] = f"{message.external_id}:{start}"
        parts.append(part)
    return parts
