import copy
import json
from pathlib import Path

import pytest

from secjudge.cve.demo import DEMO_JOBS

CVE, COMMIT = "CVE-2099-1002", "0123456789abcdef0123456789abcdef01234567"
_DECISIONS = {
    "proved": {"status": "supported", "basis": "proved", "proof": "no_path"},
    "judged": {"status": "supported", "basis": "judged"},
    "old": {"status": "supported"},
    "unverifiable": {"status": "unverifiable"},
    **{
        cause: {"status": "hold", "cause": cause}
        for cause in ("contradicted", "unproven", "uncertain", "conflict")
    },
}


@pytest.fixture
def demo():
    """The demo jobs by id, as data that a test may change."""
    return {job["job_id"]: job for job in json.loads(DEMO_JOBS.read_text())}


@pytest.fixture
def result(cli, demo):
    """A graded job with just the decision that a test asks for.

    `against` and `grounds` are quotes. Other keywords go to the analysis or to the decision.
    """
    Path("one.json").write_text(json.dumps(demo["demo-2"]))
    (graded,) = cli("grade", "--jobs-file", "one.json", "--judge", "rules").json()

    def make(job_id, standing, label="code_not_reachable", *, against=(), grounds=(), **keys):
        made = copy.deepcopy(graded)
        cve, ref = keys.pop("cve", CVE), keys.pop("ref", COMMIT)
        component = keys.pop("component", "https://github.com/example/shop")
        status = {"vulnerable": "TRUE", "uncertain": "UNKNOWN"}.get(label, "FALSE")
        made |= {"job_id": job_id, "cve_id": cve, "verdict": {"label": label, "status": status}}
        made["case"] = {
            "cve": cve,
            "component": component,
            "version": keys.pop("version", ref or ""),
            "ref": ref,
        }
        made["package_purls"] = keys.pop("packages", ["pkg:golang/example.com/tarlite@v1.7.0"])
        made["product_purl"] = keys.pop("purl", None)
        made["analysis"] |= {
            "job_id": job_id,
            "repository": component,
            "ref": ref,
            "purl": None,
            "image": keys.pop("image", None),
            "synthetic": keys.pop("synthetic", False),
        }
        evidence = [
            {
                "side": side,
                "origin": "trace",
                "quote": quote,
                "path": "cmd/main.go",
                "line": 7,
                "span_id": job_id,
            }
            for side, quotes in (("against", against), ("for", grounds))
            for quote in quotes
        ]
        made["decision"] = {
            "reason": f"The reason for {job_id}, in cmd/main.go.",
            "label": label if standing in ("proved", "judged") else None,
            "evidence": evidence,
            "next_step": None if standing in ("proved", "judged", "old") else "Trace ExtractAll.",
            **_DECISIONS[standing],
            **keys.pop("decision", {}),
        }
        assert not keys, keys
        return made

    return make


@pytest.fixture
def run():
    """Writes results to `run.json`, which the fixtures below read."""
    return lambda *results: Path("run.json").write_text(json.dumps(results))


@pytest.fixture
def review(cli):
    def record(job, label="code_not_reachable", *flags, code=0, run="run.json"):
        given = ("--job", job, "--label", label, "--reason", "Only tests call it.")
        outcome = cli("review", run, *given, "--reviewer", "tester", *flags)
        assert outcome.code == code, outcome.err
        return outcome

    return record


@pytest.fixture
def publish(cli):
    def write(*flags, run="run.json"):
        outcome = cli("vex", run, "--author", "Example", "--output", "vex.json", *flags)
        assert outcome.code == 0, outcome.err
        return outcome.json("vex.json")

    return write


@pytest.fixture
def statuses(publish):
    return lambda *flags: [each["status"] for each in publish(*flags)["statements"]]
