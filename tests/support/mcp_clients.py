"""The SDK's own client, connected to real `pgmind mcp` processes, behind a blocking interface."""

import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

COMMAND = [sys.executable, "-m", "pgmind", "mcp"]


class Agent:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def start_call(self, tool, **arguments):
        return self.portal.start_task_soon(self.client.call_tool, tool, arguments)

    def fetch_text(self, tool, expects_error=False, **arguments):
        result = self.start_call(tool, **arguments).result(120)
        (block,) = result.content
        assert result.is_error == expects_error, block.text
        return block.text

    def fetch_rows(self, tool, **arguments):
        return parse_rows(self.fetch_text(tool, **arguments))

    def fetch_error(self, tool, **arguments):
        return self.fetch_text(tool, expects_error=True, **arguments)


def parse_rows(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


@contextmanager
def connect_agent(server, **options):
    client = Client(server, **options)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Agent(portal, client)


def connect_stdio(command, log, **environment):
    process = StdioServerParameters(command=command[0], args=command[1:], env=os.environ | environment)
    return connect_agent(stdio_client(process, log))


def connect_http(url, key, **options):
    @asynccontextmanager
    async def open_transport():
        headers = {"Authorization": f"Bearer {key}"}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http,
            streamable_http_client(url, http_client=http) as streams,
        ):
            yield streams

    return connect_agent(open_transport(), **options)


@contextmanager
def run_http_server(dsn, *options):
    """Yields the URL of a server on a free port."""
    command = [*COMMAND, "--http", "--port", "0", "--no-ui", "--dsn", dsn, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(line.split()[-1] for line in process.stderr if line.startswith("Serving MCP at"))
        finally:
            process.terminate()
            process.communicate()
