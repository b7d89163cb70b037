"""A graded run as tables, for Markdown."""

from collections.abc import Iterable, Sequence

from secjudge.cve.overview import Confusion, Overview, Row, verdicts_agree
from secjudge.cve.view import words
from secjudge.cve.view.scores import Spread
from secjudge.report.view import Table, figure


def run_tables(
    overview: Overview, spreads: Iterable[Spread], unmatched: Sequence[str]
) -> list[Table]:
    return [
        *_verdicts(overview),
        _fixes(overview),
        *_expectations(overview, unmatched),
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
    def cells(row: Row, last: str | None) -> list[str]:
        case = f"{row.cve_id} in {words.product(row)}" if row.component else row.cve_id
        said = row.verdict.label or "none"
        return [row.short_id, case, said, words.row_standing(row), words.grounds(row), last or ""]

    waiting = [cells(row, words.next_step(row)) for row in overview.waiting]
    published = [cells(row, words.established(row)) for row in overview.published]
    quotes = [
        [row.short_id, row.cve_id, each.side, words.source(each), each.quote]
        for row in overview.worst_first
        for each in words.leading_evidence(row.decision)[:1]
    ]
    columns = ("Job", "Case", "The agent says")
    return [
        Table("Cannot be published yet", (*columns, "Cause", "Why", "Next step"), waiting),
        Table("Can be published", (*columns, "Basis", "Why", "Established label"), published),
        Table("The leading evidence", ("Job", "CVE", "Side", "From", "Quote"), quotes),
    ]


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
            case,
            "agree" if verdicts_agree(repeats) else "disagree",
            ", ".join(f"{row.short_id} {row.verdict.label}" for row in repeats),
        ]
        for case, repeats in overview.repeated_cases.items()
    ]
    return Table("Stability", ("Repeated case", "Verdicts", "Jobs"), rows)


def _scores(overview: Overview, spreads: Iterable[Spread]) -> list[Table]:
    metrics = [
        [each.metric, figure(each.mean), f"{each.failed} of {sum(each.bins)}", str(each.ungraded)]
        for each in spreads
    ]
    jobs = [
        [
            row.short_id,
            row.cve_id,
            row.decision.status,
            figure(row.overall_score),
            ", ".join(row.failed_stages),
        ]
        for row in overview.worst_first
    ]
    return [
        Table("Metrics", ("Metric", ">Mean", ">Under threshold", ">Not graded"), metrics),
        Table("Jobs", ("Job", "CVE", "Decision", ">Overall", "Failed stages"), jobs),
    ]
