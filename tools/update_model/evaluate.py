"""Measure the update classifier as it runs in production: int8, with early exits.

python -m tools.update_model.evaluate benchmarks/datasets/changing_facts
"""

import argparse
import json
import random
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pgmind.embedding import models
from pgmind.embedding.update_classifier import UpdateClassifier, load_classifier
from pgmind.embedding.update_model import fetch_classifier
from tools.update_model.dataset import Example, Memory, generate_examples, read_groups

NEIGHBOUR_COUNT = 5
MIN_COSINE = 0.3


def generate_scenario_examples(path: Path) -> Iterator[Example]:
    """Each fact of a changing-facts scenario, paired with its nearest earlier facts."""
    facts = sorted(json.loads(path.read_bytes())["facts"], key=lambda fact: fact["created_at"])
    memories = [Memory(fact["content"], tuple(fact["tags"])) for fact in facts]
    embedder = models.load(models.DEFAULT, models.fetch(models.DEFAULT))
    vectors = embedder.embed([memory.content for memory in memories])
    outdated_keys: dict[str, set[str]] = {}
    for index, fact in enumerate(facts):
        predecessors = fact.get("supersedes") or []
        outdated_keys[fact["key"]] = set(predecessors).union(*(outdated_keys[key] for key in predecessors))
        cosines = vectors[:index] @ vectors[index]
        for neighbour in np.argsort(-cosines)[:NEIGHBOUR_COUNT]:
            if cosines[neighbour] > MIN_COSINE:
                is_update = facts[neighbour]["key"] in outdated_keys[fact["key"]]
                yield Example(memories[neighbour], memories[index], is_update)


def print_error_rates(classifier: UpdateClassifier, name: str, examples: list[Example]) -> None:
    start = time.process_time()
    is_detected = (
        np.array(classifier.score_pairs([one.to_pair() for one in examples])) >= classifier.threshold
    )
    milliseconds = 1000 * (time.process_time() - start) / len(examples)
    is_update = np.array([example.is_update for example in examples])
    print(
        f"| {name} | {len(examples)} | {is_update.sum()} | {is_update[is_detected].mean():.1%} "
        f"| {is_detected[is_update].mean():.1%} | {is_detected[~is_update].mean():.1%} | {milliseconds:.1f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario_directories", type=Path, nargs="*")
    parser.add_argument(
        "--classifier", type=Path, help="a converted directory (default: the package's model)"
    )
    arguments = parser.parse_args()

    classifier = load_classifier(arguments.classifier or fetch_classifier(print))
    print("| data | pairs | updates | precision | recall | false positive rate | CPU ms a pair |")
    print("| --- " * 7 + "|")
    rng = random.Random(0)
    for name, groups in read_groups(held_out=True).items():
        print_error_rates(
            classifier, name, [one for group in groups for one in generate_examples(group, rng)]
        )
    for directory in arguments.scenario_directories:
        examples = [
            one for path in sorted(directory.glob("*.json")) for one in generate_scenario_examples(path)
        ]
        print_error_rates(classifier, str(directory), examples)


if __name__ == "__main__":
    main()
