import json

import msgspec
import pytest

from secjudge.cve.inputs.job import Job, read_job, read_record
from secjudge.cve.inputs.spans import spans_in


def _flags(jobs, traces):
    return ["--jobs-file", jobs] * bool(jobs) + ["--traces-file", traces] * bool(traces)


@pytest.fixture
def parse(cli):
    """What `secjudge parse` writes for these files."""

    def run(jobs=None, traces=None, *flags, code=0):
        outcome = cli("parse", *_flags(jobs, traces), *flags, "--output", "parsed.out")
        assert outcome.code == code, outcome.err
        return outcome.json("parsed.out")

    return run


@pytest.fixture
def grade(cli):
    """What `secjudge grade` writes for these files, under the rules judge."""

    def run(jobs=None, traces=None, code=0):
        outcome = cli("grade", *_flags(jobs, traces), "--judge", "rules", "--output", "graded.out")
        assert outcome.code == code, outcome.err
        return outcome.json("graded.out")

    return run


@pytest.fixture
def complaint(cli):
    """What `secjudge parse` says against these files, on one line."""

    def run(jobs=None, traces=None, *flags, code=2):
        outcome = cli("parse", *_flags(jobs, traces), *flags, "--output", "parsed.out")
        assert outcome.code == code, outcome.err
        return " ".join(outcome.err.split())

    return run


@pytest.fixture
def read():
    """A job record and its span envelopes, as plain analyses."""

    def run(record, spans):
        job = Job(0, read_record(record, "job"), spans_in(json.dumps(spans).encode(), "spans"))
        return msgspec.to_builtins(read_job(job))

    return run
