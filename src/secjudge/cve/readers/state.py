"""The state that the pipeline hands from stage to stage, which ends as its direct output."""

import hashlib
import json
import uuid
from typing import Any

from secjudge.cve.readers.values import dig, first_text, literal

INTEL_STAGES = ("cve_calculate_intel_score", "cve_fetch_intel")
LAST_STAGES = ("cve_generate_vex", "cve_generate_cvss")
STAGES = {
    *INTEL_STAGES,
    *LAST_STAGES,
    *("cve_generate_vdbs", "cve_process_sbom", "cve_check_vuln_deps", "cve_checklist"),
    *("cve_agent_executor", "cve_summarize", "cve_justify"),
}


def job_id(state: dict[str, Any]) -> str:
    """The scan's id. A finished run without one is named after its content, so always alike."""
    if written := dig(state, "scan.id") or dig(state, "input.scan.id"):
        return str(written[0]).strip()
    if not state.get("output"):
        return ""
    content = json.dumps([state.get("input"), state["output"]], sort_keys=True)
    return str(uuid.UUID(bytes=hashlib.sha256(content.encode()).digest()[:16]))


def results_part(text: str) -> str:
    """The results at the end of a last stage's input. What precedes them is not a literal."""
    start = text.find(" 'checklist_results': {")
    return "{" + text[start:] if start > 0 else ""


def output_from(results: str, intel: list[Any]) -> dict[str, Any]:
    """What the output step makes of `results_part`, for a trace that has lost its root."""
    state = literal(results)

    def by_cve(key: str) -> dict[str, Any]:
        return next((each for each in dig(state, key) if isinstance(each, dict)), {})

    totals = {
        first_text(each, "vuln_id"): each["intel_score"]
        for each in intel
        if dig(each, "intel_score")
    }
    checklists, summaries = by_cve("checklist_results"), by_cve("final_summaries")
    analysis = [
        {
            "vuln_id": cve,
            "checklist": [
                {
                    "input": first_text(item, "input"),
                    "response": next(iter(dig(item, "output")), ""),
                }
                for item in dig({"items": checklists.get(cve)}, "items")
            ],
            "summary": summaries.get(cve),
            "justification": {
                "label": first_text(verdict, "justification_label"),
                "reason": next(iter(dig(verdict, "justification")), ""),
                "status": first_text(verdict, "affected_status"),
            },
            "intel_score": totals.get(cve),
        }
        for cve, verdict in by_cve("justifications").items()
    ]
    return {"analysis": analysis, "vex": by_cve("vex")}
