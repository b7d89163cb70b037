"""Agents' tools for running, searching and reading, each as the command line that it amounts to."""

import re
import shlex
from typing import Any, NamedTuple

from secjudge.cve.facts.readers.shell.attribution import NUMBERED
from secjudge.cve.facts.readers.shell.output import Output, json_object
from secjudge.cve.model import ToolCall

_SHELLS = re.compile(
    r"(run_?|exec_?|execute_?|local_)?(bash|sh|shell|terminal|command|cmd)(_?(command|cmd|tool))?"
    r"|exec|execute"
)
_SEARCHES = {"grep", "ripgrep", "rg"}
_READERS = {"read", "read_file", "readfile", "read_text_file", "view", "view_file", "open_file"}
_PATH_KEYS = ("file_path", "path", "filePath", "absolute_path", "target_file", "filename", "file")
_GREP_VALUES = {"glob": "-g", "include": "-g", "type": "-t", "context": "-C"} | {
    each: each for each in ("-A", "-B", "-C")
}
_GREP_MODES = {"content": "--no-heading", "count": "-c", "files_with_matches": "-l"}
_GREP_KEYS = {"pattern", "path", "output_mode", "head_limit", "offset", "multiline", "-i", "-n"}
_GREP_SUMMARY = re.compile(r"No (matches|files) found\.?|Found \d+ .*|")
_LINES_READ = 2000
"""Claude Code's Read stops here without saying so."""


class Asked(NamedTuple):
    command: str
    folder: str = "."


def name_of(call: ToolCall) -> str:
    """Without the prefix of an MCP server or a namespace."""
    return re.split(r"__|[./]", call.tool)[-1].lower()


def path_of(arguments: dict[str, Any]) -> str | None:
    return _text(arguments, *_PATH_KEYS)


def shell_command(call: ToolCall) -> Asked | None:
    if not _SHELLS.fullmatch(name_of(call)):
        return None
    arguments = json_object(call.input)
    command = arguments.get("command", arguments.get("cmd")) if arguments else call.input
    if isinstance(command, list) and all(isinstance(each, str) for each in command):
        command = shlex.join(command)
    if not isinstance(command, str):
        return None
    if re.match(r"(\S*/)?(ba|z|da)?sh -l?c ", command):
        try:
            _, _, command = shlex.split(command)
        except ValueError:
            return None
    return Asked(
        command, _text(arguments, "workdir", "cwd", "working_directory", "dir_path") or "."
    )


def built_in(call: ToolCall, output: Output) -> Asked | None:
    """Also takes the tool's own remarks out of the output."""
    name, arguments = name_of(call), json_object(call.input)
    if name in _SEARCHES:
        return _search(arguments, output)
    path = path_of(arguments)
    if path and (name in _READERS or arguments.get("command") == "view"):
        return _view(path, arguments, output)
    return None


def _search(arguments: dict[str, Any], output: Output) -> Asked | None:
    pattern = _text(arguments, "pattern")
    if not pattern or arguments.keys() - _GREP_KEYS - _GREP_VALUES.keys():
        return None
    output.cut |= any(line.endswith("[Omitted long matching line]") for line in output.lines)
    output.lines = [line for line in output.lines if not _GREP_SUMMARY.fullmatch(line)]
    output.cut |= bool(arguments.get("offset"))
    # Tools and their releases differ in their defaults, so the output tells what was left unsaid.
    numbered = any(re.match(r"([^:]+:)?\d+:", line) for line in output.lines)
    mode = _text(arguments, "output_mode") or ("content" if numbered else "files_with_matches")
    words = ["rg", _GREP_MODES.get(mode, "-l"), "-e", pattern]
    words += ["-n"] * (numbered and arguments.get("-n") is not False)
    words += ["-i"] * bool(arguments.get("-i"))
    for key, option in _GREP_VALUES.items():
        words += [option, str(arguments[key])] if arguments.get(key) else []
    command = shlex.join([*words, "--", _text(arguments, "path") or "."])
    limit = arguments.get("head_limit")
    return Asked(f"{command} | head -n {shlex.quote(str(limit))}" if limit else command)


def _view(path: str, arguments: dict[str, Any], output: Output) -> Asked:
    numbered = [line for line in output.lines if NUMBERED.match(line)]
    ranged = any(value for key, value in arguments.items() if key not in (*_PATH_KEYS, "command"))
    output.cut |= ranged or len(output.lines) >= _LINES_READ
    if 2 * len(numbered) < len(list(filter(None, output.lines))):
        output.cut = True  # An unknown tool may leave out lines without saying so.
        return Asked(shlex.join(["cat", "--", path]))
    output.lines = numbered
    return Asked(shlex.join(["cat", "-n", "--", path]))


def _text(arguments: dict[str, Any], *keys: str) -> str | None:
    values = (arguments.get(key) for key in keys)
    return next((each for each in values if each and isinstance(each, str)), None)
