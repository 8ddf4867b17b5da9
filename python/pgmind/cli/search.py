"""pgmind recall and why-not."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import click

from pgmind import Hit
from pgmind.cli.filters import search_options
from pgmind.cli.options import Target, id_argument, json_option, with_target
from pgmind.cli.output import print_fields, print_json, print_status, print_table
from pgmind.prompt import describe_status

_NON_SIGNAL_KEYS = frozenset({"edge", "outdates", "version_of", "score_before_rerank"})


@click.command()
@click.argument("query")
@search_options
@click.option("--reinforce/--no-reinforce", default=True, help="Count this as a use of the best hits.")
@click.option("--rerank", is_flag=True, help="Reorder with a cross-encoder (sentence-transformers extra).")
@click.option("--why", is_flag=True, help="Show each signal's contribution to the score.")
@json_option
@with_target
def recall(target: Target, query: str, why: bool, as_json: bool, **options: Any) -> None:
    """Find the memories that answer QUERY, best first. Without --top-k, only the relevant ones."""
    hits = target.call_method("recall", query=query, **options)
    if as_json:
        print_json(hits)
    else:
        print_hits(hits, shows_why=why, shows_space=bool(options["spaces"]))


@click.command()
@click.argument("query")
@id_argument
@search_options
@json_option
@with_target
def why_not(target: Target, query: str, id: int, as_json: bool, **options: Any) -> None:
    """Report which filter, threshold or rank excludes memory ID from the recall of QUERY."""
    verdict = target.call_method("why_not", query=query, id=id, **options)
    print_fields(asdict(verdict) | ({} if as_json else {"why": format_why(verdict.why or {})}), as_json)


def print_hits(hits: Sequence[Hit], *, shows_why: bool = False, shows_space: bool = False) -> None:
    if not hits:
        print_status("Nothing relevant is remembered.")
        return
    rows = [
        {"id": hit.id, "score": hit.score}
        | ({"space": hit.space} if shows_space else {})
        | {"memory": format_hit(hit)}
        | ({"why": format_why(hit.why)} if shows_why else {"tags": hit.tags})
        for hit in hits
    ]
    print_table(list(rows[0]), [list(row.values()) for row in rows])


def format_hit(hit: Hit) -> str:
    """Returns the content and provenance, preceded by the status of a memory that is not current."""
    status = describe_status(hit)
    return f"{f'({status}) ' if status else ''}{hit.content} {hit.provenance}"


def format_why(why: Mapping[str, Any]) -> str:
    """Returns the terms of the score in descending order, with the graph signal's edge."""
    signals = {name: value for name, value in why.items() if name not in _NON_SIGNAL_KEYS}
    terms = ", ".join(
        f"{name} {value:+.2f}" + (_format_edge(why.get("edge")) if name == "graph" else "")
        for name, value in sorted(signals.items(), key=lambda signal: -signal[1])
        if round(value, 2)
    )
    original_score = why.get("score_before_rerank")
    return terms if original_score is None else f"{original_score:.2f} before reranking: {terms}"


def _format_edge(edge: Mapping[str, Any] | None) -> str:
    if not edge:
        return ""
    origin = f"from {edge['from']}" if edge.get("from") else "named in the question"
    return f" ({origin}: {edge['relation']})" if edge.get("relation") else f" ({origin})"
