"""Small made-up jobs and spans, in the shapes that the ML-OPS server returns."""

import base64
import json

DEPLOYMENT_SECRET = "deployment-setting-never-shown"
SECRET_FIELDS = {
    "env_vars": f"DATABASE={DEPLOYMENT_SECRET}",
    "agent_config_b64": base64.b64encode(DEPLOYMENT_SECRET.encode()).decode(),
}
STARTED = "2026-03-11T10:15:38.38469"

# Two for the checklist, four for each of two questions, the summary and the label.
ROWS_PER_JOB, CALLS_PER_JOB = 12, 5


def questions(job_id):
    return [f"Is parse_{name} called in {job_id}?" for name in ("header", "body")]


def job(job_id, cves=("CVE-2024-1234",), **fields):
    def entry(cve):
        return {
            "vuln_id": cve,
            "checklist": [{"input": text, "response": "It is not."} for text in questions(job_id)],
            "summary": f"{job_id} does not call the parser.",
            "justification": {"label": "code_not_reachable", "reason": "No call was found."},
        }

    intel = {"vuln_id": cves[0], "nvd": {"cve_description": "An overflow in libdemo's parser."}}
    return {
        "job_id": job_id,
        "cve": cves[0],
        "app_language": "go",
        "component": "https://git.example/demo?x=1&y=2",
        "component_version": "v1.0",
        "execution_start_timestamp": STARTED,
        "concrete_intel_sources_b64": base64.b64encode(json.dumps(intel).encode()).decode(),
        "jobOutput": {"job_output": {"analysis": [entry(cve) for cve in cves]}},
        **SECRET_FIELDS,
        **fields,
    }


def spans(job_id, outputs=("(False, [])", "(False, [])")):
    def span(span_id, parent, name, kind, text, output):
        texts = {"nat.span.kind": kind, "input.value": text, "output.value": output}
        payload = {
            "metadata": {
                "span_id": span_id,
                "parent_span_id": parent,
                "name": name,
                "start_time": "1",
            },
            "attributes": {key: {"stringValue": value} for key, value in texts.items()},
        }
        ids = {"job_id": job_id, "trace_id": f"trace-{job_id}", "span_id": span_id}
        return {**ids, "spanPayload": {"span_payload": payload}}

    made = []
    for number, (question, output) in enumerate(zip(questions(job_id), outputs, strict=True)):
        made.append(span(f"q{number}", "", "checklist_question", "FUNCTION", question, ""))
        tool, given = "Call Chain Analyzer", f"libdemo,parse_{('header', 'body')[number]}"
        made.append(span(f"t{number}", f"q{number}", tool, "TOOL", given, output))
    return made


def add_jobs(server, batch_id, *jobs, **batch_fields):
    """Add a batch of job records or job ids, each with its spans."""
    records = [job(each) if isinstance(each, str) else each for each in jobs]
    server.add_batch(batch_id, records, **SECRET_FIELDS, **batch_fields)
    server.spans += [span for record in records for span in spans(record["job_id"])]
