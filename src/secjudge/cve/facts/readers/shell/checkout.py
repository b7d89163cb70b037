"""Follows what an agent does to its checkout, so that its own work is never taken for evidence."""

import re
from fnmatch import fnmatchcase
from posixpath import basename, join, normpath

from msgspec.structs import replace

from secjudge.cve.facts.model import Excerpt, Fact, Installed, Inventory, NoMatch
from secjudge.cve.facts.owners import owner_of
from secjudge.cve.facts.readers.shell.output import json_object
from secjudge.cve.facts.readers.shell.packages import manifest_of
from secjudge.cve.facts.readers.shell.script import Command, split
from secjudge.cve.facts.readers.shell.shown import is_outside, within
from secjudge.cve.facts.readers.shell.sightings import Sightings
from secjudge.cve.facts.readers.shell.steps import folder_after
from secjudge.cve.facts.readers.shell.tools import name_of, path_of, shell_command
from secjudge.cve.model import ToolCall

_ONLY_READS = re.compile(
    r"[ef]?grep|rg|cat|nl|head|tail|sed|awk|cut|tr|sort|uniq|wc|ls|echo|printf|jq|diff|stat|file"
    r"|test|\[|cd|git|find"
)
_READS_MANIFESTS = {"pip", "pip3", "pip-audit", "mvn", "osv-scanner", "syft", "grype", "trivy"}
_IN_PLACE = re.compile(r"\b(sed|perl)( -\S+)* (-\w*i|--in-place)")
_WRITES_OPERANDS = {"tee", "rm", "mv", "truncate", "touch"}
_WRITES_LAST_OPERAND = {"cp", "ln", "rsync", "install"}
_INTERPRETER = re.compile(r"\b(python[\d.]*|node|ruby) -")
# What it does is not in the log, and may be to upgrade a package.
_SCRIPT = re.compile(
    r"make\b|(npm|pnpm|yarn) run |((ba|z)?sh|python[\d.]*|node) [^-\s]|\S+\.(sh|py)( |$)"
)
_EDITOR = re.compile(r"write|edit|patch|replace|create|insert|delete")
_PATCHED_FILE = re.compile(r"(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ b/)([^\s\\\"]+)")
_NPM_FILES = ("package.json", "package-lock.json", "yarn.lock", "node_modules")
# What a package manager rewrites without being given a file's name.
_REWRITES = {
    r"go (get|work|mod (edit|tidy|init))": ("go.mod", "vendor"),
    r"(npm|pnpm|yarn) (i|install) (-\S+ )*[^-\s]": _NPM_FILES,
    r"(npm|pnpm|yarn) (add|up|remove|rm|uninstall|dedupe|audit fix|pkg)": _NPM_FILES,
    r"(uv|poetry|pdm) (add|remove|lock|update)": ("pyproject.toml", "*.lock"),
    r"pip[- ]compile": ("requirements*.txt",),
    r"versions:(use|set|update)": ("pom.xml", "*/pom.xml"),
    r"(pip[\d.]*|conda) (un)?install": (),
}
_GIT_MOVES = {"checkout", "switch", "reset", "restore", "pull", "merge", "rebase", "revert"}
_GIT_PATCHES = {"apply", "am", "cherry-pick", "pop"}
_GIT_COPIES = {"clone", "worktree"}
_GIT_VERBS = _GIT_MOVES | _GIT_PATCHES | _GIT_COPIES | {"grep", "log", "show", "diff", "blame"}
_OF_THE_CHECKOUT = (Excerpt, Installed, Inventory, NoMatch)


class Checkout:
    """Give it every call of a run in order, whatever its tool.

    What surely is the agent's own work is dropped. What only may be is kept for doubt.
    """

    def __init__(self, ref: str | None = None) -> None:
        self._ref = ref or ""
        self._written: set[str] = set()
        self._packages_changed = False
        self._other_revision = False
        self._patched = False
        self._may_be_another = False
        """It has cloned something, or written to files that its command does not name."""
        self._folder = "."
        self._ran_a_script = False
        self.sightings = Sightings()

    def vouch(self, call: ToolCall, facts: list[Fact]) -> list[Fact]:
        """Those of the call's facts that still describe the product, as far as they do."""
        # Some shells stay where the last call left them, and a transcript does not say which.
        folder = self._folder
        self._follow(call)
        facts = [self._weighed(fact) for fact in facts if not self._is_own_work(fact)]
        if folder == "." and not self._may_be_another:
            return facts
        is_apart = is_outside(folder) or owner_of(f"{folder}/file") != "product"
        return [_unsure(fact, self._may_be_another or is_apart) for fact in facts]

    def _weighed(self, fact: Fact) -> Fact:
        if self._ran_a_script and isinstance(fact, Installed | Inventory):
            return _unsure(fact, outside=False)
        if isinstance(fact, Installed) and fact.every_copy and self.sightings.has_another(fact):
            return replace(fact, every_copy=False)
        return fact

    def _is_own_work(self, fact: Fact) -> bool:
        if not isinstance(fact, _OF_THE_CHECKOUT):
            return False
        if self._other_revision or self._patched:
            return True
        if fact.path is None:
            return isinstance(fact, Installed | Inventory) and self._packages_changed
        return any(_holds(written, fact.path) for written in self._written)

    def _follow(self, call: ToolCall) -> None:
        self._write(_PATCHED_FILE.findall(call.input))
        if asked := shell_command(call):
            script, folder = split(asked.command), asked.folder
            if _INTERPRETER.search(asked.command) and re.search(r"\.write\w*\(", asked.command):
                self._write(re.findall(r"""["']([\w/-]+\.\w+)\\?["']""", asked.command))
            for command in (each for line in script.pipelines for each in line.commands):
                self._write([join(folder, each) for each in self._run(command)])
                folder = folder_after(command, folder)
                self._folder = within(call.checkout, folder_after(command, self._folder))
        elif _EDITOR.search(name_of(call)):
            arguments = json_object(call.input)
            if arguments.get("command") != "view" and (path := path_of(arguments)):
                self._write([path])

    def _run(self, command: Command) -> list[str]:
        """Returns the files that it writes."""
        program, text = command.program, " ".join(command.words)
        operands = [each for each in command.words[1:] if not each.startswith("-")]
        written = list(command.writes)
        if program in _WRITES_OPERANDS or (_IN_PLACE.match(text) and command.literal):
            return written + operands
        if program in _WRITES_LAST_OPERAND and operands[-1:] != ["."]:
            return written + operands[-1:]
        if program in _WRITES_LAST_OPERAND:
            return written + [basename(each) for each in operands[:-1]]
        if program == "git":
            self._git(command.words, operands)
        if _ONLY_READS.fullmatch(program) and not _IN_PLACE.search(text):
            return written
        self._patched |= program == "patch"
        self._ran_a_script |= bool(_SCRIPT.match(text))
        self._may_be_another |= bool(_IN_PLACE.search(text))
        for pattern, files in _REWRITES.items():
            if re.search(rf"\b{pattern}", text):
                self._packages_changed = True
                written += files
        if program not in _READS_MANIFESTS:  # Any other may have changed one that it names.
            written += [each for each in re.findall(r"[\w./-]+", text) if manifest_of(each)]
        return written

    def _git(self, words: list[str], operands: list[str]) -> None:
        verb = next((each for each in operands if each in _GIT_VERBS), None)
        self._may_be_another |= verb in _GIT_COPIES
        self._patched |= verb in _GIT_PATCHES
        if verb in _GIT_MOVES:
            targets = operands[operands.index(verb) + 1 :]
            target = next(iter(targets[bool({"-b", "-c"} & set(words[2:])) :]), "HEAD")
            if target == self._ref or (len(target) >= 7 and self._ref.startswith(target)):
                self._other_revision = False
            elif target not in ("HEAD", ".") or verb == "pull" or "-" in words:
                self._other_revision = True

    def _write(self, paths: list[str]) -> None:
        for path in map(normpath, paths):
            self._written.add(path)
            self._packages_changed |= bool(manifest_of(path))  # Listings are made from them.
            self._may_be_another |= "$" in path


def _holds(written: str, path: str) -> bool:
    """One call may name a file from the root of the disk, and another from the checkout."""
    if written.startswith("/") and written.endswith(f"/{path}"):
        return True
    start = "*/" if path.startswith("/") and not written.startswith("/") else ""
    return written == "." or fnmatchcase(f"{path}/", f"{start}{written}/*")


def _unsure(fact: Fact, outside: bool) -> Fact:
    if isinstance(fact, Installed):
        return replace(fact, every_copy=False, ships=None if outside else fact.ships)
    if isinstance(fact, Inventory | NoMatch):
        return replace(fact, gap=fact.gap or "it may not have run on the product's own files")
    if isinstance(fact, Excerpt) and outside and fact.owner == "product":
        return replace(fact, owner="unknown")
    return fact
