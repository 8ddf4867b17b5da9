"""Models other than the default, checked against sentence-transformers itself."""

import numpy as np
import pytest

from pgmind import errors
from pgmind.embedding import embedder, models
from pgmind.rerank import Reranker

st = pytest.importorskip("sentence_transformers", reason="needs the sentence-transformers extra")

E5 = "intfloat/e5-small-v2"
TEXTS = ["Where do builds run?", "数据库每晚自动备份", "  Café, 9f3c2ab\n", "The backup ran late. " * 20]


def load_model(name):
    return embedder.load(str(name), models.fetch(name))


def test_e5_matches_its_reference_with_its_prompts():
    converted, reference = load_model(E5), st.SentenceTransformer(E5, device="cpu")
    for kind in ("query", "passage"):
        np.testing.assert_allclose(
            converted.embed(TEXTS, kind), reference.encode(TEXTS, prompt=f"{kind}: "), atol=1e-5
        )


def test_e5_runs_in_the_database(postgres, db):
    if not db.execute("select to_regproc('pgmind._run_embedder')").fetchone()[0]:
        pytest.skip("the server has no PL/Python")
    location = str(postgres.publish(models.fetch(E5)))
    row = db.execute(
        "select * from pgmind._run_embedder(%s, 'query', %s, %s)", (TEXTS[:1], E5, location)
    ).fetchone()
    vector = np.array(row.embedding.strip("[]").split(","), float)
    np.testing.assert_allclose(vector, load_model(E5).embed(TEXTS[:1], "query")[0], atol=1e-5)


@pytest.mark.parametrize("pooling", ["cls", "lasttoken", "mean without the prompt", "static"])
def test_local_model_keeps_its_pooling_dense_layer_and_prompts(pooling, tmp_path, monkeypatch):
    import torch
    from sentence_transformers.sentence_transformer import modules

    torch.manual_seed(0)
    first = modules.Transformer(models.DEFAULT, config_kwargs={"num_hidden_layers": 1})
    layers = (
        [first, modules.Pooling(384, pooling.split()[0], include_prompt=" " not in pooling)]
        if pooling != "static"
        else [modules.StaticEmbedding(first.tokenizer, embedding_dim=384)]
    )
    prompts = {"query": "Find the answer to: ", "document": "Note: "}
    reference = st.SentenceTransformer(
        modules=[*layers, modules.Dense(384, 32)], prompts=prompts, device="cpu"
    )
    reference.save(str(tmp_path / "my model"), create_model_card=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    converted = load_model(tmp_path / "my model")
    assert converted.dimensions == 32
    for kind, encode in (("query", reference.encode_query), ("passage", reference.encode_document)):
        np.testing.assert_allclose(
            converted.embed(TEXTS, kind), encode(TEXTS, normalize_embeddings=True), atol=1e-5
        )


def test_directory_without_a_model_is_rejected(tmp_path):
    with pytest.raises(errors.EmbedderError, match="could not prepare the model"):
        models.fetch(tmp_path)


def test_the_reranker_prefers_the_answer_and_reads_special_tokens_as_text():
    reranker = Reranker()
    texts = ["Lunch is at noon.", "Builds run on Buildkite.", "word " * 5000, "a [SEP] b", "a [ sep ] b"]
    scores = reranker.scores("where do builds run?", texts)
    assert np.argmax(scores) == 1
    assert all(0 <= score <= 1 for score in scores)
    assert scores[3] == pytest.approx(scores[4], rel=1e-3)
    assert reranker.scores("anything", []) == []
