"""LoCoMo recall on each conversation, with the signals' weights fitted afresh on the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from benchmarks.accuracy.retrieval import SUITES, LoadedSuite
from benchmarks.support import database
from benchmarks.support.common import build_parser
from benchmarks.support.metrics import Answer, group_answers

DEPTH = 60
SIGNALS = ("meaning", "keyword", "context", "time", "speaker", "answer_type", "substance")
FACTORS = (0.5, 0.75, 1.33, 2.0)
ROUNDS = 2

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Explained:
    """An answer, with a row of `why` shares for each memory in it."""

    answer: Answer
    shares: Floats

    def apply_weights(self, weights: Floats) -> Answer:
        order = np.argsort(-self.shares @ weights, kind="stable")[:10]
        return replace(self.answer, ranking=[self.answer.ranking[place] for place in order])


def explain_answers(loaded: LoadedSuite) -> list[Explained]:
    # The graph's share is made from the others, so it can't be reweighed beside them.
    return [
        Explained(answer, np.array([[hit.why[signal] for signal in SIGNALS] for hit in hits]))
        for answer, hits in loaded.hits(top_k=DEPTH, graph=False)
    ]


def fit_weights(loaded: LoadedSuite, training: Sequence[Explained]) -> Floats:
    """Scales one weight at a time, and keeps each change that raises the sum of the metrics."""

    def compute_quality(weights: Floats) -> float:
        return sum(loaded.scores([example.apply_weights(weights) for example in training]))

    weights = np.ones(len(SIGNALS))
    for signal in np.tile(np.eye(len(SIGNALS)), (ROUNDS, 1)):
        weights = max([weights, *(weights * factor**signal for factor in FACTORS)], key=compute_quality)
    return weights


def main() -> None:
    arguments = build_parser(__doc__)
    database.add_options(arguments)
    options = arguments.parse_args()
    suite = SUITES["locomo"]
    with database.connect(options) as db:
        loaded = LoadedSuite(db, "locomo", suite, suite.read(options.data))
        examples = explain_answers(loaded)

    answers = []
    for corpus in loaded.corpora:
        weights = fit_weights(
            loaded, [example for example in examples if example.answer.corpus is not corpus]
        )
        answers += [example.apply_weights(weights) for example in examples if example.answer.corpus is corpus]
    groups = {
        "**all**": answers,
        **group_answers(answers, lambda answer: f"conversation {answer.corpus.name}"),
    }
    loaded.print_scores("LoCoMo turns, leaving one conversation out", groups)


if __name__ == "__main__":
    main()
