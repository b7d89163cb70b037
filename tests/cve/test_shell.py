"""Facts from shell commands. The outputs have the form that each real tool gives."""

import json
import random
import shutil
import subprocess

import pytest

from secjudge.cve.facts.model import Excerpt, Failed, Installed, Inventory, NoMatch
from secjudge.cve.facts.readers.shell import Checkout, read
from secjudge.cve.model import ToolCall

LIB = "example.com/lib"
REQUIRED = f"\t{LIB} v1.2.0\n"
GO_MOD = f"module example.com/app\n\ngo 1.21\n\nrequire (\n{REQUIRED})\n"
REF = "285adcc5ced0bb267a7c874cfa3ca238266ce14f"


def ran(command, output="", exit_code=0):
    result = json.dumps({"exit_code": exit_code, "output": output})
    return ToolCall(tool="bash", input=json.dumps({"command": command}), output=result)


def used(tool, output, **arguments):
    return ToolCall(tool=tool, input=json.dumps(arguments), output=output)


def facts(kind, call):
    return [each for each in read(call) or () if isinstance(each, kind)]


def copies(call, name):
    found = (each for each in facts(Installed, call) if each.package.name == name)
    return [(each.version, each.ships, each.every_copy) for each in found]


def excerpts(call):
    return [(each.path, each.line, each.text) for each in facts(Excerpt, call)]


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("rg -n x", "a.go:3:x\na.go:4:x()\na.go:9:x\n", [("a.go", 3, "x\nx()"), ("a.go", 9, "x")]),
        ("rg -nA1 x", "a-5-b/c.go:3:x\na-5-b/c.go-4-a:1:b\n", [("a-5-b/c.go", 3, "x\na:1:b")]),
        ("rg -n x", "a.go\n3:x\n\nb.go\n5:x\n", [("a.go", 3, "x"), ("b.go", 5, "x")]),
        ("grep '|' a.go", "a|b\nc|d\n", [("a.go", None, "a|b"), ("a.go", None, "c|d")]),
        ("cd src && git grep -n x -- '*.go'", "a.go:3:x\n", [("src/a.go", 3, "x")]),
        ("cat a.go | grep -n x", "3:x\n", [("a.go", 3, "x")]),
        ("nl -ba a.go | sed -n '7,8p'", "     7\tx\n     8\ty\n", [("a.go", 7, "x\ny")]),
        ("tail -n +5 a.go | head -2", "x\ny\n", [("a.go", 5, "x\ny")]),
        ("head a.go; echo --; tail b.go", "x\n--\ny\n", [("a.go", 1, "x"), ("b.go", None, "y")]),
        ("rg 'x(' a.go", "rg: regex parse error:\n    (?:x()\nerror: unclosed group\n", []),
        ("rg -n x", "a.go:3:x(truncated)\n", [("a.go", 3, "x(truncated)")]),
        ("cat a.go b.go", "x\ny\n", [(None, None, "x\ny")]),
        ("cat a.go", "cat: a.go: No such file or directory\n", []),
    ],
)
def test_shown_lines_keep_their_file_and_number(command, output, expected):
    assert excerpts(ran(command, output)) == expected


@pytest.mark.parametrize(
    ("command", "output", "exit_code", "gap"),
    [
        ("rg -n Parse .", "", 1, None),
        ("grep -rn Parse . | head -5 | cut -c1-80", "", 0, None),
        ("git grep Parse || echo none", "none\n", 0, None),
        ("rg -n --type golang Parse . 2>/dev/null", "", 2, "failed"),
        ("rg Parse | head", "bash: rg: command not found\n", 0, "failed"),
        (
            "rg 'Parse(' | head",
            "rg: regex parse error:\n  (?:Parse()\nerror: unclosed\n",
            0,
            "failed",
        ),
        ("rg Parse 2>/dev/null | wc -l", "0\n", 0, "hid its errors"),
        ("rg Parse 2>&1 | grep -v rg", "", 1, "hid its errors"),
        ("grep -rs Parse .", "", 1, "hid its errors"),
        ("rg Parse", "[output truncated: 90 more characters]", 0, "cut"),
        ("rg Parse cmd", "", 1, "only in cmd"),
        ("cd cmd; rg Parse", "", 1, "only in cmd"),
        ("rg Parse -t go", "", 1, "narrowed"),
        ("rg Parse | grep -v vendor", "", 1, "pipe"),
        ("go list -m all | grep lib", "", 1, "pipe"),
        ("grep -c Load a.go && rg Parse", "1\n", 1, "may not have run"),
    ],
)
def test_a_miss_says_why_it_shows_no_absence(command, output, exit_code, gap):
    call = ran(command, output, exit_code)
    [miss] = facts(NoMatch, call)
    assert gap in miss.gap if gap else miss.gap is None
    assert bool(facts(Failed, call)) == (gap == "failed")


@pytest.mark.parametrize("command", ["rg Parse >/dev/null", "rg -q Parse", "rg $NAME", "rg x <f"])
def test_silence_for_another_reason_is_no_miss(command):
    assert read(ran(command)) is None


@pytest.mark.parametrize(
    "command",
    [
        f"echo '{REQUIRED[:-1]}'",
        f"grep lib go.mod || echo '{REQUIRED[:-1]}'",
        f"grep lib go.mod; printf '{REQUIRED}'",
        f"echo '{REQUIRED[:-1]}' | grep lib",
        f"echo '{REQUIRED[:-1]}' | grep lib - go.mod",
        f"echo '{REQUIRED[:-1]}' >>go.mod; cat go.mod",
        f"cat - go.mod <<EOF\n{REQUIRED}EOF",
        "sed s/1.0.0/1.2.0/ go.mod",
        "sed -n 's/1.0.0/1.2.0/p' go.mod",
        "sed -i s/1.0.0/1.2.0/ go.mod && grep lib go.mod",
        "grep lib go.mod | tr 0 2",
        "rg -r v1.2.0 v1.0.0 go.mod",
        "cat <(git show main:go.mod)",
        "git show main:go.mod | grep lib",
        "git grep -h lib main -- go.mod",
        "git grep -h lib main go.mod",
        "git checkout -q main; echo; grep lib go.mod",
        "go list -m example.com/lib@latest",
        "for f in */go.mod; do cat $f; done",
        "grep lib go.sum",
        "go mod graph",
    ],
)
def test_text_that_is_not_the_products_gives_no_package(command):
    assert facts(Installed, ran(command, REQUIRED)) == []


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("cat go.mod", GO_MOD, [("v1.2.0", True, True)]),
        (f"grep {LIB} go.mod", REQUIRED, [("v1.2.0", True, True)]),
        ("cat go.mod | grep -i LIB", REQUIRED, [("v1.2.0", True, True)]),
        ("head -9 go.mod", GO_MOD, [("v1.2.0", True, False)]),
        ("grep 'lib v1.2' go.mod", REQUIRED, [("v1.2.0", True, False)]),
        ("grep -m1 lib go.mod", REQUIRED, [("v1.2.0", True, False)]),
        ("grep lib go.mod | head -1", REQUIRED, [("v1.2.0", True, False)]),
        ("grep lib go.mod | grep -v '=>'", REQUIRED, [("v1.2.0", True, False)]),
        ("grep lib go.mod | cut -c1-23", REQUIRED, [(None, True, False)]),
        ("cat go.mod", GO_MOD + "... [40 lines truncated] ...\n", [("v1.2.0", True, False)]),
        ("cat tools/go.mod", GO_MOD, [("v1.2.0", None, False)]),
        ("cd /tmp/upstream && cat go.mod", GO_MOD, [("v1.2.0", None, False)]),
        ("cat testdata/go.mod", GO_MOD, [("v1.2.0", False, False)]),
        ("cat go.mod", f"{GO_MOD}replace {LIB} => {LIB} v1.0.0\n", [("v1.0.0", True, True)]),
        ("cat go.mod", f"{GO_MOD}replace {LIB} v0.9.0 => ./a\n", [("v1.2.0", True, True)]),
        ("cat go.mod", f"{GO_MOD}replace (\n\t{LIB} => a.io/b v9.0.0\n)\n", [(None, True, False)]),
        ("cat go.mod", f"{GO_MOD}replace {LIB} => ../lib\n", [(None, True, False)]),
        ("cat go.mod", f"{GO_MOD}exclude (\n\t{LIB} v1.3.0\n)\n", [("v1.2.0", True, True)]),
        ("cat go.mod", f"// require {LIB} v1.3.0\n", []),
        ("grep lib vendor/modules.txt", f"# {LIB} v1.2.0\n{LIB}\n", [("v1.2.0", True, True)]),
        ("go list -m all", f"app\n{LIB} v1.2.0 => {LIB} v1.0.0\n", [("v1.0.0", True, True)]),
        (f"go list -m -u {LIB}", f"{LIB} v1.0.0 [v1.2.0]\n", [("v1.0.0", True, True)]),
    ],
)
def test_go_versions(command, output, expected):
    assert copies(ran(command, output), LIB) == expected


def test_the_go_directive_is_only_a_minimum():
    assert copies(ran("cat go.mod", GO_MOD), "stdlib") == [(None, True, False)]


PINNED = '[[package]]\nname = "lib"\nversion = "1.2.0"\n'
NESTED = """\
    "node_modules/a/node_modules/lib": {
      "version": "1.0.0",
      "dev": true
    },
    "node_modules/old": {
      "name": "lib",
      "version": "1.1.0"
    },
"""
HOISTED = '    "node_modules/lib": {\n      "version": "1.2.0",\n'
NPM_TREE = "app@1.0.0 /app\n├─┬ a@2.6.9\n│ └── lib@1.0.0\n└── old@npm:lib@1.1.0\n"


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("cat requirements.txt", "lib[x] == 1.2.0 ; os_name == 'nt'\n", [("1.2.0", True, True)]),
        ("cat requirements.txt", "lib==1.2.0 \\\n  --hash=sha256:ab\n", [("1.2.0", True, True)]),
        ("cat requirements.txt", "lib>=1.2.0\n# lib==1.3.0\n", [(None, True, False)]),
        ("cat requirements.txt", "lib==1.*\n", [(None, True, False)]),
        ("cat requirements-dev.txt", "lib==1.2.0\n", [("1.2.0", False, False)]),
        ("grep lib pyproject.toml", '  "lib==1.2.0",\n', [("1.2.0", None, False)]),
        ("cat uv.lock", PINNED, [("1.2.0", None, True)]),
        ("grep -E 'lib|^version' uv.lock", PINNED[12:], [(None, None, False)]),
        ("pip list", "Package Version\n------- ---\nlib     1.2.0\n", [("1.2.0", None, False)]),
        ("python3 -m pip show lib", "Name: lib\nVersion: 1.2.0\n", [("1.2.0", None, False)]),
        (".venv/bin/pip freeze | grep -i lib", "lib==1.2.0\n", [("1.2.0", None, True)]),
        ("pip list --outdated", "lib 1.0.0 1.2.0 wheel\n", []),
        ("grep lib package.json", '    "lib": "^1.2.0",\n', [(None, None, False)]),
        ("cat package.json", '"devDependencies": {\n"lib": "1.2.0"\n', [("1.2.0", False, False)]),
        ("cat package.json", '"overrides": {\n"lib": "1.2.0"\n', []),
        ("cat package-lock.json", NESTED, [("1.0.0", False, True), ("1.1.0", True, True)]),
        ("grep -A1 lib package-lock.json", HOISTED, [("1.2.0", None, True)]),
        ("grep -A1 '\"node_modules/lib' package-lock.json", HOISTED, [("1.2.0", None, False)]),
        ("cat yarn.lock", 'lib@^1.0.0, lib@^1.1:\n  version "1.2.0"\n', [("1.2.0", None, True)]),
        ("npm ls --all --omit=dev", NPM_TREE, [("1.0.0", True, True), ("1.1.0", True, True)]),
        ("npm ls lib", "app@1.0.0 /app\n`-- lib@1.2.0\n", [("1.2.0", None, False)]),
        ("npm ls -a", "app@1.0.0 /app\n└── UNMET DEPENDENCY lib@1.2.0\n", [(None, None, False)]),
        ("npm ls -g", NPM_TREE, []),
    ],
)
def test_python_and_npm_versions(command, output, expected):
    assert copies(ran(command, output), "lib") == expected


ARTIFACT = "<groupId>org.acme</groupId>\n<artifactId>lib</artifactId>\n"
DEPENDENCIES = f"<dependencies><dependency>\n{ARTIFACT}%s\n</dependency></dependencies>"
VERSIONED = DEPENDENCIES % "<version>1.2</version>"
MAVEN_TREE = """\
[INFO] +- org.acme:other:jar:1.9:compile
[INFO] |  \\- (org.acme:lib:jar:1.0:compile - omitted for conflict with 1.2)
[INFO] \\- org.acme:lib:jar:linux:1.2:%s
[INFO] BUILD SUCCESS
"""


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("cat pom.xml", f"<project>{VERSIONED}</project>", [("1.2", True, False)]),
        ("cat pom.xml", f"<!--\n{VERSIONED}\n-->", []),
        ("cat pom.xml", f"<plugin>{VERSIONED}</plugin>", []),
        ("cat pom.xml", f"<exclusion>{ARTIFACT}</exclusion>", []),
        ("cat pom.xml", f"<dependencyManagement>{VERSIONED}", [("1.2", None, False)]),
        ("cat pom.xml", DEPENDENCIES % "<version>[1.2,)</version>", [(None, True, False)]),
        ("cat pom.xml", DEPENDENCIES % "<scope>test</scope>", [(None, False, False)]),
        (
            "cat pom.xml",
            "<v>1.2</v>" + DEPENDENCIES % "<version>${v}</version>",
            [("1.2", True, False)],
        ),
        ("mvn -B dependency:tree -Dverbose", MAVEN_TREE % "runtime", [("1.2", True, True)]),
        ("mvn dependency:tree", MAVEN_TREE % "test", [("1.2", False, True)]),
        ("mvn dependency:tree -pl core", MAVEN_TREE % "provided", [("1.2", None, False)]),
        ("mvn dependency:tree -Dlib.version=1.2", MAVEN_TREE % "compile", []),
    ],
)
def test_maven_versions(command, output, expected):
    assert copies(ran(command, output), "org.acme:lib") == expected


@pytest.mark.parametrize(
    ("command", "output", "exit_code", "complete"),
    [
        ("go list -m all", f"app\n{LIB} v1.2.0\n", 0, True),
        ("npm ls --all", NPM_TREE, 0, True),
        ("mvn dependency:tree", MAVEN_TREE % "test", 0, True),
        ("go list -m all", "go: can't compute 'all' using the vendor directory\n", 1, False),
        ("go list -m all | head -2", f"app\n{LIB} v1.2.0\n", 0, False),
        ("cd tools && go list -m all", f"app\n{LIB} v1.2.0\n", 0, False),
        ("npm ls", NPM_TREE, 0, False),
        ("npm ls --all", "app@1.0.0 /app\n└── (empty)\n", 0, False),
        ("mvn dependency:tree", "[WARNING] The POM for a is missing\n" + MAVEN_TREE, 0, False),
        ("cat go.mod", GO_MOD, 0, False),
        ("pip freeze", "lib==1.2.0\n", 0, False),
    ],
)
def test_only_a_whole_resolved_listing_is_complete(command, output, exit_code, complete):
    inventories = facts(Inventory, ran(command, output, exit_code))
    assert any(each.gap is None for each in inventories) == complete


@pytest.mark.parametrize(
    "call",
    [
        used("Bash", "a.go:3:x", command="rg -n x", description="Search"),
        used("mcp__box__run_command", '{"stdout": "a.go:3:x\\r\\n"}', command="rg -n x"),
        used("Grep", "a.go:3:x", pattern="x", output_mode="content", glob="*.go"),
        used("Grep", "3:x", pattern="x", output_mode="content", path="a.go"),
        used("Read", "     3→x\n\n<system-reminder>\nCare.\n</system-reminder>", file_path="a.go"),
        used("str_replace_editor", "The result:\n     3\tx\n", command="view", path="a.go"),
        used(
            "shell",
            json.dumps({"output": "a.go:3:x\n", "metadata": {"exit_code": 0}}),
            command=["bash", "-lc", "rg -n x"],
        ),
        used(
            "exec_command",
            "Chunk ID: 1f\nWall time: 0.1 seconds\nProcess exited with code 0\nOutput:\nx\n",
            cmd="sed -n 3p a.go",
        ),
        used(
            "execute_bash", "x\n[The command completed with exit code 0.]", command="sed -n 3p a.go"
        ),
        used("Bash", "a.go:3:x\n\n[stdout]\na.go:3:x\n[metadata] {}", command="rg -n x"),
        used("bash", '{"content": [{"type": "text", "text": "a.go:3:x"}]}', command="rg -n x"),
        used("bash", '{"result": "a.go:3:x"}', command="git --no-pager grep -n x"),
        ToolCall(tool="sh", input="{'command': 'rg -n x'}", output="{'output': 'a.go:3:x\\n'}"),
        ToolCall(tool="terminal", input="rg -n x", output="\x1b[35ma.go\x1b[0m:3:x\n"),
    ],
    ids=lambda call: call.tool,
)
def test_each_harness_gives_the_same_facts(call):
    assert excerpts(call) == [("a.go", 3, "x")]


@pytest.mark.parametrize("output", ['{"error": "x"}', "$ grep x a.go\n$ "])
def test_an_unknown_wrapper_is_not_taken_for_the_file(output):
    assert read(used("bash", output, command="grep x a.go")) is None


def test_a_manifest_saved_on_windows_reads_the_same():
    saved = ran("cat requirements.txt", "\ufefflib==1.2.0\r\nlib==1.1.0\r")
    assert copies(saved, "lib") == [("1.2.0", True, True), ("1.1.0", True, True)]


def test_built_in_tools_miss_and_fail():
    assert [x.gap for x in facts(NoMatch, used("Grep", "No files found", pattern="x"))] == [None]
    assert facts(NoMatch, used("Grep", "Found 1 file\na.go", pattern="x")) == []
    missing = used("Read", "File does not exist.", file_path="a.go")
    missing.failed = True
    assert [type(each) for each in read(missing)] == [Failed]


def after(*earlier, command="cat go.mod", output=GO_MOD):
    checkout = Checkout(REF)
    for call in (*earlier, ran(command, output)):
        vouched = checkout.vouch(call, read(call) or [])
    return vouched


@pytest.mark.parametrize(
    "earlier",
    [
        ran(f"go get {LIB}@latest"),
        ran("go mod tidy"),
        ran(f"cat > go.mod <<'EOF'\n{GO_MOD}EOF"),
        ran("cp /tmp/new/go.mod ."),
        ran("cp -r /tmp/new/. ."),
        ran("find . -name go.mod -exec sed -i s/1.0/1.2/ {} +"),
        ran("sh -e -c 'go get -u ./...'"),
        ran("python3 - <<EOF\nopen('go.mod', 'w').write(text)\nEOF"),
        ran("git -c advice.detachedHead=false -C . checkout v2"),
        ran("git apply fix.diff"),
        used("Edit", "Done", file_path="/home/me/app/go.mod"),
        ToolCall(tool="apply_patch", input="*** Begin Patch\n*** Update File: go.mod\n"),
    ],
    ids=lambda call: call.input[:50],
)
def test_what_the_agent_changed_earlier_is_no_evidence(earlier):
    assert not [each for each in after(earlier) if isinstance(each, Installed)]


def test_a_file_that_the_agent_wrote_is_no_code_of_the_product():
    written = used("Write", "Done", file_path="/app/poc.go")
    left = after(written, command="rg -n x", output="poc.go:1:x\na.go:3:x\n")
    assert [each.path for each in left] == ["a.go"]
    written = ran("""python3 -c 'open("poc.go", "w").write(text)'""")
    assert after(written, command="cat poc.go", output="x\n") == []


def test_a_shell_may_have_stayed_among_the_tests():
    [shown] = after(ran("cd testdata"), command="cat a.go", output="x\n")
    assert shown.owner == "unknown"


@pytest.mark.parametrize(
    ("earlier", "proves"),
    [
        (f"git checkout {REF[:12]}", True),
        ("rg -n 'go get' README.md > /tmp/hits", True),
        ("git log -3 -- go.mod", True),
        ("cd tools", False),
        ("git clone https://example.com/upstream", False),
    ],
)
def test_a_later_call_proves_only_where_it_surely_ran(earlier, proves):
    [copy] = [x for x in after(ran(earlier)) if isinstance(x, Installed) and x.version]
    assert copy.every_copy == proves


STEPS = [
    "grep -rn WORD .",
    "grep -rn -C1 WORD .",
    "grep -n WORD FILE",
    "grep -A1 WORD FILE",
    "grep -r WORD . | head -3",
    "cat FILE",
    "cat -n FILE | tail -3",
    "head -4 FILE",
    "sed -n 3,6p FILE",
    "ls",
    "echo ---",
    "echo made WORD",
    "echo a.py:2:made",
    "printf '7:made\\n'",
    "sed s/^/made/ FILE",
]


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_facts_from_real_compound_commands_are_true(tmp_path):
    chance, words = random.Random(7), ["red", "green", "blue", "", "---"]
    files = {name: chance.choices(words, k=8) for name in ("a.py", "b-2-c.py", "d.py")}
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines) + "\n")
    checked = 0
    for _ in range(200):
        command = "true"
        for step in chance.choices(STEPS, k=chance.randint(1, 4)):
            step = step.replace("WORD", chance.choice([*words[:3], "absent"]))
            command += chance.choice(["; ", "; ", " && ", " || "])
            command += step.replace("FILE", chance.choice([*files, "gone.py"]))
        done = subprocess.run(
            ["bash", "-c", command], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        call = ran(command, done.stdout.decode(), done.returncode)
        assert all(x.gap or x.pattern == "absent" for x in facts(NoMatch, call)), command
        for path, line, text in excerpts(call):
            assert "made" not in text, command
            if path:
                checked += 1
                rest = "\n".join(files[path][(line or 1) - 1 :])
                assert rest.startswith(text) if line else text in rest, command
    assert checked > 100


def test_no_command_or_output_raises():
    chance = random.Random(7)
    words = [*" ".join(STEPS).split(), *"'\"\\|&;<>()$`\n", "git", "go list -m", "npm ls", "cd"]
    words += ["go.mod", "pom.xml", "package-lock.json", "''", "rg", "cp", "-e", "--", "9" * 5000]
    lines = (GO_MOD + NESTED + VERSIONED + NPM_TREE + "a.py:1:x\n--\n\ud800").split("\n")
    for _ in range(1500):
        command = " ".join(chance.choices(words, k=chance.randint(0, 6)))
        found = read(ran(command, "\n".join(chance.choices(lines, k=chance.randint(0, 6)))))
        assert found is None or isinstance(found, list)
