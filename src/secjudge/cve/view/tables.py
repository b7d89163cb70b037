"""A graded run as tables, for Markdown."""

from collections.abc import Iterable, Sequence

from secjudge.core.output import shorten
from secjudge.cve.model import JobResult
from secjudge.cve.overview import Confusion, Overview, Row, verdicts_agree
from secjudge.cve.view import words
from secjudge.cve.view.job import JobPage
from secjudge.cve.view.scores import METRIC_TITLES, Spread
from secjudge.report.view import Table, brief, figure


def run_tables(
    overview: Overview,
    results: Sequence[JobResult],
    spreads: Iterable[Spread],
    unmatched: Sequence[str],
) -> list[Table]:
    return [
        *_verdicts(overview),
        _fixes(overview),
        *_expectations(overview, unmatched),
        _evidence(overview, results),
        _stability(overview),
        *_scores(overview, spreads),
    ]


def confusion_table(matrix: Confusion) -> Table:
    figures = {"Precision": matrix.precision, "recall": matrix.recall, "F1": matrix.f1}
    return Table(
        "Expected verdicts",
        ("Expected", ">Said affected", ">Said not affected"),
        [
            ["affected", str(matrix.true_positives), str(matrix.false_negatives)],
            ["not affected", str(matrix.false_positives), str(matrix.true_negatives)],
        ],
        ", ".join(f"{name} {figure(value, absent='undefined')}" for name, value in figures.items())
        + f". Uncertain: {matrix.uncertain}.",
    )


def _verdicts(overview: Overview) -> list[Table]:
    def cells(row: Row) -> list[str]:
        case = f"{row.cve_id} in {words.product(row)}" if row.component else row.cve_id
        said, settled = row.verdict.label or "no label", words.established(row)
        label = said if settled in (None, said) else f"{settled} (the agent said {said})"
        return [f"{case}, job {row.short_id}", label, words.row_standing(row), words.grounds(row)]

    waiting = [[*cells(row), words.next_step(row) or ""] for row in overview.waiting]
    published = [cells(row) for row in overview.published]
    tally = f"In all: {words.tally_text(overview.waiting)}."
    return [
        Table(
            "Cannot be published yet",
            ("Case", "Label", "Cause", "Why", "Next step"),
            waiting,
            tally,
        ),
        Table("Can be published", ("Case", "Label", "Basis", "Why"), published),
    ]


def _evidence(overview: Overview, results: Sequence[JobResult]) -> Table:
    rows = []
    for row in overview.worst_first:
        for each in words.leading_evidence(row.decision)[:1]:
            page = JobPage(results[row.index], "")
            call = page.home(each)
            # Without a line to look up, a quote means little apart from the call that gave it.
            if call and not each.line:
                source = shorten(page.command(call) or f"{call.tool}: {call.input}", 120)
            else:
                source = words.place(each) or words.ORIGINS[each.origin]
            rows.append(
                [f"{row.cve_id}, job {row.short_id}", each.side, source, page.as_read(each)]
            )
    return Table("The leading evidence", ("Case", "Side", "From", "Quote"), rows, folded=True)


def _fixes(overview: Overview) -> Table:
    rows = [
        [words.problem(fix), str(len(fix.lost)), str(len(fix.rows)), words.remedy(fix)]
        for fix in overview.fixes[:5]
    ]
    return Table(
        "Fix first", ("What goes wrong", ">Verdicts lost", ">Jobs", "What to change"), rows
    )


def _expectations(overview: Overview, unmatched: Sequence[str]) -> list[Table]:
    if (matrix := overview.confusion) is None:
        return []
    listed = [
        [title, f"{row.short_id} {row.cve_id}", row.verdict.label or "none", words.wanted(row)]
        for title, rows in overview.unmet.items()
        for row in rows
    ]
    listed += [["Expectations with no job", case, "", ""] for case in unmatched]
    return [
        confusion_table(matrix),
        Table("Missed and unmatched", ("Kind", "Case", "Label", "Expected"), listed),
    ]


def _stability(overview: Overview) -> Table:
    rows = [
        [
            brief(case),
            "agree" if verdicts_agree(repeats) else "disagree",
            ", ".join(f"{row.short_id} {row.verdict.label}" for row in repeats),
        ]
        for case, repeats in overview.repeated_cases.items()
    ]
    return Table("Repeated cases", ("Case", "Verdicts", "Jobs"), rows, folded=True)


def _scores(overview: Overview, spreads: Iterable[Spread]) -> list[Table]:
    metrics = [
        [
            METRIC_TITLES.get(each.metric, each.metric),
            figure(each.mean),
            f"{each.failed} of {sum(each.bins)}",
            str(each.ungraded),
        ]
        for each in spreads
    ]
    jobs = [
        [
            row.short_id,
            row.cve_id,
            words.row_standing(row),
            figure(row.overall_score),
            ", ".join(row.failed_stages),
        ]
        for row in overview.worst_first
    ]
    return [
        Table(
            "Metrics", ("Metric", ">Mean", ">Under threshold", ">Not graded"), metrics, folded=True
        ),
        Table(
            "Scores by job",
            ("Job", "CVE", "Decision", ">Overall", "Failed stages"),
            jobs,
            folded=True,
        ),
    ]
