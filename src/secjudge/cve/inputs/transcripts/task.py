"""What a task's text says: the product, and the advisory."""

import re

from secjudge.cve.labels import ids_in
from secjudge.cve.model import Advisory

_REPOSITORY = re.compile(r"https?://(?:github\.com|gitlab\.com|bitbucket\.org)/[\w.-]+/[\w.-]*\w")
_REF = re.compile(r"\b(?:commit|ref|tag)\b:? `?([\w./-]*\w)")
_ADVISORY = re.compile(r"^\W*advisory\W*:\s*", re.IGNORECASE | re.MULTILINE)
_PACKAGE = re.compile(r"^Package (\S+): (introduced .*)$", re.MULTILINE)
_EVENT = re.compile(r"(introduced|fixed|last_affected) (\S*\w)")
_IMPORT = re.compile(r"Import (\S+): ((?:[\w.]*\w(?:, )?)*)")


def product_in(task: str) -> tuple[str | None, str | None]:
    text = _ADVISORY.split(task, maxsplit=1)[0]
    repository, ref = _REPOSITORY.search(text), _REF.search(text)
    return repository[0] if repository else None, ref[1] if ref else None


def advisory_in(task: str) -> Advisory:
    text = _ADVISORY.split(task, maxsplit=1)[-1]
    advisory = Advisory(description=_PACKAGE.sub("", text).strip(), ids=ids_in(task))
    advisory.details = "\n".join(line[0] for line in _PACKAGE.finditer(text))
    for name, rest in _PACKAGE.findall(text):
        advisory.packages.append(name)
        ranges = advisory.affected_versions.setdefault(name, [])
        for event, version in _EVENT.findall(rest):
            if event == "introduced":
                ranges.append(f">= {version}")
            else:
                ranges[-1] += f", {'<' if event == 'fixed' else '<='} {version}"
        for path, symbols in _IMPORT.findall(rest):
            advisory.functions += [f"{path}.{each}" for each in symbols.split(", ") if each]
    return advisory
