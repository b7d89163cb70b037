"""`bench run`."""

import signal
import threading
from pathlib import Path

import pytest
from support import shared, start
from support.server import Response, completion, prompt_of

RUN = ("bench", "run", "--gold", "gold.jsonl", "--output", "predictions.jsonl")


@pytest.fixture
def gold(jsonl):
    answers = ["CWE-79", "none", "CWE-89", "CWE-20"]
    rows = [
        {"id": n, "task": "cwe", "input": f"code {n}", "answer": a} for n, a in enumerate(answers)
    ]
    jsonl("gold.jsonl", rows)


def test_items_are_asked_at_once_with_one_wording_and_the_models_own_key(
    cli, serve, gold, jsonl, monkeypatch
):
    together = threading.Barrier(4, timeout=20)

    def respond(request):
        together.wait()
        return completion("Final answer: CWE-79")

    server = serve(respond)
    monkeypatch.setenv("JUDGE_API_KEY", "judge-key-1234")
    monkeypatch.setenv("MODEL_API_KEY", "model-key-1234")
    assert cli(*RUN, "--model", "m", "--endpoint", server.url).code == 0
    assert [row["id"] for row in jsonl("predictions.jsonl")] == ["0", "1", "2", "3"]
    assert {request.headers["Authorization"] for request in server.requests} == {
        "Bearer model-key-1234"
    }
    (wording,) = {request.json["messages"][0]["content"] for request in server.requests}
    assert "'none'" in wording and "CWE-" not in wording


def test_the_judges_key_is_never_sent(cli, serve, gold, monkeypatch):
    server = serve(lambda request: completion("CWE-79"))
    monkeypatch.setenv("JUDGE_API_KEY", "judge-key-1234")
    cli(*RUN, "--model", "m", "--endpoint", server.url)
    assert [request.headers["Authorization"] for request in server.requests] == [None] * 4


def test_a_refusal_is_wrong_and_only_a_failure_is_asked_again(cli, serve, gold, score):
    replies = {"1": Response(400, "no"), "2": completion(None, refusal="No.")}
    server = serve(lambda request: replies.get(prompt_of(request)[-1], completion("CWE-79")))
    command = (*RUN, "--model", "m", "--endpoint", server.url)
    assert cli(*command).code == 3
    assert score().json()["axes"]["cwe"]["counts"] == {"answered": 2, "refused": 1, "ungraded": 1}

    replies.clear()
    assert (cli(*command).code, len(server.requests)) == (0, 5)
    assert score().json()["axes"]["cwe"]["counts"] == {"answered": 3, "refused": 1}
    cli(*RUN, "--model", "another", "--endpoint", server.url)
    assert len(server.requests) == 9


def test_an_answer_that_the_server_broke_off_is_a_failure(cli, serve, gold, score):
    server = serve(lambda request: completion("It may be CWE-20", finish_reason="error"))
    assert cli(*RUN, "--model", "m", "--endpoint", server.url).code == 3
    assert score().json()["axes"]["cwe"]["counts"] == {"ungraded": 4}


def test_a_refused_key_keeps_the_old_predictions(cli, serve, gold):
    Path("predictions.jsonl").write_text(old := '{"id": "1", "prediction": "old"}')
    outcome = cli(*RUN, "--model", "m", "--endpoint", serve(lambda _: Response(401)).url)
    assert (outcome.code, Path("predictions.jsonl").read_text()) == (3, old)
    assert "MODEL_API_KEY" in outcome.out


def test_an_interrupted_run_keeps_its_answers(cli, serve, gold, jsonl):
    third, released = threading.Event(), threading.Event()

    def respond(request):
        if len(server.requests) == 3:
            third.set()
            released.wait(30)
        return completion("CWE-79")

    server = serve(respond)
    command = (*RUN, "--model", "m", "--endpoint", server.url, "--concurrency", 1)
    with start(*command) as process:
        assert third.wait(30)
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 143
    released.set()
    assert ["error" in row for row in jsonl("predictions.jsonl")] == [False, False, True, True]
    assert (cli(*command).code, len(server.requests)) == (0, 5)


def test_import_run_score_and_report_against_a_real_server(cli, jsonl, score, llama_url):
    source = shared("re/ctibench/cti-rcm.tsv")
    assert (
        cli("bench", "import", "ctibench", source, "--sample", 2, "--output", "gold.jsonl").code
        == 0
    )
    assert cli(*RUN, "--model", "judge", "--endpoint", llama_url, "--max-tokens", 60).code == 0
    assert all(row["prediction"] for row in jsonl("predictions.jsonl"))
    outcome = score()
    assert (outcome.code, outcome.json()["axes"]["cwe"]["items"]) == (0, 2)
    assert cli("report", "test_results.json", "--output", "report.html").code == 0
    assert jsonl("gold.jsonl")[0]["answer"] in Path("report.html").read_text("utf-8")
