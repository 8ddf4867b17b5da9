"""Public evaluation sets, read into one shape. Gold labels are kept apart from what is stored."""

import json
import lzma
import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Document:
    """A text to store. `labels` are the gold ids that it stands for, and are never stored."""

    content: str
    labels: frozenset[str] = frozenset()
    created_at: datetime | None = None
    thread: str | None = None
    speaker: str | None = None


@dataclass(frozen=True)
class Question:
    text: str
    gold: frozenset[str]
    kind: str
    asked_at: datetime | None = None


@dataclass(frozen=True)
class Corpus:
    """What goes into one space, and what is asked of it."""

    name: str
    documents: list[Document]
    questions: list[Question]

    def build_labeller(self) -> Callable[[str, str | None, datetime | None], frozenset[str]]:
        """Finds a recalled memory's labels from its content, thread and date.

        A fact is known by its text alone; a message also by where and when it was said.
        """

        def key(content: str, thread: str | None, created_at: datetime | None) -> object:
            return content.strip(), thread, thread and created_at

        labels: dict[object, frozenset[str]] = defaultdict(frozenset)
        for document in self.documents:
            labels[key(document.content, document.thread, document.created_at)] |= document.labels
        known = dict(labels)
        return lambda *memory: known[key(*memory)]


@dataclass(frozen=True)
class Sentences:
    """Distinct real sentences, and real questions that are not among them."""

    memories: list[str]
    queries: list[str]


def _find_files(data: Path, *patterns: str) -> list[Path]:
    """The files that match the first pattern to match any."""
    for pattern in patterns:
        if found := sorted(data.glob(pattern)):
            return found
    raise SystemExit(f"{data} holds none of: {', '.join(patterns)}")


def _read_records(path: Path) -> list[Json]:
    """The objects in a .json or .jsonl file, which may be xz-compressed."""
    raw = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    if ".jsonl" in path.suffixes:
        return [json.loads(line) for line in raw.splitlines()]
    parsed = json.loads(raw)
    return parsed if isinstance(parsed, list) else [parsed]


LOCOMO_KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


def _parse_turn_ids(evidence: object) -> frozenset[str]:
    """Evidence is an id, a list of ids, or several ids in one string."""
    return frozenset(re.findall(r"D\d+:\d+", str(evidence)))


def _read_locomo_sessions(sample: Json) -> Iterator[tuple[str, datetime, list[Json]]]:
    conversation = sample.get("conversation", sample)
    for name, turns in conversation.items():
        if re.fullmatch(r"session_\d+", name):
            start = datetime.strptime(conversation[f"{name}_date_time"], "%I:%M %p on %d %B, %Y")
            yield name, start.replace(tzinfo=UTC), turns


def _read_locomo_turns(sample: Json) -> Iterator[Document]:
    for session, start, turns in _read_locomo_sessions(sample):
        for position, turn in enumerate(turns):
            photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            content = f"{turn['speaker']}: {turn['text']}{photo}"
            said_at = start + timedelta(seconds=position)
            yield Document(content, frozenset([turn["dia_id"]]), said_at, session, turn["speaker"])


def _read_locomo_observations(sample: Json) -> Iterator[Document]:
    for session, start, _ in _read_locomo_sessions(sample):
        by_speaker = sample.get("observation", sample).get(f"{session}_observation", {})
        facts = [fact for facts in by_speaker.values() for fact in facts]
        for position, (content, *evidence) in enumerate(facts):
            yield Document(content, _parse_turn_ids(evidence), start + timedelta(seconds=position))


def load_locomo(data: Path, *, observations: bool = False) -> list[Corpus]:
    """A corpus a conversation: its turns, or the facts that the authors drew from them.

    A question is kept if some document stands for its evidence, and only such evidence counts.
    """
    corpora = []
    for path in _find_files(data, "locomo/*.json", "locomo10.json"):
        for sample in _read_records(path):
            documents = list(
                _read_locomo_observations(sample) if observations else _read_locomo_turns(sample)
            )
            known = {label for document in documents for label in document.labels}
            last_turn = max(turn.created_at for turn in _read_locomo_turns(sample) if turn.created_at)
            questions = [
                Question(qa["question"], gold, LOCOMO_KINDS[qa["category"]], last_turn + timedelta(days=1))
                for qa in sample["qa"]
                if qa["category"] in LOCOMO_KINDS and (gold := _parse_turn_ids(qa["evidence"]) & known)
            ]
            corpora.append(Corpus(sample.get("sample_id", path.stem), documents, questions))
    return corpora


def _read_longmemeval_records(data: Path) -> list[Json]:
    return _read_records(_find_files(data, "longmemeval_s*.json*")[0])


def _parse_longmemeval_date(text: str) -> datetime:
    day, _weekday, time = text.split()
    return datetime.strptime(f"{day} {time}", "%Y/%m/%d %H:%M").replace(tzinfo=UTC)


def _list_user_turns(session: list[Json]) -> list[str]:
    return [turn["content"] for turn in session if turn["role"] == "user" and turn["content"].strip()]


def load_longmemeval(data: Path) -> list[Corpus]:
    """A corpus a question, of user turns, without the abstention questions."""
    corpora: list[Corpus] = []
    for record in _read_longmemeval_records(data):
        if record["question_id"].endswith("_abs"):
            continue
        sessions = zip(
            record["haystack_session_ids"], record["haystack_dates"], record["haystack_sessions"], strict=True
        )
        # The thread is the session's position, as its id gives the answer away.
        documents = [
            Document(
                text,
                frozenset([label]),
                _parse_longmemeval_date(date) + timedelta(seconds=turn),
                str(position),
            )
            for position, (label, date, session) in enumerate(sessions)
            for turn, text in enumerate(_list_user_turns(session))
        ]
        question = Question(
            record["question"],
            frozenset(record["answer_session_ids"]),
            record["question_type"],
            _parse_longmemeval_date(record["question_date"]),
        )
        corpora.append(Corpus(str(len(corpora)), documents, [question]))
    return corpora


def _read_hotpotqa_records(data: Path) -> list[Json]:
    return _read_records(_find_files(data, "hotpotqa.jsonl*", "hotpot_dev_distractor*.json*")[0])


def load_hotpotqa(data: Path) -> list[Corpus]:
    """One corpus that holds every question's paragraphs."""
    records = _read_hotpotqa_records(data)
    paragraphs = {title: "".join(text) for record in records for title, text in record["context"]}
    documents = [Document(f"{title}: {text}", frozenset([title])) for title, text in paragraphs.items()]
    questions = [
        Question(r["question"], frozenset(title for title, _ in r["supporting_facts"]), r["type"])
        for r in records
    ]
    return [Corpus("all", documents, questions)]


def load_sentences(data: Path) -> Sentences:
    """LongMemEval's user turns as sentences, in a fixed random order, and its questions."""
    records = _read_longmemeval_records(data)
    queries = list(dict.fromkeys(record["question"] for record in records))
    turns = (
        turn for r in records for session in r["haystack_sessions"] for turn in _list_user_turns(session)
    )
    pieces = (" ".join(piece.split()) for turn in turns for piece in re.split(r"(?<=[.!?;:])\s+|\n", turn))
    return _shuffle_sentences(pieces, queries)


def load_encyclopedia_sentences(data: Path) -> Sentences:
    """The sentences of HotpotQA's paragraphs, in a fixed random order, and its questions."""
    records = _read_hotpotqa_records(data)
    pieces = (" ".join(piece.split()) for r in records for _, text in r["context"] for piece in text)
    return _shuffle_sentences(pieces, [record["question"] for record in records])


def _shuffle_sentences(pieces: Iterable[str], queries: list[str]) -> Sentences:
    memories = sorted({piece for piece in pieces if 12 <= len(piece) <= 400} - set(queries))
    random.Random(0).shuffle(memories)
    return Sentences(memories, queries)
