"""What the judge is asked, and the strict reading of what it answers."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from secjudge.judge import fence
from secjudge.judge.completion import REASONING_START
from secjudge.judge.fence import Section

_EVIDENCE_CHARS, _QUOTE_CHARS = 400, 200
_MOST_OBJECT_STARTS = 200
# Any other word after an answer may take it back, so only these courtesies can follow it.
_SIGN_OFF = re.compile(
    r"(?:[\s`\].,!?]|</(?:answer|json|output)>|(?:done|thanks?|please|hope|helps|let|me|know|if|i"
    r"|you|need|have|any|anything|else|more|further|details?|questions|that|this|is|my|the"
    r"|assessment|evaluation)\b)*+"
)
_CALLED_A_DRAFT = re.compile(r"\bdraft\b[^.\n]{0,20}[\s`]*(?:json\s*)?\Z", re.IGNORECASE)


class Further(NamedTuple):
    """Keys that the reply gives before its ratings. Whoever asks for them checks them."""

    description: str
    schemas: Mapping[str, Any]


class RatingTask(NamedTuple):
    """One call's worth of judging. Only `sections` may hold users' text."""

    version: str
    instructions: str
    criteria: Mapping[str, str]
    """Each criterion's name, and what it asks."""
    scale: Sequence[str]
    """What each rating means, from 0 up. Higher is better."""
    sections: Sequence[Section]
    further: Further = Further("", {})

    def system_prompt(self) -> str:
        scale = "\n".join(f"{rating}: {anchor}" for rating, anchor in enumerate(self.scale))
        criteria = "\n".join(f"{name}: {asks}" for name, asks in self.criteria.items())
        return (
            f"{self.instructions.strip()}\n\n{fence.RULES}\n\nCriteria:\n{criteria}\n\n"
            f"Ratings:\n{scale}\n\n"
            'Reply with only a JSON object that gives each criterion {"evidence": one or two '
            'sentences, "quote": a short passage copied exactly or "", "rating": an integer}.'
            f"{self.further.description}"
        )

    def schema(self) -> dict[str, Any]:
        # Evidence comes first so that the rating follows from it. Lengths make small models stop.
        criterion = strict_object(
            {
                "evidence": {"type": "string", "maxLength": _EVIDENCE_CHARS},
                "quote": {"type": "string", "maxLength": _QUOTE_CHARS},
                "rating": {"type": "integer", "enum": list(range(len(self.scale)))},
            }
        )
        return strict_object({**self.further.schemas, **dict.fromkeys(self.criteria, criterion)})


class Rating(NamedTuple):
    rating: int
    evidence: str
    quote: str
    """Empty when the judge gave none, or gave one that is not in the material."""
    quote_dropped: bool


class UnusableReplyError(Exception):
    """The reply does not rate every criterion on the scale."""


def read_reply(reply: str, task: RatingTask) -> tuple[dict[str, Rating], dict[str, Any]]:
    """Every criterion's rating, and the further keys. Nothing is repaired, clamped or filled in."""
    material = [squeezed(section.text) for section in task.sections]
    answer = _only_answer(reply, task, material)
    ratings = {}
    for name in task.criteria:
        entry = answer.get(name)
        if not isinstance(entry, dict) or not isinstance(entry.get("evidence"), str):
            raise UnusableReplyError(f"it does not give evidence and a rating for {name}")
        rating = entry.get("rating")
        if rating is None or isinstance(rating, bool) or rating not in range(len(task.scale)):
            raise UnusableReplyError(f"its rating of {name} is not on the scale")
        quote = as_written(str(entry.get("quote") or ""))
        real = not quote or _is_in(material, quote)
        ratings[name] = Rating(
            int(rating), as_written(entry["evidence"]), quote if real else "", not real
        )
    return ratings, {key: answer[key] for key in task.further.schemas if key in answer}


def _only_answer(reply: str, task: RatingTask, material: list[str]) -> dict[str, Any]:
    """The answer must be the reply's last word: what follows it may take it back, in any form."""
    answers = [
        (found, start, end)
        for found, start, end in _objects(reply, [*task.further.schemas, *task.criteria])
        # Ratings that stand in the material are its author's, repeated by the judge.
        if (found.keys() & task.criteria.keys() or '"rating"' in reply[start:end].lower())
        and not _is_in(material, fence.unescape(reply[start:end]))
    ]
    if not answers:
        raise UnusableReplyError("it holds no JSON object with the criteria")
    answer, start, end = answers[-1]
    known = {*task.criteria, *task.further.schemas}
    nested = answer.keys() & known and any(
        isinstance(value, dict | list) for key, value in answer.items() if key not in known
    )
    if nested or any(other != answer for other, *_ in answers):
        raise UnusableReplyError("it holds two conflicting answers")
    if _CALLED_A_DRAFT.search(reply[:start][-60:]) or REASONING_START.search(reply, 0, start):
        raise UnusableReplyError("its answer is only a draft")
    if not _SIGN_OFF.fullmatch(reply[end:].lower()):
        raise UnusableReplyError("it goes on after its answer, which may be only a draft")
    return answer


def strict_object(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _objects(text: str, keys: Iterable[str]) -> Iterator[tuple[dict[str, Any], int, int]]:
    """Each JSON object, and where it stands, in a reply that may have prose or a code fence too."""
    # Not strict, since models put raw line breaks into the code that they quote.
    decoder, position = json.JSONDecoder(object_pairs_hook=_refuse_repeats, strict=False), 0
    answer_start = re.compile(rf'\{{\s*"(?:{"|".join(map(re.escape, keys))})"')
    for _ in range(_MOST_OBJECT_STARTS):
        if (position := text.find("{", position)) < 0:
            return
        try:
            found, end = decoder.raw_decode(text, position)
        except (ValueError, RecursionError):
            if answer_start.match(text, position):  # A whole one beside it may be only a draft.
                raise UnusableReplyError("its JSON is broken or cut off") from None
            position += 1
        else:
            yield found, position, end
            position = end
    raise UnusableReplyError("it is not one JSON object")


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if any(found[key] is not value and found[key] != value for key, value in pairs):
        raise UnusableReplyError("it gives two values for one key")
    return found


def as_written(written: str) -> str:
    """As it stood before the prompt's escapes. A lone surrogate could not be stored."""
    return fence.unescape(written[:2000]).encode(errors="replace").decode().strip()


def _is_in(material: list[str], passage: str) -> bool:
    passage = squeezed(passage)
    return any(passage in text for text in material)


def squeezed(text: str) -> str:
    """Tool output is often JSON, and a judge quotes its code with or without JSON's escapes."""
    for escape in ("\\n", "\\t", "\\r"):
        text = text.replace(escape, " ")
    return "".join(text.replace("\\", "").split())
