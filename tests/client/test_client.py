"""The client's methods and their argument types."""

import asyncio
import dataclasses
import inspect
import shutil
import subprocess
import sys
import time
from datetime import UTC, date, datetime

import numpy as np
import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pgvector import HalfVector, Vector

import pgmind

BUILDS = "Builds run on Buildkite"


def test_stored_fields_are_returned_by_recall_and_get(mind, space):
    stored = mind.store(
        BUILDS,
        source="chat",
        tags="ci",
        category="strategy",
        importance=np.float32(0.75),
        created_at="2026-08-02T09:30:00+02:00",
        discovered_on=date(2026, 8, 1),
        thread="t1",
        speaker="Ana",
        metadata={"pr": np.int64(7), "files": ("a", "b")},
    )
    assert stored.action == "new"
    (hit,) = mind.recall(
        "where do builds run?", tags={"ci"}, since=date(2026, 8, 1), discovered_until="2026-08-01"
    )
    assert (hit.id, hit.content, hit.provenance) == (stored.id, BUILDS, "[chat, 2026-08-01]")
    assert (hit.tags, hit.metadata) == (["ci"], {"pr": 7, "files": ["a", "b"]})
    assert hit.created_at == datetime(2026, 8, 2, 7, 30, tzinfo=UTC)
    memory = mind.get(np.int64(stored.id))
    assert (memory.space, memory.importance, memory.speaker, memory.state) == (space, 0.75, "Ana", "live")
    with pytest.raises(dataclasses.FrozenInstanceError):
        hit.content = "changed"


def test_superseded_version_stays_in_history_until_forget(mind):
    old = mind.store("Builds run on Jenkins", source="chat", created_at="2026-01-05")
    new = mind.store(BUILDS, source="chat", supersedes=old.id)
    assert [memory.state for memory in mind.history(new.id)] == ["replaced", "live"]
    assert [hit.id for hit in mind.recall("where do builds run?", as_of="2026-03-01")] == [old.id]
    assert "replaced" in mind.why_not("where do builds run?", old.id).reason
    assert mind.pin(new.id)
    assert [memory.pinned for memory in mind.recent()] == [True]
    assert mind.forget(new.id) == 2
    assert mind.get(new.id) is None


def test_link_maintain_and_forget_space_return_their_results(mind, space):
    first, second = mind.store_many({"content": text, "source": "s"} for text in (BUILDS, "Lunch is at noon"))
    mind.link(first.id, second.id, relation="blocks", weight=0.5)
    assert [(n.id, n.relation) for n in mind.related(first.id)] == [(second.id, "blocks")]
    assert mind.retag(dry_run=True) == []
    assert {task.space for task in mind.maintain()} <= {space, None}
    assert mind.forget_dormant() == []
    with pytest.raises(pgmind.InvalidInput, match="space must be text"):
        mind.forget_space(None)
    assert mind.forget_space(space) == 2


def test_settings_take_python_values(mind):
    def get_values():
        return {setting.name: setting.value for setting in mind.settings()}

    defaults = get_values()
    mind.configure("retag_prune", True)
    mind.configure("retag_interval_hours", 12)
    assert get_values() == defaults | {"retag_prune": True, "retag_interval_hours": 12}
    mind.configure("retag_prune", None)
    assert get_values()["retag_prune"] is False


def test_naive_datetime_uses_time_zone_argument_or_local_time(mind, monkeypatch):
    window = mind.time_window("yesterday", asked_at=datetime(2026, 3, 10, 1), time_zone="+09:00")
    assert window.lower == datetime(2026, 3, 8, 15, tzinfo=UTC)
    assert mind.time_window("no dates here") is None
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        stored = mind.store(BUILDS, source="chat", created_at=datetime(2026, 3, 10, 9))
    time.tzset()
    assert mind.get(stored.id).created_at == datetime(2026, 3, 10, tzinfo=UTC)


@pytest.mark.parametrize("convert_vector", [np.ndarray.tolist, list, tuple, np.float64, Vector, HalfVector])
def test_every_vector_type_is_accepted(mind, convert_vector):
    (vector,) = mind.embed([BUILDS])
    stored = mind.store("zebra", source="s", embedding=convert_vector(vector))
    mind.store("The office closes at six", source="s")
    assert mind.recall("giraffe", embedding=convert_vector(vector), top_k=1)[0].id == stored.id


def test_without_plpython_the_client_embeds_long_text_to_its_end(bare_dsn):
    long = (
        "The quarterly budget review covers hiring and travel costs. " * 80
        + "The cat sleeps on a sofa. " * 30
    )
    with pgmind.connect(bare_dsn) as mind:
        assert not mind.model().in_database
        stored = mind.store(long, source="s")
        mind.store("Dogs bark at night", source="s")
        assert mind.recall("kitten napping couch")[0].id == stored.id


def test_model_mismatch_names_both_models(dsn, mind):
    with pytest.raises(pgmind.ModelMismatch, match=r"e5-small-v2.*all-MiniLM-L6-v2"):
        pgmind.connect(dsn, model="intfloat/e5-small-v2")
    with pytest.raises(pgmind.ModelMismatch, match=r"(?s)(?=.*768)(?=.*384)"):
        mind.store(BUILDS, source="s", embedding=np.ones(768))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"content": "a\0b"}, "content holds a NUL byte at character 2"),
        ({"source": "a\ud83d"}, "source holds a lone surrogate"),
        ({"tags": ["ok", "\0"]}, r"tags\[1\] holds a NUL"),
        ({"metadata": {"a": [{"b": "\udc00"}]}}, r"metadata\['a'\]\[0\]\['b'\] holds a lone surrogate"),
        ({"metadata": {"\0": 1}}, "a key of metadata holds a NUL"),
        ({"metadata": {"x": object()}}, r"metadata\['x'\] is of type object"),
        ({"importance": float("nan")}, "importance must be a finite number"),
        ({"created_at": "last Tuesday"}, "created_at is not a date"),
        ({"embedding": ["a", "b"]}, "embedding must be"),
        ({"embedding": [float("nan")] * 384}, "embedding"),
        ({"category": "rumour"}, "category"),
        ({"source": None}, "source"),
        ({"space": "a\0"}, "space holds a NUL"),
    ],
)
def test_invalid_store_argument_is_rejected_by_name(mind, fields, message):
    with pytest.raises(pgmind.InvalidInput, match=f"^{message}"):
        mind.store(**{"content": BUILDS, "source": "s", **fields})
    assert mind.recent() == []


@pytest.mark.parametrize(
    "arguments",
    [
        {"query": "\0"},
        {"query": None},
        {"query": 5},
        {"top_k": "many"},
        {"top_k": 2**70},
        {"embedding": [[1.0]]},
    ],
)
def test_invalid_recall_argument_is_rejected(mind, arguments):
    with pytest.raises(pgmind.InvalidInput):
        mind.recall(**{"query": "builds", **arguments})


def test_oversized_text_is_rejected_before_embedding(bare_dsn, monkeypatch):
    monkeypatch.delattr("pgmind.embedding.embedder.load")
    with pgmind.connect(bare_dsn) as mind:
        with pytest.raises(pgmind.LimitExceeded, match="100,000"):
            mind.store("x " * 60_000, source="s")
        with pytest.raises(pgmind.LimitExceeded, match="100,000"):
            mind.recall("x " * 60_000)


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=30)
JSON = st.recursive(
    st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
    max_leaves=5,
)


@given(content=TEXT, metadata=st.dictionaries(TEXT, JSON, max_size=3))
def test_any_text_and_metadata_round_trip(mind, content, metadata):
    stored = mind.store(f"<{content}>", source="s", metadata=metadata)
    memory = mind.get(stored.id)
    mind.forget(stored.id)
    assert (memory.content, memory.metadata or {}) == (f"<{content}>", metadata)


def test_each_sqlstate_has_its_exception(mind):
    kinds = "invalid limit model not_found denied key embedder version".split()  # noqa: SIM905
    for number, kind in enumerate(kinds, 1):
        with pytest.raises(pgmind.Error) as caught:
            mind.sql("select pgmind._raise_error(%s, 'what', 'how')", [kind])
        assert (caught.value.sqlstate, caught.value.message, caught.value.hint) == (
            f"PM00{number}",
            "what",
            "how",
        )
        assert isinstance(caught.value.__cause__, psycopg.Error)


def test_async_client_has_the_same_methods(dsn, space):
    def get_signatures(client):
        public = inspect.getmembers(client, inspect.isfunction)
        return {name: inspect.signature(method) for name, method in public if not name.startswith("_")}

    async def run_scenario():
        async with pgmind.connect_async(dsn, space=space) as mind:
            facts = [f"Rack {number} holds the backups" for number in range(5)]
            stored = await asyncio.gather(*(mind.store(fact, source="s") for fact in facts))
            assert (await mind.recall("rack 3"))[0].id == stored[3].id
            with pytest.raises(pgmind.InvalidInput):
                await mind.store(" ", source="s")
            with pgmind.connect(dsn, space=space) as blocking:  # works inside an event loop too
                assert len(blocking.recent()) == 5

    assert get_signatures(pgmind.Mind) == get_signatures(pgmind.AsyncMind)
    asyncio.run(run_scenario())


def test_reranking_reorders_and_keeps_top_k(mind):
    pytest.importorskip("sentence_transformers", reason="needs the sentence-transformers extra")
    texts = ("Where do builds run? Nobody asked", "Our builds run on Buildkite agents", "Lunch is at noon")
    mind.store_many({"content": text, "source": "s"} for text in texts)
    hits = mind.recall("which service runs our builds?", top_k=2, rerank=True)
    assert [hit.content for hit in hits] == [texts[1], texts[0]]
    assert hits[0].score > hits[1].score
    assert "score_before_rerank" in hits[0].why


def test_restatements_list_other_sources(mind):
    id = mind.store("Builds run on Buildkite", "chat").id
    mind.store("Builds run on Buildkite", "wiki")
    assert [(restatement.content, restatement.source) for restatement in mind.restatements(id)] == [
        ("Builds run on Buildkite", "wiki")
    ]


def test_corrupt_model_raises_embedder_error(bare_dsn, tmp_path):
    from pgmind.embedding import models

    directory = shutil.copytree(models.fetch(models.DEFAULT), tmp_path / "model")
    for graph in directory.glob("*.onnx"):
        graph.write_bytes(b"cut short")
    with pgmind.connect(bare_dsn, model=directory) as mind, pytest.raises(pgmind.EmbedderError, match="load"):
        mind.recall("builds")


def test_recall_imports_no_slow_package(dsn, mind):
    if not mind.model().in_database:
        pytest.skip("this server has no PL/Python")
    code = (
        "import sys, pgmind.cli.search, pgmind.cli.memories; pgmind.connect(sys.argv[1]).recall('x');"
        "print({'numpy', 'alembic', 'sqlalchemy', 'rattler', 'rich'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, dsn], text=True) == "set()\n"
