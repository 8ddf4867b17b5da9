"""Importing a file or directory again, after it has changed."""

import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.importing import format_json_lines

SOAP, SFTP = (
    "Orders are exported through the SOAP gateway",
    "Orders are exported as CSV files to the SFTP drop",
)


def list_contents(mind, state="live"):
    query = "select content from pgmind.memories where space = %s and state = %s"
    return sorted(row["content"] for row in mind.sql(query, [mind.space, state]))


def import_text(mind, path, text, **options):
    path.write_text(text)
    return mind.import_file(path, **options)


def import_chats(mind, *chats):
    conversations = [{"messages": [{"role": "user", "content": text} for text in chat]} for chat in chats]
    return mind.import_file(io.BytesIO(json.dumps(conversations).encode()))


def list_threads(mind):
    query = (
        "select array_agg(content order by id) as texts from pgmind.memories where space = %s group by thread"
    )
    return sorted(row["texts"] for row in mind.sql(query, [mind.space]))


@pytest.mark.parametrize("name", ["notes.md", "notes.txt", "2026-03-09.md"])
def test_edited_line_supersedes_its_old_text_and_can_be_reverted(mind, tmp_path, name):
    import_text(mind, tmp_path / name, f"- {SOAP}\n")
    (old,) = mind.recent()
    assert import_text(mind, tmp_path / name, f"- {SFTP}\n").replaced == 1
    (new,) = mind.recent()
    assert (new.content, mind.get(old.id).replaced_by) == (SFTP, new.id)
    import_text(mind, tmp_path / name, f"- {SOAP}\n")
    assert (list_contents(mind), list_contents(mind, "replaced")) == ([SOAP], sorted([SOAP, SFTP]))
    assert mind.import_file(tmp_path / name).known == 1


@pytest.mark.parametrize("name", ["notes.md", "2026-03-09.md"])
@settings(max_examples=4)
@given(st.lists(st.lists(st.integers(0, 4), unique=True), min_size=3, max_size=4))
def test_live_memories_equal_the_last_version_of_a_document(mind, tmp_path, name, versions):
    facts = [SOAP, SFTP, "Otters hold hands", "Tea is free", "The kiln needs a new lid"]
    for indexes in versions:
        import_text(mind, tmp_path / name, "".join(f"- {facts[index]}\n" for index in indexes))
        assert list_contents(mind) == sorted(facts[index] for index in indexes)


@pytest.mark.parametrize("name", ["notes.md", "2026-03-09.md"])
@pytest.mark.parametrize("addition", ["", "- Tea is free\n"])
def test_shortened_line_is_not_folded_into_its_old_text(mind, tmp_path, name, addition):
    import_text(mind, tmp_path / name, "- Ann works at Acme in Berlin\n")
    import_text(mind, tmp_path / name, f"- Ann works at Acme\n{addition}")
    assert list_contents(mind)[0] == "Ann works at Acme"


def test_removed_line_stays_live_while_another_source_states_it(mind, tmp_path):
    mind.store("Tea is free", "chat")
    for name in ("a.md", "b.md"):
        import_text(mind, tmp_path / name, f"- Tea is free\n- {SOAP}\n")
    assert import_text(mind, tmp_path / "a.md", "").removed == 0
    assert list_contents(mind) == [SOAP, "Tea is free"]
    assert import_text(mind, tmp_path / "b.md", "").removed == 1
    assert list_contents(mind) == ["Tea is free"]


def test_stream_only_adds(mind):
    for text in (SOAP, SFTP):
        mind.import_file(io.BytesIO(text.encode()), format="markdown")
    assert list_contents(mind) == [SFTP, SOAP]


def test_headings_keep_subjects_apart(mind, tmp_path):
    text = "## Ravi\n- Is vegetarian\n- The desk is 4\n## Sofia\n- Is not vegetarian\n- The desk is 5\n"
    import_text(mind, tmp_path / "people.md", text)
    assert len(list_contents(mind)) == 4
    assert mind.recall("is Sofia vegetarian?")[0].content == "Sofia: Is not vegetarian"


def test_directory_follows_renamed_deleted_and_unreadable_files(mind, tmp_path):
    files = {
        "Ravi.md": "- Lives in Leeds",
        "Sofia.md": "- Lives in Leeds",
        "a.txt": SOAP,
        "b.txt": "Tea is free",
    }
    for name, text in (files | {".hidden.md": "Hidden", "package.json": '{"text": "x"}'}).items():
        (tmp_path / name).write_text(text)
    assert mind.import_file(tmp_path).new == 4
    (tmp_path / "Ravi.md").unlink()
    (tmp_path / "a.txt").rename(tmp_path / "c.txt")
    (tmp_path / "b.txt").write_bytes(b"Caf\xe9")
    report = mind.import_file(tmp_path, on_problem=print)
    assert (report.known, [problem.where for problem in report.problems]) == (2, ["b.txt"])
    assert list_contents(mind) == [SOAP, "Sofia: Lives in Leeds", "Tea is free"]
    assert list_contents(mind, "replaced") == ["Ravi: Lives in Leeds"]


@pytest.mark.parametrize("column", ["id", "external_id", "customer"])
def test_changed_table_row_is_an_update(mind, tmp_path, column):
    import_text(mind, tmp_path / "a.csv", f"{column},content\n1,{SOAP}\n2,Tea is free\n")
    report = import_text(mind, tmp_path / "a.csv", f"{column},content\n1,{SFTP}\n2,Tea is free\n")
    assert (report.replaced, report.known, list_contents(mind)) == (1, 1, [SFTP, "Tea is free"])
    assert import_text(mind, tmp_path / "copy.csv", (tmp_path / "a.csv").read_text()).known == 2


@pytest.mark.parametrize("template", ["content\n{}\n", "id,content\n7,{}\n7,Tea is free {}\n"])
def test_another_batch_under_the_same_name_hides_nothing(mind, tmp_path, template):
    for text in (SOAP, "Otters hold hands"):
        import_text(mind, tmp_path / "batch.csv", template.format(text, text))
    assert {SOAP, "Otters hold hands"} <= set(list_contents(mind))


@pytest.mark.parametrize("column", ["customer", "section"])
def test_metadata_columns_keep_equal_facts_apart(mind, tmp_path, column):
    text = f"content,{column}\nAllergic to peanuts,Ann\nAllergic to peanuts,Bob\n"
    assert import_text(mind, tmp_path / "a.csv", text).new == 2


def test_chats_that_open_alike_are_separate_threads(mind):
    chats = [["Hi", "Hello", topic] for topic in ("Bread", "Kilns", "Tyres")]
    import_chats(mind, *chats[:2])
    import_chats(mind, chats[2])
    chats[1].append("Glaze")
    assert import_chats(mind, *reversed(chats)).new == 1
    assert list_threads(mind) == chats


def test_mcp_relation_links_its_entities(mind, tmp_path):
    text = format_json_lines(
        {"type": "entity", "name": "Noor", "entityType": "person", "observations": ["Plays the oboe"]},
        {"type": "entity", "name": "Emil", "entityType": "person", "observations": []},
        {"type": "relation", "from": "Noor", "to": "Emil", "relationType": "mentors"},
    )
    assert [import_text(mind, tmp_path / "memory.json", text).new for _ in range(2)] == [3, 0]
    assert list_contents(mind) == ["Emil: person", "Noor mentors Emil", "Noor: Plays the oboe"]
    mind.export(file := io.BytesIO())
    records = map(json.loads, file.getvalue().splitlines())
    assert [record["relation"] for record in records if record["type"] == "link"] == ["mentors"]


# Each file, and the key that 0.1.0 computed for its only row.
@pytest.mark.parametrize(
    ("name", "text", "key"),
    [
        ("a.txt", "- [x] Tea is free", "0c0a9bc634fb5605c12a8819ea167571/1"),
        ("a.md", "# Shop\n## Drinks\n- [x] Tea\n  is free\n", "03df1b55e83c244ce0142bce90d6d9a3/1"),
        ("a.csv", "id,content,tags,date\n7,Tea is free,a|b,2026-03-25", "903d97499984337824ab074d42ba6d67/1"),
        ("b.csv", "external_id,content\nx,Tea is free", "3e57abe20cc49463519c04d3a6b391c0/1"),
        ("chat.json", '[{"role": "user", "content": "Tea is free"}]', "dece4fb3c53c4f8079c4dee9a3d2ff2b/1"),
        (
            "mem0.json",
            '[{"id": "m", "memory": "Tea is free", "user_id": "ann"}]',
            "cd3d1884280c2ba327bed1d20e3daa79/1",
        ),
        (
            "slack.json",
            '[{"type": "message", "user": "U1", "text": "Tea is free", "ts": "1741946400.1"}]',
            "ba2110db04c6a5a6ee977bb52464c596/1",
        ),
        (
            "claude.json",
            '{"uuid": "k", "chat_messages": [{"uuid": "m", "sender": "human", "text": "Tea is free"}]}',
            "8de6a7aee34710af419eb2a6cad44e6e/1",
        ),
        (
            "session.jsonl",
            '{"type": "user", "sessionId": "s", "uuid": "u", "message": {"role": "user", "content": "Tea"}}',
            "a048a9f209b175b706f56ae9806277f6/1",
        ),
    ],
)
def test_row_that_the_first_release_imported_stays_known(mind, tmp_path, name, text, key):
    item = {"content": "Tea is free", "source": "import", "key": key}
    mind.sql("select from pgmind.import(%s, %s)", [json.dumps([item]), mind.space])
    assert [import_text(mind, tmp_path / name, text).known for _ in range(2)] == [1, 1]
    assert list_contents(mind) == ["Tea is free"]
