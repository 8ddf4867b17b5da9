"""pgmind reembed to other real models, with and without PL/Python."""

import subprocess
import sys
import threading
import time

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

import pgmind
from pgmind import reembed
from pgmind.embedding import models

st = pytest.importorskip("sentence_transformers", reason="needs the sentence-transformers extra")

E5 = "intfloat/e5-small-v2"
KITTEN = "We adopted a grey kitten from the shelter"


def store_samples(mind, count):
    mind.store(KITTEN, "chat")
    mind.store_many(
        {"content": f"Invoice {n} is paid", "source": "chat", "thread": "t"} for n in range(count)
    )


@pytest.fixture(scope="module")
def small_model(tmp_path_factory):
    """One layer of the default model, and a dense layer down to 96 dimensions."""
    import torch
    from sentence_transformers.sentence_transformer import modules

    torch.manual_seed(0)
    first = modules.Transformer(models.DEFAULT, config_kwargs={"num_hidden_layers": 1})
    layers = [first, modules.Pooling(384, "mean"), modules.Dense(384, 96)]
    directory = tmp_path_factory.mktemp("models")
    st.SentenceTransformer(modules=layers, device="cpu").save(
        str(directory / "small"), create_model_card=False
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(directory / "cache"))
        return str(models.fetch(directory / "small"))


def test_database_reembeds_with_e5_during_reads_and_writes(postgres, fresh_dsn):
    mind = pgmind.connect(fresh_dsn)
    if not mind.model().in_database:
        pytest.skip("the server has no PL/Python")
    store_samples(mind, 30)
    stop, answers, failures = threading.Event(), [], []

    def run_traffic():
        with psycopg.connect(fresh_dsn, autocommit=True) as conn:
            while not stop.wait(0.02):
                try:
                    answers.append(
                        conn.execute("select content from pgmind.recall('a cat', top_k => 1)").fetchone()
                    )
                    conn.execute(
                        "select pgmind.store(%s, 'chat', thread => 't')", [f"Invoice {len(answers)} is due"]
                    )
                except psycopg.Error as error:
                    failures.append(error)

    with pytest.raises(pgmind.EmbedderError, match="--client-side"):
        reembed.reembed(fresh_dsn, E5, publish=lambda directory: directory / "missing")
    worker = threading.Thread(target=run_traffic)
    worker.start()
    try:
        admin = make_conninfo(fresh_dsn, options="-c role=pgmind_admin")  # not the owner
        outcome = reembed.reembed(admin, E5, publish=postgres.publish)
    finally:
        stop.set()
        worker.join()

    assert (outcome.model, outcome.in_database) == (E5, True) and outcome.embedded > 30
    assert set(answers) == {(KITTEN,)}
    assert [error.sqlstate for error in failures] in ([], ["PM003"])  # the one write that met the switch
    with pytest.raises(pgmind.ModelMismatch, match=E5):
        mind.recall("a cat")
    assert mind.recall("a cat", top_k=1)[0].content == KITTEN
    assert mind.check() == [] and mind.status()["unembedded"] == 0
    mind.close()


def test_killed_change_to_other_dimensions_resumes(bare_dsn, small_model):
    with psycopg.connect(bare_dsn, autocommit=True) as conn, pgmind.connect(conn) as mind:
        store_samples(mind, 150)
        mind.store("The last space", "chat", space="last")

        def count_embedded():
            return conn.execute("select sum(reached) from pgmind.reembed_spaces()").fetchone()[0]

        with pytest.raises(KeyboardInterrupt):
            reembed.reembed(bare_dsn, small_model, advance=interrupt_after_first_batch)
        assert count_embedded() == 100

        command = [sys.executable, "-m", "pgmind", "reembed", "--dsn", bare_dsn, small_model]
        with psycopg.connect(bare_dsn) as writer:
            writer.execute(
                "select pgmind.store('Held', 'chat', 'last')"
            )  # so the move can't get past this space
            with subprocess.Popen(command) as process:
                while count_embedded() < 151 and process.poll() is None:
                    time.sleep(0.05)
                process.kill()
        assert mind.model().name == models.DEFAULT and mind.check() == []

        outcome = reembed.reembed(bare_dsn)
        assert (outcome.model, outcome.dimensions) == (small_model, 96)
        assert outcome.embedded in (1, 2)  # the server may have finished the killed client's last call
        assert mind.model().dimensions == 96
        assert mind.recall("kitten", top_k=1)[0].content == KITTEN
        assert mind.check() == [] and mind.status()["unembedded"] == 0
        assert conn.execute("select distinct vector_dims(embedding) from pgmind._vector").fetchall() == [
            (96,)
        ]


def interrupt_after_first_batch(stage, outcome, total):
    assert (stage, outcome, total) == ("Embedding", 100, 152)
    raise KeyboardInterrupt
