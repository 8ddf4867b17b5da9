"""pgmind context."""


def test_context_prints_the_text_or_its_rows(run_cli):
    assert run_cli("context").stdout == ""
    run_cli("store", "Ana is allergic to peanuts", "--source", "test", "--tags", "health")
    run_cli("store", "Lunch is at noon", "--source", "test")
    memories = run_cli("context", "When is lunch?", "--json")
    assert [memory["section"] for memory in memories] == ["standing", "recalled"]
    assert run_cli("context", "When is lunch?").stdout == "".join(m["fragment"] for m in memories) + "\n"
    assert [memory["id"] for memory in run_cli("context", "--tags", "health", "--json")] == [
        memories[0]["id"]
    ]
    assert "at least 100" in run_cli("context", "--max-tokens", 5, status=1).stderr
