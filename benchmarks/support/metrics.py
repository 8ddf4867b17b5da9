"""Scores for rankings. A ranking lists, best first, the gold labels that each recalled memory stands for."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from benchmarks.datasets.public import Corpus, Question

Ranking = list[frozenset[str]]


@dataclass(frozen=True)
class Answer:
    corpus: Corpus
    question: Question
    ranking: Ranking


Metric = Callable[[Answer], float]


def compute_evidence_share(ranking: Ranking, gold: frozenset[str]) -> float:
    return len(gold & frozenset().union(*ranking)) / len(gold)


def recall_at(k: int | None) -> Metric:
    """The share of the evidence that is in the first k memories, or in all of them."""
    return lambda answer: compute_evidence_share(answer.ranking[:k], answer.question.gold)


def _compute_distinct_share(answer: Answer, k: int) -> float:
    return compute_evidence_share(list(dict.fromkeys(answer.ranking))[:k], answer.question.gold)


def any_at(k: int) -> Metric:
    """Whether some evidence is in the first k distinct sessions or paragraphs."""
    return lambda answer: _compute_distinct_share(answer, k) > 0


def all_at(k: int) -> Metric:
    """Whether all the evidence is in the first k distinct sessions or paragraphs."""
    return lambda answer: _compute_distinct_share(answer, k) == 1


def is_empty(answer: Answer) -> float:
    return not answer.ranking


def newer_first(answer: Answer) -> float:
    """Whether the latest evidence is recalled, and ahead of all earlier evidence."""
    gold = answer.question.gold
    dated = [(d.created_at, d.labels) for d in answer.corpus.documents if d.labels & gold and d.created_at]
    _, latest = max(dated, key=lambda pair: pair[0])
    return next((labels for labels in answer.ranking if labels & gold), None) == latest


def compute_percentage(metric: Metric, answers: Iterable[Answer]) -> float:
    return 100 * fmean(map(metric, answers))


def group_answers(answers: Sequence[Answer], key: Callable[[Answer], str]) -> Mapping[str, Sequence[Answer]]:
    groups = defaultdict(list)
    for answer in answers:
        groups[key(answer)].append(answer)
    return dict(sorted(groups.items()))
