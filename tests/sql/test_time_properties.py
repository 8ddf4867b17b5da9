"""Properties of the time parser that hold for any text and any date."""

import random
from datetime import UTC, date, datetime, time, timedelta

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

NUMERALS = """0 1 2 12 29 31 99 999 0th 1st 31st 999th 1900 2024 2099 1990s 0/0 2/30 3-1 2024-13-01
              9/9/99 as up 9h 0d more less fy24 q3'24 2024-w53 20240230
              1.5 3/1-3/5 2019-20 pre-2020 -11 '99"""
DAYS = st.dates(date(1950, 1, 1), date(2090, 1, 1))

INVALID_WINDOWS = """
    select query from unnest(%(queries)s::text[]) query,
        pgmind._parse_time_window(query, %(at)s::timestamptz, %(zone)s) read,
        pgmind._extract_mentioned_days(query, %(at)s::timestamptz::date) days
    where isempty(during) or upper_inc(during) or length(topic) > length(query) or topic is null
        or during is null and topic <> query or isempty(days) or lower_inf(days) or upper_inf(days)"""


def find_invalid_windows(db, queries, at="2026-03-18 15:30Z", zone="UTC"):
    return db.execute(INVALID_WINDOWS, {"queries": queries, "at": at, "zone": zone}).fetchall()


def get_window(db, query, day):
    sql = "select pgmind.time_window(%s, %s, 'UTC')"
    during = db.execute(sql, [query, datetime.combine(day, time(12), UTC)]).fetchone()[0]
    return during.lower.astimezone(UTC).date(), during.upper.astimezone(UTC).date()


@pytest.mark.parametrize(
    ("at", "zone"),
    [
        ("2024-02-29 23:59Z", "Pacific/Kiritimati"),
        ("2011-12-31 00:00Z", "Pacific/Apia"),
        ("0001-01-01 00:00Z", "America/Havana"),
        ("9999-12-31 23:59Z", "Asia/Tokyo"),
    ],
)
def test_random_time_words_give_valid_windows(db, at, zone):
    kinds = {"numeral": NUMERALS.split()}
    for word, token in db.execute("select pgmind._get_time_lexicon()").fetchone()[0].items():
        kinds.setdefault(token.partition(":")[0], []).append(word)
    phrases = db.execute("select pgmind._get_time_phrases()").fetchone()[0]
    kinds["phrase"] = [f"{word} {rest}" for word, continuations in phrases.items() for rest in continuations]
    pools = [
        *kinds.values(),
        *[kinds[kind] for kind in ("numeral", "unit", "unit", "month", "relative", "filler", "number")],
    ]
    pick = random.Random(at)
    queries = [
        "".join(
            pick.choice(pick.choice(pools)) + pick.choice([*"        -/", ", "])
            for _ in range(pick.randint(1, 9))
        )
        for _ in range(1000)
    ]
    assert find_invalid_windows(db, queries, at, zone) == []


@given(st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1)) | st.sampled_from(["in May", "1"])))
def test_arbitrary_text_gives_a_valid_window(db, pieces):
    assert find_invalid_windows(db, [" ".join(pieces), "".join(pieces)]) == []


@pytest.mark.parametrize(
    "piece",
    ["1", "1 ", "1-", " ", "late ", "may ", "day before ", "1 day ", "last week of ", "é 2019 ", "the "],
)
def test_maximum_length_text_gives_a_valid_window(db, piece):
    assert find_invalid_windows(db, [(piece * 100_000)[:99_990] + " yesterday"]) == []


def test_query_over_the_length_limit_is_rejected(db):
    with pytest.raises(psycopg.Error) as refusal:
        db.execute("select pgmind.time_window(repeat('a', 100001))")
    assert refusal.value.sqlstate == "PM002"


@given(DAYS, DAYS, st.sampled_from(["%Y-%m-%d", "%m/%d/%Y", "%d.%m.%Y", "%d %B %Y", "%A, %b %d, %Y"]))
def test_a_written_date_is_that_day_whenever_it_is_asked(db, day, asked_on, style):
    assert get_window(db, f"notes {day.strftime(style)}", asked_on) == (day, day + timedelta(days=1))


@pytest.mark.parametrize("day", ["1943-04-25", "1954-04-18", "1981-04-19", "2008-03-23", "2024-03-31"])
def test_easter_falls_on_its_calendar_date(db, day):
    easter = date.fromisoformat(day)
    assert get_window(db, f"at Easter {easter.year}", date(2026, 1, 1))[0] == easter


@given(DAYS)
def test_last_week_is_the_previous_calendar_week(db, day):
    monday = day - timedelta(days=day.weekday())
    assert get_window(db, "last week", day) == (monday - timedelta(days=7), monday)


@given(DAYS, DAYS)
def test_a_date_without_a_year_is_the_most_recent(db, day, asked_on):
    start, _ = get_window(db, f"on {day:%d %B}", asked_on)
    assert (start.month, start.day) == (day.month, day.day)
    assert 0 <= (asked_on - start).days < (366 * 4 if (day.month, day.day) == (2, 29) else 366)
