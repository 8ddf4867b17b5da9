"""External ids, updates, supersessions and conversations, on the command line."""

import json


def test_update_and_retract_follow_the_external_id(run_cli):
    def get_memory():
        return run_cli("get", "--external-id", "launch", "--json")

    id = run_cli(
        "store", "The launch is in May", "-s", "plan", "-t", "a", "--external-id", "launch", "--json"
    )["id"]
    assert "updated" in run_cli("update", id, "--tags", "", "--importance", "0.25").stdout
    assert (get_memory()["tags"], get_memory()["importance"]) == ([], 0.25)
    assert (
        f"new version of {id}" in run_cli("update", id, "--content", "-", input="It slipped to June\n").stdout
    )
    assert get_memory()["content"] == "It slipped to June"
    new_id = get_memory()["id"]
    run_cli("retract", new_id)
    assert get_memory()["id"] == id
    assert "there is no memory" in run_cli("retract", new_id, status=1).stderr
    assert "'other'" in run_cli("get", "--external-id", "other", status=1).stderr
    assert "at least one field" in run_cli("update", id, status=2).stderr
    assert "either" in run_cli("get", status=2).stderr


def test_superseded_memory_is_marked_in_a_question_about_the_past(run_cli):
    old_id, new_id = (
        run_cli("store", content, "-s", "chat", "--no-deduplicate", "--json")["id"]
        for content in ("Builds run on Jenkins", "We use Buildkite for builds")
    )
    assert "now replaces" in run_cli("supersede", old_id, new_id).stdout
    assert "already replaces" in run_cli("supersede", old_id, new_id).stdout
    stdout = run_cli("recall", "what did we originally use for builds?").stdout
    assert f"(replaced by memory {new_id}) Builds run on Jenkins" in stdout


def test_store_messages_adds_only_new_messages(run_cli):
    command = ("store-messages", "-", "--thread", "t", "-s", "chat")
    messages = [{"role": "user", "content": "I moved to Lyon"}, {"role": "assistant", "content": "Noted."}]
    assert run_cli(*command, input=json.dumps(messages[:1])).stdout == "Messages: 1 new.\n"
    assert run_cli(*command, input=json.dumps(messages)).stdout == "Messages: 1 unchanged, 1 new.\n"
    assert "not valid JSON" in run_cli(*command, input="[", status=1).stderr
    assert "iterable of mappings" in run_cli(*command, input="{}", status=1).stderr
