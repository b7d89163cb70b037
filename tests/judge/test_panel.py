"""Unusable replies, panels, stored answers and settings."""

from pathlib import Path

import pytest
from support.server import MockJudge, Response, completion, ratings

from secjudge.core.errors import InputError
from secjudge.judge.completion import CallError


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (lambda request: completion("I like it."), "no JSON object"),
        (lambda request: completion("{}"), "no JSON object"),
        (lambda request: completion(None), "empty"),
        (lambda request: completion(ratings(request)[:-20]), "cut off"),
        (lambda request: completion(ratings(request, 90)), "not on the scale"),
        (lambda request: completion(ratings(request), "length"), "JUDGE_MAX_TOKENS"),
        (lambda request: completion(ratings(request), "content_filter"), "refusal"),
        (lambda request: completion(None, refusal="No exploits."), "refusal (No exploits.)"),
    ],
)
def test_an_unusable_reply_is_asked_again_then_an_error_and_never_stored(judge, rate, reply, said):
    judge.script = reply
    (error,) = rate("a")
    assert isinstance(error, CallError) and said in str(error)
    assert len(judge.requests) == 2
    judge.script = lambda request: len(judge.requests) == 3 and reply(request)
    assert rate("a")[0][0].ratings["clear"].rating == 2


def test_a_cut_off_reply_is_asked_again_with_a_larger_cap(judge, rate):
    judge.script = lambda request: len(judge.requests) == 1 and completion(None, "length")
    rate("a")
    assert [each.json["max_tokens"] for each in judge.requests] == [4096, 8192]


def test_missing_usage_is_unknown_and_not_zero(judge, rate):
    judge.script = lambda request: completion(ratings(request), finish_reason=None)
    assert rate("a")[0][0].ratings
    assert (rate.panel.client.usage.calls, rate.panel.client.usage.prompt_tokens) == (1, None)


def test_each_model_of_a_panel_gives_its_own_opinion(judge, rate, monkeypatch):
    monkeypatch.setenv("JUDGE_MODEL", "m2, m0,m2")
    judge.script = lambda request: completion(ratings(request, int(request.json["model"][1])))
    assert [(each.model, each.ratings["clear"].rating) for each in rate("a")[0]] == [
        ("m0", 0),
        ("m2", 2),
    ]


def test_no_model_stands_in_for_one_that_failed_and_its_answer_is_kept(judge, rate, monkeypatch):
    monkeypatch.setenv("JUDGE_MODEL", "good,bad")
    judge.script = lambda request: request.json["model"] == "bad" and Response(500)
    assert isinstance(rate("a")[0], CallError)
    judge.script, judge.requests = lambda request: None, []
    assert len(rate("a")[0]) == 2
    assert [each.json["model"] for each in judge.requests] == ["bad"]


def test_one_models_refusal_does_not_change_anothers_requests(judge, rate, monkeypatch):
    monkeypatch.setenv("JUDGE_MODEL", "picky,plain")
    refusal = Response(400, "temperature is not supported")
    judge.script = lambda r: r.json["model"] == "picky" and "temperature" in r.json and refusal
    rate("a", "b", concurrency=1)
    assert all("temperature" in r.json for r in judge.requests if r.json["model"] == "plain")


def test_no_answer_is_bought_twice(judge, rate, monkeypatch):
    first = rate("a \ud800", "a \ud800")
    monkeypatch.setenv("JUDGE_API_KEY", "a-rotated-key")
    monkeypatch.setenv("JUDGE_TIMEOUT", "9")
    assert rate("a \ud800", "a \ud800", concurrency=1) == first
    assert (len(judge.requests), rate.panel.client.usage.saved) == (1, 2)
    rate("a \ud800", cache=False)
    assert len(judge.requests) == 2


@pytest.mark.parametrize(
    ("name", "value"),
    [("MODEL", "b"), ("TEMPERATURE", "1"), ("TOP_P", "0.5"), ("MAX_TOKENS", "99")],
)
def test_a_setting_that_can_change_the_answer_misses_the_cache(
    judge, rate, monkeypatch, name, value
):
    rate("a")
    monkeypatch.setenv(f"JUDGE_{name}", value)
    rate("a")
    assert len(judge.requests) == 2


def test_an_uncached_twin_asks_again_and_leaves_the_stored_answer(judge, rate):
    stored = rate("a")
    judge.script = lambda request: completion(ratings(request, 0))
    assert rate("a", uncached=True)[0][0].ratings["clear"].rating == 0
    assert rate.panel.client.usage.calls == 1
    assert rate("a") == stored


def test_another_text_or_endpoint_misses_the_cache(judge, rate, monkeypatch):
    rate(f"{'a' * 9000}1{'a' * 9000}", f"{'a' * 9000}2{'a' * 9000}")
    other = MockJudge()
    monkeypatch.setenv("JUDGE_BASE_URL", other.url)
    rate(f"{'a' * 9000}1{'a' * 9000}")
    other.close()
    assert (len(judge.requests), len(other.requests)) == (2, 1)


def test_no_secret_reaches_a_prompt_or_the_store(judge, rate, monkeypatch):
    key, found = "canary-judge-key", "ghp_" + "a1" * 18
    monkeypatch.setenv("JUDGE_API_KEY", key)
    judge.script = lambda request: completion(ratings(request).replace("Mock.", f"{key} {found}"))
    ((opinion,),) = rate(f"The log shows {key} and {found}")
    stored = b"".join(path.read_bytes() for path in Path(".secjudge").iterdir())
    for secret in (key, found):
        assert secret not in f"{judge.prompts} {opinion} {stored}"


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("JUDGE_BASE_URL", "", "needs a key or a URL"),
        ("JUDGE_BASE_URL", "localhost:8000", "Cannot contact the judge"),
        ("SECJUDGE_ALLOW_PRIVATE_URLS", "false", "private address"),
        ("JUDGE_MODEL", ",", "names no model"),
        ("JUDGE_TEMPERATURE", "nan", "JUDGE_TEMPERATURE"),
        ("JUDGE_TOP_P", "warm", "JUDGE_TOP_P"),
    ],
)
def test_a_bad_setting_is_named_before_any_call(judge, rate, monkeypatch, name, value, said):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=said):
        rate("a")
    assert not judge.requests
