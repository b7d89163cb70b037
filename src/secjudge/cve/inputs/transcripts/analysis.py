"""A transcript as an `Analysis` of one question."""

from secjudge.core.errors import InputError
from secjudge.cve.inputs.transcripts.model import Transcript
from secjudge.cve.inputs.transcripts.task import advisory_in, product_in
from secjudge.cve.inputs.transcripts.verdict import verdict_in
from secjudge.cve.labels import ids_in
from secjudge.cve.model import Analysis, Question, ToolCall


def analysis_of(transcript: Transcript, job_id: str, cve: str | None, where: str) -> Analysis:
    talk = transcript.conversation
    task = "\n\n".join(talk.prompts)
    if not (cve := cve or next(iter(ids_in(task)), None)):
        raise InputError(f"The task in {where} names no CVE", "Name it with --cve.")
    repository, ref = product_in(task)
    calls = [
        ToolCall(
            tool=call.name,
            input=call.arguments,
            output=call.output,
            failed=call.failed,
            span_id=call.id,
            thought=call.thought,
        )
        for call in talk.calls
    ]
    return Analysis(
        job_id=job_id,
        cve_id=cve,
        form="transcript",
        questions=[Question(question=task, answer=talk.answer, tool_calls=calls)],
        verdict=verdict_in(talk.answer),
        advisory=advisory_in(task),
        no_checklist_reason="A transcript is one question, and has no checklist.",
        component=repository or "",
        component_version=ref or "",
        repository=repository,
        ref=ref,
    )
