"""The configuration that each MCP client expects."""

import json
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import tomli_w

from pgmind.errors import InvalidInput


@dataclass(frozen=True)
class Client:
    instructions: str  # what to do with the configuration
    section: str = "mcpServers"
    stdio_type: str | None = None
    http_type: str | None = None
    url_field: str | None = "url"
    headers_field: str = "headers"


CLIENTS = {
    "claude-code": Client("Run this in a terminal."),
    "claude-desktop": Client(
        "Add this to claude_desktop_config.json (Settings > Developer > Edit Config), and restart Claude.",
        url_field=None,
    ),
    "cursor": Client(
        "Add this to ~/.cursor/mcp.json, or to a project's .cursor/mcp.json.", stdio_type="stdio"
    ),
    "cline": Client(
        "Add this to cline_mcp_settings.json (MCP Servers > Configure > Configure MCP Servers).",
        http_type="streamableHttp",
    ),
    "codex": Client("Add this to ~/.codex/config.toml.", section="mcp_servers", headers_field="http_headers"),
    "gemini-cli": Client(
        "Add this to ~/.gemini/settings.json, or to a project's .gemini/settings.json.", url_field="httpUrl"
    ),
    "windsurf": Client(
        "Add this to ~/.config/devin/mcp_config.json. Windsurf is now named Devin Desktop: versions from "
        "before that read ~/.codeium/windsurf/mcp_config.json, and need serverUrl in place of url."
    ),
    "vscode": Client(
        "Add this to .vscode/mcp.json, or to the file that 'MCP: Open User Configuration' opens.",
        section="servers",
        stdio_type="stdio",
        http_type="http",
    ),
}


def format_stdio_config(name: str, environment: Mapping[str, str], options: Sequence[str]) -> str:
    """Makes the client start pgmind by its full path, as a desktop program lacks the shell's PATH."""
    script = shutil.which("pgmind", path=sysconfig.get_path("scripts"))
    command = [script, "mcp"] if script else [sys.executable, "-m", "pgmind", "mcp"]
    command += options
    if name == "claude-code":
        variables = [argument for pair in environment.items() for argument in ("--env", "=".join(pair))]
        return _format_claude_command(*variables, "--transport", "stdio", "pgmind", "--", *command)
    client = CLIENTS[name]
    entry = {"type": client.stdio_type, "command": command[0], "args": command[1:], "env": environment}
    return _format_entry(name, entry)


def format_http_config(name: str, url: str, key: str) -> str:
    """Makes the client connect to a running `pgmind mcp --http`."""
    client = CLIENTS[name]
    if client.url_field is None:
        raise InvalidInput(f"{name} takes no URL in its configuration file", "Leave out --url, to use stdio.")
    if name == "claude-code":
        return _format_claude_command(
            "--transport", "http", "pgmind", url, "--header", f"Authorization: Bearer {key}"
        )
    headers = {"Authorization": f"Bearer {key}"}
    return _format_entry(
        name, {"type": client.http_type, client.url_field: url, client.headers_field: headers}
    )


def _format_claude_command(*arguments: str) -> str:
    return shlex.join(["claude", "mcp", "add", "--scope", "user", *arguments])


def _format_entry(name: str, entry: Mapping[str, object]) -> str:
    fields = {field: value for field, value in entry.items() if value}
    document = {CLIENTS[name].section: {"pgmind": fields}}
    return tomli_w.dumps(document).rstrip() if name == "codex" else json.dumps(document, indent=2)
