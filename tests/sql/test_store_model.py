"""Random writes by several authors, checked against a small reference model."""

import itertools
import json
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import psycopg
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from psycopg.rows import namedtuple_row

from pgmind import errors
from tests.support.callers import SqlCaller

DAY_COUNT = 40
START = datetime.now(UTC) - timedelta(days=30.5)  # the last days are in the future
AUTHORS = ("ann", "bob")
SUBJECTS = ("staging", "production")


@dataclass(frozen=True)
class Statement:
    subject: str
    value: int
    day: int
    lifetime: int | None

    @property
    def content(self):
        return f"The database port is {self.value}"

    def build_item(self):
        created_at = START + timedelta(days=self.day)
        return {
            "content": self.content,
            "source": f"day {self.day}",
            "tags": [self.subject],
            "created_at": created_at.isoformat(),
            "expires_at": self.lifetime and (created_at + timedelta(days=self.lifetime)).isoformat(),
        }


def compute_live_contents(statements, subject, day):
    """The reference model: the live value is the latest statement that has begun and has not expired."""
    valid = [
        s for s in statements if s.subject == subject and s.day <= day < s.day + (s.lifetime or DAY_COUNT * 2)
    ]
    return [max(valid, key=lambda s: s.day).content] if valid else []


def read_live_contents(conn, space, subject):
    """The live contents on each day, at noon."""
    query = """
        select array(
            select m.content from pgmind._memory m
            where m.space = %s and %s = any(m.tags_origin)
                and pgmind._get_state(m, %s + (day + 0.5) * interval '24 hours') = 'live'
        ) from generate_series(0, %s) as day
    """
    return [row[0] for row in conn.execute(query, [space, subject, START, DAY_COUNT])]


def assert_matches_model(conn, space, statements, subjects=SUBJECTS):
    for subject in subjects:
        expected = [compute_live_contents(statements, subject, day) for day in range(DAY_COUNT + 1)]
        assert read_live_contents(conn, space, subject) == expected


STATEMENTS = st.builds(
    Statement,
    st.sampled_from(SUBJECTS[:1] * 2 + SUBJECTS[1:]),
    st.integers(1, 3),
    st.integers(0, DAY_COUNT - 1),
    st.none() | st.integers(1, 20),
)


def build_statement_lists(max_size):
    return st.lists(STATEMENTS, min_size=1, max_size=max_size, unique_by=lambda s: s.day)


def test_the_live_value_depends_on_dates_and_not_on_the_order_of_arrival(bare_dsn):
    with psycopg.connect(bare_dsn, autocommit=True) as conn:

        @settings(max_examples=60)
        @given(build_statement_lists(max_size=9))
        def check(statements):
            space = uuid.uuid4().hex
            conn.execute(
                "select pgmind.store_many(%s, %s)", [json.dumps([s.build_item() for s in statements]), space]
            )
            assert_matches_model(conn, space, statements)

        check()


class StoreMachine(RuleBasedStateMachine):
    """Applies each write to two spaces: as a batch to the first, and one item at a time to the second."""

    def __init__(self, conn):
        super().__init__()
        self.conn = conn
        self.spaces = [uuid.uuid4().hex for _ in range(2)]
        admins = [SqlCaller(conn, space) for space in self.spaces]
        self.agents = {
            name: [admin.using(admin.register_agent(name)) for admin in admins] for name in AUTHORS
        }
        self.authors = {}  # statement: author, for each that no forget has covered
        self.used_days = set()
        self.unedited_subjects = set(SUBJECTS)

    def read_memories(self, space):
        """A space's memories in order of date, each with the sources of its statements."""
        query = """
            select m.*, array(
                select m.source union select r.source from pgmind.restatements(m.id, m.space) r order by 1
            ) as sources
            from pgmind.memories m where space = %s order by created_at
        """
        return self.conn.execute(query, [space]).fetchall()

    def call_in_both_spaces(self, author, function, *indexes):
        """Calls a function on the memories at `indexes`, and returns whether it was accepted."""
        results = []
        for agent in self.agents[author]:
            memories = self.read_memories(agent.space)
            chosen = [memories[index % len(memories)] for index in indexes]
            try:
                results.append(agent.call(function, *(memory.id for memory in chosen)))
            except errors.PermissionDenied, errors.InvalidInput:
                results.append(None)
        assert results[0] == results[1]
        if results[0] is not None:
            self.unedited_subjects -= {tag for memory in chosen for tag in memory.tags}
        return results[0] is not None

    @rule(author=st.sampled_from(AUTHORS), statements=build_statement_lists(max_size=4))
    def store(self, author, statements):
        statements = [s for s in statements if s.day not in self.used_days]
        batch_agent, single_agent = self.agents[author]
        batch = batch_agent.store_many(s.build_item() for s in statements)
        singles = [single_agent.store(**s.build_item()) for s in statements]
        assert [stored.action for stored in batch] == [stored.action for stored in singles]
        self.used_days |= {s.day for s in statements}
        self.authors |= dict.fromkeys(statements, author)

    @precondition(lambda self: self.authors)
    @rule(author=st.sampled_from(AUTHORS), old=st.integers(0, 20), new=st.integers(0, 20))
    def supersede(self, author, old, new):
        self.call_in_both_spaces(author, "supersede_memory", old, new)

    @precondition(lambda self: self.authors)
    @rule(author=st.sampled_from(AUTHORS), index=st.integers(0, 20))
    def restore(self, author, index):
        self.call_in_both_spaces(author, "restore", index)

    @precondition(lambda self: self.authors)
    @rule(author=st.sampled_from(AUTHORS), index=st.integers(0, 20), is_retraction=st.booleans())
    def forget(self, author, index, is_retraction):
        memories = self.read_memories(self.spaces[0])
        covered = [memories[index % len(memories)]]
        if not is_retraction and covered[0].author == author:
            for version in covered:
                covered += [m for m in memories if m.replaced_by == version.id and m.state == "replaced"]
        live_ids = {m.id for m in memories if m.state == "live"} - {covered[0].id}

        if self.call_in_both_spaces(author, "retract_memory" if is_retraction else "forget", index):
            remaining = self.read_memories(self.spaces[0])
            assert live_ids <= {m.id for m in remaining if m.state == "live"}
            deleted = {source for m in covered for source in m.sources} - {
                s for m in remaining for s in m.sources
            }
            own = {s for s, name in self.authors.items() if name == author}
            assert {f"day {s.day}" for s in own} & set(covered[0].sources) <= deleted
            self.authors = {
                s: name for s, name in self.authors.items() if s not in own or f"day {s.day}" not in deleted
            }

    @invariant()
    def check_state(self):
        states = []
        for space in self.spaces:
            memories = self.read_memories(space)
            contents = {m.id: (m.content, m.created_at) for m in memories}
            states.append(
                sorted(
                    (m.created_at, m.content, m.state, m.author, m.sources, contents.get(m.replaced_by))
                    for m in memories
                )
            )
        assert states[0] == states[1]

        stored = {
            (source, m.content, tag) for m in memories for source, tag in itertools.product(m.sources, m.tags)
        }
        assert {(f"day {s.day}", s.content, s.subject) for s in self.authors} <= stored
        assert_matches_model(self.conn, self.spaces[0], self.authors, self.unedited_subjects)

    def teardown(self):
        assert self.conn.execute("select * from pgmind.check(%s)", self.spaces[:1]).fetchall() == []


def test_random_writes_lose_no_statement_and_a_batch_equals_single_calls(bare_dsn):
    with psycopg.connect(bare_dsn, autocommit=True, row_factory=namedtuple_row) as conn:
        run_state_machine_as_test(
            lambda: StoreMachine(conn), settings=settings(max_examples=20, stateful_step_count=12)
        )
