"""The pipeline's Markdown reports, read into the shape of its JSON output."""

import html
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from secjudge.core.errors import InputError
from secjudge.core.records import Record

NAME = "its Markdown reports"

_TITLE = "Vulnerability Analysis Report for"
# Answers and descriptions have headings of their own, so only the report's count.
_HEADING = re.compile(
    rf"^(?:# (?P<title>{_TITLE}) .*"
    r"|## (?P<question>Step) \d+\b.*"
    r"|### (?P<call>Step) \d+\.\d+\b.*"
    r"|#### (?P<block>Action Log|Tool Input|Tool Output)\s{1,9}<pre>"
    r"|#{2,3} (?P<part>Summary|Justification|References|Checklist|Checklist Details|EPSS Score"
    r"|Severity and CVSS Score|Vulnerability Analysis|Vulnerable SBOM Dependencies)"
    r" {0,9}(?:[<(].*)?$)",
    re.MULTILINE,
)
_BLOCK_END = re.compile(r"</pre>[ \t]{0,9}$", re.MULTILINE)
_MARKUP = re.compile(r"<sup>[^<]{0,300}</sup>|</?(?:a|span|details|summary)\b[^<>]{0,300}>")
_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|#\d{1,6}|#x[0-9a-fA-F]{1,5});")
_STEP_KEYS = {"Action Log": "action_log", "Tool Input": "tool_input", "Tool Output": "tool_output"}


class _Section(NamedTuple):
    kind: str
    """`title`, `question`, `call`, or the heading's words."""
    heading: str
    block: str
    """What its <pre> holds."""
    body: str


def recognises(head: bytes) -> bool:
    """From a file's first bytes, in any encoding that the files module reads."""
    plain = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")
    return (
        not plain.startswith((b"{", b'["', b"[{", b"[\n", b"[\r"))
        and f"# {_TITLE} ".encode() in plain
    )


def reports_in(text: str, name: str) -> Iterator[Record]:
    reports: list[list[_Section]] = []
    for section in _sections(text, name):
        if section.kind == "title":
            reports.append([])
        if reports:
            reports[-1].append(section)
    for sections in reports:
        yield Record(name, _as_output(sections, name))


def _sections(text: str, name: str) -> Iterator[_Section]:
    """A tool's output is passed over whole, so nothing in it can pose as a heading."""
    heading = _HEADING.search(text)
    while heading:
        start, block = heading.end(), ""
        if heading["block"]:
            if not (end := _BLOCK_END.search(text, start)):
                raise _cut_off(name, f"its last {heading['block']} never ends")
            start, block = end.end(), text[start : end.start()]
        following = _HEADING.search(text, start)
        body = text[start : following.start() if following else None]
        yield _Section(
            heading["block"] or heading["part"] or str(heading.lastgroup), heading[0], block, body
        )
        heading = following


def _as_output(sections: list[_Section], name: str) -> dict[str, Any]:
    # A description can use the same headings as the report, but lacks their anchors.
    ranked = sorted(sections, key=lambda section: "<a " in section.heading)
    parts = {section.kind: section for section in ranked}
    for needed in ("Summary", "Justification"):
        if needed not in parts:
            raise _cut_off(name, f"it has no {needed}")
    checklist = _checklist(sections)
    if not _is_whole(_with_own_headings_rejoined(sections), checklist):
        raise _cut_off(name, "it ends before its last step does")
    title = sections[0]
    cve = _plain(title.heading.partition(_TITLE)[2])
    image = _quoted(title.body, "Container Analyzed").strip("`")
    image_name, _, tag = (
        image.rpartition(":") if ":" in image.rpartition("/")[2] else (image, "", "")
    )
    verdict = parts["Justification"].body
    label = re.search(r"^> ?label:(.*)", verdict, re.MULTILINE | re.IGNORECASE)
    entry = {
        "vuln_id": cve,
        "checklist": checklist,
        "summary": _plain(parts["Summary"].body),
        "justification": {
            "label": _plain(label[1]) if label else None,
            "reason": _plain(verdict[label.end() if label else 0 :]),
            "status": _quoted(title.body, "Status"),
        },
    }
    description, aliases = _description(sections)
    return {
        "input": {"image": {"name": image_name, "tag": tag}},
        "info": {
            "intel": [{"vuln_id": cve, "nvd": {"cve_description": description}, "aliases": aliases}]
        },
        "output": [entry],
    }


def _description(sections: list[_Section]) -> tuple[str, str]:
    """The text under `## <id>`, and the quoted lines there, which give its other ids."""
    text = sections[0].body.partition("\n## ")[2].partition("\n")[2]
    own = itertools.takewhile(
        lambda each: "<a " not in each.heading and each.kind in ("Summary", "References"),
        sections[1:],
    )
    text += "".join(each.heading + each.body for each in own)
    lines = text.split("\n")
    aliases = [line for line in lines if re.match(r"> ?[A-Z]+-ID:", line)]
    prose = (line for line in lines if line not in aliases[:2] and "`Disputed`" not in line)
    return _plain("\n".join(prose)), _plain(" ".join(aliases))


def _checklist(sections: list[_Section]) -> list[dict[str, Any]]:
    items: list[dict[str, Any]] = []
    for section in _with_own_headings_rejoined(sections):
        steps = items[-1]["intermediate_steps"] if items else None
        if section.kind == "question":
            asked, _, answer = section.body.partition("> **Response**:")
            question = asked.partition("> **Input**:")[2]
            items.append(
                {"input": _italic(question), "response": _italic(answer), "intermediate_steps": []}
            )
        elif section.kind == "call" and steps is not None:
            steps.append({"tool_name": _italic(section.heading.partition(":")[2])})
        elif section.kind in _STEP_KEYS and steps:
            text = _unescaped(section.block).strip()
            steps[-1][_STEP_KEYS[section.kind]] = text + _source_documents(section.body)
    return items


def _with_own_headings_rejoined(sections: list[_Section]) -> list[_Section]:
    """An answer may have a `### Summary` or `## Step 1` of its own."""
    groups: list[list[_Section]] = []
    for section in sections:
        is_structure = "<a " in section.heading or "> **Input**:" in section.body
        in_answer = (
            groups and groups[-1][0].kind == "question" and not _is_closed(groups[-1][-1].body)
        )
        if in_answer and not is_structure and section.kind != "call":
            groups[-1].append(section)
        else:
            groups.append([section])
    return [
        first._replace(body=first.body + "".join(each.heading + each.body for each in rest))
        for first, *rest in groups
    ]


def _is_closed(body: str) -> bool:
    return re.search(r"(?<!: )\*$", _plain(body[-300:])) is not None


def _source_documents(body: str) -> str:
    """The agent saw these beside the tool's answer."""
    rows = [line.strip("| ").split(" | ") for line in body.split("\n") if "</summary>" in line]
    documents = []
    for cells in rows:
        content = " | ".join(cells).partition("</summary>")[2]
        documents.append(
            f"{''.join(cells[2:3])}: " + _plain(re.sub(r"\\([^\w\s]|_)", r"\1", content))
        )
    return "\n\nSource documents:\n" + "\n".join(documents) if documents else ""


def _is_whole(sections: list[_Section], checklist: list[dict[str, Any]]) -> bool:
    """A report ends with its references. One that has none must have all that its index lists."""
    last = sections[-1]
    if last.kind == "References" and "<a " in last.heading:
        return True
    index = "".join(section.body for section in sections if section.kind == "Checklist")
    found = sum(1 + len(item["intermediate_steps"]) for item in checklist)
    if last.kind == "question":
        is_closed = "> **Response**:" in last.body and _is_closed(last.body)
    else:
        rest = last.body.strip()
        is_closed = last.kind == "References" or (last.kind == "Tool Output" and rest[-1:] in "|)-")
    return is_closed and found >= max(1, index.count("(#checklist-step-"))


def _quoted(body: str, title: str) -> str:
    return _plain(body.partition(f"**{title}:**")[2].partition("\n")[0])


def _italic(text: str) -> str:
    return _plain(text).removeprefix("*").removesuffix("*").strip()


def _plain(text: str) -> str:
    text = re.sub(r"\[back to top\]\(#[\w-]+\)", "", _MARKUP.sub("", text))
    return _unescaped(text.strip().removesuffix("---").strip())


def _unescaped(text: str) -> str:
    # html.unescape alone would also turn the `&param` of quoted C code into a pilcrow.
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _cut_off(name: str, sign: str) -> InputError:
    return InputError(f"{name} is a cut-off report: {sign}", "Copy or export it again.")
