"""Slack's workspace export, with a directory for each channel and a file for each day, or one such file."""

import json
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from pgmind.errors import InvalidInput
from pgmind.importers import messages
from pgmind.importers.formats import json_objects
from pgmind.importers.options import Options
from pgmind.importers.rows import Record, Row, Rows, Skipped, get_array, get_object
from pgmind.importers.source import Source
from pgmind.results import RejectedRow

# Other subtypes announce events, such as a member who joined.
_MESSAGE_SUBTYPES = (None, "bot_message", "me_message", "thread_broadcast", "reply_broadcast", "file_share")
_MARKUP = re.compile(r"<(?=[@#!]|[a-z]+:)([@#!]?)([^<>|]++)(?:\|([^<>]*+))?>")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def matches_source(source: Source) -> bool:
    return any(
        message.get("type") == "message" and "ts" in message
        for data in source.first_objects
        for message in _list_messages(data)
    )


def read_rows(source: Source) -> Rows:
    path, options = source.path.absolute(), source.options
    is_day_file = _DAY.fullmatch(path.stem)
    channel = path.parent.name if is_day_file else path.stem
    root = path.parent.parent if is_day_file else path.parent
    names = _read_names(root, "users.json", "org_users.json")
    private_channels = _read_names(root, "groups.json", "dms.json", "mpims.json")
    is_private = channel in private_channels or channel in private_channels.values()
    if is_private and source.is_member and not (options.private or options.only):
        yield Skipped("files of private channels and direct messages")
        return
    for value in source.read_objects():
        if isinstance(value, RejectedRow):
            yield value
            continue
        for message in _list_messages(value.data):
            row = _parse_message(value.location, message, channel, names, options)
            yield replace(row, owner=channel) if isinstance(row, Row) and options.only else row


def _list_messages(data: Record) -> list[Record]:
    """The Web API's conversations.history wraps them."""
    return list(map(get_object, get_array(data, "messages"))) if "messages" in data else [data]


def _read_names(directory: Path, *file_names: str) -> dict[str, str]:
    """Maps ids to names, from those of the export's index files that exist."""
    names: dict[str, str] = {}
    for path in filter(Path.is_file, map(directory.joinpath, file_names)):
        names |= _read_index(path, path.stat().st_mtime_ns)
    return names


@lru_cache(maxsize=8)
def _read_index(path: Path, modification_time: int) -> dict[str, str]:
    try:
        entries = json.loads(path.read_bytes())
    except RecursionError, ValueError:
        raise InvalidInput(f"{path.name} is not valid JSON") from None
    return {
        str(entry.get("id")): str(
            get_object(entry, "profile").get("real_name") or entry.get("name") or entry.get("id")
        )
        for entry in map(get_object, entries if isinstance(entries, list) else [])
    }


def _parse_message(
    location: str, message: Record, channel: str, names: dict[str, str], options: Options
) -> messages.ParsedRow:
    if message.get("type", "message") != "message" or message.get("subtype") not in _MESSAGE_SUBTYPES:
        return Skipped("channel events")
    timestamp, user_id = message.get("ts"), str(message.get("user") or "")
    if not timestamp:
        return RejectedRow(location, "the message has no ts")
    profile_name = get_object(message, "user_profile").get("real_name")
    thread_timestamp = message.get("thread_ts")
    data = {
        "role": "user",
        "name": names.get(user_id)
        or profile_name
        or message.get("username")
        or user_id
        or message.get("bot_id"),
        "content": _convert_markup(str(message.get("text") or ""), names),
        "created_at": timestamp,
    }
    thread = f"slack #{channel}" + (f" {thread_timestamp}" if thread_timestamp else "")
    row = messages.parse_message(location, data, options, thread)
    row = messages.add_external_id(row, f"slack:{channel}:{timestamp}")
    return messages.add_previous_record(row, json_objects.parse_object(location, message, options))


def _convert_markup(text: str, names: dict[str, str]) -> str:
    """Spells out mentions and links. Slack escapes only three characters."""

    def convert_reference(match: re.Match[str]) -> str:
        sigil, target, label = match.groups()
        if sigil:
            return ("#" if sigil == "#" else "@") + (label or names.get(target) or target).removeprefix("@")
        return f"{label} ({target})" if label and label not in target else target.removeprefix("mailto:")

    return (
        _MARKUP.sub(convert_reference, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    )
