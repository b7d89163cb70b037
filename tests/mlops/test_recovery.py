"""Kills, signals, a full disk and a shared store, mostly with secjudge as its own process."""

import json
import resource
import signal
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest
from support import start
from support.mlops_jobs import CALLS_PER_JOB, ROWS_PER_JOB, spans
from support.server import MockJudge, completion, prompt_of, ratings

GRADE = ("grade", "--mode", "api")
DRY_RUN = (*GRADE, "--no-submit")
ROWS = 3 * ROWS_PER_JOB
CALLS = 3 * CALLS_PER_JOB


def scores(name="test_results.json"):
    return [(each["job_id"], each["metrics"]) for each in json.loads(Path(name).read_text())]


def from_store(query):
    with closing(sqlite3.connect(".secjudge/store.sqlite")) as store:
        return store.execute(query).fetchall()


def by_length(request):
    """A reply that differs from prompt to prompt, so that a mixed-up answer would show."""
    return completion(ratings(request, len(prompt_of(request)) % 5), prompt_tokens=100)


def hang_on(is_the_one, otherwise=lambda request: None):
    """A script that holds matching requests until `release` is set."""
    reached, release = threading.Event(), threading.Event()

    def script(request):
        if not release.is_set() and is_the_one(request):
            reached.set()
            release.wait(60)
        return otherwise(request)

    return script, reached, release


def stop(process, reached, number):
    try:
        assert reached.wait(60)
        process.send_signal(number)
        return process.communicate(timeout=60)[1]
    finally:
        process.kill()


@pytest.mark.parametrize("answered", [0, 7, CALLS - 1])
def test_after_sigkill_only_the_call_in_flight_is_repeated(
    cli, server, judge, monkeypatch, answered
):
    judge.script, reached, release = hang_on(lambda _: len(judge.requests) > answered, by_length)
    stop(start(*GRADE, "--concurrency", 1), reached, signal.SIGKILL)
    release.set()
    assert "unfinished" in cli("runs").out
    assert cli(*GRADE).code == 0
    assert len(judge.requests) == CALLS + 1
    assert list(server.counts().values()) == [1] * ROWS
    monkeypatch.setenv("SECJUDGE_HOME", "never-killed")
    cli(*DRY_RUN, "--output", "clean.json")
    assert scores() == scores("clean.json")


def test_an_earlier_run_does_not_pass_in_the_place_of_a_killed_one(cli, server, judge):
    assert cli(*DRY_RUN, "--output", "baseline.json").code == 0
    judge.script, reached, release = hang_on(lambda _: True)
    stop(start(*DRY_RUN, "--no-cache"), reached, signal.SIGKILL)
    release.set()
    outcome = cli("compare", "baseline.json", "latest")
    assert (outcome.code, "was killed" in outcome.err) == (3, True)
    assert cli(*DRY_RUN).code == cli("compare", "baseline.json", "latest").code == 0


def test_sigkill_between_a_stored_post_and_its_reply_leaves_every_row_once(cli, server, judge):
    reached, release = threading.Event(), threading.Event()

    def store_then_hang(request):
        if request.method == "POST" and not release.is_set():
            reply = server.answer(request)
            reached.set()
            release.wait(60)
            return reply

    server.script = store_then_hang
    stop(start(*GRADE, "--job-id", "job-a"), reached, signal.SIGKILL)
    release.set()
    assert cli(*GRADE).code == 0
    assert len(judge.requests) == CALLS
    assert list(server.counts().values()) == [1] * ROWS


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_after_a_signal_the_finished_jobs_are_written_and_sent(cli, server, judge, number, code):
    judge.script, _, release = hang_on(lambda request: "job-c" in prompt_of(request))
    two_posts = threading.Event()
    server.script = lambda request: two_posts.set() if len(server.posts) == 2 else None
    process = start(*GRADE)
    errors = stop(process, two_posts, number)
    release.set()
    assert (process.returncode, "Traceback" in errors) == (code, False)
    assert [job_id for job_id, _ in scores()] == ["job-a", "job-b"]
    assert len(server.evals) == 2 * ROWS_PER_JOB
    assert "interrupted" in cli("runs").out
    partial = cli("compare", "test_results.json", "test_results.json")
    assert (partial.code, "interrupted" in partial.out) == (3, True)
    assert f"{CALLS_PER_JOB} calls made, {2 * CALLS_PER_JOB} saved" in cli(*GRADE).out
    assert list(server.counts().values()) == [1] * ROWS


def test_a_signal_ends_the_wait_for_a_server_that_hangs(server):
    server.script, reached, release = hang_on(lambda request: request.method == "POST")
    process = start(*GRADE, "--judge", "rules", "--job-id", "job-a")
    stop(process, reached, signal.SIGTERM)
    release.set()
    assert (process.returncode, len(scores())) == (143, 1)


def test_two_processes_share_a_new_store_and_send_no_row_twice(cli, server, judge):
    both_fetching = threading.Barrier(2)

    def in_step(request):
        if "latest" in request.path:
            both_fetching.wait(60)
        elif request.method == "POST":
            threading.Event().wait(0.3)  # Time for the other to find the same rows missing.

    server.script = in_step
    processes = [start(*GRADE, "--output", name) for name in ("a.json", "b.json")]
    errors = [process.communicate(timeout=60)[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], errors
    assert scores("a.json") == scores("b.json")
    assert cli("runs").out.count(" complete") == 2
    assert list(server.counts().values()) == [1] * ROWS


def test_regrading_makes_no_call_and_a_changed_output_repeats_only_its_own(cli, server, judge):
    judge.script = by_length
    first = cli(*DRY_RUN)
    assert f"{CALLS} calls made, 0 saved by stored answers; 1,500 prompt and 750 com" in first.out
    before = scores()
    assert f"0 calls made, {CALLS} saved" in cli(*DRY_RUN).out
    assert (len(judge.requests), scores()) == (CALLS, before)
    changed = spans("job-b", ("(False, [])", "A different result."))
    server.spans = spans("job-a") + changed + spans("job-c")
    cli(*DRY_RUN)
    repeated = judge.prompts[CALLS:]
    assert repeated
    assert all("A different result." in prompt and "job-b" in prompt for prompt in repeated)


def test_each_answer_is_stored_with_its_prompt_reply_and_token_counts(cli, server, judge):
    judge.script = by_length
    cli(*DRY_RUN)
    rows = from_store("SELECT prompt, reply, prompt_tokens, completion_tokens FROM answers")
    assert [row[2:] for row in rows] == [(100, 50)] * CALLS
    assert all("Criteria" in prompt and "rating" in reply for prompt, reply, *_ in rows)


@pytest.mark.parametrize(
    "change",
    [
        {"JUDGE_MODEL": "other"},
        {"JUDGE_TEMPERATURE": "0.7"},
        {"JUDGE_TOP_P": "0.9"},
        {"JUDGE_BASE_URL": None},
    ],
    ids=str,
)
def test_whatever_can_change_an_answer_is_asked_again(cli, server, judge, monkeypatch, change):
    cli(*DRY_RUN)
    with closing(MockJudge()) as other:
        for name, value in change.items():
            monkeypatch.setenv(name, value or f"{other.url}/v1")
        assert f"{CALLS} calls made, 0 saved" in cli(*DRY_RUN).out


def test_a_new_rubric_version_is_asked_again(cli, server, judge, monkeypatch):
    from secjudge.cve import run

    def newer(settings):
        rubric = load_rubric(settings)
        rubric.stages["summary"].version += 1
        return rubric

    cli(*DRY_RUN)
    load_rubric = run.load_rubric
    monkeypatch.setattr(run, "load_rubric", newer)
    assert f"3 calls made, {CALLS - 3} saved" in cli(*DRY_RUN).out


@pytest.mark.parametrize("most_bytes", [0, 100_000])
def test_a_full_disk_is_named_and_a_rerun_finishes(cli, server, judge, most_bytes):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    process = start(*GRADE, preexec_fn=limit_files)
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 3, errors
    assert "disk is full" in errors
    assert "Free some space" in errors
    assert cli(*GRADE).code == 0
    assert list(server.counts().values()) == [1] * ROWS


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_scores_are_still_submitted_when_the_results_file_cannot_be_written(cli, server, judge):
    outcome = cli(*GRADE, "--output", "/dev/full")
    assert (outcome.code, "disk is full" in outcome.err) == (3, True)
    assert len(server.evals) == ROWS
