"""A typed reading of each tool result: what it establishes, and nothing more."""

import json
import re
from enum import Enum
from typing import Any, NamedTuple

from secjudge.cve.evidence import tools
from secjudge.cve.evidence.names import mentions, uses
from secjudge.cve.model import ToolCall


class Outcome(Enum):
    PATH = "a path from the application to the function"
    NO_PATH = "the function, with no path to it"
    NEVER_LOCATED = "no path, because the function was never located"
    APPLICATION_HITS = "hits in the application"
    DEPENDENCY_HITS = "hits in dependencies only"
    NO_HITS = "no hits"
    FUNCTION_LISTED = "the package has the function"
    PACKAGE_PRESENT = "the package is there; the function is not confirmed"
    PACKAGE_NOT_INDEXED = "the tool does not know the package, which may still be there"
    PACKAGE_ABSENT = "the inventory has no package of that name"
    BAD_INPUT = "the tool refused its input"
    ERROR = "the tool failed"
    MODEL_WRITTEN = "a model's answer, not a search result"
    BACKGROUND = "nothing about this application"
    UNREAD = "a result in a form that code cannot interpret"


SEARCHED = (Outcome.APPLICATION_HITS, Outcome.DEPENDENCY_HITS, Outcome.NO_HITS)
TRACED = (Outcome.PATH, Outcome.NO_PATH, Outcome.NEVER_LOCATED)
OPAQUE = (Outcome.MODEL_WRITTEN, Outcome.UNREAD)

_DEPENDENCY = re.compile(
    r"(?:^|/)(?:vendor|rpm_libs|node_modules|transitive_env|site-packages|dependencies-sources)/"
)
_NOT_SHIPPED = re.compile(
    r"(?:^|/)(?:tests?|__tests__|testdata|docs?|examples?)/|(?:^|/)test_[^/]*$"
    r"|(?:_test|\.test|\.spec|Tests?)\.\w+$|\.(?:md|rst|txt)$"
)
_SEARCH_HEADING = re.compile(
    r"^(Main application|Application library dependencies) \(\d+ of \d+ results?\)", re.MULTILINE
)
_CHAIN = re.compile(r"\s*[(\[]\s*(true|false)\s*,\s*\[(.*)", re.IGNORECASE | re.DOTALL)
_FIRST_CODE = re.compile(
    r"""(?:page_content=(['"])| :: )(.{0,300}?)(?:['"]\)|['"][,\]]|$)""", re.DOTALL
)
_A_LOCATED_FUNCTION = re.compile(r"Document\(|page_content| :: ")
_STUB = re.compile(r"[^{}]*\(\s*\)\s*(?:\{\s*\}|:\s*pass)\s*;?")
_NOTHING_FOUND = ("No configuration entries found", "No imports of", "No matches found for")
_FAILED = ("No source code indexed", "No build log available", "Error", "ERROR", "Traceback")
_LINE_TOOLS = (tools.CONFIGURATION_SCANNER, tools.IMPORT_ANALYZER, tools.SOURCE_GREP)


class Hit(NamedTuple):
    source: str
    content: str
    in_application: bool


class Reading(NamedTuple):
    call: ToolCall
    outcome: Outcome
    quote: str = ""
    """The words of the output that show the outcome."""
    package: str = ""
    function: str = ""
    hits: tuple[Hit, ...] = ()
    names: tuple[str, ...] = ()
    """Packages that the tool found or suggested."""

    @property
    def query(self) -> str:
        return tools.argument(self.call.input)

    def application_use(self, function: str) -> Hit | None:
        """A hit in which shipped application code uses the function."""
        shipped = (
            hit for hit in self.hits if hit.in_application and not _NOT_SHIPPED.search(hit.source)
        )
        return next((hit for hit in shipped if uses(hit.content, function)), None)


def read_result(call: ToolCall) -> Reading:
    """Results are told by their form where possible, so a renamed tool is still understood."""
    output = (call.output or "").strip()
    if tools.is_model_written(call.tool) and output:
        return Reading(call, Outcome.MODEL_WRITTEN, _start(output))
    if call.tool in (tools.WEB_SEARCH, "Internet Search", "Container Analysis Data"):
        return Reading(call, Outcome.BACKGROUND if output else Outcome.ERROR)
    if chain := _CHAIN.match(output):
        return _call_chain(call, output, chain[1].lower() == "true", chain[2].strip())
    if _SEARCH_HEADING.match(output):
        return _search(call, output)
    value = _json(output)
    if isinstance(value, dict) and "package_msg" in value:
        return _locator(call, value)
    if isinstance(value, dict) and isinstance(value.get("found"), bool):
        return _version(call, value)
    if call.tool == tools.CALLER_FINDER and isinstance(value, list):
        # Its callers may be inside any package, and it is also empty when misused.
        return Reading(call, Outcome.BACKGROUND, _start(output))
    if isinstance(value, list) and (
        _hits(value, None) or (not value and call.tool in tools.PURPOSES)
    ):
        return _search(call, output)
    return _plain_text(call, output, value)


def _plain_text(call: ToolCall, output: str, value: Any) -> Reading:
    if "Invalid input format" in output[:300]:
        return Reading(call, Outcome.BAD_INPUT, "Invalid input format")
    if not output or output.startswith(_FAILED) or (isinstance(value, dict) and value.get("error")):
        return Reading(call, Outcome.ERROR, _start(output))
    if output.startswith(_NOTHING_FOUND):
        return Reading(call, Outcome.NO_HITS, _start(output))
    if call.tool in _LINE_TOOLS:
        hits = tuple(
            Hit("", line, not _DEPENDENCY.search(line.strip())) for line in output.splitlines()
        )
        return _with_hits(call, hits, _start(output))
    return Reading(call, Outcome.UNREAD, _start(output))


def _call_chain(call: ToolCall, output: str, reached: bool, chain: str) -> Reading:
    package, function = tools.target_of(call.input)
    first = _FIRST_CODE.search(chain[:5000])
    code = re.sub(r"\\[nt]", " ", first[2]).strip() if first else ""
    quote = _start(re.split(r"\(metadata| :: ", output[:120])[0])
    if reached:
        outcome = Outcome.PATH
    elif "Invalid input format" in chain[:300]:
        outcome, quote = Outcome.BAD_INPUT, "Invalid input format"
    elif "dummy:dummy" in chain[:300]:
        outcome, quote = Outcome.NEVER_LOCATED, "dummy:dummy"
    elif (
        chain.startswith("]") or _STUB.fullmatch(code) or re.search(r"""['"]NOTE\b""", chain[:400])
    ):
        outcome = Outcome.NEVER_LOCATED
    elif chain.lstrip("'\"").startswith(_FAILED):
        outcome = Outcome.ERROR
    elif _A_LOCATED_FUNCTION.search(chain[:5000]) or mentions(chain[:5000], function):
        outcome = Outcome.NO_PATH
    else:
        outcome = Outcome.UNREAD
    return Reading(call, outcome, quote, package, function)


def _search(call: ToolCall, output: str) -> Reading:
    first, *parts = _SEARCH_HEADING.split(output)
    lists: list[tuple[bool | None, str]] = [(None, first)] if first.strip() else []
    lists += [
        (title == "Main application", body)
        for title, body in zip(parts[::2], parts[1::2], strict=True)
    ]
    hits: list[Hit] = []
    for in_application, body in lists:
        found = _json(body.strip() or "[]")
        if not isinstance(found, list):
            return Reading(call, Outcome.UNREAD, _start(output))
        hits += _hits(found, in_application)
    return _with_hits(call, tuple(hits), hits[0].source if hits else _start(output))


def _with_hits(call: ToolCall, hits: tuple[Hit, ...], quote: str) -> Reading:
    if any(hit.in_application for hit in hits):
        return Reading(call, Outcome.APPLICATION_HITS, quote, hits=hits)
    return Reading(call, Outcome.DEPENDENCY_HITS if hits else Outcome.NO_HITS, quote, hits=hits)


def _hits(entries: list[Any], in_application: bool | None) -> list[Hit]:
    return [
        Hit(
            source,
            str(entry.get("content") or ""),
            in_application is not False and not _DEPENDENCY.search(source),
        )
        for entry in entries
        if isinstance(entry, dict) and (source := str(entry.get("source") or ""))
    ]


def _locator(call: ToolCall, value: dict[str, Any]) -> Reading:
    package, function = tools.target_of(call.input)
    result = value.get("result")
    entries = [str(entry) for entry in (result if isinstance(result, list) else [result])]
    text, status = " ".join(entries), str(value["package_msg"])
    listed = re.search(r"(?:matches are|packages exist): (.*?)(?:\. |\.?$)", text)
    names = tuple(listed[1].split(", ")) if listed else ()
    for marker, outcome in (
        ("Invalid input format", Outcome.BAD_INPUT),
        ("NOT found in the container", Outcome.PACKAGE_ABSENT),
        ("not found in available packages", Outcome.PACKAGE_NOT_INDEXED),
        ("no source code", Outcome.PACKAGE_PRESENT),
    ):
        if marker in text:
            installed = tuple(re.findall(r"Package '([^' ]+:[^' ]+:\d[^' ]*)'", text))
            return Reading(call, outcome, marker, package, function, names=names or installed)
    if text.startswith("UNKNOWN"):
        outcome = Outcome.ERROR
    elif function and function in map(tools.short_name, entries):
        outcome = Outcome.FUNCTION_LISTED
    elif "not valid" in status or "standard library" in text:  # Which it sometimes says wrongly.
        outcome = Outcome.PACKAGE_NOT_INDEXED if "not valid" in status else Outcome.BACKGROUND
    else:
        outcome = Outcome.PACKAGE_PRESENT
    return Reading(call, outcome, status, package, function)


def _version(call: ToolCall, value: dict[str, Any]) -> Reading:
    matching = value.get("matching_packages")
    names = tuple(map(str, matching)) if isinstance(matching, list) else ()
    outcome = Outcome.PACKAGE_PRESENT if value["found"] else Outcome.PACKAGE_ABSENT
    quote = names[0] if names else _start(str(value.get("message") or "false"))
    return Reading(call, outcome, quote, tools.argument(call.input), names=names)


def _json(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def _start(text: str) -> str:
    """The first words, up to where a span's JSON would escape them."""
    return re.split(r'["\\\n]', text[:120].lstrip('{["'))[0].strip() or text[:20]
