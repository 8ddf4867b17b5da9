"""The knowledge graph of the reference MCP memory server: its file, or the result of read_graph."""

from collections.abc import Iterator

from pgmind.importers.rows import MAX_LABEL_LENGTH, Record, Row, Rows, compute_digest, get_array, get_object
from pgmind.importers.source import Source
from pgmind.results import RejectedRow

_RELATION_KEYS = ("from", "relationType", "to")


def matches_source(source: Source) -> bool:
    return any(
        "entityType" in record or "relationType" in record
        for data in source.first_objects
        for record in _list_records(data)
    )


def read_rows(source: Source) -> Rows:
    """A relation becomes a sentence, and a link between the first memories of its two entities."""
    names: set[str] = set()
    links: list[tuple[str, str, str, str]] = []
    for value in source.read_objects():
        if isinstance(value, RejectedRow):
            yield value
            continue
        for record in _list_records(value.data):
            if _is_label(record.get("name")):
                yield from _parse_entity(value.location, record, record["name"] not in names)
                names.add(record["name"])
            elif all(_is_label(record.get(key)) for key in _RELATION_KEYS):
                subject, relation, target = (record[key] for key in _RELATION_KEYS)
                links.append((value.location, subject, relation, target))
                content = f"{subject} {relation.replace('_', ' ')} {target}"
                yield Row(value.location, {"content": content}, kind="note", section=f"{subject}\n{relation}")
            else:
                yield RejectedRow(value.location, "expected an entity's name, or from, to and relationType")
    for location, subject, relation, target in links:
        if subject != target and {subject, target} <= names:
            ids = {"id": compute_digest(subject), "other_id": compute_digest(target)}
            yield Row(location, {"type": "link", "relation": relation, "weight": 1} | ids)
    yield Row("the end", {"type": "end"})


def _list_records(data: Record) -> list[Record]:
    if "entities" not in data:
        return [data]
    return list(map(get_object, get_array(data, "entities") + get_array(data, "relations")))


def _is_label(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= MAX_LABEL_LENGTH


def _parse_entity(location: str, entity: Record, is_first: bool) -> Iterator[Row]:
    name, entity_type = entity["name"], str(entity.get("entityType") or "entity")[:MAX_LABEL_LENGTH]
    observations = [text for text in get_array(entity, "observations") if str(text or "").strip()]
    for index, observation in enumerate(observations or [entity_type]):
        record: Record = {
            "content": f"{name}: {observation}",
            "metadata": {"entity": name, "entity_type": entity_type},
        }
        if is_first and index == 0:
            record["id"] = compute_digest(name)
        yield Row(location, record, kind="note", section=name)
