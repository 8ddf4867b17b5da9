"""`pgmind hooks install` and `uninstall`, on temporary configuration files."""

import json

import pytest

from pgmind.integrations.hooks.clients import CLIENTS

CONFIGURATIONS = {
    "claude-code": (".claude/settings.json", {"SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"}, 8),
    "codex": (".codex/hooks.json", {"SessionStart", "UserPromptSubmit", "Stop"}, 8),
    "gemini-cli": (
        ".gemini/settings.json",
        {"SessionStart", "BeforeAgent", "AfterAgent", "PreCompress"},
        8000,
    ),
    "cursor": (".cursor/hooks.json", {"sessionStart", "beforeSubmitPrompt", "afterAgentResponse"}, 8),
}


def write_config(client, text):
    path = CLIENTS[client].get_config_path()
    path.parent.mkdir(parents=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize("client", CONFIGURATIONS)
def test_install_is_idempotent_and_uninstall_restores_the_file(client, run_hooks_command, dsn, tmp_path):
    relative_path, event_names, timeout = CONFIGURATIONS[client]
    handler = {"type": "command", "command": "notify-send café"}
    other_entry = handler if client == "cursor" else {"matcher": "*", "hooks": [handler]}
    original = {"version": 1, "hooks": {min(event_names): [other_entry]}, "env": {"TOKEN": "hunter2"}}
    original_text = json.dumps(original, indent=4, ensure_ascii=False) + "\n"
    path = write_config(client, original_text)
    assert path == tmp_path / "user" / relative_path

    diff = run_hooks_command("install", client, "--dry-run").stdout
    assert f"hooks run {client}" in diff and "hunter2" not in diff
    assert path.read_text() == original_text

    assert run_hooks_command("install", client, "--dsn", dsn).stdout == diff
    installed_text = path.read_text()
    hooks = json.loads(installed_text)["hooks"]
    assert set(hooks) == event_names and dsn not in installed_text
    first_entry, entry = hooks[min(event_names)]
    assert (first_entry, entry.get("hooks", [entry])[0]["timeout"]) == (other_entry, timeout)

    assert "needs no change" in run_hooks_command("install", client, "--dsn", dsn).stderr
    assert path.read_text() == installed_text
    run_hooks_command("uninstall", client)
    assert path.read_text() == original_text


def test_install_replaces_an_old_command_and_keeps_a_link_and_its_mode(run_hooks_command, dsn, tmp_path):
    commands = [{"command": "/old/bin/pgmind hooks run claude-code"}, {"command": "make lint"}]
    path = write_config("claude-code", json.dumps({"hooks": {"Stop": [{"hooks": commands}]}}))
    target = path.rename(tmp_path / "dotfile.json")
    target.chmod(0o640)
    path.symlink_to(target)
    run_hooks_command("install", "claude-code", "--dsn", dsn)
    assert path.is_symlink() and target.stat().st_mode & 0o777 == 0o640
    old_group, new_group = json.loads(target.read_text())["hooks"]["Stop"]
    assert (
        old_group == {"hooks": commands[1:]} and "hooks run claude-code" in new_group["hooks"][0]["command"]
    )


def test_install_creates_the_file_and_keeps_the_dsn_private(run_hooks_command, dsn, hooks_directory):
    path = CLIENTS["cursor"].get_config_path()
    run_hooks_command("uninstall", "cursor")
    assert not path.exists()
    run_hooks_command("install", "cursor", "--dsn", dsn)
    assert json.loads(path.read_text())["version"] == 1
    assert (hooks_directory / "cursor.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "text", ["{oops", '{// why\n"a": 1}', "[]", '{"hooks": 3}', '{"hooks": {"Stop": {}}}']
)
def test_an_invalid_file_is_named_and_left_unchanged(run_hooks_command, dsn, text):
    path = write_config("claude-code", text)
    assert str(path) in run_hooks_command("install", "claude-code", "--dsn", dsn, status=1).stderr
    assert path.read_text() == text


def test_install_changes_nothing_if_the_hooks_could_not_work(run_hooks_command, empty_dsn):
    assert "not installed" in run_hooks_command("install", "codex", "--dsn", empty_dsn, status=1).stderr
    assert "only one space" in run_hooks_command("install", "codex", status=2, PGMIND_KEY="pgm_1").stderr
    assert not CLIENTS["codex"].get_config_path().exists()
