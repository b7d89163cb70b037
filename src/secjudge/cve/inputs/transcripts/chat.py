"""Chat messages: a bare list, or under `messages`."""

from collections.abc import Iterator
from typing import Any

from secjudge.core.errors import InputError
from secjudge.core.messages import Conversation, as_text, first, role_of, text_of
from secjudge.cve.inputs.transcripts.model import LogFile, Records, Transcript, mapping, mappings


def recognises(record: dict[str, Any]) -> bool:
    return bool(role_of(record)) or any(map(role_of, _listed(record)))


def read(records: Records, file: LogFile) -> Iterator[Transcript]:
    bare, has_whole = None, False
    for number, record in enumerate(records, 1):
        if messages := _listed(record):
            has_whole = True
            yield _whole(record, messages)
        elif role_of(record) or "role" in record:
            bare = bare or Transcript()
            bare.conversation.add(record)
        elif has_whole:
            raise InputError(f"{file.path}, record {number} has no messages", "Remove it.")
    if bare:
        yield bare


def _listed(record: dict[str, Any]) -> list[dict[str, Any]]:
    return mappings(first(record, "messages", "contents"))


def _whole(record: dict[str, Any], messages: list[dict[str, Any]]) -> Transcript:
    system = {"role": "system", "content": text_of(record.get("system"))}
    # A request may be saved together with the completion that answers it.
    replies = [mapping(each.get("message")) for each in mappings(record.get("choices"))[:1]]
    return Transcript(
        id=as_text(first(record, "job_id", "id", "session_id", "conversation_id")),
        conversation=Conversation([system, *messages, *replies]),
    )
