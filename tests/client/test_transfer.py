"""Export, and import into a database."""

import io
import json
import sqlite3
from pathlib import Path

import duckdb
import networkx
import pytest
from click.testing import CliRunner

import pgmind
from pgmind import cli
from pgmind.importers import spool

SPECIAL_CHARACTERS = 'Odd <b>&"text"\r\n\x1b[31m \u2028 ]]> 数据'


@pytest.fixture
def keys(mind, db, space):
    """Fills the space with one of everything."""
    keys = {name: mind.register_agent(name) for name in ("ann", "bob")}
    old = mind.store("Builds run on Jenkins", "wiki", tags=["z", "ci"], created_at="2026-01-05T10:00Z")
    new = mind.store("Builds now run on Buildkite", "chat", supersedes=old.id, metadata={"a": None})
    mind.store("Builds now run on Buildkite", "mail", tags=["z", "ci", "later"])
    odd = mind.store(SPECIAL_CHARACTERS, "test", expires_at="2099-01-01T00:00Z", importance=0.123456789)
    mind.store_many([{"content": text, "source": "chat", "thread": "t"} for text in ("yes", "no", "yes")])
    mind.using(key=keys["ann"]).store("Ann keeps the kite plans", "diary", visibility="private")
    mind.using(key=keys["bob"]).store("Lunch is at noon", "bob")
    mind.link(new.id, odd.id, relation="explains", weight=0.5)
    mind.pin(odd.id)
    mind.recall("where do builds run?")
    mind.maintain()
    db.execute("insert into pgmind._tag values (%s, %s, 'earned', true)", [space, odd.id])
    db.execute("insert into pgmind._inferred_update values (%s, %s, %s, 0.75, true)", [space, new.id, odd.id])
    return keys


def export_bytes(mind, **options):
    mind.export(file := io.BytesIO(), **options)
    return file.getvalue()


def export_canonical_records(mind):
    """An export, with its ids numbered in order."""
    ids = {None: None}
    return [
        {k: ids.setdefault(v, len(ids)) if k.endswith(("id", "_by")) else v for k, v in record.items()}
        for record in map(json.loads, export_bytes(mind).splitlines()[1:])
    ]


def read_contents(mind, space):
    rows = mind.sql("select content, state from pgmind.memories where space = %s order by id", [space])
    return [tuple(row.values()) for row in rows]


@pytest.mark.parametrize("embeddings", [False, True])
def test_a_round_trip_keeps_everything_and_repeats_nothing(mind, keys, bare_dsn, embeddings, monkeypatch):
    monkeypatch.setattr(spool, "CHUNK_ROWS", 3)
    before, file = export_canonical_records(mind), export_bytes(mind, embeddings=embeddings)
    assert {record["type"] for record in before} >= {"restatement", "version", "rival", "link", "agent"}
    with pgmind.connect(bare_dsn, space="copy") as copy:
        with pytest.raises(ZeroDivisionError):
            copy.import_file(io.BytesIO(file), progress=lambda done, total: 1 / (done - 6))
        resumed = copy.import_file(io.BytesIO(file))
        assert (resumed.known, resumed.new) == (3, 5)
        assert export_canonical_records(copy) == before
        assert export_bytes(copy, embeddings=True).count(b'"embedding" : ["[') == 8
        for target in (copy, mind):
            assert target.import_file(io.BytesIO(file)).known == 8
            assert export_canonical_records(target) == before


def test_agent_cannot_export_or_import_another_agents_private_memories(mind, keys, space):
    assert b"kite plans" not in export_bytes(bob := mind.using(key=keys["bob"])) + export_bytes(
        bob, format="graphml"
    )
    other = mind.using(space=space + "2")
    eve = other.using(key=other.register_agent("eve"))
    with pytest.raises(pgmind.RowsRejected, match="private to someone else"):
        eve.import_file(io.BytesIO(export_bytes(mind)))
    assert {memory.author for memory in other.recent()} == {"eve"}


def test_new_agent_with_a_revoked_agents_name_inherits_nothing(mind, keys, space):
    mind.revoke_agent("ann")
    other = mind.using(space=space + "2")
    same_name_agent = other.using(key=other.register_agent("ann"))
    other.import_file(io.BytesIO(export_bytes(mind)))
    assert b"kite plans" in export_bytes(other) and b"kite plans" not in export_bytes(same_name_agent)


def test_a_later_format_is_refused_and_a_cut_file_reported(mind):
    with pytest.raises(pgmind.VersionMismatch, match="format 3"):
        mind.import_file(io.BytesIO(b'{"type": "pgmind", "format": 3}\n'))
    with pytest.raises(pgmind.RowsRejected, match="cut short"):
        mind.import_file(io.BytesIO(b'{"type": "pgmind", "format": 1}\n'))


def test_an_export_is_private_and_survives_failure(mind, keys, tmp_path):
    mind.export(path := tmp_path / "all.jsonl")
    original = path.read_bytes()
    with pytest.raises(ZeroDivisionError):
        mind.export(path, progress=lambda done, total: 1 / 0)
    with pytest.raises(pgmind.NotFound):
        mind.export(path, space="misspelt")
    assert (path.read_bytes(), path.stat().st_mode & 0o777, list(tmp_path.iterdir())) == (
        original,
        0o600,
        [path],
    )


def test_networkx_reads_the_graph(mind, keys, tmp_path):
    mind.export(tmp_path / "all.graphml")
    graph = networkx.read_graphml(tmp_path / "all.graphml")
    (odd,) = (node for node in graph.nodes.values() if "exact" in node)
    assert (len(graph), odd["content"]) == (8, SPECIAL_CHARACTERS.replace("\x1b", "\\u001b"))
    assert json.loads(odd["exact"]) == {"content": SPECIAL_CHARACTERS}
    assert {edge["label"] for *_, edge in graph.edges(data=True)} >= {"LINK", "SIMILAR", "REPLACED_BY"}


def test_facts_that_replace_each_other_are_stated_once(mind, space, tmp_path):
    for name in ("notes.txt", "copy.txt"):
        (tmp_path / name).write_text("Builds run on Jenkins\nBuilds now run on Buildkite\n")
        mind.import_file(tmp_path / name)
        assert [state for _, state in read_contents(mind, space)] == ["replaced", "live"]


def test_growing_undated_transcript_adds_only_new_messages(mind, space, monkeypatch):
    monkeypatch.setattr(spool, "CHUNK_ROWS", 1)
    texts = ["Ready?", "yes", "yes", "Go"]
    for length in (3, 3, 4):
        messages = [{"role": "user", "content": [{"type": "text", "text": text}]} for text in texts[:length]]
        mind.import_file(io.BytesIO(json.dumps(messages).encode()))
    assert [content for content, _ in read_contents(mind, space)] == texts


def test_bad_rows_are_named_and_the_rest_stored(dsn, mind, space, tmp_path):
    (path := tmp_path / "a.csv").write_text("content,importance\nToo much,7\nFine,0.5\nA \0 byte,1\n")
    result = CliRunner().invoke(cli.main, ["import", str(path), "--dsn", dsn, "--space", space])
    assert result.exit_code == 1 and read_contents(mind, space) == [("Fine", "live")]
    assert "line 2: importance is 7" in result.stderr and "line 4: content holds a NUL" in result.stderr


def test_compartment_export_imports_with_versions_and_provenance(mind, space):
    reports = [
        mind.import_file(Path(__file__).parents[1] / "support/fixtures/compartment.jsonl") for _ in range(2)
    ]
    assert (reports[0].new, reports[1].known, reports[0].skipped) == (6, 6, {"quarantined memories": 1})
    assert read_contents(mind, space)[0] == ("The bakery opens at seven", "replaced")
    (row,) = mind.sql("select max(replaced_at) from pgmind.memories where space = %s", [space])
    assert row["max"].timestamp() == 1780300000
    provenance = {memory.content: memory.provenance for memory in mind.recent(dormant=True)}
    assert provenance["Rye loaves are half price"] == "[flyer [page 2], 2026-08-01]"
    assert provenance["The oven is a Miwe Condo"] == "[invoice, 2025-11-20]"


@pytest.mark.parametrize("engine", [sqlite3, duckdb])
def test_yourmemory_database_imports_one_user_with_history(mind, space, tmp_path, engine):
    store = engine.connect(path := tmp_path / "memories.db")
    for statement in (
        "create table memories (id int, user_id text, content text, recall_count int, created_at timestamp,"
        " agent_id text, visibility text)",
        "create table memory_history (id int, memory_id int, old_content text, superseded_at timestamp)",
        "insert into memories values"
        " (1, 'marta', 'We open at six', 3, '2026-03-01 09:00:00', 'bot', 'private'),"
        " (2, 'oskar', 'I drive the van', 0, '2026-03-01 09:00:00', 'user', 'shared')",
        "insert into memory_history values (1, 1, 'We open at seven', '2026-06-01 09:00:00')",
    ):
        store.execute(statement)
    store.commit()
    store.close()
    with pytest.raises(pgmind.InvalidInput, match="'marta', 'oskar'"):
        mind.import_file(path)
    assert [mind.import_file(path, only="marta").new for _ in range(2)] == [2, 0]
    assert read_contents(mind, space) == [("We open at seven", "replaced"), ("We open at six", "live")]
    assert [(m.recalls, m.author, m.visibility) for m in mind.recent(dormant=True)] == [(3, "bot", "private")]
