"""The keyword channel."""

import math

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

FILLER = ["The office closes at six", "Otters hold hands while they sleep", "Invoices go out monthly"]


def store_facts(mind, *facts):
    return mind.store_many({"content": fact, "source": "test"} for fact in facts)


@pytest.mark.parametrize(
    ("content", "query"),
    [
        ("数据库每晚自动备份", "备份"),
        ("毎晩バックアップを取ります", "バックアップ"),
        ("데이터베이스는 매일 백업됩니다", "백업"),
        ("สำรองข้อมูลทุกคืน", "ข้อมูล"),
        ("Резервные копии в Москве", "МОСКВЕ"),
        ("हर रात बैकअप होता है", "बैकअप"),
        ("We meet at the café", "cafe"),
        ("We meet at the cafe", "CAFÉ"),
        ("Łódź has a Straße", "lodz strasse"),
        ("It fails with ERR_CONN_RESET", "err_conn_reset"),
        ("The bug is in src/auth/login.py", "login.py"),
        ("Call getUserName first", "user name"),
        ("Fixed in 9f3c2ab41d77e0c2", "9f3c2ab"),
        ("The engine is in C++", "c++"),
        ("Wrap it in <blink> tags", "blink"),
        ("We deployed twice", "deploying"),
    ],
)
def test_recall_finds_a_memory_by_keyword(caller, content, query):
    store_facts(caller, content, *FILLER)
    best = caller.recall(query)[0]
    assert best.content == content
    assert best.why["keyword"] > 0


@pytest.mark.parametrize("identifier", ["9f3c2ab", "ERR_CONN_RESET"])
def test_exact_identifier_ranks_above_paraphrases(caller, identifier):
    troubles = ["was reset by the peer", "hit an error", "was fixed by a commit", "broke", "was reset again"]
    store_facts(
        caller,
        *(f"The connection to server {n} {trouble}" for n in range(10) for trouble in troubles),
        f"Tuesday's long incident notes, with the pizza order and the rota, mention {identifier} in passing",
    )
    for query in (identifier, f"what do we know about {identifier}?", f"connection error {identifier}"):
        assert identifier in caller.recall(query)[0].content


@pytest.mark.parametrize("text", ["'", "\\", "a & !b", ":*", "<|endoftext|>", "%", "$1 {x} [SEP]"])
def test_query_syntax_is_plain_text(caller, text):
    store_facts(caller, text, *FILLER)
    assert caller.recall(text, top_k=1)[0].content == text


def test_a_long_text_is_searchable_to_its_end(mind):
    body = " ".join(f"Paragraph {n} reviews the quarterly accounts." for n in range(400))
    ending = " Finally, the dog was taken to the veterinarian for a sore paw, case ZX-4471." * 8
    long, *_ = store_facts(mind, body + ending, *FILLER)
    assert mind.recall("ZX-4471")[0].id == long.id
    assert mind.recall("injured puppy sees an animal doctor")[0].id == long.id


def test_changing_the_language_reindexes(mind, space):
    store_facts(mind, "Die Häuser am Hafen", *FILLER)

    def list_matches():
        return any(hit.why.get("keyword") for hit in mind.recall("Haus", top_k=4))

    assert not list_matches()
    mind.configure("language", "german", space=space)
    assert list_matches()


def test_terms_are_independent_of_the_locale(postgres, empty_dsn):
    from pgmind.install.installer import install

    name = psycopg.conninfo.conninfo_to_dict(empty_dsn)["dbname"]
    with psycopg.connect(postgres.dsn, autocommit=True) as conn:
        conn.execute(f"drop database {name}")
        conn.execute(
            f"create database {name} template template0 encoding 'UTF8' locale_provider libc locale 'C'"
        )
    install(empty_dsn, plpython=False)
    with psycopg.connect(empty_dsn) as conn:
        conn.execute("select pgmind.store('Копии в Москве — «ÉCOLE»', 'test')")
        for query in ("МОСКВЕ", "école"):
            assert conn.execute("select from pgmind.recall(%s)", [query]).rowcount == 1


def test_rare_terms_and_short_texts_score_higher(mind):
    facts = ["alpha beta", "alpha gamma delta epsilon zeta eta", "beta theta", "beta iota", "beta kappa"]
    store_facts(mind, *facts)
    keyword = {
        hit.content: hit.why.get("keyword", 0) for hit in mind.recall("alpha beta", top_k=5, graph=False)
    }
    assert keyword[facts[0]] > keyword[facts[1]] > keyword[facts[2]] > 0
    assert math.isclose(keyword[facts[2]], keyword[facts[3]], abs_tol=1e-3)


ANY_TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1).filter(str.strip)


@given(st.lists(ANY_TEXT, min_size=1, max_size=4), st.data())
def test_the_index_matches_the_memories_after_any_writes(db, mind, space, facts, data):
    stored = store_facts(mind, *facts)
    assert mind.recall(facts[0], top_k=1)
    mind.forget(data.draw(st.sampled_from(stored)).id)

    def fetch_rows(query):
        return sorted(db.execute(query, [space]).fetchall())

    terms = "from pgmind._memory, jsonb_object_keys(terms) term where space = %s"
    assert fetch_rows("select term, memory_id from pgmind._posting where space = %s") == fetch_rows(
        f"select term, id {terms}"
    )
    assert fetch_rows("select term, memories from pgmind._term where space = %s") == fetch_rows(
        f"select term, count(*) {terms} group by 1"
    )
    assert fetch_rows(
        "select memories, embedded, total_length from pgmind._corpus where space = %s"
    ) == fetch_rows(
        "select count(*), count(*) as embedded, sum(length) from pgmind._memory"
        " where space = %s group by audience"
    )


def test_scores_stay_valid_when_term_frequency_exceeds_memory_count(db, mind, space):
    mind.store("alpha beta", "test")
    (before,) = db.execute("select pgmind._get_corpus_statistics(%s, null)::text", [space]).fetchone()
    mind.store_many([{"content": f"alpha {n}", "source": "test", "thread": "t"} for n in range(3)])
    weighed = (
        "select share from"
        " unnest((pgmind._weigh_keywords(%s::pgmind._corpus_statistics, '{alpha,beta}')).keywords)"
    )
    assert [share for (share,) in db.execute(weighed, [before])] == pytest.approx([0.5, 0.5])
