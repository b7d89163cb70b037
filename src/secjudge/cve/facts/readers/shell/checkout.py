"""Follows what an agent does to its checkout, so that its own work is never taken for evidence."""

import re
from posixpath import basename, join, normpath

from msgspec.structs import replace

from secjudge.cve.facts.model import Excerpt, Fact, Installed, Inventory, NoMatch
from secjudge.cve.facts.readers.shell.output import json_object
from secjudge.cve.facts.readers.shell.packages import manifest_of
from secjudge.cve.facts.readers.shell.script import Command, split
from secjudge.cve.facts.readers.shell.shown import is_outside
from secjudge.cve.facts.readers.shell.steps import folder_after
from secjudge.cve.facts.readers.shell.tools import name_of, path_of, shell_command
from secjudge.cve.model import ToolCall

_ONLY_READ = re.compile(
    r"[ef]?grep|rg|cat|nl|head|tail|sed|awk|cut|tr|sort|uniq|wc|ls|echo|printf|jq|diff|stat|file"
    r"|test|\[|cd|git|find"
)
_WRITE_OPERANDS = {"tee", "rm", "mv", "truncate", "touch"}
_WRITE_LAST_OPERAND = {"cp", "ln", "rsync", "install"}
_EDITORS = re.compile(r"write|edit|patch|replace|create|insert|delete")
_PATCHED_FILE = re.compile(r"(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ b/)([^\s\\\"]+)")
_CHANGES_PACKAGES = re.compile(
    r"\b(go (get|work|mod (edit|tidy|init))|(pip[\d.]*|pipenv|conda) (un)?install"
    r"|(uv|poetry|pdm|pipenv|cargo) (add|remove|lock|update)|pip-compile|mvnw? .*versions:"
    r"|(npm|pnpm|yarn) ((i|install) (-\S+ )*[^-\s]|add|up|remove|rm|uninstall"
    r"|dedupe|audit fix|pkg))"
)
_CHANGES_REVISION = {"checkout", "switch", "reset", "restore", "pull", "merge", "rebase", "revert"}
_APPLIES_PATCH = {"apply", "am", "cherry-pick"}


class Checkout:
    """Give it every call of a run in order, whatever its tool."""

    def __init__(self, ref: str | None = None) -> None:
        self._ref = ref
        self._written: set[str] = set()
        self._packages_changed = False
        self._other_revision = False
        self._patched = False
        self._folder = "."
        self._moved = False
        self._cloned = False

    def vouch(self, call: ToolCall, facts: list[Fact]) -> list[Fact]:
        """Those of the call's facts that still describe the product, as far as they do."""
        moved, outside = self._moved, is_outside(self._folder)
        self._follow(call)
        if self._other_revision or self._patched:
            facts = [fact for fact in facts if not isinstance(fact, _OF_THE_CHECKOUT)]
        facts = [fact for fact in facts if not self._is_own_work(fact)]
        # Some shells stay where the last call left them, and the transcript does not say which.
        if moved or self._cloned:
            return [_unsure(fact, outside or self._cloned) for fact in facts]
        return facts

    def _is_own_work(self, fact: Fact) -> bool:
        if isinstance(fact, Installed | Inventory) and self._packages_changed:
            return True
        if not (self._written and isinstance(fact, _OF_THE_CHECKOUT)):
            return False
        if fact.path is None:
            return isinstance(fact, Excerpt)
        # One call may name a file from the root of the disk, and another from the checkout.
        return any(
            f"/{each}/" in f"/{fact.path}/" or each.endswith(f"/{fact.path}")
            for each in self._written
        )

    def _follow(self, call: ToolCall) -> None:
        self._write(_PATCHED_FILE.findall(call.input))
        if asked := shell_command(call):
            script, folder = split(asked.command), asked.folder
            for command in (each for line in script.pipelines for each in line.commands):
                self._run(command, folder)
                folder = folder_after(command, folder)
                self._folder = folder_after(command, self._folder)
                self._moved |= self._folder != "."
        elif _EDITORS.search(name_of(call)):
            arguments = json_object(call.input)
            if arguments.get("command") != "view" and (path := path_of(arguments)):
                self._write([path])

    def _run(self, command: Command, folder: str) -> None:
        program, text = command.program, " ".join(command.words)
        operands = [each for each in command.words[1:] if not each.startswith("-")]
        in_place = program in ("sed", "perl") and re.search(r" (-\w*i|--in-place)", text)
        written = list(command.writes)
        if in_place or program in _WRITE_OPERANDS:
            written += operands
        elif program in _WRITE_LAST_OPERAND:
            written += operands[-1:] + [basename(each) for each in operands if operands[-1] == "."]
        elif program == "git":
            self._git(operands)
        if not _ONLY_READ.fullmatch(program):
            self._patched |= program == "patch"
            self._packages_changed |= bool(_CHANGES_PACKAGES.search(text))
            # Any other program may have changed a manifest that it names.
            written += [each for each in re.findall(r"[\w./-]+", text) if manifest_of(each)]
        self._write([join(folder, each) for each in written])

    def _git(self, operands: list[str]) -> None:
        self._cloned |= "clone" in operands or "worktree" in operands
        self._patched |= bool(_APPLIES_PATCH.intersection(operands[:2]))
        if _CHANGES_REVISION.intersection(operands[:2]) and "grep" not in operands:
            ref, target = self._ref or "", operands[-1]
            analysed = ref == target or (len(target) >= 7 and ref.startswith(target))
            self._other_revision = not analysed

    def _write(self, paths: list[str]) -> None:
        for path in map(normpath, paths):
            self._written.add(path.lstrip("/"))
            # A listing is made from the manifests, and a pattern may stand for any of them.
            self._packages_changed |= bool(manifest_of(path) or re.search(r"[*$]", path))


_OF_THE_CHECKOUT = (Excerpt, Installed, Inventory, NoMatch)


def _unsure(fact: Fact, outside: bool) -> Fact:
    if isinstance(fact, Installed):
        return replace(fact, every_copy=False, ships=None if outside else fact.ships)
    if isinstance(fact, Inventory | NoMatch):
        return replace(fact, gap=fact.gap or "it may have run in another folder")
    if isinstance(fact, Excerpt) and outside and fact.owner == "product":
        return replace(fact, owner="unknown")
    return fact
