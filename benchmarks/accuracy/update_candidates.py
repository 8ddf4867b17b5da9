"""How many true updates reach the update classifier, and how many pairs it is given for each memory."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pgmind
from benchmarks.datasets import public
from benchmarks.datasets.public import Document
from benchmarks.support import database
from benchmarks.support.common import build_parser, print_table

SPACE = "benchmark/update-candidates"


@dataclass(frozen=True)
class Sample:
    """The memories of one space, and its true (predecessor, successor) pairs by content."""

    documents: list[Document]
    updates: set[tuple[str, str]]


def load_changing_facts(data: Path) -> Iterator[Sample]:
    for path in sorted(data.glob("changing_facts/*.json")):
        facts = json.loads(path.read_bytes())["facts"]
        contents = {fact["key"]: fact["content"] for fact in facts}
        yield Sample(
            [
                Document(fact["content"], created_at=datetime.fromisoformat(fact["created_at"]))
                for fact in facts
            ],
            {(contents[key], fact["content"]) for fact in facts for key in fact["supersedes"]},
        )


def load_corrected_chats(data: Path) -> Iterator[Sample]:
    """LongMemEval's knowledge updates. The first and the last turn that hold the answer are the pair."""
    records = {record["question"]: record for record in public._read_longmemeval_records(data)}
    for corpus in public.load_longmemeval(data):
        record = records[corpus.questions[0].text]
        if record["question_type"] == "knowledge-update":
            sessions = sorted(
                zip(record["haystack_dates"], record["haystack_sessions"], strict=True), key=lambda s: s[0]
            )
            turns = [turn for _, session in sessions for turn in session if turn["role"] == "user"]
            evidence = [turn["content"] for turn in turns if turn.get("has_answer")]
            yield Sample(corpus.documents, {(evidence[0], evidence[-1])} if len(evidence) > 1 else set())


def list_candidate_pairs(mind: pgmind.Mind) -> list[tuple[str, str]]:
    """Acts as a client's classifier that rejects every pair."""
    pairs: list[tuple[str, str]] = []
    while True:
        tasks = mind.sql("select * from pgmind.maintain(%s, wait => true)", [SPACE])
        if errors := [task for task in tasks if "error" in task["detail"]]:
            raise SystemExit(f"maintain failed: {errors}")
        rows = mind.sql("select *, 0 as probability from pgmind.list_unclassified_pairs(%s)", [SPACE])
        if not rows and not any(task["detail"].get("more") for task in tasks):
            return pairs
        pairs += [(row["predecessor_content"], row["successor_content"]) for row in rows]
        mind.sql("select pgmind.supply_classifications(%s, %s)", [json.dumps(rows), SPACE])


def main() -> None:
    parser = build_parser(__doc__)
    database.add_options(parser)
    options = parser.parse_args()
    data = options.data
    sentences = public.load_sentences(data).memories[:2000]
    sets = {
        "changing facts": list(load_changing_facts(data)),
        "LongMemEval, knowledge updates": list(load_corrected_chats(data)),
        "LoCoMo": [Sample(corpus.documents, set()) for corpus in public.load_locomo(data)],
        "HotpotQA paragraphs": [Sample(corpus.documents, set()) for corpus in public.load_hotpotqa(data)],
        "unrelated sentences": [Sample([Document(sentence) for sentence in sentences], set())],
    }
    rows = []
    with database.connect(options, "-update-candidates") as db:
        if db.mind.status()["updates"]["classifier"] == "database":
            raise SystemExit("This benchmark needs a database in which no classifier is registered.")
        for name, samples in sets.items():
            pair_count = found_count = 0
            for sample in samples:
                db.mind.forget_space(SPACE)
                db.load(SPACE, sample.documents)
                pairs = list_candidate_pairs(db.mind)
                replaced = db.mind.sql(
                    "select content from pgmind.memories where space = %s and state = 'replaced'", [SPACE]
                )
                hidden = {row["content"] for row in replaced}
                pair_count += len(pairs)
                found_count += sum(pair in pairs or pair[0] in hidden for pair in sample.updates)
            memory_count = sum(len(sample.documents) for sample in samples)
            update_count = sum(len(sample.updates) for sample in samples)
            rows.append((name, memory_count, f"{pair_count / memory_count:.2f}", update_count, found_count))
    header = ("set", "memories", "pairs a memory", "true updates", "selected, or replaced by a rule")
    print_table("Update candidates", header, rows)


if __name__ == "__main__":
    main()
