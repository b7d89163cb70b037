import json
from pathlib import Path

import pytest
from support import shared

from secjudge.cve.demo import DEMO_JOBS


@pytest.fixture
def demo():
    """The demo jobs by id, as data that a test may change."""
    return {job["job_id"]: job for job in json.loads(DEMO_JOBS.read_text())}


@pytest.fixture
def grade(cli):
    """Grades one job given as data, and returns its result."""

    def run(job, *flags, code=0):
        Path("job.json").write_text(json.dumps(job))
        outcome = cli("grade", "--jobs-file", "job.json", *flags)
        assert outcome.code == code, outcome.err
        return outcome.json()[0]

    return run


@pytest.fixture
def real():
    """The flags that name the 14 real jobs."""
    folder = shared("exploitiq")
    return (
        "--mode",
        "local",
        "--jobs-file",
        folder / "jobs.json",
        "--traces-file",
        folder / "traces",
    )
