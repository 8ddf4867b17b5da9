"""How long a single store waits while one large `store_many` call runs in the same space."""

import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg

import pgmind
from benchmarks.datasets import public
from benchmarks.support.common import build_parser, print_table
from benchmarks.support.vectors import VectorCache
from pgmind.embedding.vectors import format_embedding

STORE_INTERVAL_SECONDS = 0.05
STORE_MANY = "select count(*) from pgmind.store_many(%s, %s)"


def measure_store_latencies(
    dsn: str, items: list[dict[str, object]], space: str
) -> tuple[float, list[float]]:
    """Returns the duration of the bulk write and of each concurrent single store, in seconds."""
    with (
        psycopg.connect(dsn, autocommit=True) as bulk,
        psycopg.connect(dsn, autocommit=True) as interactive,
        ThreadPoolExecutor() as pool,
    ):

        def time_store() -> float:
            item = items[0] | {"content": f"Ticket {uuid.uuid4().hex} was opened"}
            started = time.perf_counter()
            interactive.execute(STORE_MANY, [json.dumps([item]), space])
            return time.perf_counter() - started

        time_store()  # compiles the functions
        latencies = []
        started = time.perf_counter()
        future = pool.submit(bulk.execute, STORE_MANY, [json.dumps(items), space])
        while not future.done():
            latencies.append(time_store())
            time.sleep(STORE_INTERVAL_SECONDS)
        future.result()
        return time.perf_counter() - started, latencies


def main() -> None:
    arguments = build_parser(__doc__)
    arguments.add_argument("--dsn", required=True, help="a database with pgmind installed")
    arguments.add_argument("--items", type=int, default=10_000, help="memories in the bulk write")
    options = arguments.parse_args()

    texts = public.load_sentences(options.data).memories[: options.items]
    space = f"lock-wait-{uuid.uuid4().hex}"
    with pgmind.connect(options.dsn) as mind:
        embeddings = VectorCache(options.cache, mind.model().name).passages(texts)
        items: list[dict[str, object]] = [
            {"content": text, "source": "benchmark", "embedding": format_embedding(windows)}
            for text, windows in zip(texts, embeddings, strict=True)
        ]
        try:
            duration, latencies = measure_store_latencies(options.dsn, items, space)
        finally:
            mind.forget_space(space)
    print_table(
        "Single stores during a bulk write",
        ["items", "bulk write (s)", "single stores", "slowest (s)"],
        [[len(items), f"{duration:.1f}", len(latencies), f"{max(latencies):.2f}"]],
    )


if __name__ == "__main__":
    main()
