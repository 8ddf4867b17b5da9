"""Adds pgmind's hooks to a client's configuration file, or removes them, and keeps everything else."""

import difflib
import json
import math
import os
import re
import shlex
import stat
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pgmind.errors import InvalidInput
from pgmind.integrations.hooks.clients import Client
from pgmind.integrations.hooks.files import write_atomically
from pgmind.integrations.hooks.settings import Settings
from pgmind.server import Server

_OWN_COMMAND = re.compile(r"\bpgmind'? hooks run\b")
_STARTUP_SECONDS = 5  # the client's timeout also covers starting Python, and is only a last resort


@dataclass(frozen=True)
class ConfigChange:
    path: Path
    old_text: str
    new_text: str

    def format_diff(self) -> list[str]:
        """Returns unified diff lines. It has no context lines, as other settings may hold secrets."""
        old_lines, new_lines = self.old_text.splitlines(), self.new_text.splitlines()
        return list(
            difflib.unified_diff(old_lines, new_lines, str(self.path), str(self.path), n=0, lineterm="")
        )

    def apply(self) -> None:
        if self.new_text == self.old_text:
            return
        path = self.path.resolve()  # a dotfiles manager may have made it a symbolic link
        if (path.read_bytes().decode() if path.exists() else "") != self.old_text:
            raise InvalidInput(f"{self.path} was modified after it was read", "Run the command again.")
        write_atomically(path, self.new_text, stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600)


def plan_install(client: Client, settings: Settings) -> ConfigChange:
    timeout_seconds = math.ceil(settings.timeout_seconds) + _STARTUP_SECONDS
    return _plan_change(client, client.build_entry(build_command(client), timeout_seconds))


def plan_uninstall(client: Client) -> ConfigChange:
    return _plan_change(client, None)


def build_command(client: Client) -> str:
    """Returns a shell command with absolute paths, because a desktop client lacks the shell's environment."""
    variables = {"PGMIND_HOME": str(Server().home)}
    for name in ("PGMIND_RUNTIME", "XDG_DATA_HOME"):
        if directory := os.getenv(name):
            variables[name] = str(Path(directory).expanduser().resolve())
    assignments = map("=".join, variables.items())
    # -P keeps a module in the agent's working directory from replacing one that pgmind imports.
    words = ["env", *assignments, sys.executable, "-P", "-m", "pgmind", "hooks", "run", client.name]
    return f"{shlex.join(words)} || true"  # even if pgmind is removed: exit status 2 would block the prompt


def _plan_change(client: Client, entry: dict[str, Any] | None) -> ConfigChange:
    path = client.get_config_path()
    old_text, config = _read_config(path)
    old_hooks = config.get("hooks", {})
    hooks = dict(old_hooks)
    for name in dict.fromkeys([*old_hooks, *client.event_kinds]):
        entries = old_hooks.get(name, [])
        expected = [entry] if entry and name in client.event_kinds else []
        if not isinstance(entries, list):
            if expected:
                raise InvalidInput(f"hooks.{name} in {path} is not a list", "Nothing was changed.")
            continue
        other_entries = _remove_own_hooks(entries)
        if [element for element in entries if element not in other_entries] != expected:
            hooks[name] = other_entries + expected
            if not hooks[name]:
                del hooks[name]
    if hooks == old_hooks:
        return ConfigChange(path, old_text, old_text)
    config = {name: value for name, value in client.required_fields.items() if name not in config} | config
    config["hooks"] = hooks
    if not hooks and not client.required_fields:
        del config["hooks"]
    indentation = re.search(r"^[ \t]+", old_text, re.MULTILINE)
    new_text = json.dumps(config, indent=indentation[0] if indentation else 2, ensure_ascii=False) + "\n"
    return ConfigChange(path, old_text, new_text.replace("\n", "\r\n") if "\r\n" in old_text else new_text)


def _read_config(path: Path) -> tuple[str, dict[str, Any]]:
    try:
        text = path.read_bytes().decode() if path.exists() else ""
        config = json.loads(text.removeprefix("\ufeff").strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise InvalidInput(
            f"{path} is not valid JSON: {error}",
            "Nothing was changed. Correct it, or remove its comments, which rewriting it would lose.",
        ) from None
    if not isinstance(config, dict) or not isinstance(config.get("hooks", {}), dict):
        raise InvalidInput(f"{path} and its field hooks must be JSON objects", "Nothing was changed.")
    return text, config


def _remove_own_hooks(entries: list[Any]) -> list[Any]:
    """Returns `entries` without pgmind's commands. A group keeps any other command that it contains."""
    other_entries = []
    for entry in entries:
        match entry:
            case {"command": str(command)} if _OWN_COMMAND.search(command):
                pass
            case {"hooks": [_, *_] as handlers}:
                if other_handlers := _remove_own_hooks(handlers):
                    other_entries.append(entry | {"hooks": other_handlers})
            case _:
                other_entries.append(entry)
    return other_entries
