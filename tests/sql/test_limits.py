"""Input at a stated limit is taken, and input past it is refused by name before anything is embedded."""

import io
import json

import psycopg
import pytest
from psycopg.rows import namedtuple_row

import pgmind
from pgmind.importers import text_files
from tests.conftest import database
from tests.support.callers import SqlCaller

VECTOR = [1.0] + [0.0] * 383


def build_nested_object(levels):
    return {"a": build_nested_object(levels - 1)} if levels else 1


# Each entry: a builder of fields of a given size, the limit, and the expected error message.
ITEM_LIMITS = {
    "content": (lambda n: {"content": "x" * n}, 100_000, "content has 100,001 characters"),
    "source": (lambda n: {"source": "x" * n}, 2000, "source has 2,001 characters"),
    "thread": (lambda n: {"thread": "備" * n}, 400, "thread has 401 characters"),
    "speaker": (lambda n: {"speaker": "x" * n}, 200, "speaker has 201 characters"),
    "tags": (lambda n: {"tags": [str(tag) for tag in range(n)]}, 100, "101 tags"),
    "tag": (lambda n: {"tags": ["x" * n]}, 200, "a tag has 201 characters"),
    "metadata": (lambda n: {"metadata": {"a": "x" * (n - 9)}}, 1_000_000, "metadata has 1,000,001"),
    "depth": (lambda n: {"metadata": build_nested_object(n)}, 100, "nested more than 100 deep"),
    "number": (lambda n: {"metadata": {"a": [-(10**n)]}}, 308, "beyond 1.8e308"),
}
PAST_A_LIMIT = [
    *(
        pytest.param(build_fields(limit + 1), words, id=name)
        for name, (build_fields, limit, words) in ITEM_LIMITS.items()
    ),
    pytest.param({"supersedes": list(range(1001))}, "more than 1,000 memories", id="supersedes"),
    pytest.param({"embedding": [[1]] * 2001}, "more than 2,000 windows", id="windows"),
    pytest.param({"created_at": "10000-01-01"}, "created_at", id="year"),
]


@pytest.fixture(scope="module")
def failing_embedder_caller(postgres, bare_template):
    """A caller whose database raises a distinct error as soon as a call reaches the embedding step."""
    with (
        database(postgres, bare_template) as dsn,
        psycopg.connect(dsn, autocommit=True, row_factory=namedtuple_row) as conn,
    ):
        (signature,) = conn.execute(
            "select pg_get_function_arguments('pgmind._can_embed'::regproc)"
        ).fetchone()
        conn.execute(
            f"create or replace function pgmind._can_embed({signature}) returns boolean language plpgsql"
            " as $$ begin raise 'about to embed'; end $$"
        )
        yield SqlCaller(conn, "default")


def test_valid_input_reaches_the_embedding_step(failing_embedder_caller):
    for call in (
        lambda: failing_embedder_caller.store("Tea", "chat"),
        lambda: failing_embedder_caller.recall("tea"),
    ):
        with pytest.raises(psycopg.Error, match="about to embed"):
            call()


@pytest.mark.parametrize(("fields", "words"), PAST_A_LIMIT)
def test_an_item_past_a_limit_is_refused(failing_embedder_caller, mind, fields, words):
    good = {"content": "A good one", "source": "chat"}
    for caller in (failing_embedder_caller, mind):
        with pytest.raises(pgmind.Error, match=f"^item 2: .*{words}"):
            caller.store_many([good, good | fields])
    assert mind.recent() == []


@pytest.mark.parametrize("name", ITEM_LIMITS)
def test_an_item_at_a_limit_round_trips(mind, name):
    build_fields, limit, _ = ITEM_LIMITS[name]
    fields = {"content": "Tea", "source": "chat"} | build_fields(limit)
    memory = mind.get(mind.store(**fields, embedding=VECTOR).id)
    assert {field: getattr(memory, field) for field in fields} == fields


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("recall(repeat('x', 100001))", "query has 100,001"),
        ("why_not(repeat('x', 100001), 1)", "query has 100,001"),
        ("recall('x', top_k => 10001)", "top_k is 10001"),
        ("recent(top_k => 10001)", "top_k is 10001"),
        ("related(1, top_k => 10001)", "top_k is 10001"),
        ("recall('x', tags => array_fill('x'::text, '{101}'))", "101 tags"),
        ("store('x', 'chat', repeat('x', 201))", "space has 201"),
        ("register_agent(repeat('x', 201))", "name has 201"),
        ("link(1, 2, relation => repeat('x', 201))", "relation has 201"),
        ("register_model('acme/wide', 3073)", "3,072"),
        ("import(to_jsonb(array_fill(1, '{10001}')))", "10,000 records"),
        ("supply_embeddings(to_jsonb(array_fill(1, '{10001}')))", "10,000 items"),
    ],
)
def test_a_call_past_a_limit_is_refused(failing_embedder_caller, call, words):
    with pytest.raises(psycopg.Error, match=words) as refusal:
        failing_embedder_caller.conn.execute(f"select pgmind.{call}")
    assert refusal.value.sqlstate == "PM002"


def test_a_refusal_quotes_only_the_start_of_a_huge_argument(mind):
    with pytest.raises(pgmind.InvalidInput, match="there is no setting") as refusal:
        mind.configure("x" * 1_000_000, 1)
    assert len(refusal.value.message) <= 1000


def test_circular_metadata_is_refused(mind):
    loop = {}
    loop["again"] = loop
    with pytest.raises(pgmind.InvalidInput, match="nested more than 100 deep"):
        mind.store("Tea", "chat", metadata=loop)


@pytest.mark.parametrize(
    ("format", "text", "words"),
    [
        ("lines", "Tea\n" + "x" * 100_001, "line 2 is longer than 100,000"),
        ("json", '["Tea",\n"' + "x" * 300_000 + '"]', "line 2: a JSON value is longer than 100,000"),
        ("csv", f"content,{'x' * 401}\nTea,1", "a column's name is longer than 400"),
        (
            "json",
            json.dumps({"id": "x" * 401, "messages": [{"role": "user"}]}),
            "id or date is longer than 400",
        ),
    ],
    ids=["line", "value", "column", "conversation"],
)
def test_a_file_past_a_limit_stores_nothing(mind, monkeypatch, format, text, words):
    monkeypatch.setattr(text_files, "MAX_RECORD_LENGTH", 100_000)
    with pytest.raises(pgmind.Error, match=words):
        mind.import_file(io.BytesIO(text.encode()), format=format)
    assert mind.recent() == []
