"""A database with every kind of stored data, written and read through the public SQL of pgmind 0.1.0.

Later versions keep that API, so upgrade and backup tests don't depend on the tables.
"""

import random
from collections import defaultdict

import psycopg
from psycopg.types.json import Jsonb

SPACES = ("default", "acme's 東京")
CAT = "The cat sleeps on the sofa"
SECRET = "The spare key is under the flowerpot"
QUERIES = ("where does the cat sleep?", "what is the rent?", "who runs billing?", "spare key", "Lisbon trip")
SETTINGS = {"time_zone": None, "decay_fact": SPACES[1]}  # the space that each is configured for


def _embed_text(conn, text):
    """Returns a bag-of-words vector, or None if the database embeds text."""
    if conn.execute("select in_database from pgmind.model()").fetchone()[0]:
        return None
    generators = [random.Random(word.strip("?.")) for word in text.lower().split()]
    return str([sum(generator.gauss() for generator in generators) for _ in range(384)])


def _call(conn, function, *arguments, **options):
    placeholders = ", ".join(["%s"] * len(arguments) + [f"{name} => %s" for name in options])
    query = f"select to_jsonb(r) from pgmind.{function}({placeholders}) as r"
    return [row for (row,) in conn.execute(query, [*arguments, *options.values()])]


def _store(conn, content, source="chat", **options):
    return _call(conn, "store", content, source, embedding=_embed_text(conn, content), **options)[0]["id"]


def populate_database(dsn):
    """Fills an empty install, and returns the keys of its agents by name."""
    with psycopg.connect(dsn, autocommit=True) as conn:
        _call(conn, "configure", "time_zone", "Europe/Paris")
        _call(conn, "configure", "decay_fact", "0.05", SPACES[1])
        keys = {name: _call(conn, "register_agent", name)[0] for name in ("ann", "revoked")}
        keys["reader"] = _call(conn, "register_agent", "reader", can_write=False)[0]
        _call(conn, "revoke_agent", "revoked")

        cat = _store(conn, CAT, tags=["pets"], metadata=Jsonb({"rooms": [1, {"é": None}]}), importance=0.9)
        _store(conn, CAT.lower(), "letter", tags=["pets", "home"])
        _call(conn, "pin", cat)
        rent = _store(conn, "The rent is 900", created_at="2025-01-01Z")
        rent = _store(conn, "The rent is 950", created_at="2025-06-01Z", supersedes=rent)
        _call(conn, "link", cat, rent, relation="raises", weight=0.5)
        for content in ("Builds run on Jenkins", "Builds run on Buildkite"):
            _store(conn, content, category="assumption")
        _store(conn, "The coupon is valid", created_at="2024-01-01Z", expires_at="2024-02-01Z")
        _store(conn, "The fax machine is broken", created_at="2001-01-01Z")
        _call(conn, "forget", _store(conn, "A note that is deleted"))
        for content in ("Invoices go out monthly", "Refunds take a week", "Prices include tax"):
            _store(conn, content, tags=["billing"])
        _store(conn, "Priya runs billing")
        for minute, (speaker, content) in enumerate(
            [("Bo", "How was Lisbon?"), ("Cy", "Great trip last May")]
        ):
            _store(conn, content, thread="call", speaker=speaker, created_at=f"2025-07-01 10:0{minute}Z")
        _store(conn, "Only admins may read the audit plan", visibility="private")
        _store(conn, "Tabs\tand\nnewlines, \\. and 東京 survive the rent", space=SPACES[1])
        _call(conn, "import", Jsonb([{"content": "An imported row", "source": "csv", "key": "0" * 32}]))
        with conn.transaction():
            _call(conn, "login", keys["ann"])
            _store(conn, SECRET, visibility="private")

        _call(conn, "recall", QUERIES[0], embedding=_embed_text(conn, QUERIES[0]))
        _call(conn, "retag")
        _call(conn, "maintain")
    return keys


def read_public_state(dsn, keys):
    """Returns what the public views and functions show, as JSON, without the values that change with time."""
    with psycopg.connect(dsn, autocommit=True) as conn:

        def read_view(view, order):
            query = f"select to_jsonb(v) - 'strength' from pgmind.{view} as v order by {order}"
            return [row for (row,) in conn.execute(query)]

        state = {
            "memories": read_view("memories", "id"),
            "agents": read_view("agents", "name"),
            "audit_log": read_view("audit_log", "id"),
            "settings": {
                name: [row["value"] for row in _call(conn, "settings", space) if row["name"] == name]
                for name, space in SETTINGS.items()
            },
        }
        identifiers = [(memory["id"], memory["space"]) for memory in state["memories"]]
        state["history"] = [[row["id"] for row in _call(conn, "history", *each)] for each in identifiers]
        state["restatements"] = [_call(conn, "restatements", *each) for each in identifiers]
        state["export"] = defaultdict(list)
        for space in SPACES:
            for record in _call(conn, "export", space, True)[1:]:
                state["export"][record["type"]].append(record)
        state["export"].pop("rival", None)  # derived: the classifier recomputes these after an upgrade
        for name, key in keys.items():
            try:
                with conn.transaction():
                    _call(conn, "login", key)
                    state[name] = [memory["content"] for memory in read_view("memories", "id")]
            except psycopg.Error as error:
                state[name] = error.sqlstate
    return state


def select_fields(value, template):
    """Returns `value` without the object keys that `template` lacks, such as those of a later version."""
    if isinstance(value, dict) and isinstance(template, dict):
        return {key: select_fields(value.get(key), template[key]) for key in template}
    if isinstance(value, list) and isinstance(template, list) and len(value) == len(template):
        return list(map(select_fields, value, template, strict=True))
    return value


def recall_queries(dsn):
    """Returns the content and score of each hit, for each of QUERIES in each of SPACES."""
    with psycopg.connect(dsn, autocommit=True) as conn:
        return [
            [
                (hit["content"], hit["score"])
                for hit in _call(conn, "recall", query, space, 5, reinforce=False, embedding=embedding)
            ]
            for space in SPACES
            for query in QUERIES
            for embedding in [_embed_text(conn, query)]
        ]


def store_new_memory(dsn):
    """Stores one more memory, and returns its id."""
    with psycopg.connect(dsn, autocommit=True) as conn:
        return _store(conn, "The lease ends in spring")
