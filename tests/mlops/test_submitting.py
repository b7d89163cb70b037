import json
import threading
from pathlib import Path

import pytest
from support import shared
from support.mlops import PAGE, TOKEN, MlopsServer, refusal_of
from support.mlops_jobs import (
    DEPLOYMENT_SECRET,
    ROWS_PER_JOB,
    SECRET_FIELDS,
    STARTED,
    add_jobs,
    job,
    spans,
)
from support.server import Response, prompt_of

pytestmark = pytest.mark.usefixtures("no_backoff")

GRADE = ("grade", "--mode", "api")
BY_RULES = (*GRADE, "--judge", "rules")
ROWS = 3 * ROWS_PER_JOB


def each_once(server, rows=ROWS):
    return list(server.counts().values()) == [1] * rows


def on_first_post(server, act):
    """`act(request)` stands in for the server on each job's first POST."""
    seen = set()

    def script(request):
        if request.method == "POST" and (job_id := request.json[0]["job_id"]) not in seen:
            seen.add(job_id)
            return act(request)

    server.script = script


def local_files(server):
    Path("jobs.json").write_text(json.dumps(server.jobs))
    Path("spans.json").write_text(json.dumps(server.spans))
    return ("grade", "--jobs-file", "jobs.json", "--traces-file", "spans.json")


def test_each_job_is_one_post_and_a_rerun_sends_nothing(cli, server, judge):
    first = cli(*GRADE)
    assert first.code == 0
    assert f"Submitted {ROWS} rows; 0 already" in first.out
    assert [len(rows) for rows in server.posts] == [ROWS_PER_JOB] * 3
    second = cli(*GRADE)
    assert f"Submitted 0 rows; {ROWS} already" in second.out
    assert len(server.posts) == 3
    assert each_once(server)


def test_rows_echo_the_job_and_name_their_judge(cli, server, judge):
    graded = cli(*GRADE, "--job-id", "job-a").json()[0]
    scores = [each["metric_score"] for each in graded["metrics"]]
    assert [float(row["metric_score"]) for row in server.evals] == scores
    for row in server.evals:
        assert row["execution_start_timestamp"] == STARTED
        assert (row["component"], row["trace_id"]) == (job("")["component"], "trace-job-a")
        assert "[secjudge: llm mock, rubric " in row["metric_reasoning"]


def test_real_jobs_are_accepted_and_stored_once(cli, empty_server):
    empty_server.add_batch("real", json.loads(shared("exploitiq/jobs.json").read_text()))
    for path in shared("exploitiq/traces").iterdir():
        empty_server.spans += json.loads(path.read_text())
    for _ in range(2):
        outcome = cli(*BY_RULES, "--limit", 14)
        assert outcome.code == 0
        assert len(empty_server.posts) == 14
        assert len(empty_server.evals) == sum(len(each["metrics"]) for each in outcome.json())


@pytest.mark.parametrize(
    "reply",
    [Response(504), Response(502), Response(500), MlopsServer.DROP, PAGE],
    ids=["504", "502", "500", "dropped", "html"],
)
@pytest.mark.parametrize("stored", [ROWS_PER_JOB, 5, 0])
def test_an_unknown_outcome_and_a_second_whole_run_leave_every_row_once(
    cli, server, judge, monkeypatch, reply, stored
):
    def store_some(request):
        server.answer(request._replace(body=json.dumps(request.json[:stored]).encode()))
        return reply

    on_first_post(server, store_some)
    outcome = cli(*GRADE)
    unanswered = reply is MlopsServer.DROP or reply.status != 500
    if unanswered and stored < ROWS_PER_JOB:
        assert (outcome.code, len(server.posts)) == (3, 3)
    else:
        assert outcome.code == 0
        assert f"Submitted {ROWS} rows" in outcome.out
    monkeypatch.setenv("SECJUDGE_HOME", "empty-state")
    assert cli(*GRADE).code == 0
    assert each_once(server)


def test_a_write_that_lands_after_the_504_is_waited_for(cli, server):
    Path("secjudge.toml").unlink()
    late = []

    def script(request):
        if request.method == "POST":
            late.append(request)
            return Response(504)
        if len(server.asked("evals/all")) == 4:
            server.answer(late[0])

    server.script = script
    assert cli(*BY_RULES, "--job-id", "job-a").code == 0
    assert len(server.posts) == 1
    assert each_once(server, ROWS_PER_JOB)


@pytest.mark.parametrize(
    "reply", [*map(Response, (504, 503, 524, 204)), Response(500, "<html>"), MlopsServer.DROP]
)
def test_a_write_that_lands_after_the_wait_is_stored_once(cli, server, reply):
    late = []
    on_first_post(server, lambda request: late.append(request) or reply)
    outcome = cli(*BY_RULES, "--job-id", "job-a")
    assert (outcome.code, len(server.posts)) == (3, 1)
    assert "not sent again" in outcome.err
    server.answer(late[0])
    assert cli("submit", "--judge", "rules").code == 0
    assert len(server.posts) == 1
    assert each_once(server, ROWS_PER_JOB)


@pytest.mark.parametrize("status", [429, 503])
def test_a_post_that_was_turned_away_is_sent_again(cli, server, status):
    on_first_post(server, lambda _: Response(status, headers={"Retry-After": "0"}))
    assert cli(*BY_RULES).code == 0
    assert each_once(server)


def test_nothing_is_posted_blindly_when_the_server_cannot_be_read(cli, server):
    def script(request):
        if request.method == "POST":
            server.answer(request)
            return Response(504)
        if "evals" in request.path and (server.evals or request.query["jobId"] != "job-a"):
            return Response(500)

    server.script = script
    outcome = cli(*BY_RULES)
    assert (outcome.code, len(server.posts)) == (3, 1)
    assert "secjudge submit" in outcome.err
    server.script = lambda request: None
    assert cli("submit", "--judge", "rules").code == 0
    assert each_once(server)


@pytest.mark.parametrize(
    ("status", "posts", "message"),
    [(400, 1, "Bad row"), (401, 1, "expired"), (422, 1, "no job with this id"), (500, 3, "500")],
)
def test_a_failed_post_does_not_sink_the_other_jobs(cli, server, status, posts, message):
    def script(request):
        if request.method == "POST" and request.json[0]["job_id"] == "job-a":
            return Response(status, "Bad row")

    server.script = script
    outcome = cli(*BY_RULES, "--gate")
    assert outcome.code == 3
    assert message in outcome.err
    assert len(server.posts) == 2 + posts
    assert each_once(server, 2 * ROWS_PER_JOB)
    assert len(outcome.json()) == 3


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (job("job-bad", ["GHSA-abcd-1234-wxyz"]), "GHSA-abcd-1234-wxyz is not one"),
        (job("job-bad", component=" "), "component is blank"),
        (job("job-bad", component_version=None), "component_version is blank"),
    ],
)
def test_rows_that_the_server_would_refuse_are_not_sent(cli, empty_server, bad, message):
    add_jobs(empty_server, "batch", "job-a", bad)
    dry = cli(*BY_RULES, "--no-submit")
    outcome = cli(*BY_RULES)
    assert (dry.code, outcome.code) == (0, 3)
    assert message in dry.err
    assert message in outcome.err
    assert ("grade again" in outcome.err, "secjudge submit" in outcome.err) == (True, False)
    assert [rows[0]["job_id"] for rows in empty_server.posts] == ["job-a"]
    assert outcome.json()[1]["metrics"]


def test_the_cves_of_one_job_share_one_post(cli, empty_server):
    add_jobs(
        empty_server,
        "batch",
        job("job-a", ["CVE-2024-1234", "GHSA-abcd-1234-wxyz", "CVE-2024-9999"]),
    )
    assert cli(*BY_RULES).code == 3
    (rows,) = empty_server.posts
    assert {row["cve"] for row in rows} == {"CVE-2024-1234", "CVE-2024-9999"}


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("2026-03-11T10:15:38+02:00", "2026-03-11T08:15:38"),
        ("2026-03-11 10:15:38Z", "2026-03-11T10:15:38"),
        ("9999-01-01T00:00:00", None),
        ("yesterday", None),
        (None, None),
    ],
)
def test_a_timestamp_never_costs_a_job_its_scores(cli, empty_server, given, sent):
    add_jobs(empty_server, "batch", job("job-a", execution_start_timestamp=given))
    assert cli(*BY_RULES).code == 0
    assert {row["execution_start_timestamp"] for row in empty_server.evals} == {sent}


def test_an_ungraded_metric_is_left_out_and_a_later_run_fills_it_in(cli, server, judge):
    def refuse_one_question(request):
        if "Is parse_body called in job-b?" in prompt_of(request) and "Step 1" in prompt_of(
            request
        ):
            return Response(400, "No.")

    judge.script = refuse_one_question
    outcome = cli(*GRADE)
    errors = [each for each in outcome.json()[1]["ungraded"] if each["status"] == "error"]
    assert (outcome.code, bool(errors)) == (3, True)
    assert each_once(server, ROWS - len(errors))
    judge.script = lambda request: None
    assert cli(*GRADE).code == 0
    assert [row["metric_name"] for row in server.posts[-1]] == [e["metric_name"] for e in errors]
    assert each_once(server)


def test_spans_that_arrive_later_fill_in_the_investigation(cli, server):
    uploaded, server.spans = server.spans, []
    assert cli(*BY_RULES).code == 0
    assert all(row["llm_node"] != "AGENT_LOOP" for row in server.evals)
    server.spans = uploaded
    assert cli(*BY_RULES).code == 0
    assert each_once(server)


@pytest.mark.parametrize("arrived", [(), ("q0", "t0"), ("t0", "t1")])
def test_a_label_is_not_submitted_until_all_of_its_spans_are_there(cli, server, judge, arrived):
    uploaded = server.spans
    server.spans = [span for span in uploaded if span["span_id"] in arrived]
    assert cli(*GRADE).code == 0
    assert all(row["llm_node"] != "JUSTIFICATION" for row in server.evals)
    server.spans = uploaded
    assert cli(*GRADE).code == 0
    assert each_once(server)


def test_a_server_that_drops_the_questions_gets_no_row_twice(cli, server):
    server.drops_texts = True
    assert (cli(*BY_RULES).code, cli(*BY_RULES).code) == (0, 0)
    assert len(server.evals) == ROWS


def test_rows_of_other_jobs_do_not_count_as_stored(cli, server):
    server.script = lambda request: server.evals if "evals/all" in request.path else None
    for job_id in ("job-a", "job-b", "job-c"):
        assert cli(*BY_RULES, "--job-id", job_id).code == 0
    assert each_once(server)


def test_a_slow_post_does_not_hold_up_the_judge(cli, empty_server, judge):
    add_jobs(empty_server, "batch", *(f"job-{number}" for number in range(9)))
    last_job_judged, waits = threading.Event(), []
    judge.script = lambda request: last_job_judged.set() if "job-8" in prompt_of(request) else None
    on_first_post(empty_server, lambda request: waits.append(last_job_judged.wait(20)))
    assert cli(*GRADE, "--concurrency", 1).code == 0
    assert waits == [True] * 9


def test_the_api_format_is_exactly_what_is_posted(cli, server):
    long_job = job("job-d")
    long_job["jobOutput"]["job_output"]["analysis"][0]["checklist"][0]["response"] = "é" * 50_000
    server.jobs.append({**long_job, "batch_id": "batch-1"})
    server.spans += spans("job-d")
    local = cli(*local_files(server), "--output-format", "api").json()
    dry = cli(*BY_RULES, "--no-submit", "--output-format", "api").json()
    assert not server.asked("evals/all")
    written = cli(*BY_RULES, "--output-format", "api").json()
    posted = [
        row for rows in sorted(server.posts, key=lambda rows: rows[0]["job_id"]) for row in rows
    ]
    assert local == dry == written == posted
    assert max(len(row.get("model_output", "")) for row in posted) == 2000
    assert not any(map(refusal_of, posted))


def test_local_mode_submits_only_when_asked(cli, server, judge):
    command = local_files(server)
    assert (cli(*command).code, server.requests) == (0, [])
    assert cli(*command, "--submit").code == 0
    assert each_once(server)


def test_a_missing_address_stops_a_local_submit_before_grading(cli, server, judge, monkeypatch):
    monkeypatch.delenv("BASE")
    outcome = cli(*local_files(server), "--submit")
    assert (outcome.code, judge.requests) == (2, [])


def test_a_missing_judge_key_cannot_fill_the_server_with_heuristics(cli, server):
    for command in (GRADE, (*local_files(server), "--submit")):
        outcome = cli(*command)
        assert (outcome.code, server.requests) == (2, [])
        assert "--judge rules" in outcome.err
    assert cli(*GRADE, "--no-submit").code == 0
    for run in ((), ("test_results.json",)):
        outcome = cli("submit", *run)
        assert (outcome.code, server.posts) == (2, [])
        assert "--judge rules" in outcome.err


def test_a_dry_run_is_sent_later_by_the_command_that_it_prints(cli, server):
    dry = cli(*BY_RULES, "--no-submit")
    assert f"{ROWS} rows would be" in dry.out
    assert server.posts == []
    assert cli(*dry.out.partition("run: secjudge ")[2].split("\n")[0].split()).code == 0
    assert each_once(server)
    for run in ("latest", "test_results.json"):
        assert f"Submitted 0 rows; {ROWS} already" in cli("submit", run, "--judge", "rules").out


@pytest.mark.parametrize("order", [(0, 0, 1, 1, 2, 2), (0, 1, 2, 0, 1, 2)])
def test_results_that_hold_a_job_twice_leave_every_row_once(cli, server, judge, order):
    results = cli(*GRADE, "--no-submit").json()
    Path("joined.json").write_text(json.dumps([results[place] for place in order]))
    assert cli("submit", "joined.json").code == 0
    assert each_once(server)


@pytest.mark.parametrize("change", [{"llm_node": "SUMMARIZE"}, {"metric_score": 85}])
def test_an_edited_results_file_is_checked_before_sending(cli, server, judge, change):
    results = cli(*GRADE, "--no-submit").json()
    results[0]["metrics"][0] |= change
    Path("edited.json").write_text(json.dumps(results))
    assert cli("submit", "edited.json").code == 3
    assert len(server.posts) == 2


def test_a_metric_that_the_server_has_no_name_for_is_left_out(cli, server, judge):
    results = cli(*GRADE, "--no-submit").json()
    results[0]["metrics"][0]["metric_name"] = "ADVICE_QUALITY"
    Path("edited.json").write_text(json.dumps(results))
    assert cli("submit", "edited.json").code == 0
    assert each_once(server, ROWS - 1)


def test_synthetic_jobs_are_never_submitted(cli, server):
    analyses = cli("parse", "--mode", "api").json("parsed_data_preview.json")
    Path("made-up.json").write_text(json.dumps([{**each, "synthetic": True} for each in analyses]))
    graded = cli("grade", "--jobs-file", "made-up.json", "--judge", "rules", "--submit")
    assert (graded.code, "Synthetic" in graded.err) == (3, True)
    assert cli("demo").code == 0
    outcome = cli("submit", "--judge", "rules")
    assert (outcome.code, "synthetic" in outcome.err, server.posts) == (2, True, [])


def test_secrets_reach_no_log_file_prompt_or_row(cli, empty_server, judge, monkeypatch, tmp_path):
    key = "judge-key-0123456789"
    monkeypatch.setenv("NGC_API_KEY", key)
    leaky = job("job-a")
    leaky["jobOutput"]["job_output"]["analysis"][0]["checklist"][0]["response"] = f"{TOKEN} {key}"
    empty_server.add_batch("batch", [leaky, job("job-b", component=7)], **SECRET_FIELDS)
    empty_server.spans = spans("job-a", (f"It printed {TOKEN}", f"It printed {key}"))
    outcomes = [
        cli(*GRADE, "--verbose", "--report", "r.html"),
        cli("parse", "--mode", "api", "--verbose"),
    ]
    assert each_once(empty_server, ROWS_PER_JOB)
    files = [path.read_text(errors="replace") for path in tmp_path.rglob("*") if path.is_file()]
    everything = str([outcomes, files, judge.prompts, empty_server.posts])
    for secret in (TOKEN, key, DEPLOYMENT_SECRET, *SECRET_FIELDS.values()):
        assert secret not in everything
    assert {each.headers["Authorization"] for each in judge.requests} == {f"Bearer {key}"}
    assert {each.headers["Authorization"] for each in empty_server.requests} == {f"Bearer {TOKEN}"}
