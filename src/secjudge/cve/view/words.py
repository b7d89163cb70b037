"""The words for verdicts, decisions and evidence. Every format takes them from here."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable

from secjudge.core.output import count_of
from secjudge.cve.findings import KINDS
from secjudge.cve.labels import AFFECTED, NOT_AFFECTED, status_of
from secjudge.cve.model import Case, Decision, Evidence, Stage, repository_key
from secjudge.cve.overview import Fix, Overview, Row
from secjudge.cve.review.standing import settles
from secjudge.report import view

NO_BASIS = "no basis"

# What each standing means, with those that can be published first.
STANDINGS = {
    "proved": "Code proved it from the evidence.",
    "reviewed": "A person decided it.",
    "judged": "The LLM judge supported it, on quotes that code checked.",
    NO_BASIS: "An earlier version of secjudge supported it, without asking for proof.",
    "withheld": "It is supported, but another job or a review of its case disputes it.",
    "contradicted": "The evidence speaks against it.",
    "conflict": "The opposite verdict on the same case is supported too.",
    "unproven": "The agent tried a proof, and it fell short.",
    "uncertain": "The agent reached no verdict.",
    "hold": "It is held, and no cause was recorded.",
    "unverifiable": "Code can neither prove nor refute it. It may well be right.",
}
_COUNTED = {NO_BASIS: "with no basis", "conflict": "in conflict", "hold": "held"}
STAGES: dict[Stage, str] = {
    "checklist": "Checklist",
    "investigation": "Agent",
    "summary": "Summary",
    "justification": "Label",
    "intel_score": "Intel",
}
ORIGINS = {
    "trace": "tool result",
    "source": "source",
    "sbom": "SBOM",
    "scan": "scan",
    "advisory": "advisory",
}


def claim(status: str | None) -> str:
    return {AFFECTED: "affected", NOT_AFFECTED: "not affected"}.get(status or "", "uncertain")


def standing(decision: Decision) -> str:
    """A decision in one word: its basis, its cause, or else its status."""
    if decision.status == "supported":
        return decision.basis or NO_BASIS
    return decision.cause or decision.status


def decision_title(decision: Decision) -> str:
    if decision.status == "supported":
        return f"Supported: {decision.basis}" if decision.basis else "Supported, with no basis"
    if decision.status == "hold":
        return f"Held: {decision.cause}" if decision.cause else "Held"
    return "Unverifiable"


def published_claim(row: Row) -> str:
    return claim(status_of(row.review.label) if row.review else row.verdict.status)


def case_title(case: Case) -> str:
    """A commit is known by its first twelve digits."""
    revision = re.sub(r"^([0-9a-f]{12})[0-9a-f]{28}$", r"\1", case.ref or case.version)
    return " at ".join(filter(None, (repository_key(case.component), revision))) or "No product"


def row_standing(row: Row) -> str:
    if settles(row.review):
        return "reviewed"
    if row.decision.status == "supported" and (row.review or row.objection):
        return "withheld"
    return standing(row.decision)


def tally(rows: Iterable[Row]) -> dict[str, int]:
    """How many have each standing, in the order of `STANDINGS`."""
    counts = Counter(map(row_standing, rows))
    return {name: counts[name] for name in STANDINGS if counts[name]}


def tally_text(rows: Iterable[Row]) -> str:
    return ", ".join(f"{count:,} {_COUNTED.get(name, name)}" for name, count in tally(rows).items())


def headline(overview: Overview) -> str:
    return (
        f"{len(overview.published):,} of {count_of(len(overview.rows), 'verdict')} can be published"
    )


def established(row: Row) -> str | None:
    """The label that a person or the evidence settled on."""
    return row.review.label if row.review and row.published else row.decision.label


def grounds(row: Row) -> str:
    """Why it stands as it does."""
    if review := row.review:
        return f"{review.reviewer}, on {review.date}: {review.reason}"
    return (
        row.objection if row.objection and row_standing(row) == "withheld" else row.decision.reason
    )


def next_step(row: Row) -> str | None:
    """A supported verdict has no next step of its own, but may still not be publishable."""
    decision = row.decision
    if row.published:
        return None
    if row_standing(row) == "withheld":
        return "Weigh the jobs of this case against each other, and record a review."
    if decision.basis:
        return f'Review it, or add "{decision.basis}" to [vex] trust in secjudge.toml.'
    if decision.status == "supported":
        return "Grade the job again: an earlier version supported it without asking for proof."
    return decision.next_step or "Grade the job again: an earlier version gave no next step."


def product(row: Row) -> str:
    return repository_key(row.component).removeprefix("github.com/")


def wanted(row: Row) -> str:
    """What `--expected` asks of it."""
    if row.expected is None:
        return ""
    labels = dict.fromkeys(filter(None, (row.expected.label, *row.expected.allowed_labels)))
    return " or ".join(labels) or claim(row.expected.status)


def publish_command(run_id: str) -> str:
    return f"secjudge vex {shlex.quote(run_id)} --author NAME --output vex.json"


def problem(fix: Fix) -> str:
    """A stored run can hold a kind of finding that this version no longer has."""
    kind = KINDS.get(fix.kind)
    return kind.problem if kind else f"{fix.kind.replace('_', ' ').capitalize()}."


def remedy(fix: Fix) -> str:
    return KINDS[fix.kind].remedy.replace("`", '"') if fix.kind in KINDS else ""


def cost(fix: Fix) -> str:
    if fix.lost:
        return f"Costs {count_of(len(fix.lost), 'verdict')}"
    return f"Lowers the scores of {count_of(len(fix.rows), 'job')}"


def leading_evidence(decision: Decision) -> list[Evidence]:
    """Counter-evidence outranks proof, so it comes first."""
    return sorted(decision.evidence, key=lambda each: each.side == "for")


def place(evidence: Evidence) -> str:
    """Its file and line, if it has them."""
    return (
        f"{evidence.path}:{evidence.line}"
        if evidence.path and evidence.line
        else evidence.path or ""
    )


def source(evidence: Evidence) -> str:
    """Where a quote is from, as in `go.mod:9 (source)`."""
    origin = ORIGINS[evidence.origin]
    if evidence.span_id:
        origin += f" {evidence.span_id}"
    return f"{place(evidence)} ({origin})" if evidence.path else origin


def cited(evidence: Evidence) -> str:
    """A quote with its side and source."""
    return f"{evidence.side.capitalize()}, {source(evidence)}: {evidence.quote}"


def anchor(job_id: str, cve_id: str) -> str:
    return view.anchor("job", job_id, cve_id)
