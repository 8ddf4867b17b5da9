"""A conversation's state on disk. Each file is replaced atomically or appended to, so no lock is needed.

conversation.json   its session id, space and transcript path
briefed             exists once it has had a briefing
known_ids           the memories that it was given or that came from it, since its last compaction
offset.json         how much of the transcript is stored
pending/*.json      messages to store, for a client whose transcript isn't read
"""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

from pgmind.integrations.hooks.clients import Event
from pgmind.integrations.hooks.files import write_atomically
from pgmind.integrations.hooks.projects import compute_project_space

_RECORD_NAME = "conversation.json"
_MAX_KNOWN_IDS = 10_000


class Conversation(NamedTuple):
    directory: Path
    session_id: str
    space: str
    transcript_path: str | None

    @classmethod
    def load(cls, directory: Path) -> Self:
        return cls(directory, **json.loads((directory / _RECORD_NAME).read_bytes()))

    @classmethod
    def open(cls, state_directory: Path, event: Event, fixed_space: str | None) -> Self:
        """Loads or creates the event's conversation. It keeps its space if the agent changes directory."""
        directory = state_directory / hashlib.sha256(ascii(event.session_id).encode()).hexdigest()[:32]
        try:
            saved = cls.load(directory)
        except FileNotFoundError, ValueError:
            space = fixed_space or compute_project_space(event.directory)
        else:
            if event.transcript_path in (None, saved.transcript_path):
                return saved
            space = saved.space
        record = {"session_id": event.session_id, "space": space, "transcript_path": event.transcript_path}
        write_atomically(directory / _RECORD_NAME, json.dumps(record))
        return cls.load(directory)

    def is_briefed(self) -> bool:
        return (self.directory / "briefed").exists()

    def mark_briefed(self) -> None:
        (self.directory / "briefed").touch()

    def reset_context(self) -> None:
        for name in ("briefed", "known_ids"):
            (self.directory / name).unlink(missing_ok=True)

    def read_known_ids(self) -> list[int]:
        path = self.directory / "known_ids"
        words = path.read_bytes().split() if path.exists() else []
        return [int(word) for word in words[-_MAX_KNOWN_IDS:] if word.isdigit()]

    def add_known_ids(self, ids: Iterable[int]) -> None:
        with (self.directory / "known_ids").open("a") as file:
            file.write("".join(f"{id}\n" for id in ids))

    def read_offset(self) -> int:
        """Returns the number of bytes of the current transcript that are stored."""
        try:
            return int(json.loads((self.directory / "offset.json").read_bytes())[self.transcript_path])
        except FileNotFoundError, KeyError, ValueError:
            return 0

    def save_offset(self, offset: int) -> None:
        write_atomically(self.directory / "offset.json", json.dumps({self.transcript_path: offset}))

    def enqueue_messages(self, event: Event) -> None:
        time_ns = time.time_ns()
        turn = {"turn_id": event.turn_id or str(time_ns), "time": time_ns / 1e9, "messages": event.messages}
        write_atomically(self.directory / "pending" / f"{time_ns}-{os.getpid()}.json", json.dumps(turn))

    def list_pending_paths(self) -> list[Path]:
        return sorted(self.directory.glob("pending/*.json"))
