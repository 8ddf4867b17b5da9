"""Importing many records that share their text and time."""

import json
import uuid
from itertools import batched

import psycopg
import pytest

RECORD = {"type": "memory", "content": "ok", "source": "log", "created_at": "2025-01-01T00:00:00Z"}
VARIATIONS = {
    "identical": lambda n: {},
    "metadata": lambda n: {"metadata": {"row": n}},
    "external_id": lambda n: {"external_id": f"row {n}"},
}
ROWS_READ = """
    select sum(pg_stat_get_xact_tuples_returned(indexrelid)) from pg_index
    where indrelid in ('pgmind._memory'::regclass, 'pgmind._import_id'::regclass)
"""


def import_records(conn, space, variation, record_count):
    """Returns each record's id and action, and the number of index rows that the import read."""
    records = [RECORD | {"id": n} | VARIATIONS[variation](n) for n in range(record_count)]
    query, run = "select id, action from pgmind.import(%s, %s, run => %s)", uuid.uuid4().hex
    with conn.transaction():
        [rows_before] = conn.execute(ROWS_READ).fetchone()
        outcomes = [
            row
            for batch in batched(records, 100, strict=False)
            for row in conn.execute(query, [json.dumps(batch), space, run])
        ]
        [rows_after] = conn.execute(ROWS_READ).fetchone()
    return outcomes, (rows_after or 0) - (rows_before or 0)


@pytest.mark.parametrize("variation", VARIATIONS)
def test_each_record_maps_to_its_own_memory_in_linear_time(bare_dsn, variation):
    rows_per_record = []
    with psycopg.connect(bare_dsn, autocommit=True) as conn:
        for record_count in (200, 800):
            space = f"space {record_count}"
            first, first_rows = import_records(conn, space, variation, record_count)
            second, second_rows = import_records(conn, space, variation, record_count)
            assert {action for _, action in first} == {"new"}
            assert second == [(memory_id, "known") for memory_id, _ in first]
            rows_per_record.append((first_rows + second_rows) / record_count)
    assert rows_per_record[1] < 2 * rows_per_record[0]
