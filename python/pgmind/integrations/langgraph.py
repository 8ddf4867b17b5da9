"""A LangGraph store on pgmind. It needs the `langgraph` extra.

Each item is a memory with an `external_id`. Its content is the text to search, and its metadata holds the
namespace, the key and the value.
"""

import asyncio
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    get_text_at_path,
    validate_op_namespace,
)

from pgmind.client.arguments import Filters
from pgmind.client.sync.mind import Mind
from pgmind.errors import InvalidInput, NotFound, PermissionDenied
from pgmind.integrations.langgraph_filters import build_predicate
from pgmind.results import Hit, Memory
from pgmind.validation import convert_to_json

type Namespace = tuple[str, ...]

_SOURCE = "langgraph"
_WHOLE_VALUE = "$"
_UNINDEXED_CONTENT = "(not indexed)"
_MAX_CONTENT_LENGTH = 100_000
_MAX_TOP_K = 10_000

# The items of the client's default space that are in one state.
_FROM_ITEMS = """
    from pgmind.memories
    where space = coalesce(
        %s, (select space from pgmind.whoami()), nullif(current_setting('pgmind.space', true), ''), 'default'
    ) and metadata ? 'namespace_prefixes' and state = %s
"""


class PgmindStore(BaseStore):
    """A `BaseStore` in the default space of `mind`, with filters, TTL and semantic search.

    `fields` lists the JSON paths that a search reads, by default the whole value. `ttl` is LangGraph's
    `TTLConfig`. The asynchronous methods run on a worker thread.
    """

    supports_ttl = True

    def __init__(
        self, mind: Mind, *, fields: Sequence[str] = (_WHOLE_VALUE,), ttl: TTLConfig | None = None
    ) -> None:
        if not isinstance(mind, Mind):
            raise TypeError(f"mind must be the result of pgmind.connect(), not {type(mind).__name__}")
        self._mind = mind
        self._fields = [fields] if isinstance(fields, str) else list(fields)
        self.ttl_config = ttl

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's stores, the reads precede the writes, and the last write to a key wins."""
        operations = list(ops)
        for operation in operations:
            validate_op_namespace(operation)
        writes = {(op.namespace, op.key): op for op in operations if isinstance(op, PutOp)}.values()
        items = [self._build_memory(op, op.value) for op in writes if op.value is not None]
        results = [self._read(operation) for operation in operations]
        if items:
            self._mind.store_many(items)
        for write in writes:
            if write.value is None:
                self._delete_item(write.namespace, write.key)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def sweep_ttl(self) -> int:
        """Deletes the expired items, which no read returns, and returns their number."""
        rows = self._mind.sql(f"select id {_FROM_ITEMS}", [self._mind.space, "expired"])
        return sum(self._mind.forget(row["id"]) > 0 for row in rows)

    def _read(self, operation: Op) -> Result:
        match operation:
            case GetOp():
                return self._get_item(operation)
            case SearchOp():
                return self._search_items(operation)
            case ListNamespacesOp():
                return self._list_namespaces(operation)
            case PutOp():
                return None
        raise TypeError(f"unknown operation {type(operation).__name__}")

    def _build_memory(self, operation: PutOp, value: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise InvalidInput(f"value must be a mapping, not {type(value).__name__}")
        value = convert_to_json(value, "value")
        fields = self._fields if operation.index is None else operation.index or []
        content = "\n".join(text for field in fields for text in _extract_texts(value, field)).strip()
        namespace = operation.namespace
        return {
            "content": content[:_MAX_CONTENT_LENGTH] or _UNINDEXED_CONTENT,
            "source": _SOURCE,
            "external_id": _build_external_id(namespace, operation.key),
            "expires_at": _compute_expiry(operation.ttl),
            "metadata": {
                "namespace": _join_labels(namespace),
                "namespace_prefixes": [_join_labels(namespace[:end]) for end in range(len(namespace) + 1)],
                "key": operation.key,
                "value": value,
                "is_indexed": bool(content),
                "ttl": operation.ttl,
            },
        }

    def _delete_item(self, namespace: Namespace, key: str) -> None:
        # forget raises if the caller may not delete the item, and forget_matching takes expired versions.
        if memory := self._mind.get(external_id=_build_external_id(namespace, key)):
            self._mind.forget(memory.id)
        selector = _select_prefix(namespace) | {"namespace": _join_labels(namespace), "key": key}
        self._mind.forget_matching(metadata=selector, dry_run=False)

    def _get_item(self, operation: GetOp) -> Item | None:
        memory = self._mind.get(external_id=_build_external_id(operation.namespace, operation.key))
        if memory is None or memory.state != "live":
            return None
        if operation.refresh_ttl:
            self._refresh_ttl(memory)
        return Item(**_get_item_fields(memory))

    def _search_items(self, operation: SearchOp) -> list[SearchItem]:
        stop = _compute_page_end(operation.offset, operation.limit)
        selector = _select_prefix(operation.namespace_prefix)
        predicate = build_predicate("$.value", operation.filter) if operation.filter else None
        memories: list[Hit | Memory] = []
        if operation.query and operation.query.strip():
            indexed = Filters(metadata=selector | {"is_indexed": True}, metadata_path=predicate)
            memories += self._recall_live(operation.query, stop, indexed)
            selector |= {"is_indexed": False}  # these follow the ranked items, without a score
        listed = self._iterate_memories(stop, Filters(metadata=selector, metadata_path=predicate))
        memories += islice(listed, stop - len(memories))
        page = memories[operation.offset :]
        if operation.refresh_ttl:
            for memory in page:
                self._refresh_ttl(memory)
        return [
            SearchItem(**_get_item_fields(memory), score=memory.score if isinstance(memory, Hit) else None)
            for memory in page
        ]

    def _recall_live(self, query: str, count: int, filters: Filters) -> list[Hit]:
        """A question about the past also recalls earlier values, which a store must not return."""
        top_k = max(count, 1)
        while True:
            hits = self._mind.recall(query, top_k=top_k, **filters)
            live_hits = [hit for hit in hits if hit.state == "live"]
            if len(live_hits) >= count or len(hits) < top_k or top_k == _MAX_TOP_K:
                return live_hits[:count]
            top_k = min(4 * top_k, _MAX_TOP_K)

    def _iterate_memories(self, expected_count: int, filters: Filters) -> Iterator[Memory]:
        page_size = min(expected_count, _MAX_TOP_K)
        after_id = None
        while True:
            page = self._mind.list_memories(top_k=page_size, after_id=after_id, **filters)
            yield from page
            if len(page) < page_size:
                return
            after_id = page[-1].id

    def _list_namespaces(self, operation: ListNamespacesOp) -> list[Namespace]:
        stop = _compute_page_end(operation.offset, operation.limit)
        rows = self._mind.sql(
            f"select distinct metadata ->> 'namespace' as namespace {_FROM_ITEMS}", [self._mind.space, "live"]
        )
        namespaces = {
            namespace[: operation.max_depth]
            for namespace in (_split_labels(row["namespace"]) for row in rows)
            if all(_matches_condition(namespace, condition) for condition in operation.match_conditions or ())
        }
        return sorted(namespaces)[operation.offset : stop]

    def _refresh_ttl(self, memory: Hit | Memory) -> None:
        if expiry := _compute_expiry(memory.metadata["ttl"]):
            # The read succeeds even if the item has since been deleted or replaced, or the key is read-only.
            with suppress(NotFound, InvalidInput, PermissionDenied):
                self._mind.update_memory(memory.id, expires_at=expiry)


def _join_labels(namespace: Namespace) -> str:
    return ".".join(namespace)  # LangGraph forbids periods and empty strings in labels


def _split_labels(text: str) -> Namespace:
    return tuple(text.split(".")) if text else ()


def _select_prefix(prefix: Namespace) -> dict[str, Any]:
    """Returns a `metadata` filter. It compares whole prefixes, so `user.1` never matches `user.10`."""
    return {"namespace_prefixes": [_join_labels(prefix)]}


def _build_external_id(namespace: Namespace, key: str) -> str:
    """Returns a digest, as a namespace and a key may exceed the length limit of `external_id`."""
    return f"{_SOURCE}:{hashlib.sha256(json.dumps([namespace, key]).encode()).hexdigest()}"


def _compute_expiry(ttl_minutes: float | None) -> datetime | None:
    return None if ttl_minutes is None else datetime.now(UTC) + timedelta(minutes=ttl_minutes)


def _compute_page_end(offset: int, limit: int) -> int:
    if min(offset, limit) < 0:
        raise InvalidInput(f"offset and limit must not be negative, and are {offset} and {limit}")
    return offset + limit


def _extract_texts(value: Any, field: str) -> Iterable[str]:
    return _flatten_value(value, "") if field == _WHOLE_VALUE else get_text_at_path(value, field)


def _flatten_value(value: Any, label: str) -> Iterator[str]:
    """Yields `key: text` for each scalar, because JSON's escapes would run words together."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _flatten_value(member, f"{key}: ")
    elif isinstance(value, list):
        for element in value:
            yield from _flatten_value(element, label)
    elif value is not None:
        yield f"{label}{value}"


def _get_item_fields(memory: Hit | Memory) -> dict[str, Any]:
    return {
        "namespace": _split_labels(memory.metadata["namespace"]),
        "key": memory.metadata["key"],
        "value": memory.metadata["value"],
        "created_at": memory.created_at,
        "updated_at": memory.created_at,
    }


def _matches_condition(namespace: Namespace, condition: MatchCondition) -> bool:
    length = len(condition.path)
    if len(namespace) < length:
        return False
    labels = namespace[:length] if condition.match_type == "prefix" else namespace[len(namespace) - length :]
    return all(pattern in ("*", label) for pattern, label in zip(condition.path, labels, strict=True))
