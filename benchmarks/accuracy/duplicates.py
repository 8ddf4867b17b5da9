"""What `store` does with restatements, details, updates and look-alikes.

PAWS needs paws.tsv in the data directory. The pairs in duplicates.tsv are model-written and model-labelled.
The rules were developed on its development batch, and the held-out batch has influenced them too.
"""

import csv
import json
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pgmind
from benchmarks.datasets import public
from benchmarks.support.common import build_parser, print_table, track_progress

Pair = tuple[str, str]
OUTCOMES = ("reinforced", "merged", "replaced", "both live, flagged", "both live")


def _read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def load_labelled_pairs(data: Path) -> dict[str, list[Pair]]:
    groups: dict[str, list[Pair]] = defaultdict(list)
    for row in _read_rows(data / "paws.tsv"):
        if row["sentence1"] != row["sentence2"]:
            meaning = "same" if row["label"] == "1" else "different"
            groups[f"PAWS, {meaning} meaning"].append((row["sentence1"], row["sentence2"]))
    for row in _read_rows(Path(__file__).with_suffix(".tsv")):
        groups[f"{row['batch']}: {row['kind']}"].append((row["earlier"], row["later"]))
    return groups


def load_real_texts(data: Path, sentences: int) -> dict[str, list[str]]:
    """Unlabelled texts, in which nearly every memory should stay live."""
    with (data / "debtags.jsonl").open(encoding="utf-8") as file:
        packages = [json.loads(line)["content"] for line in file]
    corpora = public.load_locomo(data, observations=True)
    return {
        "Debian package summaries": packages,
        "LoCoMo observations": [document.content for corpus in corpora for document in corpus.documents],
        "LongMemEval user sentences": public.load_sentences(data).memories[:sentences],
    }


@contextmanager
def _create_temporary_space(mind: pgmind.Mind) -> Iterator[str]:
    space = f"duplicates-{uuid.uuid4().hex}"
    try:
        yield space
    finally:
        mind.forget_space(space)


def _store_texts(mind: pgmind.Mind, texts: Sequence[str], space: str) -> list[pgmind.Stored]:
    return mind.store_many([{"content": text, "source": "benchmark"} for text in texts], space=space)


def _classify_outcome(stored: pgmind.Stored) -> str:
    if stored.action != "new":
        return stored.action
    return "both live, flagged" if stored.similar_ids else "both live"


def count_pair_outcomes(mind: pgmind.Mind, name: str, pairs: Sequence[Pair]) -> Counter[str]:
    outcomes: Counter[str] = Counter()
    for pair in track_progress(pairs, name):
        with _create_temporary_space(mind) as space:
            outcomes[_classify_outcome(_store_texts(mind, pair, space)[1])] += 1
    return outcomes


def count_corpus_outcomes(mind: pgmind.Mind, texts: Sequence[str], *, show: bool) -> Counter[str]:
    texts = list(dict.fromkeys(texts))
    with _create_temporary_space(mind) as space:
        results = _store_texts(mind, texts, space)
        for text, stored in zip(texts, results, strict=True):
            if show and stored.action != "new":
                versions = [memory.content for memory in mind.history(stored.id, space=space)]
                print(f"{stored.action}: {text!r}, with {[other for other in versions if other != text]}")
    return Counter(map(_classify_outcome, results))


def _print_report(title: str, outcomes_by_set: dict[str, Counter[str]]) -> None:
    rows = []
    for name, outcomes in outcomes_by_set.items():
        joined = sum(outcomes[action] for action in OUTCOMES[:3])
        counts = [outcomes[outcome] for outcome in OUTCOMES]
        rows.append([name, outcomes.total(), *counts, f"{joined / outcomes.total():.2%}"])
    print_table(title, ["set", "size", *OUTCOMES, "ended as one memory"], rows)


def main() -> None:
    arguments = build_parser(__doc__)
    arguments.add_argument("--dsn", help="a database with pgmind installed (default: as pgmind.connect)")
    arguments.add_argument("--sentences", type=int, default=5_000, help="LongMemEval sentences to store")
    arguments.add_argument("--show", action="store_true", help="print each real text that joined another")
    options = arguments.parse_args()

    with pgmind.connect(options.dsn) as mind:
        pairs = load_labelled_pairs(options.data)
        _print_report(
            "Pairs, a space each", {name: count_pair_outcomes(mind, name, pairs[name]) for name in pairs}
        )
        texts = load_real_texts(options.data, options.sentences)
        _print_report(
            "Real texts, a space a set",
            {name: count_corpus_outcomes(mind, texts[name], show=options.show) for name in texts},
        )


if __name__ == "__main__":
    main()
