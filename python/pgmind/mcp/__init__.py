"""The MCP server. The SDK is slow to import, so only the modules that serve do so."""
