"""What the judge is asked, and the strict reading of what it answers."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from secjudge.judge import fence
from secjudge.judge.fence import Section

_EVIDENCE_CHARS, _QUOTE_CHARS = 400, 200
_MOST_OBJECT_STARTS = 200


class RatingTask(NamedTuple):
    """One call's worth of judging. Only `sections` may hold users' text."""

    version: str
    instructions: str
    criteria: Mapping[str, str]
    """Each criterion's name, and what it asks."""
    scale: Sequence[str]
    """What each rating means, from 0 up. Higher is better."""
    sections: Sequence[Section]

    def system_prompt(self) -> str:
        scale = "\n".join(f"{rating}: {anchor}" for rating, anchor in enumerate(self.scale))
        criteria = "\n".join(f"{name}: {asks}" for name, asks in self.criteria.items())
        return (
            f"{self.instructions.strip()}\n\n{fence.RULES}\n\nCriteria:\n{criteria}\n\n"
            f"Ratings:\n{scale}\n\n"
            "Reply with one JSON object and nothing else. It has one key per criterion, and each "
            'value is an object with, in this order: "evidence", one or two sentences on what the '
            'material shows; "quote", a short passage copied exactly from the material, or "" if '
            f'none applies; "rating", an integer from 0 to {len(self.scale) - 1}.'
        )

    def schema(self) -> dict[str, Any]:
        # Evidence comes first so that the rating follows from it. Lengths make small models stop.
        criterion = _strict_object(
            {
                "evidence": {"type": "string", "maxLength": _EVIDENCE_CHARS},
                "quote": {"type": "string", "maxLength": _QUOTE_CHARS},
                "rating": {"type": "integer", "enum": list(range(len(self.scale)))},
            }
        )
        return _strict_object(dict.fromkeys(self.criteria, criterion))


class Rating(NamedTuple):
    rating: int
    evidence: str
    quote: str
    """Empty when the judge gave none, or gave one that is not in the material."""
    quote_dropped: bool


class UnusableReplyError(Exception):
    """The reply does not rate every criterion on the scale."""


def read_ratings(reply: str, task: RatingTask) -> dict[str, Rating]:
    """Every criterion's rating. Nothing is repaired, clamped or filled in."""
    material = [_squeezed(section.text) for section in task.sections]
    candidates = [
        found
        for found, written in _objects(reply, task.criteria)
        # Ratings that stand in the material are its author's, repeated by the judge.
        if found.keys() & task.criteria.keys() and not _is_in(material, fence.unescape(written))
    ]
    if not candidates:
        raise UnusableReplyError("it holds no JSON object with the criteria")
    if any(other != candidates[0] for other in candidates):
        raise UnusableReplyError("it holds two conflicting answers")
    ratings = {}
    for name in task.criteria:
        entry = candidates[0].get(name)
        if not isinstance(entry, dict) or not isinstance(entry.get("evidence"), str):
            raise UnusableReplyError(f"it does not give evidence and a rating for {name}")
        rating = entry.get("rating")
        if rating is None or isinstance(rating, bool) or rating not in range(len(task.scale)):
            raise UnusableReplyError(f"its rating of {name} is not on the scale")
        quote = _text(str(entry.get("quote") or ""))
        real = not quote or _is_in(material, quote)
        ratings[name] = Rating(
            int(rating), _text(entry["evidence"]), quote if real else "", not real
        )
    return ratings


def _strict_object(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _objects(text: str, criteria: Iterable[str]) -> Iterator[tuple[dict[str, Any], str]]:
    """Each JSON object, and its text, in a reply that may have prose or a code fence too."""
    # Not strict, since models put raw line breaks into the code that they quote.
    decoder, position = json.JSONDecoder(object_pairs_hook=_refuse_repeats, strict=False), 0
    answer_start = re.compile(rf'\{{\s*"(?:{"|".join(map(re.escape, criteria))})"')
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
            yield found, text[position:end]
            position = end
    raise UnusableReplyError("it is not one JSON object")


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if any(found[key] is not value and found[key] != value for key, value in pairs):
        raise UnusableReplyError("it gives two values for one key")
    return found


def _text(written: str) -> str:
    """As it stood before the prompt's escapes. A lone surrogate could not be stored."""
    return fence.unescape(written[:2000]).encode(errors="replace").decode().strip()


def _is_in(material: list[str], passage: str) -> bool:
    passage = _squeezed(passage)
    return any(passage in text for text in material)


def _squeezed(text: str) -> str:
    """Tool output is often JSON, and a judge quotes its code with or without JSON's escapes."""
    for escape in ("\\n", "\\t", "\\r"):
        text = text.replace(escape, " ")
    return "".join(text.replace("\\", "").split())
