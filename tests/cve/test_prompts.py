"""What the judge is shown, and what that costs."""

import json
import re

from hypothesis import given
from hypothesis import strategies as st
from support.results import metric

from secjudge.cve.scoring.outputs import unwrapped
from secjudge.judge.fence import unescape


def words(text):
    return set(re.findall(r"\w+", re.sub(r"\\u\w{4}|\\[ntr]|Document\(|[^ -~]", " ", text)))


def test_every_output_of_the_real_jobs_reaches_the_judge_within_the_budget(cli, real, judge):
    results = cli("grade", *real).json()
    assert len(judge.prompts) <= 120
    assert sum(map(len, judge.prompts)) <= 70_000 * len(results)
    prompts = [unescape(each) for each in judge.prompts if "answer_evidence" in each]
    questions = [question for each in results for question in each["analysis"]["questions"]]
    outputs = [(q, call["output"]) for q in questions for call in q["tool_calls"] if call["output"]]
    assert len(outputs) > 190
    for question, output in outputs:
        own = "".join(each for each in prompts if question["question"] in each)
        assert words(output) <= words(own)
        assert (output in own) == (len(output) <= 1000)


def with_calls(job, outputs):
    calls = [{"tool": "look", "input": f"at {n}", "output": each} for n, each in enumerate(outputs)]
    return job | {"questions": [job["questions"][0] | {"tool_calls": calls}]}


def test_a_repeated_output_or_hit_is_sent_once_in_a_call(grade, demo, judge):
    hit = {"source": "a.c", "content": "int only_once(void);\n" + "// filler\n" * 120}
    outputs = [json.dumps([hit]), json.dumps([hit]), json.dumps([hit | {"source": "b.c"}])]
    grade(with_calls(demo["demo-1"], outputs), "--stages", "investigation")
    (prompt,) = judge.prompts
    assert (prompt.count("only_once(void);\n"), prompt.count("as in step 1")) == (1, 2)
    assert '"source": "b.c"' in prompt


def test_the_judge_and_the_result_are_told_what_did_not_fit(grade, demo, judge):
    job = with_calls(demo["demo-1"], [f"result {n} " * 900 for n in range(60)])
    job["questions"][0]["tool_calls"][:0] = demo["demo-1"]["questions"][0]["tool_calls"]
    label = metric(grade(job, "--stages", "justification"), "JUSTIFICATION_QUALITY")
    (prompt,) = judge.prompts
    assert len(prompt) < 320_000
    assert ": look at 0\n" in prompt.partition("Steps left out")[2]
    assert "allow_objects=True" in prompt.partition("Summary:")[0], "it bears on the flaw"
    assert label["truncated"] and "did not fit" in label["metric_reasoning"]


@given(st.text(st.sampled_from("ab(){}[]\\\"' \n\té<"), max_size=40), st.booleans())
def test_unwrapping_keeps_every_visible_character_of_a_string(code, as_json):
    output = json.dumps({"key": code}) if as_json else f"[Document(page_content={code!r})]"
    assert "".join(code.split()) in "".join(unwrapped(output).split())


def test_source_code_is_not_unwrapped():
    code = 'puts("a\\n");\n{"b\\n", 1},\n(Document(c))'
    assert unwrapped(code) == code
