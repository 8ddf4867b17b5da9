"""The installed hook commands as processes, with the payloads and transcripts that each client writes."""

import json
import os
import subprocess
import sys
import uuid
from datetime import UTC, datetime

import psycopg
import pytest

import pgmind
from pgmind.integrations.hooks.projects import compute_project_space
from pgmind.integrations.hooks.settings import load_settings, save_settings
from pgmind.server import Server
from tests.support.faults import wait_until

RULE = "Never push directly to the main branch"
FACT = "The staging database listens on port 6543"
QUESTION = "which port does the staging database listen on?"
PREFERENCE = "The user prefers short commit messages"
SECRET_URL = "postgres://app:Xk29fmQ7vLp0@db.internal/shop"


class Session:
    """Builds one conversation's payloads, with the fields that Claude Code, Codex and Gemini CLI share."""

    def __init__(self, directory):
        directory.mkdir(exist_ok=True)
        self.id = str(uuid.uuid4())
        self.directory = directory
        self.space = compute_project_space(directory)
        self.transcript = directory.parent / f"{self.id}.jsonl"

    def build_payload(self, name, **fields):
        common = {"session_id": self.id, "transcript_path": str(self.transcript), "cwd": str(self.directory)}
        return {"hook_event_name": name, **common, **fields}

    def append_entry(self, **entry):
        with self.transcript.open("a") as file:
            print(json.dumps({"timestamp": datetime.now(UTC).isoformat(), **entry}), file=file)

    def append_message(self, role, content, **fields):
        message = {"role": role, "content": content}
        self.append_entry(type=role, sessionId=self.id, uuid=str(uuid.uuid4()), message=message, **fields)

    def wait_for_messages(self, mind, count):
        def list_messages():
            memories = mind.list_memories(space=self.space, thread=self.id)
            return [(memory.speaker, memory.content) for memory in reversed(memories)]

        wait_until(lambda: len(list_messages()) >= count)
        return list_messages()


@pytest.fixture
def session(tmp_path):
    return Session(tmp_path / "shop")


def get_context(output, event_name):
    assert output.keys() == {"hookSpecificOutput"}
    assert output["hookSpecificOutput"]["hookEventName"] == event_name
    return output["hookSpecificOutput"]["additionalContext"]


def test_a_conversation_gets_each_memory_once_until_it_is_compacted(install_hooks, session, mind, tmp_path):
    send_event = install_hooks("claude-code")
    mind.store(RULE, "chat", space=session.space)
    mind.store(PREFERENCE, "chat")
    other_session = Session(tmp_path / "blog")
    mind.store("The staging database listens on port 7777", "chat", space=other_session.space)

    briefing = get_context(
        send_event(session.build_payload("SessionStart", source="startup")), "SessionStart"
    )
    assert briefing.startswith("<pgmind-context>") and RULE in briefing and PREFERENCE in briefing

    prompt = session.build_payload("UserPromptSubmit", prompt=QUESTION)
    assert send_event(prompt) is None
    mind.store(FACT, "chat", space=session.space)
    context = get_context(send_event(prompt | {"cwd": str(other_session.directory)}), "UserPromptSubmit")
    assert FACT in context and RULE not in context and "7777" not in context
    assert send_event(prompt) is None
    assert send_event(session.build_payload("SessionStart", source="resume")) is None

    briefing = get_context(
        send_event(session.build_payload("SessionStart", source="compact")), "SessionStart"
    )
    assert RULE in briefing
    context = get_context(
        send_event(other_session.build_payload("UserPromptSubmit", prompt=QUESTION)), "UserPromptSubmit"
    )
    assert "7777" in context and PREFERENCE in context and FACT not in context and RULE not in context


def test_a_prompts_context_stays_within_its_budget(install_hooks, session, mind):
    send_event = install_hooks("codex", "--prompt-tokens", 100)
    assert send_event(session.build_payload("SessionStart", source="startup")) is None
    mind.store(f"{FACT}. {'It is restored from a snapshot every night. ' * 40}", "chat", space=session.space)
    prompt = session.build_payload("UserPromptSubmit", prompt=f"\0\ud83d{' ' * 200_000}{QUESTION}")
    context = get_context(send_event(prompt), "UserPromptSubmit")
    assert FACT in context and len(context) < 500


def test_claude_code_messages_are_stored_once_masked_and_without_tool_output(install_hooks, session, mind):
    send_event = install_hooks("claude-code")
    assert send_event(session.build_payload("SessionStart", source="startup")) is None
    session.append_message("user", f"<pgmind-context>\n{RULE}\n</pgmind-context>\nConnect to {SECRET_URL}")
    session.append_message("user", [{"type": "tool_result", "tool_use_id": "1", "content": "total 48"}])
    session.append_message("user", "<command-name>/model</command-name>")
    session.append_message("user", "Its date is invalid", timestamp="yesterday")
    session.append_message("assistant", [{"type": "text", "text": FACT}])
    stop = session.build_payload("Stop", stop_hook_active=False, last_assistant_message=FACT)
    assert send_event(stop) is send_event(stop) is None
    expected = [("user", "Connect to postgres://app:[REDACTED]@db.internal/shop"), ("assistant", FACT)]
    assert session.wait_for_messages(mind, 2) == expected

    session.append_message("user", "Thanks")
    send_event(session.build_payload("SessionEnd", reason="other"))
    assert session.wait_for_messages(mind, 3) == [*expected, ("user", "Thanks")]
    assert send_event(session.build_payload("UserPromptSubmit", prompt=QUESTION)) is None
    next_prompt = Session(session.directory).build_payload("UserPromptSubmit", prompt=QUESTION)
    assert FACT in get_context(send_event(next_prompt), "UserPromptSubmit")


def test_a_key_stores_in_its_space_and_a_long_message_is_split(install_hooks, session, mind, monkeypatch):
    session.space = mind.space
    monkeypatch.setenv("PGMIND_KEY", mind.register_agent("coder"))
    send_event = install_hooks("gemini-cli", "--space", session.space)
    monkeypatch.setenv("PGMIND_KEY", "pgm_of_the_projects_application")
    text = f"{'x' * 100_000}{FACT}"
    send_event(session.build_payload("AfterAgent", prompt=text, prompt_response="[no response text]"))
    assert "".join(content for _, content in session.wait_for_messages(mind, 2)) == text
    assert {memory.author for memory in mind.recent()} == {"coder"}


def test_codex_messages_are_read_from_its_rollout(install_hooks, session, mind):
    send_event = install_hooks("codex")
    session.append_entry(type="session_meta", payload={"id": session.id, "cwd": str(session.directory)})
    for role, part_type, text in [
        ("user", "input_text", "<environment_context>\n<shell>bash</shell>\n</environment_context>"),
        ("user", "input_text", QUESTION),
        ("assistant", "output_text", FACT),
    ]:
        item = {"type": "message", "role": role, "content": [{"type": part_type, "text": text}]}
        session.append_entry(type="response_item", payload=item)
    assert send_event(session.build_payload("Stop", turn_id="1", last_assistant_message=FACT)) is None
    assert session.wait_for_messages(mind, 2) == [("user", QUESTION), ("assistant", FACT)]


def test_gemini_cli_captures_from_its_payload_and_is_briefed_after_compression(install_hooks, session, mind):
    send_event = install_hooks("gemini-cli")
    mind.store(RULE, "chat", space=session.space)
    prompt = session.build_payload("BeforeAgent", prompt="hello")
    assert RULE in get_context(send_event(prompt), "BeforeAgent")
    send_event(session.build_payload("PreCompress", trigger="auto"))
    assert send_event(prompt) is None
    send_event(session.build_payload("PreCompress", trigger="manual"))
    assert RULE in get_context(send_event(prompt), "BeforeAgent")

    request = (
        f"<hook_context>{RULE}</hook_context>\n\nRead @db.md\n--- Content from referenced files ---\ntext"
    )
    turn = session.build_payload(
        "AfterAgent", prompt=request, prompt_response=f"Use {SECRET_URL}", timestamp="2026-08-01T09:00:00Z"
    )
    assert send_event(turn) is send_event(turn) is None
    send_event(turn | {"stop_hook_active": True, "prompt": "Retry", "prompt_response": "Done"})
    assert session.wait_for_messages(mind, 3) == [
        ("user", "Read @db.md"),
        ("assistant", "Use postgres://app:[REDACTED]@db.internal/shop"),
        ("assistant", "Done"),
    ]


def test_cursor_is_briefed_and_captured_once(install_hooks, session, mind):
    send_event = install_hooks("cursor")
    mind.store(RULE, "chat", space=session.space)
    common = {
        "conversation_id": session.id,
        "generation_id": "1",
        "cursor_version": "3.20.17",
        "workspace_roots": [str(session.directory)],
    }
    assert RULE in send_event(common | {"hook_event_name": "sessionStart"})["additional_context"]
    prompt = common | {"hook_event_name": "beforeSubmitPrompt", "prompt": QUESTION, "attachments": []}
    assert send_event(prompt) == {"continue": True}
    send_event(common | {"hook_event_name": "afterAgentResponse", "text": FACT})
    assert session.wait_for_messages(mind, 2) == [("user", QUESTION), ("assistant", FACT)]
    imported_hook = install_hooks("claude-code")
    assert imported_hook(session.build_payload("SessionStart", source="startup") | common) is None


def test_an_invalid_payload_is_logged_and_exits_0(install_hooks, hooks_directory):
    send_event = install_hooks("claude-code")
    texts = ["", "[1]", '{"hook_event_name": "Stop"}']
    for text in texts:
        assert send_event({"hook_event_name": "Stop"}, stdin=text) is None
    assert len((hooks_directory / "hooks.log").read_text().splitlines()) == len(texts)


def test_a_blocked_database_causes_a_timeout_and_the_next_prompt_gets_the_briefing(
    install_hooks, session, mind, dsn, hooks_directory
):
    send_event = install_hooks("claude-code", "--timeout", 1)
    mind.store(RULE, "chat", space=session.space)
    with psycopg.connect(dsn) as blocker:
        blocker.execute("lock table pgmind._memory")
        assert send_event(session.build_payload("SessionStart", source="startup")) is None
    assert "no result within 1 seconds" in (hooks_directory / "hooks.log").read_text()
    send_event = install_hooks("claude-code")
    output = send_event(session.build_payload("UserPromptSubmit", prompt="hello"))
    assert RULE in get_context(output, "UserPromptSubmit")


def test_messages_from_an_outage_are_stored_by_a_later_conversation(
    install_hooks, session, mind, hooks_directory, tmp_path
):
    send_event = install_hooks("gemini-cli")
    settings, _ = load_settings("gemini-cli")
    save_settings("gemini-cli", settings._replace(dsn=f"host={tmp_path}"))
    assert send_event(session.build_payload("BeforeAgent", prompt=QUESTION)) is None
    assert send_event(session.build_payload("AfterAgent", prompt=QUESTION, prompt_response=FACT)) is None
    wait_until(lambda: "capture postponed" in (hooks_directory / "hooks.log").read_text())

    save_settings("gemini-cli", settings)
    send_event(Session(tmp_path / "blog").build_payload("SessionStart", source="startup"))
    assert session.wait_for_messages(mind, 2) == [("user", QUESTION), ("assistant", FACT)]
    wait_until(lambda: not any(hooks_directory.rglob("pending/*")))


def test_hooks_install_and_restart_the_embedded_server_and_then_use_the_daemon(session, hooks_directory):
    def run_hook(payload):
        command = [sys.executable, "-X", "importtime", "-m", "pgmind", "hooks", "run", "claude-code"]
        environment = os.environ | {"PGMIND_MAINTAIN_SECONDS": "0"}
        return subprocess.run(
            command, input=json.dumps(payload), env=environment, capture_output=True, text=True, check=True
        )

    def recall_through_daemon():
        process = run_hook(Session(session.directory).build_payload("UserPromptSubmit", prompt=QUESTION))
        modules = {line.split()[-1] for line in process.stderr.splitlines()}
        return FACT in process.stdout and not modules & {"psycopg", "click", "pgmind.results"}

    server = Server()
    try:
        session.append_message("assistant", FACT)
        assert run_hook(session.build_payload("SessionStart", source="startup")).stdout == ""
        wait_until(lambda: any(hooks_directory.rglob("offset.json")))
        with pgmind.connect(server.dsn) as mind:
            assert session.wait_for_messages(mind, 1) == [("assistant", FACT)]
        server.stop()
        wait_until(recall_through_daemon)
    finally:
        server.stop()
