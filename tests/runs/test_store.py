import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import secjudge
from secjudge.core.settings import Settings
from secjudge.cve.demo import DEMO_JOBS
from secjudge.runs.store import SCHEMA_VERSION, Store

# A store as version 1 writes it. It must open in every later release, so never change this.
VERSION_1 = """
CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT UNIQUE, run TEXT NOT NULL);
CREATE TABLE subjects (run_id TEXT NOT NULL, position INTEGER NOT NULL, passed INTEGER,
    subject TEXT NOT NULL, PRIMARY KEY (run_id, position));
CREATE TABLE answers (key TEXT PRIMARY KEY, created_at TEXT NOT NULL, model TEXT NOT NULL,
    prompt TEXT NOT NULL, reply TEXT NOT NULL, prompt_tokens INTEGER, completion_tokens INTEGER,
    notes TEXT NOT NULL);
INSERT INTO runs VALUES (1, 'r', '{"id": "r", "kind": "agent", "status": "complete",
    "judge": {"kind": "rules", "model": null, "rubric_version": "1"}, "details": {}}');
INSERT INTO subjects VALUES ('r', 0, 1, '{"id": "a", "case": "a", "passed": true,
    "scores": [{"metric": "score", "value": 0.5}], "details": {"name": "a"}}');
PRAGMA user_version = 1;
"""


def store_with(script):
    Path(".secjudge").mkdir()
    with closing(sqlite3.connect(".secjudge/store.sqlite")) as database:
        database.executescript(script)


def test_a_version_1_store_opens_whole(cli):
    store_with(VERSION_1)
    (subject,) = secjudge.load_run().subjects
    assert (subject.means(), subject.details) == ({"score": 0.5}, {"name": "a"})
    assert cli("demo").code == 0
    assert [line.split()[1] for line in cli("runs").out.splitlines()[2:]] == ["cve", "agent"]


def test_a_migrated_store_keeps_its_answers_and_takes_names(cli):
    answer = "INSERT INTO answers VALUES ('k', 'then', 'm', 'p', 'r', 1, 2, '');"
    store_with(VERSION_1 + answer)
    assert cli("grade", "--jobs-file", DEMO_JOBS, "--name", "main").code == 0
    assert [secjudge.load_run(each).name for each in ("r", "main")] == ["", "main"]
    with Store(Settings()) as store:
        assert store.answer("k") == ("m", "p", "r", 1, 2, "")


@pytest.mark.parametrize("name", ["main", "v1.2", "fix/a b", "tests", "Ünï'; --", "7"])
def test_a_name_works_like_an_id_and_means_its_newest_run(cli, name):
    Path("tests").mkdir()
    for _ in range(2):
        cli("grade", "--jobs-file", DEMO_JOBS, "--name", name)
    newest = secjudge.load_run().id
    cli("demo")
    assert secjudge.load_run(name).id == newest
    assert name in cli("runs").out
    for command in ("compare {} {}", "trend {}", "review {}", "report {} --output r.md"):
        assert cli(*(word.format(name) for word in command.split())).code == 0
    assert cli("sync", name, "--dry-run").code == 0


@pytest.mark.parametrize("name", ["latest", " ", "a\nb", "20260101-000000-abcd", "own", "x" * 300])
def test_a_name_that_would_not_lead_back_to_its_run_is_refused(cli, name):
    Path("own").touch()
    outcome = cli("grade", "--jobs-file", DEMO_JOBS, "--name", name)
    assert (outcome.code, "--name" in outcome.err) == (2, True)


def test_a_newer_store_is_refused_and_left_alone(cli):
    store_with(f"{VERSION_1} PRAGMA user_version = {SCHEMA_VERSION + 1};")
    before = Path(".secjudge/store.sqlite").read_bytes()
    outcome = cli("demo")
    assert (outcome.code, "newer secjudge" in outcome.err) == (2, True)
    assert Path(".secjudge/store.sqlite").read_bytes() == before


def test_a_damaged_store_is_named(cli):
    Path(".secjudge").mkdir()
    Path(".secjudge/store.sqlite").write_text("This is not a database. " * 100)
    outcome = cli("runs")
    assert (outcome.code, "SECJUDGE_HOME" in outcome.err) == (2, True)


def test_a_command_that_graded_nothing_does_not_become_the_latest_run(cli):
    cli("demo")
    Path("jobs.json").write_text(json.dumps([]))
    assert cli("grade", "--jobs-file", "jobs.json").code == 2
    assert len(secjudge.load_run("latest").subjects) == 5
