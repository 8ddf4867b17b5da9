"""Selects the context that a conversation gets at its start and before each prompt."""

from typing import Any

from pgmind.integrations.hooks.clients import Event
from pgmind.integrations.hooks.conversations import Conversation
from pgmind.integrations.hooks.settings import Settings

# A long prompt is usually pasted text with a request before or after it.
_QUERY_HEAD_LENGTH = 500
_QUERY_TAIL_LENGTH = 1500


def build_context_arguments(
    event: Event, conversation: Conversation, settings: Settings
) -> dict[str, Any] | None:
    """Returns the arguments for list_context_memories, or None if the event needs no context.

    A prompt also gets the briefing if that is missing, because of a timeout or a compaction.
    """
    if event.kind not in ("start", "prompt"):
        return None
    query = _build_query(event.prompt)
    is_briefed = conversation.is_briefed()
    if is_briefed and not query:
        return None
    return {
        "query": query or None,
        "spaces": [conversation.space, *settings.shared_spaces],
        "sections": ["recalled"] if is_briefed else None,
        "max_tokens": settings.prompt_tokens if is_briefed else settings.briefing_tokens,
        "exclude_ids": conversation.read_known_ids(),
    }


def replace_invalid_characters(text: str) -> str:
    """Replaces NUL bytes and lone surrogates, which Postgres can't store."""
    return text.encode(errors="replace").decode().replace("\0", " ")


def _build_query(prompt: str) -> str:
    if len(prompt) > _QUERY_HEAD_LENGTH + _QUERY_TAIL_LENGTH:
        prompt = f"{prompt[:_QUERY_HEAD_LENGTH]}\n{prompt[-_QUERY_TAIL_LENGTH:]}"
    return replace_invalid_characters(prompt).strip()
