"""Takes what a command printed out of the wrapper that an agent's harness put around it."""

import ast
import json
import re
import warnings
from dataclasses import dataclass, field
from typing import Any

from secjudge.core import limits
from secjudge.core.messages import as_text, text_of
from secjudge.cve.model import ToolCall

_EXIT_KEYS = ("exit_code", "exitCode", "returncode", "return_code", "exit_status")
_CODEX_HEADER = re.compile(r"(?:(?:Chunk ID|Exit code|Wall time)\b.*\n)(?:.+\n){0,5}?Output:\n?")
_EXIT_CODE = re.compile(r"(?:exit code:?|exited with code|<returncode>) ?(-?\d{1,4})", re.I)
# Lines that a harness adds before or after the output.
_FRAME = re.compile(
    r"(Error: )?Exit code:? -?\d+|<returncode>-?\d+</returncode>|</?output>"
    r"|\[(The command completed|Command finished|Current working directory|Python interpreter).*\]"
    r"|\(\w+ completed with no output\)|\(no (content|output)\)|Shell cwd was reset to .*",
    re.I,
)
# Each harness words it differently. A line of code that happens to say "truncated" must not match.
_CUT = re.compile(
    r"^(?:[\[<(…]|\.\.\.)[^\"'`]{0,60}\b(truncated|omitted(?! for)|clipped|showing|persisted)\b"
    r"|^<elided|^\[(Old tool result|Request interrupted)|^Found \d+ .*\b(limit|offset): \d"
    r"|^(output|results?|warning:?|command) [\w ]{0,40}\b(truncated|too large|timed out|background)"
    r"|\d (tokens|chars|characters|lines|bytes) (truncated|omitted)|\[truncated\]$"
    r"|^Total output lines: ",
    re.I,
)
# Harbor follows Claude Code's result with a second copy of its streams, and with notes.
_HARBOR_NOTES = re.compile(
    r"(?:\A|\n\n)(?:\[std(?:out|err)\]\n|\[(?:metadata|exit_code|interrupted)\] "
    r"|\[error\] tool reported failure\Z)"
)
_INVISIBLE = re.compile(r"\x1b\[[\d;]*[mK]|\ufeff|\r\r?$", re.MULTILINE)


@dataclass
class Output:
    lines: list[str] = field(default_factory=list)
    exit_code: int | None = None
    failed: bool = False
    """The harness calls it an error, and gives no exit code."""
    cut: bool = False
    clipped: set[str] = field(default_factory=set)
    """Lines that may have lost their end."""


def output_of(call: ToolCall) -> Output:
    output = Output()
    text, failed = call.output or "", call.failed or call.output is None
    if notes := _HARBOR_NOTES.search(text):
        text, rest = text[: notes.start()], text[notes.start() :]
        failed |= rest.endswith("[error] tool reported failure")
        output.cut = "[interrupted] " in rest or not re.search(r"\[(metadata|error)\] ", rest)
    # MCP and Google's ADK put a tool's text in an object of their own.
    carrier = json_object(text)
    failed |= bool(carrier.get("isError"))
    if carrier.keys() == {"result"}:
        text = as_text(carrier["result"])
    elif isinstance(carrier.get("content"), list):
        text = text_of(carrier["content"])
    text = _unwrap(text, output)
    lines = _INVISIBLE.sub("", text).removesuffix("\n").split("\n")
    for end in (0, -1):
        while lines and _FRAME.fullmatch(lines[end]):
            _note_exit_code(lines.pop(end), output)
    for line in lines if any(lines) else ():
        if _CUT.search(line):
            output.cut = True
            output.clipped.update(output.lines[-1:])
        else:
            output.lines.append(line)
    output.failed = failed and not output.exit_code
    return output


def json_object(text: str) -> dict[str, Any]:
    """As JSON or as Python prints it. Empty when the text is anything else."""
    is_python = text.startswith("{'") and len(text) <= limits.LITERAL_SIZE.most
    try:
        with warnings.catch_warnings(action="ignore"):
            value = json.loads(json.dumps(ast.literal_eval(text)) if is_python else text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _unwrap(text: str, output: Output) -> str:
    wrapper = json_object(text)
    streams = [
        wrapper.get(key) for key in ("stdout" if "stdout" in wrapper else "output", "stderr")
    ]
    if isinstance(streams[0], str):
        if isinstance(metadata := wrapper.get("metadata"), dict):
            wrapper |= metadata
        codes = (wrapper.get(key) for key in _EXIT_KEYS)
        output.exit_code = next((code for code in codes if isinstance(code, int)), None)
        output.cut |= any(
            value for key, value in wrapper.items() if re.search("trunc|interrupt|timed_?out", key)
        )
        printed = (each for each in streams if each and isinstance(each, str))
        return "".join(each.removesuffix("\n") + "\n" for each in printed)
    if header := _CODEX_HEADER.match(text):
        _note_exit_code(header[0], output)
        output.cut |= output.exit_code is None or "Total output lines" in header[0]
        return text[header.end() :]
    return text.partition("\n<system-reminder>")[0]


def _note_exit_code(text: str, output: Output) -> None:
    if found := _EXIT_CODE.search(text):
        output.exit_code = int(found[1])
