"""The Agent Trajectory Interchange Format, which Harbor writes for many agents."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from secjudge.core.errors import InputError
from secjudge.core.messages import Call, as_text, first, text_of
from secjudge.cve.inputs.transcripts.model import LogFile, Records, Transcript, mapping, mappings
from secjudge.cve.inputs.values import dig


def recognises(record: dict[str, Any]) -> bool:
    return as_text(record.get("schema_version")).startswith("ATIF") or (
        "agent" in record and bool(dig(record, "steps.source"))
    )


def read(records: Records, file: LogFile) -> Iterator[Transcript]:
    for number, record in enumerate(records, 1):
        if not (steps := mappings(record.get("steps"))):
            raise InputError(f"{file.path}, record {number} has no steps", "Export it again.")
        own_id = as_text(first(record, "trajectory_id", "session_id"))
        transcript = Transcript(id=own_id, started=steps[0].get("timestamp"))
        waiting = deque([(record, False)])
        while waiting:
            trajectory, aside = waiting.popleft()
            # Steps that were copied for context are in the trajectory that they came from.
            for step in mappings(trajectory.get("steps")):
                if trajectory is record or not step.get("is_copied_context"):
                    _add_step(transcript, step, aside)
            waiting += _linked(trajectory, aside, transcript, file)
        yield transcript


def _add_step(transcript: Transcript, step: dict[str, Any], aside: bool) -> None:
    talk = transcript.conversation
    message = {
        "role": step.get("source"),
        "content": step.get("message"),
        "reasoning": step.get("reasoning_content"),
        "tool_calls": step.get("tool_calls"),
    }
    calls = talk.add(message, aside)
    by_id = {call.id: call for call in calls}
    for result in mappings(mapping(step.get("observation")).get("results")):
        call_id, content = as_text(result.get("source_call_id")), result.get("content")
        if call_id:
            call = by_id.get(call_id)
        elif step.get("source") == "agent" and content is not None:
            call = calls[0] if len(calls) == 1 else _unnamed(transcript, step, bool(calls))
        else:
            continue
        if call and call.output is not None:  # A call can have several results.
            call.output += f"\n{text_of(content)}"
        elif call and call.id is None:
            call.output = text_of(content)
        else:
            answer = {"role": "tool", "id": call.id if call else call_id, "content": content or ""}
            (call,) = talk.add(answer, aside)
        call.delegates |= bool(result.get("subagent_trajectory_ref"))


def _unnamed(transcript: Transcript, step: dict[str, Any], has_calls: bool) -> Call:
    """A result that names no call: one screen for all of a step's, or an action in its text."""
    calls = transcript.conversation.calls
    if has_calls:
        # Which command printed what is not known, so the output must prove nothing of the last.
        calls[-1].arguments = as_text(dig(step, "tool_calls.arguments"))
    else:
        calls.append(Call(name="action", arguments=text_of(step.get("message"))))
    return calls[-1]


def _linked(
    trajectory: dict[str, Any], aside: bool, transcript: Transcript, file: LogFile
) -> Iterator[tuple[dict[str, Any], bool]]:
    """Its sub-agents' trajectories, and its own continuation."""
    embedded = mappings(trajectory.get("subagent_trajectories"))
    yield from ((each, True) for each in embedded)
    known = {as_text(each.get("trajectory_id")) for each in embedded}
    refs = mappings(dig(trajectory, "steps.observation.results.subagent_trajectory_ref"))
    paths = [
        (as_text(ref.get("trajectory_path")), True)
        for ref in refs
        if as_text(ref.get("trajectory_id")) not in known
    ]
    if rest := as_text(trajectory.get("continued_trajectory_ref")):
        paths.append((rest, aside))
        if not aside:  # What it said last was not its answer.
            transcript.conversation.answer = ""
    for path, is_aside in paths:
        records = file.part(Path(path))
        transcript.lacks_calls |= records is None
        yield from ((each, is_aside) for each in records or ())
