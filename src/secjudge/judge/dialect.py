"""What one model's server accepts in a request, learnt from its refusals."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Message = dict[str, Any]

_FORMATS = ("json_schema", "json_object", None)
_ABOUT_FORMAT = re.compile(
    r"response.format|json.(schema|object|mode)|structured.output|guided.(json|decoding)|grammar"
)
_ABOUT_SYSTEM_ROLE = re.compile(
    r"system.{0,3} (role|message)|messages\[0\]\.role|roles must alternate"
)


class Request(NamedTuple):
    messages: list[Message]
    schema: dict[str, Any] | None
    max_tokens: int
    fields: dict[str, Any]
    """The model, sampling settings and tools. None means leave it out."""


@dataclass
class Dialect:
    """Starts with the richest request, and gives up only what the server names in a refusal."""

    response_format: str | None = "json_schema"
    length_keywords: bool = True
    cap_name: str = "max_tokens"
    system_role: bool = True
    omitted: set[str] = field(default_factory=set)

    def body(self, request: Request) -> dict[str, Any]:
        messages, schema, max_tokens, fields = request
        body = {k: v for k, v in fields.items() if v is not None and k not in self.omitted}
        body |= {"messages": messages, "stream": False, self.cap_name: max_tokens}
        if not self.system_role and _can_merge(messages):
            merged = f"{messages[0]['content']}\n\n{messages[1]['content']}"
            body["messages"] = [{"role": "user", "content": merged}, *messages[2:]]
        if schema and self.response_format:
            body["response_format"] = {"type": self.response_format}
            if self.response_format == "json_schema":
                body["response_format"]["json_schema"] = {
                    "name": "ratings",
                    "strict": True,
                    "schema": schema if self.length_keywords else _without_lengths(schema),
                }
        return body

    def adapt(self, sent: dict[str, Any], complaint: str) -> str | None:
        """Give up the part of `sent` that the server complains of, and say which that was.

        It goes by what was sent, since concurrent calls bring the same complaint many times.
        """
        sent_format = sent.get("response_format", {})
        if "maxlength" in complaint and _without_lengths(sent_format) != sent_format:
            self.length_keywords = False
            return "length limits left out of the schema"
        if sent_format and _ABOUT_FORMAT.search(complaint):
            step = _FORMATS.index(sent_format["type"]) + 1
            self.response_format = _FORMATS[max(step, _FORMATS.index(self.response_format))]
            return f"{sent_format['type']} not used"
        refused = re.search(r"unsupported|not supported|max_completion_tokens|unknown", complaint)
        if "max_tokens" in sent and "max_tokens" in complaint and refused:
            self.cap_name = "max_completion_tokens"
            return "max_tokens sent as max_completion_tokens"
        for name in ("temperature", "top_p"):
            if name in sent and name in complaint:
                self.omitted.add(name)
                return f"{name} left out"
        if _can_merge(sent["messages"]) and _ABOUT_SYSTEM_ROLE.search(complaint):
            self.system_role = False
            return "system text merged into the user message"
        return None


def _can_merge(messages: list[Message]) -> bool:
    return [message["role"] for message in messages[:2]] == ["system", "user"]


def _without_lengths(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {key: _without_lengths(value) for key, value in schema.items() if key != "maxLength"}
