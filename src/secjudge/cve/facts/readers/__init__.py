"""One reader for each kind of tool result. Only a reader knows a tool's name or its output."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib.metadata import entry_points

from secjudge.cve.facts.model import Fact
from secjudge.cve.facts.readers import exploitiq, shell
from secjudge.cve.facts.readers.exploitiq.tools import (
    PURPOSES,
    argument,
    catalogue,
    is_model_written,
    tool_named,
)
from secjudge.cve.model import Analysis, ToolCall

__all__ = [
    "PURPOSES",
    "argument",
    "catalogue",
    "is_model_written",
    "read",
    "read_all",
    "tool_named",
]

Reader = Callable[[ToolCall], Iterable[Fact] | None]
"""Returns None for a call that is not its tool's, or whose result has a shape it does not know."""


def read_all(analysis: Analysis) -> Iterator[list[Fact] | None]:
    """The facts of each call in turn, without those about files that the agent itself changed."""
    checkout = shell.Checkout(analysis.ref)
    found = [(call, None if call.hearsay else read(call)) for call in analysis.all_calls]
    for call, facts in found:  # A later call can show a copy that an earlier one missed.
        # The pipeline's results are read whole. Hearsay and the web do not show the product.
        if not (call.tool in PURPOSES or call.hearsay or "web" in call.tool.lower()):
            checkout.sightings.add(call, facts or [])
    for call, facts in found:
        vouched = checkout.vouch(call, facts or [])
        yield None if facts is None else vouched


def read(call: ToolCall) -> list[Fact] | None:
    """The facts in a tool's result. None when no reader understands it."""
    for reader in _readers():
        if (facts := reader(call)) is not None:
            return list(facts)
    return None


@cache
def _readers() -> list[Reader]:
    installed = [each.load() for each in entry_points(group="secjudge.readers")]
    return [*installed, exploitiq.read, shell.read]
