import json
import shlex
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
from support import start

import secjudge

REVIEWS = Path("secjudge-reviews.jsonl")
OPEN, CLEAR, AFFECTED = ["under_investigation"], ["not_affected"], ["affected"]
CALL = "tarlite.ExtractAll(upload, dir)"
UUID = "00185307-27f5-4132-ac02-2e3f0ab22a03"


def test_the_queue_has_all_that_is_not_published_with_not_affected_first(cli, run, result):
    kinds = [
        ("judged", "code_not_present"),
        ("proved", "vulnerable"),
        ("unproven", "vulnerable"),
        ("uncertain", "uncertain"),
        ("unverifiable", "requires_configuration"),
        ("old", "code_not_present"),
        ("contradicted", "code_not_reachable"),
    ]
    run(
        *(
            result(kind, kind, label, cve=f"CVE-2099-200{n}")
            for n, (kind, label) in enumerate(kinds)
        )
    )
    waiting = [each["job_id"] for each in secjudge.review_queue("run.json")]
    assert waiting == ["contradicted", "unverifiable", "uncertain", "unproven", "judged", "old"]
    assert cli("review", "run.json").out.startswith("6 of 7 verdicts")


@pytest.mark.parametrize("job_id", [UUID, "-a job; $(touch x) 'quoted'"])
def test_an_entry_shows_its_evidence_and_a_command_that_works(cli, run, result, statuses, job_id):
    run(result(job_id, "contradicted", against=[f"{CALL}\nsecjudge review x"], grounds=["no path"]))
    shown = cli("review", "run.json").out
    for part in ("Contradicted: The reason", "Against, cmd/main.go:7", CALL, "For, ", "Trace Ext"):
        assert part in shown
    (command,) = (line for line in shown.splitlines() if line.strip().startswith("secjudge"))
    assert UUID not in command
    words = shlex.split(command)[1:]
    assert "is not a label" in cli(*words).err
    filled = {"LABEL": "Code not reachable", "TEXT": "-tags test builds it.", "NAME": "tester"}
    assert cli(*(filled.get(word, word) for word in words)).code == 0
    assert statuses() == CLEAR
    assert "Nothing waits" in cli("review", "run.json").out
    assert CALL not in REVIEWS.read_text()


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({}, None),
        ({"component": "git@github.com:Example/shop.git"}, None),
        ({"against": [f"  {CALL} "]}, None),
        ({"image": None}, None),
        ({"standing": "proved", "label": "vulnerable", "against": [], "grounds": [CALL]}, None),
        ({"standing": "unproven", "against": ["a search that failed"]}, None),
        ({"standing": "contradicted", "label": "vulnerable", "against": ["fixed"]}, None),
        ({"ref": "f" * 40}, "the product changed"),
        ({"image": "registry.example/shop:2"}, "shop:1 to registry.example/shop:2"),
        ({"against": [CALL, "tarlite.ExtractAll(other)"]}, "counter-evidence"),
        ({"standing": "proved", "label": "vulnerable", "grounds": ["a path"]}, "counter-evidence"),
        ({"standing": "unverifiable", "label": "vulnerable", "grounds": ["a path"]}, "counter-ev"),
    ],
)
def test_a_review_holds_in_a_later_run_until_something_changes(
    cli, run, result, review, statuses, change, why
):
    first = {"standing": "contradicted", "against": [CALL], "image": "registry.example/shop:1"}
    run(result("monday", **first))
    review("monday")
    run(result("friday", **first | change))
    assert statuses() == (OPEN if why else CLEAR)
    if why:
        shown = cli("review", "run.json").out
        assert "stale" in shown and why in shown and "Only tests call it." in shown
        review("friday")
        assert statuses() == CLEAR


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"cve": "CVE-2099-9999"}),
        ({}, {"component": "https://github.com/example/other"}),
        ({"ref": "main", "version": "1"}, {"ref": "main", "version": "2"}),
        ({"purl": "pkg:oci/shop@sha256%3Aaa"}, {"purl": "pkg:oci/shop@sha256%3Abb"}),
        ({"component": "", "ref": None}, {"component": "", "ref": None}),
    ],
)
def test_a_review_is_of_no_other_case(run, result, review, before, after):
    run(result("one", "unproven", **before))
    review("one")
    assert secjudge.review_queue("run.json") == []
    run(result("two", "unproven", **after))
    assert len(secjudge.review_queue("run.json")) == 1


def test_counter_evidence_from_another_job_of_the_case_counts(run, result, review, statuses):
    run(result("one", "unproven"))
    review("one")
    run(result("two", "unproven"), result("three", "contradicted", against=[CALL]))
    assert statuses() == OPEN
    assert all(each["stale"] for each in secjudge.review_queue("run.json"))


@pytest.mark.parametrize("label", ["uncertain", "requires_configuration"])
@pytest.mark.parametrize(
    ("reviewed", "holds"), [("code_not_reachable", False), ("requires_environment", True)]
)
def test_a_path_counts_whatever_the_agent_made_of_it(cli, demo, review, label, reviewed, holds):
    job = demo["demo-1"] | {"verdict": {"label": label}}
    Path("before.json").write_text(json.dumps(job | {"questions": []}))
    Path("after.json").write_text(json.dumps(job))
    cli("grade", "--jobs-file", "before.json")
    review("demo-1", reviewed, run="latest")
    (result,) = cli("grade", "--jobs-file", "after.json").json()
    assert bool(result["review"]) == holds
    assert ("stale" in cli("review").out) != holds


def test_a_quote_that_turns_against_the_review_is_new(run, result, review, statuses):
    run(result("one", "unproven", grounds=["tarlite v1.7.0"]))
    review("one")
    run(result("two", "contradicted", against=["tarlite v1.7.0"]))
    assert statuses() == OPEN


def test_evidence_that_a_reviewer_saw_on_another_night_is_not_new(run, result, review, statuses):
    for quote in ("first call", "second call"):
        run(result(quote, "contradicted", against=[quote]))
        review(quote)
    run(result("third", "contradicted", against=["first call"]))
    assert statuses() == CLEAR


def test_the_latest_review_wins_in_any_order_of_lines(run, result, review, statuses):
    run(result("one", "proved"))
    review("one", "code_not_present")
    review("one", "vulnerable")
    assert statuses() == AFFECTED
    REVIEWS.write_text("".join(reversed(REVIEWS.read_text().splitlines(keepends=True))))
    assert statuses() == AFFECTED
    review("one", "uncertain")
    assert statuses() == OPEN


def test_an_expired_review_is_stale_and_revives_no_earlier_one(cli, run, result, review, statuses):
    run(result("one", "unproven"))
    review("one", "code_not_present", "--expires", datetime.now(UTC).date())
    assert statuses() == CLEAR
    assert "stale already" in review("one", "code_not_present", "--expires", "2020-01-31").err
    assert statuses() == OPEN
    assert "it expired on 2020-01-31" in cli("review", "run.json").out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--job one", "needs --label, --reason, --reviewer"),
        ("--job on --label vulnerable --reason r --reviewer n", "has no job 'on'"),
        ("--job one --label vulnerable --reason r --reviewer n", "several CVEs"),
        ("--job one --cve CVE-2099-3 --label vulnerable --reason r --reviewer n", "is not about"),
        ("--job 00185307 --label vulnerable --reason r --reviewer n", "Give the whole id"),
        ("--job two --label safe --reason r --reviewer n", "'safe' is not a label"),
        ("--job two --label vulnerable --reason ' ' --reviewer n", "has no reason"),
        ("--job two --label vulnerable --reason r --reviewer NAME", "has no reviewer"),
        ("--job two --label vulnerable --reason r --reviewer n --expires soon", "is not a date"),
        ("--job two --sheet s.csv", "do not go together"),
        ("--sheet run.json", "both an input and an output"),
    ],
)
def test_a_bad_review_is_refused_and_nothing_is_recorded(cli, run, result, flags, message):
    ids = ("one", "one", "two", UUID, UUID[:-1] + "f")
    cves = (0, 1, 2, 3, 3)
    run(
        *(
            result(job, "unproven", cve=f"CVE-2099-100{cve}", ref=job)
            for job, cve in zip(ids, cves, strict=True)
        )
    )
    outcome = cli("review", "run.json", *shlex.split(flags))
    assert (outcome.code, REVIEWS.exists()) == (2, False)
    assert message in outcome.err


def test_the_file_is_a_setting_and_keeps_no_secret(cli, run, result):
    Path("secjudge.toml").write_text('reviews = "security/reviews.jsonl"')
    run(result("one", "unproven"))
    token = "ghp_" + "a1B2" * 9
    made = secjudge.review(
        "run.json", job="one", label="vulnerable", reason=f"See {token}", reviewer="tester"
    )
    assert (made["label"], made["expires"]) == ("vulnerable", None)
    text = Path("security/reviews.jsonl").read_text()
    assert json.loads(text)["schema_version"] == 1 and token not in text


def test_a_line_cut_at_any_byte_loses_no_other_review(run, result, review, statuses):
    run(result("one", "unproven"))
    secjudge.review(
        "run.json", job="one", label="vulnerable", reason='"é" \\ 😀', reviewer="tester"
    )
    line = REVIEWS.read_bytes()
    loaded = secjudge.load_run("run.json")
    for cut in range(len(line)):
        REVIEWS.write_bytes(line + line[:cut])
        assert secjudge.review_queue(loaded) == []
    REVIEWS.write_bytes(line[:50])
    review("one")
    assert REVIEWS.read_bytes().startswith(line[:50] + b"\n")
    assert statuses() == CLEAR


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"schema_version":1', '"schema_version":2', "upgrade"),
        ('"vulnerable"', '"vulnerabel"', "Did you mean vulnerable"),
        ('"vulnerable"', "vulnerable", "is not a review"),
        ('"expires"', '"expire"', "unknown field"),
    ],
)
def test_a_damaged_review_never_gives_way_to_an_older_one(
    cli, run, result, review, old, new, message
):
    run(result("one", "unproven"))
    review("one")
    review("one", "vulnerable")
    first, second = REVIEWS.read_text().splitlines()
    REVIEWS.write_text(f"{first}\n{second.replace(old, new)}\n")
    outcome = cli("vex", "run.json", "--author", "Example", "--output", "vex.json")
    assert (outcome.code, Path("vex.json").exists()) == (2, False)
    assert "line 2" in outcome.err and message in outcome.err


def test_writers_at_once_lose_nothing(run, result, statuses):
    run(*(result(f"job-{n}", "unproven", cve=f"CVE-2099-100{n}") for n in range(3)))
    flags = ("--label", "vulnerable", "--reason", "long " * 20_000, "--reviewer", "tester")
    writers = [start("review", "run.json", "--job", f"job-{n}", *flags) for n in range(3)]
    assert [writer.communicate() and writer.returncode for writer in writers] == [0, 0, 0]
    assert statuses() == AFFECTED * 3


def test_reviews_on_two_branches_merge_in_git(run, result, review, statuses):
    def git(*words):
        who = ("-c", "user.name=tester", "-c", "user.email=tester@example.com")
        subprocess.run(["git", *who, *words], check=True, capture_output=True)

    def commit_review(job):
        review(job)
        git("add", REVIEWS, ".gitattributes")
        git("commit", "-m", job)

    run(*(result(f"job-{n}", "unproven", cve=f"CVE-2099-100{n}") for n in range(3)))
    git("init", "-b", "main")
    commit_review("job-0")
    git("switch", "-c", "other")
    commit_review("job-1")
    git("switch", "main")
    commit_review("job-2")
    git("merge", "--no-edit", "other")
    assert statuses() == CLEAR * 3
    assert Path(".gitattributes").read_text() == "/secjudge-reviews.jsonl merge=union\n"
