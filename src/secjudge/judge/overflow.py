"""Prompts that do not fit the model's context: noticing it, and choosing what to give up."""

import re

from secjudge.judge.completion import ContextOverflowError, TokenCapError
from secjudge.judge.ratings import RatingTask

_LEAST_TEXT_CHARS, _LEAST_TOKENS = 400, 1024
_SMALLEST_CONTEXT = 256
# Whole prompts run at 2.2 to 4.1 characters a token with SmolLM2's small vocabulary. Ollama keeps
# half of its context, so a cut one shows at least twice its true ratio.
_SUSPECT_RATIO, _IMPOSSIBLE_RATIO = 4.4, 7
# Padding and rules of dashes take few tokens, and must not pass for a cut.
_PADDING = re.compile(r"(\W)\1{3,}")


class CutDetector:
    """Ollama answers 200 on a prompt that it cut to its context; only the token count shows it."""

    def __init__(self) -> None:
        self._counts: set[int] = set()
        self._cut_at: set[int] = set()

    def check(self, prompt: str, count: int | None) -> None:
        self._counts.add(count or 0)
        if not count or count < _SMALLEST_CONTEXT:  # A short prompt, or a server that cannot count.
            return
        # Most contexts, and their halves, are round. Any other shows when a varying count sticks.
        full = any((count + 4) % step <= 8 for step in (500, 512))
        stuck = count in self._cut_at and len(self._counts) > 1
        ratio = len(_PADDING.sub(" ", prompt)) / count
        if stuck or ratio > (_SUSPECT_RATIO if full else _IMPOSSIBLE_RATIO):
            self._cut_at.add(count)
            raise ContextOverflowError(
                f"The judge read only {count:,} tokens of a prompt of {len(prompt):,} characters",
                "Raise the model's context size on the server (for Ollama, OLLAMA_CONTEXT_LENGTH).",
            )


def smaller_caps(
    task: RatingTask, chars: int, tokens: int, overflow: ContextOverflowError
) -> tuple[int, int]:
    """The caps on each text and on the reply for the next try, or `overflow` if none is left."""
    # Some servers count the token cap against the context too.
    fewer_tokens = max(tokens // 2, min(tokens, _LEAST_TOKENS))
    longest = min(chars, max((len(section.text) for section in task.sections), default=0))
    cap_first = isinstance(overflow, TokenCapError) and fewer_tokens < tokens
    if longest > _LEAST_TEXT_CHARS and not cap_first:
        return max(longest // 2, _LEAST_TEXT_CHARS), fewer_tokens
    if fewer_tokens == tokens:
        raise overflow
    return chars, fewer_tokens
