"""Applies an import's options to a row's record, and computes the digests that identify it."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from pgmind import validation
from pgmind.importers import masking
from pgmind.importers.options import Format, Options
from pgmind.importers.rows import Record, Row, compute_digest

_TIMESTAMP_FIELDS = ("created_at", "expires_at", "replaced_at", "last_used_at", "revoked_at")


class EncodedRecord(NamedTuple):
    type: str
    text: str  # JSON
    content: str | None  # the text to embed
    digest: str | None = None  # of an item: the same in any copy of the file, whatever its name
    previous_digest: str | None = None  # what 0.1.0 computed for the same row


def extend_object(text: str, additions: Record) -> str:
    """Adds keys to a serialized JSON object. Of two equal keys, Postgres keeps the last."""
    return f"{text[:-1]},{json.dumps(additions)[1:]}" if additions else text


@dataclass
class RecordEncoder:
    """Encodes the rows of one file."""

    options: Options
    format: Format
    model: str
    default_source: str
    has_usable_embeddings: bool = False

    def encode_row(self, row: Row) -> EncodedRecord:
        """Raises InvalidInput for a value that Postgres can't store."""
        record = validation.convert_to_json(row.record, "the row")
        record_type = record.get("type", "item")
        if record_type == "pgmind":
            self.has_usable_embeddings = record.get("model") == self.model
        additions = self._resolve_timestamps(record_type, record)
        digests: tuple[str, ...] = ()
        if record_type == "memory":
            additions |= self._get_overrides(record, "tags_origin")
            additions |= {} if self.has_usable_embeddings else {"embedding": None}
        elif record_type == "item":
            previous_digest = self._compute_item_digest(row.previous_record or record)
            if row.kind == "message":
                record["content"] = masking.mask_secrets(record["content"])
            digests = self._compute_item_digest(record), previous_digest
            additions |= self._get_item_overrides(record)
            additions["source"] = additions["source"] or self.default_source
        content = record.get("content")
        needs_embedding = record_type in ("item", "memory") and not (record | additions).get("embedding")
        text = extend_object(row.verbatim or json.dumps(record, ensure_ascii=False), additions)
        return EncodedRecord(
            record_type, text, content if needs_embedding and isinstance(content, str) else None, *digests
        )

    def _resolve_timestamps(self, record_type: str, record: Record) -> Record:
        """SQL reads an item's times in the space's zone. Another program's store uses this host's zone."""
        time_zone = self.options.time_zone
        if self.format == "pgmind" or (record_type == "item" and not time_zone):
            return {}
        return {
            field: validation.resolve_timestamp(record[field], field, time_zone).isoformat()
            for field in _TIMESTAMP_FIELDS
            if record.get(field) is not None
        }

    def _get_overrides(self, record: Record, tags_field: str) -> Record:
        overrides: Record = {"visibility": "private"} if self.options.private else {}
        if self.options.tags and isinstance(tags := record.get(tags_field) or [], list):
            overrides[tags_field] = [*tags, *self.options.tags]
        return overrides

    def _get_item_overrides(self, item: Record) -> Record:
        overrides = self._get_overrides(item, "tags") | {"source": item.get("source") or self.options.source}
        return overrides | ({"thread": self.options.thread} if self.options.thread else {})

    def _compute_item_digest(self, item: Record) -> str:
        item = item | self._get_item_overrides(item)
        return compute_digest(
            {field: value for field, value in item.items() if value is not None and field != "id"}
        )
