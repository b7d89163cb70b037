"""What an agent's commands prove, from its transcript to the decision."""

import json

import pytest

import secjudge

GO_LIST = "go list -m all", "app\ngolang.org/x/net v0.1.0\n"
PINNED = "grep pillow requirements.txt", "pillow==1.2.0\n"
LIB = "example.com/lib"
GO_MOD = f"module example.com/app\n\nrequire {LIB} v1.2.0\n"
REQUIRED = "grep lib go.mod", "\texample.com/lib v1.2.0\n"


def transcript(package, commands):
    task = (
        "Is https://github.com/acme/app affected by CVE-2024-1234?\n\n"
        f"Advisory:\nA flaw.\nPackage {package}: introduced 0, fixed 1.2.0."
    )
    messages = [{"role": "user", "content": task}]
    for place, (command, output) in enumerate(commands):
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": f"c{place}", "function": function}]},
            {"role": "tool", "tool_call_id": f"c{place}", "content": output},
        ]
    return [*messages, {"role": "assistant", "content": "Verdict: code_not_present"}]


@pytest.mark.parametrize(
    ("package", "commands", "supported"),
    [
        ("example.com/lib", [GO_LIST], True),
        ("golang.org/x/net/http2", [GO_LIST], False),
        ("net/http", [GO_LIST], False),
        ("pillow", [("npm ls --all", "app@1.0.0 /app\n└── ms@2.1.3\n")], False),
        ("pillow", [PINNED], True),
        ("pillow", [PINNED, ("cat worker/requirements.txt", "pillow<1.1\n")], False),
        ("pillow", [("grep -A1 pillow uv.lock", 'name = "pillow"\nversion = "1.2.0"\n')], True),
        ("pillow", [("pip freeze", "pillow==1.2.0\n")], False),
        ("example.com/lib", [REQUIRED], True),
        ("example.com/lib", [("go get -u ./...", ""), REQUIRED], False),
        ("example.com/lib", [REQUIRED, ("awk /lib/ api/go.mod", f"\t{LIB} v1.0.0\n")], False),
        ("example.com/lib", [("make bump", ""), REQUIRED], False),
        ("example.com/lib", [("sed -n 1,200p go.mod", GO_MOD)], True),
        ("example.com/lib", [("sed -n 1,3p go.mod", GO_MOD)], False),
        ("example.com/lib", [("cat go.mod", f"{GO_MOD}<9 more lines>\n")], False),
        ("example.com/lib", [("go list -m all", "Permission to use Bash was denied.")], False),
        ("example.com/lib", [("go list -m all", "[Old tool result content cleared]")], False),
        ("example.com/lib", [REQUIRED, ("cat go.work", f"replace {LIB} => {LIB} v1.0.0\n")], False),
        ("example.com/lib", [("find . -name go.mod", "./go.mod\n./api/go.mod\n"), REQUIRED], False),
        ("example.com/lib", [("find . -name go.mod", "./testdata/go.mod\n"), REQUIRED], True),
        ("example.com/lib", [("awk /lib/ api/go.mod", f"\t{LIB} v1.0.0\n"), REQUIRED], False),
        ("example.com/lib", [("grep lib go.sum", f"{LIB} v1.0.0/go.mod h1:x=\n"), REQUIRED], True),
        ("pillow", [("cat Dockerfile", "RUN pip install Pillow==1.0.0\n"), PINNED], False),
        ("pillow", [(PINNED[0], 'pillow==1.2.0; python_version > "3.9"\n')], False),
    ],
)
def test_commands_prove_only_what_they_show(tmp_path, package, commands, supported):
    path = tmp_path / "run.json"
    path.write_text(json.dumps(transcript(package, commands)))
    [job] = secjudge.grade(path, judge="rules").subjects
    assert (job.details["decision"]["status"] == "supported") == supported


@pytest.mark.parametrize(
    ("folder", "result", "supported"),
    [("/tmp/app", {}, True), ("/tmp/app/api", {}, False), ("/tmp/app", {"agentId": "lost"}, False)],
)
def test_a_session_proves_from_its_root_and_only_when_whole(tmp_path, folder, result, supported):
    messages = transcript(LIB, [(f"cd {folder} && cat go.mod", GO_MOD), ("ls", "")])
    log = [{"type": "user", "message": each, "cwd": "/tmp/app"} for each in messages]
    log[-2]["toolUseResult"] = result
    path = tmp_path / "run.json"
    path.write_text(json.dumps(log))
    [job] = secjudge.grade(path, judge="rules").subjects
    assert (job.details["decision"]["status"] == "supported") == supported


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("go version -m app", f"app: go1.22\n\tdep\t{LIB}\tv1.0.0\n\t=>\t{LIB}\t%s\th1:x=\n"),
        ("cat go.work", f"replace {LIB} => {LIB} %s\n"),
    ],
)
@pytest.mark.parametrize(("version", "supported"), [("v1.1.0", True), ("v1.2.0", False)])
def test_a_fixed_replacement_spoils_a_call(tmp_path, command, output, version, supported):
    code = f'package main\nimport "{LIB}"\nfunc main() {{ lib.DecodeAll(nil) }}\n'
    shown = [("cat go.mod", GO_MOD.replace("1.2.0", "1.0.0")), ("cat main.go", code)]
    messages = transcript(LIB, [*shown, (command, output % version)])
    messages[0]["content"] = messages[0]["content"].replace("A flaw.", "A flaw in `DecodeAll()`.")
    messages[-1]["content"] = "Verdict: vulnerable"
    path = tmp_path / "run.json"
    path.write_text(json.dumps(messages))
    [job] = secjudge.grade(path, judge="rules").subjects
    assert (job.details["decision"]["status"] == "supported") == supported
