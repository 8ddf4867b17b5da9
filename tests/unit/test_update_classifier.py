"""The update classifier with the real model, and its training data."""

import json
import random
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tools.update_model import dataset

from pgmind.embedding import update_model
from pgmind.embedding.update_classifier import MAX_PAIR_TOKENS, PairEncoder, load_classifier
from pgmind.errors import EmbedderError

UPDATES = [
    ("Tom's football practice is on Mondays", "The coach moved Tom's training to Thursdays"),
    ("The user prefers cider", "The user prefers cocoa"),
    ("The user prefers cocoa", "The user prefers cider"),
    ("My favourite tennis player is Okafor.", "My current favourite tennis player is Lindqvist."),
    ("Service ledger-sync status: active", "Service ledger-sync status: deprecated"),
    ("用户喜欢喝绿茶", "用户现在喜欢喝豆浆"),
    ("Builds run on Jenkins", "Builds now run on Buildkite"),
    ("The team likes tabs", "The team dislikes tabs"),
    ("The bridge toll was 40 euros for the camper.", "Actually it was 45, not 40."),
]
NON_UPDATES = [
    ("Rack 14 holds the backups", "Rack 15 holds the backups"),
    ("Billing calls Search", "Search calls Billing"),
    ("The user prefers cider", "The user prefers dark mode"),
    ("Tom's football practice is on Mondays", "Tom's chess lesson is on Thursdays"),
    ("Builds run on Jenkins", "Should we move builds to Buildkite?"),
    ("Builds run on Jenkins", "Builds run on Jenkins"),
    ("Ann works at Acme", "Ann works at Acme in Berlin"),
]
FILLER = "The weather was pleasant and everyone enjoyed the long walk along the river. "


@pytest.fixture(scope="module")
def directory():
    return update_model.fetch_classifier()


@pytest.fixture(scope="module")
def classifier(directory):
    return load_classifier(directory)


@pytest.fixture(scope="module")
def encoder(directory):
    return PairEncoder(directory / "tokenizer.json")


def is_update(classifier, earlier, later, earlier_tags=None, later_tags=None):
    return classifier.score_pairs([(earlier, earlier_tags, later, later_tags)])[0] >= classifier.threshold


@pytest.mark.parametrize(("earlier", "later"), UPDATES)
def test_changed_fact_is_an_update(classifier, earlier, later):
    assert is_update(classifier, earlier, later)


@pytest.mark.parametrize(("earlier", "later"), NON_UPDATES)
def test_similar_fact_is_not_an_update(classifier, earlier, later):
    assert not is_update(classifier, earlier, later)


def test_scope_tags_separate_facts_and_topic_tags_do_not(classifier):
    contents = ("The database port is 5432", "The database port is 6432")
    assert not is_update(classifier, *contents, ["staging"], ["production"])
    assert is_update(classifier, *contents, ["staging"], ["staging"])
    assert is_update(classifier, *contents, ["infra"], ["postgres", "config"])


def test_update_is_found_inside_long_messages(classifier):
    earlier, later = (f"{FILLER * 20}{content}. {FILLER * 20}" for content in UPDATES[0])
    assert is_update(classifier, earlier, later)
    assert not is_update(classifier, earlier, FILLER * 40)


def test_score_is_independent_of_the_batch(classifier):
    pairs = [(earlier, None, later, None) for earlier, later in UPDATES[:3] + NON_UPDATES[:3]]
    assert classifier.score_pairs(pairs) == [classifier.score_pairs([pair])[0] for pair in pairs]
    assert classifier.score_pairs([]) == []


@pytest.mark.parametrize("content", ["", " ", "[SEP] [PAD]", "x" * 1_000_000, "a. " * 300_000], ids=len)
def test_degenerate_content_gets_a_probability(classifier, content):
    assert 0 <= classifier.score_pairs([(content, [content], content, [])])[0] <= 1


def test_check_cancels_the_remaining_pairs(classifier):
    scored_pairs = []

    class RecordedPair(tuple):
        def __getitem__(self, index):
            scored_pairs.append(id(self))
            return super().__getitem__(index)

    def cancel():
        raise InterruptedError

    with pytest.raises(InterruptedError):
        classifier.score_pairs([RecordedPair((FILLER, None, FILLER, None)) for _ in range(1000)], cancel)
    assert len(set(scored_pairs)) < 500


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    contents=st.lists(
        st.builds(str.__mul__, st.text(max_size=40), st.integers(0, 60)), min_size=2, max_size=2
    ),
    tags=st.lists(st.text(max_size=40), max_size=8),
)
def test_encoded_pair_fits_the_graph_and_has_two_separators(encoder, contents, tags):
    ids = encoder.encode_pair((f"{contents[0]} [SEP]", tags[::2], contents[1], tags[1::2]))
    assert len(ids) <= MAX_PAIR_TOKENS
    assert ids.count(ids[-1]) == 2


def test_manifest_lists_every_file(directory):
    manifest = json.loads((directory / "pgmind.json").read_bytes())
    assert manifest["name"] == update_model.get_classifier_name()
    assert {*manifest["sha256"], "pgmind.json"} == {path.name for path in directory.iterdir()}


def test_conversion_needs_neither_onnxruntime_nor_torch_and_is_reproducible(directory, tmp_path):
    script = (
        "import pathlib, sys; sys.modules.update(onnxruntime=None, torch=None, tokenizers=None);"
        "from pgmind.embedding import update_model as model;"
        "model.convert_classifier(model.ADAPTER_PATH, pathlib.Path(sys.argv[1]))"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    graphs = sorted(tmp_path.glob("*.onnx"))
    assert [path.read_bytes() for path in graphs] == [
        p.read_bytes() for p in sorted(directory.glob("*.onnx"))
    ]


def test_failed_download_names_the_cause_and_caches_nothing(monkeypatch, tmp_path):
    def fail_download(filename):
        raise OSError("no route to host")

    monkeypatch.setattr(update_model, "get_classifier_directory", lambda: tmp_path / "classifier")
    monkeypatch.setattr(update_model, "download_base_file", fail_download)
    with pytest.raises(EmbedderError, match="no route to host"):
        update_model.fetch_classifier()
    assert not (tmp_path / "classifier").exists()


def test_training_data_is_seeded_and_excludes_the_tested_pairs():
    examples = dataset.build_epoch(random.Random(0))
    assert examples == dataset.build_epoch(random.Random(0))
    text = "\n".join(path.read_text("utf-8") for path in dataset.DATA_DIRECTORY.iterdir())
    text += "\n".join(f"{example.earlier.content}\n{example.later.content}" for example in examples)
    assert [
        content for pair in UPDATES + NON_UPDATES for content in pair if content.rstrip(".") in text
    ] == []


def test_group_lines_are_labelled_by_role():
    (fact,) = dataset.parse_group("B a ## x y\nU b\nK c\nS d\nK e\nS f")
    labels = {(one.earlier.content + one.later.content): one.is_update for one in fact.examples}
    assert labels == {"ab": True, "ac": False, "ad": True, "de": False, "af": True, "df": True}
    assert fact.versions[0].tags == ("x", "y")
