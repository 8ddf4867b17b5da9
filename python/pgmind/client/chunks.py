"""Splits the items of `store_many` into chunks of one SQL call each, and buffers them."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pgmind import errors
from pgmind.client.arguments import convert_items, encode_json
from pgmind.embedding.vectors import is_embeddable

# SQL's limit. Chunks are large because the space stays locked from the end of the first call to the commit.
MAX_CHUNK_ITEMS = 10_000
MAX_CHUNK_CHARACTERS = 64_000_000  # including the embeddings that are still to be added

_CHARACTERS_PER_DIMENSION = 14  # in pgvector's text format
_MIN_CHARACTERS_PER_WINDOW = 200
_MAX_BUFFER_BYTES_IN_MEMORY = 16 * 2**20
_ITEM_LABEL = re.compile(r"^item (\d+)")


@dataclass
class Chunk:
    offset: int  # the number of items in earlier chunks
    items: list[str] = field(default_factory=list)  # JSON objects
    unembedded: dict[int, str] = field(
        default_factory=dict
    )  # the content of items without a vector, by index

    def add_embedding(self, index: int, embedding: object) -> None:
        self.items[index] = f'{self.items[index][:-1]},"embedding":{encode_json(embedding)}}}'


class EncodedChunk(NamedTuple):
    offset: int
    item_count: int
    json_array: str


class ChunkBuffer:
    """Keeps encoded chunks in memory, and beyond a limit in an anonymous temporary file."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MAX_BUFFER_BYTES_IN_MEMORY)  # noqa: SIM115
        self._extents: list[tuple[int, int]] = []  # the offset and item count of each chunk

    def __len__(self) -> int:
        return len(self._extents)

    def __iter__(self) -> Iterator[EncodedChunk]:
        self._file.seek(0)
        for offset, item_count in self._extents:
            yield EncodedChunk(offset, item_count, self._file.readline().decode())

    def append(self, chunk: Chunk) -> None:
        self._file.write(f"[{','.join(chunk.items)}]\n".encode())
        self._extents.append((chunk.offset, len(chunk.items)))

    def close(self) -> None:
        self._file.close()


def split_items(items: Iterable[object], dimensions: int) -> Iterator[tuple[Chunk, bool]]:
    """Validates `items`, and yields at least one chunk, each with whether it is the only one."""
    chunk, chunk_size = Chunk(0), 0
    for index, item in enumerate(convert_items(items, "item")):
        encoded_item = encode_json(item)
        item_size = len(encoded_item)
        if needs_embedding := "embedding" not in item and is_embeddable(item.get("content")):
            window_count = 1 + len(item["content"]) // _MIN_CHARACTERS_PER_WINDOW
            item_size += window_count * dimensions * _CHARACTERS_PER_DIMENSION
        if chunk.items and (
            len(chunk.items) >= MAX_CHUNK_ITEMS or chunk_size + item_size > MAX_CHUNK_CHARACTERS
        ):
            yield chunk, False
            chunk, chunk_size = Chunk(index), 0
        if needs_embedding:
            chunk.unembedded[len(chunk.items)] = item["content"]
        chunk.items.append(encoded_item)
        chunk_size += item_size
    yield chunk, chunk.offset == 0


def renumber_error(error: Exception, chunk: EncodedChunk, chunk_count: int) -> Exception:
    """Changes the item number in an error of SQL from the chunk's numbering to the whole input's."""
    if not isinstance(error, errors.Error) or isinstance(error, errors.InvalidKey | errors.PermissionDenied):
        return error
    if chunk_count > 1 and chunk.item_count == 1:  # SQL doesn't number a single item
        return error.replace_message(f"item {chunk.offset + 1}: {error.message}")
    return error.replace_message(
        _ITEM_LABEL.sub(lambda match: f"item {int(match[1]) + chunk.offset}", error.message)
    )
