"""Codex's rollout files, and the events that `codex exec --json` prints."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from secjudge.core.errors import InputError
from secjudge.core.messages import Conversation, as_text, first
from secjudge.core.records import read_records
from secjudge.cve.inputs.transcripts.model import LogFile, Records, Transcript, mapping
from secjudge.cve.inputs.values import first_text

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
                transcript.folder = first_text(payload, "cwd") or None
                transcript.ref = first_text(payload, "git.commit_hash") or None
        transcript.conversation.add(_message(record))
    yield _ended(transcript, file)


def _new() -> Transcript:
    return Transcript(conversation=Conversation(unique_ids=True))


def _ended(transcript: Transcript, file: LogFile) -> Transcript:
    talk, threads = transcript.conversation, [transcript.id]
    if not _spawns(talk):
        return transcript
    children = _children_in(folder := file.path.parent.resolve(), folder.stat().st_mtime_ns)
    for thread in threads:  # It grows as sub-agents are read, since they may start their own.
        for child, name in children.get(thread, ()):
            if child not in threads and (records := file.part(Path(name))):
                threads.append(child)
                for record in records:
                    talk.add(_message(record), aside=True)
    transcript.lacks_calls = len(threads) <= _spawns(talk)
    return transcript


def _spawns(talk: Conversation) -> int:
    return sum(call.name == "spawn_agent" and not call.failed for call in talk.calls)


@lru_cache(maxsize=1)
def _children_in(folder: Path, _changed: int) -> dict[str, list[tuple[str, str]]]:
    """Each thread's sub-agents, by id and file. Only a sub-agent's rollout has the link."""
    children = defaultdict(list)
    for path in sorted(folder.glob("*.jsonl*")):
        with suppress(InputError):  # It is reported when the file's own turn comes.
            head = [value for _, value in islice(read_records(path), 1)]
            if parent := first_text(head, "payload.source.subagent.thread_spawn.parent_thread_id"):
                children[parent].append((first_text(head, "payload.id"), path.name))
    return children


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
