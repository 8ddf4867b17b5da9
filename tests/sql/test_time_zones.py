"""A window depends on asked_at and the caller's zone, and on nothing in the session."""

import io
import json
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from pgmind import PermissionDenied


def get_window(db, query, asked_at, zone):
    sql = """select extract(epoch from lower(w))::float8 as lower,
                    extract(epoch from upper(w))::float8 as upper
             from pgmind.time_window(%s, %s::timestamptz, %s) w"""
    return [
        datetime.fromtimestamp(end, UTC) for end in db.execute(sql, [query, asked_at, zone]).fetchone() if end
    ]


@pytest.mark.parametrize(
    ("zone", "start"),
    [
        ("UTC", "2026-03-17T00:00Z"),
        ("asia/tokyo", "2026-03-17T15:00Z"),
        ("America/Los_Angeles", "2026-03-17T07:00Z"),
        ("+02:00", "2026-03-17T22:00Z"),
        ("UTC+2", "2026-03-17T22:00Z"),
        ("gmt-5", "2026-03-17T05:00Z"),
        ("+0530", "2026-03-17T18:30Z"),
        ("Etc/GMT+5", "2026-03-17T05:00Z"),
    ],
)
def test_yesterday_follows_the_callers_time_zone(db, zone, start):
    start = datetime.fromisoformat(start)
    assert get_window(db, "yesterday", "2026-03-18 23:00Z", zone) == [start, start + timedelta(days=1)]


@pytest.mark.parametrize(("zone", "style"), [("Pacific/Kiritimati", "SQL, DMY"), ("Pacific/Niue", "German")])
@pytest.mark.parametrize("query", ["yesterday", "on 01/02/2024", "last week", "3 hours ago"])
def test_window_is_independent_of_session_settings(db, zone, style, query):
    expected = get_window(db, query, "2026-03-18 11:00Z", None)
    with db.transaction(force_rollback=True):
        db.execute("select set_config('timezone', %s, true)", [zone])
        db.execute("select set_config('datestyle', %s, true)", [style])
        assert get_window(db, query, "2026-03-18 11:00Z", None) == expected != []


def test_days_follow_daylight_saving_and_hours_do_not(db):
    start, end = get_window(db, "yesterday", "2026-03-30 12:00Z", "Europe/Berlin")
    assert end - start == timedelta(hours=23)
    start, _ = get_window(db, "in the last 12 hours", "2026-03-29 08:00Z", "Europe/Berlin")
    assert start == datetime(2026, 3, 28, 20, tzinfo=UTC)


def test_a_day_that_the_zone_skipped_gives_no_window(db):
    assert get_window(db, "on the evening of 30 December 2011", "2012-01-05 00:00Z", "Pacific/Apia") == []


def test_asked_at_is_now_by_default(db):
    assert db.execute("select pgmind.time_window('today') @> now()").fetchone()[0]


@pytest.mark.parametrize("zone", ["Mars/Olympus", "Mars/Base1", "", "UTC+99", "abc3", "+02:75", "x" * 999])
def test_an_unknown_zone_is_refused(db, zone):
    with pytest.raises(psycopg.Error, match="unknown time zone") as refusal:
        get_window(db, "no time here", None, zone)
    assert refusal.value.sqlstate == "PM001"


@pytest.mark.parametrize("asked_at", ["infinity", "-infinity", "294276-01-01 00:00Z", "4000-01-01 00:00Z BC"])
def test_asked_at_outside_years_1_to_9999_is_rejected(db, asked_at):
    with pytest.raises(psycopg.Error, match="asked_at") as refusal:
        get_window(db, "yesterday", asked_at, "UTC")
    assert refusal.value.sqlstate == "PM001"


def test_time_window_uses_the_spaces_zone_as_recall_does(db, mind, space):
    mind.configure("time_zone", "Asia/Tokyo", space=space)
    agent = mind.using(key=mind.register_agent("ann"))
    at, start = "2026-03-18T23:00Z", datetime(2026, 3, 17, 15, tzinfo=UTC)
    call = "select lower(pgmind.time_window('yesterday', %s, space => %s)) as start"
    assert db.execute(call, [at, space]).fetchone().start == start
    assert mind.time_window("yesterday", asked_at=at).lower == start
    assert agent.sql(call, [at, None]) == [{"start": start}]
    with pytest.raises(PermissionDenied):
        agent.time_window("yesterday", space="another")


def test_text_with_no_offset_is_in_the_spaces_zone_for_every_client(db, mind, space):
    mind.configure("time_zone", "Asia/Tokyo", space=space)
    db.execute("set time zone 'America/Lima'")
    item = {"content": "The release was frozen", "source": "chat", "created_at": "2026-03-05T23:30"}
    stored = mind.store(**item)
    assert mind.get(stored.id).created_at == datetime(2026, 3, 5, 14, 30, tzinfo=UTC)
    mind.import_file(io.BytesIO(json.dumps(item | {"content": "Otters hold hands"}).encode()))
    assert len({memory.created_at for memory in mind.recent()}) == 1

    in_sql = """select id from pgmind.recall('release frozen', %(space)s,
        since => pgmind.instant(%(day)s, space => %(space)s),
        until => pgmind.instant(%(day)s, space => %(space)s, end_of_day => true))"""
    for day, ids in [("2026-03-04", []), ("2026-03-05", [stored.id]), ("2026-03-06", [])]:
        assert [hit.id for hit in mind.recall("release frozen", since=day, until=day)] == ids
        assert [hit.id for hit in db.execute(in_sql, {"space": space, "day": day})] == ids


@pytest.mark.parametrize("value", ["03/05/2026", "2026-03-05 3:00 PM", "2026-02-30", "now", ""])
def test_instant_accepts_only_iso_8601(db, value):
    with pytest.raises(psycopg.Error) as refusal:
        db.execute("select pgmind.instant(%s)", [value])
    assert refusal.value.sqlstate == "PM001"
