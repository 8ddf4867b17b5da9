"""The ways to reach pgmind, each as a function of a method and its arguments."""

import http.client
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, closing, contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any
from urllib.parse import urlencode

import httpx2
import psycopg
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent
from psycopg import sql
from psycopg.rows import dict_row
from psycopg.types.json import Jsonb

import pgmind
from benchmarks.support.database import Database
from pgmind.dashboard import Dashboard
from pgmind.mcp.tools import TOOLS

Arguments = Mapping[str, Any]
Rows = list[dict[str, Any]]

PGMIND = [sys.executable, "-m", "pgmind"]
STORING_METHODS = ("store", "store_many", "store_messages", "update_memory")


@dataclass(frozen=True)
class Interface:
    methods: Collection[str]
    call: Callable[[str, Arguments], Rows]  # only the rows of STORING_METHODS are read
    key: str | None = None  # of the agent that it acts as


@contextmanager
def open_sql_interface(db: Database, space: str) -> Iterator[Interface]:
    def call(method: str, arguments: Arguments) -> Rows:
        given = {
            name: Jsonb(value) if name in ("items", "messages") else value
            for name, value in arguments.items()
        }
        if method != "status":
            given["space"] = space
        named = (sql.SQL("{} => {}").format(sql.Identifier(name), sql.Placeholder(name)) for name in given)
        query = sql.SQL("select * from pgmind.{}({})").format(
            sql.Identifier(method), sql.SQL(", ").join(named)
        )
        return conn.execute(query, given).fetchall()

    with psycopg.connect(db.dsn, autocommit=True, row_factory=dict_row) as conn:
        functions = conn.execute("select proname from pg_proc where pronamespace = 'pgmind'::regnamespace")
        yield Interface({row["proname"] for row in functions}, call)


@contextmanager
def open_python_interface(db: Database, space: str) -> Iterator[Interface]:
    def call(method: str, arguments: Arguments) -> Rows:
        result = getattr(mind, method)(**arguments)
        if method not in STORING_METHODS:
            return []
        return [asdict(stored) for stored in (result if isinstance(result, list) else [result])]

    with pgmind.connect(db.dsn, space=space) as mind:
        yield Interface(set(dir(mind)) - {"export"}, call)  # benchmarks.performance.transfer times that


_COMMANDS = {
    "store": "store --json --source {source} -- {content}",
    "store_messages": "store-messages - --json --thread {thread} --source {source}",
    "update_memory": "update {id} --json --source {source} --content={content}",
    "supersede_memory": "supersede {id} {replaced_by}",
    "retract_memory": "retract {id}",
    "build_context": "context -- {query}",
    "list_memories": "list",
    "list_inferred_updates": "list-inferred-updates",
    "forget_matching": "forget-matching --tags {tags[0]}",
    "recall": "recall --top-k {top_k} --no-reinforce -- {query}",
    "why_not": "why-not -- {query} {id}",
    "get": "get {id}",
    "history": "history {id}",
    "recent": "recent",
    "related": "related {id}",
    "link": "link {id} {other_id}",
    "pin": "pin {id}",
    "restore": "restore {id}",
    "forget": "forget {id}",
    "status": "status",
    "settings": "config",
    "retag": "retag --dry-run",
    "forget_dormant": "prune",
    "maintain": "maintain",
}


def _list_rows(value: dict[str, Any] | Rows) -> Rows:
    return value if isinstance(value, list) else [value]


@contextmanager
def _prepare_environment(db: Database, space: str) -> Iterator[dict[str, str]]:
    """For a program that runs from bytecode, as pip leaves it, however it was installed here."""
    unset = ("PGMIND_KEY", "PGMIND_STANDBY_SECONDS", "PYTHONDONTWRITEBYTECODE")
    kept = {name: value for name, value in os.environ.items() if name not in unset}
    with tempfile.TemporaryDirectory() as bytecode:
        yield {"PYTHONPYCACHEPREFIX": bytecode, **kept, "PGMIND_DSN": db.dsn, "PGMIND_SPACE": space}


@contextmanager
def open_cli_interface(db: Database, space: str) -> Iterator[Interface]:
    def call(method: str, arguments: Arguments) -> Rows:
        words = [word.format_map(arguments) for word in _COMMANDS[method].split()]
        messages = json.dumps(arguments.get("messages")).encode()
        printed = subprocess.run([*PGMIND, *words], input=messages, env=environment, capture_output=True)
        if printed.returncode:
            raise RuntimeError(printed.stderr.decode())
        return _list_rows(json.loads(printed.stdout)) if method in STORING_METHODS else []

    with _prepare_environment(db, space) as environment:
        for _ in range(4):  # starts the daemon
            call("recall", {"query": "warm up", "top_k": 1})
        yield Interface(_COMMANDS, call)


def _connect_stdio(environment: dict[str, str]) -> Client:
    arguments = [*PGMIND[1:], "mcp", "--no-ui"]
    return Client(StdioServerParameters(command=PGMIND[0], args=arguments, env=environment))


@asynccontextmanager
async def _connect_http(environment: dict[str, str], key: str) -> AsyncIterator[Client]:
    command = [*PGMIND, "mcp", "--http", "--port", "0", "--no-ui"]
    headers = {"Authorization": f"Bearer {key}"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(line.split()[-1] for line in server.stderr or () if line.startswith("Serving MCP"))
            async with (
                httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as web,
                Client(streamable_http_client(url, http_client=web)) as client,
            ):
                yield client
        finally:
            server.terminate()


@contextmanager
def _open_mcp_interface(connect: AbstractAsyncContextManager[Client]) -> Iterator[Interface]:
    def call(method: str, arguments: Arguments) -> Rows:
        result = portal.call(client.call_tool, method, dict(arguments))
        text = "".join(block.text for block in result.content if isinstance(block, TextContent))
        if result.is_error:
            raise RuntimeError(f"{method} failed: {text}")
        return [json.loads(line) for line in text.splitlines() if line.startswith("{")]

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connect) as client:
        yield Interface(TOOLS, call)


@contextmanager
def open_stdio_interface(db: Database, space: str) -> Iterator[Interface]:
    def call(method: str, arguments: Arguments) -> Rows:
        if method != "start":
            return tools.call(method, arguments)
        started.enter_context(_open_mcp_interface(_connect_stdio(environment)))  # returns after the handshake
        return []

    with (
        _prepare_environment(db, space) as environment,
        _open_mcp_interface(_connect_stdio(environment)) as tools,
        ExitStack() as started,
    ):
        yield Interface({*tools.methods, "start"}, call)


@contextmanager
def open_http_interface(db: Database, space: str) -> Iterator[Interface]:
    name = f"benchmark-{os.urandom(4).hex()}"
    key = db.mind.register_agent(name, space=space)
    try:
        with (
            _prepare_environment(db, space) as environment,
            _open_mcp_interface(_connect_http(environment, key)) as tools,
        ):
            yield replace(tools, key=key)
    finally:
        db.mind.revoke_agent(name, space=space)


# The page's request for each method. That for `get` also brings the versions, neighbours and decay curve.
_REQUESTS = {
    "store": "POST store",
    "update_memory": "POST update",
    "supersede_memory": "POST supersede",
    "retract_memory": "POST retract",
    "restore": "POST restore",
    "list_inferred_updates": "GET updates",
    "recall": "GET search",
    "get": "GET memory",
    "browse": "GET memories",
    "overview": "GET overview",
    "pin": "POST pin",
    "forget": "POST forget",
    "retag": "GET retag",
}


@contextmanager
def open_dashboard_interface(db: Database, space: str) -> Iterator[Interface]:
    def call(method: str, arguments: Arguments) -> Rows:
        http_method, path = _REQUESTS[method].split()
        given = {"q" if name == "query" else name: value for name, value in arguments.items()}
        connection.request(
            http_method, f"/api/{path}?{urlencode({'space': space, **given})}", headers=headers
        )
        response = connection.getresponse()
        body = json.load(response)
        if response.status != 200:
            raise RuntimeError(f"{path}: {body['error']}")
        return [body]

    with (
        Dashboard(lambda: db.mind, 0) as dashboard,
        closing(http.client.HTTPConnection("127.0.0.1", dashboard.port)) as connection,
    ):
        headers = {"Authorization": f"Bearer {dashboard.url.partition('#token=')[2]}"}
        yield Interface(_REQUESTS, call)


INTERFACES = {
    "SQL": open_sql_interface,
    "Python": open_python_interface,
    "CLI": open_cli_interface,
    "MCP": open_stdio_interface,
    "MCP, HTTP": open_http_interface,
    "dashboard": open_dashboard_interface,
}
