"""The sync format: all that leaves the machine is listed here. docs/sync.md describes it."""

import hashlib
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from secjudge.core.redaction import mask
from secjudge.kinds import kind_named
from secjudge.runs.model import Run, Score, Subject, Ungraded

FORMAT_VERSION = 1
_MOST_CHARS = 4000

Value = str | bool | int | float
Attributes = dict[str, Value]


class Event(Struct):
    name: str
    attributes: Attributes


class Span(Struct):
    trace_id: str
    span_id: str
    name: str
    time_unix_nano: int
    error: bool
    """Whether grading failed. A low score is not an error."""
    attributes: Attributes
    events: list[Event] = []


class Export(NamedTuple):
    run: Run
    project: str
    include_text: bool

    def resource(self) -> Attributes:
        return _attributes(
            {
                "service.name": "secjudge",
                "secjudge.format.version": FORMAT_VERSION,
                "secjudge.project.name": self.project,
                "secjudge.project.id": self.run.project,
                "openinference.project.name": self.project,  # Phoenix files spans under this.
            }
        )

    def spans(self) -> Iterator[Span]:
        """One for the run and one per subject. Each is its own trace: receivers cap trace size."""
        yield self._run_span()
        for position, subject in enumerate(self.run.subjects):
            yield self._subject_span(position, subject)

    def _run_span(self) -> Span:
        run = self.run
        attributes = {
            "secjudge.run.status": run.status,
            "secjudge.run.subjects": len(run.subjects),
            "secjudge.run.passed": sum(subject.passed is True for subject in run.subjects),
            "secjudge.run.failed": sum(subject.passed is False for subject in run.subjects),
            **_scores(kind_named(run.kind).aggregate(run.subjects) if run.subjects else {}),
        }
        # A run that is still going gets a new summary as it grows.
        key = f"{run.status} {len(run.subjects)}"
        return self._span(key, "run", run.status != "complete", attributes, [])

    def _subject_span(self, position: int, subject: Subject) -> Span:
        decision = subject.details.get("decision", {})
        attributes = {
            "secjudge.subject.id": subject.id,
            "secjudge.subject.case": subject.case,
            "secjudge.subject.passed": subject.passed,
            "secjudge.subject.met_expectation": subject.met_expectation,
            "secjudge.subject.decision": decision.get("status"),
            "secjudge.subject.basis": decision.get("basis"),
            "secjudge.subject.cause": decision.get("cause"),
            **_scores(subject.means()),
        }
        results: list[Score | Ungraded] = [*subject.scores, *subject.ungraded]
        events = [self._event(result) for result in results]
        return self._span(str(position), "subject", bool(subject.errors), attributes, events)

    def _span(
        self,
        key: str,
        role: str,
        error: bool,
        attributes: Mapping[str, Value | None],
        events: list[Event],
    ) -> Span:
        run = self.run
        # The same ids every time, so that a receiver can tell a repeat from a new result.
        digest = hashlib.sha256(f"{run.project} {run.id} {key}".encode()).hexdigest()
        shared = {
            "openinference.span.kind": "EVALUATOR",
            "session.id": run.id,
            "secjudge.run.id": run.id,
            "secjudge.run.kind": run.kind,
            "secjudge.judge.kind": run.judge.kind,
            "secjudge.judge.model": run.judge.model,
            "secjudge.judge.rubric_version": run.judge.rubric_version,
        }
        return Span(
            trace_id=digest[:32],
            span_id=digest[32:48],
            name=f"secjudge {run.kind} {role}",
            time_unix_nano=int(datetime.fromisoformat(run.created_at).timestamp()) * 10**9,
            error=error,
            attributes=_attributes({**shared, **attributes}),
            events=events,
        )

    def _event(self, result: Score | Ungraded) -> Event:
        """OpenTelemetry's event for one evaluation. An ungraded metric has no score value."""
        attributes: dict[str, Value | None] = {
            "gen_ai.evaluation.name": result.metric,
            "secjudge.part": result.part,
        }
        if isinstance(result, Score):
            attributes["gen_ai.evaluation.score.value"] = float(result.value)
            attributes["secjudge.threshold"] = result.threshold
        else:
            attributes["secjudge.ungraded"] = result.status
        if self.include_text:
            attributes["gen_ai.evaluation.explanation"] = result.reason or None
        return Event("gen_ai.evaluation.result", _attributes(attributes))


def _scores(means: Mapping[str, float]) -> Attributes:
    return {f"secjudge.score.{metric}": float(value) for metric, value in means.items()}


def _attributes(values: Mapping[str, Value | None]) -> Attributes:
    return {
        key: _text(value) if isinstance(value, str) else value
        for key, value in values.items()
        if value is not None
    }


def _text(text: str) -> str:
    # A folder's name can hold bytes that are not UTF-8, which protobuf refuses.
    text = mask(text).encode(errors="replace").decode()
    return text if len(text) <= _MOST_CHARS else text[: _MOST_CHARS - 1] + "…"
