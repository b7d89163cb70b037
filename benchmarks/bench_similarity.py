"""BERTScore and ROUGE-L against `bert-score` and `rouge-score`: agreement and speed.

`bert-score` needs torch, so it runs in an environment of its own:

    python -m venv /tmp/oracle
    /tmp/oracle/bin/pip install torch==2.13.0 bert-score==0.3.13 'transformers<5'
    python benchmarks/bench_similarity.py /tmp/oracle/bin/python

Both sides use every core, score the same pairs in turn, and are timed after their model has
loaded. Under transformers 5, `bert-score` no longer gives RoBERTa its leading space.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path
from statistics import median

from rouge_score.rouge_scorer import RougeScorer

from secjudge.bench.axes import porter
from secjudge.bench.axes.bertscore import bert_scores, score_batch
from secjudge.bench.axes.encoder import ENCODERS
from secjudge.bench.axes.overlap import rouge_l
from secjudge.core.records import read_records
from secjudge.core.tables import read_table
from secjudge.core.tasks import run_blocking
from secjudge.runs.executors import open_workers

DATA = Path(__file__).parents[2] / "shared" / "data" / "re"
ORACLE = """
import json, os, sys, time
import bert_score, torch
torch.set_num_threads(os.cpu_count())
scorer = bert_score.BERTScorer(model_type=sys.argv[1], num_layers=int(sys.argv[2]))
scorer.score(["warm"], ["up"])
print(flush=True)
for line in sys.stdin:
    references, answers = map(list, zip(*json.loads(line)))
    wall, cpu = time.perf_counter(), time.process_time()
    scores = scorer.score(answers, references)[2].tolist()
    print(json.dumps([scores, time.perf_counter() - wall, time.process_time() - cpu]), flush=True)
"""


def workloads(count):
    """Pairs of real texts in which no text is used twice, since both sides encode a text once."""
    tables = read_table(DATA / "ctibench" / "cti-rcm.tsv", ["description"])
    procedures = read_records(DATA / "attack" / "malware_procedures_sample.jsonl")
    sources = {
        "CVE descriptions": [row["description"] for _, row in tables],
        "ATT&CK sentences": [row["text"] for _, row in procedures],
    }
    for name, texts in sources.items():
        texts = list(dict.fromkeys(texts))[: 2 * count]
        yield name, list(zip(texts[::2], texts[1::2], strict=False))


def timed(work, *arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    return work(*arguments), time.perf_counter() - wall, time.process_time() - cpu


def compare(title, ours, theirs, pairs, rounds):
    runs = [(timed(ours, pairs), theirs(pairs)) for _ in range(rounds)]
    (mine, *_), (oracle, *_) = runs[0]
    gap = max(abs(a - b) for a, b in zip(mine, oracle, strict=True))
    wall, cpu = ([median(run[side][clock] for run in runs) for side in (0, 1)] for clock in (1, 2))
    print(
        f"{title}, {len(pairs)} pairs: {wall[0]:.3f} s against {wall[1]:.3f} s, "
        f"{wall[1] / wall[0]:.2f} times as fast ({cpu[1] / cpu[0]:.2f} by CPU time); "
        f"largest difference {gap:.1e}",
        flush=True,
    )


def rouge(rounds):
    scorer = RougeScorer(["rougeL"], use_stemmer=True)

    def ours(pairs):
        porter.stem.cache_clear()
        return [rouge_l(*pair) for pair in pairs]

    def theirs(pairs):
        return timed(lambda: [scorer.score(*pair)["rougeL"].fmeasure for pair in pairs])

    for name, pairs in workloads(500):
        compare(f"ROUGE-L, {name}", ours, theirs, pairs, rounds)


def bert(python, encoder, count, rounds):
    repository, layer, _ = ENCODERS[encoder]
    command = [python, "-c", ORACLE, repository, str(layer)]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    async def scored(pairs):
        async with open_workers(None) as workers:
            return await bert_scores(encoder, pairs, workers)

    with subprocess.Popen(command, **options) as oracle:
        oracle.stdout.readline()
        score_batch(encoder, [("warm", "up")])

        def ours(pairs):
            return run_blocking(scored(pairs))

        def theirs(pairs):
            print(json.dumps(pairs), file=oracle.stdin, flush=True)
            return json.loads(oracle.stdout.readline())

        for name, pairs in workloads(count):
            compare(f"BERTScore ({encoder}), {name}", ours, theirs, pairs, rounds)


if __name__ == "__main__":
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("oracle", nargs="?", help="a Python that has bert-score")
    parser.add_argument("--encoder", choices=ENCODERS, default="distilbert-base-uncased")
    parser.add_argument("--pairs", type=int, default=150)
    parser.add_argument("--rounds", type=int, default=3)
    chosen = parser.parse_args()
    rouge(chosen.rounds)
    if chosen.oracle:
        bert(chosen.oracle, chosen.encoder, chosen.pairs, chosen.rounds)
