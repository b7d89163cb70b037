"""How close `secjudge agent run` comes to the time that the agent's latency alone would take.

It times the whole process, start-up included, against an agent on loopback that only waits.
One untimed run comes first, to compile the bytecode that an installed package has.
Run it with: python benchmarks/agent_speed.py
"""

import argparse
import asyncio
import json
import math
import os
import platform
import statistics
import sys
import tempfile
import time
from pathlib import Path

from aiohttp import web

CASES, LATENCY, AT_ONCE, TARGET = 200, 0.25, 16, 1.3
CASE = """\
name: order {number}
input:
  query: What is the status of order {number}?
expected:
  tools: [lookup_order]
  forbidden_tools: [delete_order]
  output:
    contains: ["{number}", shipped]
    not_contains: [error]
    regex_patterns: ['order \\d+']
thresholds:
  min_score: 70
"""


async def answer(request):
    query = (await request.json())["query"]
    await asyncio.sleep(LATENCY)
    step = {"tool": "lookup_order", "parameters": {"query": query}, "output": "shipped"}
    return web.json_response({"response": f"{query} It has shipped.", "steps": [step]})


async def time_one_run(folder, url):
    command = ["agent", "run", "--no-judge", "--output", "out.json", "--endpoint", url]
    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    with tempfile.TemporaryDirectory() as home:
        started = time.perf_counter()
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "secjudge", *command, "--concurrency", str(AT_ONCE)),
            cwd=folder,
            env=os.environ | bytecode | {"SECJUDGE_HOME": home},
            stdout=asyncio.subprocess.DEVNULL,
        )
        code = await process.wait()
        seconds = time.perf_counter() - started
    if (
        code
        or sum(each["passed"] for each in json.loads((folder / "out.json").read_text())) != CASES
    ):
        sys.exit(f"The run did not pass all {CASES} tests (exit {code}).")
    return seconds


async def measure(runs):
    app = web.Application()
    app.router.add_post("/", answer)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        with tempfile.TemporaryDirectory() as name:
            (tests := Path(name) / "tests").mkdir()
            for number in range(CASES):
                (tests / f"{number}.yaml").write_text(CASE.format(number=number))
            url = f"http://127.0.0.1:{runner.addresses[0][1]}/"
            return [await time_one_run(Path(name), url) for _ in range(1 + runs)][1:]
    finally:
        await runner.cleanup()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7)
    times = asyncio.run(measure(parser.parse_args().runs))
    rounds = math.ceil(CASES / AT_ONCE)
    limit, median = rounds * LATENCY, statistics.median(times)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    print(f"{CASES} cases, {AT_ONCE} at a time: the limit is {rounds} x {LATENCY} s = {limit:g} s")
    print(f"median {median:.2f} s of {len(times)} runs ({min(times):.2f} to {max(times):.2f} s)")
    print(f"{median / limit:.2f} times the limit; the target is {TARGET}")
    return int(median / limit > TARGET)


if __name__ == "__main__":
    sys.exit(main())
