"""VEX documents as the input of `grade`."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import shared

from secjudge.core.errors import InputError
from secjudge.cve.inputs import vex

CVE, SHOP, LIBRARY = "CVE-2099-1002", "pkg:generic/shop@1", "pkg:pypi/quickconf@2.0"
SPRING = "pkg:maven/org.springframework.boot/spring-boot@2.6.0"
GO = "pkg:golang/github.com/aquasecurity/go-"


def openvex(*statements):
    said = {"vulnerability": {"name": CVE}, "products": [{"@id": SHOP}], "status": "affected"}
    head = {"@context": "https://openvex.dev/ns/v0.2.0", "timestamp": "2026-01-02T00:00:00Z"}
    return head | {"statements": [said | each for each in statements]}


def cyclonedx(**keys):
    analysis = {"state": "not_affected", "justification": "requires_environment"}
    assessed = {"id": CVE, "analysis": analysis, "affects": [{"ref": "a"}]}
    return {"bomFormat": "CycloneDX", "vulnerabilities": [assessed, {"id": "CVE-2099-1"}], **keys}


CSAF = {
    "document": {"csaf_version": "2.0"},
    "product_tree": {
        "branches": [{"branches": [{"product": {"product_id": "a", "name": "Shop 1"}}]}],
        "product_groups": [{"group_id": "all", "product_ids": ["a"]}],
    },
    "vulnerabilities": [
        {
            "cve": CVE,
            "product_status": {"known_not_affected": ["a"], "recommended": ["a"]},
            "flags": [{"label": "component_not_present", "group_ids": ["all"]}],
        }
    ],
}


@pytest.fixture
def read(cli):
    def parse(document):
        Path("vex.json").write_text(json.dumps(document))
        outcome = cli("parse", "--jobs-file", "vex.json")
        assert outcome.code == 0, outcome.err
        return [
            (
                each["purl"] or each["component"],
                each["advisory"]["packages"],
                each["verdict"]["label"],
            )
            for each in outcome.json("parsed_data_preview.json")
        ]

    return parse


@pytest.mark.parametrize(
    ("name", "product", "packages", "label"),
    [
        ("openvex", SPRING, [], "code_not_reachable"),
        ("openvex-multiple", SPRING, [], "code_not_reachable"),
        ("openvex-oci", "pkg:oci/debian", ["pkg:deb/debian/bash"], "code_not_reachable"),
        ("csaf", f"{GO}transitive@v4.0.0", [], "code_not_reachable"),
        (
            "csaf-relationships",
            f"{GO}direct1@v2.0.0",
            [f"{GO}transitive@v4.0.0"],
            "requires_configuration",
        ),
    ],
)
def test_published_samples(read, name, product, packages, label):
    document = json.loads(shared(f"vex/samples/{name}.json").read_text())
    assert read(document) == [(product, packages, label)]


def test_no_statement_is_supported_on_its_own_word(cli):
    results = cli("grade", "--jobs-file", shared("vex/samples")).json()
    assert {each["verdict"]["status"] for each in results} == {"FALSE"}
    assert {each["decision"]["status"] for each in results} == {"unverifiable"}
    assert {each["analysis"]["form"] for each in results} == {"statement"}
    assert {each["passed"] for each in results} == {None}


@pytest.mark.parametrize(
    ("document", "wanted"),
    [
        (
            openvex({}, {"status": "fixed", "timestamp": "2026-01-02T01:00:00+02:00"}),
            [(SHOP, [], "vulnerable")],
        ),
        (
            openvex(
                {"vulnerability": CVE, "products": [SHOP, "other"], "subcomponents": [LIBRARY]}
            ),
            [(SHOP, [LIBRARY], "vulnerable"), ("other", [LIBRARY], "vulnerable")],
        ),
        (openvex({"status": "not_affected", "impact_statement": "Trust us."}), [(SHOP, [], None)]),
        (CSAF, [("Shop 1", [], "code_not_present")]),
        (
            cyclonedx(
                metadata={"component": {"purl": SHOP}},
                components=[{"name": "outer", "components": [{"bom-ref": "a", "purl": LIBRARY}]}],
            ),
            [(SHOP, [LIBRARY], "requires_environment")],
        ),
    ],
)
def test_other_shapes(read, document, wanted):
    assert read(document) == wanted


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (openvex({}, {"status": "safe"}), "unknown status 'safe'"),
        (openvex({"products": []}), "statement 1 names no product"),
        (openvex({"vulnerability": {}}), "names no vulnerability"),
        (openvex({"timestamp": "soon"}), "no valid timestamp"),
        (cyclonedx(vulnerabilities=[]), "give it as --sbom"),
    ],
)
def test_a_broken_document_is_refused(cli, document, message):
    Path("vex.json").write_text(json.dumps(document))
    outcome = cli("grade", "--jobs-file", "vex.json")
    assert outcome.code == 2 and message in outcome.err


@pytest.mark.parametrize(
    ("version", "justification", "decision"),
    [
        ("2.4.1", "vulnerable_code_not_in_execute_path", "supported"),
        ("2.0", "component_not_present", "hold"),
    ],
)
def test_the_sbom_and_the_advisory_decide_a_statement(cli, version, justification, decision):
    events = [{"introduced": "0"}, {"fixed": "2.4.1"}]
    package = {"ecosystem": "PyPI", "name": "quickconf"}
    affected = {"package": package, "ranges": [{"type": "ECOSYSTEM", "events": events}]}
    component = {
        "type": "library",
        "name": "quickconf",
        "version": version,
        "purl": f"pkg:pypi/quickconf@{version}",
    }
    files = {
        "jobs-file": openvex({"status": "not_affected", "justification": justification}),
        "advisories": {"id": CVE, "modified": "2026-01-01T00:00:00Z", "affected": [affected]},
        "sbom": {"bomFormat": "CycloneDX", "specVersion": "1.6", "components": [component]},
    }
    for name, value in files.items():
        Path(f"{name}.json").write_text(json.dumps(value))
    (result,) = cli("grade", *(f"--{name}={name}.json" for name in files)).json()
    assert result["decision"]["status"] == decision
    assert "sbom" in {each["origin"] for each in result["decision"]["evidence"]}


def damaged(value, data):
    """One value somewhere inside is replaced by one of any type."""
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 5)):
        key = data.draw(
            st.sampled_from(list(value) if isinstance(value, dict) else range(len(value)))
        )
        copy = value.copy()
        copy[key] = damaged(value[key], data)
        return copy
    return data.draw(st.sampled_from([None, 7, "", "pkg:", "x", [], [[1]], {}, {"name": 1}, True]))


@pytest.mark.parametrize("document", [openvex({}), CSAF, cyclonedx()])
@given(data=st.data())
def test_damage_gives_statements_or_a_message(document, data):
    value = damaged(document, data)
    if vex.recognises(value):
        try:
            assert all(job.cve and job.analyses[0].component for job in vex.read(value, "here"))
        except InputError as error:
            assert error.cause.startswith("here")
