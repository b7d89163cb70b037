"""What an agent's commands prove, from its transcript to the decision."""

import json

import pytest

import secjudge

GO_LIST = "go list -m all", "app\ngolang.org/x/net v0.1.0\n"
PINNED = "grep pillow requirements.txt", "pillow==1.2.0\n"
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
    ],
)
def test_commands_prove_only_what_they_show(tmp_path, package, commands, supported):
    path = tmp_path / "run.json"
    path.write_text(json.dumps(transcript(package, commands)))
    [job] = secjudge.grade(path, judge="rules").subjects
    assert (job.details["decision"]["status"] == "supported") == supported
