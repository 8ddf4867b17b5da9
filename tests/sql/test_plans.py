"""Work stays bounded under plans that were made while the tables were small."""

import json

import numpy as np
import psycopg
import pytest

SIZE = 1200
ROWS_READ = """
    select relname, pg_stat_get_xact_tuples_returned(oid) from pg_class
    where relnamespace = 'pgmind'::regnamespace and relkind in ('r', 'i') and relname !~ '^_vector'
"""


@pytest.mark.parametrize("statistics", ["none", "of a tiny table"])
def test_no_public_function_scans_the_whole_space(bare_dsn, statistics):
    rng = np.random.default_rng(0)

    def build_item(n):
        fields = {"tags": [f"t{n % 100}"], "embedding": rng.normal(size=384).round(3).tolist(), "source": "t"}
        extra = {"thread": "one", "speaker": f"S{n % 50}"} if n % 2 else {}
        return {"content": f"Zone{n % 97} holds w{n} and w{n % 89}"} | fields | extra

    def measure_rows_read(conn, n):
        def measure_call(name, call, *values):
            with conn.transaction():
                before = dict(conn.execute(ROWS_READ))
                rows = conn.execute(f"select * from pgmind.{call}", values).fetchall()
                read[name] = {name: count - before[name] for name, count in conn.execute(ROWS_READ)}
            return rows

        read, vector = {}, str(build_item(0)["embedding"])
        old = measure_call("store", "store_many(%s)", json.dumps([build_item(n), build_item(n + 1)]))[0][0]
        measure_call("again", "store_many(%s)", json.dumps([build_item(n), build_item(n + 1)]))
        new = measure_call(
            "supersede", "store_many(%s)", json.dumps([build_item(n + 2) | {"supersedes": old}])
        )[0][0]
        measure_call("recall", "recall('w5 zone7 by S3', top_k => 5, embedding => %s)", vector)
        measure_call("filtered", "recall('w5', top_k => 5, tags => '{t4}', embedding => %s)", vector)
        measure_call("recent", "recent()")
        for function_name in ("get", "history", "related", "pin", "forget"):
            measure_call(function_name, f"{function_name}(%s)", new)
        return read

    with psycopg.connect(bare_dsn, autocommit=True) as conn:
        if statistics != "none":
            conn.execute("select pgmind.store_many(%s)", [json.dumps([build_item(-1), build_item(-2)])])
            conn.execute("vacuum analyze")
        with conn.transaction():  # keeps autovacuum from bringing new statistics
            measure_rows_read(conn, 10_000)
            for part in range(3):
                conn.execute(
                    "select pgmind.store_many(%s)",
                    [json.dumps([build_item(n) for n in range(part, SIZE, 3)])],
                )
            read = measure_rows_read(conn, 20_000)

    assert {
        (function_name, name): rows
        for function_name, counts in read.items()
        for name, rows in counts.items()
        if rows >= SIZE / 2
    } == {}
