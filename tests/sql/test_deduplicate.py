"""A memory stored with `deduplicate => false` stays exempt from the value rules."""

import pytest


@pytest.fixture
def reading_id(mind):
    return mind.store("The total is 5", "log", deduplicate=False).id


def test_the_exemption_survives_an_export_and_import(mind, space, reading_id, tmp_path):
    mind.export(tmp_path / "export.jsonl")
    mind.forget_space(space)
    mind.import_file(tmp_path / "export.jsonl")
    assert mind.store("The total is 6", "log").action == "new"


def test_the_exemption_survives_an_edit(mind, reading_id):
    mind.update_memory(reading_id, content="The total is 7")
    assert mind.store("The total is 6", "log").action == "new"


def test_the_exemption_survives_a_repair(db, mind, space, reading_id):
    db.execute("delete from pgmind._match_key where space = %s", [space])
    assert [problem.part for problem in mind.check(repair=True)] == ["match_keys"]
    assert mind.store("The total is 6", "log").action == "new"
