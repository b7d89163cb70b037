import gzip
import json
import ssl
import threading
from pathlib import Path

import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st
from support import shared
from support.mlops import PAGE, TOKEN, MlopsServer
from support.mlops_jobs import DEPLOYMENT_SECRET, SECRET_FIELDS, add_jobs, job, spans
from support.server import Response

from secjudge.core import limits
from secjudge.core.errors import InputError
from secjudge.cve.inputs.exploitiq.mlops.listing import Listing

pytestmark = pytest.mark.usefixtures("no_backoff")

DRY_RUN = ("grade", "--mode", "api", "--no-submit")
PARSE = ("parse", "--mode", "api")
ALL = ["job-a", "job-b", "job-c"]


def parsed_ids(cli, *flags):
    outcome = cli(*PARSE, *flags)
    assert outcome.code == 0, outcome.err
    return [each["job_id"] for each in outcome.json("parsed_data_preview.json")]


def on(route, response, **query):
    def script(request):
        if request.path == f"/api/v1/{route}" and query.items() <= request.query.items():
            return response

    return script


def test_real_jobs_parse_the_same_from_the_server_as_from_files(cli, empty_server):
    jobs, traces = shared("exploitiq/jobs.json"), shared("exploitiq/traces")
    empty_server.add_batch("real", json.loads(jobs.read_text()))
    for path in traces.iterdir():
        empty_server.spans += json.loads(path.read_text())
    fetched = cli(*PARSE, "--limit", 14, "--output", "a.json")
    read = cli("parse", "--jobs-file", jobs, "--traces-file", traces, "--output", "b.json")
    assert (fetched.code, read.code) == (0, 0)
    assert len(fetched.json("a.json")) == 14
    assert fetched.json("a.json") == read.json("b.json")


def test_the_latest_batch_of_the_type_is_taken(cli, server):
    add_jobs(server, "old", "job-old", execution_start_timestamp="2026-01-01T00:00:00")
    add_jobs(server, "matrix", "job-matrix", batch_type="CONFUSION_MATRIX")
    assert parsed_ids(cli) == ALL
    assert parsed_ids(cli, "--batch-type", "CONFUSION_MATRIX") == ["job-matrix"]
    assert parsed_ids(cli, "--batch-id", "old") == ["job-old"]
    assert parsed_ids(cli, "--job-id", "job-old") == ["job-old"]


def test_a_language_does_not_switch_off_the_batch_type(cli, server):
    for name, batch_type, time in (
        ("older", "INTEGRATION_TESTS", "2026-05-01T10:00:00Z"),
        ("newer", "INTEGRATION_TESTS", "2026-05-01T10:00:00.5Z"),  # The smaller as text.
        ("matrix", "CONFUSION_MATRIX", "2026-06-01T00:00:00Z"),
    ):
        fields = {"batch_type": batch_type, "execution_start_timestamp": time}
        add_jobs(server, name, f"job-{name}", app_language="go", **fields)
    assert parsed_ids(cli, "--language", "go") == ["job-newer"]


def test_a_language_with_no_batch_of_its_own_is_picked_from_the_mixed_one(cli, empty_server):
    add_jobs(empty_server, "mixed", "job-go", job("job-java", app_language="java"))
    assert parsed_ids(cli, "--language", "java") == ["job-java"]
    assert parsed_ids(cli, "--language", "go", "--batch-id", "mixed") == ["job-go"]
    outcome = cli(*PARSE, "--language", "python")
    assert outcome.code == 2
    assert "has no python job" in outcome.err


def test_ignored_filters_and_repeated_jobs_change_nothing(cli, server):
    clean = cli(*PARSE).json("parsed_data_preview.json")
    add_jobs(server, "old", "job-0", execution_start_timestamp="2026-01-01T00:00:00")
    server.jobs.append(server.jobs[0])
    server.script = lambda request: (
        None if "latest" in request.path else server.answer(request._replace(query={}))
    )
    assert cli(*PARSE).json("parsed_data_preview.json") == clean


def test_the_default_limit_says_that_it_cuts_and_a_gate_has_none(cli, empty_server):
    ids = [f"job-{number:02}" for number in range(12)]
    add_jobs(empty_server, "large", *ids)
    outcome = cli(*DRY_RUN)
    assert [each["job_id"] for each in outcome.json()] == ids[:10]
    assert "10 of the batch's 12 jobs" in outcome.err
    assert len(empty_server.asked("traces/all")) == 10
    assert len(cli(*DRY_RUN, "--gate").json()) == 12
    assert len(cli(*DRY_RUN, "--gate", "--limit", 2).json()) == 2


def test_grading_starts_before_fetching_ends(cli, server, judge):
    judged, waits = threading.Event(), []
    judge.script = lambda request: judged.set()

    def hold_the_last_job(request):
        if request.query.get("jobId") == "job-c":
            waits.append(judged.wait(20))

    server.script = hold_the_last_job
    assert cli(*DRY_RUN).code == 0
    assert waits == [True]


@pytest.mark.parametrize("blank_list_is_404", [False, True])
@pytest.mark.parametrize("flags", [(), ("--gate",), ("--batch-id", "unknown")])
def test_an_empty_batch_is_never_a_success(cli, empty_server, blank_list_is_404, flags):
    empty_server.add_batch("just-started")
    empty_server.blank_list_is_404 = blank_list_is_404
    outcome = cli(*DRY_RUN, *flags)
    assert outcome.code == 2
    assert "is empty" in outcome.err
    assert "again later" in outcome.err
    assert not Path("test_results.json").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--mode", "api", "--batch-type", "CONFUSION_MATRIX"), "no CONFUSION_MATRIX batch"),
        (("--mode", "api", "--job-id", "absent"), "has no job absent"),
        (("--mode", "api", "--job-id", "job-a", "--batch-id", "other"), "is not in"),
        (("--mode", "api", "--job-id", "job-a", "--language", "c"), "Leave out --language"),
        (("--mode", "api", "--job-id", " "), "--job-id is blank"),
        (("--mode", "api", "--batch-id", ""), "--batch-id is blank"),
        (("--mode", "api", "--jobs-file", "jobs.json"), "a file is named too"),
        (("--mode", "api", "--submit"), "multiple times"),
        (("--mode", "api", "--output", "a.json", "--report", "a.json"), "the same file"),
        (("--mode", "api", "--report", "a.docx"), ".html"),
        (("--jobs-file", "jobs.json", "--batch-type", "CONFUSION_MATRIX"), "Use --mode api"),
        ((), "or fetch a batch with --mode api"),
    ],
)
def test_bad_choices_are_refused_before_any_spans_are_fetched(cli, server, flags, message):
    outcome = cli("grade", "--judge", "rules", "--no-submit", *flags)
    assert outcome.code == 2
    assert message in outcome.err
    assert not server.asked("traces/all")


def test_a_job_without_spans_is_a_result_with_a_notice(cli, server):
    server.spans = spans("job-a") + spans("job-c")
    outcome = cli(*DRY_RUN)
    assert outcome.code == 0
    assert "no spans for 1 job (job-b)" in outcome.err
    assert outcome.json()[1]["decision"]["status"] == "unverifiable"


@pytest.mark.parametrize(
    "response",
    [Response(500), Response(404), PAGE, MlopsServer.DROP, '[{"job_id": ', [{"job_id": "job-b"}]],
    ids=["500", "404", "html", "dropped", "cut off", "not a span"],
)
def test_spans_that_cannot_be_fetched_are_not_taken_for_no_spans(cli, server, response):
    server.script = on("traces/all", response, jobId="job-b")
    outcome = cli(*DRY_RUN)
    assert outcome.code == 3
    assert "Job job-b: The spans could not be fetched" in outcome.err
    first, second, third = outcome.json()
    assert {each["llm_node"] for each in second["metrics"]} == {"CHECKLIST_GENERATION"}
    assert {each["status"] for each in second["ungraded"]} == {"error"}
    assert len(first["metrics"]) == len(third["metrics"]) == 12


@pytest.mark.parametrize("fields", [{"jobOutput": None}, {"jobOutput": {"job_output": "text"}}])
def test_one_unreadable_job_does_not_sink_the_others(cli, empty_server, fields):
    add_jobs(empty_server, "batch", "job-a", job("job-b", **fields), "job-c")
    outcome = cli(*DRY_RUN)
    assert outcome.code == 3
    assert "job-b" in outcome.err
    assert [each["job_id"] for each in outcome.json()] == ["job-a", "job-c"]


@pytest.mark.parametrize("fault", [Response(503), Response(429), MlopsServer.DROP])
def test_a_passing_fault_is_retried_on_every_route(cli, server, fault):
    seen = set()

    def fail_once(request):
        if (key := (request.path, *request.query.values())) not in seen:
            seen.add(key)
            return fault

    server.script = fail_once
    assert parsed_ids(cli) == ALL


@pytest.mark.parametrize(
    ("variables", "script", "cause", "fix"),
    [
        ({"TOKEN": "an-expired-token"}, None, "token is expired", "Set TOKEN"),
        ({"TOKEN": ""}, None, "login page), which is not followed: no token is set", "Set TOKEN"),
        ({}, on("batch/latest", Response(403, PAGE.body)), "not allowed", "role"),
        ({}, on("batch/latest", PAGE), "an HTML page", "Check that BASE"),
        ({}, on("jobs/all", PAGE), "an HTML page", "Check that BASE"),
        ({}, on("jobs/all", SECRET_FIELDS), "not a JSON list", "Check that BASE"),
        ({}, on("batch/latest", SECRET_FIELDS), "names no batch", "Check that BASE"),
        ({}, on("batch/latest", Response(500)), "answered 500", "Check the server"),
    ],
)
def test_a_server_fault_names_its_cause_and_fix(
    cli, server, monkeypatch, variables, script, cause, fix
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    server.script = script or server.script
    outcome = cli(*DRY_RUN, "--verbose")
    assert outcome.code == 3
    assert cause in outcome.err
    assert fix in outcome.err
    assert DEPLOYMENT_SECRET not in outcome.err
    assert all(request.path != "/login" for request in server.requests)


def test_a_reply_past_the_size_limit_is_refused(cli, server, monkeypatch):
    monkeypatch.setattr(limits, "LISTING_SIZE", limits.LISTING_SIZE._replace(most=1000))
    outcome = cli(*PARSE)
    assert outcome.code == 3
    assert "ML-OPS response size limit" in outcome.err


def test_a_server_that_has_gone_is_not_asked_for_every_job(cli, empty_server):
    add_jobs(empty_server, "large", *(f"job-{number:02}" for number in range(40)))
    empty_server.script = on("traces/all", MlopsServer.DROP)
    outcome = cli(*DRY_RUN, "--limit", 40)
    assert (outcome.code, len(outcome.json())) == (3, 40)
    assert len({request.query["jobId"] for request in empty_server.asked("traces/all")}) < 15


def test_compressed_replies_are_read(cli, server):
    server.script = lambda request: Response(
        200,
        gzip.compress(json.dumps(server.answer(request)).encode()),
        {"Content-Encoding": "gzip"},
    )
    assert parsed_ids(cli) == ALL


@pytest.mark.parametrize("suffix", ["/", "/api/v1", "/api/v1/"])
def test_the_address_and_token_are_taken_as_people_paste_them(cli, server, monkeypatch, suffix):
    monkeypatch.setenv("BASE", server.url + suffix)
    monkeypatch.setenv("TOKEN", f"Bearer {TOKEN}\n")
    assert parsed_ids(cli) == ALL


def test_the_address_can_stand_in_the_settings_file(cli, server, monkeypatch):
    monkeypatch.delenv("BASE")
    outcome = cli(*PARSE)
    assert outcome.code == 2
    assert "Set BASE" in outcome.err
    Path("secjudge.toml").write_text(f"[api]\nbase_url = '{server.url}'\n")
    assert parsed_ids(cli) == ALL


def test_tls_is_verified_against_the_named_ca(cli, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path("ca.pem")
    server = MlopsServer(tls)
    try:
        add_jobs(server, "batch", "job-a")
        monkeypatch.setenv("BASE", server.url)
        monkeypatch.setenv("TOKEN", TOKEN)
        outcome = cli(*PARSE)
        assert (outcome.code, server.requests) == (3, [])
        assert "SECJUDGE_CA_BUNDLE" in outcome.err
        monkeypatch.setenv("SECJUDGE_CA_BUNDLE", "ca.pem")
        assert parsed_ids(cli) == ["job-a"]
    finally:
        server.close()


@given(
    st.lists(st.dictionaries(st.text(), st.text() | st.booleans())), st.integers(1, 9), st.data()
)
def test_a_listing_reads_the_same_in_any_pieces_and_never_when_cut_off(records, size, data):
    def read(body):
        with Listing("The reply", lambda record: record.value) as listing:
            for start in range(0, len(body), size):
                listing.feed(body[start : start + size])
            return listing.finish()

    body = b" \n" + json.dumps(records, ensure_ascii=False).encode()
    assert read(body) == records
    with pytest.raises(InputError):
        read(body[: data.draw(st.integers(0, len(body) - 1))])


@pytest.mark.parametrize("flags", [(), ("--gate",), ("--batch-id", "batch-1"), ("--limit", 1)])
def test_a_batch_that_lists_fewer_jobs_than_it_ran_is_incomplete(cli, server, flags):
    server.batches[0]["total_number_of_executed_jobs"] = 4
    outcome = cli("grade", "--mode", "api", "--no-submit", *flags)
    assert outcome.code == 3
    assert "ran 4 jobs, but the server lists 3" in outcome.err
    assert {each["run_status"] for each in outcome.json()} == {"incomplete"}
