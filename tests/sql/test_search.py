"""In a space that is searched through HNSW, every route finds what exhaustive scoring does."""

from datetime import UTC, datetime, timedelta

import numpy as np
import psycopg
import pytest

import pgmind
from pgmind.install import installer
from tests.conftest import database

SIZE = 3000
NOW = datetime(2026, 1, 1, 12, tzinfo=UTC)
AXES = np.random.default_rng(0).normal(size=(8, 384))


def generate_items(count, seed):
    """Messages in threads of one, with vectors in a few dimensions, where some are truly near."""
    rng = np.random.default_rng(seed)
    for n in range(count):
        yield {
            "content": f"Note{n} on w{rng.integers(40)} and w{rng.integers(40)}",
            "source": "test",
            "thread": str(n),
            "created_at": NOW - timedelta(days=120 * rng.random()),
            "category": "fact" if n % 2 else "strategy",
            "tags": [f"one-in-{k}" for k in (3, 8, 20, 200) if n % k == 0],
            "embedding": rng.normal(size=8) @ AXES,
        }


@pytest.fixture(scope="module")
def large_space(postgres, bare_template):
    with database(postgres, bare_template) as dsn, pgmind.connect(dsn) as mind:
        mind.configure("retag_interval_hours", "0")
        mind.configure("infer_updates", False)
        mind.store_many(generate_items(SIZE, 1))
        mind.maintain()
        yield dsn, mind


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("", {}),
        ("", {"tags": ["one-in-3"]}),
        ("", {"tags": ["one-in-8"]}),
        ("", {"tags": ["one-in-20"]}),
        ("", {"tags": ["one-in-200"]}),
        ("", {"tags": ["one-in-3", "one-in-8"], "category": "strategy"}),
        ("", {"tags": ["one-in-3"], "category": "fact", "since": NOW - timedelta(days=30)}),
        (" yesterday", {}),
        (" last week", {}),
        (" last month", {}),
        (" last month", {"category": "fact"}),
        (" last month", {"tags": ["one-in-20"]}),
        (" last week", {"tags": ["one-in-200"]}),
    ],
)
def test_filter_or_window_of_any_selectivity_keeps_the_best_hits(large_space, words, options):
    _, mind = large_space
    rng = np.random.default_rng(2)
    queries = [(f"w{rng.integers(40)}{words}", rng.normal(size=8) @ AXES) for _ in range(6)]

    def recall_id_sets():
        fixed = {"top_k": 10, "asked_at": NOW, "reinforce": False, "graph": False}
        return [{m.id for m in mind.recall(text, embedding=v, **fixed, **options)} for text, v in queries]

    found = recall_id_sets()
    mind.configure("exhaustive", "true")
    try:
        best = recall_id_sets()
    finally:
        mind.configure("exhaustive", None)
    assert [len(ids) for ids in found] == [10] * len(queries)
    assert sum(len(a & b) for a, b in zip(found, best, strict=True)) >= 0.9 * 10 * len(queries)


def test_disjoint_filters_return_no_rows(large_space):
    _, mind = large_space
    assert mind.recall("w1", embedding=AXES[0], top_k=5, tags=["one-in-8"], category="fact") == []


def test_upgrade_defers_the_statistics_refresh_to_maintain(large_space):
    dsn, mind = large_space
    count_query = "select count(*) from pgmind._strengths"
    installer.upgrade(dsn, reapply=True)
    assert mind.sql(count_query) == [{"count": 0}]
    assert {"memories": SIZE} in mind.sql("select memories from pgmind.overview()")
    mind.maintain()
    assert mind.sql(count_query) == [{"count": SIZE}]


def test_large_space_is_assigned_to_the_smallest_index_partition(bare_dsn):
    with psycopg.connect(bare_dsn, autocommit=True) as conn, pgmind.connect(bare_dsn) as mind:
        conn.execute("create or replace function pgmind._get_exact_scan_limit() returns int return 5")
        for n, size in enumerate([9, 9, 9, 7, 9, 9, 9, 9, 9, 5]):
            mind.store_many(generate_items(size, n), space=str(n))
        mind.maintain()
        partitions = conn.execute(
            "select distinct space, index_partition from pgmind._vector order by space"
        ).fetchall()
    assert [partition for _, partition in partitions] == [1, 2, 3, 4, 5, 6, 7, 8, 4, None]
