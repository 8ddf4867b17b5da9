"""pgmind store and store-messages."""

import json
import sys
from collections import Counter
from typing import IO, Any

import click

from pgmind import InvalidInput
from pgmind.cli.options import (
    Target,
    build_tags_option,
    category_option,
    json_option,
    metadata_type,
    visibility_option,
    with_target,
)
from pgmind.cli.output import format_value, print_json, print_status, print_text


@click.command()
@click.argument("content")
@click.option("-s", "--source", required=True, help="Where it came from, such as 'kick-off call'.")
@build_tags_option("Its tags.")
@category_option
@click.option("--importance", type=float, metavar="0..1", help="Important memories decay more slowly.")
@click.option("--created-at", metavar="TIME", help="The creation time, for a backfill.")
@click.option("--discovered-on", metavar="DATE", help="The day on which it was learned.")
@click.option("--expires-at", metavar="TIME", help="When it stops being recalled.")
@visibility_option
@click.option("--supersedes", type=int, multiple=True, metavar="ID", help="A memory that it replaces.")
@click.option("--thread", help="The conversation that it belongs to.")
@click.option("--speaker", help="Who said it.")
@click.option("--metadata", type=metadata_type, help="An object to store with it.")
@click.option("--external-id", metavar="TEXT", help="Your own id for it. The same id again updates it.")
@click.option("--deduplicate/--no-deduplicate", default=True, help="Join it to a memory that says the same.")
@json_option
@with_target
def store(target: Target, content: str, supersedes: tuple[int, ...], as_json: bool, **fields: Any) -> None:
    """Store one memory. With - as CONTENT, read it from standard input."""
    stored = target.call_method(
        "store", content=read_content(content), supersedes=supersedes or None, **fields
    )
    if as_json:
        print_json(stored)
        return
    similar = f"; similar: {format_value(stored.similar_ids)}" if stored.similar_ids else ""
    print_text(f"Stored {stored.id} ({stored.action}{similar})")
    if stored.similar_ids and stored.action == "new" and not supersedes:
        print_status("Both are kept. If one replaces the other, run: pgmind supersede OLD_ID NEW_ID")


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--thread", required=True, help="The conversation's name.")
@click.option("-s", "--source", required=True, help="Where it came from, such as 'support chat'.")
@build_tags_option("Tags for every message.")
@visibility_option
@click.option("--metadata", type=metadata_type, help="An object to store with every message.")
@json_option
@with_target
def store_messages(target: Target, file: IO[bytes], as_json: bool, **options: Any) -> None:
    """Store the new messages in FILE, a JSON array of {role, content} objects. "-" is standard input."""
    try:
        messages = json.load(file)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the file is not valid JSON: {error}") from None
    stored = target.call_method("store_messages", messages=messages, **options)
    if as_json:
        print_json(stored)
    else:
        counts = Counter(message.action for message in stored)
        print_text(
            f"Messages: {', '.join(f'{count:,} {action}' for action, count in counts.items()) or 'none'}."
        )


def read_content(argument: str) -> str:
    """Returns `argument`, or standard input if it is "-". The client rejects invalid UTF-8 by name."""
    if argument != "-":
        return argument
    return sys.stdin.buffer.read().decode(errors="surrogateescape").rstrip("\r\n")
