"""The generator of the blocking client."""

import ast

from tools import generate_sync_client


def test_generated_modules_are_current():
    on_disk = {path: path.read_text() for path in generate_sync_client.OUTPUT_DIRECTORY.glob("[!_]*.py")}
    assert on_disk == generate_sync_client.generate_modules(), "Run: python -m tools.generate_sync_client"


def test_conversion_changes_code_and_preserves_strings_and_comments():
    source = """
class AsyncClient:
    def __await__(self):
        return self.__aenter__().__await__()

    async def __aenter__(self):
        async with AsyncLock():  # await nothing
            return "é", await sleep_async("use connect_async"), [row async for row in aio.rows]
"""
    expected = """
class Client:

    def __enter__(self):
        with Lock():  # await nothing
            return "é", sleep("use connect_async"), [row for row in sync.rows]
"""
    assert generate_sync_client.convert_source(source) == expected


def test_no_client_module_calls_locals():
    for path in generate_sync_client.CLIENT_DIRECTORY.rglob("*.py"):
        names = {node.id for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Name)}
        assert "locals" not in names, path
