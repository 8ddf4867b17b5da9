"""`pgmind hooks run`: answers one event. A prompt waits for it, so it imports neither click nor psycopg."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import pgmind
from pgmind.cli import daemon
from pgmind.cli.daemon.protocol import Call, DaemonUnavailable
from pgmind.integrations.hooks.clients import CLIENTS, Client
from pgmind.integrations.hooks.conversations import Conversation
from pgmind.integrations.hooks.events import build_context_arguments
from pgmind.integrations.hooks.files import append_log
from pgmind.integrations.hooks.settings import Settings, get_hooks_directory, load_settings
from pgmind.server import Server
from pgmind.server.paths import start_detached

_POLL_INTERVAL_SECONDS = 0.05
_DATABASE_VARIABLES = ("PGMIND_DSN", "PGMIND_KEY", "PGMIND_SPACE")


def run_hook(client_name: str) -> NoReturn:
    """Reads the event from stdin, and exits with status 0 within the timeout, whatever fails."""
    try:
        settings, state_directory = load_settings(client_name)
        for name in _DATABASE_VARIABLES:  # connect() would use them where a setting is None
            os.environ.pop(name, None)
        _run_with_timeout(
            lambda: _handle_event(CLIENTS[client_name], settings, state_directory), settings.timeout_seconds
        )
    except Exception as error:
        append_log(get_hooks_directory(), f"{client_name}: {type(error).__name__}: {error}")
    finally:
        os._exit(0)  # a normal exit could wait for the thread that timed out


def _run_with_timeout(operation: Callable[[], None], timeout_seconds: float) -> None:
    """Uses a thread, because a signal handler can't interrupt native code."""
    errors: list[BaseException | None] = []
    threading.excepthook = lambda failure: errors.append(failure.exc_value)
    thread = threading.Thread(target=operation, daemon=True)
    thread.start()
    thread.join(timeout_seconds)
    if thread.is_alive():
        raise TimeoutError(f"no result within {timeout_seconds:g} seconds")
    if error := next(iter(errors), None):
        raise error


def _handle_event(client: Client, settings: Settings, state_directory: Path) -> None:
    event = client.parse_event(json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace")))
    if event is None:
        return
    conversation = Conversation.open(state_directory, event, settings.space)
    if event.kind == "compaction" or event.is_compacted:
        conversation.reset_context()
    if event.messages:
        conversation.enqueue_messages(event)

    database = settings.dsn or Server()
    is_stopped = isinstance(database, Server) and not database.is_running()
    if event.kind != "prompt" or is_stopped:
        _start_worker(client, settings)
    if event.kind == "capture":  # a long turn may have outlasted the daemon's idle timeout
        daemon.start_daemon(database)

    arguments = build_context_arguments(event, conversation, settings)
    fragments = _fetch_fragments(database, settings.key, arguments) if arguments else {}
    sys.stdout.write(client.format_output(event, "".join(fragments.values())))
    sys.stdout.flush()
    if arguments:  # after the output, so that a timeout can't mark a memory that was never delivered
        conversation.add_known_ids(fragments)
        conversation.mark_briefed()


def _start_worker(client: Client, settings: Settings) -> None:
    variables = {"PGMIND_DSN": settings.dsn, "PGMIND_KEY": settings.key, "PGMIND_HOME": str(Server().home)}
    environment = os.environ | {name: value for name, value in variables.items() if value}
    start_detached([sys.executable, "-P", "-m", "pgmind.integrations.hooks", client.name], environment)


def _fetch_fragments(database: daemon.Database, key: str | None, arguments: dict[str, Any]) -> dict[int, str]:
    """Returns each selected memory's part of the context, by id and in order."""
    with suppress(DaemonUnavailable):
        rows = daemon.send_call(database, Call("list_context_memories", arguments, key, None), as_json=True)
        return {row["id"]: row["fragment"] for row in rows}
    if isinstance(database, Server):
        # The worker starts it. Only a restart is worth waiting for: a first start downloads for a minute.
        if not database.data.exists():
            raise pgmind.ConnectionFailed("the embedded server is still being installed")
        while not database.is_running():
            time.sleep(_POLL_INTERVAL_SECONDS)
    daemon.start_daemon(database)
    # With a DSN, the client installs nothing, so this process can exit at any time.
    with pgmind.connect(database if isinstance(database, str) else database.dsn, key=key) as mind:
        return {memory.id: memory.fragment for memory in mind.list_context_memories(**arguments)}
