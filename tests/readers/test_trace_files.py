"""Spans reach their job however the files are laid out, and bad files are named."""

import asyncio
import gzip
import json
from contextlib import aclosing
from pathlib import Path

import pytest
from support.traces import metadata, save, simple, to_flat, to_otlp, with_root_named, without_root

from secjudge.cve.inputs.local import LocalFiles
from secjudge.cve.inputs.source import Selection
from secjudge.runs.executors import open_workers

IDS = ["job-1", "job-2", "job-3", "job-4", "job-5"]
FOUND = {job_id: [f"found in {job_id}"] for job_id in IDS}


def has_errors(result):
    return any(each["status"] == "error" for each in result["ungraded"])


@pytest.fixture
def jobs():
    """They all use the same span ids."""
    made = [simple(job_id) for job_id in IDS]
    save("jobs.json", [job.record for job in made])
    return made


@pytest.fixture
def folder(jobs):
    for job in jobs:
        save(f"traces/{job.job_id}.json", job.spans)
    return Path("traces")


def outputs(analyses):
    return {
        each["job_id"]: [call["output"] for call in each["questions"][0]["tool_calls"]]
        for each in analyses
    }


def all_spans(jobs):
    return [span for spans in zip(*(job.spans for job in jobs), strict=True) for span in spans]


def test_one_file_and_a_folder_read_alike(parse, jobs, folder):
    analyses = parse("jobs.json", folder)
    assert outputs(analyses) == FOUND
    assert parse("jobs.json", save("all.json", all_spans(jobs))) == analyses
    assert parse("jobs.json", save("all.jsonl", all_spans(jobs) * 2)) == analyses
    assert parse("jobs.json", save("otlp.json", to_otlp(all_spans(jobs)))) == analyses
    assert parse("jobs.json", save("flat.json", [to_flat(job.spans) for job in jobs])) == analyses


def test_a_file_named_after_the_wrong_job_counts_for_the_right_one(parse, jobs):
    for job, name in zip(jobs, reversed(IDS), strict=True):
        save(f"traces/{name}.json", job.spans)
    assert outputs(parse("jobs.json", "traces")) == outputs(parse(None, "traces")) == FOUND


@pytest.mark.parametrize("jobs_file", ["jobs.json", None])
def test_a_trace_spread_over_files_is_put_together(parse, jobs, jobs_file):
    spans = all_spans(jobs)
    for part, name in enumerate(IDS):
        save(
            f"traces/{name}.json",
            spans[part * 7 :: 35] + [s for n, s in enumerate(spans) if n // 7 % 5 == part],
        )
        save(
            f"otlp/{part}.json",
            to_otlp(spans[part * len(spans) // 5 : (part + 1) * len(spans) // 5]),
        )
    assert outputs(parse(jobs_file, "traces")) == outputs(parse(jobs_file, "otlp")) == FOUND


@pytest.mark.parametrize("jobs_file", [Path("jobs.json"), None])
def test_the_first_job_comes_before_the_last_file_is_read(jobs, folder, jobs_file):
    async def drain():
        source, found = LocalFiles(jobs_file, folder, Selection()), {}
        async with open_workers(None) as workers, aclosing(source.jobs(workers)) as each:
            async for job in each:
                found[job.record.job_id] = len(job.spans)
                save(folder / "job-5.json", jobs[4].spans)
        return found

    (folder / "job-5.json").write_text("[")
    assert asyncio.run(drain()) == {job.job_id: len(job.spans) for job in jobs}


@pytest.mark.parametrize("base64_ids", [False, True])
def test_otlp_ids_are_read_as_hex(parse, jobs, base64_ids):
    spans = with_root_named(jobs[0].spans, "cve_agent", parent="b" * 16)
    (analysis,) = parse(None, save("t.json", to_otlp(spans, base64_ids)))
    assert analysis == parse(None, save("envelopes.json", jobs[0].spans))[0]
    assert (analysis["job_id"], analysis["trace_id"]) == ("job-1", jobs[0].trace_id)
    assert (analysis["component"], analysis["component_version"]) == (
        "https://git.example/shop",
        "v1",
    )


def test_a_flat_file_without_root_or_job_id_finds_its_job(parse, jobs):
    save("traces/unknown_1.json", to_flat(without_root(jobs[1].spans), "unknown"))
    assert outputs(parse("jobs.json", "traces")) == {
        **{job_id: [] for job_id in IDS},
        "job-2": FOUND["job-2"],
    }


def test_a_run_without_a_scan_id_has_one_id_in_its_output_and_its_trace(parse):
    job = simple(job_id=None)
    (analysis,) = parse(save("output.json", job.output), save("otlp.json", to_otlp(job.spans)))
    assert outputs([analysis]) == {analysis["job_id"]: ["found in None"]}
    assert parse(None, "otlp.json") == [analysis]


def test_a_record_without_its_result_takes_it_from_the_trace(parse, jobs, folder):
    (analysis,) = parse(save("bare.json", {"job_id": "job-2"}), folder)
    assert (analysis["cve_id"], outputs([analysis])) == ("CVE-2099-0001", {"job-2": FOUND["job-2"]})


def test_traces_alone_must_hold_the_job(parse, complaint, jobs, folder):
    cut = save(folder / "job-3.json", without_root(jobs[2].spans))
    assert "holds no whole job" in complaint(None, cut)
    assert "job-3 does not hold the job's result. Give" in complaint(None, folder, code=3)
    assert list(outputs(parse(None, folder, code=3))) == ["job-1", "job-2", "job-4", "job-5"]


@pytest.mark.parametrize("jobs_file", ["jobs.json", None])
def test_selection(parse, complaint, folder, jobs_file):
    assert list(outputs(parse(jobs_file, folder, "--job-id", "job-4"))) == ["job-4"]
    assert list(outputs(parse(jobs_file, folder, "--limit", "2"))) == IDS[:2]
    assert "--limit takes 2 of 5" in complaint(jobs_file, folder, "--limit", "2", code=0)
    assert "None of the 5 jobs" in complaint(jobs_file, folder, "--language", "java")


def test_jobs_and_traces_may_share_a_folder(parse, folder):
    Path("jobs.json").rename(folder / "jobs.json")
    (folder / "README.md").write_text("# Notes")
    assert outputs(parse(folder, folder)) == FOUND


@pytest.mark.parametrize("convert", [list, to_otlp, to_flat])
def test_swapped_files_are_called_so(complaint, jobs, folder, convert):
    save("spans.json", convert(jobs[0].spans))
    for jobs_file, traces_file in [
        ("spans.json", "jobs.json"),
        (folder, "jobs.json"),
        (None, "jobs.json"),
    ]:
        assert "swapped?" in complaint(jobs_file, traces_file)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty. Export it again"),
        (b" \n", "is empty. Export it again"),
        (b'[{"job_id": "a", "spanPayl', "is cut off: its JSON ends too early. Copy"),
        (gzip.compress(b"[" + b" " * 999 + b"]")[:-9], "cut-off or damaged gzip"),
        (b'{"name": "left-pad"}', "-file reads "),
        (b"[1, 2]", "-file reads "),
        (b"a,b\n1,2\n", "-file reads "),
        (b"\x89PNG\r\n\x1a\n\0\0", "-file reads "),
        (b"[" * 5000, "nesting limit"),
        (b"[" + b"0," * 20_000, "unreadable records limit of 10,000"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_with_its_name_cause_and_fix(complaint, jobs, content, cause):
    Path("bad.json").write_bytes(content)
    for message in (
        complaint("bad.json"),
        complaint("jobs.json", "bad.json"),
        complaint(None, "bad.json"),
    ):
        assert "bad.json" in message
        assert cause in message
    assert not Path("parsed.out").exists()


def test_a_missing_file_is_refused(complaint, jobs):
    assert "no.json does not exist" in complaint("no.json")
    assert "no.json does not exist" in complaint("jobs.json", "no.json")


def test_an_empty_list_of_spans_is_only_a_warning(complaint, jobs):
    assert "holds no span of these jobs" in complaint("jobs.json", save("none.json", []), code=0)


@pytest.mark.parametrize("name", ["job-2.json", "other.json"])
def test_a_cut_off_file_in_a_folder_costs_only_its_job(grade, folder, name):
    damaged = (folder / "job-2.json").rename(folder / name)
    damaged.write_text(damaged.read_text()[:-900])
    results = {each["job_id"]: each for each in grade("jobs.json", folder, code=3)}
    assert {each["status"] for each in results.pop("job-2")["ungraded"]} == {"error"}
    assert [has_errors(each) for each in results.values()] == [False] * 4


@pytest.mark.parametrize("convert", [list, to_otlp])
def test_a_malformed_span_keeps_its_job_from_being_scored_on_the_rest(grade, jobs, convert):
    metadata(jobs[1].spans[3])["start_time"] = "soon"
    results = grade("jobs.json", save("all.json", convert(all_spans(jobs))), code=3)
    assert [each["job_id"] for each in results if has_errors(each)] == ["job-2"]


@pytest.mark.parametrize("place", [0, 30, 10**6])
def test_a_bad_line_is_passed_over_and_counted(parse, complaint, jobs, place):
    lines = [json.dumps(span) for span in all_spans(jobs)]
    lines.insert(place, '{"job_id": "job-1",')
    Path("all.jsonl").write_text("\n".join(lines))
    assert outputs(parse("jobs.json", "all.jsonl", code=3)) == FOUND
    assert f"all.jsonl, line {min(place + 1, len(lines))}" in complaint(
        "jobs.json", "all.jsonl", code=3
    )
