import msgspec
from hypothesis import given
from hypothesis import strategies as st

from secjudge.cve.inputs.exploitiq.mlops.rows import Row, StoredRow, missing_rows


def row(
    question, answer="Yes.", score="1.0", metric="AGENT_LOOP_ANSWER_QUALITY", node="AGENT_LOOP"
):
    return Row(
        job_id="job",
        cve="CVE-2024-1234",
        component="demo",
        component_version="1",
        llm_node=node,
        metric_name=metric,
        metric_score=score,
        metric_reasoning="",
        model_input=question,
        model_output=answer,
    )


def stored(rows, **changes):
    return [msgspec.convert(msgspec.to_builtins(each) | changes, StoredRow) for each in rows]


ROWS = st.lists(
    st.builds(
        row,
        st.sampled_from(["Is it called?", "Is it shipped?"]),
        st.sampled_from(["Yes.", "No."]),
        st.sampled_from(["0.5", "1.0"]),
        st.sampled_from(["AGENT_LOOP_ANSWER_QUALITY", "AGENT_LOOP_REASONING_QUALITY"]),
    )
)


@given(ROWS, ROWS, st.booleans())
def test_sending_the_missing_rows_completes_a_job_exactly(sent, unsent, texts_dropped):
    changes = {"model_input": None, "model_output": None} if texts_dropped else {}
    missing = missing_rows(unsent + sent, stored(sent, **changes))
    assert len(missing) == len(unsent)
    assert missing_rows(unsent + sent, stored(sent + missing, **changes)) == []


@given(ROWS)
def test_another_score_or_answer_does_not_make_a_new_row(rows):
    assert missing_rows(rows, stored(rows, metric_score="None", model_output="Other.")) == []


def test_equal_questions_are_told_apart_by_their_answers():
    first, second = row("Is it called?", "Yes."), row("Is it called?", "No.")
    assert missing_rows([first, second], stored([second])) == [first]


def test_a_question_stored_twice_does_not_stand_for_another():
    first, second = row("Is it called?"), row("Is it shipped?")
    assert missing_rows([first, second], stored([first, first])) == [second]


def test_rows_of_a_grader_that_sent_whole_texts_are_recognised():
    ours = [row("x" * 1999 + "…"), row(None, None, metric="SUMMARY_QUALITY", node="SUMMARIZE")]
    assert missing_rows(ours, stored(ours, model_input="x" * 5000)) == []
