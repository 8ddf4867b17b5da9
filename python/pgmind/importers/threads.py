"""Chooses threads for conversations that have no id.

Conversations that open alike have the same provisional name. Each continues a stored thread only if one of
the two contains the other, and otherwise gets the name with a new number.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import count

type Digests = tuple[str, ...]

NAME_LENGTH = len("chat 0123456789ab")


def compute_message_digest(speaker: str, content: str) -> str:
    """The client's query of the stored threads computes the same value."""
    return hashlib.sha256(f"{speaker}\n{content}".encode()).hexdigest()[:16]


def choose_threads(
    name: str, conversations: Sequence[Digests], stored: Mapping[str, Digests]
) -> Iterator[str]:
    """Yields a different thread for each conversation. `stored` has the threads of the provisional `name`."""
    threads_by_messages: dict[Digests, list[str]] = {}
    for thread in sorted(stored, key=lambda thread: (len(thread), thread), reverse=True):
        threads_by_messages.setdefault(stored[thread], []).append(thread)
    equal_threads = [
        threads.pop() if (threads := threads_by_messages.get(messages)) else None
        for messages in conversations
    ]
    unused = {thread: stored[thread] for threads in threads_by_messages.values() for thread in threads}
    new_threads = (thread for number in count(1) if (thread := f"{name}-{number}") not in stored)
    for messages, equal_thread in zip(conversations, equal_threads, strict=True):
        candidates = (
            (abs(len(other) - len(messages)), thread)
            for thread, other in unused.items()
            if _is_subsequence(other, messages) or _is_subsequence(messages, other)
        )
        thread = equal_thread or min(candidates, default=(0, ""))[1] or next(new_threads)
        unused.pop(thread, None)
        yield thread


def _is_subsequence(part: Digests, whole: Digests) -> bool:
    """Gaps are allowed, because messages may have been forgotten or rejected."""
    remaining = iter(whole)
    return len(part) <= len(whole) and all(digest in remaining for digest in part)
