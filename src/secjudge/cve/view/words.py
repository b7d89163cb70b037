"""The words for verdicts, decisions and evidence. Every format takes them from here."""

from urllib.parse import quote

from secjudge.core.output import visible
from secjudge.core.redaction import mask_known
from secjudge.cve.labels import AFFECTED, NOT_AFFECTED
from secjudge.cve.model import Decision, Evidence

NO_BASIS = "no basis"

# What each standing means, with those that can be published first.
STANDINGS = {
    "proved": "Code proved it from the evidence.",
    "reviewed": "A person decided it.",
    "judged": "The LLM judge supported it, on quotes that code checked.",
    NO_BASIS: "An earlier version of secjudge supported it, without asking for proof.",
    "contradicted": "The evidence speaks against it.",
    "conflict": "The opposite verdict on the same case is supported too.",
    "unproven": "The agent tried a proof, and it fell short.",
    "uncertain": "The agent reached no verdict.",
    "hold": "It is held, and no cause was recorded.",
    "unverifiable": "There is nothing that code can weigh. This is no finding against the agent.",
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
    """What follows `#` in a link to a job. It is the same in every report that has the job."""
    # Masked first, since a secret is no longer recognised once it is percent-encoded.
    parts = (quote(visible(mask_known(part)), safe="") for part in (job_id, cve_id))
    return "/".join(("job", *parts))
