"""psycopg adapters. They are registered on pgmind's own cursors, never on a caller's connection."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

from pgvector import Vector
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Dumper, Loader
from psycopg.pq import Format


class _VectorDumper(Dumper):
    """Declares no type OID: the server infers the type, in whichever schema pgvector is installed."""

    format = Format.BINARY

    def dump(self, vector: Vector) -> bytes:
        return vector.to_binary()


class _UtcLoader(Loader):
    """Loads in UTC: the session's time zone could move years 1 and 9999 out of datetime's range."""

    format = Format.BINARY
    _epoch = datetime(2000, 1, 1, tzinfo=UTC)

    def load(self, data: Buffer) -> datetime:
        return self._epoch + timedelta(0, 0, int.from_bytes(data, signed=True))


class _JsonbLoader(Loader):
    """Skips json.loads' encoding detection: Postgres sends a version byte followed by valid UTF-8."""

    format = Format.BINARY
    _decoder = json.JSONDecoder()

    def load(self, data: Buffer) -> Any:
        return self._decoder.raw_decode(str(data, "utf-8"), 1)[0]


def register_adapters(adapters: AdaptersMap) -> None:
    adapters.register_dumper(Vector, _VectorDumper)
    adapters.register_loader("timestamptz", _UtcLoader)
    adapters.register_loader("jsonb", _JsonbLoader)
