"""What excerpts show of how the product is built and set up: its patches and its settings."""

import re
from collections.abc import Iterator, Sequence

from secjudge.cve.facts.code import code_of
from secjudge.cve.facts.model import Enabled, Excerpt, Fact, Patched
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.labels import ids_in


def patches_in(excerpts: Sequence[Excerpt], vulnerability: Vulnerability) -> Iterator[Fact]:
    """From a patch or an RPM spec file. One counts once a spec both declares and applies it."""
    lines = [line.strip() for each in excerpts for line in each.text.splitlines()]
    for excerpt in excerpts:
        for number, line in enumerate(excerpt.text.splitlines()):
            if not set(ids_in(line)).intersection(vulnerability.ids):
                continue
            is_spec = (excerpt.path or "").endswith(".spec")
            declared = re.match(r"\s*Patch(\d*)\s*:", line, re.IGNORECASE) if is_spec else None
            is_a_fix = not re.search(r"revert|test|repro|partial|poc", line, re.IGNORECASE)
            yield Patched(
                **excerpt.place(number, line.strip()),
                applied=bool(declared and is_a_fix and _applies(lines, int(declared[1] or 0))),
            )


def _applies(lines: list[str], patch: int) -> bool:
    if any(line.startswith(("%if", "%else", "%endif")) for line in lines):
        return False  # The condition's value is not known.
    by_number = rf"%patch(?:| +|.* -P ?)0*{patch}\b"
    if any(re.match(rf"(?=.* (?:-R|--reverse)\b)(?:{by_number}|patch )", line) for line in lines):
        return False
    all_at_once = r"%autosetup\b(?!.* -N)|%autopatch\b(?!.* (?:-[mM]|\d))"
    return any(re.match(f"{by_number}|{all_at_once}", line) for line in lines)


def settings_in(excerpt: Excerpt, vulnerability: Vulnerability) -> Iterator[Fact]:
    for setting in vulnerability.settings:
        if setting not in excerpt.text or excerpt.owner in ("test", "dependency"):
            continue
        code = code_of(excerpt.path, excerpt.text)
        switched_on = rf"\b{re.escape(setting)}\b[\"']?\s*[=:(>]\s*[\"']?(?i:true|on|yes|1)\b"
        if found := re.search(switched_on, code.uncommented):
            yield Enabled(**excerpt.place(*code.line_at(found.start())), setting=setting)
