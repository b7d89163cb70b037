"""Codex's rollout files, and the events that `codex exec --json` prints."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from secjudge.core.messages import Conversation, as_text, first
from secjudge.cve.inputs.transcripts.model import LogFile, Records, Transcript, mapping
from secjudge.cve.inputs.values import first_text, json_object

_INJECTED = re.compile(
    r"\s*(<(environment_context|user_instructions|permissions|turn_\w+|subagent_notification)\b"
    r"|# AGENTS\.md instructions)"
)
_TOOL_ITEMS = ("mcp_tool_call", "collab_tool_call", "web_search", "file_change")


def recognises(record: dict[str, Any]) -> bool:
    kind = record.get("type")
    is_rollout = kind in ("session_meta", "response_item") and "payload" in record
    return is_rollout or kind in ("thread.started", "item.completed")


def read(records: Records, file: LogFile) -> Iterator[Transcript]:
    transcript = _new()
    for record in records:
        payload = mapping(record.get("payload")) or record
        if record.get("type") in ("session_meta", "thread.started"):
            session_id = as_text(first(payload, "id", "thread_id"))
            if transcript.id not in ("", session_id) and transcript.conversation.answer:
                yield _ended(transcript, file)
                transcript = _new()
            if not transcript.id:
                transcript.id, transcript.started = session_id, payload.get("timestamp")
                transcript.repository = first_text(payload, "git.repository_url") or None
                transcript.ref = first_text(payload, "git.commit_hash") or None
        transcript.conversation.add(_message(record))
    yield _ended(transcript, file)


def _new() -> Transcript:
    return Transcript(conversation=Conversation(unique_ids=True))


def _ended(transcript: Transcript, file: LogFile) -> Transcript:
    talk = transcript.conversation
    talk.prompts = [prompt for prompt in talk.prompts if not _INJECTED.match(prompt)]
    for call in talk.calls:  # It grows as sub-agents are read, and they may start their own.
        if call.name == "spawn_agent" and not call.failed:
            records = file.part(
                _rollout_of(as_text(json_object(call.output).get("agent_id")), file)
            )
            transcript.lacks_calls |= records is None
            for record in records or ():
                talk.add(_message(record), aside=True)
    return transcript


def _rollout_of(agent: str, file: LogFile) -> Path:
    """A rollout's name ends in its id. The folder itself stands for one that is not there."""
    named = file.path.parent.glob(f"*-{agent}.jsonl") if re.fullmatch(r"[\w-]+", agent) else ()
    return next((Path(path.name) for path in named), Path())


def _message(record: dict[str, Any]) -> dict[str, Any]:
    """Most `event_msg` records repeat a `response_item`, and are passed over."""
    payload = mapping(record.get("payload"))
    if record.get("type") == "response_item":
        output = mapping(payload.get("output"))
        return payload | output | {"output": None} if "content" in output else payload
    return _from_item(mapping(record.get("item"))) if record.get("type") == "item.completed" else {}


def _from_item(item: dict[str, Any]) -> dict[str, Any]:
    kind = first(item, "type", "item_type")
    if kind in ("agent_message", "assistant_message"):
        return {"role": "assistant", "content": item.get("text")}
    if kind == "command_execution":
        output = {"exit_code": item.get("exit_code"), "output": item.get("aggregated_output")}
        return {
            "type": "function_call",
            "name": "shell",
            "arguments": {"command": item.get("command")},
            "output": output,
            # `failed` is said of any exit code but 0, which a search that finds nothing has too.
            "is_error": item.get("exit_code") is None,
        }
    if kind in _TOOL_ITEMS:
        given = {key: item[key] for key in ("query", "changes", "prompt") if key in item}
        return {"name": kind, "arguments": given, **item, "type": "function_call", "id": None}
    return item if kind == "reasoning" else {}
