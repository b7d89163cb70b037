"""Splits a command line into pipelines of commands. Nothing is expanded or run."""

import getopt
import re
from dataclasses import dataclass, field

# shlex forgets what was quoted, so it cannot tell `grep '|'` from a pipe, or '$x' from "$x".
_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*+"|\\."""
_TOKEN = re.compile(
    rf"""(?P<space>[ \t\r]+|\\\n|\#[^\n]*)
    |(?P<redirect>(?:\d|&)?>[>|]?&?|<+)
    |(?P<joint>&&|\|\||\|&?|[;\n])
    |(?P<word>(?:{_QUOTED}|[^\s'"\\;&|<>()`])++)
    |(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_EXPANSION = re.compile(r"\$[\w{(@*?!#$'-]|`")
_KEYWORDS = {"if", "then", "else", "elif", "for", "while", "until", "do", "case", "function", "{"}
_HARMLESS_SETTING = re.compile(r"(LC_\w+|LANG|NO_COLOR|CGO_ENABLED|GOFLAGS(?==-mod=\w+$))=.*")

Options = dict[str, list[str]]


@dataclass
class Command:
    words: list[str] = field(default_factory=list)
    literal: bool = True
    """False when the shell would put other text in place of a word, or feed it a file."""
    writes: list[str] = field(default_factory=list)
    """The files that its output is sent to."""
    hides_output: bool = False
    hides_errors: bool = False
    merges_errors: bool = False

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""


@dataclass
class Pipeline:
    joint: str
    """What stands before it: `;`, `&&` or `||`."""
    commands: list[Command]


@dataclass
class Script:
    pipelines: list[Pipeline]
    simple: bool = True
    """False with a loop, subshell, here-document or the like. The split is then only rough."""


def split(text: str) -> Script:
    script = Script([Pipeline(";", [Command()])])
    redirect = ""
    for token in _TOKEN.finditer(text):
        pipeline = script.pipelines[-1]
        command = pipeline.commands[-1]
        if token.lastgroup == "redirect":
            redirect = token[0]
            script.simple &= not redirect.startswith("<<")
        elif token.lastgroup == "word" and redirect:
            _redirect(command, redirect, _unquoted(token[0]))
            redirect = ""
        elif token.lastgroup == "word" and not command.words and token[0] in _KEYWORDS:
            script.simple = False
        elif token.lastgroup == "word":
            _add_word(command, token[0])
        elif token[0] in ("|", "|&"):
            command.merges_errors |= token[0] == "|&"
            pipeline.commands.append(Command())
        elif token.lastgroup != "space":
            script.simple &= token.lastgroup == "joint"
            if command != Command():
                joint = token[0] if token[0] in ("&&", "||") else ";"
                script.pipelines.append(Pipeline(joint, [Command()]))
    if script.pipelines[-1].commands == [Command()]:
        script.pipelines.pop()
    return script


def options_of(words: list[str], short: str, long: str = "") -> tuple[Options, list[str]]:
    """Options and operands, in getopt's notation. Raises `NotUnderstoodError` for any other."""
    try:
        pairs, operands = getopt.gnu_getopt(words, short, long.split())
    except getopt.GetoptError as error:
        raise NotUnderstoodError from error
    options: Options = {}
    for name, value in pairs:
        options.setdefault(name.lstrip("-"), []).append(value)
    return options, operands


class NotUnderstoodError(Exception):
    """The command may print anything."""


def _add_word(command: Command, word: str) -> None:
    if not command.words and _HARMLESS_SETTING.fullmatch(word):
        return
    live = re.sub(_QUOTED, _live_part, word, flags=re.DOTALL)
    command.literal &= not _EXPANSION.search(live)
    command.words.append(_unquoted(word))


def _live_part(quoted: re.Match[str]) -> str:
    """What the shell still expands in it."""
    return re.sub(r"\\.|'", " ", quoted[0]) if quoted[0][0] == '"' else "'"


def _unquoted(word: str) -> str:
    def inside(quoted: re.Match[str]) -> str:
        text = quoted[0]
        if text[0] == '"':
            return re.sub(r'\\([$`"\\])|\\\n', r"\1", text[1:-1])
        return text[1:-1] if text[0] == "'" else text[1:].strip("\n")

    return re.sub(_QUOTED, inside, word, flags=re.DOTALL)


def _redirect(command: Command, sign: str, target: str) -> None:
    if sign.startswith("<"):
        command.literal &= target == "/dev/null"
    elif (sign, target) == ("2>&", "1"):
        command.merges_errors = True
    else:
        command.hides_errors |= sign[0] in "2&"
        command.hides_output |= sign[0] != "2"
        if target != "/dev/null" and not target.isdigit():
            command.writes.append(target)
