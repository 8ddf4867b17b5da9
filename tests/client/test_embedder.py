"""The default model, in Python and in PL/Python."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from itertools import pairwise

import numpy as np
import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgmind import errors
from pgmind.embedding import embedder, models

TEXTS = ["Builds run on Buildkite", "数据库每晚自动备份", "café 9f3c2ab ERR_CONN_RESET", "", " \n", "🙂 " * 9]
FILLER = "The quarterly report covers revenue, costs and the outlook for sales. "


@pytest.fixture(scope="module")
def model():
    return embedder.load(models.DEFAULT, models.fetch(models.DEFAULT))


@pytest.fixture
def embed_in_sql(postgres, db):
    if not db.execute("select to_regproc('pgmind._run_embedder')").fetchone()[0]:
        pytest.skip("the server has no PL/Python")
    location = str(postgres.publish(models.fetch(models.DEFAULT)))

    def embed(texts, kind="passage", name=models.DEFAULT, location=location):
        return db.execute(
            "select * from pgmind._run_embedder(%s, %s, %s, %s)", (texts, kind, name, location)
        ).fetchall()

    return embed


def test_int8_vectors_stay_close_to_the_published_models(model):
    import onnxruntime
    import tokenizers

    from pgmind.embedding.convert.minilm import download_file

    tokenizer = tokenizers.Tokenizer.from_file(download_file("tokenizer.json"))
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    published = onnxruntime.InferenceSession(download_file("onnx/model.onnx"))
    for text in [*TEXTS, FILLER * 8]:
        encoding = tokenizer.encode(text)
        ids = np.array([encoding.ids[: sum(encoding.attention_mask)]])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        expected = published.run(None, inputs)[0][0].mean(axis=0)
        assert model.embed([text])[0] @ expected / np.linalg.norm(expected) > 0.985


@given(st.lists(st.text(max_size=12), max_size=3))
def test_any_text_has_a_unit_vector_that_ignores_its_batch(model, texts):
    batch_vectors = model.embed(texts)
    assert batch_vectors.shape == (len(texts), 384)
    for text, vector in zip(texts, batch_vectors, strict=True):
        assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)
        assert np.array_equal(vector, model.embed([text])[0])


def test_threads_can_share_a_model(model):
    with ThreadPoolExecutor(4) as pool:
        vectors = list(pool.map(lambda text: model.embed([text])[0], TEXTS * 4))
    assert np.array_equal(vectors, model.embed(TEXTS * 4))


@given(st.integers(0, 100_000), st.integers(16, 512))
def test_windows_fit_overlap_and_cover_everything(length, max_length):
    spans = embedder.compute_window_spans(length, max_length)
    assert (spans[0][0], spans[-1][1]) == (0, length)
    assert all(stop - start <= max_length for start, stop in spans)
    assert all(before[1] - after[0] == max_length // 8 for before, after in pairwise(spans))


def test_the_end_of_a_long_text_is_searchable(model):
    text = FILLER * 50 + "The penguins at the zoo are fed herring every morning. " * 5
    (windows,) = model.embed_windows([text], "passage")
    scores = windows @ model.embed(["what do the penguins eat?"], "query")[0]
    assert scores[-1] > max(scores[:-1]) + 0.15


def test_a_long_query_is_one_vector_from_bounded_work(model):
    runs = []
    assert model.embed_windows([FILLER * 1400], "query", lambda: runs.append(1))[0].shape == (1, 384)
    assert len(runs) == embedder.QUERY_WINDOWS


def test_special_tokens_are_plain_text(model):
    assert np.array_equal(*model.embed(["a [SEP] b [CLS]", "a [ sep ] b [ cls ]"]))


def test_invalid_arguments_are_rejected(model):
    with pytest.raises(ValueError, match="'query' or 'passage'"):
        model.embed(["text"], "document")
    with pytest.raises(TypeError, match="not one string"):
        model.embed("text")


@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1))
def test_formatted_vector_is_lossless(values):
    vector = np.array(values, np.float32)
    assert np.array_equal(np.array(embedder.format_vector(vector)[1:-1].split(","), np.float32), vector)


def test_cached_model_needs_no_network_and_no_slow_import(model):
    code = (
        "import sys; from pgmind.embedding import models; models.fetch(models.DEFAULT); print(*sys.modules)"
    )
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"huggingface_hub", "onnx", "onnxruntime", "numpy"} & set(imported)


def test_another_model_without_the_extra_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.delitem(sys.modules, "pgmind.embedding.convert.exported", raising=False)
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(errors.EmbedderError, match="pip install sentence-transformers"):
        models.fetch(tmp_path)


def test_default_model_is_converted_without_onnxruntime(model, monkeypatch, tmp_path):
    import_module("huggingface_hub.constants")  # fixes the download cache before XDG_CACHE_HOME changes
    with monkeypatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path))
        patch.setitem(sys.modules, "onnxruntime", None)
        directory = models.fetch(models.DEFAULT)
        with pytest.raises(errors.EmbedderError, match=r"needs Python 3\.14"):
            models.load(models.DEFAULT, directory)
    assert directory.is_relative_to(tmp_path)
    assert np.array_equal(models.load(models.DEFAULT, directory).embed(TEXTS), model.embed(TEXTS))


def test_database_and_client_compute_the_same_vectors(model, embed_in_sql):
    texts = [*TEXTS, "a [SEP] b", FILLER * 30]
    for kind in ("passage", "query"):
        windows = model.embed_windows(texts, kind)
        rows = embed_in_sql(texts, kind)
        assert [row[:2] for row in rows] == [(i + 1, j) for i, w in enumerate(windows) for j in range(len(w))]
        vectors = np.array([row.embedding[1:-1].split(",") for row in rows], np.float32)
        assert (vectors * np.vstack(windows)).sum(axis=1).min() > 0.99  # runtimes may round int8 differently
    assert embed_in_sql([]) == []


def test_embedding_in_the_database_can_be_cancelled(db, embed_in_sql):
    embed_in_sql(["warm"])
    db.execute("set statement_timeout = 100")
    with pytest.raises(psycopg.errors.QueryCanceled, match="in fetch_response"):  # midway, not at the end
        embed_in_sql([FILLER * 1400] * 5)
    db.execute("reset statement_timeout")
    assert len(embed_in_sql(["still works"])) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"location": "/nowhere"}, "/nowhere"), ({"name": "acme/other"}, "not acme/other")],
)
def test_missing_or_mismatched_files_are_named(embed_in_sql, arguments, message):
    with pytest.raises(psycopg.Error, match=message) as caught:
        embed_in_sql(["text"], **arguments)
    assert caught.value.sqlstate == "PM007"
    assert len(embed_in_sql(["still works"])) == 1


PRIVATE_MEGABYTES = """
import re, sys, numpy, onnxruntime
from pathlib import Path
from pgmind.embedding import embedder
from pgmind.embedding import models
def get_private_megabytes():
    return int(re.search(r"Anonymous: +(\\d+)", Path("/proc/self/smaps_rollup").read_text())[1]) / 1024
directory = models.fetch(models.DEFAULT)
embedder.use_one_heap()
model = embedder.load(models.DEFAULT, directory)
model.embed(["warm"])
start = get_private_megabytes()
model.embed([sys.argv[1]])
print(get_private_megabytes() - start)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_process_frees_a_long_texts_memory(model):
    output = subprocess.check_output([sys.executable, "-c", PRIVATE_MEGABYTES, FILLER * 60], text=True)
    assert float(output) < 6  # a window needs 9
