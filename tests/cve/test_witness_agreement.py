"""An SBOM or a scan proves only what the source, and each other, bear out."""

import json

import pytest
from support.witness import (
    component,
    cyclonedx,
    decide,
    go_record,
    record,
    ruling,
    stream,
    tree,
    without_syft,
)

CODEC = "example.org/go-codec"
CALLS = f'package main\nimport "{CODEC}/wire"\nfunc main() {{ wire.Decode(nil) }}\n'
PACKAGES = {
    "golang": (CODEC, go_record("Decode")),
    "pypi": ("stencil", record("stencil", "PyPI")),
    "npm": ("deepmix", record("deepmix", "npm")),
    "maven": (
        "org.acme/codec",
        record("org.acme:codec", "Maven", specific={"affected_functions": ["org.acme.In.read"]}),
    ),
}


@pytest.fixture(autouse=True)
def _no_syft(monkeypatch):
    without_syft(monkeypatch)


def go_mod(version, more=""):
    return f"module shop\ngo 1.22\nrequire {CODEC} v{version}\n{more}"


def codec(version, place):
    return component(f"pkg:golang/{CODEC}@v{version}", place)


def beside_a_fixed_version(cli, ecosystem, path, text):
    name, advisory = PACKAGES[ecosystem]
    sbom = cyclonedx(component(f"pkg:{ecosystem}/{name}@1.5.0", "/requirements.txt"))
    source = tree({"requirements.txt": "stencil==1.5.0", path: text})
    return decide(cli, "false_positive", advisories=advisory, sbom=sbom, source=source)


@pytest.mark.parametrize(
    ("ecosystem", "path", "text"),
    [
        ("golang", "go.mod", go_mod("1.5.0", f"replace {CODEC} => {CODEC} v1.3.0")),
        ("golang", "go.mod", go_mod("1.5.0", f"replace {CODEC} => ./ours")),
        ("golang", "vendor/modules.txt", f"# {CODEC} v1.4.0\n{CODEC}/wire\n"),
        ("golang", "Dockerfile", f"RUN go install {CODEC}/cmd/codec@v1.1.0"),
        ("pypi", "start.sh", "pip install 'Stencil[html] == 1.2'"),
        ("pypi", "Dockerfile", "RUN pip install 'stencil<1.5'"),
        ("pypi", "Dockerfile", "RUN apt-get install -y python3-stencil=1.2.0-1"),
        ("pypi", "Dockerfile", "RUN apk add py3-stencil"),
        ("pypi", "site.yml", "- pip:\n    name: stencil\n    version: 1.2.0\n"),
        ("npm", "CMakeLists.txt", "GIT_REPOSITORY https://a.example/deepmix.git\nGIT_TAG v1.1.0"),
        ("maven", "pins.gradle", "if (d.requested.name == 'codec') {\n  d.useVersion '1.1'\n}"),
        ("pypi", "worker/pyproject.toml", 'dependencies = ["stencil>=1.0"]'),
        ("pypi", "wheels/stencil-1.2.0-py3-none-any.whl", "PK\0"),
        ("npm", "package.json", json.dumps({"dependencies": {"old": "npm:deepmix@1.1.0"}})),
        ("npm", "index.html", '<script src="//cdn.example/deepmix/1.1.0/all.js">'),
        ("npm", "public/bundle.js", "/*! deepmix v1.1.0 */"),
        ("npm", ".gitmodules", "url = https://example.org/deepmix.git\n"),
        ("npm", ".gitmodules", "url = https://example.org/deepmix.git\nbranch = 1.5.0\n"),
        ("golang", "internal/x/a.go", f"// Copied from {CODEC}/wire.\npackage x"),
        ("pypi", "server/stencil.py", "__version__ = '1.2.0'"),
        ("pypi", "setup.cfg", "install_requires =\n  stencil>=1.1,<1.5"),
        ("pypi", "Dockerfile", "RUN pip install stencil-simd==1.2.0"),
        ("pypi", ".github/workflows/release.yml", "run: pip install stencil==1.2.0"),
        ("npm", "patches/deepmix+1.5.0.patch", "-the fix"),
        ("maven", "all.gradle", "if (d.group == 'org.acme') {\n  d.useVersion '1.1'\n}"),
        ("golang", "third_party/gocodec/a.go", "package codec"),
        ("golang", "Dockerfile", "ARG CODEC_VERSION=v1.1.0"),
        ("maven", ".mvn/maven.config", "-Dcodec2.version=1.1.0"),
        ("maven", "libs.toml", 'codec = { module = "org.acme:codec", version = "1.1.0" }'),
        ("maven", "src/main/java/shop/shaded/org/acme/Out.java", "class Out {}"),
        ("maven", "src/main/java/org/acme/In.java", "class In {}"),
    ],
)
def test_a_copy_that_the_sbom_missed_spoils_its_fixed_version(cli, ecosystem, path, text):
    decision = beside_a_fixed_version(cli, ecosystem, path, text)
    assert decision["status"] != "supported"
    assert path in [each["path"] for each in decision["evidence"] if each["side"] == "against"]


@pytest.mark.parametrize(
    ("ecosystem", "path", "text"),
    [
        ("golang", "go.mod", go_mod("1.5.0", f"exclude {CODEC} v1.4.0")),
        ("golang", "go.sum", f"{CODEC} v1.1.0/go.mod h1:x"),
        ("golang", "test/tools/go.mod", go_mod("1.1.0")),
        ("pypi", "pyproject.toml", 'dependencies = ["stencil>=1.0"]'),
        ("pypi", "Dockerfile", "# stencil==1.2\nRUN pip install 'stencil>=1.0' my-stencil==0.3"),
        ("pypi", "Dockerfile", "RUN pip install stencil\nRUN pip install flask==1.0"),
        ("pypi", "site.yml", "- name: stencil\n  version: 1.5.0\n- name: b\n  version: 1.0\n"),
        ("pypi", "setup.cfg", "install_requires =\n  stencil>=1.1,<2.0"),
        ("pypi", ".github/workflows/test.yml", "run: pip install stencil==1.2.0"),
        ("pypi", "CHANGELOG", "Leave stencil 1.2 behind."),
        ("npm", "pnpm-lock.yaml", "'@types/deepmix@1.0.0':\ndeepmix@1.5.0:"),
    ],
)
def test_a_minimum_or_a_release_that_is_not_installed_does_not(cli, ecosystem, path, text):
    assert ruling(beside_a_fixed_version(cli, ecosystem, path, text)) == "proved"


@pytest.mark.parametrize(("caller", "expected"), [("", "unverifiable"), ("agent/", "proved")])
def test_a_call_is_of_the_copy_that_its_own_module_requires(cli, caller, expected):
    files = {"go.mod": go_mod("1.5.0"), "agent/go.mod": go_mod("1.4.0"), f"{caller}main.go": CALLS}
    inputs = {"advisories": go_record("Decode"), "source": tree(files)}
    sbom = cyclonedx(codec("1.5.0", "/go.mod"), codec("1.4.0", "/agent/go.mod"))
    assert ruling(decide(cli, "vulnerable", **inputs)) == expected
    assert ruling(decide(cli, "vulnerable", **inputs, sbom=sbom)) == expected


@pytest.mark.parametrize(
    ("version", "expected"),
    [("1.4.0", "proved"), ("1.5.0", "contradicted"), ("^1.4.0", "unverifiable")],
)
def test_a_manifest_on_one_line_says_which_version_is_called(cli, version, expected):
    advisory = record("deepmix", "npm", specific={"affected_functions": ["mergeAll"]})
    manifest = json.dumps({"dependencies": {"deepmix": version}})
    source = tree({"package.json": manifest, "a.js": "require('deepmix').mergeAll(a)"})
    assert ruling(decide(cli, "vulnerable", advisories=advisory, source=source)) == expected


def test_a_call_of_the_standard_library_needs_the_go_release(cli):
    source = tree({"main.go": 'package main\nimport "net/http"\nvar a = http.Get(b)'})
    inputs = {"advisories": go_record("Get", module="stdlib", path="net/http"), "source": source}
    assert "--sbom" in decide(cli, "vulnerable", **inputs)["next_step"]
    assert ruling(decide(cli, "code_not_reachable", **inputs)) == "contradicted"
    sbom = cyclonedx(component("pkg:golang/stdlib@1.4.0", "/usr/bin/shop"), of="container")
    assert ruling(decide(cli, "vulnerable", **inputs, sbom=sbom)) == "proved"


@pytest.mark.parametrize(
    ("files", "is_proved"),
    [
        ({"go.mod": go_mod("1.0.0"), "main.go": CALLS}, True),
        ({"go.mod": go_mod("1.5.0"), "main.go": CALLS}, False),
        ({"go.mod": go_mod("1.0.0"), "main.go": "package main"}, False),
        ({"go.mod": go_mod("1.0.0")}, False),
    ],
)
def test_a_scan_of_another_commit_proves_no_path(cli, files, is_proved):
    decision = decide(cli, "vulnerable", scan=stream(3), source=tree(files))
    assert (ruling(decision) == "proved") == is_proved


def test_a_scan_of_one_module_or_binary_does_not_clear_another(cli):
    source, scan = tree({"go.mod": go_mod("1.0.0"), "agent/go.mod": go_mod("1.0.0")}), stream(2)
    sbom = cyclonedx(codec("1.0.0", "/bin/shop"), codec("1.2.0", "/bin/helm"), of="container")
    for other in ({"source": source}, {"sbom": sbom}):
        decision = decide(cli, "code_not_reachable", scan=scan, **other)
        assert ruling(decision) == "unproven" and "Scan each" in decision["evidence"][0]["shows"]
    scan.write_text(scan.read_text() * 2)
    assert ruling(decide(cli, "code_not_reachable", scan=scan, source=source)) == "proved"


def test_the_vendor_folder_does_not_clear_another_binary_of_the_image(cli):
    source = tree({"go.mod": go_mod("1.0.0"), "vendor/modules.txt": f"# {CODEC} v1.0.0\n"})

    def absent(*copies):
        sbom = cyclonedx(codec("1.0.0", "/bin/shop"), *copies, of="container")
        inputs = {"advisories": go_record("Decode"), "source": source, "sbom": sbom}
        return ruling(decide(cli, "code_not_present", **inputs))

    assert [absent(), absent(codec("1.2.0", "/bin/helm"))] == ["proved", "unverifiable"]


@pytest.mark.parametrize(("action", "expected"), [(".In.Next", "unproven"), (".Title", "proved")])
def test_a_template_may_call_what_the_scan_did_not_see(cli, action, expected):
    code = f'package main\nimport "{CODEC}/wire"\nvar in wire.Reader\n'
    source = tree({"main.go": code, "page.tmpl": "<p>{{ " + action + " }}</p>"})
    advisory = go_record("Reader.Next")
    scan = stream(2)
    scan.write_text(scan.read_text().replace("Decode", "Reader.Next"))
    decision = decide(cli, "code_not_reachable", advisories=advisory, scan=scan, source=source)
    assert ruling(decision) == expected


def test_a_jar_that_is_too_large_to_read_may_hold_a_copy(cli):
    assert ruling(beside_a_fixed_version(cli, "maven", "lib/all.jar", "x")) == "proved"
    large = "x" * (2**24 + 1)
    assert ruling(beside_a_fixed_version(cli, "maven", "lib/all.jar", large)) == "unproven"


@pytest.mark.parametrize(
    ("imports", "expected"),
    [
        ({"main_test.go": "kit"}, "unproven"),
        ({"main_test.go": "rig", "rig/rig.go": "kit"}, "unproven"),
        ({"main_test.go": "kit", "main.go": "kit"}, "proved"),
        ({"main_test.go": "kit", "main.go": "rig", "rig/rig.go": "kit"}, "proved"),
        ({"kit/kit_test.go": "kit"}, "proved"),
    ],
)
@pytest.mark.parametrize("root", ["", "server/"])
def test_a_go_package_that_only_tests_import_proves_no_call(cli, root, imports, expected):
    files = {path: f'package p\nimport _ "shop/{name}"\n' for path, name in imports.items()}
    files |= {"go.mod": go_mod("1.4.0"), "kit/kit.go": CALLS.replace("main", "kit")}
    source = tree({root + path: text for path, text in files.items()})
    inputs = {"advisories": go_record("Decode"), "source": source}
    assert ruling(decide(cli, "vulnerable", **inputs)) == expected
    assert ruling(decide(cli, "code_not_reachable", **inputs)) == "contradicted"


@pytest.mark.parametrize(
    ("patch", "expected"),
    [("patches/deepmix+1.4.0.patch", "unproven"), ("patches/other+1.0.0.patch", "proved")],
)
def test_a_patch_of_the_package_may_be_the_fix(cli, patch, expected):
    advisory = record("deepmix", "npm", specific={"affected_functions": ["mergeAll"]})
    manifest = json.dumps({"dependencies": {"deepmix": "1.4.0"}})
    files = {"package.json": manifest, "a.js": "require('deepmix').mergeAll(a)", patch: "+fix"}
    assert ruling(decide(cli, "vulnerable", advisories=advisory, source=tree(files))) == expected


@pytest.mark.parametrize(
    ("purl", "advisory", "image"),
    [
        ("golang/stdlib", go_record("Get", module="stdlib", path="net/http"), "golang"),
        ("maven/org.hull/hull-core", record("org.hull:hull-core", "Maven"), "hull"),
    ],
)
@pytest.mark.parametrize(("tag", "is_supported"), [("1.4.0", False), ("1.5.1", True)])
def test_a_base_image_may_bring_its_own_copy(cli, purl, advisory, image, tag, is_supported):
    sbom = cyclonedx(component(f"pkg:{purl}@1.5.0", "/bin/shop"))
    source = tree({"Dockerfile": f"FROM {image}:{tag}-slim"})
    decision = decide(cli, "false_positive", advisories=advisory, sbom=sbom, source=source)
    assert (decision["status"] == "supported") == is_supported


def test_one_packages_version_does_not_settle_the_range_of_another(cli):
    advisory = record("deepmix", "npm")
    advisory["affected"] += record("mixer", "npm")["affected"]
    sbom = cyclonedx(component("pkg:npm/deepmix@1.5.0", "/package-lock.json"))
    source = tree({"worker/package.json": json.dumps({"dependencies": {"mixer": "^1.1.0"}})})
    decision = decide(cli, "false_positive", advisories=advisory, sbom=sbom, source=source)
    assert decision["status"] != "supported"
