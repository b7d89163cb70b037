"""What the first release stored opens whole. Commit e8aa47c made `v1/` from its demo jobs."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.mlops import TOKEN, MlopsServer
from support.mlops_jobs import STARTED, add_jobs

import secjudge
from secjudge.core.settings import Settings
from secjudge.runs.store import project_id

FIRST, SECOND = "20261229-135924-9c30", "20261229-135925-1d08"


@pytest.fixture(autouse=True)
def stored():
    Path(".secjudge").mkdir()
    for packed in (Path(__file__).parent / "v1").iterdir():
        folder = Path(".secjudge" if "sqlite" in packed.name else ".")
        (folder / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    return json.loads(Path("test_results.json").read_text())


def holds(new, old):
    """Whether every key and value of the old record is in the new one."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_its_runs_are_listed_beside_new_ones(cli):
    assert cli("demo").code == 0
    listing = cli("runs").out
    assert FIRST in listing and SECOND in listing


@pytest.mark.parametrize("run", [SECOND, "test_results.json"])
def test_its_results_lose_nothing(run, stored):
    subjects = secjudge.load_run(run).subjects
    assert holds([each.details for each in subjects], stored)


@pytest.mark.parametrize("run", [SECOND, "test_results.json"])
@pytest.mark.parametrize("suffix", ["html", "md", "xml", "csv", "json"])
def test_its_runs_are_reported(cli, run, suffix):
    assert cli("report", run, "--output", f"report.{suffix}").code == 0
    assert "CVE-2099-1004" in Path(f"report.{suffix}").read_text()


def test_its_runs_are_compared(cli):
    assert cli("compare", FIRST, "test_results.json").code == 0


def test_an_old_supported_is_not_published_as_proved(cli, stored):
    assert "supported" in [each["decision"]["status"] for each in stored]
    outcome = cli("vex", SECOND, "--author", "Example", "--output", "vex.json")
    statuses = {each["status"] for each in outcome.json("vex.json")["statements"]}
    assert statuses == {"under_investigation"}


def test_its_parsed_jobs_are_graded(cli, stored):
    outcome = cli("grade", "--jobs-file", "parsed_data_preview.json", "--output", "new.json")
    assert [each["job_id"] for each in outcome.json("new.json")] == [x["job_id"] for x in stored]


def test_its_scores_are_submitted(cli, stored, monkeypatch):
    for each in stored:  # The demo's own jobs are never submitted.
        each["analysis"]["synthetic"] = False
        each |= {"trace_id": "1" * 32, "execution_start_timestamp": STARTED}
    Path("real.json").write_text(json.dumps(stored))
    with closing(MlopsServer()) as server:
        add_jobs(server, "batch-1", *(each["job_id"] for each in stored))
        monkeypatch.setenv("BASE", server.url)
        monkeypatch.setenv("TOKEN", TOKEN)
        outcome = cli("submit", "real.json", "--judge", "rules")
    rows = sum(len(each["metrics"]) for each in stored)
    assert (outcome.code, f"Submitted {rows} rows" in outcome.out) == (0, True), outcome


def test_its_results_file_is_synced_as_its_stored_run(cli):
    with closing(sqlite3.connect(".secjudge/store.sqlite")) as store, store:
        made_here = "UPDATE runs SET run = json_set(CAST(run AS TEXT), '$.project', ?)"
        store.execute(made_here, [project_id(Settings())])
    outcome = cli("sync", "test_results.json", "--dry-run")
    assert (outcome.code, SECOND in outcome.out) == (0, True), outcome
