import json
import os
from pathlib import Path

import pytest
import yaml


@pytest.fixture(autouse=True)
def no_agent_secrets(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AGENT_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def write():
    def to_file(path, content):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return Path(path)

    return to_file


@pytest.fixture
def case(write):
    """Writes a test file under tests/. Keywords replace its top-level keys."""

    def make(name="order", file=None, **keys):
        usual = {"input": {"query": "Where is order 7?"}, "thresholds": {"min_score": 0}}
        return write(f"tests/{file or name}.yaml", {"name": name, "expected": {}, **usual, **keys})

    return make


@pytest.fixture
def agent(serve):
    """An agent on loopback that sends `agent.reply`, or what that function returns."""
    server = serve(
        lambda request: server.reply(request) if callable(server.reply) else server.reply
    )
    server.reply = {
        "response": "Order 7 has shipped.",
        "steps": [{"tool": "lookup_order", "parameters": {"id": 7}, "output": "shipped"}],
    }
    return server


@pytest.fixture
def run(cli, agent):
    """Runs a command against `agent`, and returns its outcome and its first result."""

    def command(*arguments, verb="run"):
        outcome = cli("agent", verb, "--endpoint", agent.url, "--json", *arguments)
        return outcome, json.loads(outcome.out)[0] if outcome.out else None

    return command
