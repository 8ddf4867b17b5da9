# Generated from ../aio/mind.py by `python -m tools.generate_sync_client`. Do not edit.
"""The client's public methods. Each calls the SQL function of the same name."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import IO, Any, Literal, Self, Unpack

from psycopg.rows import dict_row
from psycopg.types.range import Range

from pgmind import errors, results
from pgmind.client.arguments import (
    Embedding,
    ExplicitFilters,
    Filters,
    Strings,
    Timestamp,
    Vectors,
    check_filters,
)
from pgmind.client.concurrency import run_blocking
from pgmind.client.model_cache import ModelCache
from pgmind.client.statements import Statement, format_columns
from pgmind.client.sync import handshake, maintenance, searching, storing
from pgmind.client.sync.executor import Executor
from pgmind.importers.options import DateOrder, Format, Options
from pgmind.results import Hit, Memory, Stored
from pgmind.validation import convert_to_json, convert_to_list, validate_text


class Mind:
    """A pgmind client, which concurrent callers may share. A `space` of None is the client's default."""

    def __init__(self, executor: Executor, models: ModelCache, space: str | None) -> None:
        self._executor = executor
        self._models = models
        self._space = space

    def __enter__(self) -> Self:
        handshake.open_database(self._executor, self._models)
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connections that the client opened."""
        self._executor.close()

    @property
    def space(self) -> str | None:
        """The client's default space, if it has one."""
        return self._space

    def using(self, *, key: str | None = None, space: str | None = None) -> Self:
        """Returns a client on the same connections, with another key or default space."""
        executor = self._executor if key is None else self._executor.with_key(validate_text(key, "key"))
        return type(self)(executor, self._models, self._resolve_space(space))

    # Writing

    def store(
        self,
        content: str,
        source: str,
        *,
        space: str | None = None,
        tags: Strings | None = None,
        category: str | None = None,
        importance: float | None = None,
        created_at: Timestamp | None = None,
        discovered_on: Timestamp | None = None,
        expires_at: Timestamp | None = None,
        visibility: str | None = None,
        supersedes: int | Iterable[int] | None = None,
        thread: str | None = None,
        speaker: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        embedding: Embedding | None = None,
        external_id: str | None = None,
        deduplicate: bool = True,
    ) -> Stored:
        """Stores one memory. `source` says where it came from.

        The same `external_id` again updates that memory. `deduplicate=False` always makes a new one.
        """
        item = {
            "content": content,
            "source": source,
            "tags": tags,
            "category": category,
            "importance": importance,
            "created_at": created_at,
            "discovered_on": discovered_on,
            "expires_at": expires_at,
            "visibility": visibility,
            "supersedes": supersedes,
            "thread": thread,
            "speaker": speaker,
            "metadata": metadata,
            "embedding": embedding,
            "external_id": external_id,
            "deduplicate": deduplicate,
        }
        try:
            [stored] = self.store_many([item], space=space)
        except errors.Error as error:
            error.replace_message(error.message.removeprefix("item 1: "))
            raise
        return stored

    def store_many(
        self,
        items: Iterable[Mapping[str, Any]],
        *,
        space: str | None = None,
        progress: Callable[[int], object] | None = None,
    ) -> list[Stored]:
        """Stores all of `items` or none. `progress` receives the number of items written so far."""
        return storing.store_items(self._executor, self._models, items, self._resolve_space(space), progress)

    def store_messages(
        self,
        messages: Iterable[Mapping[str, Any]],
        thread: str,
        source: str,
        *,
        space: str | None = None,
        tags: Strings | None = None,
        visibility: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> list[results.StoredMessage]:
        """Stores a conversation's `{role, content}` messages. Sending it again adds only the new ones."""
        arguments = {
            "thread": validate_text(thread, "thread"),
            "source": validate_text(source, "source"),
            "space": self._resolve_space(space),
            "tags": tags,
            "visibility": visibility,
            "metadata": metadata,
        }
        return storing.store_messages(self._executor, self._models, messages, arguments)

    def update_memory(
        self,
        id: int,
        *,
        space: str | None = None,
        content: str | None = None,
        source: str | None = None,
        tags: Strings | None = None,
        metadata: Mapping[str, Any] | None = None,
        category: str | None = None,
        importance: float | None = None,
        expires_at: Timestamp | None = None,
        visibility: str | None = None,
        embedding: Embedding | None = None,
    ) -> Stored:
        """Makes a new version if `content` is new, and changes the other fields in place.

        None leaves a field unchanged. `tags` and `metadata` replace the previous values, and
        `expires_at="infinity"` removes the expiry.
        """
        arguments = {
            "id": id,
            "space": self._resolve_space(space),
            "content": content,
            "source": source,
            "tags": tags,
            "metadata": metadata,
            "category": category,
            "importance": importance,
            "expires_at": expires_at,
            "visibility": visibility,
        }
        return storing.update_memory(self._executor, self._models, embedding, arguments)

    def supersede_memory(self, id: int, replaced_by: int, *, space: str | None = None) -> bool:
        """Confirms that memory `replaced_by` replaces memory `id`. Returns False if it already does."""
        return bool(self._write_value("supersede_memory", space, id=id, replaced_by=replaced_by))

    def retract_memory(self, id: int, *, space: str | None = None) -> bool:
        """Deletes a wrong version, and makes its predecessor live again. Returns False for an unknown id."""
        return bool(self._write_value("retract_memory", space, id=id))

    def restore(self, id: int, *, space: str | None = None) -> bool:
        """Undoes the replacement of the memory, or permanently dismisses its inferred update."""
        return bool(self._write_value("restore", space, id=id))

    def pin(self, id: int, *, space: str | None = None, pinned: bool = True) -> bool:
        """Prevents the memory from becoming dormant. `pinned=False` unpins it."""
        return bool(self._write_value("pin", space, id=id, pinned=pinned))

    def link(
        self,
        id: int,
        other_id: int,
        *,
        space: str | None = None,
        relation: str | None = None,
        weight: float | None = None,
    ) -> None:
        """Adds a graph edge between two memories."""
        self._write_value("link", space, id=id, other_id=other_id, relation=relation, weight=weight)

    # Searching

    def recall(
        self,
        query: str,
        *,
        space: str | None = None,
        spaces: Strings | None = None,
        top_k: int | None = None,
        asked_at: Timestamp | None = None,
        time_zone: str | None = None,
        graph: bool = True,
        reinforce: bool = True,
        embedding: Embedding | None = None,
        rerank: bool | str = False,
        **filters: Unpack[Filters],
    ) -> list[Hit]:
        """Returns the memories that answer `query`, best first: `top_k` of them, or else the relevant ones.

        `spaces` searches several spaces together, instead of the client's default space.
        `rerank` reorders them with a cross-encoder: True selects the default one, and a string names another.
        """
        arguments = {
            "query": query,
            "space": self._resolve_space(space) if spaces is None else space,
            "spaces": spaces,
            "top_k": top_k,
            "asked_at": asked_at,
            "time_zone": time_zone,
            "graph": graph,
            "reinforce": reinforce,
            "embedding": embedding,
            **check_filters(filters),
        }
        if rerank:
            reranker_name = None if rerank is True else rerank
            return searching.recall_reranked(self._executor, self._models, reranker_name, arguments)
        return searching.run_search(self._executor, self._models, "recall", Hit, arguments)

    def why_not(
        self,
        query: str,
        id: int,
        *,
        space: str | None = None,
        spaces: Strings | None = None,
        top_k: int | None = None,
        asked_at: Timestamp | None = None,
        time_zone: str | None = None,
        graph: bool = True,
        embedding: Embedding | None = None,
        **filters: Unpack[Filters],
    ) -> results.Verdict:
        """Reports which filter, threshold or rank excludes memory `id` from the same recall."""
        arguments = {
            "query": query,
            "id": id,
            "space": self._resolve_space(space) if spaces is None else space,
            "spaces": spaces,
            "top_k": top_k,
            "asked_at": asked_at,
            "time_zone": time_zone,
            "graph": graph,
            "embedding": embedding,
            **check_filters(filters),
        }
        [verdict] = searching.run_search(self._executor, self._models, "why_not", results.Verdict, arguments)
        return verdict

    def build_context(
        self,
        query: str | None = None,
        *,
        space: str | None = None,
        spaces: Strings | None = None,
        max_tokens: int | None = None,
        sections: Strings | None = None,
        exclude_ids: Iterable[int] | None = None,
        asked_at: Timestamp | None = None,
        time_zone: str | None = None,
        reinforce: bool = True,
        embedding: Embedding | None = None,
        **filters: Unpack[Filters],
    ) -> str:
        """Returns text for a prompt: pinned memories, standing constraints, then what `query` recalls.

        Without a query it is a briefing. It is empty if there is nothing to say, and `max_tokens` is 1,000
        by default. `exclude_ids` omits the memories that a conversation already has.
        """
        memories = self.list_context_memories(
            query,
            space=space,
            spaces=spaces,
            max_tokens=max_tokens,
            sections=sections,
            exclude_ids=exclude_ids,
            asked_at=asked_at,
            time_zone=time_zone,
            reinforce=reinforce,
            embedding=embedding,
            **filters,
        )
        return "".join(memory.fragment for memory in memories)

    def list_context_memories(
        self,
        query: str | None = None,
        *,
        space: str | None = None,
        spaces: Strings | None = None,
        max_tokens: int | None = None,
        sections: Strings | None = None,
        exclude_ids: Iterable[int] | None = None,
        asked_at: Timestamp | None = None,
        time_zone: str | None = None,
        reinforce: bool = True,
        embedding: Embedding | None = None,
        **filters: Unpack[Filters],
    ) -> list[results.ContextMemory]:
        """Returns the memories that `build_context` selects. Their fragments concatenate to its text."""
        arguments = {
            "query": "" if query is None else query,
            "space": self._resolve_space(space) if spaces is None else space,
            "spaces": spaces,
            "max_tokens": max_tokens,
            "sections": sections,
            "exclude_ids": exclude_ids,
            "asked_at": asked_at,
            "time_zone": time_zone,
            "reinforce": reinforce,
            "embedding": embedding,
            **check_filters(filters),
        }
        return searching.run_search(
            self._executor, self._models, "list_context_memories", results.ContextMemory, arguments
        )

    def time_window(
        self,
        query: str,
        *,
        space: str | None = None,
        asked_at: Timestamp | None = None,
        time_zone: str | None = None,
    ) -> Range[datetime] | None:
        """Returns the period that the time expression in `query` refers to, or None."""
        arguments = {
            "query": validate_text(query, "query"),
            "space": self._resolve_space(space),
            "asked_at": asked_at,
            "time_zone": time_zone,
        }
        window: Range[datetime] | None = self._executor.fetch_value("time_window", arguments)
        return window

    # Reading

    def get(
        self, id: int | None = None, *, space: str | None = None, external_id: str | None = None
    ) -> Memory | None:
        """Returns the memory with this `id` or `external_id`, or None."""
        memories = self._fetch_results("get", Memory, space, id=id, external_id=external_id)
        return memories[0] if memories else None

    def history(self, id: int, *, space: str | None = None) -> list[Memory]:
        """Returns every version of the memory, oldest first."""
        return self._fetch_results("history", Memory, space, id=id)

    def restatements(self, id: int, *, space: str | None = None) -> list[results.Restatement]:
        """Returns each reinforcement of the memory from another source, on another day or in other words."""
        return self._fetch_results("restatements", results.Restatement, space, id=id)

    def recent(
        self,
        *,
        space: str | None = None,
        top_k: int | None = None,
        dormant: bool = True,
        **filters: Unpack[Filters],
    ) -> list[Memory]:
        """Returns the newest live memories. `dormant=False` omits the dormant ones."""
        return self._fetch_results(
            "recent", Memory, space, top_k=top_k, dormant=dormant, **check_filters(filters)
        )

    def list_memories(
        self,
        *,
        space: str | None = None,
        top_k: int | None = None,
        after_id: int | None = None,
        **filters: Unpack[Filters],
    ) -> list[Memory]:
        """Returns a page of live memories, newest first. `after_id` is the last id of the previous page."""
        return self._fetch_results(
            "list_memories", Memory, space, top_k=top_k, after_id=after_id, **check_filters(filters)
        )

    def list_inferred_updates(
        self,
        *,
        space: str | None = None,
        top_k: int | None = None,
        after_successor_id: int | None = None,
        after_predecessor_id: int | None = None,
        dismissed: bool = False,
    ) -> list[results.InferredUpdate]:
        """Returns a page of inferred updates, newest first. The next page starts after the last row's ids."""
        return self._fetch_results(
            "list_inferred_updates",
            results.InferredUpdate,
            space,
            top_k=top_k,
            after_successor_id=after_successor_id,
            after_predecessor_id=after_predecessor_id,
            dismissed=dismissed,
        )

    def related(
        self, id: int, *, space: str | None = None, top_k: int | None = None
    ) -> list[results.Neighbour]:
        """Returns the memory's neighbours in the graph."""
        return self._fetch_results("related", results.Neighbour, space, id=id, top_k=top_k)

    # Deleting

    def forget(self, id: int, *, space: str | None = None) -> int:
        """Deletes the memory and the versions that it replaced, and returns the number of rows deleted."""
        return int(self._write_value("forget", space, id=id))

    def forget_matching(
        self, *, space: str | None = None, dry_run: bool = True, **filters: Unpack[ExplicitFilters]
    ) -> list[results.Forgotten]:
        """Returns the memories in any state that match `filters`, and deletes them if `dry_run` is False."""
        arguments = {"dry_run": dry_run, **check_filters(filters, ExplicitFilters)}
        return self._fetch_results("forget_matching", results.Forgotten, space, not dry_run, **arguments)

    def forget_dormant(self, *, space: str | None = None, dry_run: bool = True) -> list[results.Dormant]:
        """Returns the dormant memories, and deletes them unless `dry_run`."""
        return self._fetch_results("forget_dormant", results.Dormant, space, not dry_run, dry_run=dry_run)

    def forget_space(self, space: str) -> int:
        """Deletes every memory in `space`, which is required, and returns the number of rows deleted."""
        return int(self._write_value("forget_space", validate_text(space, "space")))

    # Import and export

    def export(
        self,
        file: str | Path | IO[bytes],
        *,
        space: str | None = None,
        format: Literal["jsonl", "graphml"] | None = None,
        embeddings: bool = False,
        progress: Callable[[int, int], object] | None = None,
    ) -> int:
        """Writes everything that the caller may read to `file`, and returns the number of memories.

        `progress` receives the number of memories written and the total.
        """
        from pgmind.client.sync import transfer

        space = self._resolve_space(space)
        return transfer.export_space(self._executor, space, file, format, embeddings, progress)

    def import_file(
        self,
        file: str | Path | IO[bytes],
        *,
        space: str | None = None,
        format: Format | None = None,
        source: str | None = None,
        tags: Strings | None = None,
        private: bool = False,
        thread: str | None = None,
        only: Strings | None = None,
        columns: Mapping[str, str] | None = None,
        encoding: str = Options.encoding,
        date_order: DateOrder | None = None,
        time_zone: str | None = None,
        progress: Callable[[int, int], object] | None = None,
        on_problem: Callable[[results.RejectedRow], object] | None = None,
    ) -> results.Imported:
        """Stores a file's memories, committing each chunk. Importing the file again stores nothing twice.

        `on_problem` receives each rejected row. Without it, `RowsRejected` is raised at the end.
        """
        from pgmind.client.sync import transfer

        options = Options(
            format=format,
            source=source,
            tags=convert_to_list(tags or (), "tags"),
            private=private,
            thread=thread,
            only=convert_to_list(only or (), "only"),
            columns=columns or {},
            encoding=encoding,
            date_order=date_order,
            time_zone=time_zone,
        )
        space = self._resolve_space(space)
        return transfer.import_file(self._executor, self._models, space, file, options, progress, on_problem)

    # Maintenance

    def maintain(self, *, space: str | None = None) -> list[results.Task]:
        """Runs the maintenance that is due. Without a space or default space, in every space."""
        return maintenance.run_maintenance(self._executor, self._models, self._resolve_space(space))

    def retag(
        self, *, space: str | None = None, dry_run: bool = False, prune: bool = False
    ) -> list[results.Retagged]:
        """Adds inferred tags. `prune` also removes the inferred tags that no longer apply."""
        return self._fetch_results(
            "retag", results.Retagged, space, not dry_run, dry_run=dry_run, prune=prune
        )

    def check(self, *, space: str | None = None, repair: bool = False) -> list[results.Problem]:
        """Returns the differences between the memories and their derived data. `repair` rebuilds that data.

        Without a space or default space, it checks every space.
        """
        problems = self._fetch_results("check", results.Problem, space)
        return maintenance.repair_spaces(self._executor, self._models, problems) if repair else problems

    # Agents

    def register_agent(
        self,
        name: str,
        *,
        space: str | None = None,
        can_read: bool = True,
        can_write: bool = True,
        read_spaces: Strings | None = None,
    ) -> str:
        """Registers an agent and returns its key, which can't be retrieved again.

        `read_spaces` lets the key also read the shared memories of those spaces.
        """
        return str(
            self._write_value(
                "register_agent",
                space,
                name=name,
                can_read=can_read,
                can_write=can_write,
                read_spaces=read_spaces,
            )
        )

    def rotate_key(self, name: str, *, space: str | None = None) -> str:
        """Returns a new key for the agent, and invalidates the old one."""
        return str(self._write_value("rotate_key", space, name=name))

    def revoke_agent(self, name: str, *, space: str | None = None) -> bool:
        """Invalidates the agent's key from its next call on."""
        return bool(self._write_value("revoke_agent", space, name=name))

    def agents(self, *, space: str | None = None) -> list[results.Agent]:
        """Returns the registered agents. Without a space or default space, those of every space."""
        query = (
            f"select {format_columns(results.Agent)} from pgmind.agents "
            "where space = coalesce(%s, space) order by space, name"
        )
        rows = self._executor.fetch_rows(Statement(query, [self._resolve_space(space)]))
        return [results.Agent(*row) for row in rows]

    def whoami(self) -> results.Identity | None:
        """Returns the agent that the client's key belongs to, or None if the client has no key."""
        if self._executor.key is None:
            return None
        [identity] = self._executor.fetch_results("whoami", results.Identity, {})
        return identity

    # Settings and the installation

    def settings(self, *, space: str | None = None) -> list[results.Setting]:
        """Returns every setting with its effective value."""
        return self._fetch_results("settings", results.Setting, space)

    def configure(self, name: str, value: object, *, space: str | None = None) -> None:
        """Changes a setting; None resets it. Without a space or default space, for every space."""
        if value is not None and not isinstance(value, str):
            value = json.dumps(convert_to_json(value, "value"))
        self._write_value("configure", space, name=name, value=value)

    def model(self) -> results.Model:
        """Returns the database's embedding model."""
        return handshake.fetch_model(self._executor, self._models)

    def version(self) -> str:
        """Returns the version of the installed schema."""
        return str(self._executor.fetch_value("version", {}))

    def status(self) -> dict[str, Any]:
        """Returns the installation's layers, size and maintenance state."""
        return dict(self._executor.fetch_value("status", {}))

    def embed(self, texts: Iterable[str], *, kind: Literal["passage", "query"] = "passage") -> Vectors:
        """Returns an array with a row for each text, computed in this process by the database's model."""
        if kind not in ("passage", "query"):
            raise errors.InvalidInput(f"kind must be 'passage' or 'query', not {kind!r}")
        numbered_texts = enumerate([texts] if isinstance(texts, str) else texts, 1)
        valid_texts = [validate_text(text, f"text {number}") for number, text in numbered_texts]
        model = handshake.get_model(self._executor, self._models)
        return run_blocking(self._models.embed_texts, model, valid_texts, kind)

    def sql(self, query: str, values: Sequence[object] = (), *, writes: bool = False) -> list[dict[str, Any]]:
        """Executes one `select` as the client's agent, with `%s` for each value, and returns its rows.

        Pass `writes=True` if it changes data, so that it is not retried after a lost connection.
        """
        return self._executor.fetch_rows(Statement(query, values), writes=writes, row_factory=dict_row)

    def _resolve_space(self, space: str | None) -> str | None:
        space = self._space if space is None else space
        return None if space is None else validate_text(space, "space")

    def _fetch_results[R](
        self,
        function: str,
        result_class: type[R],
        space: str | None,
        writes: bool = False,
        /,
        **arguments: object,
    ) -> list[R]:
        arguments["space"] = self._resolve_space(space)
        return self._executor.fetch_results(function, result_class, arguments, writes=writes)

    def _write_value(self, function: str, space: str | None, /, **arguments: object) -> Any:
        arguments["space"] = self._resolve_space(space)
        return self._executor.fetch_value(function, arguments, writes=True)
