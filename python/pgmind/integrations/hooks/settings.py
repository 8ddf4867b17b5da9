"""A client's hook settings. They are kept in PGMIND_HOME, so that its own configuration holds no secret."""

import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from pgmind.integrations.hooks.files import write_atomically
from pgmind.server import Server

DEFAULT_SHARED_SPACE = "user"
DEFAULT_TIMEOUT_SECONDS = 3.0
DEFAULT_BRIEFING_TOKENS = 1000
DEFAULT_PROMPT_TOKENS = 400


class Settings(NamedTuple):
    dsn: str | None = None  # None for the embedded server
    key: str | None = None
    space: str | None = None  # None for a space per project
    shared_spaces: tuple[str, ...] = (DEFAULT_SHARED_SPACE,)
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    briefing_tokens: int = DEFAULT_BRIEFING_TOKENS
    prompt_tokens: int = DEFAULT_PROMPT_TOKENS


def get_hooks_directory() -> Path:
    return Server().home / "hooks"


def get_settings_path(client_name: str) -> Path:
    return get_hooks_directory() / f"{client_name}.json"


def save_settings(client_name: str, settings: Settings) -> None:
    write_atomically(get_settings_path(client_name), json.dumps(settings._asdict(), indent=2))


def delete_settings(client_name: str) -> None:
    get_settings_path(client_name).unlink(missing_ok=True)


def load_settings(client_name: str) -> tuple[Settings, Path]:
    """Returns the settings and the directory of the client's conversations.

    Saved settings override the environment, where a project may name its application's database.
    """
    try:
        saved = json.loads(get_settings_path(client_name).read_bytes())
    except FileNotFoundError:
        settings = Settings(dsn=os.getenv("PGMIND_DSN") or None, key=os.getenv("PGMIND_KEY") or None)
        # The next hook may have another environment, and must not store this one's messages there.
        digest = hashlib.sha256(ascii(settings[:2]).encode()).hexdigest()[:16]
        return settings, get_hooks_directory() / f"{client_name}-{digest}"
    return Settings(**saved), get_hooks_directory() / client_name
