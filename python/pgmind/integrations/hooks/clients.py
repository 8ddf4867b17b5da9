"""Each client's hook protocol: its configuration file, its events, their payloads and the expected output."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

type EventKind = Literal["start", "prompt", "compaction", "capture"]
type Payload = Mapping[str, Any]

# Gemini CLI reports the whole request as the prompt, with injected context and the contents of @files.
_GEMINI_ADDITIONS = re.compile(
    r"<hook_context>.*?(?:</hook_context>|\Z)|--- Content from referenced files ---.*", re.DOTALL
)


class Event(NamedTuple):
    name: str
    kind: EventKind
    session_id: str
    directory: Path
    is_compacted: bool  # the conversation has lost the memories that it was given
    prompt: str
    transcript_path: str | None
    messages: list[tuple[str, str]]  # roles and contents, from a client whose transcript isn't read
    turn_id: str | None


class Client:
    """Claude Code's protocol, from which the others derive."""

    name = "claude-code"
    transcript_format: str | None = "claude_code"  # a module of pgmind.importers.formats
    activation_step = "Start a new session of Claude Code."
    timeout_units_per_second = 1
    required_fields: Mapping[str, object] = {}  # at the top level of the configuration file
    event_kinds: Mapping[str, EventKind] = {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "Stop": "capture",
        "SessionEnd": "capture",  # an interrupted turn has no Stop
    }

    def get_config_path(self) -> Path:
        return Path(os.getenv("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "settings.json")

    def build_entry(self, command: str, timeout_seconds: int) -> dict[str, Any]:
        """Returns the element to add to each event's list in the configuration file."""
        timeout = timeout_seconds * self.timeout_units_per_second
        return {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}

    def parse_event(self, payload: Payload) -> Event | None:
        """Returns None for an event to ignore."""
        # Cursor also runs the hooks in Claude Code's settings, and a subagent has its parent's session id.
        if "cursor_version" in payload or payload.get("agent_id"):
            return None
        return self._build_event(payload, payload["session_id"], payload["cwd"])

    def format_output(self, event: Event, context: str) -> str:
        output = {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": context}}
        return json.dumps(output) if context else ""

    def _build_event(self, payload: Payload, session_id: str, directory: str) -> Event | None:
        name = payload["hook_event_name"]
        if name not in self.event_kinds:
            return None
        if not (session_id and directory):
            raise ValueError(f"the {name} payload has an empty session id or directory")
        return Event(
            name=name,
            kind=self.event_kinds[name],
            session_id=session_id,
            directory=Path(directory),
            is_compacted=payload.get("source") in ("compact", "clear"),
            prompt=payload.get("prompt") or "",
            transcript_path=payload.get("transcript_path") if self.transcript_format else None,
            messages=[],
            turn_id=payload.get("generation_id") or payload.get("timestamp"),
        )


class Codex(Client):
    name = "codex"
    transcript_format = "codex"
    activation_step = "Start Codex, and trust the new hooks in /hooks."
    event_kinds: Mapping[str, EventKind] = {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "Stop": "capture",
    }

    def get_config_path(self) -> Path:
        return Path(os.getenv("CODEX_HOME") or Path.home() / ".codex", "hooks.json")


class GeminiCli(Client):
    name = "gemini-cli"
    transcript_format = None
    activation_step = "Start a new session of Gemini CLI."
    timeout_units_per_second = 1000
    event_kinds: Mapping[str, EventKind] = {
        "SessionStart": "start",
        "BeforeAgent": "prompt",
        "AfterAgent": "capture",
        "PreCompress": "compaction",
    }

    def get_config_path(self) -> Path:
        return Path(os.getenv("GEMINI_CLI_HOME") or Path.home(), ".gemini", "settings.json")

    def parse_event(self, payload: Payload) -> Event | None:
        event = super().parse_event(payload)
        # With the trigger "auto", PreCompress precedes every request, whether or not it compresses.
        if event is None or payload.get("trigger") == "auto":
            return None
        event = event._replace(prompt=_GEMINI_ADDITIONS.sub("", event.prompt))
        if event.kind == "capture":
            if not payload.get("stop_hook_active"):  # else the prompt is another hook's feedback
                event.messages.append(("user", event.prompt))
            if payload["prompt_response"] != "[no response text]":
                event.messages.append(("assistant", payload["prompt_response"]))
        return event


class Cursor(Client):
    """Its documented beforeSubmitPrompt output can't add context, so that event only captures."""

    name = "cursor"
    transcript_format = None
    activation_step = "Start a new chat in Cursor."
    required_fields: Mapping[str, object] = {"version": 1}
    event_kinds: Mapping[str, EventKind] = {
        "sessionStart": "start",
        "beforeSubmitPrompt": "capture",
        "afterAgentResponse": "capture",
    }

    def get_config_path(self) -> Path:
        return Path.home() / ".cursor" / "hooks.json"

    def build_entry(self, command: str, timeout_seconds: int) -> dict[str, Any]:
        return {"command": command, "timeout": timeout_seconds}

    def parse_event(self, payload: Payload) -> Event | None:
        if not payload["workspace_roots"]:  # no project is open
            return None
        session_id = payload.get("conversation_id") or payload["session_id"]
        event = self._build_event(payload, session_id, payload["workspace_roots"][0])
        if event and event.kind == "capture":
            event.messages.append(
                ("assistant", payload["text"]) if "text" in payload else ("user", event.prompt)
            )
        return event

    def format_output(self, event: Event, context: str) -> str:
        if event.name == "beforeSubmitPrompt":
            return json.dumps({"continue": True})
        return json.dumps({"additional_context": context}) if context else ""


CLIENTS = {client.name: client for client in (Client(), Codex(), GeminiCli(), Cursor())}
