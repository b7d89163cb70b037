import json
import shutil
import sys
from pathlib import Path

import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
from support.server import Response

import secjudge.sync
from secjudge.cve.demo import DEMO_JOBS

PROTOBUF = {"Content-Type": "application/x-protobuf"}


def attributes(message):
    pairs = message.attributes
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in pairs}


def partly(rejected, message):
    partial = {"rejected_spans": rejected, "error_message": message}
    body = service.ExportTraceServiceResponse(partial_success=partial).SerializeToString()
    return Response(200, body, PROTOBUF)


def test_a_graded_run_arrives_with_its_scores_and_none_of_its_text(cli, receiver, tmp_path):
    jobs = cli("demo").json("demo_results.json")
    assert not receiver.requests, "nothing leaves until sync is run"
    outcome = cli("sync")
    assert outcome.code == 0 and f"{len(jobs) + 1} spans, scores and ids only" in outcome.out
    (request,) = receiver.requests
    assert (request.path, request.headers["Content-Type"]) == ("/v1/traces", *PROTOBUF.values())
    assert request.headers["Authorization"] is None
    resource = attributes(receiver.groups[0].resource)
    assert (resource["secjudge.format.version"], resource["secjudge.project.name"]) == (
        1,
        tmp_path.name,
    )
    summary, *spans = receiver.spans
    assert attributes(summary)["secjudge.run.passed"] == sum(job["passed"] is True for job in jobs)
    for job, span in zip(jobs, spans, strict=True):
        assert attributes(span)["secjudge.subject.id"] == job["job_id"]
        assert attributes(span)["secjudge.subject.decision"] == job["decision"]["status"]
        for key in ("basis", "cause"):
            assert attributes(span).get(f"secjudge.subject.{key}") == job["decision"][key]
        sent = [each for each in map(attributes, span.events) if "secjudge.ungraded" not in each]
        assert [
            (each["gen_ai.evaluation.name"], each["gen_ai.evaluation.score.value"]) for each in sent
        ] == [(each["metric_name"], each["metric_score"]) for each in job["metrics"]]
        texts = [each["metric_reasoning"] for each in job["metrics"]]
        texts += [each["answer"] for each in job["analysis"]["questions"]] + [str(tmp_path)]
        assert not [text for text in texts if text and text[:40].encode() in request.body]


def test_a_benchmark_run_carries_its_own_aggregate(cli, receiver):
    cli("bench", "demo")
    assert cli("sync").code == 0
    assert 0 < attributes(receiver.spans[0])["secjudge.score.composite"] <= 1


def test_an_ungraded_metric_has_no_score_and_a_zero_has_one(cli, receiver, store_run):
    store_run()
    cli("sync")
    span = receiver.spans[1]
    assert span.status.code == span.status.STATUS_CODE_ERROR
    assert "secjudge.score.output" not in attributes(span)
    assert list(map(attributes, span.events))[1:] == [
        {"gen_ai.evaluation.name": "tools", "secjudge.part": 2, "gen_ai.evaluation.score.value": 0},
        {"gen_ai.evaluation.name": "output", "secjudge.ungraded": "error"},
    ]


def test_text_leaves_only_by_choice_and_masked(cli, receiver, store_run):
    store_run(reason="private reason ghp_" + "a1" * 18)
    cli("sync")
    cli("sync", "--include-text")
    Path("secjudge.toml").write_text("[sync]\ninclude_text = true\n")
    cli("sync")
    plain, by_flag, by_setting = (each.body for each in receiver.requests)
    assert b"private" not in plain
    assert b"private reason [REDACTED]" in by_flag and b"private failure" in by_flag
    assert b"private answer" not in by_flag
    assert by_setting == by_flag


@pytest.mark.parametrize("flags", [(), ("--include-text",)])
def test_a_dry_run_shows_exactly_what_would_leave(cli, receiver, store_run, flags):
    store_run(2, name="é\x1b[2J\x9b\u202e\U000e0041")
    outcome = cli("sync", "--dry-run", *flags)
    assert not receiver.requests and "Nothing was sent" in outcome.err
    assert not set(outcome.out) & set("\x1b\x9b\u202e")
    cli("sync", *flags)
    assert json.loads(outcome.out) == {
        "resource": attributes(receiver.groups[0].resource),
        "spans": [
            {
                "trace_id": span.trace_id.hex(),
                "span_id": span.span_id.hex(),
                "name": span.name,
                "time_unix_nano": span.start_time_unix_nano,
                "error": span.status.code == span.status.STATUS_CODE_ERROR,
                "attributes": attributes(span),
                "events": [{"name": e.name, "attributes": attributes(e)} for e in span.events],
            }
            for span in receiver.spans
        ],
    }


def test_no_endpoint_is_assumed(cli, serve, store_run, monkeypatch):
    store_run()
    other = serve(lambda request: b"")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", other.url)
    outcome = cli("sync")
    assert (outcome.code, other.requests) == (2, [])
    assert "SECJUDGE_SYNC_ENDPOINT" in outcome.err
    assert cli("sync", "--dry-run").code == 0


@pytest.mark.parametrize("path", ["/otel", "/otel/", "/otel/v1/traces", "/otel/v1/traces/?a=1"])
def test_the_endpoint_is_read_with_or_without_its_path(cli, receiver, store_run, path):
    store_run()
    cli("sync", "--endpoint", receiver.url + path)
    assert receiver.requests[0].path == "/otel/v1/traces"


def test_the_endpoint_goes_through_the_guard(cli, receiver, store_run, monkeypatch):
    store_run()
    monkeypatch.setenv("SECJUDGE_ALLOW_PRIVATE_URLS", "false")
    assert (cli("sync").code, receiver.requests) == (2, [])


def test_a_run_is_never_sent_as_another_projects(cli, receiver, monkeypatch, tmp_path):
    cli("demo")
    shutil.copytree(".secjudge", "other/.secjudge")
    monkeypatch.chdir("other")
    copied = cli("sync")
    monkeypatch.setenv("SECJUDGE_HOME", str(tmp_path / ".secjudge"))
    by_file = cli("sync", "../demo_results.json")
    for outcome in (copied, by_file, cli("sync"), cli("sync", "--dry-run")):
        assert outcome.code == 2 and "another project" in outcome.err
    assert not receiver.requests


@pytest.mark.parametrize(
    "command",
    [
        "grade --jobs-file jobs.json",
        "grade --jobs-file broken.jsonl",
        "bench score --gold gold.jsonl --predictions said.jsonl",
        "agent run a.yaml --statistical 2",
    ],
)
def test_a_results_file_stands_for_its_stored_run(cli, serve, receiver, monkeypatch, command):
    shutil.copy(DEMO_JOBS, "jobs.json")
    lines = list(map(json.dumps, json.loads(DEMO_JOBS.read_text())))
    Path("broken.jsonl").write_text("\n".join([*lines[:2], '{"cut', *lines[2:]]))
    Path("gold.jsonl").write_text('{"id": "1", "task": "cwe", "input": "x", "answer": "CWE-79"}')
    Path("said.jsonl").write_text('{"id": "1", "prediction": "CWE-79"}')
    test = {"name": "a", "input": {"query": "?"}, "expected": {}, "thresholds": {"min_score": 0}}
    Path("a.yaml").write_text(json.dumps(test | {"endpoint": serve(lambda _: "Hi").url}))
    assert cli(*command.split(), "--output", "r.json").code == (3 if "broken" in command else 0)
    cli("sync")
    cli("bench", "demo")
    assert cli("sync", "r.json").code == 0
    assert receiver.requests[1].body == receiver.requests[0].body
    monkeypatch.setenv("SECJUDGE_HOME", "elsewhere")
    cli("bench", "demo")
    outcome = cli("sync", "r.json")
    assert (outcome.code, len(receiver.requests)) == (2, 2)
    assert "no stored run has its results" in outcome.err


def test_a_large_run_goes_in_batches_and_keeps_its_ids(cli, receiver, store_run):
    first = store_run(600)
    store_run(200, reason="long " * 5000)
    cli("sync", first)
    cli("sync", first)
    ids = [(span.trace_id, span.span_id) for span in receiver.spans]
    assert len(receiver.requests) == 4 and ids[:601] == ids[601:]
    cli("sync", "--include-text")
    assert len({span.span_id for span in receiver.spans}) == 601 + 201
    assert max(len(each.body) for each in receiver.requests) < 600_000


@pytest.mark.parametrize(
    ("response", "said", "tries"),
    [
        (Response(401), "secjudge login", 1),
        (Response(400, b"\x08\x03\x12\x08bad span", PROTOBUF), ": bad span.", 1),
        (Response(404, "nothing"), "OTLP/HTTP receiver", 1),
        (Response(200, "<p>Sign in", {"Content-Type": "text/html"}), "OTLP/HTTP receiver", 1),
        (Response(200, "Welcome to nginx"), "OTLP/HTTP receiver", 1),
        (Response(308, "", {"Location": "/elsewhere"}), "Redirects", 1),
        (Response(500), "HTTP 500", 1),
        (Response(503), "HTTP 503", 4),
        (Response(429, "", {"Retry-After": "3600"}), "HTTP 429", 1),
    ],
)
def test_a_refusal_is_reported_and_loses_nothing(cli, receiver, store_run, response, said, tries):
    run = store_run()
    receiver.script = lambda request: response
    outcome = cli("sync")
    assert (outcome.code, outcome.out, len(receiver.requests)) == (3, "", tries)
    assert all(each in outcome.err for each in (said, "0 of 2 spans", f"secjudge sync {run}"))
    receiver.script = lambda request: None
    assert cli("sync", run).code == 0
    assert receiver.requests[-1].body == receiver.requests[0].body


@pytest.mark.parametrize(
    "response",
    [
        partly(2, "too old"),
        Response(200, {"partialSuccess": {"rejectedSpans": "2", "errorMessage": "too old"}}),
    ],
)
def test_partial_acceptance_is_reported_and_the_rest_still_goes(cli, receiver, store_run, response):
    store_run(600)
    receiver.script = lambda request: len(receiver.requests) == 1 and response
    outcome = cli("sync")
    assert (outcome.code, len(receiver.spans)) == (3, 601)
    assert "rejected 2 spans: too old. It accepted 599 of 601 spans" in outcome.err


def test_a_failure_midway_says_how_much_arrived(cli, receiver, store_run):
    store_run(600)
    receiver.script = lambda request: len(receiver.requests) > 1 and Response(403)
    assert "512 of 601" in cli("sync").err


def test_a_busy_receiver_is_retried_and_its_warning_shown(cli, receiver, store_run):
    store_run()
    replies = iter([Response(429, "", {"Retry-After": "0"}), Response(502), partly(0, "Use gzip")])
    receiver.script = lambda request: next(replies)
    outcome = cli("sync")
    assert outcome.code == 0 and "Use gzip" in outcome.err


def test_a_dead_receiver_is_reported(cli, receiver, store_run):
    store_run()
    receiver.close()
    outcome = cli("sync")
    assert outcome.code == 3 and "Cannot connect to the sync endpoint" in outcome.err


def test_a_missing_run_or_misspelt_setting_is_named(cli, receiver):
    assert "no finished run" in cli("sync").err
    Path("secjudge.toml").write_text("[sync]\nendpont = 'x'\n")
    assert "Did you mean endpoint?" in cli("sync").err


def test_the_missing_extra_is_named(cli, receiver, store_run, monkeypatch):
    store_run()
    monkeypatch.delitem(sys.modules, "secjudge.sync.otlp", raising=False)
    monkeypatch.delattr(secjudge.sync, "otlp", raising=False)
    monkeypatch.setitem(sys.modules, "opentelemetry.proto.collector.trace.v1", None)
    outcome = cli("sync")
    assert outcome.code == 2 and ".[sync]" in outcome.err
