"""The time and buffers of each dashboard page, with writes made since the last statistics refresh."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import httpx2
import psycopg

import pgmind
from benchmarks.datasets import public, synthetic
from benchmarks.support import bulk_load, database
from benchmarks.support.common import SOURCE, add_sizes, build_parser, print_table
from pgmind.dashboard import Dashboard

TARGET_MS = 200
WRITE_COUNT = 20

type Page = tuple[list[str], dict[str, Any]]  # the endpoints that it requests, and its parameters


def list_pages(mind: pgmind.Mind, query: str) -> dict[str, Page]:
    (memory,) = mind.sql("select id from pgmind.browse(%s, 1, 0, 'oldest')", [mind.space])
    (top,) = mind.sql("select tag from pgmind.tag_statistics(%s, 1)", [mind.space])
    listing, search = ["overview", "memories"], ["overview", "search"]
    return {
        "list": (listing, {}),
        "list, page 10": (listing, {"page": 10}),
        "list, weakest first": (listing, {"sort": "weakest"}),
        "list, one category": (listing, {"category": "fact"}),
        "list, the most frequent tag": (listing, {"tag": top["tag"]}),
        "search": (search, {"q": query}),
        "search, one category": (search, {"q": query, "category": "fact"}),
        "memory": (["memory"], {"id": memory["id"]}),
        "review": (["updates"], {}),
        "forget preview": (["forget"], {"id": memory["id"]}),
    }


def load_page(client: httpx2.Client, page: Page) -> None:
    """Sends the page's requests in sequence, although a browser overlaps two of them."""
    endpoints, parameters = page
    for endpoint in ("session", *endpoints):
        client.get(endpoint, params=parameters).raise_for_status()


def count_buffers(connection: psycopg.Connection[Any]) -> int:
    connection.execute("select pg_stat_force_next_flush()")
    query = "select blks_hit + blks_read from pg_stat_database where datname = current_database()"
    return int(connection.execute(query).fetchall()[0][0])


def measure_page(load: Callable[[], None], connection: psycopg.Connection[Any], runs: int) -> list[object]:
    load()  # plans the statements and loads the model
    durations, buffer_counts = [], []
    for _ in range(runs):
        buffer_count, started_at = count_buffers(connection), time.perf_counter()
        load()
        durations.append(1000 * (time.perf_counter() - started_at))
        buffer_counts.append(count_buffers(connection) - buffer_count)
    return [median(durations), max(durations), min(buffer_counts)]


def measure_pages(dsn: str, space: str, query: str, runs: int) -> list[list[object]]:
    with (
        psycopg.connect(dsn, autocommit=True) as connection,
        pgmind.connect(connection, space=space) as mind,
        Dashboard(lambda: mind, 0) as dashboard,
        httpx2.Client(
            base_url=f"http://127.0.0.1:{dashboard.port}/api/",
            headers={"Authorization": f"Bearer {dashboard.url.partition('#token=')[2]}"},
            timeout=120,
            trust_env=False,
        ) as client,
    ):
        return [
            [name, *measure_page(partial(load_page, client, page), connection, runs)]
            for name, page in list_pages(mind, query).items()
        ]


def main() -> None:
    parser = build_parser(__doc__)
    database.add_options(parser)
    add_sizes(parser)
    parser.add_argument("--runs", type=int, default=20, help="loads of each page")
    options = parser.parse_args()
    sentences = public.load_sentences(options.data)
    for size in options.sizes:
        with database.connect(options, f"-dashboard-{size}") as db:
            space = f"benchmark/dashboard/{size}"
            db.mind.configure("infer_updates", "false", space=space)
            bulk_load.fill(db, space, synthetic.Memories(sentences.memories[:size], db.vectors), size)
            db.warm_up()
            stored = [db.mind.store(text, SOURCE, space=space) for text in sentences.queries[:WRITE_COUNT]]
            rows = measure_pages(db.dsn, space, sentences.queries[WRITE_COUNT], options.runs)
            db.undo_stores(space, stored)
            print(db.describe(), end="\n\n")
            title = f"Dashboard pages among {size:,} memories (target: {TARGET_MS} ms)"
            print_table(title, ["page", "median ms", "max ms", "buffers"], rows)


if __name__ == "__main__":
    main()
