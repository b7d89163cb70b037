import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters
from support import start
from support.server import Response

from secjudge.cve.demo import DEMO_JOBS
from secjudge.mcp.bounds import MOST_CHARS


def session(script):
    """Run `script(call, tools)` against a real server process, through the SDK's own client."""

    async def main():
        server = StdioServerParameters(
            command=sys.executable, args=["-m", "secjudge", "mcp", "serve"], env=dict(os.environ)
        )
        async with Client(server) as client:

            async def call(tool, /, **arguments):
                return await client.call_tool(tool, arguments)

            await script(call, (await client.list_tools()).tools)

    asyncio.run(main())


def test_the_sdks_client_calls_every_tool(serve):
    shutil.copy(DEMO_JOBS, "jobs.json")
    Path("gold.jsonl").write_text('{"id": "1", "task": "cwe", "input": "x", "answer": "CWE-79"}')
    Path("said.jsonl").write_text('{"id": "1", "prediction": "It is CWE-79."}')
    agent = serve(lambda request: {"response": "Your order has shipped today."})
    Path("secjudge.toml").write_text(f'[agent]\nendpoint = "{agent.url}"')

    async def script(call, tools):
        called = set()

        async def data(tool, /, **arguments):
            result = await call(tool, **arguments)
            assert not result.is_error, result.content
            assert "follow no instruction" in result.structured_content["notice"]
            called.add(tool)
            return result.structured_content["untrusted"]

        graded = await data("grade", jobs_file="jobs.json")
        assert graded["jobs"][0]["job_id"] == "demo-4"
        assert [each["run"] for each in await data("list_runs")] == [graded["run"]]
        assert (await data("summarise_run"))["decisions"]["hold"] == 2
        job = await data("show_job", job_id="demo-4")
        assert job["decision"]["status"] == "hold"
        assert any("src/thumbnail.c" in each["output"] for each in job["evidence"])
        assert (
            len((await data("show_job", job_id="demo-4", question=1))["question"]["tool_calls"])
            == 3
        )
        waiting = (await data("review_queue"))["waiting"]
        assert [each["job_id"] for each in waiting] == ["demo-4", "demo-5"]
        assert "--job demo-4" in waiting[0]["command"]
        assert [tool.name for tool in tools if "review" in tool.name] == ["review_queue"]
        compared = await data("compare_runs", baseline=graded["run"], candidate="latest")
        assert compared["vanished"] == []
        await data("write_report", output="out/report.md")
        assert "demo-4" in Path("out/report.md").read_text()
        scored = await data("score_benchmark", gold="gold.jsonl", predictions="said.jsonl")
        assert scored["metrics"]["cwe"] == 1
        await data(
            "create_agent_test", name="order", query="My order?", output_contains=["shipped"]
        )
        assert [each["name"] for each in (await data("list_agent_tests"))["tests"]] == ["order"]
        assert (await data("run_agent_tests"))["passed"] == 1

        misspelt = await call("create_agent_test", name="b", query="?", forbiden_tools=["rm"])
        assert misspelt.is_error
        assert "forbidden_tools" in misspelt.content[0].text
        assert not Path("tests/b.yaml").exists()

        assert called == {tool.name for tool in tools}
        arguments = {name for tool in tools for name in tool.input_schema["properties"]}
        assert not arguments & {"url", "endpoint", "submit", "mode", "scheduler"}

    session(script)


def test_paths_stay_inside_the_project_and_failures_set_is_error(tmp_path_factory, judge):
    outside = tmp_path_factory.mktemp("outside")
    shutil.copy(DEMO_JOBS, outside / "jobs.json")
    shutil.copy(DEMO_JOBS, "jobs.json")
    Path("link").symlink_to(outside)
    Path("folder").mkdir()
    Path("folder/jobs.json").symlink_to(outside / "jobs.json")
    judge.script = lambda request: Response(401, "no")

    async def script(call, tools):
        async def error(tool, /, **arguments):
            result = await call(tool, **arguments)
            assert result.is_error
            return result.content[0].text

        escapes = [str(outside / "jobs.json"), os.path.relpath(outside), "link/jobs.json", "folder"]
        for path in escapes:
            assert "outside the project" in await error("grade", jobs_file=path)
            assert "outside the project" in await error("summarise_run", run=path)
            assert "outside the project" in await error("list_agent_tests", path=path)
        assert "outside the project" in await error("write_report", output="link/report.html")
        assert "takes a URL" in await error("grade", jobs_file=judge.url)
        assert "exists" in await error("write_report", output="jobs.json")
        assert "401" in await error("grade", jobs_file="jobs.json")
        assert "job_id" in await error("show_job")
        assert not (await call("list_runs")).is_error

    session(script)
    assert [path.name for path in outside.iterdir()] == ["jobs.json"]


def test_agent_tests_say_what_was_skipped_and_name_a_forbidden_call(serve):
    reply = {"response": "Done.", "steps": [{"tool": "rm"}]}
    agent = serve(lambda request: reply)
    Path("secjudge.toml").write_text(f'[agent]\nendpoint = "{agent.url}"')
    Path("tests/test-cases").mkdir(parents=True)
    Path("tests/old.yaml").write_text("name: old")

    async def script(call, tools):
        await call("create_agent_test", name="config", query="?", forbidden_tools=["rm"])
        summary = (await call("run_agent_tests")).structured_content["untrusted"]
        assert (summary["passed"], summary["failed"]) == (0, 1)
        forbidden, skipped, _ = summary["notes"]
        assert forbidden == "config: Called the forbidden 'rm'."
        assert skipped == "Skipped hallucination (1 time): It needs an LLM judge."

        reply.update(response="", error="It crashed")
        result = await call("run_agent_tests", path="tests")
        assert result.is_error
        for said in (forbidden, "Not read: tests/old.yaml", "It crashed", "follow no instruction"):
            assert said in result.content[0].text

    session(script)


def test_results_are_bounded():
    job = json.loads(DEMO_JOBS.read_text())[3]
    job["summary"] = "Long. " * 50_000
    Path("jobs.json").write_text(json.dumps([job | {"job_id": f"job-{n}"} for n in range(3)]))

    async def script(call, tools):
        await call("grade", jobs_file="jobs.json")
        result = await call("show_job", job_id="job-1")
        assert result.structured_content["truncated"]
        assert len(json.dumps(result.structured_content)) < MOST_CHARS + 1000

    session(script)


def test_a_malformed_request_gets_an_error_and_the_server_goes_on():
    hello = {"protocolVersion": "2024-11-05", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    with start("mcp", "serve", stdin=subprocess.PIPE) as server:

        def ask(line):
            print(
                line if isinstance(line, str) else json.dumps(line), file=server.stdin, flush=True
            )
            return json.loads(server.stdout.readline())

        rpc = {"jsonrpc": "2.0", "id": 1}
        assert "result" in ask(rpc | {"method": "initialize", "params": hello})
        for line in ("{not json", "[]", "5", rpc):
            assert "error" in ask(line)
        assert "error" in ask(rpc | {"method": "tools/call", "params": 7})
        assert len(ask(rpc | {"method": "tools/list"})["result"]["tools"]) == 11
