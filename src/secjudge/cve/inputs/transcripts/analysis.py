"""A transcript as an `Analysis` of one question."""

import logging
import re

from secjudge.core.errors import InputError
from secjudge.core.messages import Call, Conversation
from secjudge.cve.inputs.transcripts.model import Transcript
from secjudge.cve.inputs.transcripts.task import advisory_in, product_in, split_advisory
from secjudge.cve.inputs.transcripts.verdict import verdict_in
from secjudge.cve.inputs.values import loose_json
from secjudge.cve.labels import clean_timestamp, ids_in
from secjudge.cve.model import Advisory, Analysis, Question, ToolCall

log = logging.getLogger(__name__)

# What Claude Code and Codex say in the user's name. It stays in a log that is converted.
_INJECTED = re.compile(
    r"\A\s*# AGENTS\.md instructions.*|<(system-reminder|local-command-\w+|\w+[-_]notification"
    r"|environment_context|(?:user|apps|skills|plugins)_instructions|permissions instructions"
    r"|turn_\w+|recommended_plugins|user_shell_command)>.*?(</\1>|\Z)",
    re.DOTALL,
)
_HANDS_OVER = re.compile(
    r"(.*__)?(finish|done|submit\w*|final\w*|attempt_completion|\w*task_complete|structured_?output"
    r"|\w*(answer|verdict))",
    re.IGNORECASE,
)
_ECHOES_A_MODEL = re.compile(
    r"task\w*|\w*agents?|wait|delegate\w*|transfer_to\w*|think|todo\w*|update_plan", re.IGNORECASE
)


def analysis_of(transcript: Transcript, job_id: str, named: str | None, where: str) -> Analysis:
    """`named` is the CVE that the user gave."""
    talk = transcript.conversation
    talk.prompts = list(filter(None, (_INJECTED.sub("", each).strip() for each in talk.prompts)))
    questions = [split_advisory(prompt)[0] for prompt in talk.prompts]
    asked = "\n\n".join(questions)
    cve, others = _cve_of(talk, asked, named, where)
    latest = next(filter(None, map(ids_in, reversed(questions))), [cve])
    product = product_in(asked, "\n\n".join(talk.prompts))
    repository = product.repository or transcript.repository
    # The log's checkout may be another than the one that the task names.
    ref = product.ref or (None if product.repository else transcript.ref)
    image, _, tag = (product.image or "").rpartition(":")
    question = Question(
        question="\n\n".join(talk.prompts),
        answer=_answer(talk),
        tool_calls=[
            _tool_call(call, number, transcript.folder) for number, call in enumerate(talk.calls, 1)
        ],
        calls_recorded=not (transcript.lacks_calls or talk.has_lost_calls),
    )
    return Analysis(
        job_id=job_id,
        cve_id=cve,
        form="transcript",
        questions=[question],
        verdict=verdict_in(question.answer, cve, others, latest),
        advisory=_advisory(talk, cve, others),
        no_checklist_reason="A transcript is one question, and has no checklist.",
        component=repository or image,
        component_version=(ref or "") if repository else tag,
        repository=repository,
        ref=ref,
        image=product.image,
        execution_start_timestamp=clean_timestamp(transcript.started, where),
    )


def _cve_of(talk: Conversation, asked: str, named: str | None, where: str) -> tuple[str, list[str]]:
    """The CVE, and the others that the task asks about. An advisory mentions more than its own."""
    ids = _cves_in(asked) or _cves_in("\n".join(talk.prompts))
    if not ids:
        ids = [named] if named else _cves_in("\n".join(talk.instructions))
    if named in ids:
        return named, [each for each in ids if each != named]
    if len(ids) == 1:
        if named:
            log.warning("%s is about %s, so --cve does not apply to it.", where, ids[0])
        return ids[0], []
    found = f"several CVEs ({', '.join(ids[:5])})" if ids else "no CVE"
    raise InputError(f"The task in {where} names {found}", "Say which it is about with --cve.")


def _cves_in(text: str) -> list[str]:
    """A GHSA id beside a CVE is taken for its alias."""
    ids = ids_in(text)
    return [each for each in ids if each.startswith("CVE")] or ids


def _advisory(talk: Conversation, cve: str, others: list[str]) -> Advisory:
    headed = (split_advisory(text)[1] for text in (*talk.prompts, *talk.instructions))
    text = next(filter(None, headed), None) or next(
        (prompt for prompt in talk.prompts if cve in ids_in(prompt)), ""
    )
    # With several CVEs it is not known whose package or range is whose.
    advisory = Advisory(description=text) if others else advisory_in(text)
    advisory.ids = list(dict.fromkeys([cve, *ids_in("\n".join(talk.prompts)), *advisory.ids]))
    return advisory


def _answer(talk: Conversation) -> str:
    """Some agents end by calling a tool with their answer, and may add a word after it."""
    for call in reversed(talk.latest):
        if _HANDS_OVER.fullmatch(call.name) and not call.failed:
            given = loose_json(call.arguments)
            values = list(given.values()) if isinstance(given, dict) else [given or call.arguments]
            is_text = len(values) == 1 and isinstance(values[0], str)
            said = values if is_text else [call.arguments] if values else [call.thought]
            return "\n\n".join(filter(None, [*said, talk.answer]))
    return talk.answer


def _tool_call(call: Call, number: int, folder: str | None) -> ToolCall:
    hands_over = bool(_HANDS_OVER.fullmatch(call.name))
    return ToolCall(
        tool=call.name,
        input=call.arguments,
        output=(call.output or "") if hands_over else call.output,
        failed=call.failed,
        span_id=call.id or f"call-{number}",
        thought=call.thought,
        checkout=folder,
        hearsay=hands_over or call.delegates or bool(_ECHOES_A_MODEL.fullmatch(call.name)),
    )
