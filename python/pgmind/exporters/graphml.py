"""GraphML, with the labels that Neo4j's apoc.import.graphml reads."""

import json
import re
from typing import Any
from xml.sax.saxutils import escape

_TEXT_FIELDS = [
    "content",
    "source",
    "category",
    "tags",
    "state",
    "visibility",
    "author",
    "created_at",
    "discovered_on",
    "thread",
    "speaker",
]
# APOC takes a key's id for the property's name, so they are the same.
_KEYS = [
    *(("node", name, "string") for name in ("labels", *_TEXT_FIELDS, "exact")),
    ("node", "memory_id", "long"),
    ("node", "importance", "double"),
    ("node", "strength", "double"),
    *(("edge", name, "string") for name in ("label", "relation", "exact_relation")),
    ("edge", "weight", "double"),
]
_INVALID_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# A parser would normalize \r to a newline, and a terminal would interpret the others.
_NEEDS_CHARACTER_REFERENCE = re.compile("[\r\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

_HEADER = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    + "".join(
        f'<key id="{name}" for="{domain}" attr.name="{name}" attr.type="{kind}"/>\n'
        for domain, name, kind in _KEYS
    )
    + '<graph id="G" edgedefault="directed">\n'
)
FOOTER = "</graph>\n</graphml>\n"


def format_element(line: str) -> str:
    """Formats a record of pgmind.export_graph. User text is always data, never a label or an attribute."""
    record = json.loads(line)
    kind, id = record.pop("type"), record.pop("id", None)
    if kind == "graph":
        return _HEADER
    if kind == "memory":
        # XML can't represent most control characters. They are escaped, and `exact` has the original.
        originals = {
            name: text
            for name, text in record.items()
            if isinstance(text, str) and _INVALID_IN_XML.search(text)
        }
        record |= {
            "tags": json.dumps(record["tags"], ensure_ascii=False),
            "exact": (originals and json.dumps(originals)) or None,
        }
        data = _format_data({"labels": ":Memory", "memory_id": id} | record)
        return f'<node id="n{id}" labels=":Memory">{data}</node>\n'
    label, relation = record["kind"].upper(), record["relation"]
    exact = json.dumps(relation) if _INVALID_IN_XML.search(relation) else None
    data = _format_data(
        {"label": label, "relation": relation, "exact_relation": exact, "weight": record["weight"]}
    )
    return f'<edge source="n{id}" target="n{record["other_id"]}" label="{label}">{data}</edge>\n'


def _format_data(values: dict[str, Any]) -> str:
    return "".join(
        f'<data key="{key}">{_escape_text(str(value))}</data>'
        for key, value in values.items()
        if value is not None
    )


def _escape_text(text: str) -> str:
    escaped = _INVALID_IN_XML.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    return _NEEDS_CHARACTER_REFERENCE.sub(lambda match: f"&#{ord(match[0])};", escape(escaped))
