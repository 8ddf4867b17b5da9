"""The MCP request handlers, which both transports share, and the stdio transport."""

import logging
from collections.abc import Callable
from typing import Any, TextIO

import anyio
import psycopg
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

import pgmind
from pgmind.mcp.backend import Backend
from pgmind.mcp.guidance import INSTRUCTIONS
from pgmind.mcp.schema import PlainSchema, format_validation_error
from pgmind.mcp.tools import TOOLS
from pgmind.prompt import format_json_line

Context = ServerRequestContext[Any, Any]


def build_server(
    backend: Backend, apply_identity: Callable[[pgmind.Mind, Context], pgmind.Mind]
) -> Server[Any]:
    """`apply_identity` returns a client with the key and default space of the request's caller."""
    definitions = {
        name: types.Tool(
            name=name,
            description=tool.run.__doc__,
            input_schema=tool.argument_model.model_json_schema(schema_generator=PlainSchema),
            annotations=tool.annotations,
        )
        for name, tool in TOOLS.items()
    }

    async def list_tools(context: Context, request: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(definitions.values()))

    async def call_tool(context: Context, request: types.CallToolRequestParams) -> types.CallToolResult:
        tool = TOOLS.get(request.name)
        if tool is None:
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool. The tools are {', '.join(TOOLS)}.")
        try:
            ignored_names: set[str] = set()
            call = tool.argument_model.model_validate(request.arguments or {}, context=ignored_names)
            text = await backend.run(lambda mind: tool.run(apply_identity(mind, context), call))
            if ignored_names:
                text += f"\nThese unknown arguments were ignored: {format_json_line(sorted(ignored_names))}"
            return _build_result(text)
        except ValidationError as error:
            return _build_result(format_validation_error(error), is_error=True)
        except (pgmind.Error, psycopg.Error, OSError) as error:
            return _build_result(str(error), is_error=True)
        except Exception as error:
            logging.getLogger(__name__).exception("%s failed", request.name)
            return _build_result(
                f"{request.name} failed with {type(error).__name__}: see the log", is_error=True
            )

    return Server(
        "pgmind",
        version=pgmind.__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _build_result(text: str, *, is_error: bool = False) -> types.CallToolResult:
    # No structured content: clients show it in place of the text, and the marking as data would be lost.
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)


async def serve_stdio(backend: Backend, space: str | None, output: TextIO) -> None:
    """Serves the process that started this one, until it closes standard input."""
    server = build_server(backend, lambda mind, context: mind.using(space=space))
    async with stdio_server(stdout=anyio.wrap_file(output)) as (read_stream, write_stream):
        backend.start()
        await server.run(read_stream, write_stream, server.create_initialization_options())
