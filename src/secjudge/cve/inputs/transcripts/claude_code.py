"""Claude Code's session logs, and what it prints under `--output-format stream-json`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from secjudge.core.messages import Conversation, as_text, first
from secjudge.cve.inputs.transcripts.model import LogFile, Records, Transcript, mapping


def recognises(record: dict[str, Any]) -> bool:
    is_turn = record.get("type") in ("user", "assistant") and "role" in mapping(
        record.get("message")
    )
    return is_turn or (record.get("type"), record.get("subtype")) == ("system", "init")


def read(records: Records, file: LogFile) -> Iterator[Transcript]:
    session = _Session()
    for record in records:
        session_id = as_text(first(record, "sessionId", "session_id"))
        # A resumed session goes on under a new id. One that starts afresh has no parent.
        is_fresh = recognises(record) and not (record.get("parentUuid") or _is_aside(record))
        if is_fresh and session.transcript.id not in ("", session_id) and session_id:
            yield session.ended(file)
            session = _Session()
        session.add(record, _is_aside(record))
        if session_id and recognises(record) and not _is_aside(record):
            session.transcript.id = session_id
    yield session.ended(file)


def _is_aside(record: dict[str, Any]) -> bool:
    return bool(record.get("isSidechain") or record.get("parent_tool_use_id"))


class _Session:
    def __init__(self) -> None:
        self.transcript = Transcript(conversation=Conversation(unique_ids=True))
        self._seen: set[str] = set()
        self._reply: tuple[object, str] = None, ""
        self._agents: list[str] = []
        self._heard: set[str] = set()
        """The sub-agents whose messages have been read. One may have no id."""

    def add(self, record: dict[str, Any], aside: bool) -> None:
        talk, uuid = self.transcript.conversation, as_text(record.get("uuid"))
        self.transcript.started = self.transcript.started or record.get("timestamp")
        self.transcript.folder = self.transcript.folder or as_text(record.get("cwd")) or None
        if uuid and uuid in self._seen:
            return
        self._seen.add(uuid)
        if record.get("type") == "result" and record.get("structured_output"):
            talk.answer = as_text(record["structured_output"])
        message = mapping(record.get("message"))
        if not message or record.get("isCompactSummary"):
            return
        if aside:
            self._heard.add(as_text(record.get("agentId")))
        calls = talk.add(message | {"role": "system"} if record.get("isMeta") else message, aside)
        result = mapping(first(record, "toolUseResult", "tool_use_result"))
        if agent := as_text(result.get("agentId")):
            self._agents.append(agent)
            for call in calls:
                call.delegates = True
        if record.get("type") == "assistant" and not aside:
            self._join_blocks(message.get("id"))

    def _join_blocks(self, reply_id: object) -> None:
        """Each block of one reply has a line of its own."""
        talk, (last_id, last_text) = self.transcript.conversation, self._reply
        if reply_id and reply_id == last_id and talk.answer not in ("", last_text):
            talk.answer = f"{last_text}\n{talk.answer}".lstrip()
        self._reply = reply_id, talk.answer

    def ended(self, file: LogFile) -> Transcript:
        for path in self._agent_files(file.path):
            for record in file.part(path) or ():
                self.add(record, aside=True)
        unheard = set(self._agents) - self._heard
        self.transcript.lacks_calls = bool(unheard) and "" not in self._heard
        return self.transcript

    def _agent_files(self, log: Path) -> Iterator[Path]:
        """They lie under `<session>/subagents`, or in older versions beside the log."""
        names = {log.name.partition(".json")[0], self.transcript.id}
        for name in sorted(name for name in names if re.fullmatch(r"\w[\w .-]{0,200}", name)):
            found = sorted((log.parent / name / "subagents").rglob("agent-*.jsonl*"))
            yield from (path.relative_to(log.parent) for path in found)
        yield from (Path(f"agent-{agent}.jsonl") for agent in self._agents)
