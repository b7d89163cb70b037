"""No command destroys an input, the state, or a file of another kind than it writes."""

import shutil
import stat
from pathlib import Path

import pytest

from secjudge.bench.demo import GOLD, PREDICTIONS
from secjudge.cve.demo import DEMO_JOBS

GRADE = ("grade", "--jobs-file", "in")
SCORE = ("bench", "score", "--gold", GOLD, "--predictions", PREDICTIONS, "--encoder", "none")
WRITERS = {
    "results.json": (*GRADE, "--output"),
    "parsed.json": ("parse", "--jobs-file", "in", "--output"),
    "summary.json": ("report", "results.json", "--output"),
    "bench.json": (*SCORE, "--output"),
    "gold.json": ("bench", "import", "jsonl", GOLD, "--output"),
}


@pytest.fixture(autouse=True)
def jobs(isolated):
    Path("in").mkdir()
    shutil.copy(DEMO_JOBS, "in/jobs.json")


def refused(cli, *arguments):
    """The message for a command whose last argument is a file that it must leave alone."""
    target = Path(arguments[-1])
    before = target.read_bytes() if target.exists() else None
    outcome = cli(*arguments)
    assert outcome.code == 2, arguments
    assert (target.read_bytes() if target.exists() else None) == before
    return outcome.err


def test_a_command_replaces_its_own_kind_of_file_and_no_other(cli):
    for name, command in [*WRITERS.items()] * 2:
        assert cli(*command, name).code == 0
    for name, command in WRITERS.items():
        for other in (WRITERS.keys() | {"in/jobs.json"}) - {name}:
            assert "Name another" in refused(cli, *command, other)
    message = refused(cli, "report", "latest", "--output", "results.json")
    assert "holds the results of 'grade', not a report" in message


@pytest.mark.parametrize("suffix", ["html", "md", "xml", "csv", "json"])
def test_any_report_replaces_a_report_but_not_the_users_own_file(cli, suffix):
    cli(*GRADE)
    cli(*SCORE, "--output", "bench.json")
    commands = [
        ("report", "test_results.json", "--output"),
        ("report", "bench.json", "--output"),
        ("compare", "test_results.json", "test_results.json", "--report"),
    ]
    for command in [*commands, commands[0]]:
        assert cli(*command, f"report.{suffix}").code == 0
    own = {"html": "<!doctype html><title>Mine</title>", "md": "## Notes\n\nRun it.", "json": "[1]"}
    Path(f"own.{suffix}").write_text(own.get(suffix, "job_id,label\n1,vulnerable\n"))
    for command in [*commands, (*GRADE, "--report")]:
        assert "something other than a report" in refused(cli, *command, f"own.{suffix}")


@pytest.mark.parametrize(
    "own",
    [
        '{"bomFormat": "CycloneDX", "components": [], "vulnerabilities": []}',
        '{"document": {"category": "csaf_security_advisory"}, "vulnerabilities": []}',
    ],
)
def test_vex_replaces_vex_but_no_sbom_or_advisory(cli, own):
    cli(*GRADE)
    vex = ("vex", "--author", "Example", "--output")
    for name in ("csaf", "cyclonedx", "openvex", "csaf"):
        assert cli(*vex, "vex.json", "--format", name).code == 0
    Path("own.json").write_text(own)
    assert "something other than a VEX document" in refused(cli, *vex, "own.json")


def test_the_state_folder_is_safe_even_before_it_exists(cli):
    for _ in range(2):
        assert "state folder" in refused(cli, *GRADE, "--output", ".secjudge/store.sqlite")
        assert cli(*GRADE, "--output", ".secjudge/results.json").code == 0
    assert cli("runs").out.count("complete") == 2


def test_an_input_is_known_inside_its_folder_and_through_links(cli):
    cli("parse", "--jobs-file", "in", "--output", "parsed.json")
    Path("soft.json").symlink_to("parsed.json")
    Path("hard.json").hardlink_to("parsed.json")
    for source in (".", "soft.json", "hard.json"):
        message = refused(cli, "parse", "--jobs-file", source, "--output", "parsed.json")
        assert "both an input and an output" in message


def test_results_can_be_written_again_beside_the_jobs(cli):
    for _ in range(2):
        assert cli(*GRADE, "--output", "in/results.json").code == 0


def test_empty_resaved_and_cut_off_results_are_replaced_and_stay_private(cli):
    cli(*GRADE)
    results = Path("test_results.json")
    text = results.read_text()
    results.chmod(0o600)
    for saved in (b"", text.encode("utf-16"), text[: text.index('"findings"')].encode()):
        results.write_bytes(saved)
        assert cli(*GRADE).json()
    assert cli(*GRADE, "--output-format", "api").code == cli(*GRADE).code == 0
    assert stat.S_IMODE(results.stat().st_mode) == 0o600


@pytest.mark.parametrize("name", ["x" * 300, "loop", "/"])
def test_an_impossible_name_is_a_plain_error(cli, name):
    Path("loop").symlink_to("loop")
    assert cli(*GRADE, "--output", name).code == 2
