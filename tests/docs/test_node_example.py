"""The Node example, on a database without PL/Python. It downloads its packages and the model."""

import json
import os
import shutil
import subprocess
from urllib.parse import urlencode

import numpy as np
import pytest
from psycopg.conninfo import conninfo_to_dict

import pgmind
from tests.support.manual import ROOT

pytestmark = [
    pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js and npm on PATH"),
    pytest.mark.timeout(600),
]

FILLER = " ".join(f"Item {number} of the inventory was counted and shelved again." for number in range(120))
CONTENTS = [
    "The client wants figures before conclusions",
    "Ana is allergic to peanuts",
    "Builds run on Buildkite",
    "Zoë's café in Zürich opens at 7:30 — 週末は休み",
    "The puppy sleeps in the kitchen",
    f"{FILLER} The spare key hangs behind the boiler.",
]
QUERIES = [
    "does the customer prefer numbers first?",
    "where is the dog's bed?",
    "who cannot eat nuts?",
    "When does Zoë's café open?",
    f"{FILLER} Where do builds run?",
]
COMPARISON_SCRIPT = """
import { json } from "node:stream/consumers";
import pg from "pg";
import { embedPassage, embedQuery } from "./embedder.ts";
import { Memory } from "./memory.ts";

const { contents, queries } = await json(process.stdin);
const pool = new pg.Pool({ connectionString: process.env.PGMIND_DSN });
const memory = new Memory(pool, "node");
await memory.storeMany(contents.map((content) => ({ content, source: "test" })));
console.log(JSON.stringify({
  passages: await Array.fromAsync(contents, embedPassage),
  queries: await Array.fromAsync(queries, embedQuery),
  hits: await Array.fromAsync(queries, (query) => memory.recall(query)),
  context: await memory.buildContext(queries[1]),
}));
await pool.end();
"""


def run_program(command, directory, stdin="", **variables):
    process = subprocess.run(
        command, cwd=directory, input=stdin, text=True, capture_output=True, env=os.environ | variables
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def test_the_node_example_gets_the_results_of_the_python_client(bare_dsn, tmp_path):
    directory = tmp_path / "node"
    shutil.copytree(ROOT / "examples/node", directory, ignore=shutil.ignore_patterns("node_modules"))
    run_program(["npm", "install", "--no-audit", "--no-fund", "--prefer-offline"], directory)
    run_program(["npm", "run", "typecheck"], directory)
    parameters = conninfo_to_dict(bare_dsn)
    url = f"postgresql:///{parameters.pop('dbname')}?{urlencode(parameters)}"

    assert run_program(["node", "index.ts"], directory, PGMIND_DSN=url) == (
        "stored 1: new\nThe client wants figures before conclusions [kick-off call, 2026-08-01]\n"
    )

    (directory / "compare.js").write_text(COMPARISON_SCRIPT)
    texts = json.dumps({"contents": CONTENTS, "queries": QUERIES})
    node = json.loads(run_program(["node", "compare.js"], directory, texts, PGMIND_DSN=url))
    shutil.rmtree(directory)  # half a gigabyte

    def compute_cosine(vector, unit_vector):
        return np.dot(vector, unit_vector) / np.linalg.norm(vector)

    with pgmind.connect(bare_dsn, space="python") as mind:
        assert not mind.model().in_database
        mind.store_many({"content": content, "source": "test"} for content in CONTENTS)
        # Python runs an int8 copy of the model, so the vectors are not identical.
        for windows, expected in zip(node["passages"], mind.embed(CONTENTS), strict=True):
            assert compute_cosine(np.mean(windows, axis=0), expected) > 0.99
        for vector, expected in zip(node["queries"], mind.embed(QUERIES, kind="query"), strict=True):
            assert compute_cosine(vector, expected) > 0.99
        window_counts = mind.sql(
            "select count(*) from pgmind._vector where space != 'node-example' group by space"
        )
        assert window_counts[0] == window_counts[1] and window_counts[0]["count"] > len(CONTENTS)

        for query, hits in zip(QUERIES, node["hits"], strict=True):
            expected_hits = mind.recall(query)
            assert [hit["content"] for hit in hits] == [hit.content for hit in expected_hits]
            assert [hit["score"] for hit in hits] == pytest.approx(
                [hit.score for hit in expected_hits], abs=0.03
            )
        assert sum(map(bool, node["hits"])) >= len(QUERIES) - 1
        assert node["context"] == mind.build_context(QUERIES[1], space="node")
