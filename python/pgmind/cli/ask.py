"""pgmind ask."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click

from pgmind import Hit
from pgmind.cli.filters import search_options
from pgmind.cli.options import Target, json_option, with_target
from pgmind.cli.output import escape_text, format_value, print_json, print_status, print_text
from pgmind.cli.search import format_hit


@click.command()
@click.argument("question")
@click.option(
    "--endpoint",
    metavar="URL",
    envvar="PGMIND_LLM_URL",
    show_envvar=True,
    help="An OpenAI-compatible API to write the answer. Its key, if any, goes in PGMIND_LLM_KEY.",
)
@click.option(
    "--model", envvar="PGMIND_LLM_MODEL", show_envvar=True, help="Its model, if it has more than one."
)
@click.option("--max-tokens", type=click.IntRange(1), metavar="N", help="A limit on what the model writes.")
@search_options
@json_option
@with_target
def ask(
    target: Target,
    question: str,
    endpoint: str | None,
    model: str | None,
    max_tokens: int | None,
    top_k: int | None,
    as_json: bool,
    **filters: Any,
) -> None:
    """Answer QUESTION from memory, with sources. If nothing is known, say so and exit with 1."""
    if top_k is not None and top_k < 1:
        raise click.UsageError("--top-k must be at least 1.")
    has_model_option = (
        click.get_current_context().get_parameter_source("model") == click.core.ParameterSource.COMMANDLINE
    )
    if not endpoint and (has_model_option or max_tokens):
        raise click.UsageError("--model and --max-tokens need --endpoint.")
    # Given top_k, recall would fill it with irrelevant memories too.
    hits: list[Hit] = target.call_method("recall", query=question, **filters)[:top_k]

    answer, cited = None, []
    if hits and endpoint:
        from pgmind.integrations.ask import Endpoint, build_prompt_rows, parse_citations, stream_answer

        prompt_rows = build_prompt_rows(hits)
        hits = hits[: len(prompt_rows)]
        chunks = stream_answer(
            question, prompt_rows, Endpoint(endpoint, model, os.getenv("PGMIND_LLM_KEY"), max_tokens)
        )
        answer = ("".join(chunks) if as_json else _print_stream(chunks)).strip()
        cited = _validate_citations(parse_citations(answer), hits)
    elif hits:
        answer, cited = hits[0].content, [hits[0].id]

    if as_json:
        print_json({"question": question, "answer": answer, "cited": cited, "memories": hits})
    elif hits:
        _print_memories(hits, "\nFrom memory:" if endpoint else None)
    if not hits:
        print_status("Nothing is known about that.")
        sys.exit(1)


def _print_stream(chunks: Iterable[str]) -> str:
    written = []
    try:
        for chunk in chunks:
            written.append(chunk)
            click.echo(escape_text(chunk), nl=False)
    finally:
        if written:
            click.echo()
    return "".join(written)


def _validate_citations(cited: Sequence[int], hits: Sequence[Hit]) -> list[int]:
    hit_ids = {hit.id for hit in hits}
    if unknown_ids := [id for id in cited if id not in hit_ids]:
        print_status(f"The answer cites what the model was not given: {format_value(unknown_ids)}.")
    elif not cited:
        print_status("The answer cites no memory: check it against them.")
    return [id for id in cited if id in hit_ids]


def _print_memories(hits: Sequence[Hit], heading: str | None) -> None:
    if heading:
        print_text(heading)
    for hit in hits:
        speaker = f"{hit.speaker}: " if hit.speaker else ""
        # Indented, a memory's later lines can't pass for other memories.
        print_text(f"[{hit.id}] {speaker}{format_hit(hit)}".replace("\n", "\n    "))
