"""The relation of a later text to an earlier one: the rules behind reinforced, merged and replaced."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st


def parse_pairs(table):
    return [tuple(line.strip().split(" | ")) for line in table.strip().splitlines()]


def compare_texts(db, earlier, later):
    return db.execute("select pgmind._compare_texts(%s, %s)", (earlier, later)).fetchone()[0]


RESTATEMENTS = parse_pairs("""
    The team likes tabs |   the team  likes tabs.
    The API timeout is 30 seconds | THE API TIMEOUT IS 30 SECONDS
    The repo is on GitHub | the repo is on github
    The build runs on Buildkite | Note that the build still runs on Buildkite!
    Builds run on Buildkite | Builds now run on Buildkite
    The user doesn\u2019t want emojis | User does not want emojis
    Zo\u00eb runs the caf\u00e9 | Zoe\u0308 runs\u00a0the cafe\u0301
    The cluster has three nodes | The cluster has 3 nodes
    The limit is 1,000 requests | The limit is 1000 requests
    The standup is at 9am | The standup is at 9 a.m.
    We deploy on Fridays | On Fridays, we deploy
    Ann usually walks to work | Usually Ann walks to work
    Billing calls Search | Search is called by Billing
    Bob approved the budget | The budget was approved by Bob
    Ann is the team lead | The team lead is Ann
    Ann speaks French and German | Ann speaks German and French
    数据库每晚自动备份 | 数据库每晚自动备份。
    Builds run on Buildkite | - Builds run on Buildkite
""")

DETAILS = parse_pairs("""
    Ann works at Acme | Ann works at Acme as a data engineer
    Ann lives in Oslo | Ann lives in Oslo, Norway
    Builds run on Buildkite | Builds run on Buildkite with four agents
    The backup runs nightly | The backup runs nightly at 02:00 UTC
    Ann is allergic to nuts | Ann is allergic to nuts and shellfish
    The service is written in Go | The service is written in Go. It uses gRPC.
    Don't deploy on Fridays | Don't deploy on Fridays because nobody is on call
""")

UPDATES = parse_pairs("""
    The team likes tabs | The team dislikes tabs
    The team likes tabs | The team doesn't like tabs
    The server is available | The server is not available
    The server is available | The server is unavailable
    Ann works at Acme | Ann no longer works at Acme
    Ann drinks coffee | Ann doesn't drink coffee anymore
    Ann has a car | Ann does not have a car
    We deploy on Fridays | We never deploy on Fridays
    We deploy on Fridays | We don't deploy on Fridays
    Guests can edit pages | Guests cannot edit pages
    The API timeout is 30 seconds | The API timeout is 60 seconds
    The cache TTL is 5 minutes | The cache TTL is 1 hour
    The launch is on 3 May | The launch is on 10 May
    The deadline is Friday | The deadline is 2027-03-01
    The standup is at 9am | The standup is at 10:30
    max_connections = 100 | max_connections = 200
    The spot price is $41.50 | The spot price is $43
    The hosting bill is $120 | The hosting bill is $1,350
    The zorblax quotient is 7% | The zorblax quotient is 12%
    The rate limit is 100 requests per minute | The rate limit is 500 requests per minute
    The price of SKU-12 is 5 | The price of SKU-12 is 6
    My email is ann@example.com | My email is ann@example.org
    The wiki is at https://old.example.com/a | The wiki is at https://new.example.com/b
    The gateway is 10.0.0.1 | The gateway is 10.0.3.7
    Ann's address is 12 Main Street | Ann's address is 40 Elm Road
    The rent is 900 | The rent is now 950
""")

CHANGES = parse_pairs("""
    Builds run on Jenkins | Builds now run on Buildkite
    Builds run on Jenkins | Builds run on Buildkite now
    Deploys go through Spinnaker | Deploys now go through Argo CD
    We use Jest for unit tests | We now use Vitest for unit tests
    The cluster has 3 nodes | The cluster now has 5 nodes
    Refunds take five days | Refunds now take three days
    Ann works in Sales | Ann now works in Marketing
    Ann lives in New York | Ann now lives in New Delhi
    Ann's manager is Bob | Ann's manager is now Carol
    The site is hosted on Heroku | The site is now hosted on Render
    Practice is on Mondays | Practice is now on Thursdays
""")

LOOK_ALIKES = {
    "another subject": """
        Rack 14 holds the backups | Rack 15 holds the backups
        The staging port is 80 | The production port is 81
        The port is 80 | The staging port is 80
        The public key is in Vault | The private key is in Vault
        Ann lives in Oslo | Ann's brother lives in Oslo
        The price of SKU-12 is 5 | The price of SKU-13 is 6
        It is 5 | It is 6
        A user's limit is 5 | A user's limit is 9
    """,
    "a subject without a fixed referent": """
        It works | It doesn't work
        She likes tea | She doesn't like tea
        This is safe | This is not safe
        Someone likes tea | Someone doesn't like tea
        Somebody's balance is 5 | Somebody's balance is 9
        One server is healthy | One server is not healthy
        Two tests are flaky | Two tests are not flaky
        Certain users like tabs | Certain users dislike tabs
        a customer wants a refund | a customer doesn't want a refund
        an invoice is $40 | an invoice is $75
    """,
    "roles": """
        Billing calls Search | Search calls Billing
        Billing calls Search | Billing is called by Search
        A square is a rectangle | A rectangle is a square
        The flight goes from Oslo to Rome | The flight goes from Rome to Oslo
        In 1990 he left Oslo and married | He left Oslo and married in 1990
        The order is lint and test | The order is test and lint
    """,
    "several values at once": """
        Ann likes tea | Ann likes coffee
        Ann likes tea | Ann now likes coffee
        Ann is allergic to nuts | Ann is allergic to shellfish
        Ann is a doctor | Ann is a runner
        Ann is in Marketing | Ann moved to Bergen
        The post has 5 likes | The post has 5 dislikes
        Ann owns a car | Bob now owns a car
        Ann lives in Oslo | Ann lives in Norway
        The app runs on Linux | The app runs on Windows
        Builds run on Jenkins | Builds now also run on Buildkite
        The project uses Postgres | The project now uses React
        The library supports Python 3.12 | The library now supports Python 3.13
        The meeting is on Monday | The meeting is on Zoom
        The default branch is main | The default branch is protected
        The upload limit is 100 files | The upload limit is 5 GB
        I don't work at Acme | I don't work at Globex
        Some users like the editor | Some users dislike the editor
    """,
    "events and series": """
        Ran 5 km on Monday | Ran 7 km on Tuesday
        Ann worked at Acme | Ann worked at Globex
        The build passed | The build never passed
        Invoice 1041 was paid | Invoice 1042 was paid
        Ann owns ticket 1041 | Ann owns ticket 1042
        Ann owns ticket 1041 | Ann now owns ticket 1042
        Ann went to Rome | Ann never went to Rome
        The run with lr = 0.1 diverged | The run with lr = 0.2 diverged
        The total was 5 | The total was 6
        Note 17 about the roadmap | Note 18 about the roadmap
        Test memory number 3 | Test memory number 4
        GET /health returned 200 in 12 ms | GET /health returned 200 in 15 ms
        GNU C library | GNU C library (development files)
    """,
    "symbols and case": """
        The parser is written in C | The parser is written in C++
        Shift it by -5 | Shift it by 5
        Add 1.5 grams | Add 15 grams
        Alert when x > 3 | Alert when x < 3
        Compute (a + b) * c | Compute a + (b * c)
        Stop if ! grep x | Stop if grep x
        The config path is /etc/App | The config path is /etc/app
        Call getUser first | Call getuser first
        The class is FooBar | The class is Foobar
        The link carries 5 MB | The link carries 5 Mb
        The board is 5' long | The board is 5" long
        Builds run on Jenkins | Builds run on Jenkins?
        No, deploy on Friday | No deploy on Friday
    """,
    "words that only look like filler": """
        Ann likes water | Ann likes still water
        Ann has a few friends | Ann has few friends
        Ann takes vitamin A daily | Ann takes vitamin daily
        Don't deploy | Don't deploy now
    """,
    "restriction, hedge, tense and mood": """
        We deploy on Fridays | We deploy on Fridays only if the tests pass
        Tests block a merge | Tests block a merge unless Ann approves
        Don't deploy the app | Don't deploy the app on Fridays
        The timeout is 30 seconds | The timeout is 30 seconds in staging
        Ann is a doctor | Ann is a former doctor
        Guests may edit pages | Guests may edit pages with a review
        Changes need a review | Changes need a review in production
        The user prefers Python | The user prefers Python for scripts
        Tom is a pilot | Tom is a trainee pilot
        The export is slow today | The export is slow today on Safari
        Guests can read the wiki | Guests can read the wiki with Ann's approval
        Refunds are issued at once | Refunds are issued at once for small orders
        We keep the logs | We keep the logs as long as they fit
        Ann has a dog | Ann has a dog allergy
        Ann lives in Oslo | Bob thinks Ann lives in Oslo
        Ann lives in Oslo | Ann lives in Oslo, according to Bob
        Ann lives in Oslo | Ann used to live in Oslo
        Ann lives in Oslo | Ann may move to Bergen
        Ann lives in Oslo | Ann moved to Bergen in 1999
        Ann is the team lead | Ann was the team lead
        We must rotate the keys | We may rotate the keys
    """,
    "a condition on a general claim or an outcome": """
        The app crashes on launch | The app crashes on launch with an empty config
        Uploads time out | Uploads time out via the proxy
        The script exits early | The script exits early as root
        The API is down | The API is down every Sunday
        The tests are failing | The tests are failing on Windows
        The printer works fine | The printer works fine on Windows
        The migration finished cleanly | The migration finished cleanly in staging
        Ann works from home | Ann works from home on Fridays
        The shop closes early | The shop closes early at 3 branches
        The deploy is safe | The deploy is safe so long as Ann watches
        The budget is 5 | The budget is 5 and a quarter
        Ann is a member | Ann is a lapsed member
    """,
    "values of two families": """
        The standup is 15 minutes | The standup is 9 am
        The course starts at 9am | The course starts at $50
        Ann's manager is Bob | Ann's manager is French
        Ann lives in Oslo | Ann moved to Marketing
        Ann is allergic to Penicillin | Ann is now allergic to Aspirin
        Ann works with Bob | Ann now works with Carl
        Ann goes to yoga | Ann now goes to therapy
    """,
    "changes that only a model or the caller can confirm": """
        The user prefers tea | The user prefers coffee
        The user prefers cider | The user prefers cocoa
        Ann's manager is Bob | Ann's manager is Carol
        Builds run on Jenkins | Builds run on Buildkite
        Ann lives in Oslo | Ann moved to Bergen
        Practice is on Mondays | Practice is on Thursdays
    """,
    "other languages": """
        数据库每晚自动备份 | 数据库每周自动备份
        数据库每晚自动备份 | 数据库不每晚自动备份
        Der Server läuft | Der Server läuft in keinem Fall
        Сервер работает в Москве | Сервер не работает в Москве
        El puerto es 80 | El puerto es 81
    """,
}
UNRELATED_PAIRS = [pair for table in LOOK_ALIKES.values() for pair in parse_pairs(table)]


@pytest.mark.parametrize(("one", "other"), RESTATEMENTS)
def test_restatement_compares_as_same_in_either_order(db, one, other):
    assert (compare_texts(db, one, other), compare_texts(db, other, one)) == ("same", "same")


@pytest.mark.parametrize(("short", "long"), DETAILS)
def test_added_detail_compares_as_more_and_its_reverse_as_less(db, short, long):
    assert (compare_texts(db, short, long), compare_texts(db, long, short)) == ("more", "less")


@pytest.mark.parametrize(("earlier", "later"), UPDATES)
def test_a_contradiction_or_new_value_is_an_update(db, earlier, later):
    assert compare_texts(db, earlier, later) == "update"


@pytest.mark.parametrize(("earlier", "later"), CHANGES)
def test_another_value_after_now_is_a_change(db, earlier, later):
    assert compare_texts(db, earlier, later) == "change"


@pytest.mark.parametrize(("one", "other"), UNRELATED_PAIRS)
def test_similar_texts_are_distinct_in_either_order(db, one, other):
    assert {compare_texts(db, one, other), compare_texts(db, other, one)} == {"distinct"}


def test_related_texts_find_each_other_by_match_key(db):
    query = """
        select a.index_keys && b.lookup_keys and b.index_keys && a.lookup_keys
        from pgmind._compute_match_keys(0, null, %(a)s,
                pgmind._extract_mentioned_days(%(a)s, %(day)s), %(day)s) a,
            pgmind._compute_match_keys(0, null, %(b)s,
                pgmind._extract_mentioned_days(%(b)s, %(day)s), %(day)s) b
    """
    missed = [
        (one, other)
        for one, other in RESTATEMENTS + DETAILS + UPDATES + CHANGES
        if not db.execute(query, {"a": one, "b": other, "day": date(2026, 1, 5)}).fetchone()[0]
    ]
    assert missed == []


def test_indentation_is_significant(db):
    assert compare_texts(db, "if x:\n  a()\n  b()", "if x:\n  a()\nb()") == "distinct"


def test_a_document_is_the_same_only_verbatim(db):
    document = "The limit is 5. " * 6000
    assert compare_texts(db, document, document + "\n") == "same"
    assert compare_texts(db, document + "Yes", document + "No") == "distinct"


def test_the_result_does_not_depend_on_the_collation(db):
    if not db.execute("select from pg_collation where collname = 'tr-x-icu'").rowcount:
        pytest.skip("the server has no ICU")
    # Turkish lowers I to a dotless i.
    turkish = 'select pgmind._compare_texts(%s::text collate "tr-x-icu", %s::text collate "tr-x-icu")'
    for one, other in [
        *RESTATEMENTS,
        *DETAILS,
        *UPDATES,
        *UNRELATED_PAIRS,
        ("It Is In India", "it is in india"),
    ]:
        assert db.execute(turkish, (one, other)).fetchone()[0] == compare_texts(db, one, other)


vocabulary = sorted(
    {word for pair in RESTATEMENTS + DETAILS + UPDATES + UNRELATED_PAIRS for word in pair[1].split()}
)
words = st.lists(st.sampled_from(vocabulary), max_size=4).map(" ".join)
texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=30)


@given(words, words | texts, words | texts, words)
def test_any_edit_has_a_relation_that_agrees_with_its_reverse(db, head, old, new, tail):
    one, other = f"{head} {old} {tail}", f"{head} {new} {tail}"
    forward, backward = compare_texts(db, one, other), compare_texts(db, other, one)
    assert forward in {"same", "less", "more", "update", "change", "distinct"}
    assert (forward == "more") == (backward == "less")


@given(words, words, st.lists(st.integers(-999, 99999), min_size=2, max_size=2, unique=True))
def test_another_number_is_never_a_restatement(db, head, tail, numbers):
    one, other = (f"{head} {number} {tail}" for number in numbers)
    assert compare_texts(db, one, other) in {"update", "change", "distinct"}
