"""What a report says, apart from its format. There is a view for each kind of run."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from secjudge.core.output import count_of, shorten, visible
from secjudge.core.redaction import mask_known
from secjudge.runs.model import Run, Subject

SUMMARY_VERSION = 1

Tone = Literal["good", "warn", "bad", "plain"]
Sheet = tuple[Sequence[str], Iterable[Sequence[Any]]]
"""Columns and rows."""


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    """A heading that starts with `>` is right-aligned."""
    rows: Sequence[Sequence[str]]
    note: str = ""
    folded: bool = False
    """Whether it is detail, which a pull request comment shows only when asked."""


class Heading(NamedTuple):
    text: str
    tone: Tone
    notes: list[str]
    """What must be read along with it."""


class TestCase(NamedTuple):
    suite: str
    name: str
    fault: Literal["failure", "error", "skipped"] | None = None
    message: str = ""
    """Why it has the fault."""
    output: str = ""
    """What to show with it, whether or not it has a fault."""


class View(ABC):
    template: str
    """The page's body: a file in the `templates` folder beside the view's module."""
    assets: tuple[str, ...] = ()
    """The .css and .js files in that folder, which follow the shell's own."""
    run: Run

    @abstractmethod
    def heading(self) -> Heading: ...

    @abstractmethod
    def tables(self) -> list[Table]:
        """Most urgent first. One with no rows is not shown."""

    @abstractmethod
    def test_cases(self) -> Iterable[TestCase]: ...

    @abstractmethod
    def sheet(self) -> Sheet: ...

    @abstractmethod
    def summary(self) -> dict[str, Any]: ...

    @property
    def about(self) -> str:
        return f"Run {self.run.title}. Judge: {self.run.judge}."


def anchor(*names: str) -> str:
    """What follows `#` in a link to something so named. It is the same in every report."""
    # Masked first, since a secret is no longer recognised once it is percent-encoded.
    return "/".join(quote(visible(mask_known(name)), safe="") for name in names)


def brief(case: str) -> str:
    """A commit is known by its first twelve digits, and most repositories are on GitHub."""
    return re.sub(r"(@[0-9a-f]{12})[0-9a-f]{28}$", r"\1", case).replace(" github.com/", " ")


def figure(value: float | None, decimals: int = 2, absent: str = "not graded") -> str:
    return absent if value is None else f"{value:.{decimals}f}"


def incompleteness(run: Run) -> list[str]:
    """Why the run is not whole, if it is not."""
    notes = [
        f"Not read: {shorten(problem, 300)}" for problem in run.details.get("problems", [])[:5]
    ]
    if errors := [error for subject in run.subjects for error in subject.errors]:
        notes.append(
            f"Incomplete: a failure left {count_of(len(errors), 'score')} ungraded. "
            f"The first: {shorten(errors[0].reason, 300)}"
        )
    elif run.status != "complete":
        notes.append(f"This run is {run.state}, so results may be missing.")
    return notes


def unfinished_cases(run: Run) -> list[TestCase]:
    """An error for a run whose gaps belong to none of its subjects."""
    if run.status == "complete" or any(subject.errors for subject in run.subjects):
        return []
    return [TestCase("run", "complete", "error", " ".join(incompleteness(run)))]


def run_summary(run: Run, heading: Heading, metrics: dict[str, float]) -> dict[str, Any]:
    """The keys that the JSON summaries of all kinds share."""
    return {
        "schema_version": SUMMARY_VERSION,
        "run": run.id,
        "kind": run.kind,
        "status": run.status,
        "judge": run.judge,
        "headline": heading.text,
        "notes": heading.notes,
        "subjects": len(run.subjects),
        "passed": sum(each.passed is True for each in run.subjects),
        "failed": sum(each.passed is False and not each.errors for each in run.subjects),
        "errors": sum(bool(each.errors) for each in run.subjects),
        "metrics": metrics,
    }


def ungraded_text(subject: Subject) -> str:
    """Tells a blank score in a sheet from a zero, and says why it is blank."""
    causes = (f"{each.status}: {each.reason}" for each in subject.ungraded)
    return " | ".join(dict.fromkeys(causes))
