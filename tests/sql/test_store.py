"""store and store_many: what is kept, and what is refused."""

import json
from datetime import UTC, date, datetime

import psycopg
import pytest

from pgmind import errors


def store_many(db, space, items):
    return db.execute("select * from pgmind.store_many(%s, %s)", [json.dumps(items), space]).fetchall()


def count_memories(db, space):
    return db.execute("select count(*) from pgmind.memories where space = %s", [space]).fetchone()[0]


def test_plain_text_from_sql_is_found_by_meaning(db, mind, space):
    if not mind.model().in_database:
        pytest.skip("this server has no PL/Python")
    db.execute(
        "select pgmind.store('The client wants figures before conclusions', source => 'kick-off call',"
        " tags => '{northwind,reporting}', discovered_on => '2026-08-01', space => %s)",
        [space],
    )
    db.execute("select pgmind.store('The office plants are watered on Fridays', 'chat', %s)", [space])
    hit = db.execute("select * from pgmind.recall('should numbers come first?', %s, 1)", [space]).fetchone()
    assert hit.content == "The client wants figures before conclusions"
    assert hit.provenance == "[kick-off call, 2026-08-01]"
    assert hit.tags == ["northwind", "reporting"]


def test_every_field_round_trips(mind):
    fields = {
        "tags": ["zeta", "alpha"],
        "category": "strategy",
        "importance": 0.9,
        "created_at": datetime(2026, 3, 1, 12, tzinfo=UTC),
        "discovered_on": date(2025, 12, 24),
        "expires_at": datetime(2999, 1, 1, tzinfo=UTC),
        "visibility": "private",
        "thread": "t1",
        "speaker": "Ann",
        "metadata": {"nested": {"empty": None, "list": [1, 2]}},
    }
    memory = mind.get(mind.store("Retry with backoff", "postmortem", **fields).id)
    assert {name: getattr(memory, name) for name in fields} == fields
    assert memory.provenance == "[postmortem, 2025-12-24]"


def test_the_discovery_day_follows_the_setting_and_not_the_session(db, space):
    db.execute("set time zone 'Pacific/Kiritimati'; set datestyle = 'SQL, DMY'")
    item = {"content": "A late decision", "source": "chat", "created_at": "2026-03-01T23:30:00Z"}
    store_many(db, space, [item])
    db.execute("select pgmind.configure('time_zone', 'Asia/Tokyo', %s)", [space])
    store_many(db, space, [item | {"content": "Penguins huddle for warmth"}])
    rows = db.execute("select provenance from pgmind.memories where space = %s order by id", [space])
    assert [row.provenance for row in rows] == ["[chat, 2026-03-01]", "[chat, 2026-03-02]"]


def test_provenance_is_not_searchable(mind):
    mind.store("The office closes at six", "zanzibar memo")
    assert mind.recall("zanzibar") == []


@pytest.mark.parametrize(
    ("bad", "code", "message"),
    [
        ({"source": None}, "PM001", "source is required"),
        ({"source": " "}, "PM001", "source is required"),
        ({"content": " \n"}, "PM001", "content is empty"),
        ({"content": {"a": 1}}, "PM001", "content must be text"),
        ({"content": "x" * 100_001}, "PM002", "100,001 characters"),
        ({"category": "opinion"}, "PM001", "fact, strategy, assumption, failure"),
        ({"visibility": "public"}, "PM001", "shared, private"),
        ({"importance": 2}, "PM001", "from 0 to 1"),
        ({"importance": "NaN"}, "PM001", "from 0 to 1"),
        ({"importance": "high"}, "PM001", "importance"),
        ({"created_at": "01/02/2024"}, "PM001", "created_at"),
        ({"created_at": "infinity"}, "PM001", "created_at"),
        ({"discovered_on": "2024-02-30"}, "PM001", "discovered_on"),
        ({"tags": "one"}, "PM001", "tags must be an array"),
        ({"tags": [str(n) for n in range(101)]}, "PM002", "101 tags"),
        ({"metadata": [1]}, "PM001", "metadata"),
        ({"space": "other"}, "PM001", '"space"'),
        ({"supersedes": 999_999_999}, "PM004", "no memory 999999999"),
        ({"supersedes": "x"}, "PM001", "supersedes"),
        ({"embedding": [0] * 384}, "PM001", "norm is zero"),
        ({"embedding": "nonsense"}, "PM001", "embedding"),
        ({"embedding": [1] * 768}, "PM003", "768 dimensions, and the database's model"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_item_is_named_and_nothing_is_stored(db, space, bad, code, message):
    good = {"content": "A good one", "source": "test"}
    with pytest.raises(psycopg.Error) as refusal:
        store_many(db, space, [good, {"content": "Another thing", "source": "test"} | bad])
    assert refusal.value.sqlstate == code
    assert refusal.value.diag.message_primary.startswith("item 2: ")
    assert message in refusal.value.diag.message_primary
    assert count_memories(db, space) == 0


def test_batch_over_the_item_limit_is_refused(db, space):
    with pytest.raises(psycopg.Error, match="10001 items") as refusal:
        store_many(db, space, [{}] * 10_001)
    assert refusal.value.sqlstate == "PM002"


def test_an_empty_batch_stores_nothing(db, space):
    assert store_many(db, space, []) == []


def test_another_model_is_refused_by_name(db, mind):
    mind.store("Something is stored", "test")
    for call in ("recall('x', model => 'acme/other')", "register_model('acme/other', 384)"):
        with pytest.raises(psycopg.Error, match=r"all-MiniLM-L6-v2.*acme/other") as refusal:
            db.execute(f"select pgmind.{call}")
        assert refusal.value.sqlstate == "PM003"


def test_spaces_are_compared_exactly(caller, space):
    names = [space + end for end in ("team_a", "team-a", "team_ab", "TEAM_A", "team_a ", "%")] + ["%"]
    for number, name in enumerate(names):
        caller.store(f"The locker code is {number}", "test", space=name)
    for number, name in enumerate(names):
        found = caller.recall("locker code", space=name, top_k=10)
        assert [hit.content for hit in found] == [f"The locker code is {number}"]
    assert caller.forget_space("%") == 1
    assert len(caller.recent(space=names[0])) == 1


def test_without_plpython_sql_works_by_keyword_and_says_so(bare_dsn):
    notices = []
    with psycopg.connect(bare_dsn, autocommit=True) as conn:
        conn.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        conn.execute(
            "select pgmind.store('Builds run on Jenkins', 'chat'), pgmind.store('Tea is at 4', 'chat')"
        )
        action = conn.execute(
            "select action from pgmind.store('Builds now run on Buildkite', 'chat')"
        ).fetchone()
        found = conn.execute("select content from pgmind.recall('where do builds run?')").fetchall()
    assert action == ("replaced",)
    assert found == [("Builds now run on Buildkite",)]
    assert len(notices) == 4
    assert all("keyword" in notice for notice in notices)


def test_settings_are_checked_and_kept_by_space(mind, space):
    def get_setting(name, **where):
        return next(row.value for row in mind.settings(**where) if row.name == name)

    mind.configure("window_boost", "0.5", space=space)
    assert (get_setting("window_boost", space=space), get_setting("window_boost", space="elsewhere")) == (
        0.5,
        0.25,
    )
    mind.configure("window_boost", None, space=space)
    assert get_setting("window_boost", space=space) == 0.25
    for name, bad in [
        ("window_boost", "7"),
        ("window_boost", "lots"),
        ("decay_fact", "-1"),
        ("decay_fact", "NaN"),
        ("language", "klingon"),
        ("time_zone", "Mars/Olympus"),
        ("no_such", "1"),
    ]:
        with pytest.raises(errors.InvalidInput):
            mind.configure(name, bad, space=space)
