"""Advisories, SBOMs, scans and products files, as evidence for or against a verdict."""

import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import shared
from support.witness import (
    CVE,
    REPOSITORY,
    component,
    cyclonedx,
    decide,
    go_record,
    job,
    record,
    ruling,
    run,
    stream,
    write,
)

import secjudge

STENCIL = record("Stencil", "PyPI")
FIXED, AFFECTED = "pkg:pypi/stencil@1.5.0", "pkg:pypi/stencil@1.4.9"


def absent(cli, sbom, advisories=STENCIL):
    return ruling(decide(cli, "false_positive", advisories=advisories, sbom=sbom))


def test_a_fixed_version_decides_a_job_with_no_trace(cli):
    sbom = cyclonedx(component(FIXED, "/uv.lock"))
    decision = decide(cli, "false_positive", advisories=STENCIL, sbom=sbom)
    [evidence] = decision["evidence"]
    assert (decision["basis"], evidence["origin"], evidence["quote"]) == ("proved", "sbom", FIXED)
    assert "uv.lock" in evidence["shows"]
    assert ruling(decide(cli, "vulnerable", advisories=STENCIL, sbom=sbom)) == "contradicted"
    assert absent(cli, cyclonedx(AFFECTED)) == "contradicted"


def test_the_record_outranks_the_agents_account(cli):
    told = {"packages": ["stencil"], "affected_versions": {"stencil": ["< 1.0"]}}
    one = job("false_positive", advisory=told, language="python")
    assert ruling(decide(cli, one, sbom=cyclonedx(AFFECTED))) == "proved"
    assert ruling(decide(cli, one, sbom=cyclonedx(AFFECTED), advisories=STENCIL)) == "contradicted"


@given(
    st.lists(st.integers(1, 30), min_size=2, max_size=6, unique=True),
    st.integers(1, 31),
    st.randoms(),
)
def test_events_in_any_order_give_the_ranges_that_osv_defines(points, minor, random):
    kinds = ("introduced", "fixed")
    events = [{kinds[place % 2]: f"1.{each}"} for place, each in enumerate(sorted(points))]
    random.shuffle(events)
    result = secjudge.grade(
        write("jobs.json", [job("false_positive")]),
        judge="rules",
        advisories=write("osv.json", record("stencil", "PyPI", *events)),
        sbom=write("sbom.json", cyclonedx(f"pkg:pypi/stencil@1.{minor}")),
    )
    is_affected = sum(each <= minor for each in points) % 2
    expected = "contradicted" if is_affected else "proved"
    assert ruling(result.subjects[0].details["decision"]) == expected


@pytest.mark.parametrize(
    ("affected", "expected"),
    [
        (
            {"ranges": [{"events": [{"introduced": "0"}, {"last_affected": "1.5.0"}]}]},
            "contradicted",
        ),
        ({"versions": ["1.5.0"]}, "contradicted"),
        ({"ranges": [], "versions": ["1.4.0"]}, "proved"),
        ({"ranges": [{"type": "GIT", "events": []}], "versions": ["1.4.0"]}, "unverifiable"),
        ({"ranges": [{"events": [{"introduced": "0"}, {"fixed": 1.1}]}]}, "unverifiable"),
        ({"ranges": []}, "unverifiable"),
    ],
)
def test_each_way_to_say_what_is_affected(cli, affected, expected):
    advisory = STENCIL | {"affected": [STENCIL["affected"][0] | affected]}
    assert absent(cli, cyclonedx(FIXED), advisory) == expected


def test_a_folder_is_a_database_of_json_and_yaml(cli):
    write("db/2031/PYSEC-1.yaml", yaml.safe_dump(STENCIL))
    write(
        "db/other.json", record("stencil", "PyPI", {"introduced": "0"}, aliases=[], related=[CVE])
    )
    write("db/index/vulns.json", [{"id": "OSV-2031-1", "aliases": [CVE], "modified": "2031"}])
    outcome = run(cli, job("false_positive"), advisories="db", sbom=cyclonedx(FIXED))
    assert ruling(outcome.json()[0]["decision"]) == "proved"
    assert "vulns.json" in outcome.err
    outcome = run(cli, job("false_positive", cve_id="CVE-2031-9"), advisories="db")
    assert "no record of: CVE-2031-9" in outcome.err
    write("db/cut.json", json.dumps(STENCIL)[:-9])
    outcome = run(cli, job("false_positive"), advisories="db")
    assert outcome.code == 2 and "cut.json is cut off" in outcome.err


def test_a_withdrawal_counts_only_when_no_record_stands(cli):
    withdrawn = STENCIL | {"id": "GHSA-aaaa-bbbb-cccc", "withdrawn": "2031-02-03T00:00:00Z"}
    decision = decide(cli, "false_positive", advisories=withdrawn)
    assert (ruling(decision), decision["evidence"][0]["origin"]) == ("proved", "advisory")
    for records in ([withdrawn, STENCIL], withdrawn | {"summary": "Duplicate Advisory: stencil"}):
        assert ruling(decide(cli, "false_positive", advisories=records)) == "unverifiable"


@pytest.mark.parametrize(
    ("other", "is_proved"),
    [
        (component(AFFECTED, "/test/tools/uv.lock"), True),
        (component(AFFECTED, "/pkg/testdata/requirements.txt"), True),
        (component(AFFECTED, "/requirements-dev.txt"), True),
        (component(AFFECTED, scope="excluded"), True),
        (component("pkg:npm/stencil@1.0.0"), True),
        (component(AFFECTED, "/tools/uv.lock"), False),
        (component(AFFECTED, scope="optional"), False),
        (component("pkg:pypi/stencil"), False),
        (component("pkg:pypi/stencil-ng@1.0"), False),
        (component("pkg:rpm/acme/python3-stencil@1.0-1"), False),
        (component("pkg:pypi/shop@1", components=[component(AFFECTED)]), False),
    ],
)
def test_only_a_copy_that_may_ship_spoils_a_fixed_one(cli, other, is_proved):
    assert (absent(cli, cyclonedx(FIXED, other)) == "proved") == is_proved


def test_only_a_complete_sbom_shows_an_absence(cli):
    other, partial = "pkg:pypi/flask@3.0", [{"aggregate": "incomplete"}]
    assert absent(cli, cyclonedx(other, of="container")) == "proved"
    assert absent(cli, cyclonedx(other, compositions=[{"aggregate": "complete"}])) == "proved"
    for sbom in (
        cyclonedx(other),
        cyclonedx(of="container"),
        cyclonedx("pkg:npm/left-pad@1.0.0", of="container"),
        cyclonedx(other, of="container", compositions=partial),
    ):
        assert absent(cli, sbom) == "unverifiable"


def test_a_distributions_package_is_matched_by_its_source_and_its_release(cli):
    advisory = record("openssl", "Debian:12", {"introduced": "0"}, {"fixed": "3.0.9-1"})

    def image(purl):
        return absent(cli, cyclonedx(f"pkg:deb/{purl}", of="container"), advisory)

    assert image("debian/libssl3@3.0.11-1?distro=debian-12.4&upstream=openssl") == "proved"
    assert image("debian/libopenssl3@3.0.11-1?distro=debian-12&upstream=openssl") == "proved"
    assert image("debian/libssl3@3.0.8-1?distro=debian-12&upstream=openssl") == "contradicted"
    assert image("debian/libssl3@3.1.0-1?distro=debian-13&upstream=openssl") == "unverifiable"
    assert image("ubuntu/libssl3@3.0.11-1?upstream=openssl") == "unverifiable"
    assert image("debian/libssl3@3.0.8-1?distro=debian-12") == "unverifiable"


def test_a_go_module_below_the_vulnerable_one_is_another_module(cli):
    advisory = go_record("Decode")
    assert (
        absent(cli, cyclonedx("pkg:golang/example.org/go-codec@v9.0.0#api"), advisory) != "proved"
    )
    assert absent(cli, cyclonedx("pkg:golang/example.org/go-codec@v1.5.0"), advisory) == "proved"


@pytest.mark.parametrize("relation", ["DEV_DEPENDENCY_OF", "DEPENDENCY_OF"])
def test_spdx(cli, relation):
    packages = [
        {"name": "stencil", "SPDXID": each, "versionInfo": "NOASSERTION"}
        | {"externalRefs": [{"referenceType": "purl", "referenceLocator": each}]}
        for each in (FIXED, AFFECTED)
    ]
    link = {"spdxElementId": AFFECTED, "relationshipType": relation, "relatedSpdxElement": "shop"}
    sbom = {"spdxVersion": "SPDX-2.3", "packages": packages, "relationships": [link]}
    assert absent(cli, sbom) == ("contradicted" if relation == "DEPENDENCY_OF" else "proved")


@pytest.mark.parametrize(
    ("version", "place", "is_contradicted"),
    [
        ("go1.21.13", "/usr/bin/shop", True),
        ("go1.24rc1", "/usr/bin/shop", False),
        ("1.24.0-rc.1", "/usr/bin/shop", False),
        ("go1.24rc2", "/usr/bin/shop", True),
        ("go1.21", "/go.mod", False),
    ],
)
def test_the_go_release_is_a_package(cli, version, place, is_contradicted):
    advisory = record("stdlib", "Go", {"introduced": "1.24.0-0"}, {"fixed": "1.24.0-rc.2"})
    sbom = cyclonedx(component("pkg:golang/stdlib", place, version=version))
    decision = decide(cli, "vulnerable", advisories=advisory, sbom=sbom)
    assert (ruling(decision) == "contradicted") == is_contradicted


@pytest.mark.parametrize("version", ["go1.21.13", "go1.24rc1"])
def test_the_real_job_on_a_release_candidates_flaw(cli, real, version):
    sbom = write("sbom.json", cyclonedx(f"pkg:golang/stdlib@{version}", of="container"))
    flags = ("--advisories", shared("triage") / "advisories", "--sbom", sbom)
    outcome = cli("grade", *real, "--job-id", "00a22046-fec1-47c9-9067-9846793f8ffb", *flags)
    assert (outcome.json()[0]["decision"]["cause"] == "contradicted") == (version == "go1.21.13")


@pytest.mark.parametrize(
    ("scan", "proved"),
    [
        ((3,), {"vulnerable"}),
        ((3, "symbol", "source", "main_test.go"), set()),
        ((3, "symbol", "binary"), set()),
        ((2,), {"code_not_reachable"}),
        ((2, "package"), set()),
        ((1,), {"code_not_reachable", "code_not_present"}),
        ((1, "module"), set()),
        ((0,), set()),
    ],
)
def test_a_scan_proves_only_as_deep_as_it_looked(cli, scan, proved):
    labels = ("vulnerable", "code_not_reachable", "code_not_present")
    assert {x for x in labels if decide(cli, x, scan=stream(*scan))["basis"]} == proved


def test_a_scan_contradicts_and_says_where(cli):
    decision = decide(cli, "code_not_reachable", scan=stream(3))
    place = [decision["evidence"][0][key] for key in ("origin", "path", "line")]
    assert (ruling(decision), place) == ("contradicted", ["scan", "main.go", 14])
    newer = go_record("Decode", "Skip")
    assert not decide(cli, "code_not_reachable", scan=stream(2), advisories=newer)["basis"]
    assert not decide(cli, job("code_not_reachable", cve_id="CVE-2031-9"), scan=stream(1))["basis"]


@pytest.mark.parametrize(
    ("file", "cve", "label", "expected"),
    [
        ("source_call", "GO-2021-0265", "vulnerable", "proved"),
        ("source_call", "GO-2021-0113", "code_not_reachable", "proved"),
        ("source_call", "CVE-2020-14040", "code_not_present", "proved"),
        ("binary_call", "GO-2021-0054", "code_not_reachable", "contradicted"),
        ("source_package", "GO-2021-0113", "code_not_reachable", "unverifiable"),
        ("source_module", "GO-2021-0113", "code_not_present", "unverifiable"),
    ],
)
def test_real_govulncheck_output(cli, file, cve, label, expected):
    scan = shared("govulncheck") / f"{file}.json"
    assert ruling(decide(cli, job(label, cve_id=cve), scan=scan)) == expected


@pytest.mark.parametrize("flag", ["advisories", "sbom", "scan", "products"])
@pytest.mark.parametrize(
    "text", ["", "{}", "[]", "[1]", "<bom/>", '{"id": 1, "packages": []}', '{"a']
)
def test_a_wrong_file_is_refused_before_any_job_is_graded(cli, flag, text):
    outcome = run(cli, job("false_positive"), **{flag: write("wrong.json", text)})
    assert outcome.code == 2 and "wrong.json" in outcome.err
    assert not Path("test_results.json").exists()


@pytest.mark.parametrize("form", ["json", "csv"])
def test_products_give_each_job_its_own_evidence_and_name_the_rest(cli, form):
    old, new = "a" * 40, "b" * 40
    write("list/old.json", cyclonedx(AFFECTED))
    write("list/new.json", cyclonedx(FIXED))
    rows = [
        (f"{REPOSITORY}.git", old[:8], "old.json", ""),
        (REPOSITORY, new, "new.json", "pkg:oci/shop@2"),
        ("https://example.com/acme/idle", "", "new.json", ""),
    ]
    keys = ("Repository", "ref", "SBOM", "purl")
    table = "Our products\n" + "\r\n".join(map(";".join, [keys, *rows]))
    listed = [dict(zip(keys, row, strict=True)) for row in rows]
    products = write(f"list/products.{form}", table if form == "csv" else listed)
    jobs = [job("false_positive", job_id=ref[0], ref=ref) for ref in (old, new, "c" * 40)]
    outcome = run(cli, jobs, advisories=STENCIL, products=products)
    results = outcome.json()
    assert [ruling(x["decision"]) for x in results] == ["contradicted", "proved", "unverifiable"]
    assert [x["product_purl"] for x in results] == [None, "pkg:oci/shop@2", None]
    said = " ".join(outcome.err.split())
    assert "no job: https://example.com/acme/idle" in said and f"c ({REPOSITORY}@ccc" in said


@pytest.mark.parametrize("other", [{"repository": "https://example.com/acme/till"}, {"ref": "v2"}])
def test_one_products_sbom_is_never_used_for_two(cli, other):
    jobs = [job("false_positive", ref="v1"), job("false_positive", job_id="2", ref="v1") | other]
    outcome = run(cli, jobs, advisories=STENCIL, sbom=cyclonedx(FIXED))
    assert outcome.code == 2 and "--products" in outcome.err


def test_flags_that_contradict_each_other_are_refused(cli):
    one, sbom = job("false_positive"), cyclonedx(FIXED)
    assert "Move those" in run(cli, one, sbom=sbom, products=[{"ref": "v1"}]).err
    assert "not a package URL" in run(cli, one, purl="shop").err
    assert "Did you mean ref?" in run(cli, one, products=[{"commit": "v1"}]).err
    assert run(cli, one, products=[{"repository": REPOSITORY, "remarks": "Ours"}]).code == 0
    assert "Did you mean sbom?" in run(cli, one, products=[{"ref": "v1", "sbon": "x"}]).err


def test_a_statement_is_checked_against_a_later_release(cli):
    statement = {
        "vulnerability": {"name": CVE},
        "products": [{"@id": "pkg:pypi/shop@1"}],
        "status": "not_affected",
        "justification": "vulnerable_code_not_present",
    }
    vex = {"@context": "https://openvex.dev/ns/v0.2.0", "statements": [statement]}
    inputs = {"advisories": STENCIL, "sbom": cyclonedx(AFFECTED)}
    assert ruling(decide(cli, vex, **inputs, purl="pkg:pypi/shop@2")) == "contradicted"
    assert ruling(decide(cli, vex, **inputs, purl="pkg:pypi/till@1")) == "unverifiable"


def test_the_witness_goes_to_a_cluster(cli, cluster):
    inputs = {"advisories": STENCIL, "sbom": cyclonedx(FIXED), "scheduler": cluster[0]}
    assert ruling(decide(cli, "false_positive", **inputs)) == "proved"


def test_a_file_that_changed_between_two_runs_is_read_again(cli):
    assert [absent(cli, cyclonedx(x)) for x in (FIXED, AFFECTED)] == ["proved", "contradicted"]
