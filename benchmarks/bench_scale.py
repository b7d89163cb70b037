"""Time and peak memory of `bench score` on 100,000 classification items, as a whole process.

python benchmarks/bench_scale.py
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from secjudge.bench.labels.tables import tables
from secjudge.core.tables import read_table

CTI = Path(__file__).parents[2] / "shared" / "data" / "re" / "ctibench"
ITEMS = 100_000


def real_answers():
    """CTI-RCM with GPT-4's whole answers, repeated. They are too long to be remembered."""
    rows = [row for _, row in read_table(CTI / "cti-rcm.tsv", ["gt"])]
    answers = re.split(r"#####\d+#####", (CTI / "raw/gpt4/cti-rcm.txt").read_text("utf-8"))[1:]
    for row, answer in cycle(zip(rows, answers, strict=True)):
        yield "cwe", row["description"], row["gt"], answer


def four_tasks():
    """Synthetic short answers, 70% right, with 200 to 500 labels on each task."""
    draw = random.Random(0)
    labels = {
        "malware": [f"family{number}" for number in range(500)],
        "cwe": [weakness.id for weakness in tables().cwe[:200]],
        "attack": [technique.id for technique in tables().attack[:300]],
        "capability": tables().capa[:300],
    }
    for task in cycle(labels):
        gold = draw.sample(labels[task], 3 if task == "capability" else 1)
        given = [each if draw.random() < 0.7 else draw.choice(labels[task]) for each in gold]
        yield task, "a sample", gold, f"I read the sample.\nFinal answer: {', '.join(given)}"


def measure(items):
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "g").open("w") as gold, Path(folder, "p").open("w") as predictions:
            for number, (task, text, answer, given) in zip(range(ITEMS), items(), strict=False):
                item = {"id": f"item-{number}", "task": task, "input": text, "answer": answer}
                print(json.dumps(item), file=gold)
                print(json.dumps({"id": item["id"], "prediction": given}), file=predictions)
        command = "-m secjudge bench score --gold g --predictions p --output results.json"
        started = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *command.split()], cwd=folder, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        print(
            f"{items.__name__}: {ITEMS:,} items in {time.perf_counter() - started:.1f} s "
            f"({usage.ru_utime + usage.ru_stime:.1f} s of CPU), {usage.ru_maxrss / 1024:.0f} MiB"
        )


if __name__ == "__main__":
    measure(real_answers)
    measure(four_tasks)
