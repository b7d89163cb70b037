"""Two runs of `grade` compared. What became of the verdicts comes before the scores."""

from collections import Counter
from collections.abc import Iterator, Sequence

from secjudge.core.output import count_of
from secjudge.cve.comparison import (
    SUPPORTED_SHARE,
    Change,
    JobVerdict,
    VerdictChange,
    VerdictComparison,
)
from secjudge.cve.labels import short_id
from secjudge.cve.view import words
from secjudge.cve.view.scores import METRIC_TITLES
from secjudge.report.comparison.view import ComparisonView
from secjudge.report.view import Heading, Table, TestCase, Tone, brief

CHANGES: dict[Change, tuple[str, Tone]] = {
    "unsupported_not_affected": ('newly "not affected", without support', "bad"),
    "now_not_affected": ('newly "not affected", with support', "warn"),
    "now_uncertain": ("newly uncertain", "warn"),
    "now_affected": ('newly "affected"', "warn"),
    "lost_support": ("no longer supported", "warn"),
    "unstable": ("unstable in the baseline too", "plain"),
    "gained_support": ("newly supported", "good"),
    "other_label": ("relabelled with the same status", "plain"),
    "other_decision": ("decided differently", "plain"),
}


class VerdictComparisonView(ComparisonView):
    template = "verdicts.html"
    assets = ("verdicts.css",)
    metric_titles = {SUPPORTED_SHARE: "Supported share", **METRIC_TITLES}
    changes = CHANGES
    brief, anchor = staticmethod(brief), staticmethod(words.anchor)

    def __init__(self, comparison: VerdictComparison) -> None:
        super().__init__(comparison)
        self.verdicts = [each for each in comparison.verdicts if each.sides_differ]
        self._still_unstable = len(comparison.verdicts) - len(self.verdicts)
        self._unsupported, self._lost = comparison.unsupported, comparison.lost_tool_results
        self._added = comparison.added_unsupported

    @property
    def lack(self) -> str:
        return "the candidate has lost tool results" if self._lost else super().lack

    def faults(self) -> list[str]:
        count = len(self._unsupported)
        says = "case newly says" if count == 1 else "cases newly say"
        return [f'{count:,} {says} "not affected" without support'] * bool(count) + super().faults()

    def falls(self) -> list[tuple[float, str, str]]:
        return [fall for fall in super().falls() if fall[2] != SUPPORTED_SHARE]

    def heading(self) -> Heading:
        text, tone, notes = super().heading()
        counts = Counter(each.change for each in self.verdicts)
        del counts["unsupported_not_affected"]  # The faults name these.
        told = "; ".join(f"{count:,} {CHANGES[change][0]}" for change, count in counts.items())
        if tone == "good" and (self._added or any(CHANGES[each][1] == "warn" for each in counts)):
            tone = "warn"
        if told:
            notes.insert(0, f"{'Other cases' if self._unsupported else 'Cases'}: {told}.")
        elif not self.verdicts:
            notes.insert(0, "No case changed its label or decision.")
        if self._added:
            notes.append(
                f'"Not affected" lacks support in {count_of(len(self._added), "added case")}, '
                f"first {brief(self._added[0])}. Only 'grade --gate' fails on that."
            )
        if self._still_unstable:
            cases = count_of(self._still_unstable, "case")
            notes.append(f"Unstable in both runs alike: the repeats of {cases} disagree.")
        return Heading(text, tone, notes)

    @staticmethod
    def standing(job: JobVerdict) -> str:
        return "reviewed" if job.reviewed else words.standing(job.decision)

    def said(self, jobs: Sequence[JobVerdict]) -> str:
        """Each label with its standing, as in `vulnerable (proved)`. Repeats are counted."""
        counts = Counter(
            f"{job.label or words.claim(job.status)} ({self.standing(job)})" for job in jobs
        )
        return ", ".join(text + f" ×{count}" * (count > 1) for text, count in counts.items())

    def tables(self) -> list[Table]:
        changed = [
            [brief(each.case), CHANGES[each.change][0], *self._sides(each)]
            for each in self.verdicts
        ]
        steps = [
            [f"{job.cve_id}, job {short_id(job.job_id)}", job.decision.reason, self.next_step(job)]
            for job in (each.candidate[0] for each in self._unsupported)
        ]
        return [
            Table("Changes of verdict", ("Case", "Change", "Baseline", "Candidate"), changed),
            Table("What blocks the merge", ("Job", "Why", "Next step"), steps),
            *super().tables(),
        ]

    @staticmethod
    def next_step(job: JobVerdict) -> str:
        return job.decision.next_step or "Grade the job again, or record a review of it."

    def test_cases(self) -> Iterator[TestCase]:
        for each in self.verdicts:
            before, after = self._sides(each)
            text = f"It is {CHANGES[each.change][0]}: {before} became {after}."
            if each.change == "unsupported_not_affected":
                yield TestCase("verdicts", each.case, "failure", text)
            else:
                yield TestCase("verdicts", each.case, output=text)
        yield from super().test_cases()

    def case_results(self) -> Iterator[tuple[str, str]]:
        yield from ((CHANGES[each.change][0], each.case) for each in self.verdicts)
        yield from super().case_results()

    def _sides(self, change: VerdictChange) -> tuple[str, str]:
        return self.said(change.baseline), self.said(change.candidate)
