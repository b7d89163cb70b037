"""What proves each label and what defeats it, on small jobs with the pipeline's tools."""
# ruff: noqa: E501 - a case reads best on one line

import json
from pathlib import Path

import pytest

FLAW = "The load_profile function of quickconf runs code from a crafted file."
ADVISORIES = {
    "python": {"description": FLAW, "packages": ["quickconf"]},
    "go": {"packages": ["github.com/acme/tarkit"], "functions": ["ExtractAll"]},
    "c": {"description": "The inflate_block function of zipper overflows.", "packages": ["zipper"]},
    "javascript": {"packages": ["deepkit"], "functions": ["mergeDeep"]},
    "java": {
        "packages": ["com.acme:stencil"],
        "functions": ["com.acme.Stencil.expand"],
        "affected_versions": {"com.acme:stencil": ["< 2.3.0"]},
    },
}
TARGETS = {
    "python": ("quickconf,load_profile", "transitive_env/quickconf/io.py :: def load_profile(t):"),
    "go": (
        "github.com/acme/tarkit,ExtractAll",
        "vendor/github.com/acme/tarkit/x.go :: func ExtractAll(r io.Reader) error {",
    ),
    "c": ("zipper,inflate_block", "rpm_libs/zipper/zipper-3.1/z.c :: int inflate_block(Z *z)"),
    "javascript": ("deepkit,mergeDeep", "node_modules/deepkit/i.js :: function mergeDeep(a, b) {"),
    "java": (
        "com.acme:stencil:2.1.0,Stencil.expand",
        "dependencies-sources/stencil-2.1.0/com/acme/Stencil.java :: static String expand(T t) {",
    ),
}
LANGUAGES = {"py": "python", "go": "go", "c": "c", "js": "javascript", "java": "java"}


def call(tool, query, output):
    text = output if isinstance(output, str) else json.dumps(output)
    return {"tool": tool, "input": query, "output": text}


def traced(language, *callers):
    query, located = TARGETS[language]
    return call("Call Chain Analyzer", query, [bool(callers), [located, *callers]])


def hit(path, code):
    return call("Code Keyword Search", "usage", [{"source": path, "content": code}])


def versions(query, *names):
    found = {"ecosystem": "JAVA", "found": bool(names), "matching_packages": names}
    return call("Function Library Version Finder", query, found)


def job(language, label, *calls, job_id="job", **advisory):
    return {
        "job_id": job_id,
        "cve_id": "CVE-2099-0101",
        "language": language,
        "component": "https://git.example/shop",
        "component_version": "1.0",
        "advisory": ADVISORIES[language] | advisory,
        "questions": [{"question": "Is it reached?", "answer": "See.", "tool_calls": calls}],
        "verdict": {"label": label, "reason": "See the tools."},
    }


@pytest.fixture
def decide(grade):
    """The decision in a word: the kind of proof, the cause of a hold, or `unverifiable`."""

    def run(*arguments, **advisory):
        decision = grade(job(*arguments, **advisory))["decision"]
        assert bool(decision["next_step"]) == (decision["status"] != "supported")
        return decision["proof"] or decision["cause"] or decision["status"]

    return run


@pytest.mark.parametrize(
    ("path", "code", "unreachable", "vulnerable"),
    [
        ("a.py", "import quickconf as q\nq.load_profile(x)", "contradicted", "use"),
        ("a.py", "from quickconf import load_profile as read\nread(x)", "contradicted", "use"),
        ("a.py", "import quickconf\nT = {'a': quickconf.load_profile}", "contradicted", None),
        ("a.py", "getattr(module, 'load_profile')(x)", "unproven", None),
        ("a.py", "from shop.compat import load_profile\nload_profile(x)", "unproven", None),
        ("a.py", "def load_profile(x): ...\nload_profile(x)", "unproven", None),
        ("a.py", '"""Never load_profile(x)."""\n# quickconf.load_profile(x)', "no_path", None),
        ("tests/test_a.py", "import quickconf\nquickconf.load_profile(x)", "no_path", None),
        ("examples/a.py", "import quickconf\nquickconf.load_profile(x)", "unproven", None),
        ("a.go", 'import t "github.com/acme/tarkit"\nvar _ = t.ExtractAll(r)', "contradicted", "use"),
        ("a.go", 'import "github.com/acme/tarkit/v2"\nvar _ = tarkit.ExtractAll(r)', "unproven", None),
        ("a.py", "import quickconf\ndef f(quickconf): quickconf.load_profile(x)", "contradicted", None),
        ("scripts/a.py", "import quickconf\nquickconf.load_profile(x)", "unproven", None),
        ("a.go", '//go:build ignore\nimport "github.com/acme/tarkit"\nvar _ = tarkit.ExtractAll(r)', "unproven", None),
        ("a.go", "err := tarkit.ExtractAll(r)", "contradicted", None),
        ("a.c", "{\n    *out = inflate_block(z);\n}", "contradicted", "use"),
        ("a.c", " */ inflate_block(z);", "contradicted", "use"),
        ("a.c", "#define STEP(z) inflate_block(z)\n", "contradicted", "use"),
        ("a.c", "ctx->step = inflate_block;", "contradicted", None),
        ("a.c", " * Never call inflate_block(z).\n */\nint x;", "no_path", None),
        ("a.c", "#if 0\ninflate_block(z);\n#endif\n", "no_path", None),
        ("a.c", "#if 1\nraw(z);\n#else\ninflate_block(z);\n#endif\n", "no_path", None),
        ("a.c", "#if 1\ninflate_block(z);\n#else\nraw(z);\n#endif\n", "contradicted", "use"),
        ("a.js", "const {clone: mergeDeep} = require('deepkit');\nmergeDeep(a);", "no_path", None),
        ("a.py", "from quickconf import load_safe as load_profile\nload_profile(x)", "no_path", None),
        ("a.go", "//go:linkname fast github.com/acme/tarkit.ExtractAll\nfunc fast()", "unproven", None),
        ("a.js", "f = (p) => /^a:\\/\\//.test(p) && kit.mergeDeep(p);", "unproven", None),
        ("a.c", "extern int inflate_block(Z *z);", "no_path", None),
        ("a.js", "const {mergeDeep: mix} = require('deepkit');\nmix(a, b);", "contradicted", "use"),
        ("a.js", "import kit from 'deepkit';\nkit.mergeDeep(a, b);", "contradicted", "use"),
        ("A.java", "import com.acme.Stencil;\nS s = Stencil.expand(t);", "contradicted", "use"),
        ("A.java", "import org.other.Stencil;\nS s = Stencil.expand(t);", "no_path", None),
    ],
)  # fmt: skip
def test_what_a_search_hit_shows(decide, path, code, unreachable, vulnerable):
    language, found = LANGUAGES[path.rpartition(".")[2]], hit(path, code)
    assert decide(language, "code_not_reachable", traced(language), found) == unreachable
    assert decide(language, "vulnerable", found) == (vulnerable or "unverifiable")


@pytest.mark.parametrize(
    ("setting", "decision"), [("loader: quickconf.load", "unproven"), ("on: load", "no_path")]
)
def test_a_setting_that_names_a_plain_function_of_the_package_is_a_doubt(decide, setting, decision):
    located = [False, ["transitive_env/quickconf/io.py :: def load(t):"]]
    calls = call("Call Chain Analyzer", "quickconf,load", located), hit("conf/app.yaml", setting)
    advisory = {"description": "", "functions": ["load"]}
    assert decide("python", "code_not_reachable", *calls, **advisory) == decision


@pytest.mark.parametrize(
    ("caller", "decision"),
    [
        ("cmd/main.go :: func main() {", "path"),
        ("cmd/main.go :: func main() { tarkit.ExtractAll(r) }", "path"),
        ("cmd/main.go :: func main() { stream(r) }", "contradicted"),
        ("cmd/main.go :: func main() { /* tarkit.ExtractAll(r) */ }", "contradicted"),
        ("cmd/main.go :: func main() { zipkit.ExtractAll(r) }", "contradicted"),
        ("cmd/main.go :: func run(tarkit *zip.Kit) { tarkit.ExtractAll(r) }", "contradicted"),
        ("cmd/main.go :: func run(r tarkit.Reader) { tarkit.ExtractAll(r) }", "path"),
        ("cmd/main_test.go :: func TestMain() {", "unproven"),
        ("vendor/github.com/acme/other/o.go :: func Run() {", "unproven"),
    ],
)
def test_a_path_must_start_in_shipped_code_that_makes_the_call(decide, caller, decision):
    assert decide("go", "vulnerable", traced("go", caller)) == decision


@pytest.mark.parametrize(
    ("query", "installed", "decision"),
    [
        ("stencil", [], "package_absent"),
        ("stencil", ["com.acme:stencil:2.3.0"], "unaffected_version"),
        ("stencil", ["com.acme:stencil:2.3.0", "com.acme:stencil:2.2.0"], "contradicted"),
        ("stencil", ["com.acme:stencil:2.3.0", "com.acme:stencil:3.1"], "unaffected_version"),
        ("stencil", ["com.acme:stencil:2.3.0-RC1"], "contradicted"),
        ("stencil", ["com.acme:stencil:2.3.0", "com.acme:stencil-api:2.3.0"], "unaffected_version"),
        ("stencil", ["com.acme:stencil-all:2.2.0"], "unproven"),
        ("stencil", ["com.acme:stencil:2.3.0", "org.shop:stencil-fork:9.0"], "unproven"),
        ("com.acme:stencil:2.3", ["com.acme:stencil:2.3.0"], "unproven"),
        ("stencils", [], "unproven"),
    ],
)
def test_every_copy_must_be_a_fixed_one(decide, query, installed, decision):
    assert decide("java", "code_not_present", versions(query, *installed)) == decision


@pytest.mark.parametrize(
    ("line", "decision"),
    [
        ("COPY lib/stencil-2.1.jar /opt/lib/", "unproven"),
        ("RUN mvn dependency:get -Dartifact=com.acme:stencil:2.2.0", "unproven"),
        ("COPY lib/stencil-2.4.0.jar /opt/lib/", "unaffected_version"),
        ("# It was stencil-2.1.jar", "unaffected_version"),
    ],
)
def test_a_build_file_may_add_an_affected_copy(decide, line, decision):
    fixed = versions("stencil", "com.acme:stencil:2.3.0")
    assert decide("java", "code_not_present", fixed, hit("Dockerfile", line)) == decision


@pytest.mark.parametrize(
    ("query", "decision"), [("com.acme:stencil", "unproven"), ("stencil", "package_absent")]
)
def test_a_look_up_must_cover_the_packages_former_name(decide, query, decision):
    description = "Releases before 2.0 were published as org.old:stencil-java."
    assert decide("java", "false_positive", versions(query), description=description) == decision


@pytest.mark.parametrize(
    ("flawed", "located", "decision"),
    [
        ("com.acme.io.Stencil.expand", "com/acme/io/Stencil.java :: S expand(T t) {", "no_path"),
        ("com.acme.io.Stencil.expand", "com/acme/old/io/Stencil.java :: S expand(T t) {", "unproven"),
        ("com.acme.io.Stencil.expand", "com/acme/io/old/Stencil.java :: S expand(T t) {", "unproven"),
        ("Stencil.expand(java.util.Map, int)", "Stencil.java :: S expand(final Map<K, V> m, int n) {", "no_path"),
        ("Stencil.expand(Map, int)", "Stencil.java :: S expand(Map<K, V> m) {", "unproven"),
    ],
)  # fmt: skip
def test_the_located_function_must_be_the_flawed_one(decide, flawed, located, decision):
    chain = [False, [f"dependencies-sources/stencil-2.1.0/{located}"]]
    trace = call("Call Chain Analyzer", TARGETS["java"][0], chain)
    assert decide("java", "code_not_reachable", trace, functions=[flawed]) == decision


@pytest.mark.parametrize(
    ("description", "decision"),
    [
        ("It affects releases before 2.3.0, and 3.0.0 through 3.1.4.", "unproven"),
        ("It affects releases before 2.3.0. Its score is 3.9, and 3.0.1 is fixed too.", "unaffected_version"),
    ],
)  # fmt: skip
def test_the_ranges_must_cover_the_branches_that_the_text_names(decide, description, decision):
    installed = versions("stencil", "com.acme:stencil:3.1.0")
    assert decide("java", "false_positive", installed, description=description) == decision


@pytest.mark.parametrize(
    ("theirs", "ours", "decision"),
    [
        ("from quickconf import load_profile as thaw", "thaw(x)", "unproven"),
        ("def read_all(t):\n    return load_profile(t)", "kit.read_all(x)", "unproven"),
        ("def read_all(t):\n    return load_profile(t)", "kit.read_one(x)", "no_path"),
    ],
)
def test_a_dependency_may_pass_the_flaw_on_under_another_name(decide, theirs, ours, decision):
    hits = hit("transitive_env/kit/__init__.py", theirs), hit("shop/jobs.py", ours)
    assert decide("python", "code_not_reachable", traced("python"), *hits) == decision


def test_a_use_refutes_an_absence_only_if_the_copy_is_affected(decide):
    used = hit("A.java", "import com.acme.Stencil;\nS s = Stencil.expand(t);")
    affected = versions("stencil", "com.acme:stencil:2.1.0")
    assert decide("java", "code_not_present", used) == "unproven"
    assert decide("java", "code_not_present", used, affected) == "contradicted"


def test_a_package_that_only_the_text_names_must_not_ship(decide):
    fixed = versions("stencil", "com.acme:stencil:2.3.0")
    text = {"description": "The same class is in org.mill:plates."}
    assert decide("java", "code_not_present", fixed, **text) == "unaffected_version"
    other = versions("plates", "org.mill:plates:1.0")
    assert decide("java", "code_not_present", fixed, other, **text) == "unproven"


@pytest.mark.parametrize(("folder", "decision"), [("aio", "no_path"), ("sync", "unproven")])
def test_a_python_function_must_lie_in_the_flawed_module(decide, folder, decision):
    chain = [False, [f"transitive_env/quickconf/{folder}/io.py :: def load_profile(t):"]]
    trace = call("Call Chain Analyzer", TARGETS["python"][0], chain)
    flawed = ["quickconf.aio.io.load_profile"]
    assert decide("python", "code_not_reachable", trace, functions=flawed) == decision


def test_a_patch_that_names_the_cve_is_a_doubt(decide):
    path = traced("c", "src/a.c :: int run(Z *z)")
    patch = call("Source Grep", "CVE,*.patch", "0012-bug77.patch:4:Subject: Fix CVE-2099-0101")
    assert decide("c", "vulnerable", path, patch) == "unproven"


def test_a_patch_may_add_a_call(decide):
    patch = call("Source Grep", "inflate_block,*.patch", "0003-a.patch:9:+  inflate_block(z);")
    assert decide("c", "code_not_reachable", traced("c"), patch) == "unproven"


def test_a_fixed_version_supports_any_not_affected_label_and_says_what_it_proved(grade):
    used = hit("A.java", "import com.acme.Stencil;\nS s = Stencil.expand(t);")
    fixed = versions("stencil", "com.acme:stencil:2.3.0")
    decision = grade(job("java", "protected_at_runtime", fixed, used))["decision"]
    assert (decision["basis"], decision["label"]) == ("proved", "code_not_present")


@pytest.mark.parametrize(
    ("more", "decision"),
    [
        ("Use load_safe instead.", "no_path"),
        ("It needs the allow_objects option.", "no_path"),
        ("The load_many and load_all functions have it too.", "unproven"),
        ("The same flaw is in load_many.", "unverifiable"),
    ],
)
def test_every_function_that_the_advisory_names_must_be_traced(decide, more, decision):
    found = decide("python", "code_not_reachable", traced("python"), description=f"{FLAW} {more}")
    assert found == decision


@pytest.mark.parametrize(
    ("start", "false_positive", "vulnerable"),
    [
        ("Withdrawn Advisory: it is no flaw.", "withdrawn", "contradicted"),
        ("** REJECT ** It is no flaw.", "withdrawn", "contradicted"),
        ("This advisory has been withdrawn as a duplicate.", "contradicted", "path"),
        ("Withdrawn release 2.2 did not mend it.", "contradicted", "path"),
        ("Rejected requests are logged.", "contradicted", "path"),
    ],
)
def test_a_withdrawal_counts_unless_the_flaw_stands(decide, start, false_positive, vulnerable):
    path, description = traced("python", "shop/views.py :: def upload(r):"), f"{start} {FLAW}"
    assert decide("python", "false_positive", path, description=description) == false_positive
    assert decide("python", "vulnerable", path, description=description) == vulnerable


@pytest.mark.parametrize(
    ("applied", "decision"),
    [
        ("%patch7 -p1", "patched"),
        ("%patch -P 7 -p1", "patched"),
        ("%autosetup -p1", "patched"),
        ("#%patch7 -p1", "unverifiable"),
        ("%patch70 -p1", "unverifiable"),
        ("%patch7 -p1 -R", "unverifiable"),
        ("%patch -P 7 -p1\nz.spec:12:%patch -R -P 7", "unverifiable"),
        ("%autosetup -p1\nz.spec:12:patch -p1 -R < %{PATCH7}", "unverifiable"),
        ("%autosetup -N", "unverifiable"),
    ],
)
def test_a_patch_must_be_applied(decide, applied, decision):
    lines = f"z.spec:4:Patch7: CVE-2099-0101.patch\nz.spec:9:{applied}"
    grep = call("Source Grep", "atch", lines)
    assert decide("c", "protected_by_mitigating_control", grep) == decision


@pytest.mark.parametrize(
    ("language", "query", "decision"),
    [
        ("c", "inflate_block", "code_absent"),
        ("c", "inflate_block,read.c", "unproven"),
        ("c", "inflate_blocks", "unproven"),
        ("c", "patch:inflate_block", "unverifiable"),
        ("javascript", "mergeDeep", "unproven"),
        ("javascript", "mergeDeep,*", "code_absent"),
    ],
)
def test_only_a_whole_search_shows_an_absence(decide, language, query, decision):
    assert decide(language, "code_not_present", call("Source Grep", query, "")) == decision


@pytest.mark.parametrize(("built", "decision"), [("z.c", "code_absent"), ("z.cc", "unproven")])
def test_a_search_must_read_each_kind_of_file_that_is_built(decide, built, decision):
    log = call("Source Grep", "logs:O2", f"build.log:4:cc -O2 -c src/{built} -o z.o")
    assert (
        decide("c", "code_not_present", call("Source Grep", "inflate_block", ""), log) == decision
    )


@pytest.mark.parametrize(
    ("callers", "causes"),
    [(["cmd/main.go :: func main() {"], ["conflict", "conflict"]), ([], [None, "unproven"])],
)
def test_opposite_verdicts_conflict_only_when_both_are_supported(cli, callers, causes):
    jobs = [
        job("go", "code_not_reachable", traced("go"), job_id="one"),
        job("go", "vulnerable", traced("go", *callers), job_id="other"),
    ]
    Path("jobs.json").write_text(json.dumps(jobs))
    results = cli("grade", "--jobs-file", "jobs.json").json()
    assert [each["decision"]["cause"] for each in results] == causes


@pytest.mark.parametrize(
    ("code", "decision"),
    [
        ("int run(Z *z) { return inflate_block(z); }", "path"),
        ("int run(Z *z) {\n#if 0\n  inflate_block(z);\n#endif\n}", "contradicted"),
        ("static int inflate_block(Z *z) { return 0; }", "contradicted"),
    ],
)
def test_a_path_must_agree_with_what_other_results_show_of_its_caller(decide, code, decision):
    path = traced("c", "src/a.c :: int run(Z *z)")
    assert decide("c", "vulnerable", path, hit("src/a.c", code)) == decision


@pytest.mark.parametrize(("other", "decision"), [("2.3.0", "no_path"), ("2.0.0", "unproven")])
def test_no_path_covers_only_the_copy_that_was_traced(decide, other, decision):
    installed = versions("stencil", "com.acme:stencil:2.1.0", f"com.acme:stencil:{other}")
    assert decide("java", "code_not_reachable", installed, traced("java")) == decision


@pytest.mark.parametrize(("pinned", "decision"), [("1.3", "path"), ("1.4", "contradicted")])
def test_a_manifest_in_a_search_hit_gives_the_version(decide, pinned, decision):
    calls = traced("python", "a.py :: def run():"), hit("requirements.txt", f"quickconf=={pinned}")
    ranges = {"quickconf": ["< 1.4"]}
    assert decide("python", "vulnerable", *calls, affected_versions=ranges) == decision
