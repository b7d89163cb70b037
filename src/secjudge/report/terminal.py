"""Terminal output. Results go to standard output; progress and logs go to standard error."""

import sys

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from secjudge.core.output import count_of, visible
from secjudge.core.redaction import mask_known

_PIPED_WIDTH = 120


def console(stderr: bool = False) -> Console:
    """Markup is off everywhere, so `[bold]` in users' text stays text."""
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = max(made.width, _PIPED_WIDTH)
    return made


def plain(text: object, style: str = "") -> Text:
    """Wrap all users' text in this: control characters are spelt out and secrets masked."""
    return Text(visible(mask_known(str(text))), style)


def say(text: object, style: str = "") -> None:
    """Print one result line, unwrapped so that paths and commands can be copied."""
    line = plain(text, style)
    if sys.stdout.isatty():
        console().print(line, soft_wrap=True)
    else:
        print(line.plain)


def table(*columns: str) -> Table:
    """A compact table. A heading that starts with `>` is right-aligned."""
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in columns:
        right = column.startswith(">")
        made.add_column(column.lstrip(">"), justify="right" if right else "left", overflow="fold")
    return made


def usage_line(usage: dict[str, object]) -> str:
    """Calls made, calls saved and tokens used, from a run's `details["usage"]`."""
    made, sent, received = usage["calls"], usage["prompt_tokens"], usage["completion_tokens"]
    line = f"{count_of(int(str(made)), 'call')} made, {usage['saved']} saved by stored answers"
    if sent is None and received is None:
        return line + ("; the server reported no token counts" if made else "; 0 tokens")
    return f"{line}; {sent or 0:,} prompt and {received or 0:,} completion tokens"
