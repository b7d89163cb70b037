"""Whether a verdict may be published: what proves each label, and what defeats it.

A verdict is released by a proof, never by the absence of an objection. The decision reads the
agent's label and the facts, and none of its prose.
"""

from msgspec.structs import replace

from secjudge.cve.facts.model import Facts
from secjudge.cve.labels import AFFECTED, UNKNOWN, status_of
from secjudge.cve.model import Analysis, Decision
from secjudge.cve.proof.absence import code_is_absent
from secjudge.cve.proof.argument import Argument, how_to_settle
from secjudge.cve.proof.defences import is_defended, is_patched
from secjudge.cve.proof.reached import is_reached
from secjudge.cve.proof.unreachable import is_unreachable


def decide(analysis: Analysis, facts: Facts) -> Decision:
    decision = _decide(analysis, facts)
    is_open = decision.status != "supported" and not decision.evidence
    # No label was tested against it, but a reviewer must see that the flaw is reached.
    if is_open and analysis.verdict.status != AFFECTED and (reach := is_reached(facts)).holds:
        decision.evidence = [replace(each, side="against") for each in reach.decision().evidence]
    return decision


def _decide(analysis: Analysis, facts: Facts) -> Decision:
    label, stated = analysis.verdict.label, analysis.verdict.status
    if not label:
        reason = analysis.verdict.unclear or "The job has no verdict."
        next_step = f"Have the agent end with one verdict on {analysis.cve_id}."
        return Decision("unverifiable", reason, next_step=next_step)
    if status_of(label) == UNKNOWN:
        reason = f"The verdict ({label}) says neither affected nor not affected."
        return Decision("hold", reason, "uncertain", next_step=how_to_settle(facts))
    if stated and stated != status_of(label):
        reason = f"The label {label} means the status {status_of(label)}, but the job has {stated}."
        next_step = f"Run {analysis.cve_id} again, or review it and record the right label."
        return Decision("hold", reason, "contradicted", next_step=next_step)
    decision = _argument_for(label, facts).decision()
    lack = _what_the_trace_lacks(analysis, facts)
    is_independent = decision.basis and all(each.origin != "trace" for each in decision.evidence)
    if not lack or decision.cause == "contradicted" or is_independent:
        return decision
    if decision.status != "supported" and facts.origins - {"trace"}:
        return decision
    # The lost part may hold the proof, or the counter-evidence.
    return Decision("unverifiable", lack[0], next_step=lack[1])


def _argument_for(label: str, facts: Facts) -> Argument:
    if status_of(label) == AFFECTED:
        return is_reached(facts)
    # Code that is not there supports any "not affected", even where a fixed copy is in use.
    absence = code_is_absent(facts, label)
    for argument in (absence, is_patched(facts)):
        if argument.holds:
            return argument
    if label in ("code_not_present", "false_positive"):
        return absence
    return is_unreachable(facts) if label == "code_not_reachable" else is_defended(facts, label)


def _what_the_trace_lacks(analysis: Analysis, facts: Facts) -> tuple[str, str] | None:
    """The reason, and the next step."""
    again = f"Grade job {analysis.job_id} again with its whole trace."
    if analysis.read_error:
        return f"Its spans could not be read: {analysis.read_error}", again
    if "trace" not in facts.origins:
        why = analysis.no_checklist_reason or ""
        return f"There are no tool results to check. {why}".strip(), how_to_settle(facts)
    is_traced = analysis.trace_generation or analysis.form == "transcript"
    for number, question in enumerate(analysis.questions, 1):
        if is_traced and question.lacks_calls:
            return f"The trace has lost calls of question {number}.", again
    return None
