import io
import json
import subprocess
from pathlib import Path

import pytest
from support import start
from support.mlops import TOKEN, MlopsServer
from support.mlops_jobs import job, spans
from support.server import Response, completion

from secjudge.cli import _COMMANDS
from secjudge.cve.demo import DEMO_JOBS

CANARIES = {
    "TOKEN": TOKEN,
    "JUDGE_API_KEY": "canary-of-the-judge",
    "NGC_API_KEY": "canary-of-nvidia",
    "MODEL_API_KEY": "canary-of-the-model",
    "AGENT_API_KEY": "canary-of-the-agent",
    "SECJUDGE_SYNC_TOKEN": "canary-of-the-receiver",
    "SECJUDGE_SYNC_CLIENT_SECRET": "canary-of-the-oauth-client",
}
IN_THE_JOB, PASTED = "canary-in-env-vars", "canary-pasted-at-login"


@pytest.mark.parametrize("refusing", [False, True])
def test_no_command_shows_stores_or_misdirects_a_secret(cli, judge, serve, monkeypatch, refusing):
    """Each server repeats the token that it got, in its answer or in its refusal."""

    def echoing(answer):
        def respond(request):
            said = f"You sent {request.headers['Authorization'].split()[1]}"
            return Response(401, said) if refusing else answer(said)

        return respond

    mlops = MlopsServer()
    mlops.add_batch("batch", [job("job-a") | {"env_vars": f"X={IN_THE_JOB}"}])
    mlops.spans = spans("job-a", (f"It printed {' '.join(CANARIES.values())}", "[]"))
    model, agent = serve(echoing(completion)), serve(echoing(lambda said: {"response": said}))
    receiver = serve(echoing(lambda said: Response(200)))
    judge.script = echoing(lambda said: None)
    for name, value in (CANARIES | {"BASE": mlops.url}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("sys.stdin", io.StringIO(PASTED))
    Path("tests").mkdir()
    Path("tests/a.yaml").write_text(
        "{name: a, input: {query: Hello}, expected: {}, thresholds: {min_score: 1}}"
    )
    Path("own.jsonl").write_text(
        '{"id": 1, "task": "behavior", "input": "x", "answer": "It spies."}'
    )
    live, endpoint = f"--endpoint {agent.url} --no-judge", f"--endpoint {receiver.url}"
    commands = [
        "demo",
        "parse --mode api",
        "grade --mode api --report r.html --output api.json",
        f"grade --jobs-file {DEMO_JOBS} --stages summary",
        "submit api.json",
        "runs",
        "report api.json --output r.md",
        "compare api.json api.json --report c.html",
        "calibrate api.json --sheet sheet.csv",
        "trend --report t.html",
        "review api.json --sheet queue.csv",
        "vex api.json --author Shop --purl pkg:oci/shop --output vex.json",
        "bench import jsonl own.jsonl --output gold.jsonl",
        f"bench run --gold gold.jsonl --model m --endpoint {model.url} --output said.jsonl",
        "bench score --gold gold.jsonl --predictions said.jsonl --output bench.json",
        "agent validate",
        f"agent run --endpoint {agent.url} --record --output agent.json",
        f"agent snapshot {live}",
        f"agent check {live}",
        f"agent monitor {live} --cycles 2 --interval 0 --history history.jsonl",
        "agent regress",
        "agent fleet --history history.jsonl",
        f"sync {endpoint} --include-text",
        f"sync {endpoint} --include-text --dry-run",
        f"login {endpoint}",
        f"logout {endpoint}",
    ]
    try:
        outcomes = {command: cli(*command.split(), "--verbose") for command in commands}
    finally:
        mlops.close()
    with start("mcp", "serve", "--verbose", stdin=subprocess.PIPE) as process:
        served = process.communicate("{\n")

    assert {command.split()[0] for command in commands} | {"mcp"} == set(_COMMANDS)
    if not refusing:
        failed = {name: each.err for name, each in outcomes.items() if each.code}
        assert failed.keys() <= {"agent regress"}, failed  # There is no incident to read.
    files = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    shown = str([outcomes, served, files])
    owners = {
        "TOKEN": mlops,
        "JUDGE_API_KEY": judge,
        "MODEL_API_KEY": model,
        "AGENT_API_KEY": agent,
        "SECJUDGE_SYNC_TOKEN": receiver,
    }
    for name, secret in (CANARIES | {"job": IN_THE_JOB, "pasted": PASTED}).items():
        assert secret not in shown, name
        for server in owners.values():
            bodies = str([(each.path, each.query, each.body) for each in server.requests])
            headers = json.dumps([dict(each.headers) for each in server.requests])
            assert secret not in bodies, name
            assert (secret in headers) == (owners.get(name) is server), name
