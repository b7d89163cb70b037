import json
from pathlib import Path

import pytest

import secjudge

FORMATS = ("openvex", "csaf", "cyclonedx")
COMMIT, DIGEST = "0123456789abcdef0123456789abcdef01234567", "ab" * 32
OPEN, CLEAR = ["under_investigation"], ["not_affected"]


@pytest.mark.parametrize(
    ("trust", "published"),
    [(None, ["proved"]), ([], []), (["proved", "judged"], ["proved", "judged"])],
)
def test_only_a_trusted_basis_is_published(run, result, statuses, trust, published):
    kinds = ["proved", "judged", "old", "contradicted", "unproven", "conflict", "unverifiable"]
    run(*(result(kind, kind, cve=f"CVE-2099-100{n}") for n, kind in enumerate(kinds)))
    if trust is not None:
        Path("secjudge.toml").write_text(f"[vex]\ntrust = {json.dumps(trust)}")
    assert statuses() == CLEAR * len(published) + OPEN * (len(kinds) - len(published))


@pytest.mark.parametrize(
    ("other", "status"),
    [
        (("proved", "code_not_present"), CLEAR),
        (("unverifiable", "code_not_present"), CLEAR),
        (("contradicted", "vulnerable"), CLEAR),
        (("contradicted", "code_not_reachable"), OPEN),
        (("proved", "vulnerable"), OPEN),
        (("judged", "vulnerable"), OPEN),
    ],
)
def test_a_case_gets_one_statement_from_all_its_jobs(run, result, review, statuses, other, status):
    run(result("one", "proved", image="registry.example/shop:1"), result("two", *other))
    assert statuses() == status
    review("two", "vulnerable")
    assert statuses() == ["affected"]


def test_every_repository_of_an_image_must_be_clear(run, result, statuses):
    image = f"registry.example/shop@sha256:{DIGEST}"
    other = {"component": "https://github.com/example/plugin", "image": image}
    run(result("one", "proved", image=image), result("two", "unproven", **other))
    assert statuses() == statuses("--purl", "pkg:oci/shop@1") == OPEN


@pytest.mark.parametrize(
    ("label", "proof", "justification"),
    [
        ("code_not_present", "package_absent", "component_not_present"),
        ("code_not_present", "unaffected_version", "vulnerable_code_not_present"),
        ("false_positive", "withdrawn", "vulnerable_code_not_present"),
        ("code_not_reachable", "no_path", "vulnerable_code_not_in_execute_path"),
        ("protected_by_mitigating_control", "patched", "inline_mitigations_already_exist"),
    ],
)
def test_the_justification_is_what_was_established(
    run, result, publish, label, proof, justification
):
    run(result("one", "proved", "requires_dependency", decision={"label": label, "proof": proof}))
    (statement,) = publish()["statements"]
    assert statement["justification"] == justification
    assert statement["impact_statement"].startswith("The evidence proves that")


@pytest.mark.parametrize("form", FORMATS)
def test_nothing_of_a_trace_or_a_reviewers_notes_is_published(run, result, review, publish, form):
    component = "https://bot:hunter2@git.example/team/shop"
    kinds = ("proved", "contradicted", "unproven")
    run(
        *(
            result(
                kind, kind, cve=f"CVE-2099-100{n}", grounds=["ExtractAll(x)"], component=component
            )
            for n, kind in enumerate(kinds)
        )
    )
    review("contradicted")
    text = json.dumps(publish("--format", form))
    private = ("ExtractAll", "main.go", "hunter2", "Only tests", "tester", "Synthetic")
    assert [each for each in private if each in text] == []
    assert "review of" in text and "pkg:golang/example.com/tarlite@v1.7.0" in text


@pytest.mark.parametrize(
    ("job", "purl"),
    [
        ({}, f"pkg:github/example/shop@{COMMIT}"),
        (
            {"image": f"https://github.com/example/shop:{COMMIT}"},
            f"pkg:github/example/shop@{COMMIT}",
        ),
        ({"image": f"r.example:5000/a/shop:1@sha256:{DIGEST}"}, f"pkg:oci/shop@sha256%3A{DIGEST}"),
        ({"image": f"r.example/shop:sha256:{DIGEST}"}, f"pkg:oci/shop@sha256%3A{DIGEST}"),
        ({"image": "r.example/shop:1"}, "pkg:oci/shop?repository_url=r.example/shop&tag=1"),
        ({"purl": "pkg:generic/Shop@1"}, "pkg:generic/Shop@1"),
        ({"ref": None}, None),
        ({"component": "shop"}, None),
        ({"component": "/home/build/shop"}, None),
        ({"component": "", "ref": None}, None),
    ],
)
def test_the_products_purl_is_derived_or_asked_for(cli, run, result, publish, job, purl):
    run(result("one", "proved", **job))
    if purl:
        assert publish()["statements"][0]["products"][0]["@id"] == purl
    else:
        outcome = cli("vex", "run.json", "--author", "Example", "--output", "vex.json")
        assert (outcome.code, "Give --purl" in outcome.err) == (2, True)
    given = "pkg:oci/Shop@sha256:ab?z=1&a=2"
    assert publish("--purl", given)["statements"][0]["products"] == [
        {"@id": given, "subcomponents": [{"@id": "pkg:golang/example.com/tarlite@v1.7.0"}]}
    ]


def test_packages_are_spelt_as_scanners_spell_them(run, result, publish):
    given = ["pkg:golang/crypto/x509", "pkg:golang/stdlib@1.21.0", "pkg:golang/example.com/a@1.2.0"]
    run(result("one", "proved", packages=[*given, "pkg:rpm/openssl@3.2", "pkg:pypi/a@1"]))
    packages = publish()["statements"][0]["products"][0]["subcomponents"]
    wanted = ["pkg:golang/example.com/a@v1.2.0", "pkg:golang/stdlib", "pkg:pypi/a@1"]
    assert [each["@id"] for each in packages] == wanted


def test_a_products_file_names_each_product(run, result, publish):
    run(result("one", "proved", ref="v1"), result("two", "proved", ref="v2"))
    Path("products.csv").write_text(
        "repository,ref,purl\ngithub.com/example/shop,v2,pkg:oci/shop@2"
    )
    statements = publish("--products", "products.csv")["statements"]
    purls = [each["products"][0]["@id"] for each in statements]
    assert purls == ["pkg:github/example/shop@v1", "pkg:oci/shop@2"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--purl", "pkg:oci/shop@1"), "--purl names one product"),
        (("--purl", "shop"), "is not a package URL"),
        (("--purl", "pkg:generic/café@1"), "is not a package URL"),
        (("--purl", "pkg:generic/shop@1?x"), "is not a package URL"),
        (("--purl", "pkg:oci/shop@1", "--products", "p.csv"), "both given"),
        (("--author", " "), "--author is blank"),
        (("--output", "run.json"), "both an input and an output"),
        (("--output", "secjudge-reviews.jsonl"), "both an input and an output"),
        (("--output", "test_results.json"), "not a VEX document"),
    ],
)
def test_what_would_publish_wrongly_or_destroy_is_refused(cli, run, result, flags, message):
    run(result("one", "proved", ref="v1"), result("two", "proved", ref="v2"))
    given = {"--author": "Example", "--output": "vex.json"} | dict(
        zip(flags[::2], flags[1::2], strict=True)
    )
    outcome = cli("vex", "run.json", *(word for pair in given.items() for word in pair))
    assert (outcome.code, Path("vex.json").exists()) == (2, False)
    assert message in outcome.err


def test_an_incomplete_run_is_published_as_far_as_it_goes_and_exits_3(cli, run, result):
    run(result("one", "proved") | {"run_status": "interrupted"})
    outcome = cli("vex", "run.json", "--author", "Example", "--output", "vex.json")
    assert (outcome.code, len(outcome.json("vex.json")["statements"])) == (3, 1)


def test_the_order_of_the_jobs_changes_nothing(run, result):
    results = [
        result("a", "proved", "code_not_present", decision={"proof": "code_absent"}),
        result("b", "proved"),
        result("c", "unproven", ref="v2"),
        result("d", "proved", cve="CVE-2099-0001"),
    ]
    documents = []
    for order in (results, results[::-1]):
        run(*order)
        documents.append(
            secjudge.write_vex("run.json", "vex.json", author="Example") | {"timestamp": ""}
        )
    assert documents[0] == documents[1]


def test_the_demo_goes_the_whole_way_and_leaves_no_review(cli):
    outcome = cli("demo")
    statements = outcome.json("demo_vex.json")["statements"]
    assert [each["status"] for each in statements] == ["affected", *CLEAR * 2, "affected", *OPEN]
    assert all("Synthetic" in json.dumps(each) for each in statements)
    assert statements[1]["products"][0]["subcomponents"] == [
        {"@id": "pkg:golang/example.com/tarlite"}
    ]
    assert "secjudge review --job demo-4" in outcome.out
    assert not Path("secjudge-reviews.jsonl").exists()
