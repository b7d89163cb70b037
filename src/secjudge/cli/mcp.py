"""`secjudge mcp`."""

from importlib.util import find_spec

from cyclopts import App

from secjudge.core.errors import missing_extra

app = App(name="mcp", help="Serve secjudge to a coding assistant.")


@app.command
def serve() -> None:
    """Speak the Model Context Protocol on standard input and output, for the working folder."""
    if find_spec("mcp") is None:
        raise missing_extra("The MCP server", "mcp")
    from secjudge.mcp import server

    server.serve()
