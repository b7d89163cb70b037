"""How soon a report of 140 jobs is usable, and how long `compare` takes on large bench runs.

The report holds the 14 real jobs ten times over. "Usable" is the time from starting to open the
file in headless Chromium until it has been filtered and a job's evidence is on the screen. The
page's own clock measures it, since Playwright's checks before each action take time of their own.
Run it with: python benchmarks/report_speed.py
"""

import json
import os
import platform
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

REAL = Path(__file__).parents[2] / "shared" / "data" / "exploitiq"
COPIES, REPEATS, TARGET = 10, 5, 2
QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")
FILTER_AND_OPEN = """async () => {
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const box = document.querySelector(".filters input");
  box.value = "nginx";
  box.dispatchEvent(new Event("input", { bubbles: true }));
  await painted();
  document.querySelector("#jobs tbody tr:not([hidden]) a").click();
  await painted();
  if (!document.querySelector("dialog[open] .question .said").offsetHeight) throw "Not shown";
  return performance.now() / 1000;
}"""


def secjudge(folder, *arguments):
    """The seconds that the command took."""
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "secjudge", *map(str, arguments)],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    if done.returncode > 1:
        sys.exit(done.stderr)
    return time.perf_counter() - started


def seconds_until_usable(browser, report):
    time.sleep(2)  # The browser's own start-up, or closing the last tab, is not the report's time.
    page = browser.new_page()
    page.goto(report.as_uri())
    seconds = page.evaluate(FILTER_AND_OPEN)
    page.close()
    return seconds


def time_report(folder):
    secjudge(folder, "parse", "--jobs-file", REAL / "jobs.json", "--traces-file", REAL / "traces")
    real = json.loads((folder / "parsed_data_preview.json").read_text())
    jobs = [job | {"job_id": f"{copy}-{job['job_id']}"} for copy in range(COPIES) for job in real]
    (folder / "jobs.json").write_text(json.dumps(jobs))
    secjudge(folder, "grade", "--jobs-file", "jobs.json", "--judge", "rules")
    report = folder / "report.html"
    writing = secjudge(folder, "report", "test_results.json", "--output", report)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[f"--disable-{each}" for each in QUIET]
        )
        times = [seconds_until_usable(browser, report) for _ in range(REPEATS)]
    print(f"{len(jobs)} jobs: {report.stat().st_size / 1e6:.1f} MB, written in {writing:.1f} s")
    print(
        f"Usable after {statistics.median(times):.2f} s (median of {REPEATS}; "
        f"slowest {max(times):.2f} s; target {TARGET} s)"
    )


def time_comparison(folder, size):
    draw = random.Random(0)
    labels = [f"CWE-{number}" for number in (20, 22, 78, 79, 89, 125, 190, 352, 416, 476, 787)]
    gold = [
        {"id": str(each), "task": "cwe", "input": "-", "answer": draw.choice(labels)}
        for each in range(size)
    ]
    (folder / "gold.json").write_text(json.dumps(gold))
    for name, skill in (("old", 0.7), ("new", 0.65)):
        answers = [
            {
                "id": item["id"],
                "prediction": item["answer"] if draw.random() < skill else draw.choice(labels),
            }
            for item in gold
        ]
        (folder / "answers.json").write_text(json.dumps(answers))
        secjudge(
            folder,
            "bench",
            "score",
            "--gold",
            "gold.json",
            "--predictions",
            "answers.json",
            "--output",
            f"{name}.json",
        )
    seconds = secjudge(folder, "compare", "old.json", "new.json")
    print(f"compare, {size:,} bench items: {seconds:.1f} s")


if __name__ == "__main__":
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as scratch:
        time_report(Path(scratch))
        for items in (5_000, 100_000):
            time_comparison(Path(scratch), items)
