"""Chat messages: a bare list, or under `messages`."""

from collections.abc import Iterable, Iterator
from typing import Any

from secjudge.core.messages import first, role_of, text_of
from secjudge.cve.inputs.transcripts.model import Transcript

NAME = "chat messages"


def recognises(record: dict[str, Any]) -> bool:
    return bool(role_of(record) or _listed(record))


def read(records: Iterable[dict[str, Any]]) -> Iterator[Transcript]:
    bare = None
    for record in records:
        if messages := _listed(record):
            yield _whole(record, messages)
        else:
            bare = bare or Transcript()
            bare.conversation.add(record)
    if bare:
        yield bare


def _listed(record: dict[str, Any]) -> list[dict[str, Any]]:
    messages = record.get("messages")
    return [each for each in messages if role_of(each)] if isinstance(messages, list) else []


def _whole(record: dict[str, Any], messages: list[dict[str, Any]]) -> Transcript:
    own_id = first(record, "job_id", "id", "session_id", "conversation_id")
    transcript = Transcript(id=str(own_id) if isinstance(own_id, str | int) else None)
    transcript.conversation.add({"role": "system", "content": text_of(record.get("system"))})
    for message in messages:
        transcript.conversation.add(message)
    return transcript
