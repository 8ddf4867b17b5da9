"""The window of each time expression, and ambiguous words that have none."""

from datetime import UTC, date, datetime, timedelta

import pytest

WEDNESDAY = datetime(2026, 3, 18, 15, 30, tzinfo=UTC)

# words | first day | last day. One date is one day; ".." is an open end; a time of day is an exact bound.
WINDOWS = """
today | 2026-03-18
yesterday's standup | 2026-03-17
the day before yesterday | 2026-03-16
the day after tomorrow | 2026-03-20
this morning | 2026-03-18T00:00 | 2026-03-18T12:00
last night | 2026-03-17T17:00 | 2026-03-18T06:00
tonight | 2026-03-18T17:00 | 2026-03-19T06:00
yesterday afternoon | 2026-03-17T12:00 | 2026-03-17T18:00
on the evening of 3 March | 2026-03-03T17:00 | 2026-03-04T00:00
earlier today | 2026-03-18
recently | 2026-02-16 | 2026-03-18
the other day | 2026-03-11 | 2026-03-18
this week | 2026-03-16 | 2026-03-22
LAST WEEK | 2026-03-09 | 2026-03-15
next week | 2026-03-23 | 2026-03-29
in the past week | 2026-03-11 | 2026-03-18
the week before last | 2026-03-02 | 2026-03-08
last weekend | 2026-03-14 | 2026-03-15
this past weekend | 2026-03-14 | 2026-03-15
over the weekend | 2026-03-14 | 2026-03-15
this weekend | 2026-03-21 | 2026-03-22
two weekends ago | 2026-03-07 | 2026-03-08
last month | 2026-02-01 | 2026-02-28
last quarter | 2025-10-01 | 2025-12-31
last year | 2025-01-01 | 2025-12-31
in the last 10 days | 2026-03-08 | 2026-03-18
over the past few days | 2026-03-13 | 2026-03-18
in the last couple of weeks | 2026-02-25 | 2026-03-18
in recent months | 2025-12-18 | 2026-03-18
in the last 24 hours | 2026-03-17T15:30 | 2026-03-18T15:30:01
2 hours ago | 2026-03-18T13:00 | 2026-03-18T14:00
half an hour ago | 2026-03-18T14:30 | 2026-03-18T15:30
3 days ago | 2026-03-15
twenty-one days ago | 2026-02-25
a couple of days ago | 2026-03-15 | 2026-03-16
2-3 days ago | 2026-03-15 | 2026-03-16
a week ago | 2026-03-08 | 2026-03-14
two months ago | 2026-01-03 | 2026-02-02
a year and a half ago | 2024-09-03 | 2024-10-03
1 month and 2 days ago | 2026-02-16
four years ago | 2022-01-01 | 2022-12-31
two days from now | 2026-03-20
on Monday | 2026-03-16
on Wednesday | 2026-03-11
on Fri | 2026-03-13
last Saturday | 2026-03-14
this Friday | 2026-03-20
this coming Monday | 2026-03-23
on Tuesday last week | 2026-03-10
on Tuesday of last week | 2026-03-10
in June | 2025-06-01 | 2025-06-30
in march | 2026-03-01 | 2026-03-31
in may | 2025-05-01 | 2025-05-31
last March | 2025-03-01 | 2025-03-31
next June | 2026-06-01 | 2026-06-30
in May last year | 2025-05-01 | 2025-05-31
in the month of May | 2025-05-01 | 2025-05-31
in Sept. 2023 | 2023-09-01 | 2023-09-30
in 2023-09 | 2023-09-01 | 2023-09-30
in 2019 | 2019-01-01 | 2019-12-31
in the 1990s | 1990-01-01 | 1999-12-31
last summer | 2025-06-01 | 2025-08-31
summer 2022 | 2022-06-01 | 2022-08-31
in the fall of 2022 | 2022-09-01 | 2022-11-30
last winter | 2025-12-01 | 2026-02-28
in Q3 | 2025-07-01 | 2025-09-30
in 2024 Q1 | 2024-01-01 | 2024-03-31
in the third quarter of 2024 | 2024-07-01 | 2024-09-30
in the first half of 2024 | 2024-01-01 | 2024-06-30
last Christmas | 2025-12-25
on 2026-03-14 | 2026-03-14
at 2026-03-14T09:00:00Z | 2026-03-14
3/14/2026 | 2026-03-14
14/3/2026 | 2026-03-14
14.3.2026 | 2026-03-14
01/02/2024 | 2024-01-02
01.02.2024 | 2024-02-01
on 3/14/26 | 2026-03-14
on 3/14 | 2026-03-14
14-Mar-2026 | 2026-03-14
on the 8th of May, 2023 | 2023-05-08
on Monday, May 8, 2023 | 2023-05-08
on May twenty-first | 2025-05-21
on 29 February | 2024-02-29
on the 21st | 2026-02-21
on the 5th of last month | 2026-02-05
in early June | 2025-06-01 | 2025-06-10
in mid-June 2023 | 2023-06-11 | 2023-06-20
in late 2024 | 2024-09-01 | 2024-12-31
at the end of last month | 2026-02-20 | 2026-02-28
at the start of the year | 2026-01-01 | 2026-04-30
earlier this week | 2026-03-16 | 2026-03-18
in the last week of July | 2025-07-25 | 2025-07-31
in the first two weeks of May 2023 | 2023-05-01 | 2023-05-14
on the first weekend of August 2023 | 2023-08-05 | 2023-08-06
on the last Friday in January | 2026-01-30
in the week of 9 June 2023 | 2023-06-05 | 2023-06-11
the week before 9 June | 2025-06-02 | 2025-06-08
on the Sunday before 25 May 2023 | 2023-05-21
last weekend before April 10, 2023 | 2023-04-08 | 2023-04-09
two weeks before August 11, 2023 | 2023-07-25 | 2023-07-31
three Fridays ago | 2026-02-27
in mid to late June | 2025-06-11 | 2025-06-30
in the week starting 9 June 2025 | 2025-06-09 | 2025-06-15
at the start last month | 2026-02-01 | 2026-02-28
on my first day last week | 2026-03-09 | 2026-03-15
in room 12 on May 5th | 2025-05-05
in the year 2020 | 2020-01-01 | 2020-12-31
on Oct-2 | 2025-10-02
2015/08/12 | 2015-08-12
after today's standup | 2026-03-18 | ..
more than 2 days ago | .. | 2026-03-15
less than 2 days ago | 2026-03-16 | ..
in the last 7d | 2026-03-11 | 2026-03-18
in the previous week | 2026-03-09 | 2026-03-15
since Monday | 2026-03-16 | ..
since 2023 | 2023-01-01 | ..
after June 2023 | 2023-07-01 | ..
before last week | .. | 2026-03-08
prior to 2020 | .. | 2019-12-31
as of 1 May 2023 | .. | 2023-05-01
by July 10, 2022 | .. | 2022-07-10
between August 11 and August 15 2023 | 2023-08-11 | 2023-08-15
between 3 and 12 September | 2025-09-03 | 2025-09-12
between 2019 and 2021 | 2019-01-01 | 2021-12-31
between January and now | 2026-01-01 | 2026-03-18
from November to February 2024 | 2023-11-01 | 2024-02-29
from 20 Dec 2022 to 5 Jan | 2022-12-20 | 2023-01-05
on November 19-20 | 2025-11-19 | 2025-11-20
after March 2023 but before June 2023 | 2023-04-01 | 2023-05-31
yesterday or last Friday | 2026-03-13 | 2026-03-17
recently in May 2022 | 2022-05-01 | 2022-05-31
in the eighties | 1980-01-01 | 1989-12-31
in the '90s | 1990-01-01 | 1999-12-31
in the 20s | 2020-01-01 | 2029-12-31
in the nineteen twenties | 1920-01-01 | 1929-12-31
in the 19th century | 1800-01-01 | 1899-12-31
in nineteen ninety-five | 1995-01-01 | 1995-12-31
in twenty twenty four | 2024-01-01 | 2024-12-31
on June twenty two thousand and ten | 2010-06-20
on 5 May '23 | 2023-05-05
on 14-Mar-24 | 2024-03-14
on 14mar2024 | 2024-03-14
on 3-14-24 | 2024-03-14
on 2-27 | 2026-02-27
in 2024 / 07 | 2024-07-01 | 2024-07-31
in 2024Q3 | 2024-07-01 | 2024-09-30
in the second quarter | 2025-04-01 | 2025-06-30
in week 10 | 2026-03-02 | 2026-03-08
in week 53 of 2020 | 2020-12-28 | 2021-01-03
in the first week of 2021 | 2021-01-04 | 2021-01-10
between 4 and 9 last month | 2026-02-04 | 2026-02-09
from Tuesday to Thursday last week | 2026-03-10 | 2026-03-12
last week from Tue to Thu | 2026-03-10 | 2026-03-12
year to date | 2026-01-01 | 2026-03-18
in the 2 weeks starting 2 February | 2026-02-02 | 2026-02-15
within 3 days after 1 March | 2026-03-01 | 2026-03-04
in November between 19 and 20 | 2025-11-19 | 2025-11-20
in 2019 from March to May | 2019-03-01 | 2019-05-31
last month on the 5th | 2026-02-05
in last year's Q3 | 2025-07-01 | 2025-09-30
with the previous year's budget | 2025-01-01 | 2025-12-31
from 2 to April 7 | 2025-04-02 | 2025-04-07
in weeks 10 to 12 | 2026-03-02 | 2026-03-22
in the first and second week of May | 2025-05-01 | 2025-05-14
from the first to the third quarter of 2024 | 2024-01-01 | 2024-09-30
May 5-June 7 | 2025-05-05 | 2025-06-07
from 3/1/2024-3/5/2024 | 2024-03-01 | 2024-03-05
in 2014~2018 | 2014-01-01 | 2018-12-31
in 2019/20 | 2019-01-01 | 2020-12-31
in winter 2023-24 | 2023-12-01 | 2024-02-29
from 2019 to present | 2019-01-01 | 2026-03-18
from June onwards | 2025-06-01 | ..
in 2019 or later | 2019-01-01 | ..
in 2018 and earlier | .. | 2018-12-31
in 2019 and later moved | 2019-01-01 | 2019-12-31
on Monday to present the results | 2026-03-16
no later than May 2020 | .. | 2020-05-31
later than 2019 | 2020-01-01 | ..
on or after 5 May | 2025-05-05 | ..
pre-2020 | .. | 2019-12-31
in 1Q24 | 2024-01-01 | 2024-03-31
in Q3'24 | 2024-07-01 | 2024-09-30
in Q3 FY24 | 2024-07-01 | 2024-09-30
in 2H2024 | 2024-07-01 | 2024-12-31
in FY 24 | 2024-01-01 | 2024-12-31
last fiscal quarter | 2025-10-01 | 2025-12-31
in quarter 3 of 2024 | 2024-07-01 | 2024-09-30
in the latter half of 2024 | 2024-07-01 | 2024-12-31
at year-end 2024 | 2024-09-01 | 2024-12-31
MTD | 2026-03-01 | 2026-03-18
year-to-date | 2026-01-01 | 2026-03-18
early last week | 2026-03-09 | 2026-03-11
midweek | 2026-03-17 | 2026-03-19
late last week | 2026-03-12 | 2026-03-15
in week 3 of February | 2026-02-15 | 2026-02-21
on Monday of week 10 | 2026-03-02
in 2024-W10 | 2024-03-04 | 2024-03-10
w/c Feb 4 | 2026-02-02 | 2026-02-08
in the week ending 9 June | 2025-06-03 | 2025-06-09
in the 3 months ending June 2024 | 2024-04-01 | 2024-06-30
on New Year's Eve 2023 | 2023-12-31
on Valentine's Day | 2026-02-14
last Thanksgiving | 2025-11-27
on Labor Day 2020 | 2020-09-07
on Memorial Day 2021 | 2021-05-31
at Easter | 2025-04-20
two summers ago | 2024-06-01 | 2024-08-31
the Monday before last | 2026-03-09
in the summer of '69 | 1969-06-01 | 1969-08-31
this time last year | 2025-03-03 | 2025-04-02
the same week last year | 2025-03-17 | 2025-03-23
on this day two years ago | 2024-03-18
a year ago today | 2025-03-18
1 month, 21 days ago | 2026-01-28
1.5 years ago | 2024-09-03 | 2024-10-03
in the last 3years | 2023-03-18 | 2026-03-18
in the past half year | 2025-09-18 | 2026-03-18
on 20240314 | 2024-03-14
on May 5,2023 | 2023-05-05
on 5 / 3 / 2020 | 2020-05-03
on 2020-23-Sep | 2020-09-23
in August 99 | 1999-08-01 | 1999-08-31
on the 27 | 2026-02-27
in June on the 3rd floor | 2025-06-01 | 2025-06-30
last year in February | 2025-02-01 | 2025-02-28
last year in April's house | 2025-01-01 | 2025-12-31
when I turned 32 last month | 2026-02-01 | 2026-02-28
in Dec. of 2018 | 2018-12-01 | 2018-12-31
in 2016, third quarter | 2016-07-01 | 2016-09-30
last week - Monday | 2026-03-09
over the Easter weekend | 2025-04-19 | 2025-04-20
over Labor Day weekend | 2025-08-30 | 2025-09-01
in Christmas week | 2025-12-22 | 2025-12-28
in the remaining days of this month | 2026-03-18 | 2026-03-31
3 business days ago | 2026-03-13
in the last 5 working days | 2026-03-11 | 2026-03-18
the night before last | 2026-03-16T17:00 | 2026-03-17T06:00
in calendar week 10 | 2026-03-02 | 2026-03-08
on 2015 8 12 | 2015-08-12
forty-five days ago | 2026-02-01
on January thirty-first | 2026-01-31
"""

NO_WINDOW = """
what listens on port 2019? | may I deploy? | what lived 90000 years ago? | what lived 900 years ago?
what did April say? | is this from June? | ask Jan about it | who is in April Ludgate's team?
what is in April's drawer? | did it run on Sun hardware? | what did Sun buy? | we sat on the bench
when do we fall back to polling? | how is it done in spring boot? | is it written in Spring?
this may fail | the first may fail | step 2 may fail | they march on | when I last sat down
what changed in 1.2.3? | what is in version 2024.3.1? | is the ratio 3/4? | on 1/2 of the nodes | on 24/7 duty
read /var/log/2024-01-02/app.log | what is JIRA-2019? | CVE-2021-44228 | the host 10.1.20.24
when was the last time I ran? | wait a second | how many days ago did I run? | how long ago was it?
what did I finish in 3 days? | what runs every Monday? | what do I do on Mondays? | a last minute change
what happened on the last day of the trip? | who sits on the 3rd floor? | what timed out after 2000 ms?
what did I buy most recently? | the most recent release | on 30 February 2023 | on 2023-13-45
who was born on May 5, 1887? | the first and second try | it hides from the sun's rays
Q1: what is it? | the top 10 March releases | the last 3D model | is it better than 2019?
the Black Friday sale | good morning | at the end of the day | what is in the h1 tag? | where is it now?
what did she do in her late 70s? | is it in the 30s timeout? | we passed 12/15 | see pages 4-22 | on 2-3 nodes
what is in invoice 2025-11? | after two thousand requests | twenty two people came | I prefer the second
what did I do the following week? | my first Monday at work | in week 2 of the course | the update date
who scored in the third quarter of the game? | what failed within 5 days? | I run twice a week 3 times
where is order 20240314? | is it h264? | it took 1h30 | my pre-1920 coins | is it later than 2000 ms?
who takes the 27 bus? | at the same time | it is true to this day | do it now or later
what is in version 1.5? | from his coaching years to the present
"""

# question | first day | last day
PLANS = """
What is planned for June? | 2026-06-01 | 2026-06-30
What is planned for the Berlin office in June? | 2026-06-01 | 2026-06-30
What do we have scheduled from June to August? | 2026-06-01 | 2026-08-31
What are the plans for Q3? | 2026-07-01 | 2026-09-30
What are we planning for the summer? | 2026-06-01 | 2026-08-31
What is due within 5 days? | 2026-03-18 | 2026-03-23
What is due less than 2 weeks from today? | 2026-03-18 | 2026-04-01
What is due more than 2 days from now? | 2026-03-21 | ..
What is booked for the rest of my week? | 2026-03-18 | 2026-03-22
Remind me where I'll be in week 20 | 2026-05-11 | 2026-05-17
What happens the month after the next? | 2026-05-01 | 2026-05-31
What was planned in June? | 2025-06-01 | 2025-06-30
What are the plans that we made in June? | 2025-06-01 | 2025-06-30
"""

# said on the Wednesday | first day | last day
MENTIONS = """
I ran a marathon last Saturday | 2026-03-14
The audit is on 3 March 2027 | 2027-03-03
We launch next month | 2026-04-01 | 2026-04-30
The audit is on Monday | 2026-03-23
On Friday we went climbing | 2026-03-13
I visited Rome in June | 2025-06-01 | 2025-06-30
I'll visit Rome in December | 2026-12-01 | 2026-12-31
I'm leaving in 3 days | 2026-03-21
The report is due by Friday | 2026-03-20
Sober since May 2020 | 2020-05-01 | 2020-05-31
Great gig last night! | 2026-03-17
"""


def parse_table(text):
    return [[cell.strip() for cell in line.split("|")] for line in text.strip().splitlines()]


def parse_bound(cell, days=0):
    if cell == "..":
        return None
    return datetime.fromisoformat(cell).replace(tzinfo=UTC) + timedelta(days=0 if "T" in cell else days)


def parse_window(db, query):
    return db.execute("select * from pgmind._parse_time_window(%s, %s, 'UTC')", [query, WEDNESDAY]).fetchone()


def extract_mentioned_days(db, content):
    days = db.execute(
        "select pgmind._extract_mentioned_days(%s, %s)", [content, WEDNESDAY.date()]
    ).fetchone()[0]
    return days and [(str(span.lower), str(span.upper - timedelta(days=1))) for span in days]


def test_time_expressions_resolve_to_expected_windows(db):
    wrong = {}
    for words, *days in parse_table(WINDOWS):
        during = parse_window(db, f"What happened {words}?").during
        if during is None or (during.lower, during.upper) != (parse_bound(days[0]), parse_bound(days[-1], 1)):
            wrong[words] = str(during)
    assert wrong == {}


@pytest.mark.parametrize(("query", "first_day", "last_day"), parse_table(PLANS))
def test_question_about_plans_resolves_to_the_future_unless_in_the_past_tense(db, query, first_day, last_day):
    during = parse_window(db, query).during
    assert (during.lower, during.upper) == (parse_bound(first_day), parse_bound(last_day, 1))


def test_ambiguous_words_give_no_window_and_stay_in_the_topic(db):
    queries = [query for row in parse_table(NO_WINDOW) for query in row]
    assert [query for query in queries if parse_window(db, query) != (None, query)] == []


@pytest.mark.parametrize(
    ("query", "topic"),
    [
        ("What did we discuss yesterday?", "What did we discuss?"),
        ("On the 8th of May, 2023, who called Zoë?", "who called Zoë?"),
        ("deploys between May and June 2023 on port 2019", "deploys on port 2019"),
        ("last week", ""),
    ],
)
def test_the_topic_is_the_question_without_its_time(db, query, topic):
    assert parse_window(db, query).topic == topic


def test_future_tense_question_resolves_to_the_future(db):
    assert parse_window(db, "Who will present on Friday?").during.lower.date() == date(2026, 3, 20)


@pytest.mark.parametrize(
    ("day", "queries"),
    [
        (
            23,
            "what's on Monday? | What is due on Monday? | who is on call on Monday? | am I free Monday?"
            " | what do I have on Monday? | is the office open on Monday? | what's happening on 23 March?"
            " | what are we doing on Monday morning? | what do we need to do for Monday?",
        ),
        (
            16,
            "what was on Monday? | what is the bug we hit on Monday? | what's the fix Ann put in on Monday?"
            " | what's new since Monday? | what are the notes from Monday? | what's changed on Monday?"
            " | where is the file sent on Monday? | do you remember Monday? | notes on Monday",
        ),
    ],
)
def test_present_tense_question_resolves_to_the_future_unless_a_past_verb_intervenes(db, day, queries):
    days = {
        query: parse_window(db, query).during.lower.astimezone(UTC).date() for query in queries.split(" | ")
    }
    assert days == dict.fromkeys(days, date(2026, 3, day))


def test_statements_mention_days_by_their_tense(db):
    expected = {content: [(days[0], days[-1])] for content, *days in parse_table(MENTIONS)}
    assert {content: extract_mentioned_days(db, content) for content in expected} == expected


def test_separate_mentions_stay_separate(db):
    assert extract_mentioned_days(db, "We met yesterday. The demo is on 2 April and 9 May 2026.") == [
        (day, day) for day in ("2026-03-17", "2026-04-02", "2026-05-09")
    ]


@pytest.mark.parametrize("content", ["I recently moved", "I wrote it in 3 days", "Backups run every Sunday"])
def test_vague_and_habitual_statements_mention_nothing(db, content):
    assert extract_mentioned_days(db, content) is None
