"""Real scanners obey the documents, and each format's own validator accepts them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from support import ROOT, shared

from secjudge.cve.labels import MEANINGS

FORMATS = ("openvex", "csaf", "cyclonedx")
CVE, MODULE, DIGEST = "CVE-2099-1002", "example.com/tarlite", "ab" * 32
PACKAGE = f"pkg:golang/{MODULE}@v1.7.0"
IMAGE = f"registry.example/demo/backup-agent@sha256:{DIGEST}"
STATUSES = {"TRUE": "affected", "FALSE": "not_affected", "UNKNOWN": "under_investigation"}


def program(name):
    found = shutil.which(ROOT / ".cache" / "scanners" / "bin" / name) or shutil.which(name)
    return found or pytest.skip(f"needs {name} on PATH or in .cache/scanners/bin")


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def known_as():
    """The flaw's id in the scanner's database."""
    return CVE


@pytest.fixture
def grype(tmp_path, known_as):
    """Scans an SBOM with one flawed package, and says whether vex.json hid the match."""
    command = program("grype")
    environment = os.environ | {
        "GRYPE_DB_CACHE_DIR": str(tmp_path / "db"),
        "GRYPE_DB_AUTO_UPDATE": "false",
        "GRYPE_DB_VALIDATE_AGE": "false",
        "GRYPE_CHECK_FOR_APP_UPDATE": "false",
    }
    output_of(
        sys.executable,
        shared("../tools/grype_db.py"),
        "vulnerability.db",
        known_as,
        MODULE,
        "1.8.0",
    )
    output_of(command, "db", "import", "vulnerability.db", env=environment)

    def hides(image=IMAGE):
        package = {"id": "1", "name": MODULE, "version": "v1.7.0", "type": "go-module"}
        source = {"type": "directory", "metadata": {"path": "."}}
        if image:
            source = {"type": "image", "metadata": {"userInput": image, "repoDigests": [image]}}
        sbom = {
            "artifacts": [package | {"language": "go", "purl": PACKAGE}],
            "source": source | {"id": "2", "name": "backup-agent", "version": "1.0"},
            "schema": {"version": "16.0.0", "url": "anchore/syft"},
        }
        Path("sbom.json").write_text(json.dumps(sbom))
        scan = (command, "sbom:sbom.json", "--vex", "vex.json", "--output", "json")
        found = json.loads(output_of(*scan, env=environment))
        ignored = found.get("ignoredMatches", [])
        assert len(found["matches"] + ignored) == 1
        return bool(ignored)

    return hides


@pytest.fixture
def graded(cli, publish):
    def grade_and_publish(job, *flags, inputs=()):
        Path("job.json").write_text(json.dumps(job | {"image": IMAGE, "purl": None}))
        (result,) = cli("grade", "--jobs-file", "job.json", "--judge", "rules", *inputs).json()
        publish(*flags, run="latest")
        return result["decision"]

    return grade_and_publish


def test_grype_hides_what_is_proved_in_that_image_only(grype, graded, demo):
    assert graded(demo["demo-2"])["basis"] == "proved"
    assert grype()
    assert not grype(IMAGE.replace(DIGEST, "cd" * 32))
    graded(demo["demo-2"], "--format", "csaf")
    assert not grype(IMAGE.replace(DIGEST, "cd" * 32))


def test_grype_shows_what_is_held_until_its_case_is_reviewed(grype, graded, demo, review):
    job = demo["demo-2"]
    job["questions"][0]["tool_calls"][-1]["output"] = "[false, []]"
    assert graded(job)["status"] == "hold"
    assert not grype()
    review("demo-2", run="latest")
    assert graded(job | {"job_id": "next-week"})["status"] == "hold"
    assert grype()


@pytest.mark.parametrize("form", ["openvex", "csaf"])
def test_grype_hides_a_match_in_a_source_tree_by_the_packages_purl(grype, graded, demo, form):
    graded(demo["demo-2"], "--purl", PACKAGE, "--format", form)
    assert grype(image=None)


@pytest.mark.parametrize("known_as", ["GHSA-2222-3333-4444"])
def test_grype_knows_the_flaw_by_an_alias_from_its_advisory(
    grype, graded, demo, review, publish, known_as
):
    affected = [{"package": {"ecosystem": "Go", "name": MODULE}}]
    record = {"id": known_as, "aliases": [CVE], "modified": "2026-01-01T00:00:00Z"}
    Path("osv.json").write_text(json.dumps(record | {"affected": affected}))
    graded(demo["demo-2"], inputs=("--advisories", "osv.json"))
    review("demo-2", run="latest")
    publish(run="latest")
    assert grype()


def check_openvex(path):
    schema = json.loads(shared("vex/schemas/openvex.json").read_text())
    jsonschema.validate(
        json.loads(path.read_text()), schema, format_checker=jsonschema.FormatChecker()
    )
    merged = json.loads(output_of(program("vexctl"), "merge", path))
    assert len(merged["statements"]) == len(json.loads(path.read_text())["statements"])


def check_csaf(path):
    library = ROOT / ".cache/csaf/node_modules/@secvisogram/csaf-validator-lib"
    if not library.exists():
        pytest.skip("needs @secvisogram/csaf-validator-lib in .cache/csaf: see .ci/run")
    script = Path(__file__).with_name("validate_csaf.mjs")
    assert json.loads(output_of(program("node"), script, library, path)) == []


def check_cyclonedx(path):
    from cyclonedx.schema import SchemaVersion
    from cyclonedx.validation.json import JsonStrictValidator

    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(path.read_text()) is None


@pytest.fixture
def checked(cli, publish):
    """Writes each format, validates it and reads it back. Returns OpenVEX's statements."""

    def check(run):
        statements = publish(run=run)["statements"]
        wanted = [
            (each["vulnerability"]["name"], each["products"][0]["@id"], each["status"])
            for each in statements
        ]
        for form, validate in zip(
            FORMATS, (check_openvex, check_csaf, check_cyclonedx), strict=True
        ):
            publish("--format", form, run=run)
            validate(Path("vex.json"))
            outcome = cli("grade", "--jobs-file", "vex.json", "--output", "read.json")
            assert outcome.code == 0, outcome.err
            assert sorted(wanted) == sorted(
                (each["cve_id"], each["analysis"]["purl"], STATUSES[each["verdict"]["status"]])
                for each in outcome.json("read.json")
            )
        return statements

    return check


def test_every_label_and_kind_of_id_is_valid_and_is_read_back(run, result, review, checked):
    packages = [PACKAGE, "pkg:npm/%40scope/name@1.0.0", "pkg:maven/org.example/core"]
    results = [
        result(label, "unproven", label, ref=f"v{n}", packages=packages[: n % 4], synthetic=n == 1)
        for n, label in enumerate(MEANINGS)
    ]
    run(*results, result("ghsa", "proved", cve="GHSA-2222-3333-4444", image="r.example/a:1"))
    for label in MEANINGS:
        review(label, label)
    assert len(checked("run.json")) == len(MEANINGS) + 1


@pytest.mark.parametrize(
    ("flags", "jobs", "cases"),
    [
        ({"--jobs-file": "exploitiq/jobs.json", "--traces-file": "exploitiq/traces"}, 14, 13),
        (
            {
                "--jobs-file": "triage/runs",
                "--products": "triage/products.json",
                "--advisories": "triage/advisories",
            },
            36,
            19,
        ),
    ],
)
def test_real_runs_are_valid_and_publish_only_proofs(cli, checked, flags, jobs, cases):
    given = [word for flag, name in flags.items() for word in (flag, shared(name))]
    results = cli("grade", *given, "--judge", "rules").json()
    statements = checked("test_results.json")
    assert (len(results), len(statements)) == (jobs, cases)
    proved = {
        (each["cve_id"], STATUSES[each["verdict"]["status"]])
        for each in results
        if each["decision"]["basis"] == "proved"
    }
    stated = {(each["vulnerability"]["name"], each["status"]) for each in statements}
    decided = {each for each in stated if each[1] != "under_investigation"}
    assert decided and decided <= proved
