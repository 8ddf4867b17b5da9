"""The indexes of metadata_path and exclude_tags list every match, and few other memories."""

import json
import random

import psycopg
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import pgmind
from tests.conftest import database

LONG_PREFIX = "p" * 31
KEYS = ["a", "b", 'c" && (']
NUMBERS = [
    "-1e308",
    "-1.5",
    "-1e-30",
    "0",
    "1e-30",
    "2e-30",
    "1",
    "1.0",
    "1.99999999999999999999999",
    "2",
    "5",
]
STRINGS = ["", "1", "a", "ab", "b", "B", "é", "😀", '") || (\\', "\n"]
STRINGS += [LONG_PREFIX + suffix for suffix in ("", "a", "aa", "ab", "é", "b")]
DATES = [
    "2025-12-01",
    "2026-01-05",
    "2026-1-5",
    " 2026-01-09",
    "2026-01-06T23:00:00",
    "12026-01-01",
    "0026-01-01",
]
SCALARS = [*NUMBERS, *map(json.dumps, STRINGS + DATES), "true", "false", "null"]
MEMORY_COUNT = 300

ACCESSOR_STEPS = st.sampled_from([*(f".{json.dumps(key)}" for key in KEYS), "[*]", "[0]", "[last]"])
COMPARISONS = st.sampled_from(["==", "!=", "<", "<=", ">", ">="])


@st.composite
def draw_predicate(draw, roots, depth):
    """Draws a predicate whose accessors start with one of `roots`."""
    accessors = st.builds(
        lambda root, steps: root + "".join(steps),
        st.sampled_from(roots),
        st.lists(ACCESSOR_STEPS, max_size=2),
    )
    literals = st.sampled_from(SCALARS)
    predicates = [
        st.builds("{} {} {}".format, accessors, COMPARISONS, literals),
        st.builds("{} {} {}".format, literals, COMPARISONS, accessors),
        st.builds(
            "{0} {1} {2} && {0} {3} {4}".format, accessors, COMPARISONS, literals, COMPARISONS, literals
        ),
        st.builds("{}.double() {} {}".format, accessors, COMPARISONS, st.sampled_from(NUMBERS)),
        st.builds('{}.datetime() {} "{}".datetime()'.format, accessors, COMPARISONS, st.sampled_from(DATES)),
        st.builds("{} starts with {}".format, accessors, st.sampled_from(STRINGS).map(json.dumps)),
        st.builds('{} like_regex "^a"'.format, accessors),
        st.builds("({0} + 1) * 2 > ({0} - 1)".format, accessors),
        st.builds("exists({})".format, accessors),
    ]
    if depth == 0:
        return draw(st.one_of(predicates))
    operands = draw_predicate(roots, depth - 1)
    conditions = draw_predicate(["@", "@", "$.a"], depth - 1)
    return draw(
        st.one_of(
            st.one_of(predicates),
            st.builds("({}) {} ({})".format, operands, st.sampled_from(["&&", "||"]), operands),
            st.builds("{} && {} || {}".format, operands, operands, operands),
            st.builds("!({})".format, operands),
            st.builds("({}) is unknown".format, operands),
            st.builds("exists({} ? ({}))".format, accessors, conditions),
            st.builds("exists({} ? ({}).a ? ({}))".format, accessors, conditions, conditions),
        )
    )


def generate_json(generator, kind, depth):
    """Returns JSON text, which keeps digits that a float would lose."""

    def generate_child():
        kinds = ["scalar"] * 3 + (["array", "object"] if depth else [])
        return generate_json(generator, generator.choice(kinds), depth - 1)

    if kind == "array":
        return f"[{', '.join(generate_child() for _ in range(generator.randrange(4)))}]"
    if kind == "object":
        members = (f"{json.dumps(key)}: {generate_child()}" for key in KEYS if generator.random() < 0.8)
        return f"{{{', '.join(members)}}}"
    return generator.choice(SCALARS)


def store_documents(connection, space, documents):
    items = ", ".join(
        f'{{"content": "Note{index}", "source": "chat", "metadata": {document}}}'
        for index, document in enumerate(documents)
    )
    connection.execute("select from pgmind.store_many(%s::jsonb, space => %s)", [f"[{items}]", space])


def list_candidates(connection, space, predicate):
    query = "select pgmind._list_metadata_path_matches(%s, %s::jsonpath, 100000)"
    return connection.execute(query, [space, predicate]).fetchone()[0]


def scan_matches(connection, space, predicate):
    query = "select id from pgmind._memory where space = %s and metadata @@ %s::jsonpath"
    return {row[0] for row in connection.execute(query, [space, predicate])}


@pytest.fixture(scope="module")
def connection(postgres, bare_template):
    with database(postgres, bare_template) as dsn, psycopg.connect(dsn, autocommit=True) as connection:
        generator = random.Random(16)
        documents = [generate_json(generator, "object", 2) for _ in range(MEMORY_COUNT)]
        store_documents(connection, "random", [*documents, json.dumps({"a": [*range(200)]})])
        regular_documents = (
            {"n": n, "day": f"2026-{n % 12 + 1:02}-15", "is_open": n == 7, "list": [n, n + 1000]}
            | ({"ticket": {"name": f"t{n}"}} if n < 20 else {})
            for n in range(120)
        )
        store_documents(connection, "regular", map(json.dumps, regular_documents))
        yield connection


@settings(max_examples=200)
@given(st.sampled_from(["", "strict "]), draw_predicate(["$.a", "$.b", "$"], 2))
@example("", "$.a > 1 && $.a < 2")
@example("", "$.a == 150")
def test_the_index_lists_every_memory_that_a_scan_matches(connection, mode, predicate):
    candidate_ids = list_candidates(connection, "random", mode + predicate)
    assert candidate_ids is None or scan_matches(connection, "random", mode + predicate) <= set(candidate_ids)


@pytest.mark.parametrize(
    "predicate",
    [
        "$.n >= 3 && $.n < 5",
        "strict 117 < $.n",
        "$.n < 2 || $.n > 118 || $.is_open == true",
        '$.n >= 10 && $.day > "2000" && $.n <= 12',
        "$.is_open != false",
        "$.list[*] > 1115",
        "$.n.double() <= 2.5",
        '$.day >= "2026-03" && $.day < "2026-04"',
        '$.day.datetime() > "2026-12-01".datetime()',
        '$.ticket.name starts with "t1"',
        "exists($.ticket)",
        "exists($ ? (@.n > 4 && @.n < 8))",
        "$.n < 3 && !($.n == 200)",
    ],
)
def test_the_index_lists_only_the_matches_of_a_common_predicate(connection, predicate):
    expected_ids = scan_matches(connection, "regular", predicate)
    assert expected_ids
    assert set(list_candidates(connection, "regular", predicate)) == expected_ids


def test_time_zone_offsets_do_not_hide_a_date(connection):
    store_documents(connection, "zones", ['{"at": "2026-01-04T23:00:00-12:00"}'])
    predicate = '$.at.datetime() > "2026-01-06T00:30:00+14:00".datetime()'
    assert len(scan_matches(connection, "zones", predicate)) == 1
    assert set(list_candidates(connection, "zones", predicate)) == scan_matches(
        connection, "zones", predicate
    )


def list_contents(mind, **filters):
    return sorted(memory.content for memory in mind.list_memories(**filters))


def count_indexed_values(mind):
    query = "select count(*) from pgmind._metadata_value where space = %s"
    return mind.sql(query, [mind.space])[0]["count"]


def test_the_index_follows_updates_restatements_and_deletion(mind):
    stored = mind.store("The invoice is late", source="chat")
    assert count_indexed_values(mind) == 0
    mind.store("The invoice is late", source="chat", metadata={"priority": 1})
    assert list_contents(mind, metadata_path="$.priority < 2") == ["The invoice is late"]
    mind.update_memory(stored.id, metadata={"priority": 4})
    assert list_contents(mind, metadata_path="$.priority > 3") == ["The invoice is late"]
    assert mind.check(space=mind.space) == []
    mind.forget(stored.id)
    assert count_indexed_values(mind) == 0


@pytest.mark.parametrize(
    ("time_zone", "expected"),
    [("Asia/Tokyo", ["Note0"]), ("+09:00", ["Note0"]), ("JST", ["Note0"]), ("UTC", ["Note0", "Note1"])],
)
def test_a_date_without_an_offset_is_in_the_time_zone_of_the_space(mind, time_zone, expected):
    mind.configure("time_zone", time_zone, space=mind.space)
    for index, due in enumerate(["2026-02-28T14:00:00+00:00", "2026-02-28T16:00:00+00:00", "2026-03-01"]):
        mind.store(f"Note{index}", source="chat", metadata={"due": due})
    predicate = '$.due.datetime() < "2026-03-01".datetime()'
    assert list_contents(mind, metadata_path=predicate) == expected
    assert sorted(hit.content for hit in mind.recall("note", top_k=5, metadata_path=predicate)) == expected


def test_check_finds_and_repairs_a_missing_value(mind):
    mind.store("The invoice is late", source="chat", metadata={"priority": 1})
    mind.sql("delete from pgmind._metadata_value where space = %s", [mind.space])
    assert [problem.part for problem in mind.check(space=mind.space, repair=True)] == ["metadata"]
    assert list_contents(mind, metadata_path="$.priority < 2") == ["The invoice is late"]


def test_exclude_tags_lists_untagged_and_retagged_memories_from_its_index(bare_dsn):
    with pgmind.connect(bare_dsn) as mind:
        tag_sets = [["spam"], ["spam", "old"]] * 100 + [[], ["old"]]
        stored = mind.store_many(
            {"content": f"Note{index}", "source": "chat", "tags": tags} for index, tags in enumerate(tag_sets)
        )
        mind.update_memory(stored[0].id, tags=["kept"])
        (row,) = mind.sql("select pgmind._list_unexcluded_tag_sets('default', '{spam}', 64) as ids")
        assert sorted(row["ids"]) == [stored[0].id, stored[200].id, stored[201].id]
        assert list_contents(mind, exclude_tags=["spam"]) == ["Note0", "Note200", "Note201"]
