"""Retries, rate limits, pending calls, and telling a dead endpoint from a bad prompt."""

import threading
import time

import pytest
from support.server import Response, completion, prompt_of, ratings

from secjudge.core.http import Endpoint
from secjudge.core.settings import Network
from secjudge.judge.chat import ChatClient
from secjudge.judge.completion import CallError, EndpointDownError
from secjudge.judge.settings import DEFAULT_BASE_URL, ChatSettings

MANY = [f"text {number}" for number in range(100)]
PENDING = Response(202, "", {"NVCF-REQID": "0a1b2c3d-0000-4000-8000-0123456789ab"})


def rated(outcomes):
    return sum(isinstance(each, list) for each in outcomes)


@pytest.mark.parametrize(
    "fault",
    [
        *(Response(status, "<html>Busy</html>") for status in (408, 409, 500, 502, 503, 504)),
        Response(400, {"status": 400, "title": "Bad Request", "detail": "DEGRADED function"}),
        Response(429, {"status": 429, "title": "Too Many Requests"}),
        Response(200, {"error": "upstream failed"}),
        Response(200, {"choices": []}),
        Response(200, b"\xff"),
    ],
)
def test_a_passing_fault_is_retried(judge, rate, fault):
    judge.script = lambda request: len(judge.requests) <= 3 and fault
    assert rated(rate("a")) == 1


def test_a_dropped_connection_is_retried(judge, rate):
    answer = judge.respond
    judge.respond = lambda request: answer(request) if len(judge.requests) > 1 else None
    assert rated(rate("a")) == 1


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (Response(401, {"error": {"message": "Bad key"}}), ("Bad key", "JUDGE_API_KEY")),
        (Response(403, ""), ("403", "JUDGE_API_KEY")),
        (Response(410, {"title": "Gone", "detail": "end of life"}), ("end of life", "JUDGE_MODEL")),
        (Response(404, {"detail": "Not found for account"}), ("for account", "JUDGE_MODEL")),
        (Response(400, {"error": {"code": "model_not_found"}}), ("JUDGE_MODEL",)),
        (Response(429, {"error": {"code": "insufficient_quota"}}), ("credit",)),
        (Response(429, "", {"Retry-After": "3600"}), ("later",)),
        (Response(307, "", {"Location": "/v2"}), ("Redirects are not followed",)),
    ],
)
def test_a_hopeless_fault_stops_every_call_at_once(judge, rate, fault, said):
    judge.script = lambda request: fault
    outcomes = rate(*MANY, concurrency=4)
    assert all(isinstance(each, EndpointDownError) for each in outcomes)
    assert all(words in str(outcomes[-1]) for words in said)
    assert len(judge.requests) <= 4


@pytest.mark.parametrize("concurrency", [1, 16])
@pytest.mark.parametrize("healthy", [0, 20])
@pytest.mark.parametrize(
    "fault", [Response(503), Response(400, "no"), Response(200, "<html>"), Response(429)]
)
def test_an_endpoint_that_only_fails_is_given_up(judge, rate, fault, healthy, concurrency):
    judge.script = lambda request: len(judge.requests) > healthy and fault
    outcomes = rate(*MANY, *map(str.upper, MANY), concurrency=concurrency)
    assert rated(outcomes) <= healthy
    assert isinstance(outcomes[-1], EndpointDownError)
    assert len(judge.requests) < 200


def test_a_wait_of_an_hour_is_not_sat_out(judge, rate):
    judge.script = lambda request: Response(503, "", {"Retry-After": "3600"})
    assert isinstance(rate(*MANY, concurrency=1)[-1], EndpointDownError)
    assert len(judge.requests) == 4, "three calls and the probe"


def test_a_closed_port_stops_every_call(judge, rate):
    judge.close()
    assert {type(each) for each in rate(*MANY)} == {EndpointDownError}
    assert "Cannot connect to the judge" in str(rate.panel.client.down)


def test_a_server_that_never_answers_costs_one_timeout(judge, rate, monkeypatch):
    monkeypatch.setenv("JUDGE_TIMEOUT", "0.2")
    judge.latency = 2
    assert {type(each) for each in rate(*MANY, concurrency=2)} == {EndpointDownError}
    assert len(judge.requests) <= 2


@pytest.mark.parametrize("concurrency", [1, 16])
@pytest.mark.parametrize("status", [400, 500])
def test_failing_prompts_do_not_stop_a_healthy_run_even_if_they_come_first(
    judge, rate, status, concurrency
):
    judge.script = lambda request: "poison" in prompt_of(request) and Response(status, "No.")
    outcomes = rate(*(f"poison {n}" for n in range(20)), *MANY[:20], concurrency=concurrency)
    assert [type(each) for each in outcomes] == [CallError] * 20 + [list] * 20


def test_one_prompt_that_hangs_fails_alone(judge, rate, monkeypatch):
    monkeypatch.setenv("JUDGE_TIMEOUT", "1")
    judge.script = lambda request: "poison" in prompt_of(request) and time.sleep(3)
    assert [type(each) for each in rate("poison", "a", "b")] == [CallError, list, list]


def test_a_server_whose_queue_outlasts_the_timeout_is_sent_fewer_calls(judge, rate, monkeypatch):
    monkeypatch.setenv("JUDGE_TIMEOUT", "2")  # Long enough to outlast a busy machine's pause.
    room = threading.Semaphore(3)

    def three_in_time(request):
        in_time = room.acquire(blocking=False)
        time.sleep(0.05 if in_time else 2.5)
        if in_time:
            room.release()

    judge.script = three_in_time
    assert rated(rate(*MANY[:16])) == 16


def test_an_oversized_reply_fails_its_call_alone(judge, rate):
    judge.script = lambda request: "poison" in prompt_of(request) and bytes(2**24 + 1)
    failed, other = rate("poison", "a")
    assert "response size limit" in str(failed)
    assert other[0].ratings


@pytest.mark.parametrize("status", [429, 503])
def test_a_wait_hint_is_obeyed(judge, rate, status):
    times = []

    def busy_once(request):
        times.append(time.monotonic())
        return len(times) == 1 and Response(status, "", {"retry-after-ms": "300"})

    judge.script = busy_once
    assert rated(rate("a")) == 1
    assert times[1] - times[0] >= 0.3


def test_concurrency_is_a_ceiling(judge, rate):
    judge.latency = 0.05
    assert rated(rate(*MANY[:30], concurrency=5)) == 30
    assert 1 < judge.most_at_once <= 5


def test_concurrency_narrows_under_429s_and_recovers(judge, rate):
    served, refused, widths = [], [], []

    def two_at_once_at_first(request):
        if len(served) < 40 and judge.running > 2:
            refused.append(request)
            return Response(429, "", {"Retry-After": "0.03"})
        time.sleep(0.03)
        served.append(request)
        widths.append(judge.running)

    judge.script = two_at_once_at_first
    assert rated(rate(*MANY, *map(str.upper, MANY))) == 200
    assert len(refused) < 40
    assert max(widths[100:]) >= 6


def test_the_rate_limit_is_shared_by_all_calls(judge, rate, monkeypatch):
    monkeypatch.setenv("JUDGE_REQUESTS_PER_MINUTE", "600")
    started = time.monotonic()
    assert rated(rate(*"abcde")) == 5
    assert time.monotonic() - started >= 0.4


@pytest.mark.parametrize(
    ("url", "setting", "limit"),
    [(DEFAULT_BASE_URL, None, 30), (DEFAULT_BASE_URL, 0, 0), ("http://127.0.0.1/v1", None, 0)],
)
def test_only_the_hosted_endpoint_is_limited_by_default(url, setting, limit):
    """The client is never opened, so nothing is contacted."""
    chosen = ChatSettings(requests_per_minute=setting)
    client = ChatClient(Endpoint("it", url, Network()), chosen, key_name="", model_name="")
    assert client.requests_per_minute == limit


def test_a_pending_call_is_polled_and_not_posted_again(judge, rate, monkeypatch):
    monkeypatch.setenv("JUDGE_API_KEY", "the-judge-key")
    replies = iter([PENDING, Response(202), Response(503)])
    judge.script = lambda request: next(replies, None) or completion(ratings(judge.requests[0]))
    assert rated(rate("a")) == 1
    polls = {(each.method, each.path, each.headers["Authorization"]) for each in judge.requests[1:]}
    assert polls == {("GET", f"/v1/status/{PENDING.headers['NVCF-REQID']}", "Bearer the-judge-key")}


def test_a_call_cannot_stay_pending_for_ever(judge, rate, monkeypatch):
    monkeypatch.setenv("JUDGE_TIMEOUT", "0.5")
    judge.script = lambda request: PENDING
    assert "still pending" in str(rate("a")[0])
    assert [each.method for each in judge.requests].count("POST") == 1


def test_a_pending_id_that_is_no_uuid_is_not_polled(judge, rate):
    judge.script = lambda request: Response(202, "", {"NVCF-REQID": "../../admin"})
    assert "answered 202" in str(rate("a")[0])
    assert len(judge.requests) == 1
