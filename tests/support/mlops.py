"""A loopback stand-in for the ML-OPS server that keeps its rules, the awkward ones included.

It was written from the server's source and OpenAPI file, and has not been compared with a running
server. It shares no code with the client, so that the two cannot agree on a mistake.
"""

import json
import re
import threading
from collections import Counter
from datetime import UTC, datetime

from support.server import Response, Server

TOKEN = "stand-in-token-0123456789"

BATCH_TYPES = ("INTEGRATION_TESTS", "CONFUSION_MATRIX")
LANGUAGES = ("go", "python", "c", "javascript", "java", "all")
NODES = (
    *("CALCULATE_CVE_SCORE", "CHECKLIST_GENERATION", "AGENT_LOOP"),
    *("SUMMARIZE", "JUSTIFICATION", "CVSS_CALCULATION"),
)
METRICS = (
    *("INTEL_SCORE_FIDELITY", "CHECKLIST_PROMPT_ALIGNMENT", "CHECKLIST_QUALITY"),
    *("AGENT_LOOP_ANSWER_QUALITY", "AGENT_LOOP_REASONING_QUALITY"),
    *("AGENT_LOOP_TOOL_SELECTION_QUALITY", "AGENT_LOOP_TOOL_CALL_INTEGRITY"),
    *("SUMMARY_QUALITY", "JUSTIFICATION_QUALITY"),
)
_REQUIRED = ("job_id", "cve", "component", "component_version", "metric_score")
_ADDED_LATER = ("metric_reasoning", "model_input", "model_output")
_FIELDS = (*_REQUIRED, "llm_node", "metric_name", "execution_start_timestamp", "trace_id")
_TIMESTAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?Z?"

PAGE = Response(200, "<!DOCTYPE html><title>ExploitIQ</title>", {"Content-Type": "text/html"})


class MlopsServer(Server):
    """Fill `batches`, `jobs` and `spans`; read `evals`.

    `script(request)` may return a response instead of the real one, or `DROP` to cut the
    connection. It can call `answer(request)` itself, to store a POST and then hide that.
    """

    DROP = object()

    def __init__(self, tls=None):
        self.batches, self.jobs, self.spans, self.evals = [], [], [], []
        self.token = TOKEN
        """None is the development profile, which has no authentication."""
        self.blank_list_is_404 = False
        self.drops_texts = False
        """As servers did before 19 February 2026."""
        self.script = lambda request: None
        self._writing = threading.Lock()
        super().__init__(self._respond, tls)

    def add_batch(self, batch_id, jobs=(), **fields):
        self.batches.append(
            {
                "batch_id": batch_id,
                "batch_type": "INTEGRATION_TESTS",
                "app_language": "all",
                "execution_start_timestamp": "2026-04-14T07:31:48.193624",
                "total_number_of_executed_jobs": len(jobs),
                **fields,
            }
        )
        self.jobs += [{**job, "batch_id": batch_id} for job in jobs]

    def asked(self, route, method="GET"):
        path = f"/api/v1/{route}"
        return [each for each in self.requests if (each.method, each.path) == (method, path)]

    @property
    def posts(self):
        return [request.json for request in self.asked("evals", "POST")]

    def counts(self):
        """How often each row is stored."""
        names = ("job_id", "cve", "llm_node", "metric_name", "model_input")
        return Counter(tuple(row[name] for name in names) for row in self.evals)

    def answer(self, request):
        if not request.path.startswith("/api/v1/"):
            return PAGE
        if self.token and "Authorization" not in request.headers:
            return Response(302, headers={"Location": f"{self.url}/login"})
        if self.token and request.headers["Authorization"] != f"Bearer {self.token}":
            return Response(401)
        route = request.path.removeprefix("/api/v1/")
        if (request.method, route) == ("POST", "evals"):
            return self._store(request)
        if request.method == "DELETE" and route.startswith("evals/"):
            self.evals = [row for row in self.evals if row["job_id"] != route.partition("/")[2]]
            return Response(202)
        reads = {
            "batch/latest": self._latest_batch,
            "batch/all": self._all_batches,
            "jobs/all": self._all_jobs,
            "jobs": lambda query: _first(self.jobs, "job_id", query.get("jobId")),
            "traces/all": lambda query: _of_job(self.spans, query),
            "evals/all": lambda query: _of_job(self.evals, query),
        }
        if route in reads:
            return reads[route](request.query)
        if route.startswith("batch/"):
            return _first(self.batches, "batch_id", route.partition("/")[2])
        return Response(400 if route.startswith("jobs/") else 404)

    def _respond(self, request):
        scripted = self.script(request)
        if scripted is self.DROP:
            return None
        return self.answer(request) if scripted is None else scripted

    def _latest_batch(self, query):
        language, batch_type = query.get("language"), query.get("batch_type")
        if language is None:
            return Response(500)
        if language not in LANGUAGES or batch_type not in (None, *BATCH_TYPES):
            return Response(400)
        found = [batch for batch in self.batches if batch["app_language"] == language]
        if language == "all":  # With any other language, the type is ignored.
            found = [batch for batch in found if batch["batch_type"] == batch_type]
        if not found:
            return Response(500 if batch_type is None else 404)
        return max(
            found, key=lambda each: datetime.fromisoformat(each["execution_start_timestamp"])
        )

    def _all_batches(self, query):
        language = query.get("language", "")
        if language not in ("", *LANGUAGES):
            return Response(400)
        return self._listed(each for each in self.batches if language in ("", each["app_language"]))

    def _all_jobs(self, query):
        batch, cve = query.get("batchId", ""), query.get("cveId", "")
        narrowed = query.get("component") or query.get("componentVersion")
        if (batch and cve) or (narrowed and not (batch or cve)):
            return Response(400)
        return self._listed(
            job for job in self.jobs if batch in ("", job["batch_id"]) and cve in ("", job["cve"])
        )

    def _listed(self, records):
        found = list(records)[::-1]  # Unsorted.
        return Response(404) if self.blank_list_is_404 and not found else found

    def _store(self, request):
        if request.headers.get("Content-Type") != "application/json":
            return Response(415)
        try:
            rows = json.loads(request.body)
        except ValueError:
            return Response(500)
        if not isinstance(rows, list) or not rows:
            return Response(400)
        if None in rows:
            return Response(500)
        if refusal := next(filter(None, map(refusal_of, rows)), None):
            return refusal
        known = {job.get("job_id") for job in self.jobs}
        if unknown := next((row["job_id"] for row in rows if row["job_id"] not in known), None):
            return Response(422, f"No job with id {unknown}")
        kept = _FIELDS if self.drops_texts else _FIELDS + _ADDED_LATER
        with self._writing:  # No unique index: a repeated row is stored again.
            for row in rows:
                stored = dict.fromkeys(_ADDED_LATER) | {name: row.get(name) for name in kept}
                if stamp := stored["execution_start_timestamp"]:
                    stored["execution_start_timestamp"] = stamp.removesuffix("Z")
                self.evals.append(stored)
        return Response(202)


def refusal_of(row):
    """The server's answer to a row that breaks a field rule; None for a good one."""
    stamp = row.get("execution_start_timestamp")
    enums_known = row.get("llm_node") in (None, *NODES) and row.get("metric_name") in (
        None,
        *METRICS,
    )
    if not enums_known or not (stamp is None or re.fullmatch(_TIMESTAMP, stamp)):
        return Response(400)
    for name in _REQUIRED:
        if not (isinstance(row.get(name), str) and row[name]):
            return Response(400, f"{name} must be a string that is not empty")
    if not re.fullmatch(r"CVE-[0-9]{4}-[0-9]{4,7}", row["cve"]):
        return Response(400, "cve does not match the pattern")
    if stamp and datetime.fromisoformat(stamp).replace(tzinfo=UTC) > datetime.now(UTC):
        return Response(400, "execution_start_timestamp is in the future")
    return None


def _first(records, name, value):
    return next((each for each in records if each.get(name) == value), Response(404))


def _of_job(records, query):
    """With no `jobId`, as under a misspelt name, this is the whole collection."""
    if not (job_id := query.get("jobId")):
        return list(records)
    trace_id = query.get("traceId")
    found = [each for each in records if each["job_id"] == job_id]
    return [each for each in found if not trace_id or each["trace_id"] == trace_id][::-1]
