"""Expected verdicts: the pipeline's test list, NVIDIA's evaluation set and VEX-Bench."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from secjudge.core.errors import InputError
from secjudge.core.files import convert
from secjudge.core.records import read_records
from secjudge.cve.inputs.values import dig, texts
from secjudge.cve.labels import UNKNOWN, clean_id, clean_label, clean_status, short_id, status_of
from secjudge.cve.model import Expectation, JobResult, repository_key


class _Target(NamedTuple):
    """A repository and ref, an image and tag, or an RPM package with no revision."""

    name: str
    revision: str

    def __str__(self) -> str:
        return f"{self.name}@{self.revision}" if self.revision else self.name

    @property
    def product(self) -> str:
        """Its name, without the version and release that an RPM package has there."""
        return repository_key(re.sub(r"^([^/]+)-\d[^-/]*-[^-/]*$", r"\1", self.name))

    def is_same(self, other: "_Target") -> bool:
        short, long = sorted((self.revision.lower(), other.revision.lower()), key=len)
        abbreviated = (
            re.fullmatch(r"[0-9a-f]{40}", long) and len(short) >= 7 and long.startswith(short)
        )
        return repository_key(self.name) == repository_key(other.name) and bool(
            short == long or abbreviated
        )


class _Entry(NamedTuple):
    cve: str
    source: _Target | None
    artefact: _Target | None
    """The image or RPM package."""
    label: str | None
    status: str
    allowed: list[str]
    skip: bool

    def __str__(self) -> str:
        return f"{self.cve} {self.source or self.artefact or ''}"


class Expectations:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._by_cve: dict[str, list[_Entry]] = defaultdict(list)
        self._matched: set[int] = set()
        self._unchecked: dict[tuple[str, str], list[_Target]] = {}
        """What each job and CVE analysed, where no entry fits it, not even a skipped one."""
        for where, value in read_records(path):
            for entry in _entries(value, where):
                self._by_cve[entry.cve].append(entry)
        if not self._by_cve:
            raise InputError(
                f"{path} lists no expected verdict", "Check that it is the right file."
            )

    def annotate(self, result: JobResult) -> None:
        """Set `result.expected`, if a case that is not skipped fits what was really analysed."""
        fits = [(_fit(entry, result), entry) for entry in self._by_cve.get(result.cve_id, [])]
        best = max((fit for fit, _ in fits), default=0)
        entries = [entry for fit, entry in fits if fit == best > 0 and not entry.skip]
        # A job can come a second time, with more spans.
        self._unchecked[result.job_id, result.cve_id] = [] if best else _targets(result)
        if not entries:
            return
        self._matched.update(map(id, entries))
        # Where a list expects two things of one case, the verdict has to meet both.
        entry = min(entries, key=lambda each: _is_met(each, result))
        result.expected = Expectation(
            label=entry.label,
            status=entry.status,
            matches=_is_met(entry, result),
            allowed_labels=entry.allowed,
        )

    @property
    def matched_any(self) -> bool:
        return bool(self._matched)

    def unmatched(self) -> list[str]:
        """The expected cases that no job has fitted."""
        return [str(entry) for cve in self._by_cve for entry in self._unused(cve)]

    def near_misses(self) -> list[str]:
        """Jobs left unchecked, while an unused entry names their CVE and product."""
        misses = []
        for (job_id, cve), targets in sorted(self._unchecked.items()):
            products = {each.product for each in targets}
            for entry in self._unused(cve) if targets else ():
                listed = [each for each in (entry.source, entry.artefact) if each]
                if any(each.product in products for each in listed):
                    misses.append(
                        f"job {short_id(job_id)} analysed {cve} in {_named(targets)}, "
                        f"but {self.path.name} expects {_named(listed)}"
                    )
                    break
        return misses

    def _unused(self, cve: str) -> Iterator[_Entry]:
        entries = self._by_cve.get(cve, [])
        return (entry for entry in entries if not entry.skip and id(entry) not in self._matched)


def _named(targets: list[_Target]) -> str:
    return " and ".join(dict.fromkeys(str(each) for each in targets if each.name))


def _targets(result: JobResult) -> list[_Target]:
    """What the job analysed: its source, and then each artefact that it can be."""
    analysis, case = result.analysis, result.case
    source = _Target(analysis.repository or case.component, analysis.ref or case.version)
    # A tag can be a digest, with a colon of its own, and a registry can have a port.
    image = re.fullmatch(r"(.*?)(?::([^/]*))?", analysis.image or "", re.DOTALL)
    name, tag = image.groups("") if image else ("", "")
    artefacts = [_Target(name, tag), _Target(analysis.package or "", "")]
    if not (analysis.image or analysis.package):
        artefacts.append(_Target(case.component, case.version))
    return [source, *artefacts]


def _fit(entry: _Entry, result: JobResult) -> int:
    """0 for another case; otherwise higher the more of the entry that the job bears out."""
    analysis = result.analysis
    source, *artefacts = _targets(result)
    same_source = entry.source is not None and entry.source.is_same(source)
    same_artefact = entry.artefact is not None and any(map(entry.artefact.is_same, artefacts))
    if entry.source and analysis.ref and not same_source:
        return 0
    is_image = analysis.image and artefacts[0].name != analysis.repository
    if entry.artefact and is_image and not same_artefact:
        return 0  # Another image of the same source can ship other dependencies.
    return same_source + same_artefact


def _is_met(entry: _Entry, result: JobResult) -> bool:
    label, status = result.verdict.label, result.verdict.status
    if label in entry.allowed:
        return status == status_of(label)
    return status == entry.status and (label == entry.label or not (entry.label or entry.allowed))


def _entries(value: Any, where: str) -> Iterator[_Entry]:
    record = convert(value, dict[str, Any], where)
    if "tests" in record:
        for number, test in enumerate(convert(record["tests"], list[dict[str, Any]], where), 1):
            yield from _from_test(test, f"{where}, test {number}")
    elif "containers" in record:
        for key, container in convert(record["containers"], dict[str, Any], where).items():
            yield from _from_container(container, f"{where}, container {key}")
    elif "ground_truth" in record and "cve_id" in record:
        source = _target(record, "repo_url", "commit_sha")
        status, label = record["ground_truth"], record.get("ground_truth_category")
        yield _entry(where, record["cve_id"], source, None, label, status)
    elif record.keys() & {"expected_label", "expected_result"}:
        yield from _from_test(record, where)
    else:
        raise InputError(
            f"{where} is not a list of expected verdicts",
            "--expected reads the pipeline's test list (tests), NVIDIA's evaluation set "
            "(containers) and VEX-Bench (JSON Lines with cve_id and ground_truth).",
        )


def _from_test(test: dict[str, Any], where: str) -> Iterator[_Entry]:
    artefact = _target(test, "image.name", "image.tag")
    if name := _text(test, "image.target_package.name"):
        version, release, arch = (
            _text(test, f"image.target_package.{key}") for key in ("version", "release", "arch")
        )
        artefact = _Target(f"{name}-{version}-{release}.{arch}".removesuffix("."), "")
    for cve in texts(test, "vuln_id") or texts(test, "scan.vulns.vuln_id") or [""]:
        source = _target(test, "git.repo", "git.ref")
        if convert(test.get("skip") or False, bool, f"{where}, skip"):  # It may be unfinished.
            yield _Entry(clean_id(cve), source, artefact, None, UNKNOWN, [], skip=True)
            continue
        entry = _entry(
            where, cve, source, artefact, test.get("expected_label"), test.get("expected_result")
        )
        yield entry._replace(
            allowed=list(map(clean_label, texts(test, "allowed_deviation_labels")))
        )


def _from_container(container: Any, where: str) -> Iterator[_Entry]:
    image = _target(container, "container_image.name", "container_image.tag")
    code = [
        each
        for each in dig(container, "container_image.source_info")
        if _text(each, "type") != "doc"
    ]
    source = _target(code[0], "git_repo", "ref") if code else None
    for truth in dig(container, "ground_truth"):
        yield _entry(
            where,
            _text(truth, "vuln_id"),
            source,
            image,
            _text(truth, "label"),
            _text(truth, "status"),
        )


def _entry(
    where: str, cve: Any, source: _Target | None, artefact: _Target | None, label: Any, status: Any
) -> _Entry:
    if not cve or not (source or artefact):
        raise InputError(f"{where} does not name a CVE and what it is in", "Add the missing field.")
    label = clean_label(str(label)) if label else None
    expected = status_of(label) if status in (None, "") else clean_status(status)
    if expected is None or (expected == UNKNOWN and not (label or status)):
        raise InputError(
            f"{where} has no known expected result ({status!r})",
            "Use Exploitable or Not Exploitable.",
        )
    return _Entry(clean_id(str(cve)), source, artefact, label, expected, [], skip=False)


def _target(record: Any, name: str, revision: str) -> _Target | None:
    return _Target(_text(record, name), _text(record, revision)) if _text(record, name) else None


def _text(record: Any, path: str) -> str:
    return next((str(value).strip() for value in dig(record, path)), "")
