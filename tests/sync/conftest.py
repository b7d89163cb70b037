import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from support.server import Response, Server

from secjudge.core.settings import Settings
from secjudge.runs.model import JudgeInfo, Score, Subject, Ungraded
from secjudge.runs.store import Store
from secjudge.sync import push


class Receiver(Server):
    """Accepts every export, unless `script(request)` returns another response."""

    def __init__(self):
        super().__init__(lambda request: self.script(request) or Response(200))
        self.script = lambda request: None

    @property
    def groups(self):
        """Everything received, decoded by the official classes."""
        decoded = (ExportTraceServiceRequest.FromString(each.body) for each in self.requests)
        return [group for export in decoded for group in export.resource_spans]

    @property
    def spans(self):
        return [span for group in self.groups for span in group.scope_spans[0].spans]

    @property
    def authorizations(self):
        return [each.headers["Authorization"] for each in self.requests]


@pytest.fixture
def receiver(monkeypatch):
    """A loopback OTLP receiver, set as the sync endpoint."""
    server = Receiver()
    monkeypatch.setenv("SECJUDGE_SYNC_ENDPOINT", server.url)
    monkeypatch.setattr(push, "backoff", lambda failures: 0)
    yield server
    server.close()


@pytest.fixture
def store_run():
    """`store_run(count)` stores a run of that many subjects and returns its id."""

    def make(count=1, reason="private reason", name="test"):
        subjects = [
            Subject(
                id=f"{name}-{number}",
                case="case",
                scores=[Score("score", 0.25, reason, 0.7), Score("tools", 0, part=2)],
                ungraded=[Ungraded("output", "error", "private failure")],
                passed=False,
                details={"answer": "private answer"},
            )
            for number in range(count)
        ]
        with Store(Settings()) as store, store.recording("agent", JudgeInfo("rules")) as run:
            store.add_subjects(run, subjects)
        return run.id

    return make
