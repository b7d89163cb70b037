"""Ways in which a wrong "not affected" could look supported. Each changes one sound demo job."""

import json

import pytest


def found(job, code):
    hits = [{"source": "src/app.c", "content": code}]
    job["questions"][1]["tool_calls"].append(
        {"tool": "Code Keyword Search", "input": "usage", "output": json.dumps(hits)}
    )


@pytest.mark.parametrize(
    ("code", "decision"),
    [
        ("{\n    *out = ExtractAll(r, dir);\n}", "hold"),
        ("/* unpack */ ExtractAll(r, dir);", "hold"),
        (" */ ExtractAll(r, dir);", "hold"),
        ("ctx->unpack = ExtractAll;", "hold"),
        ("register(&hooks, tarlite.ExtractAll)", "hold"),
        ("/*\n * Never call ExtractAll(r, dir).\n ** Nor ExtractAll(r).\n */", "supported"),
        ("x = 1; /* not ExtractAll(r) */", "supported"),
        ('log("skipped", "ExtractAll")', "supported"),
    ],
)
def test_application_code_that_uses_the_function_outranks_the_analyzer(grade, demo, code, decision):
    found(demo["demo-2"], code)
    assert grade(demo["demo-2"])["decision"]["status"] == decision


def test_another_package_s_copy_is_not_the_vulnerable_one(grade, demo):
    demo["demo-2"]["questions"][0]["tool_calls"][2]["input"] = "example.com/builder,ExtractAll"
    assert grade(demo["demo-2"])["decision"]["status"] == "hold"


def test_a_second_function_with_the_same_flaw_must_be_traced_too(grade, demo):
    demo["demo-2"]["advisory"]["description"] += " The same flaw is in ExtractFile."
    decision = grade(demo["demo-2"])["decision"]
    assert (decision["status"], "ExtractFile" in decision["reason"]) == ("hold", True)


@pytest.mark.parametrize(
    ("beside", "decision"), [("1.9.0", "supported"), ("1.7.0", "hold"), ("1.7.0-vendor-1", "hold")]
)
def test_every_installed_version_must_be_a_fixed_one(grade, demo, beside, decision):
    job, name = demo["demo-2"], "example.com/tarlite"
    job["advisory"]["affected_versions"] = {name: ["< 1.8.0"]}
    listed = {"found": True, "matching_packages": [f"{name}:1.8.0", f"{name}:{beside}"]}
    job["questions"][0]["tool_calls"].append(
        {"tool": "Function Library Version Finder", "input": name, "output": json.dumps(listed)}
    )
    job["verdict"] = {"label": "false_positive", "reason": "A fixed version is installed."}
    assert grade(job)["decision"]["status"] == decision


@pytest.mark.parametrize(
    ("label", "name", "code", "decision"),
    [
        ("protected_at_runtime", "get_buffer", "b = get_buffer(n)\nload_profile(b)", "hold"),
        ("protected_at_runtime", "is_local", "if is_local(b):\n  load_profile(b)", "supported"),
        ("protected_at_runtime", "sanitize_tags", "b = sanitize_tags(b)", "supported"),
        ("protected_by_compiler", "sanitize_tags", "b = sanitize_tags(b)", "hold"),
        ("requires_configuration", "tag_mode", "tag_mode = read(env)\ntag_mode = OFF", "hold"),
        ("requires_configuration", "tag_mode", "tag_mode = OFF", "supported"),
        ("protected_at_perimeter", "tag_mode", "tag_mode = OFF", "hold"),
        ("protected_at_perimeter", "bind_host", "bind_host = 'localhost'", "supported"),
        ("requires_environment", "x86_64", "ExclusiveArch: x86_64", "supported"),
    ],
)
def test_a_name_must_be_at_work_to_back_a_defence(grade, demo, label, name, code, decision):
    found(demo["demo-1"], code)
    demo["demo-1"]["verdict"] = {"label": label, "reason": f"The application relies on {name}."}
    assert grade(demo["demo-1"] | {"summary": None})["decision"]["status"] == decision


@pytest.mark.parametrize(
    ("source", "decision"), [(None, "supported"), ("transitive_env/tagplugin/api.py", "hold")]
)
def test_a_dependency_that_was_found_is_not_absent(grade, demo, source, decision):
    job = demo["demo-1"]
    job["advisory"]["description"] += " It needs the tagplugin extension."
    hits = [{"source": source, "content": "# tagplugin"}] if source else []
    job["questions"][1]["tool_calls"].append(
        {"tool": "Code Keyword Search", "input": "tagplugin", "output": json.dumps(hits)}
    )
    job["verdict"] = {"label": "requires_dependency", "reason": "It has no tagplugin extension."}
    assert grade(job | {"summary": None})["decision"]["status"] == decision


def test_a_safe_twin_used_elsewhere_is_no_defence(grade, demo):
    job = demo["demo-1"]
    found(job, "settings = quickconf.load_safe_profile(path)")
    locator = job["questions"][0]["tool_calls"][1]
    locator["output"] = locator["output"].replace('["', '["load_safe_profile", "')
    job["verdict"] = {"label": "protected_at_runtime", "reason": "It uses load_safe_profile."}
    assert grade(job | {"summary": None})["decision"]["status"] == "hold"


@pytest.mark.parametrize(("owner", "decision"), [("tar", "supported"), ("unpack", "hold")])
def test_a_common_name_in_another_package_is_no_use_of_the_flaw(grade, demo, owner, decision):
    job = json.loads(json.dumps(demo["demo-2"]).replace("ExtractAll", "Extract"))
    job["advisory"]["description"] = "The unpack.Extract function mishandles tar files."
    found(job, f"{owner}.Extract(r)")
    assert grade(job)["decision"]["status"] == decision
