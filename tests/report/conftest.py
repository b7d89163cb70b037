import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from support import shared

QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")
MARKUP = "</noscript><img src=x> &lt;b&gt;"
CODE = 'if (size < 0) {\n\tparse_header(buffer, "raw");\n}'


@pytest.fixture
def job():
    """A job in the format of `parse`. Keywords replace its top-level keys."""

    def make(number=0, label="code_not_reachable", answer="No path reaches parse_header.", **keys):
        hits = json.dumps([{"source": "vendor/libdemo/header.c", "content": CODE}])
        chain = "(False, ['vendor/libdemo/header.c :: int parse_header(char *buffer)'])"
        calls = [
            ("Code Keyword Search", "parse_header", hits),
            ("Call Chain Analyzer", "libdemo,parse_header", chain),
        ]
        question = {
            "question": "Does the application call parse_header of libdemo?",
            "answer": answer,
            "span_id": "answer",
            "tool_calls": [
                {"tool": tool, "input": given, "output": output, "span_id": tool}
                for tool, given, output in calls
            ],
        }
        status = {"vulnerable": "TRUE", "uncertain": "UNKNOWN"}.get(label, "FALSE")
        return {
            "job_id": f"job-{number}",
            "cve_id": f"CVE-2099-{1000 + number}",
            "component": "https://git.example/shop",
            "component_version": "v1",
            "questions": [question],
            "summary": "No path reaches parse_header.",
            "verdict": {
                "label": label,
                "status": status,
                "reason": "parse_header is never called.",
            },
            "advisory": {"description": "parse_header in libdemo overflows a buffer."},
            **keys,
        }

    return make


@pytest.fixture
def grade(cli):
    """Grades jobs into a results file. The judge is `rules` unless the test has a mock one."""

    def run(jobs, *arguments, output="test_results.json"):
        Path("jobs.json").write_text(json.dumps(jobs))
        return cli("grade", "--jobs-file", "jobs.json", "--output", output, *arguments)

    return run


@pytest.fixture
def decided(grade):
    """Writes `decided.json`: the results of `(job, decision)` pairs, with just those decisions."""

    def write(*pairs):
        results = grade([job for job, _ in pairs]).json()
        for result, (_, decision) in zip(results, pairs, strict=True):
            result["decision"] = {"reason": f"The reason for {result['job_id']}."} | decision
        Path("decided.json").write_text(json.dumps(results))
        return results

    return write


@pytest.fixture
def mixed_run(decided, job):
    """Four jobs in `decided.json`: contradicted, proved, unverifiable and unproven."""
    used = {
        "side": "against",
        "origin": "trace",
        "quote": r"parse_header(buffer, \"raw\");",
        "span_id": "Code Keyword Search",
    }
    pinned = {
        "side": "for",
        "origin": "source",
        "quote": "libdemo 2.0",
        "path": "deps.lock",
        "line": 9,
    }
    held = {"status": "hold", "next_step": "Trace read_header."}
    return decided(
        (
            job(0, repository="https://github.com/example/shop", ref="v1"),
            held | {"cause": "contradicted", "evidence": [pinned, used]},
        ),
        (job(1), {"status": "supported", "basis": "proved", "label": "code_not_present"}),
        (
            job(2, questions=[], summary=MARKUP),
            {"status": "unverifiable", "next_step": "Give --sbom."},
        ),
        (job(3, "vulnerable", answer=""), held | {"cause": "unproven"}),
    )


@pytest.fixture
def real_jobs(cli):
    """The 14 real jobs, as `parse` writes them."""
    folder = shared("exploitiq")
    return cli(
        "parse", "--jobs-file", folder / "jobs.json", "--traces-file", folder / "traces"
    ).json("parsed_data_preview.json")


@pytest.fixture
def bench(cli):
    """Scores `(task, gold, prediction)` rows into a results file."""

    def run(rows, output="bench.json"):
        gold = [
            {"id": f"item-{number}", "task": task, "input": "A sample.", "answer": answer}
            for number, (task, answer, _) in enumerate(rows)
        ]
        predictions = [
            {"id": item["id"], "prediction": row[2]} for item, row in zip(gold, rows, strict=True)
        ]
        for name, records in (("gold.jsonl", gold), ("predictions.jsonl", predictions)):
            Path(name).write_text("".join(json.dumps(each) + "\n" for each in records))
        outcome = cli(
            "bench",
            "score",
            "--gold",
            "gold.jsonl",
            "--predictions",
            "predictions.jsonl",
            "--output",
            output,
        )
        assert outcome.code == 0, outcome.err
        return outcome.json(output)

    return run


@pytest.fixture
def agent_run(cli, serve):
    """Runs one test, which wants the word `shipped`, against an agent that sends `reply`."""

    def run(reply, output="agent.json", name="order"):
        test = {
            "name": name,
            "input": {"query": "Where is order 7?"},
            "thresholds": {"min_score": 0},
        }
        Path("order.yaml").write_text(
            json.dumps(test | {"expected": {"output": {"contains": ["shipped"]}}})
        )
        if isinstance(reply, str):
            steps = [{"tool": "lookup", "parameters": {"note": reply}, "output": reply}]
            reply = {"response": reply, "steps": steps}
        return cli(
            "agent",
            "run",
            "order.yaml",
            "--endpoint",
            serve(lambda _: reply).url,
            "--output",
            output,
        )

    return run


@pytest.fixture
def browse():
    """Opens a report, and fails the test on any console message or request of the page's own.

    Playwright runs an event loop, as commands do, so the browser lasts only for the block.
    """
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on PATH")

    @contextmanager
    def opened(name="report.html", fragment="", **options):
        address, noise = Path(name).absolute().as_uri(), []
        with sync_playwright() as playwright:
            flags = [f"--disable-{each}" for each in QUIET]
            page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page(
                **options
            )
            page.on("console", lambda message: noise.append(message.text))
            page.on("pageerror", noise.append)
            page.on("request", lambda request: noise.append(request.url.partition("#")[0]))
            page.goto(address + fragment)
            yield page
        assert set(noise) == {address}

    return opened
