"""How often recall finds the evidence, on LoCoMo, LongMemEval-S and HotpotQA."""

import argparse
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import pgmind
from benchmarks.datasets import public
from benchmarks.datasets.public import Corpus
from benchmarks.peers import compartment
from benchmarks.support import database
from benchmarks.support.common import build_parser, compute_fingerprint, print_table, track_progress
from benchmarks.support.metrics import (
    Answer,
    Metric,
    all_at,
    any_at,
    compute_percentage,
    group_answers,
    is_empty,
    newer_first,
    recall_at,
)


@dataclass(frozen=True)
class Suite:
    title: str
    read: Callable[[Path], list[Corpus]]
    top_k: int
    metrics: Mapping[str, Metric]


RECALL = {"recall@5": recall_at(5), "recall@10": recall_at(10)}
SUITES = {
    "locomo": Suite("LoCoMo turns", public.load_locomo, 10, RECALL),
    "observations": Suite("LoCoMo observations", partial(public.load_locomo, observations=True), 10, RECALL),
    # Deep enough to reach five distinct sessions.
    "longmemeval": Suite(
        "LongMemEval-S", public.load_longmemeval, 100, {"any@5": any_at(5), "all@5": all_at(5)}
    ),
    "hotpotqa": Suite("HotpotQA", public.load_hotpotqa, 5, {"both@5": all_at(5)}),
}


class LoadedSuite:
    """A suite's corpora, each in a space of its own that is kept for the next run.

    Maintenance can't be undone, so `maintain` selects a separate copy of each space.
    """

    def __init__(
        self, db: database.Database, name: str, suite: Suite, corpora: list[Corpus], *, maintain: bool = False
    ) -> None:
        self.db, self.suite, self.corpora = db, suite, corpora
        name += "-maintained" if maintain else ""
        self.spaces = [
            f"benchmark/{name}/{corpus.name}/{compute_fingerprint(d.content for d in corpus.documents)}"
            for corpus in corpora
        ]
        missing = [pair for pair in zip(self.spaces, corpora, strict=True) if not db.reuse_space(pair[0])]
        for space, corpus in track_progress(missing, f"Loading {suite.title}"):
            db.load(space, corpus.documents)
        if maintain:
            for space in track_progress(self.spaces, f"Maintaining {suite.title}"):
                db.mind.maintain(space=space)
        if missing:
            db.vacuum()

    def ask(self, corpora: Sequence[Corpus] | None = None, **options: Any) -> list[Answer]:
        return [answer for answer, _ in self.hits(corpora, **options)]

    def hits(
        self, corpora: Sequence[Corpus] | None = None, **options: Any
    ) -> Iterator[tuple[Answer, list[pgmind.Hit]]]:
        """Put each corpus's questions to its space. `options` are recall's."""
        options = {"top_k": self.suite.top_k, "reinforce": False, **options}
        for space, corpus in zip(self.spaces, corpora or self.corpora, strict=True):
            labels_of = corpus.build_labeller()
            vectors = self.db.vectors.queries([question.text for question in corpus.questions])
            for question, vector in zip(corpus.questions, vectors, strict=True):
                hits = self.db.mind.recall(
                    question.text, space=space, asked_at=question.asked_at, embedding=vector, **options
                )
                ranking = [labels_of(hit.content, hit.thread, hit.created_at) for hit in hits]
                yield Answer(corpus, question, ranking), hits

    def scores(self, answers: Sequence[Answer]) -> list[float]:
        return [compute_percentage(metric, answers) for metric in self.suite.metrics.values()]

    def print_scores(self, title: str, groups: Mapping[str, Sequence[Answer]]) -> None:
        rows = [[name, len(answers), *self.scores(answers)] for name, answers in groups.items()]
        print_table(title, ["", "questions", *self.suite.metrics], rows)


class Run:
    """One run's options, and the suites that it has loaded so far."""

    def __init__(self, db: database.Database, options: argparse.Namespace, cleanup: ExitStack) -> None:
        self.db, self.options, self.cleanup = db, options, cleanup
        self._loaded: dict[tuple[str, bool], LoadedSuite] = {}

    def load(self, name: str, *, maintain: bool | None = None) -> LoadedSuite:
        maintain = self.options.maintain if maintain is None else maintain
        if (name, maintain) not in self._loaded:
            suite = SUITES[name]
            corpora = suite.read(self.options.data)[: self.options.limit]
            loaded = LoadedSuite(self.db, name, suite, corpora, maintain=maintain)
            self.cleanup.enter_context(self.db.override_settings(loaded.spaces, dict(self.options.set)))
            self._loaded[name, maintain] = loaded
        return self._loaded[name, maintain]


def report_suite(run: Run, name: str) -> None:
    loaded = run.load(name)
    answers = loaded.ask()
    groups = {"**all**": answers, **group_answers(answers, lambda answer: answer.question.kind)}
    if name == "locomo":
        groups |= group_answers(answers, lambda answer: f"conversation {answer.corpus.name}")
        if run.options.peer:
            groups["all, Compartment"] = compartment.answers(loaded.corpora, loaded.suite.top_k)
    if name == "hotpotqa":
        groups["all, `graph => false`"] = loaded.ask(graph=False)
    loaded.print_scores(loaded.suite.title, groups)
    if updates := [a for a in answers if a.question.kind == "knowledge-update" and len(a.question.gold) > 1]:
        row = [len(updates), compute_percentage(newer_first, updates)]
        print_table("Knowledge updates", ["questions", "newer evidence outranks older, %"], [row])


def report_cut(run: Run, names: Sequence[str]) -> None:
    rows: list[list[object]] = []
    for loaded in map(run.load, names):
        answers = loaded.ask(top_k=None)
        found = [compute_percentage(recall_at(None), given) for given in (answers, loaded.ask(top_k=10))]
        rows.append([loaded.suite.title, *_summarize_row_counts(answers), *found])
    locomo, (hotpotqa,) = run.load("locomo"), public.load_hotpotqa(run.options.data)
    off_topic = locomo.ask([replace(c, questions=hotpotqa.questions) for c in locomo.corpora], top_k=None)
    rows.append(
        ["off topic: HotpotQA's questions, LoCoMo's spaces", *_summarize_row_counts(off_topic), "", ""]
    )
    print_table("The default cut", ["", "questions", "empty, %", "median rows", "recall", "recall@10"], rows)


def _summarize_row_counts(answers: Sequence[Answer]) -> list[float]:
    return [
        len(answers),
        compute_percentage(is_empty, answers),
        float(median(len(a.ranking) for a in answers)),
    ]


def report_decay(run: Run) -> None:
    fresh, aged = run.load("locomo", maintain=False), run.load("locomo", maintain=True)
    groups = {}
    for when, loaded in (("before", fresh), ("after", aged)):
        dormant = sum(run.db.count(space, dormant=True) for space in loaded.spaces)
        groups[f"{when} `maintain`, {dormant:,} memories dormant"] = loaded.ask()
    fresh.print_scores("Decay and inferred updates, on LoCoMo turns", groups)


def report_ablation(run: Run, names: Sequence[str]) -> None:
    suites = [run.load(name) for name in names]
    spaces = [space for loaded in suites for space in loaded.spaces]

    def scores(**options: Any) -> list[float]:
        return [score for loaded in suites for score in loaded.scores(loaded.ask(**options))]

    def changes(**options: Any) -> list[str]:
        return [f"{new - old:+.1f}" for new, old in zip(scores(**options), baseline, strict=True)]

    baseline = scores()
    rows: list[list[object]] = [["nothing", *baseline], ["`graph => false`", *changes(graph=False)]]
    signals = [name for name in run.db.settings(spaces[0]) if name.endswith(("_weight", "_boost"))]
    for signal in track_progress(signals, "Turning each signal off"):
        with run.db.override_settings(spaces, {signal: "0"}):
            rows.append([f"`{signal}`", *changes()])
    header = [f"{loaded.suite.title} {metric}" for loaded in suites for metric in loaded.suite.metrics]
    print_table("Each signal off in turn", ["turned off", *header], rows)


def report_reranking(run: Run, name: str) -> None:
    loaded = run.load(name)
    warm_up = [replace(corpus, questions=[]) for corpus in loaded.corpora]
    warm_up[0] = replace(warm_up[0], questions=loaded.corpora[0].questions[:1])
    rows = []
    for reranker in (False, run.options.rerank):
        loaded.ask(warm_up, rerank=reranker)
        started = time.perf_counter()
        answers = loaded.ask(rerank=reranker)
        cost = 1000 * (time.perf_counter() - started) / len(answers)
        rows.append([reranker or "none", *loaded.scores(answers), cost])
    header = ["reranker", *loaded.suite.metrics, "mean ms, vector given"]
    print_table(f"Reranking, on {loaded.suite.title}", header, rows)


def parse_setting(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def main() -> None:
    arguments = build_parser(__doc__)
    database.add_options(arguments)
    set_names = [*SUITES, "cut", "decay"]
    arguments.add_argument("--sets", nargs="+", choices=set_names, default=set_names)
    arguments.add_argument("--ablate", action="store_true", help="turn each signal off in turn")
    arguments.add_argument(
        "--set", type=parse_setting, action="append", default=[], metavar="NAME=VALUE", help="try a setting"
    )
    arguments.add_argument("--rerank", metavar="MODEL", help="measure a cross-encoder's gain and cost")
    arguments.add_argument("--peer", action="store_true", help="score Compartment on LoCoMo too")
    arguments.add_argument("--limit", type=int, help="use only each set's first LIMIT spaces")
    arguments.add_argument(
        "--no-maintain",
        dest="maintain",
        action="store_false",
        help="skip `maintain`, whose update classifier takes most of a first run",
    )
    options = arguments.parse_args()
    names = [name for name in SUITES if name in options.sets]

    with database.connect(options) as db, ExitStack() as cleanup:
        run = Run(db, options, cleanup)
        print(db.describe(), *(f"Trying {name} = {value}." for name, value in options.set), end="\n\n")
        for name in names:
            report_suite(run, name)
            if options.rerank:
                report_reranking(run, name)
        # On their own, the cut and the ablation cover every set.
        if "cut" in options.sets:
            report_cut(run, names or list(SUITES))
        if "decay" in options.sets:
            report_decay(run)
        if options.ablate:
            report_ablation(run, names or list(SUITES))


if __name__ == "__main__":
    main()
