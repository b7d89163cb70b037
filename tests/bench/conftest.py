import json
from pathlib import Path

import pytest
from huggingface_hub import try_to_load_from_cache


@pytest.fixture
def jsonl():
    """`jsonl(name, rows)` writes JSON Lines, and `jsonl(name)` reads them."""

    def access(name, rows=None):
        if rows is None:
            return [json.loads(line) for line in Path(name).read_text("utf-8").splitlines()]
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return name

    return access


@pytest.fixture
def score(cli):
    """Scores gold.jsonl against predictions.jsonl."""

    def run(*flags, gold="gold.jsonl", predictions="predictions.jsonl"):
        files = ("--gold", gold, "--predictions", predictions, "--output", "test_results.json")
        return cli("bench", "score", *files, *flags)

    return run


@pytest.fixture
def cases(jsonl):
    """Writes both files from (task, answer, prediction) and, optionally, more gold fields."""

    def write(*rows):
        gold = [
            {"id": str(number), "task": task, "input": "x", "answer": answer, **dict(*more)}
            for number, (task, answer, _, *more) in enumerate(rows)
        ]
        jsonl("gold.jsonl", gold)
        jsonl("predictions.jsonl", [{"id": n, "prediction": row[2]} for n, row in enumerate(rows)])

    return write


@pytest.fixture
def encoder():
    if not try_to_load_from_cache("distilbert/distilbert-base-uncased", "model.safetensors"):
        pytest.skip("needs distilbert/distilbert-base-uncased in the Hugging Face cache")
    return "distilbert-base-uncased"
