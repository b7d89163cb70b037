"""Reading, checking and creating test files."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import shared

from secjudge.agent.cases import Case, Expected
from secjudge.agent.project import Project
from secjudge.agent.suite import create_case, load_suite, read_case
from secjudge.core.errors import InputError
from secjudge.core.settings import Settings

MINIMAL = {"input": {"query": "Hi"}, "expected": {}, "thresholds": {"min_score": 70}}


def test_all_nine_real_files_validate(cli):
    folder = shared("evalview")
    outcome = cli("agent", "validate", folder)
    assert outcome.code == 0
    assert len([file for file in folder.glob("*.yaml") if str(file) in outcome.out]) == 9
    assert "12 valid tests, 0 errors" in outcome.out
    assert outcome.err.count("runs through --endpoint") == 3
    assert "unknown key" not in outcome.err


def test_real_files_run_through_the_endpoint_flag(cli, agent):
    outcome = cli("agent", "run", shared("evalview"), "--endpoint", agent.url, "--output", "r.json")
    results = outcome.json("r.json")
    assert (outcome.code, len(results)) == (3, 12)  # Some ask for a judge or a cost.
    assert all(result["score"] is not None and not result["passed"] for result in results)
    assert len(agent.requests) == 10 + 3 + 10  # One test has three turns, and one ten runs.


def test_toml_lists_blank_keys_and_lone_items_are_read(write):
    write(
        "tests/a.toml",
        'name="a"\ntags="Fast"\n[input]\nquery="Hi"\n[expected]\n[thresholds]\nmin_score=1',
    )
    write(
        "tests/b.yml",
        "name: b\ninput: {query: Hi, context: {on_day: 2026-01-02}}\n"
        "expected:\nthresholds: {min_score: 1}",
    )
    write("tests/deep/c.yaml", [{"name": name, **MINIMAL} for name in "cd"])
    write("tests/config.yaml", "not: a test")
    entries, problems = load_suite(Project(Settings()))
    assert ([entry.case.name for entry in entries], problems) == (list("abcd"), [])
    assert entries[0].case.tags == ["fast"]
    assert entries[1].case.input.context == {"on_day": "2026-01-02"}


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (
            {"expected": {"forbiden_tools": []}},
            "'expected.forbiden_tools'. Did you mean forbidden_tools?",
        ),
        ({"expected": {"output": {"not_contain": []}}}, "Did you mean not_contains?"),
        ({"thresholds": {"min_score": 1, "variance": {"run": 3}}}, "'thresholds.variance.run'"),
        ({"turns": [{"query": "a", "expected": {"tool": []}}]}, "'turns[0].expected.tool'"),
        ({"thresholds": {"min_score": 101}}, "thresholds.min_score"),
        ({"thresholds": {"min_score": 1, "weights": {"tool_accuracy": 1}}}, "total 1.7"),
        ({"input": None}, "`input.query` or `turns`"),
        ({"expected": {"tool_categories": ["file_raed"]}}, "Did you mean file_read?"),
        ({"expected": {"output": {"contains": [4812]}}}, "in quotes"),
        ({"expected": {"output": {"regex_patterns": ["("]}}}, "is not valid"),
        (
            {"expected": {"output": {"regex_patterns": ["((a{999}){999}){999}"]}}},
            "regex repeat limit",
        ),
        ({"expected": {"output": {"json_schema": {"type": "text"}}}}, "json_schema is not valid"),
    ],
)
def test_a_bad_file_is_explained_and_does_not_hide_the_others(cli, case, run, keys, said):
    case("bad", **keys)
    case("good")
    outcome = cli("agent", "validate")
    assert (outcome.code, "Valid: good" in outcome.out) == (2, True)
    assert "tests/bad.yaml" in outcome.err
    assert said in outcome.err
    outcome, result = run()
    assert (outcome.code, result["name"], result["passed"]) == (2, "good", True)


def test_an_unknown_key_elsewhere_is_a_warning(cli, case):
    case(descripton="x")
    outcome = cli("agent", "validate")
    assert outcome.code == 0
    assert "Warning: tests/order.yaml: unknown key 'descripton'. Did you mean" in outcome.err


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("name: !!python/object/apply:len [[]]", "YAML tag"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12)),
            "YAML alias expansion limit",
        ),
        ("", "holds no test"),
        ("just words", "Expected `object`"),
        ('name: "\\ud800"', "bad.yaml"),
        ("? 1.5\n: a\n? null\n: b", "JSON cannot carry"),
    ],
)
def test_tags_bombs_and_other_text_are_refused(cli, write, text, said):
    outcome = cli("agent", "validate", write("bad.yaml", text))
    assert (outcome.code, said in outcome.err) == (2, True)


def test_two_tests_cannot_share_a_name(cli, case):
    case(file="a")
    case(file="b")
    assert "is taken by tests/a.yaml" in cli("agent", "validate").err


def test_tests_are_chosen_by_name_or_tag_and_none_is_an_error(case, run):
    case("first")
    case("second", tags=["Smoke"])
    assert run("--tag", "SMOKE")[1]["name"] == run("--test", "second")[1]["name"] == "second"
    assert "Did you mean second?" in run("--test", "secnd")[0].err
    assert run("--tag", "other")[0].code == 2


def test_run_prefers_evalviews_folder(case, write, run):
    case(file="test-cases/order")
    write("tests/fixtures/data.yaml", "not: a test")
    assert run()[0].code == 0


def test_a_created_test_reads_back_and_is_never_overwritten():
    project, query = Project(Settings()), "no: é\n- ${X} \x1b"
    document = {**MINIMAL, "name": "../A b", "input": {"query": query}}
    assert create_case(project, document) == Path("tests/a-b.yaml")
    assert load_suite(project).entries[0].case.input.query == query
    with pytest.raises(InputError, match="already"):
        create_case(project, document)


def test_confined_paths_stay_in_the_project(tmp_path, write):
    outside = write(tmp_path / "outside/a.yaml", {"name": "outside", **MINIMAL})
    write("project/tests/in.yaml", {"name": "inside", **MINIMAL})
    Path("project/tests/link.yaml").symlink_to(outside)
    Path("project/linked").symlink_to(outside.parent)
    project = Project(Settings(tmp_path / "project"))
    paths = [Path("tests"), Path("linked"), Path("../outside"), outside]
    entries, problems = load_suite(project, paths, confined=True)
    assert [entry.case.name for entry in entries] == ["inside"]
    assert ["outside the project" in str(problem) for problem in problems] == [True] * 4
    Path("project/tests/test-cases").symlink_to(outside.parent)
    with pytest.raises(InputError, match="outside the project"):
        create_case(project, {"name": "new", **MINIMAL})


KEYS = st.sampled_from(
    [*Case.__struct_fields__, *Expected.__struct_fields__, "query", "json_schema", "$ref"]
)
DATA = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(st.dictionaries(KEYS, DATA, max_size=2))
def test_any_data_is_a_test_or_a_clear_error(keys):
    try:
        assert read_case({"name": "a", **MINIMAL, **keys}, Project(Settings()), "here").script
    except InputError as error:
        assert error.cause.startswith("here")
