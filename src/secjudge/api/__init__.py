"""The public operations. The command line and the MCP server are thin faces on these."""
