"""Filters, pages, several spaces and the status of outdated memories, on the command line."""

import psycopg
import pytest

from pgmind import cli
from pgmind.client.arguments import ExplicitFilters, Filters


@pytest.mark.parametrize("name", ["recall", "why-not", "ask", "recent", "list", "forget-matching"])
def test_command_has_an_option_for_every_filter(name):
    options = {parameter.name for parameter in cli.main.get_command(None, name).params}
    filter_class = ExplicitFilters if name == "forget-matching" else Filters
    assert options & Filters.__optional_keys__ == filter_class.__optional_keys__


def test_list_filters_and_pages_and_forget_matching_needs_delete(run_cli):
    ids = [
        run_cli("store", content, "-s", "chat", "-t", tag, "--metadata", metadata, "--json")["id"]
        for content, tag, metadata in [
            ("The Atlas deploy needs a backup", "atlas", '{"priority": 3}'),
            ("Lunch is at noon", "office", '{"priority": 1}'),
        ]
    ]

    def list_ids(*arguments):
        return [row["id"] for row in run_cli(*arguments, "--json")]

    assert list_ids("list", "--metadata-path", "$.priority >= 3") == ids[:1]
    assert list_ids("recent", "--any-tags", "office,other", "--no-inferred-tags") == ids[1:]
    assert list_ids("recall", "deploy", "-k", 5, "--metadata", '{"priority": 1}') == ids[1:]
    assert f"--after-id {ids[1]}" in run_cli("list", "-k", 1).stderr
    assert list_ids("list", "--after-id", ids[1]) == ids[:1]
    assert "JSON object" in run_cli("list", "--metadata", "[1]", status=2).stderr

    assert "filter" in run_cli("forget-matching", "--delete", status=1).stderr
    assert "dry run" in run_cli("forget-matching", "--tags", "atlas").stderr
    assert list_ids("forget-matching", "--tags", "atlas", "--delete") == ids[:1]
    assert list_ids("list") == ids[1:]


def test_key_with_read_spaces_recalls_from_several_spaces(run_cli):
    run_cli("store", "Deploys happen on Tuesdays", "-s", "chat", "--space", "team")
    run_cli("store", "Deploys need a backup", "-s", "chat", "--space", "own")
    key = run_cli("agent", "register", "ana", "--space", "own", "--read-spaces", "team", "--json")["key"]
    recall = ("recall", "deploys", "-k", 5, "--spaces", "team")
    assert {hit["space"] for hit in run_cli(*recall, "--json", PGMIND_KEY=key, PGMIND_SPACE="own")} == {
        "team"
    }
    header, *rows = run_cli(*recall, "--space", "own", PGMIND_KEY=key).stdout.splitlines()
    assert (header.split()[2], {row.split()[2] for row in rows}) == ("space", {"own", "team"})


def test_outdated_memory_is_marked_in_words_until_it_is_restored(run_cli, bare_dsn):
    old_id, new_id = (
        run_cli("store", content, "-s", "chat", "--json")["id"]
        for content in (
            "Tom's football practice is on Mondays",
            "The coach moved Tom's training to Thursdays",
        )
    )
    with psycopg.connect(bare_dsn) as conn:
        conn.execute(
            "insert into pgmind._inferred_update (space, predecessor_id, successor_id, probability)"
            " values ('default', %s, %s, 0.9)",
            [old_id, new_id],
        )
    [update] = run_cli("list-inferred-updates", "--json")
    assert (update["predecessor_id"], update["successor_id"]) == (old_id, new_id)
    for command in ("recall", "ask"):
        stdout = run_cli(command, "when is Tom's football practice?").stdout
        assert f"(probably outdated by memory {new_id}) Tom's football practice is on Mondays" in stdout
        assert stdout.index("Thursdays") < stdout.index("Mondays")
    run_cli("restore", old_id)
    assert "outdated" not in run_cli("recall", "when is Tom's football practice?").stdout
    assert len(run_cli("list-inferred-updates", "--dismissed", "--json")) == 1
