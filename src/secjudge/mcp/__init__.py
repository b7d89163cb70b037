"""The MCP server, through which a coding assistant can ask why a verdict is held."""
