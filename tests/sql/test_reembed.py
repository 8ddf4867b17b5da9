"""The SQL steps of a change of model. The new model is the default one, cut to its first dimensions."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import psycopg
import pytest
from click.testing import CliRunner

import pgmind
from pgmind import cli, reembed
from pgmind.embedding import embedder, models

NARROW, WIDTH = "narrow", 128
FACTS = [
    "The nightly backup of the database goes to cold storage",
    "Database backups are tested by a restore each month",
    "The client wants figures before conclusions",
    "We adopted a grey kitten from the shelter",
    "The meeting went on and on. " * 80,
]


@cache
def load_default_model():
    return embedder.load(models.DEFAULT, models.fetch(models.DEFAULT))


def embed_truncated(texts):
    return [
        [embedder.format_vector(v[:WIDTH]) for v in each]
        for each in load_default_model().embed_windows(texts, "passage")
    ]


@cache
def embed_calibration_texts(texts):
    return "{" + ",".join(f'"{each[0]}"' for each in embed_truncated(list(texts))) + "}"


class Steps:
    def __init__(self, conn):
        self.conn, self.mind = conn, pgmind.connect(conn)

    def fetch_value(self, query, *values):
        return self.conn.execute(f"select {query}", values or None).fetchone()[0]

    def start(self, name=NARROW):
        texts = zip(*self.conn.execute("select * from pgmind.calibration_texts()"), strict=True)
        self.fetch_value(
            "pgmind.reembed_start(%s, %s::int, %s, %s)", name, WIDTH, *map(embed_calibration_texts, texts)
        )

    def embed_next_batch(self, space="default", top_k=1000):
        rows = self.conn.execute("select * from pgmind.reembed_next(%s, %s::int)", [space, top_k]).fetchall()
        return [
            {"id": id, "embedding": v}
            for (id, _), v in zip(rows, embed_truncated([r[1] for r in rows]), strict=True)
        ]

    def supply(self, items, space="default", model=NARROW):
        return self.fetch_value("pgmind.reembed_supply(%s, %s, %s)", json.dumps(items), space, model)

    def switch_model(self):
        self.start()
        self.supply(self.embed_next_batch())
        assert self.fetch_value("pgmind.reembed_switch()")

    def recall_top_content(self, query):
        vector = embed_truncated([query])[0][0]
        return self.fetch_value("content from pgmind.recall(%s, top_k => 1, embedding => %s)", query, vector)

    def list_model_ids(self):
        """Those that have vectors, a row and an index."""
        return [
            self.fetch_value(f"array({query} order by 1)")
            for query in (
                "select distinct model from pgmind._vector",
                "select id from pgmind._model",
                "select distinct split_part(relname, '_', 4)::int from pg_class where relname ~ '^_vector_h'",
            )
        ]


@pytest.fixture
def steps(bare_dsn):
    with psycopg.connect(bare_dsn, autocommit=True) as conn:
        steps = Steps(conn)
        steps.mind.store_many([{"content": fact, "source": "chat"} for fact in FACTS])
        yield steps


def test_writes_during_reembed_are_consistent_after_the_switch(steps, bare_dsn):
    mind = steps.mind
    mind.store("A private note on the backups", "chat", visibility="private")
    before = mind.recall("backups", reinforce=False, top_k=6)
    steps.start()
    assert steps.supply(steps.embed_next_batch(top_k=2)) == 2
    during = mind.recall("backups", reinforce=False, top_k=6)
    assert [(hit.id, pytest.approx(hit.score, abs=1e-4)) for hit in before] == [
        (h.id, h.score) for h in during
    ]

    fetched = steps.embed_next_batch()
    mind.forget(fetched[0]["id"])
    mind.forget(fetched[0]["id"] - 1)
    steps.fetch_value("pgmind.store('My bicycle has a flat tyre', 'chat')")  # without a vector
    mind.store("A new space", "chat", space="other")
    assert steps.supply(fetched) == len(fetched) - 1
    assert steps.supply(fetched) == 0
    for space in ("default", "other"):
        assert not steps.fetch_value("pgmind.reembed_switch()")
        assert mind.model().name == models.DEFAULT and mind.check() == []
        assert steps.supply(steps.embed_next_batch(space), space) == 1

    assert steps.fetch_value("pgmind.reembed_switch()")
    assert mind.status()["unembedded"] == 0 and mind.check() == []
    assert steps.recall_top_content("puncture") == "My bicycle has a flat tyre"
    assert mind.model().calibrated
    steps.fetch_value(
        "pgmind.store('Backups are encrypted', 'chat', embedding => %s)",
        embed_truncated(["Backups are encrypted"])[0][0],
    )

    with pytest.raises(pgmind.InvalidInput, match="already switched"):
        reembed.abandon(bare_dsn)
    assert reembed.reembed(bare_dsn) == reembed.Outcome(NARROW, WIDTH, False, 0)
    assert steps.list_model_ids() == [[2], [2], [2]]
    assert mind.check() == []
    assert steps.fetch_value("count(*) from pgmind._edge") > 0
    assert steps.recall_top_content("a cat") == FACTS[3]


def test_abandoned_reembed_restores_the_previous_state(steps, bare_dsn):
    tables = [
        f"array(select t::text from pgmind.{t} as t order by 1)" for t in ("_vector", "_edge", "_corpus")
    ]
    before = [steps.fetch_value(table) for table in tables]
    steps.start()
    steps.supply(steps.embed_next_batch(top_k=3))
    assert steps.list_model_ids() == [[1, 2]] * 3
    result = CliRunner().invoke(cli.main, ["reembed", "--dsn", bare_dsn, "--abandon"])
    assert models.DEFAULT in result.stdout
    assert steps.list_model_ids() == [[1]] * 3
    assert [steps.fetch_value(table) for table in tables] == before
    steps.switch_model()


def test_open_clients_follow_a_reembed_back_to_the_default_model(steps, bare_dsn):
    steps.switch_model()
    with pytest.raises(pgmind.ModelMismatch, match=NARROW):
        steps.mind.recall("backups")
    assert steps.mind.model().name == NARROW

    for embedded in (len(FACTS), 0):
        result = CliRunner().invoke(cli.main, ["reembed", "--dsn", bare_dsn, "--json", models.DEFAULT])
        assert json.loads(result.stdout)["embedded"] == embedded
    assert steps.list_model_ids() == [[3]] * 3
    assert steps.mind.model().name == models.DEFAULT
    assert steps.mind.recall("a cat", top_k=1)[0].content == FACTS[3]


def test_a_large_space_is_searched_through_the_current_models_index(steps):
    steps.conn.execute("create or replace function pgmind._get_exact_scan_limit() returns int return 0")
    steps.mind.store("My bicycle has a flat tyre", "chat")
    steps.mind.maintain()

    def count_indexed(width):
        scan = "pgmind._scan_hnsw(pgmind._get_corpus_statistics('default', null), 1, %s::halfvec, 100)"
        return steps.fetch_value(f"count(distinct memory_id) from {scan}", str([1] * width))

    steps.start()
    steps.supply(steps.embed_next_batch())
    assert count_indexed(384) == len(FACTS) + 1
    assert steps.fetch_value("pgmind.reembed_switch()")
    assert count_indexed(WIDTH) == len(FACTS) + 1


def test_switch_does_not_block_recall_and_fails_a_waiting_writer(steps, bare_dsn):
    steps.start()
    steps.supply(steps.embed_next_batch())
    with pgmind.connect(bare_dsn) as reader, pgmind.connect(bare_dsn) as writer, ThreadPoolExecutor() as pool:
        with steps.conn.transaction():
            assert steps.fetch_value("pgmind.reembed_switch()")
            writing = pool.submit(writer.store, "Too late", "chat")
            assert reader.recall("a cat", top_k=1)[0].content == FACTS[3]
            waiting = (
                "exists (select from pg_locks where relation = 'pgmind._space'::regclass and not granted)"
            )
            while not (writing.done() or steps.fetch_value(waiting)):
                pass
        with pytest.raises(pgmind.ModelMismatch, match="during this call"):
            writing.result()
    assert steps.mind.check() == []


def test_a_snapshot_from_before_the_switch_cannot_write_an_old_vector(steps, bare_dsn):
    with psycopg.connect(bare_dsn) as conn:
        conn.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        conn.execute("select")
        steps.switch_model()
        with pytest.raises(psycopg.errors.SerializationFailure):
            conn.execute("select pgmind.store('Late', 'chat', 'new', embedding => %s)", [str([1] * 384)])


def test_a_snapshot_from_before_the_switch_cannot_import_an_old_vector(steps, bare_dsn):
    record = {"type": "memory", "id": 1, "content": "Late", "source": "chat", "embedding": [1] * 384}
    with psycopg.connect(bare_dsn) as conn:
        conn.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        conn.execute("select")
        steps.switch_model()
        with pytest.raises(psycopg.errors.SerializationFailure):
            conn.execute("select pgmind.import(%s, 'new')", [psycopg.types.json.Jsonb([record])])


def test_reembed_finish_returns_false_during_a_long_read(steps, bare_dsn):
    steps.start()
    with psycopg.connect(bare_dsn) as reader:
        reader.execute("select from pgmind._vector")
        assert not steps.fetch_value("pgmind.reembed_finish()")
    assert steps.fetch_value("pgmind.reembed_finish()")


def test_steps_out_of_order_are_refused_and_change_nothing(steps, bare_dsn):
    def assert_refused(message, call, *values):
        with pytest.raises((psycopg.Error, pgmind.Error), match=message):
            steps.fetch_value(call, *values) if isinstance(call, str) else call(*values)

    assert_refused("no change of model", reembed.reembed, bare_dsn)
    assert_refused("not moving", "pgmind.reembed_switch()")
    assert_refused("needs calibrating", "pgmind.reembed_start('x', 8)")
    assert_refused("from 1 to 3,072", "pgmind.reembed_start('x', 5000)")
    steps.start()
    items = steps.embed_next_batch()
    assert_refused("already under way", steps.start, "another")
    assert_refused("change to the model narrow", reembed.reembed, bare_dsn, "another")
    assert_refused("not moving to another", steps.supply, items, "default", "another")
    assert_refused("is left out", steps.supply, items[1:])
    assert_refused("has 3 dimensions", steps.supply, [{**items[0], "embedding": [1, 2, 3]}])
    assert_refused("can't run narrow", "pgmind.reembed_supply()")
    assert steps.supply(items) == len(FACTS)
    assert_refused("vectors of both models", "pgmind.reembed_finish()")
    assert steps.mind.check() == []


def test_only_an_admin_may_change_the_model(steps, bare_dsn):
    key = steps.mind.register_agent("ann")
    calls = ["start('x', 8)", "status()", "spaces()", "next()", "supply()", "switch()", "clear()", "finish()"]
    for call in calls:
        with pytest.raises(pgmind.PermissionDenied):
            steps.mind.using(key=key).sql(f"select pgmind.reembed_{call}")
    result = CliRunner().invoke(cli.main, ["reembed", "--dsn", bare_dsn, "x"], env={"PGMIND_KEY": key})
    assert result.exit_code == 1 and "not an admin" in result.stderr
