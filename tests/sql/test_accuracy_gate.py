"""Recall's accuracy on the data in benchmarks/datasets does not fall below the recorded figures."""

import json
from pathlib import Path
from statistics import fmean

import pytest
from benchmarks.accuracy.changing_facts import measure_changing_facts

DATA_DIRECTORY = Path(__file__).parents[2] / "benchmarks" / "datasets"


# Each minimum is the recorded percentage less one question. Raise it when recall improves.
@pytest.mark.parametrize(
    ("name", "minimum_by_top_k"), [("conversation", {1: 56.9, 5: 77.7}), ("linked_notes", {2: 90, 5: 95})]
)
def test_recall_finds_the_evidence(mind, name, minimum_by_top_k):
    data = json.loads((DATA_DIRECTORY / f"{name}.json").read_text("utf-8"))
    ids = [stored.id for stored in mind.store_many(item | {"source": name} for item in data["memories"])]

    def compute_evidence_share(question, top_k):
        hits = mind.recall(question["query"], top_k=top_k, asked_at="2027-01-06T12:00:00Z", reinforce=False)
        expected = {ids[index] for index in question["evidence"]}
        return len(expected & {hit.id for hit in hits}) / len(expected)

    for top_k, minimum in minimum_by_top_k.items():
        assert (
            100 * fmean(compute_evidence_share(question, top_k) for question in data["questions"]) >= minimum
        )


def test_recall_returns_the_current_value_of_changed_facts(mind):
    figures = measure_changing_facts(mind)
    # The classifier's int8 output varies with the processor, so these allow for two or three questions.
    assert figures["current"].first >= 72
    assert figures["current"].stale_only <= 14
    assert figures["stable"].first >= 83
    assert figures["history"].first >= 71
    assert figures["unknown"].silent >= 73
    assert figures["answerable"].silent <= 6
