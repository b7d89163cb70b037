"""go.mod, vendor/modules.txt, `go list -m` and `go version -m`."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from secjudge.cve.facts.model import Fact, Installed
from secjudge.cve.facts.packages import GO_STANDARD_LIBRARY, Package
from secjudge.cve.facts.readers.shell.shown import Line, Shown

_MODULE = r'"?(\w[\w.~/-]*)"?'
_REQUIREMENT = re.compile(rf"{_MODULE}\s+(v\d\S*)(?: \[\S+\])?")
_REPLACEMENT = re.compile(rf"{_MODULE}(?:\s+(v\d\S*))?(?: \[\S+\])?\s*=>\s*(\S+)(?:\s+(v\d\S*))?.*")
# Such a line is a harness's: it refused the command, or left something out.
_NOT_UNDERSTOOD = "part of its output is not understood"
_DIRECTIVE = re.compile(
    r"(module|go|toolchain|godebug|require|replace|exclude|retract|tool|use|ignore)\b(?![./-])"
)


def go_mod(shown: Shown) -> Iterator[Fact]:
    required: dict[str, list[tuple[Line, str]]] = {}
    replaced: dict[str, list[tuple[Line, re.Match[str]]]] = {}
    for line, directive, text in _directives(shown):
        if found := _REPLACEMENT.fullmatch(text):
            replaced.setdefault(found[1], []).append((line, found))
        elif directive in ("", "require") and (found := _REQUIREMENT.fullmatch(text)):
            required.setdefault(found[1], []).append((line, found[2]))
        elif directive == "go":
            # It is a minimum, as `toolchain` is: any later Go may build the product.
            yield shown.installed(line, GO_STANDARD_LIBRARY, None)
        elif text and directive in ("", "require", "replace") and shown.whole:
            shown.gap = _NOT_UNDERSTOOD
    for name in required | replaced:
        yield from _module(shown, name, required.get(name, []), replaced.get(name, []))
    if shown.path.endswith("go.mod"):
        yield from shown.inventory("golang")


def vendored(shown: Shown) -> Iterator[Fact]:
    for line in shown.lines:
        # With no version on its left, a line only repeats a `replace` of go.mod.
        if re.match(r"# \S+ v", line.text):
            yield from _selected(shown, line, line.text[2:], "# ")


def listing(words: list[str]) -> Callable[[Shown], Iterator[Fact]] | None:
    arguments = [each for each in words if not each.startswith("-mod=") and each != "-u"]
    modules = arguments[3:]
    if arguments[:3] == ["go", "version", "-m"]:
        return _built_instead
    # `path@latest` and `-versions` ask what exists, and not what the product uses.
    if arguments[:3] != ["go", "list", "-m"] or any(re.search("^-|@", each) for each in modules):
        return None
    return partial(_build_list, everything="all" in modules)


def _build_list(shown: Shown, *, everything: bool) -> Iterator[Fact]:
    forms = (_REQUIREMENT, _REPLACEMENT, re.compile(_MODULE))
    if not all(
        any(form.fullmatch(line.text) for form in forms) for line in shown.lines if line.text
    ):
        shown.gap = _NOT_UNDERSTOOD
    for line in shown.lines:
        yield from _selected(shown, line, line.text, "")
        if re.fullmatch(_MODULE, line.text):  # The product's own module has no version.
            yield shown.installed(line, Package("golang", line.text), None)
    # One word alone is as likely a harness's `denied` as a module that requires nothing.
    if everything and any("." in line.text for line in shown.lines):
        yield from shown.inventory("golang")


def _built_instead(shown: Shown) -> Iterator[Fact]:
    """Only a binary's replacements, and only for doubt: the binary may be anyone's, or old."""
    for line in shown.lines:
        if (words := line.text.split())[:1] == ["=>"] and words[2:] and words[2].startswith("v"):
            copy = shown.installed(line, Package("golang", words[1]), words[2], ships=None)
            yield replace(copy, is_replacement=True)


def _directives(shown: Shown) -> Iterator[tuple[Line, str, str]]:
    """Each line with its directive, which is empty if its block's first line was not shown."""
    for run in shown.runs():
        block = ""
        for line in run:
            text = line.text.partition("//")[0].strip()
            directive = found[1] if (found := _DIRECTIVE.match(text)) else ""
            text = text.removeprefix(directive).strip()
            if text in ("(", ")"):
                block = directive
            else:
                yield line, directive or block, text


def _module(
    shown: Shown,
    name: str,
    required: list[tuple[Line, str]],
    replaced: list[tuple[Line, re.Match[str]]],
) -> Iterator[Installed]:
    forms = (f"\t{name} v", f"require {name} v", f"\t{name} => ", f"replace {name} => ")
    versions = {version for _, version in required}
    # A replacement of one version outranks that of all, and does nothing to another version.
    exact = [each for each in replaced if each[1][2] in versions]
    applied = exact or [each for each in replaced if not (each[1][2] and versions)]
    for line, replacement in applied:
        # Unless the module is seen to be required, it may not be in use at all.
        yield from _replaced(shown, line, replacement, forms if required else ())
    if not applied or len(versions) > 1:
        for line, version in required:
            yield shown.installed(line, Package("golang", name), version, copies=forms)


def _selected(shown: Shown, line: Line, text: str, prefix: str) -> Iterator[Installed]:
    """A line that gives the version which the build has chosen."""
    if found := _REPLACEMENT.fullmatch(text):
        yield from _replaced(shown, line, found, (f"{prefix}{found[1]} v",))
    elif found := _REQUIREMENT.fullmatch(text):
        forms = (f"{prefix}{found[1]} v",)
        yield shown.installed(line, Package("golang", found[1]), found[2], copies=forms)


def _replaced(
    shown: Shown, line: Line, replacement: re.Match[str], forms: tuple[str, ...]
) -> Iterator[Installed]:
    name, _, target, version = replacement.groups()
    if target == name:
        copy = shown.installed(line, Package("golang", name), version, copies=forms)
        yield replace(copy, is_replacement=True)
        return
    # A fork or a folder stands in for it, and their versions say nothing of the original's.
    yield shown.installed(line, Package("golang", name), None)
    if version:
        yield shown.installed(line, Package("golang", target), version)
