"""Invariants of the parsers and importers on random input. PGMIND_FUZZ=50 runs 50 times as many examples."""

import io
import json
import os
import random
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import pgmind
from pgmind.importers.options import Options
from pgmind.importers.reading import fill_spool
from pgmind.importers.spool import Spool

DEPTH = int(os.environ.get("PGMIND_FUZZ", "1"))

WORDS = """Ann Bob the a an is are was not no now by to from in on at of and or with instead moved works
    uses timeout who which because 1 0 30 3pm 9:30 5% $5 1,000 2024 31st 2/30 2024-02-29 1e9 may May Monday
    weekend last next ago week days years since until between will what's do have I'm A. getUser ERR_X
    src/a.py C++ x=1 -- ... ? ! , ' " ( \\ % _ \x01 é e\u0301 ß İ 备份 バ 😀 \ufdfa \u202e""".split()  # noqa: SIM905

VIOLATIONS = """
    select a, b
    from unnest(%s::text[], %s::text[]) as pairs (a, b), pgmind._compare_texts(a, b) as verdict,
        pgmind._parse_time_window(a, '2024-02-29 23:59Z', 'Pacific/Apia') as time,
        pgmind._extract_mentioned_days(b, '2024-02-29') as days
    where verdict is null or (verdict = 'more') <> (pgmind._compare_texts(b, a) = 'less')
        or time.topic is null or isempty(time.during) or isempty(days)
        or exists (
            select from pgmind._extract_terms(a, pgmind._get_stemmer('english'))
            where (length(term) between 1 and 64 and term not like '@%%') is not true
        )
        or exists (
            select from pgmind._select_indexed_names(a, null) where length(name) between 1 and 400 is not true
        )
"""


def find_violations(db, pairs):
    return db.execute(VIOLATIONS, [list(side) for side in zip(*pairs, strict=True)]).fetchall()


@pytest.mark.parametrize("seed", range(DEPTH))
def test_random_sentences_satisfy_the_parser_invariants(db, seed):
    pick = random.Random(seed)

    def run():
        words = pick.choices(WORDS, k=pick.randint(0, 4))
        return "".join(word + pick.choice([*"        -/.", "", ", "]) for word in words)

    edits = [(run(), run(), run(), run()) for _ in range(500)]
    assert (
        find_violations(db, [(head + old + tail, head + new + tail) for head, old, new, tail in edits]) == []
    )


SENTENCES = st.lists(st.sampled_from(WORDS), min_size=1, max_size=8).map(" ".join)


def extract_terms(db, text):
    query = "select term, occurrences from pgmind._extract_terms(%s, pgmind._get_stemmer('english'))"
    return Counter(dict(db.execute(query, [text]).fetchall()))


def parse_window(db, text):
    query = "select * from pgmind._parse_time_window(%s, '2024-02-29 12:00Z', 'UTC')"
    return db.execute(query, [text]).fetchone()


@settings(max_examples=100 * DEPTH)
@given(SENTENCES, SENTENCES)
def test_terms_of_concatenated_texts_are_the_sum_of_their_terms(db, first, second):
    assert extract_terms(db, f"{first} {second}") == extract_terms(db, first) + extract_terms(db, second)


@settings(max_examples=100 * DEPTH)
@given(SENTENCES, st.sampled_from(["  ", "\t", "\n", "\u00a0"]))
def test_window_is_independent_of_whitespace(db, text, whitespace):
    assert parse_window(db, text.replace(" ", whitespace)).during == parse_window(db, text).during


@settings(max_examples=100 * DEPTH)
@given(SENTENCES)
def test_explicit_date_is_found_after_any_text_without_a_time(db, text):
    assume(parse_window(db, f"{text} then.").during is None)
    window, topic = parse_window(db, f"{text} then. Notes 2023-05-08")
    assert (window.lower, window.upper) == (
        datetime(2023, 5, 8, tzinfo=UTC),
        datetime(2023, 5, 9, tzinfo=UTC),
    )
    assert topic.endswith("Notes")


@settings(max_examples=20 * DEPTH)
@given(SENTENCES)
def test_any_sentence_is_stored_verbatim_recalled_and_deduplicated(mind, space, text):
    mind.forget_space(space)
    content, vector = f"zebra {text} end", [1.0] * 384
    stored = mind.store(content, "fuzz", embedding=vector)
    assert [hit.content for hit in mind.recall("zebra", embedding=vector)] == [content]
    assert mind.store(content, "fuzz", embedding=vector).id == stored.id


TEXT = st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=20) | st.sampled_from(WORDS)


@settings(max_examples=20 * DEPTH)
@given(TEXT, TEXT, st.sampled_from([1, 2, 60]))
def test_repeated_text_satisfies_the_parser_invariants(db, piece, ending, times):
    assert find_violations(db, [(piece * times, piece * times + ending)]) == []


@pytest.mark.parametrize("piece", ["aB", "1-", "\u0301\u0316", "A of "], ids=ascii)
def test_the_longest_repetitive_text_is_stored_and_found(mind, piece):
    text, vector = ("Zoë " + piece * 50_000)[:100_000], [1.0] * 384
    stored = mind.store(text, "fuzz", embedding=vector)
    assert [hit.id for hit in mind.recall("zoe", embedding=vector)] == [stored.id]


def test_long_text_has_the_terms_of_its_words(db):
    assert extract_terms(db, "cafe\u0301 Łódź " * 333) == {"cafe": 333, "lodz": 333}


FILES = [
    ("csv", 'content,tags,importance,created_at,metadata\n"Tea, hot","a,b",0.5,25/03/2026 10:00 +02:00,{}\n'),
    ("lines", "# Shop\n- [x] Tea is free\n---\n2) Rye\n"),
    ("markdown", "---\na: b\n---\n# Shop\n- [x] Tea\n  - is free\n\n|a|b|\n|-|-|\n|1|2|\n\n```\ncode\n```\n"),
    ("json", '[{"messages": [{"role": "user", "content": [{"text": "Hi"}], "timestamp": 1772400000}]}, "x"]'),
    ("pgmind", '{"type": "pgmind", "format": 1}\n{"type": "memory", "id": 1}\n{"type": "end"}\n'),
    ("compartment", (Path(__file__).parents[1] / "support/fixtures/compartment.jsonl").read_text()[:1000]),
]
JUNK = st.text('\0\n\r",;:|`#[]{}\\ /-09e\u2028', max_size=4) | st.sampled_from(["null", "NaN", "\\ud800"])


def spool_file(file, format):
    """Returns the entries that were read, and checks that every error is a short pgmind.Error or problem."""
    with closing(Spool(Options(format), "model")) as spool:
        try:
            fill_spool(spool, io.BytesIO(file.encode()) if isinstance(file, str) else file)
        except pgmind.Error as error:
            messages, entries = [error.message], []
        else:
            entries = [entry for chunk in spool.read_chunks() for entry in chunk]
            messages = [entry.text for entry in entries if entry.kind == "problem"]
    assert all(0 < len(message) < 500 for message in messages)
    assert all(isinstance(json.loads(entry.text), dict) for entry in entries if entry.kind != "problem")
    return entries


@settings(max_examples=200 * DEPTH)
@given(st.sampled_from(FILES), st.lists(st.tuples(st.integers(0, 999), st.integers(0, 8), JUNK), max_size=3))
def test_a_damaged_file_gives_records_or_a_clear_error(sample, edits):
    format, text = sample
    for at, cut, junk in edits:
        at %= len(text)
        text = text[:at] + junk + text[at + cut :]
    entries = spool_file(text, format)
    assert entries or edits
    assert all(entry.location for entry in entries)


@settings(max_examples=100 * DEPTH)
@given(st.integers(0, 40), st.integers(0, 8), JUNK)
def test_damaged_json_line_does_not_affect_the_other_lines(index, cut_length, junk):
    before, line, after = (json.dumps({"content": content}) for content in ("Tea", "Rye is free", "Oats"))
    damaged = line[:index] + junk + line[index + cut_length :]
    entries = spool_file(f"{before}\n{before}\n{damaged}\n{after}\n", "json")
    contents = [entry.content for entry in entries if entry.kind != "problem"]
    assert not entries or (contents[:2], contents[-1]) == (["Tea", "Tea"], "Oats")


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("markdown", "`" * 100_000 + "a`"),
        ("markdown", "# " + "h" * 100_000 + "\n" + "- a\n" * 500),
        ("markdown", "|" + "h" * 50_000 + "|h" * 25_000 + "|\n|--|\n" + "|b\n" * 500),
        ("csv", 'content\n"' + "a\n" * 50_000),
        ("json", "[" * 100_000),
        ("json", "1" * 100_000),
    ],
    ids=lambda value: repr(value[:8]),
)
def test_output_size_is_linear_in_a_repetitive_file(format, text):
    assert sum(len(entry.text) for entry in spool_file(text, format)) < 5 * len(text)


SCALARS = st.one_of(
    st.sampled_from([None, True, 0, 1, -1, 0.5, 1e300, 2**63, "", " ", "x", "x" * 3000, "user", "private"]),
    st.sampled_from(["2026-02-30", "0001-01-01", "9999-12-31T23:59-12:00", "[1]", "infinity", "NaN"]),
)
VALUES = SCALARS | st.lists(SCALARS | st.just([]), max_size=2) | st.fixed_dictionaries({"text": SCALARS})
MEMORY = {"id": 1, "content": "Tea is free", "source": "chat", "created_at": "2026-03-01T10:00Z"}


def build_case(format, given, others=""):
    fields = given | dict.fromkeys(others.split())
    return pytest.param(format, fields, id=given.get("type", format))


RECORDS = [
    build_case("json", MEMORY, "tags importance metadata private space expires thread"),
    build_case("json", {"role": "user", "content": "Hi"}, "name timestamp message messages"),
    build_case(
        "compartment",
        {"text": "Tea [chat, 2026-03-01]", "created": 1772400000},
        "id source discovered expires affirmed tags superseded_by importance",
    ),
    build_case(
        "pgmind",
        {"type": "memory"} | MEMORY,
        "author_id tags_origin tags_added held_since replaced_at pinned recalls embedding",
    ),
    build_case("pgmind", {"type": "restatement"} | MEMORY | {"id": 8}, "discovered_on metadata author_id"),
    build_case("pgmind", {"type": "agent", "id": 1, "name": "ann"}, "can_read created_at revoked_at"),
    build_case("pgmind", {"type": "version", "id": 8, "replaced_by": 9}, "first_id replaced_at"),
    build_case("pgmind", {"type": "link", "id": 8, "other_id": 9}, "relation weight"),
    build_case("pgmind", {"type": "active_day", "day": "2026-03-01"}),
]


def mutate_record(record):
    return st.dictionaries(st.sampled_from(list(record)), VALUES, min_size=1, max_size=2).map(record.__or__)


@pytest.mark.parametrize(("format", "record"), RECORDS)
@settings(max_examples=2 * DEPTH + 1)
@given(st.data())
def test_a_record_with_any_values_is_imported_or_rejected(mind, format, record, data):
    records = data.draw(st.lists(mutate_record(record), min_size=6, max_size=6))
    if format == "pgmind":
        known = [MEMORY | {"type": "memory", "id": id, "content": f"Fact {id}"} for id in (8, 9)]
        records = [{"type": "pgmind", "format": 1}, *known, *records, {"type": "end"}]
    file, problems = io.BytesIO("\n".join(map(json.dumps, records)).encode()), []
    try:
        imported = mind.import_file(file, format=format, on_problem=problems.append)
        assert imported.rejected == len(problems)
    except pgmind.InvalidInput as error:
        problems.append(error.message if error.hint else None)  # the whole file, so it must say what to do
    assert all(problems)
    assert all(memory.content for memory in mind.recent(dormant=True))


@settings(max_examples=30 * DEPTH)
@given(st.lists(SCALARS.filter(lambda v: v != 2**63) | st.binary(max_size=2), min_size=9, max_size=9))
def test_a_yourmemory_store_with_any_values_gives_records_or_a_clear_error(tmp_path, row):
    path = tmp_path / "memories.db"
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path, isolation_level=None)) as store:
        store.executescript(
            "pragma synchronous = off;"
            "create table memory_history (id, memory_id, old_content, superseded_at);"
            "create table memories (id, user_id, content, recall_count, created_at, agent_id, context_paths)"
        )
        store.execute("insert into memories values (?, ?, ?, ?, ?, ?, ?)", row[:7])
        store.execute("insert into memory_history values (1, ?, ?, ?)", [row[0], *row[7:]])
    spool_file(path, "yourmemory")
