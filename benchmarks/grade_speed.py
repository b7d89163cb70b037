"""Time and peak memory of `secjudge grade`, as whole processes. Run it with `make bench`.

The inputs are the 14 real jobs of ../shared, copied under new ids; the largest needs 3 GB of
temporary space. The judge is a mock on loopback that serves 16 calls at once, each in 0.25 s.
"""

import argparse
import asyncio
import json
import math
import os
import platform
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

from aiohttp import web

REAL = Path(__file__).parents[2] / "shared" / "data" / "exploitiq"
TRIAGE = REAL.parent / "triage" / "runs"
BIN = Path(sys.executable).parent
LATENCY, SLOTS = 0.25, 16


class Judge:
    def __init__(self):
        self.arrivals = []
        started = threading.Event()
        threading.Thread(target=asyncio.run, args=(self.serve(started),), daemon=True).start()
        started.wait()

    async def serve(self, started):
        self.slots = asyncio.Semaphore(SLOTS)
        app = web.Application()
        app.router.add_post("/v1/chat/completions", self.answer)
        runner = web.AppRunner(app)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        started.set()
        await asyncio.Event().wait()

    async def answer(self, request):
        self.arrivals.append(time.perf_counter())
        body = await request.json()
        if tools := body.get("tools"):  # pydantic-evals asks for its verdict as a tool call.
            verdict = json.dumps({"reason": "Fine.", "pass": True, "score": 1})
            call = {"name": tools[0]["function"]["name"], "arguments": verdict}
            message = {"tool_calls": [{"id": "1", "type": "function", "function": call}]}
        else:
            criteria = body["response_format"]["json_schema"]["schema"]["required"]
            rating = {"evidence": "Fine.", "quote": "", "rating": 4}
            message = {"content": json.dumps(dict.fromkeys(criteria, rating))}
        async with self.slots:
            await asyncio.sleep(LATENCY)
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}
        about = {"id": "1", "object": "chat.completion", "created": 1, "model": "mock"}
        return web.json_response({**about, "choices": [choice]})


class Timing(NamedTuple):
    seconds: list[float]
    mib: float
    cpu: float
    calls: int
    first_call: float

    @property
    def median(self):
        return median(self.seconds)

    @property
    def limit(self):
        return math.ceil(self.calls / SLOTS) * LATENCY

    def __str__(self):
        spread = f"{min(self.seconds):.2f} to {max(self.seconds):.2f}"
        return f"{self.median:.2f} s ({spread}), CPU {self.cpu:.2f} s, {self.mib:.0f} MiB"


def run_once(command, judge):
    """Each run has an empty folder, and so an empty store."""
    settings = {"PATH": os.defpath, "JUDGE_BASE_URL": judge.url, "JUDGE_MODEL": "mock"}
    judge.arrivals.clear()
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=settings, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    if status:
        sys.exit(f"This failed: {command}")
    first = judge.arrivals[0] - started if judge.arrivals else 0
    cpu = usage.ru_utime + usage.ru_stime
    return seconds, usage.ru_maxrss / 1024, cpu, len(judge.arrivals), first


def summarised(rows):
    seconds, mib, cpu, calls, first = zip(*rows, strict=True)
    return Timing(seconds, max(mib), median(cpu), max(calls), median(first))


def timed(command, runs, judge):
    return timed_in_turn([command], runs, judge)[0]


def timed_in_turn(commands, runs, judge):
    """The sides of a ratio alternate, since a machine's speed drifts from minute to minute."""
    rounds = [[run_once(command, judge) for command in commands] for _ in range(runs)]
    return [summarised(rows) for rows in zip(*rounds, strict=True)]


def write_inputs(folder, copies, one_file):
    """One file holds its spans in random order. Runs apart, to keep this process small."""
    (folder / "traces").mkdir(parents=True)
    jobs, spans = [], []
    for job in json.loads((REAL / "jobs.json").read_text()):
        trace = REAL / "traces" / f"{job['job_id']}.json"
        text = trace.read_text() if trace.exists() else "[]"
        for copy in range(copies):
            new_id = f"{copy:04}{job['job_id'][4:]}"
            jobs.append(job | {"job_id": new_id})
            if one_file:
                spans += json.loads(text.replace(job["job_id"], new_id))
            else:
                (folder / "traces" / f"{new_id}.json").write_text(
                    text.replace(job["job_id"], new_id)
                )
    (folder / "jobs.json").write_text(json.dumps(sorted(jobs, key=lambda job: job["job_id"])))
    if one_file:
        random.Random(0).shuffle(spans)
        (folder / "spans.json").write_text(json.dumps(spans, separators=(",", ":")))


def grade(root, copies, judge, *flags, one_file=False):
    folder = root / f"{copies}-{one_file}"
    if not folder.exists():
        arguments = f"Path({str(folder)!r}), {copies}, {one_file}"
        code = f"from grade_speed import *; write_inputs({arguments})"
        subprocess.run([sys.executable, "-B", "-c", code], cwd=Path(__file__).parent, check=True)
    traces = folder / ("spans.json" if one_file else "traces")
    inputs = ("--jobs-file", folder / "jobs.json", "--traces-file", traces)
    return [BIN / "secjudge", "grade", "--mode", "local", *inputs, "--judge", judge, *flags]


def with_questions(root, count):
    """The real job with the most tool calls, its questions repeated to `count`."""
    parsed, path = root / "parsed.json", root / f"questions-{count}.json"
    if not parsed.exists():
        inputs = ("--jobs-file", REAL / "jobs.json", "--traces-file", REAL / "traces")
        command = [BIN / "secjudge", "parse", *inputs, "--output", parsed]
        subprocess.run(command, check=True, capture_output=True)
    job = max(
        json.loads(parsed.read_text()),
        key=lambda job: sum(len(question["tool_calls"]) for question in job["questions"]),
    )
    with path.open("w") as file:
        json.dump(job | {"questions": list(islice(cycle(job["questions"]), count))}, file)
    return [BIN / "secjudge", "grade", "--jobs-file", path, "--judge", "rules"]


def with_calls(root, count):
    """A transcript of `count` calls, taken in turn from the triage runs. No two are alike."""
    runs = [json.loads(path.read_text())["messages"] for path in sorted(TRIAGE.iterdir())]
    calls = [call for run in runs for message in run for call in message.get("tool_calls", [])]
    results = [message for run in runs for message in run if message["role"] == "tool"]
    task, answer = runs[4][0], runs[4][-1]
    messages = [task]
    for number, (call, result) in enumerate(islice(cycle(zip(calls, results, strict=True)), count)):
        # Were they the same, a cache would hide what a long run costs.
        pair = [{"role": "assistant", "tool_calls": [call]}, result]
        text = re.sub(r"(?=\.(go|py|java)\b)", f"_{number}", json.dumps(pair))
        messages += json.loads(text.replace(call["id"], f"call-{number}"))
    path = root / f"calls-{count}.json"
    path.write_text(json.dumps([*messages, answer]))
    return [BIN / "secjudge", "grade", "--jobs-file", path, "--judge", "rules"]


@contextmanager
def cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as started:
        yield started.scheduler_address


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="the longest get at most 3")
    runs = parser.parse_args().runs
    if not REAL.exists():
        sys.exit(f"The real jobs are missing: {REAL}")
    judge, few, missed = Judge(), min(runs, 3), []
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")

    def show(work, timing, *targets):
        print(f"{work}: {timing}", flush=True)
        for what, value, most in targets:
            print(
                f"    {what}: {value:.2f}, at most {most:g}: {'met' if value <= most else 'MISSED'}"
            )
            missed.extend([what] * (value > most))

    def against_limit(timing, most):
        what = f"times the limit of {timing.limit:g} s for {timing.calls} calls"
        return f"{what} (first after {timing.first_call:.2f} s)", timing.median / timing.limit, most

    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        help_ = timed([BIN / "secjudge", "--help"], runs * 2, judge)
        show("--help", help_, ("seconds", help_.median, 0.3))
        ours = grade(root, 1, "llm")
        script = Path(__file__).with_name("pydantic_evals_run.py").absolute()
        theirs = [sys.executable, script, judge.url, str(timed(ours, 1, judge).calls)]
        small, rival = timed_in_turn([ours, theirs], runs, judge)
        show(f"pydantic-evals, {rival.calls} calls", rival)
        share = ("share of the time of pydantic-evals", small.median / rival.median, 0.5)
        show("14 jobs, LLM judge", small, against_limit(small, 1.5), share)
        shuffled = timed(grade(root, 1, "llm", one_file=True), runs, judge)
        show("14 jobs in one file, LLM judge", shuffled, against_limit(shuffled, 1.6))
        large = timed(grade(root, 10, "llm", "--no-cache"), few, judge)
        show("140 jobs in a folder, LLM judge", large, against_limit(large, 1.1))
        files = [grade(root, copies, "rules", one_file=True) for copies in (1, 10)]
        base, one = timed_in_turn(files, runs, judge)
        show("14 jobs in one file, rules", base)
        size = (root / "10-True" / "spans.json").stat().st_size / 1e6
        growth = ("times 14 jobs", one.median / base.median, 11)
        show(f"140 jobs in one {size:.0f} MB file, rules", one, ("MiB", one.mib, 150), growth)
        folders = [grade(root, copies, "rules") for copies in (10, 100)]
        some, many = timed_in_turn(folders, few, judge)
        show("140 jobs in a folder, rules", some)
        per_job = ("time per job against 140 jobs", many.median / 10 / some.median, 1)
        show("1,400 jobs in a folder, rules", many, ("MiB", many.mib, 200), per_job)
        # Last but for the cluster: a child's peak memory starts from this process's.
        for what, command in (("questions", with_questions), ("tool calls", with_calls)):
            short, long = timed_in_turn([command(root, count) for count in (200, 2000)], few, judge)
            show(f"One job of 200 {what}, rules", short)
            growth = (f"times 200 {what}", long.median / short.median, 11)
            show(f"One job of 2,000 {what}, rules", long, growth)
        with cluster() as address:
            spread = timed(grade(root, 10, "rules", "--scheduler", address), few, judge)
        show("140 jobs in a folder, rules, two Dask workers (CPU of the main process)", spread)
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
