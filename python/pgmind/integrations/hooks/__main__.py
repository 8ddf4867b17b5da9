"""The capture worker: a detached process that starts the database if needed, and stores new messages."""

import fcntl
import os
import sys
import time
from contextlib import ExitStack

import pgmind
from pgmind.integrations.hooks.clients import CLIENTS
from pgmind.integrations.hooks.files import append_log
from pgmind.integrations.hooks.settings import load_settings
from pgmind.server.paths import hold_lock, open_descriptor

# Claude Code may run the Stop hook before it has written the turn's last message to the transcript.
_TRANSCRIPT_FLUSH_SECONDS = 1.0


def run_worker(client_name: str) -> None:
    """At most one worker runs and one waits, because each run covers every conversation."""
    settings, state_directory = load_settings(client_name)
    with ExitStack() as stack:
        with open_descriptor(state_directory / "waiting.lock", os.O_RDWR | os.O_CREAT) as waiting_lock:
            try:
                fcntl.flock(waiting_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            stack.enter_context(hold_lock(state_directory / "worker.lock"))
        flushed_at = time.monotonic() + _TRANSCRIPT_FLUSH_SECONDS
        try:
            with pgmind.connect(settings.dsn, key=settings.key) as mind:
                from pgmind.integrations.hooks.capture import capture_conversations

                time.sleep(max(flushed_at - time.monotonic(), 0))
                capture_conversations(mind, CLIENTS[client_name], state_directory)
        except Exception as error:
            append_log(state_directory.parent, f"{client_name}: capture postponed: {error}")


if __name__ == "__main__":
    run_worker(sys.argv[1])
