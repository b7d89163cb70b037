"""The source tree as evidence: what its code uses, and that reading it runs and leaks nothing."""

import asyncio
import json
import os
import sys
import zipfile
from pathlib import Path

import pytest
from support.witness import (
    commit,
    cyclonedx,
    decide,
    git,
    go_record,
    job,
    record,
    ruling,
    run,
    tree,
    without_syft,
    write,
)

from secjudge.core.errors import InputError
from secjudge.cve.witness.programs import syft_path
from secjudge.mcp import tools


def flawed(name, ecosystem, *functions):
    return record(name, ecosystem, specific={"affected_functions": functions})


ADVISORIES = {
    "go": go_record("Decode", "Reader.Next", "parseFrame"),
    "py": flawed("PyYAML", "PyPI", "yaml.load", "yaml.Loader.get_data"),
    "java": flawed("org.acme:codec", "Maven", "org.acme.codec.Reader.read"),
    "js": flawed("lodash", "npm", "merge"),
    "c": flawed("libxml2", "Debian:12", "xmlSnprintfElements"),
}
ADVISORIES["ts"] = ADVISORIES["js"]
GO = 'package main\nimport "example.org/go-codec/wire"\n'
CALLS = GO + "func main() {\n\twire.Decode(nil)\n}\n"
JAVA = "import org.acme.codec.Reader;\nclass App { %s }"
# A resolved call proves `vulnerable`. A likely use proves nothing, but contradicts its opposite.
RESOLVED = [
    ("go", CALLS),
    ("go", 'package main\nimport w "example.org/go-codec/wire"\nvar x = w.Decode(nil)'),
    ("go", GO + "func f() { r, err := wire.NewReader(in); r.Next() }"),
    ("go", GO + "func f(r *wire.Reader) { r.Next() }"),
    ("go", GO + "func f() { wire := wire.Decode(nil) }"),
    ("py", "import yaml\nyaml.load(x)"),
    ("py", "from yaml import load as parse\nclass A:\n  def parse(self): return parse(x)"),
    ("py", "def f():\n  import yaml as y\n  return f'{y.load(x)}'"),
    (
        "py",
        "import yaml\nclass A:\n  def a(s): self.l = yaml.Loader()\n  def b(s): self.l.get_data()",
    ),
    ("java", JAVA % "void f(Reader r) { r.read(); }"),
    ("java", JAVA % "private Reader r; void f() { this.r.read(); }"),
    ("java", JAVA % "void f() { var r = new Reader(); r.read(); }"),
    ("java", "class App { void f() { new org.acme.codec.Reader().read(); } }"),
    ("java", "import static org.acme.codec.Reader.read;\nclass App { void f() { read(); } }"),
    ("js", "const _ = require('lodash');\n_.merge(a, b)"),
    ("js", "const { merge: join } = require('lodash');\njoin(a, b)"),
    ("js", "import { merge as join } from 'lodash';\njoin(a, b)"),
    ("js", "import * as _ from 'lodash';\n_.merge(a, b)"),
    ("js", "import join from 'lodash/merge';\njoin(a, b)"),
    ("c", "int f(void) { return xmlSnprintfElements(a); }"),
]
LIKELY = [
    ("go", GO + "var table = map[string]any{'a': wire.Decode}"),
    ("go", GO + "func f() { s.reader.Next() }"),
    ("go", 'package main\nimport . "example.org/go-codec/wire"\nfunc f() { Decode(nil) }'),
    ("py", "import yaml\nparsers = {'y': yaml.load}"),
    ("py", "try:\n  import yaml as p\nexcept ImportError:\n  import json as p\np.load(x)"),
    ("py", "import yaml\nif False:\n  yaml.load(x)"),
    ("js", "const _ = require('lodash');\nif (false) _.merge(a, b)"),
    ("py", "from .compat import yaml\nyaml.load(x)"),
    ("java", JAVA % "void f() { all.map(Reader::read); }"),
    ("java", "import org.acme.codec.*;\nclass App { void f(Reader r) { r.read(); } }"),
    ("ts", "import _ from 'lodash';\nconst a: number = 1;\n_.merge(a, b)"),
    ("c", "#if 0\nvoid f(void) { xmlSnprintfElements(a); }\n#endif\n"),
]
NEITHER = [
    ("go", GO + '// wire.Decode(nil)\nvar s = "call wire.Decode(nil) here"'),
    ("go", GO + "func f(wire Other) { wire.Decode(nil) }"),
    ("go", GO + 'import "encoding/hex"\nfunc f() { hex.Decode(nil); rows.Next() }'),
    ("go", GO + "func f(w *wire.Writer) { w.Next(); w.Decode() }"),
    ("go", CALLS.replace("go-codec/", "go-codec/v2/")),
    ("go", CALLS.replace("example.org", "fork.example")),
    ("go", "//go:build ignore\n\n" + CALLS),
    ("py", "import yaml, json\njson.load(x)\nyaml.safe_load(x)\n'''yaml.load(x)'''"),
    ("py", "import yaml\ndef load(x): pass\nload(x)\nyaml.dump(load=1)"),
    ("py", "import yaml\ndef f(yaml): yaml.dump(x)\ngetattr(yaml, 'load')"),
    (
        "java",
        "import java.io.Reader;\nimport org.acme.X;\nclass A { void f(Reader r) { r.read(); } }",
    ),
    ("java", JAVA % "/* new Reader().read() */ void read() {} void f(File x) { x.read(); }"),
    ("js", "const _ = require('lodash');\nconst o = require('other');\no.merge(a)"),
    ("js", "import _ from 'lodash';\nfunction f(merge) { merge(a) }"),
    (
        "c",
        "static int xmlSnprintfElements(int a) { return a; }\nint f() { xmlSnprintfElements(1); }",
    ),
    ("c", "int xmlSnprintfElements(int a);\n/* xmlSnprintfElements(1); */"),
]


@pytest.fixture(autouse=True)
def _no_syft(monkeypatch):
    without_syft(monkeypatch)


def rulings(cli, suffix="go", **inputs):
    jobs = [job("vulnerable"), job("code_not_reachable")]
    outcome = run(cli, jobs, advisories=ADVISORIES[suffix], **inputs)
    return [ruling(each["decision"]) for each in outcome.json()]


@pytest.mark.parametrize(
    ("suffix", "code", "expected"),
    [(*each, ["proved", "contradicted"]) for each in RESOLVED]
    + [(*each, ["unverifiable", "contradicted"]) for each in LIKELY]
    + [(*each, ["unverifiable", "unverifiable"]) for each in NEITHER],
)
def test_a_name_is_followed_to_its_package(cli, suffix, code, expected):
    assert rulings(cli, suffix, source=tree({f"app.{suffix}": code})) == expected


@pytest.mark.parametrize(
    "path", ["a_test.go", "vendor/example.org/x/a.go", "examples/a.go", "_a/a.go"]
)
def test_only_the_products_shipped_code_decides(cli, path):
    assert rulings(cli, source=tree({path: CALLS})) == ["unverifiable", "unverifiable"]


def test_a_use_proves_nothing_where_the_name_or_the_flaw_may_be_another(cli):
    own_module = tree({"yaml.py": "", "app.py": "import yaml\nyaml.load(x)"})
    assert rulings(cli, "py", source=own_module)[0] == "unverifiable"
    macro = {"a.h": "#define xmlSnprintfElements(a) 0\n", "a.c": RESOLVED[-1][1]}
    assert rulings(cli, "c", source=tree(macro, "macro"))[0] == "unverifiable"
    advisory = go_record("Decode")
    advisory["affected"][0]["ecosystem_specific"]["imports"][0]["goos"] = ["windows"]
    source = tree({"main.go": CALLS})
    assert not decide(cli, "vulnerable", advisories=advisory, source=source)["basis"]


@pytest.mark.parametrize(("version", "expected"), [("1.4.0", "proved"), ("1.5.0", "contradicted")])
def test_with_no_sbom_the_manifests_give_the_version(cli, version, expected):
    source = tree({"main.go": CALLS, "go.mod": f"require example.org/go-codec v{version}\n"})
    assert rulings(cli, source=source)[0] == expected


def test_an_examples_calls_are_not_the_flaw(cli):
    details = "Large fields exhaust memory.\n```\nyaml.add_constructor(tag)\n```"
    source = tree({"app.py": "import yaml\nyaml.add_constructor(tag)"})
    advisory = record("PyYAML", "PyPI", details=details)
    assert not decide(cli, "vulnerable", advisories=advisory, source=source)["basis"]


def test_evidence_gives_the_line_and_says_that_a_folder_is_taken_on_trust(cli):
    source = tree({"cmd/main.go": CALLS})
    evidence = decide(cli, "vulnerable", advisories=ADVISORIES["go"], source=source)["evidence"][0]
    place = [evidence[key] for key in ("origin", "path", "line", "quote")]
    assert place == ["source", "cmd/main.go", 4, "wire.Decode(nil)"]
    assert "user's word" in evidence["shows"]


VENDORED = {
    "go.mod": "module example.com/shop\n",
    "vendor/modules.txt": "# example.org/go-codec v1.0.0\nexample.org/go-codec/text\n",
    "vendor/example.org/go-codec/text/text.go": "package text\n",
}


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"vendor/example.org/go-codec/wire/wire.go": "package wire\n"},
        {"vendor/fork.example/go-codec/wire/wire.go": "package wire\n"},
        {"internal/copied/frame.go": "package copied\nfunc parseFrame() {}\n"},
        {"agent/go.mod": "module example.com/shop/agent\n"},
    ],
)
def test_a_go_package_that_is_not_vendored_is_not_built(cli, more):
    inputs = {"advisories": ADVISORIES["go"], "source": tree(VENDORED | more)}
    assert (ruling(decide(cli, "code_not_present", **inputs)) == "proved") == (not more)


@pytest.mark.parametrize(
    ("path", "is_proved"),
    [
        ("node_modules/lodash/lodash.js", True),
        ("static/lodash-1.5.0.min.js", True),
        ("static/lodash.min.js", False),
        ("static/lodash-1.0.0.js", False),
        ("third_party/lodash/merge.js", False),
    ],
)
def test_a_copy_that_no_lock_file_lists_spoils_a_fixed_version(cli, path, is_proved):
    inputs = {"advisories": ADVISORIES["js"], "sbom": cyclonedx("pkg:npm/lodash@1.5.0")}
    decision = decide(cli, "false_positive", **inputs, source=tree({path: "var a"}))
    assert (ruling(decision) == "proved") == is_proved


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"main.go": CALLS}, None),
        ({"other.go": GO}, "has no file main.go"),
        ({"main.go": GO + "// wire.Decode(nil)"}, "never names Decode"),
        ({"main.go": 'package main\nimport "encoding/hex"\nvar a = hex.Decode()'}, "encoding/hex"),
    ],
)
def test_the_last_link_of_a_path_must_be_in_the_source(cli, files, problem):
    chain = [
        "vendor/example.org/go-codec/wire/a.go :: func Decode(b []byte)",
        "main.go :: func main()",
    ]
    call = {"tool": "Call Chain Analyzer", "input": "example.org/go-codec/wire,Decode"}
    question = {"question": "Is it called?", "tool_calls": [call | {"output": str((True, chain))}]}
    one = job("vulnerable", language="go", questions=[question])
    assert ruling(decide(cli, one, advisories=ADVISORIES["go"])) == "proved"
    decision = decide(cli, one, advisories=ADVISORIES["go"], source=tree(files))
    assert ruling(decision) == ("contradicted" if problem else "proved")
    assert (problem or "") in decision["reason"]


def test_a_line_that_the_source_lacks_proves_nothing(cli):
    hits = [{"source": "app.py", "content": "import yaml\nyaml.load(body)"}]
    call = {"tool": "Code Keyword Search", "input": "load", "output": json.dumps(hits)}
    one = job("vulnerable", language="python", questions=[{"question": "?", "tool_calls": [call]}])
    assert decide(cli, one, advisories=ADVISORIES["py"])["basis"] == "proved"
    source = tree({"app.py": "import yaml\nyaml.safe_load(body)"})
    assert not decide(cli, one, advisories=ADVISORIES["py"], source=source)["basis"]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_repository_is_read_at_each_jobs_commit_and_is_never_changed(cli):
    calling = commit({"main.go": CALLS})
    git("shop", "tag", "v1.0")
    clean = commit({"main.go": GO})
    git("shop", "replace", clean, calling)
    write("shop/main.go", CALLS)
    before = contents("shop")
    jobs = [job("vulnerable", job_id=ref, ref=ref) for ref in (calling, calling[:8], "1.0", clean)]
    results = run(cli, jobs, advisories=ADVISORIES["go"], source="shop").json()
    assert [ruling(each["decision"]) for each in results] == [*["proved"] * 3, "unverifiable"]
    assert calling[:12] in results[0]["decision"]["evidence"][0]["shows"]
    assert contents("shop") == before


@pytest.mark.parametrize("ref", ["f" * 40, "v9", "--all", ":/shop"])
def test_a_repository_that_lacks_the_commit_is_refused(cli, ref):
    commit({"main.go": CALLS})
    outcome = run(cli, job("vulnerable", ref=ref), source="shop")
    assert outcome.code == 2 and "lacks the analysed commit" in outcome.err


@pytest.mark.parametrize("is_repository", [False, True])
def test_no_link_is_followed(cli, is_repository):
    outside = tree({"main.go": CALLS}, "outside").absolute()
    source = tree({"go.mod": "module shop\n"})
    (source / "main.go").symlink_to(outside / "main.go")
    (source / "cmd").symlink_to(outside)
    if is_repository:
        commit({})
    assert rulings(cli, source=source) == ["unverifiable", "unverifiable"]


def test_a_repositorys_config_starts_no_program_and_fetches_nothing(cli):
    ref = commit({"a.png": GO, "main.go": CALLS, ".gitattributes": "* filter=x diff=x"})
    later = commit({"a.go": GO})
    program = write("marker.sh", f"#!/bin/sh\ntouch {Path('ran').absolute()}\n").absolute()
    program.chmod(0o755)
    # As in a partial clone, which asks its remote for a blob that it lacks: a.go's and a.png's.
    blob = git("shop", "rev-parse", "HEAD:a.go").strip()
    Path("shop/.git/objects", blob[:2], blob[2:]).unlink()
    settings = {"remote.origin.url": f"ext::{program}", "remote.origin.promisor": "true"}
    settings |= {"protocol.ext.allow": "always"}
    named = ("core.fsmonitor", "core.pager", "filter.x.smudge", "diff.x.textconv")
    for key, value in (settings | dict.fromkeys(named, str(program))).items():
        git("shop", "config", key, value)
    inputs = {"advisories": ADVISORIES["go"], "source": "shop"}
    assert ruling(decide(cli, job("vulnerable", ref=ref), **inputs)) == "proved"
    assert "lacks source files" in run(cli, job("vulnerable", ref=later), **inputs).err
    assert run(cli, job("vulnerable", ref="f" * 40), **inputs).code == 2
    assert not Path("ran").exists()


def test_syft_gets_a_copy_of_the_commit_and_no_secret(cli, monkeypatch):
    seen = Path("seen.json").absolute()
    script = f"""#!{sys.executable}
import json, os, pathlib, sys
files = {{x.name: x.read_text() for x in pathlib.Path(sys.argv[2][4:]).iterdir()}}
json.dump([files, dict(os.environ)], open({str(seen)!r}, "w"))
print({json.dumps(cyclonedx("pkg:pypi/pyyaml@1.5.0"))!r})"""
    write("bin/syft", script).chmod(0o755)
    monkeypatch.setattr("secjudge.cve.witness.source.syft_path", syft_path)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("SHOP_TOKEN", "not for syft")
    ref = commit({"requirements.txt": "pyyaml==1.5.0"})
    write("shop/requirements.txt", "pyyaml==1.0")
    one = job("false_positive", ref=ref)
    assert decide(cli, one, advisories=ADVISORIES["py"], source="shop")["basis"] == "proved"
    files, variables = json.loads(seen.read_text())
    assert files == {"requirements.txt": "pyyaml==1.5.0"}
    assert variables["SYFT_CHECK_FOR_APP_UPDATE"] == "false" and "SHOP_TOKEN" not in variables


def test_mcp_takes_the_same_inputs_but_none_from_outside_the_project(monkeypatch):
    commit({"main.go": CALLS}, "outside")
    commit({"main.go": CALLS}, "project/shop")
    monkeypatch.chdir("project")
    write("jobs.json", [job("vulnerable")])
    write("osv.json", ADVISORIES["go"])
    write("products.json", [{"source": "../outside"}])
    write("linked/.git", "gitdir: ../../outside/.git\n")
    git(".", "clone", "-q", "--shared", "../outside", "borrowed")

    def grade(**inputs):
        return asyncio.run(tools.grade("jobs.json", judge="rules", advisories="osv.json", **inputs))

    grade(source="shop")
    assert asyncio.run(tools.show_job("vulnerable"))["decision"].basis == "proved"
    outside = [{"source": each} for each in ("../outside", "linked", "borrowed")]
    for inputs in (*outside, {"products": "products.json"}):
        with pytest.raises(InputError, match="outside the project"):
            grade(**inputs)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [("pay/x/codec/Reader.class", "unproven"), ("pay/A.class", "proved")],
)
def test_a_jar_in_the_tree_may_shade_a_copy(cli, entry, expected):
    shop = tree({"lib/README.md": "Our suppliers' jars."})
    with zipfile.ZipFile(shop / "lib/pay-sdk-3.2.jar", "w") as jar:
        jar.writestr(entry, "")
    sbom = cyclonedx("pkg:maven/org.acme/codec@2.0.0")
    inputs = {"advisories": ADVISORIES["java"], "sbom": sbom, "source": shop}
    assert ruling(decide(cli, "code_not_present", **inputs)) == expected


def test_the_whole_file_outranks_a_search_hit(cli):
    call = "doc = yaml.load(text)"
    hit = json.dumps([{"source": "app.py", "content": f"import yaml\n{call}"}])
    search = {"tool": "Code Keyword Search", "input": "load", "output": hit}
    one = job("vulnerable", questions=[{"question": "Is it called?", "tool_calls": [search]}])
    inputs = {"advisories": ADVISORIES["py"], "sbom": cyclonedx("pkg:pypi/pyyaml@1.0")}
    assert ruling(decide(cli, one, **inputs)) == "proved"
    shop = tree({"app.py": f'import yaml\n"""It was once:\n{call}\n"""'})
    assert ruling(decide(cli, one, **inputs, source=shop)) == "unverifiable"


def test_a_profile_may_choose_an_affected_version(cli):
    pom = """<project><properties><v>2.0.0</v></properties>
<dependencies><dependency>
<groupId>org.acme</groupId><artifactId>codec</artifactId><version>${v}</version>
</dependency></dependencies>
<profiles><profile><properties><v>%s</v></properties></profile></profiles></project>"""
    inputs = {"advisories": ADVISORIES["java"], "sbom": cyclonedx("pkg:maven/org.acme/codec@2.0.0")}
    for version, expected in (("2.1.0", "proved"), ("1.4.0", "unproven")):
        shop = tree({"pom.xml": pom % version})
        assert ruling(decide(cli, "code_not_present", **inputs, source=shop)) == expected
