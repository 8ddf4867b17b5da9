import json
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from pgmind import cli
from pgmind.integrations.hooks.clients import CLIENTS
from pgmind.server.paths import is_locked
from tests.support.faults import wait_until


@pytest.fixture(autouse=True)
def hooks_directory(tmp_path, monkeypatch):
    """Redirects every client's configuration and PGMIND_HOME to a temporary directory."""
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "user")
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PGMIND_HOME", str(tmp_path / "it's home"))
    directory = tmp_path / "it's home" / "hooks"
    yield directory
    wait_until(lambda: not any(map(is_locked, directory.glob("*/*.lock"))))


@pytest.fixture
def run_hooks_command():
    def run_hooks_command(*arguments, status=0, **environment):
        result = CliRunner().invoke(cli.main, ["hooks", *map(str, arguments)], env=environment)
        assert result.exit_code == status, result.output
        return result

    return run_hooks_command


@pytest.fixture
def install_hooks(run_hooks_command, dsn, space):
    """Returns a function that runs the installed command as the client does, and returns its output."""

    def install_hooks(client, *options):
        defaults = ["--dsn", dsn, "--timeout", 100, "--shared-space", space]
        run_hooks_command("install", client, *defaults, *options)
        config = json.loads(CLIENTS[client].get_config_path().read_text())

        def send_event(payload, stdin=None):
            (entry,) = config["hooks"][payload["hook_event_name"]]
            command = entry.get("hooks", [entry])[0]["command"].removesuffix(" || true")
            stdin = json.dumps(payload) if stdin is None else stdin
            process = subprocess.run(command, shell=True, input=stdin, capture_output=True, text=True)
            assert (process.returncode, process.stderr) == (0, "")
            return json.loads(process.stdout) if process.stdout else None

        return send_event

    return install_hooks
