"""What is sent, and how it adapts to what a server refuses."""

from pathlib import Path

import pytest
from support.server import Response, completion, prompt_of, ratings

from secjudge.judge.completion import CallError, ContextOverflowError

LONG = "".join(f"line {number} of the output\n" for number in range(400))


def refusal(message, status=400, **fields):
    return Response(status, {"error": {"message": message, **fields}})


def format_of(request):
    return request.json.get("response_format", {}).get("type")


def test_the_first_request_is_strict_and_has_no_nulls(judge, rate, monkeypatch):
    monkeypatch.setenv("JUDGE_API_KEY", "the-judge-key")
    monkeypatch.setenv("JUDGE_BASE_URL", f"{judge.url}/v1/chat/completions/")
    rate("first", "second")
    request, body = judge.requests[0], judge.requests[0].json
    assert request.path == "/v1/chat/completions"
    assert request.headers["Authorization"] == "Bearer the-judge-key"
    messages, schema = body.pop("messages"), body.pop("response_format")["json_schema"]
    assert body == {"model": "mock", "temperature": 0, "stream": False, "max_tokens": 4096}
    assert schema["strict"] and schema["schema"]["required"] == ["grounded", "clear"]
    assert schema["schema"]["properties"]["clear"]["additionalProperties"] is False
    assert "JSON" in messages[0]["content"]
    assert messages[0] == judge.requests[1].json["messages"][0], "prefix caches need this"


@pytest.mark.parametrize(
    "response",
    [
        refusal("Invalid parameter", param="response_format"),
        Response(400, {"object": "error", "message": "unknown field `guided_json`"}),
        Response(422, {"detail": [{"loc": ["body", "response_format"], "msg": "extra"}]}),
        Response(500, {"error": "Structured outputs are not supported"}),
    ],
)
@pytest.mark.parametrize("accepted", ["json_object", None])
def test_formats_step_down_one_at_a_time_and_stay_down(judge, rate, response, accepted):
    judge.script = lambda request: format_of(request) not in (accepted, None) and response
    assert all(isinstance(each, list) for each in rate("a", "b", concurrency=1))
    steps = ["json_schema", "json_object", *([] if accepted else [None])]
    assert list(map(format_of, judge.requests)) == [*steps, accepted]


def test_many_refusals_at_once_step_down_only_once(judge, rate):
    judge.latency = 0.05
    judge.script = lambda request: format_of(request) == "json_schema" and refusal("json_schema")
    rate(*"abcdefgh")
    assert set(map(format_of, judge.requests)) == {"json_schema", "json_object"}


@pytest.mark.parametrize("fault", [Response(503, "busy"), Response(500, "oops"), completion("?")])
def test_other_faults_keep_the_format(judge, rate, fault):
    judge.script = lambda request: len(judge.requests) == 1 and fault
    assert rate("a")[0][0].ratings["clear"].rating == 2
    assert list(map(format_of, judge.requests)) == ["json_schema"] * 2


@pytest.mark.parametrize(
    ("part", "response", "note"),
    [
        (
            '"max_tokens"',
            refusal("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
            "max_tokens sent as max_completion_tokens",
        ),
        (
            '"temperature"',
            refusal("Only the default is supported", param="temperature", code="unsupported_value"),
            "temperature left out",
        ),
        (
            '"top_p"',
            refusal("unknown field `top_p`, expected one of `max_tokens`, `response_format`"),
            "top_p left out",
        ),
        ('"system"', refusal("System role not supported"), "system text merged"),
        ('"system"', refusal("Unsupported value", param="messages[0].role"), "system text merged"),
        ('"maxLength"', refusal("response_format: 'maxLength' is not permitted"), "length limits"),
    ],
)
def test_only_the_refused_part_is_given_up(judge, rate, monkeypatch, part, response, note):
    monkeypatch.setenv("JUDGE_TOP_P", "0.9")
    judge.script = lambda request: part.encode() in request.body and response
    assert all(isinstance(each, list) for each in rate("first text", "b", concurrency=1))
    assert len(judge.requests) == 3
    (adaptation,) = rate.panel.client.usage.adaptations
    assert adaptation.startswith(note)
    adapted = judge.requests[1]
    assert format_of(adapted) == "json_schema"
    assert "Criteria" in prompt_of(adapted) and "first text" in prompt_of(adapted)
    assert adapted.json.get("max_tokens", adapted.json.get("max_completion_tokens")) == 4096


def test_a_server_that_refuses_everything_ends_in_an_error(judge, rate):
    everything = "unsupported: maxLength response_format max_tokens temperature system role"
    judge.script = lambda request: refusal(everything)
    assert isinstance(rate("a")[0], CallError)
    assert len(judge.requests) == 7


OVERFLOWS = [
    refusal("Too long", code="context_length_exceeded"),
    Response(400, {"object": "error", "message": "This model's maximum context length is 2048"}),
    refusal("max_tokens must be at least 1, got -312."),
    refusal("'max_tokens' or 'max_completion_tokens' is too large: 4096"),
    refusal("request exceeds it", type="exceed_context_size_error"),
    refusal("request exceeds it", 500, type="exceed_context_size_error"),
    refusal("the prompt is longer than the context length"),
    refusal("Request too large for the model on tokens per min", 429),
    refusal("The input token count (9000) exceeds the maximum number of tokens allowed (8192)."),
    refusal("The decoder prompt (length 9000) is longer than the maximum model length of 8192."),
    refusal("Input is too long for requested model."),
    refusal("Your input exceeds the context window of this model."),
    refusal("Input length 9000 exceeds the maximum allowed input length of 8192 tokens"),
    refusal("`inputs` must have less than 4096 tokens. Given: 5000", 422),
    refusal("Range of input length should be [1, 30720]"),
    refusal("Context size has been exceeded."),
    Response(413, "<html>nginx</html>"),
]


@pytest.mark.parametrize("overflow", OVERFLOWS)
def test_on_overflow_the_evidence_shrinks_and_the_result_says_so(judge, rate, overflow):
    judge.script = lambda request: len(prompt_of(request)) > 4000 and overflow
    ((opinion,),) = rate(LONG)
    assert opinion.notes == f"Truncated to {len(LONG) // 4:,} characters for the judge: Answer."
    assert "line 0 " in judge.prompts[-1] and "line 399 " in judge.prompts[-1]
    assert len({len(each.body) + each.json["max_tokens"] for each in judge.requests}) == len(
        judge.requests
    ), "nothing is sent again unchanged"
    assert rate.panel.client.usage.adaptations == []
    assert rate(LONG) == [[opinion]], "the stored answer keeps its note"


def test_a_cap_that_is_too_large_costs_no_evidence(judge, rate):
    judge.script = lambda request: request.json["max_tokens"] > 2048 and OVERFLOWS[3]
    assert rate(LONG)[0][0].notes == ""


def test_a_prompt_that_never_fits_is_an_error_and_stops_nothing_else(judge, rate):
    judge.script = lambda request: "line 0" in prompt_of(request) and OVERFLOWS[0]
    failed, rated = rate(LONG, "short")
    assert isinstance(failed, ContextOverflowError)
    assert rated[0].ratings


@pytest.mark.parametrize("context", [1024, 600])
def test_a_silently_cut_prompt_gives_no_rating(judge, rate, context):
    def cut(request):
        tokens = len(prompt_of(request)) // 4
        text = ratings(request, 0 if tokens > context else 2)
        return completion(text, prompt_tokens=min(tokens, context))

    judge.script = cut
    _, (opinion,) = rate("short", LONG, concurrency=1)
    assert opinion.ratings["clear"].rating == 2
    assert "Truncated" in opinion.notes


@pytest.mark.parametrize(
    ("context", "chars_per_token"), [(12_000, 4), (20_000, 4), (12_000, 2.5), (12_345, 4)]
)
def test_a_prompt_cut_to_half_of_any_context_gives_no_rating(judge, rate, context, chars_per_token):
    def ollama(request):
        tokens = int(len(prompt_of(request)) / chars_per_token)
        read = tokens if tokens < context else context - (context - 5) // 2
        return completion(ratings(request, 2 if read == tokens else 0), prompt_tokens=read)

    Path("secjudge.toml").write_text("[judge]\nmax_text_chars = 200000")
    judge.script = ollama
    ((opinion,),) = rate((LONG * 20)[: int(context * chars_per_token)])
    assert (opinion.ratings["clear"].rating, "Truncated" in opinion.notes) == (2, True)


def test_a_limit_on_tokens_a_minute_costs_no_evidence(judge, rate):
    busy = refusal("Your input tokens exceed the limit of 9000 tokens a minute", 429)
    judge.script = lambda request: len(judge.requests) == 1 and busy
    assert rate(LONG)[0][0].notes == ""


def test_azures_url_works_as_its_portal_gives_it(judge, rate, monkeypatch):
    path = "/openai/deployments/mine/chat/completions"
    monkeypatch.setenv("JUDGE_BASE_URL", f"{judge.url}{path}?api-version=2025-01-01-preview")
    monkeypatch.setenv("JUDGE_API_KEY", "the-judge-key")
    rate("a")
    (request,) = judge.requests
    assert (request.path, request.query) == (path, {"api-version": "2025-01-01-preview"})
    assert request.headers["api-key"] == "the-judge-key"


def test_padding_does_not_pass_for_a_cut(judge, rate):
    judge.script = lambda request: completion(ratings(request), prompt_tokens=400)
    assert rate(f"a{' ' * 9000}b")[0][0].notes == ""
