"""Kinds of finding about the citations."""

from secjudge.cve.checks.kind import Kind

INVENTED_CITATION = Kind(
    "invented_citation",
    "high",
    lowers=("relevance", "grounded", "answer_evidence", "reason_supported", "nothing_invented"),
    problem="A file, function or version is cited that is nowhere in the evidence.",
    remedy="Have the agent copy names and versions from tool results.",
)
WRONG_CVE_ID = Kind(
    "wrong_cve_id",
    "high",
    lowers=("relevance", "grounded", "answer_evidence", "reason_supported", "nothing_invented"),
    problem="Another vulnerability's id is cited, which is nowhere in the evidence.",
    remedy="Put the job's id in each prompt, and take other ids out of the prompt's examples.",
)
