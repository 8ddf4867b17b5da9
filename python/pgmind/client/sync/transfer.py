# Generated from ../aio/transfer.py by `python -m tools.generate_sync_client`. Do not edit.
"""The database side of import and export. `pgmind.importers` and `pgmind.exporters` handle the files."""

import json
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import batched

from pgmind import errors
from pgmind.client.concurrency import run_blocking
from pgmind.client.model_cache import ModelCache
from pgmind.client.statements import Statement, add_login
from pgmind.client.sync.executor import Executor
from pgmind.client.sync.handshake import fetch_model
from pgmind.client.sync.session import Session
from pgmind.embedding.vectors import is_embeddable
from pgmind.exporters import exporting, graphml
from pgmind.importers import chunks, threads
from pgmind.importers.options import Options
from pgmind.importers.reading import Origin, fill_spool
from pgmind.importers.spool import Entry, Spool
from pgmind.results import Imported, RejectedRow

_FETCH_EXPORT_ROWS = Statement("fetch 200 from pgmind_export")
_THREAD_BATCH_SIZE = 2000
_SELECT_THREADS = """
    select thread, array_agg(
        left(encode(sha256(convert_to(concat(speaker, chr(10), content), 'UTF8')), 'hex'), 16) order by id
    )
    from pgmind.memories
    where space = coalesce(%s, (select w.space from pgmind.whoami() as w), 'default')
        and left(thread, %s) = any(%s)
    group by thread
"""


def import_file(
    executor: Executor,
    models: ModelCache,
    space: str | None,
    origin: Origin,
    options: Options,
    progress: Callable[[int, int], object] | None,
    on_problem: Callable[[RejectedRow], object] | None,
) -> Imported:
    """Imports in one transaction for each chunk. A thread embeds a chunk while the last one is written."""
    model = models.check_model(fetch_model(executor, models))
    import_id = uuid.uuid4().hex
    entry_count = 0

    def embed_records(records: list[Entry], indexes: list[int]) -> str:
        embeddings = models.embed_passages(model, [records[index].content or "" for index in indexes])
        return chunks.encode_records(records, dict(zip(indexes, embeddings, strict=True)))

    def start_embedding(chunk: list[Entry], is_first: bool) -> Future[str]:
        records = chunks.select_records(chunk)
        indexes = {index for index, record in enumerate(records) if is_embeddable(record.content)}
        # A database that embeds does the first chunk, so a small file never loads the model in this process.
        if model.in_database and (is_first or not indexes or not run_blocking(models.can_embed, model)):
            indexes = set()
        if indexes:
            call = Statement("select * from pgmind.imported(%s, %s)", [chunks.encode_records(records), space])
            indexes -= {item - 1 for (item,) in executor.fetch_rows(call)}
        return worker.submit(embed_records, records, sorted(indexes))

    def write_chunk(chunk: list[Entry], encoded_records: Future[str]) -> None:
        nonlocal entry_count
        call = Statement(
            "select item, action, problem from pgmind.import(%s, %s, %s, %s)",
            [run_blocking(encoded_records.result), space, import_id, model.name],
        )
        chunks.record_outcomes(report, chunk, executor.fetch_rows(call, writes=True), on_problem)
        entry_count += len(chunk)
        if progress:
            progress(entry_count, total)

    with closing(Spool(options, model.name)) as spool, ThreadPoolExecutor(1, "pgmind-embed") as worker:
        run_blocking(fill_spool, spool, origin)
        _assign_threads(executor, space, spool)
        total = spool.entry_count
        report = Imported(", ".join(spool.formats), skipped=dict(spool.skipped))
        previous = None
        for chunk in spool.read_chunks():
            current = chunk, start_embedding(chunk, previous is None)
            if previous:
                write_chunk(*previous)
            previous = current
        if previous:
            write_chunk(*previous)
    if report.rejected and not on_problem:
        raise chunks.build_rejection_error(report)
    return report


def _assign_threads(executor: Executor, space: str | None, spool: Spool) -> None:
    """Compares the conversations that have no id with the stored threads that open alike."""
    for names in batched(spool.list_provisional_threads(), _THREAD_BATCH_SIZE, strict=False):
        stored: dict[str, dict[str, threads.Digests]] = {name: {} for name in names}
        query = Statement(_SELECT_THREADS, [space, threads.NAME_LENGTH, list(names)])
        for thread, digests in executor.fetch_rows(query):
            stored[thread[: threads.NAME_LENGTH]][thread] = tuple(digests)
        for name in names:
            spool.assign_threads(name, stored[name])


def export_space(
    executor: Executor,
    space: str | None,
    destination: exporting.Destination,
    format: str | None,
    embeddings: bool,
    progress: Callable[[int, int], object] | None,
) -> int:
    """Streams one snapshot of the space through a server-side cursor, and returns the number of memories."""
    is_graph = exporting.choose_format(destination, format) == "graphml"
    format_record = graphml.format_element if is_graph else exporting.format_line
    function, values = ("export_graph(%s)", [space]) if is_graph else ("export(%s, %s)", [space, embeddings])
    query = add_login(
        Statement(f"select r::text, r ->> 'type' = 'memory' from pgmind.{function} as r", values),
        executor.key,
    )
    total: int | None = None

    def write_records(session: Session) -> int:
        nonlocal total
        if total is not None:  # a retry would append the rows of another snapshot
            raise errors.ConnectionFailed("the connection was lost during the export")
        session.fetch(Statement(f"declare pgmind_export no scroll cursor for {query.query}", query.values))
        memory_count = 0
        while rows := session.fetch(_FETCH_EXPORT_ROWS):
            if total is None:
                total = json.loads(rows[0][0])["memories"]
            run_blocking(file.write, "".join(format_record(record) for record, _ in rows).encode())
            memory_count += sum(is_memory for _, is_memory in rows)
            if progress and executor.provider.is_borrowed:  # a write would join this transaction
                executor.run_callback(progress, memory_count, total)
            elif progress:
                progress(memory_count, total)
        session.run_command("close pgmind_export")
        return memory_count

    with exporting.open_destination(destination) as file:
        memory_count = executor.run(write_records, writes=False, multi_statement=True)
        if is_graph:
            file.write(graphml.FOOTER.encode())
        if not memory_count:
            exporting.check_empty_export(destination)
    return memory_count
