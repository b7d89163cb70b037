"""A graded job's place in a run, and reading a results file back."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from secjudge.core.errors import InputError
from secjudge.core.files import convert
from secjudge.cve.model import RESULTS_VERSION, JobResult
from secjudge.runs.model import Run, RunKind, Score, Status, Subject, Ungraded

# Version 2 only adds keys, and their defaults are true of version 1.
_VERSIONS = range(1, RESULTS_VERSION + 1)


def to_subject(result: JobResult) -> Subject:
    return Subject(
        id=result.job_id,
        case=result.case.key(),
        loose_case=result.case.key(exact=False) if result.case.ref else None,
        scores=[
            Score(
                each.metric_name,
                each.metric_score,
                each.metric_reasoning,
                each.threshold,
                each.question,
            )
            for each in result.metrics
        ],
        ungraded=[
            Ungraded(each.metric_name, each.status, each.reason, each.question)
            for each in result.ungraded
        ],
        passed=result.passed,
        met_expectation=result.expected.matches if result.expected else None,
        details=msgspec.json.decode(msgspec.json.encode(result)),  # As the store gives it back.
    )


def from_subject(subject: Subject) -> JobResult:
    return msgspec.convert(subject.details, JobResult)


def _from_results(path: Path, records: Iterator[dict[str, Any]]) -> Run:
    subjects, judges = [], set()
    status: Status = "complete"
    for number, record in enumerate(records, 1):
        if isinstance(record, dict) and record.get("schema_version") not in _VERSIONS:
            raise InputError(
                f"{path} does not have a results version from 1 to {RESULTS_VERSION}",
                "Upgrade secjudge or, if another grader wrote it, grade its jobs again.",
            )
        result = convert(record, JobResult, f"{path}, record {number}")
        subjects.append(to_subject(result))
        judges.add(result.judge)
        status = result.run_status or ("incomplete" if subjects[-1].errors else status)
    if len(judges) > 1:
        raise InputError(f"{path} mixes the scores of unlike judges", "Grade its jobs in one run.")
    return Run(id=path.name, kind="cve", judge=judges.pop(), status=status, subjects=subjects)


KIND = RunKind("cve", lambda record: "cve_id" in record and "metrics" in record, _from_results)
