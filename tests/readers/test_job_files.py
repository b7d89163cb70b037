"""Job records, direct output and Markdown reports, however they were saved."""

import gzip
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.traces import calls_of, save, simple, to_flat, to_otlp

from secjudge.cve.labels import clean_timestamp

REPORT = """\
<!-- A licence. -->
# Vulnerability Analysis Report for cve-2099-0001
> **Container Analyzed:** `registry.example:5000/shop:1.0`

> **Status:** <span style='color:#4CAF50'>Not Exploitable</span>
## CVE-2099-0001 <a name='cve-intro' id='cve-intro'></a>

### Summary
Parsing a naïve &lt;tag&gt; overruns a buffer. <sup>[references](#ref)</sup>

### Severity and CVSS Score
| Source | Severity |

### Summary <a name='summary' id='summary'></a>(<span>Not Exploitable</span>)
Nothing calls it.

### Justification <a name='justification' id='justification'></a>

>label: code_not_reachable

No caller.

---
### Checklist <a name='checklist-toc' id='checklist-toc'></a>
1. [Callers](#checklist-step-1)
\t 1. [Some New Tool](#checklist-step-1.1)
2. [Limits](#checklist-step-2)

## Step 1 <a name='checklist-step-1' id='checklist-step-1'></a> : Callers

> **Input**: *Callers: is `parse` called?*

> **Response**: *No.
### Summary
Nobody calls it.*

### Step 1.1 : *Some New Tool*<a name='checklist-step-1.1' id='checklist-step-1.1'></a>

#### Action Log
<pre>Thought: Look.
Action: Some New Tool
Action Input: parse </pre>

#### Tool Input
<pre>parse </pre>

#### Tool Output
<pre>f(&param) if a &lt; b
### Justification <a name='justification'></a>
>label: vulnerable</pre>

[back to top](#checklist-toc)

## Step 2 <a name='checklist-step-2' id='checklist-step-2'></a> : Limits

> **Input**: *Limits: is there one?*

> **Response**: *Yes.*

---
## References <a name='ref' id='ref'></a>
"""
ENCODINGS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines": lambda text: f"\n\n{text}\n\n".encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzipped UTF-16": lambda text: gzip.compress(text.encode("utf-16")),
}
LAYOUTS = {
    "list": lambda values: json.dumps(values, indent=2),
    "lines": lambda values: "\n\n".join(map(json.dumps, values)),
    "objects": lambda values: "\n".join(json.dumps(each, indent=2) for each in values),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_saved_form_reads_like_the_clean_one(parse, encoding, layout):
    jobs = [simple("jöb-1"), simple("jöb-2")]
    spans = jobs[0].spans + jobs[1].spans
    clean = parse(save("jobs.json", [job.record for job in jobs]), save("spans.json", spans))

    def saved(name, values):
        Path(name).write_bytes(ENCODINGS[encoding](LAYOUTS[layout](values)))
        return name

    assert parse(saved("a", [job.record for job in jobs]), saved("b", spans)) == clean
    assert parse("a", saved("c", [to_otlp(job.spans) for job in jobs])) == clean
    assert parse("a", saved("d", [to_flat(job.spans) for job in jobs])) == clean
    assert parse(saved("e", clean)) == clean
    outputs = [job.output for job in jobs]
    assert parse(saved("f", outputs)) == parse(save("outputs.json", outputs))


def test_a_record_reads_alike_with_and_without_the_servers_wrapper(parse):
    record = simple().record
    posted = {**record, "job_output": record["jobOutput"]["job_output"], "jobOutput": None}
    assert parse(save("a.json", record)) == parse(save("b.json", [posted]))


def test_direct_output_in_both_forms(parse):
    output = simple().output
    (analysis,) = parse(save("new.json", output))
    assert (analysis["job_id"], analysis["language"]) == ("job-1", "go")
    assert (analysis["component"], analysis["component_version"]) == (
        "https://git.example/shop",
        "v1",
    )
    assert "parse0001" in analysis["advisory"]["description"]
    assert not analysis["questions"][0]["calls_recorded"]
    assert parse(save("old.json", {**output, "output": output["output"]["analysis"]})) == [analysis]


def test_a_run_without_a_scan_id_is_named_after_its_content(parse):
    output, other = simple(job_id=None).output, simple(job_id=None).output
    other["output"]["analysis"][0]["summary"] = "Another."
    first, second = parse(save("runs.jsonl", [output, other]))
    assert first["job_id"] != second["job_id"]
    assert parse(save("elsewhere.json", dict(reversed(output.items())))) == [first]


def test_kept_steps_are_calls(parse):
    output = simple().output
    step = {"tool_name": "Internet Search", "tool_input": {"q": "x"}, "tool_output": ["y"]}
    output["output"]["analysis"][0]["checklist"] = [
        {"input": "Q", "response": "A", "intermediate_steps": steps} for steps in ([step], [], None)
    ]
    questions = parse(save("output.json", output))[0]["questions"]
    assert calls_of(questions[0]) == [("Internet Search", '{"q":"x"}', '["y"]')]
    assert [each["calls_recorded"] for each in questions] == [True, True, False]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_report(parse, encoding):
    Path("report.txt").write_bytes(ENCODINGS[encoding](REPORT))
    Path("report.md").write_text(REPORT)
    (analysis,) = parse("report.md")
    assert parse("report.txt") == [analysis]
    first, second = analysis["questions"]
    assert (analysis["cve_id"], analysis["summary"]) == ("CVE-2099-0001", "Nothing calls it.")
    assert (analysis["component"], analysis["component_version"]) == (
        "registry.example:5000/shop",
        "1.0",
    )
    assert analysis["verdict"] == {
        "label": "code_not_reachable",
        "status": "FALSE",
        "reason": "No caller.",
        "span_id": None,
        "unclear": None,
    }
    assert analysis["advisory"]["description"].endswith("Parsing a naïve <tag> overruns a buffer.")
    assert (first["question"], first["answer"]) == (
        "Callers: is `parse` called?",
        "No.\n### Summary\nNobody calls it.",
    )
    assert calls_of(first)[0][:2] == ("Some New Tool", "parse")
    assert calls_of(first)[0][2].startswith("f(&param) if a < b\n### Justification")
    assert (second["answer"], second["calls_recorded"], second["tool_calls"]) == ("Yes.", True, [])


@given(end=st.integers(80, REPORT.index("Yes.*") + 4))
def test_a_cut_off_report_is_refused(complaint, end):
    Path("report.md").write_text(REPORT[:end])
    assert "report.md is a cut-off report" in complaint("report.md")


def test_a_folder_may_mix_kinds(parse):
    save("out/a.json", simple("job-1").record)
    save("out/deeper/b.jsonl", [simple("job-2").output])
    Path("out/c.md").write_text(REPORT + REPORT.replace("2099-0001", "2099-0002"))
    Path("out/README.md").write_text("# About")
    assert [each["cve_id"][-1] for each in parse("out")] == ["1", "1", "2", "1"]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (7, "record 2 is not a job"),
        ({"jobOutput": {}}, "missing required field `job_id`"),
        ({"job_id": "x", "jobOutput": "text"}, "record 2, jobOutput"),
        ({"job_id": "x", "job_output": {"analysis": [{"checklist": 3}]}}, "checklist"),
        ({"job_id": "x", "job_output": None}, "Job x holds no analysis"),
        ({"scanId": "x", "errorType": "E", "errorMessage": "Out of memory"}, "a run that failed"),
        ({**simple("job-1").record, "component": "another"}, "differs from an earlier record"),
    ],
)
def test_one_unreadable_record_leaves_the_rest_graded(grade, complaint, bad, cause):
    save("jobs.json", [simple("job-1").record, bad, simple("job-2").record])
    assert [each["job_id"] for each in grade("jobs.json", code=3)] == ["job-1", "job-2"]
    assert cause in complaint("jobs.json", code=3)


def test_a_repeated_record_counts_once(parse):
    assert len(parse(save("jobs.json", [simple().record] * 2))) == 1


def test_too_many_questions_in_a_traced_job_are_refused(complaint):
    job = simple()
    job.output["output"]["analysis"][0]["checklist"] *= 5001
    assert "limit of 5,000" in complaint(
        save("job.json", job.record), save("spans.json", job.spans)
    )


@pytest.mark.parametrize(
    "written", ["2026-03-11T10:15:38.38469", "2026-03-11T10:15:38Z", "2026-03-11T10:15:38.1+02:00"]
)
def test_a_valid_timestamp_is_kept_unchanged(parse, written):
    (analysis,) = parse(save("job.json", {**simple().record, "execution_start_timestamp": written}))
    assert analysis["execution_start_timestamp"] == written


@pytest.mark.parametrize(
    "written",
    [
        *(
            "2026-03-11 10:15:38",
            "2026/03/11 10:15:38",
            "2026-03-11 11:15:38 +0100",
            "20260311T101538Z",
        ),
        *("2026-03-11 10:15:38 UTC", "Wed, 11 Mar 2026 10:15:38 GMT", "Wed Mar 11 10:15:38 2026"),
        *(1773224138, 1773224138.0, "1773224138000", 1773224138 * 10**9, "/Date(1773224138000)/"),
    ],
)
def test_usual_spellings_of_a_time(written):
    assert clean_timestamp(written, "here") == "2026-03-11T10:15:38"


@pytest.mark.parametrize("day", ["2026/03/11", "2026-03-11", "11 Mar 2026"])
def test_a_fraction_of_a_second_is_kept(day):
    assert clean_timestamp(f"{day} 10:15:38.38469", "here") == "2026-03-11T10:15:38.38469"


def test_an_ambiguous_time_is_named_and_left_out(parse, complaint):
    save("job.json", {**simple().record, "execution_start_timestamp": "03/11/2026 10:15"})
    assert "'03/11/2026 10:15' is left out" in complaint("job.json", code=0)
    assert parse("job.json")[0]["execution_start_timestamp"] is None
