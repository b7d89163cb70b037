"""Recording what an agent said, so that its tests can be replayed with no network."""

import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from secjudge.agent.cases import Case, CaseTurn, ToolMock
from secjudge.agent.checks import NO_MOCK
from secjudge.agent.mentions import named_among
from secjudge.agent.project import Project
from secjudge.agent.results import Call, Turn, refuse_newer
from secjudge.agent.saved import VERSION, file_for, now, read_object
from secjudge.core.errors import InputError
from secjudge.core.files import convert, inside
from secjudge.core.messages import UNNAMED
from secjudge.core.output import shorten, to_json, write_json
from secjudge.core.redaction import mask, mask_all

_RECORD_AGAIN = "Record it with 'secjudge agent run --record'."


class _Interaction(Struct, kw_only=True):
    """A `tool` call with its result, or the agent's whole `response` to one query."""

    kind: str = "tool"
    tool: str | None = None
    params: dict[str, Any] | None = None
    returns: Any = None
    error: str | None = None
    names: list[str] | None = None
    """The words of a reply that may be tools. Older cassettes have none."""


class _File(Struct, kw_only=True):
    version: int = VERSION
    test_name: str
    recorded_at: str = ""
    adapter: str | None = None
    interactions: list[_Interaction] = []


class Cassette:
    """One test's recording. Values are compared as they are stored: with secrets masked."""

    def __init__(self, project: Project, case: Case) -> None:
        name = re.sub(r'^\.|[<>:"|?*\x00-\x1f]', "_", re.sub(r"[/\\]", "__", mask(case.name)))
        self._case, self._stem = case, project.home / "cassettes" / name
        self._folder = project.folder
        self._recorded: list[_Interaction] = []
        self._file: _File | None = None

    def answer(self, call: Call) -> tuple[Call, float]:
        """A live model's call with its result, and the milliseconds that its mock stands for."""
        mock = self._mock(call)
        source = mock or self._take("tool", call.tool, call.arguments)
        result, error = (source.returns, source.error) if source else (None, NO_MOCK)
        done = Call(call.tool, call.arguments, result, error)
        self._recorded.append(
            _Interaction(
                tool=done.tool, params=done.arguments, returns=done.result, error=done.error
            )
        )
        return done, mock.latency_ms if mock else 0

    def note(self, planned: CaseTurn, turn: Turn, names: list[str] | None) -> None:
        request = self._request(planned)
        self._recorded.append(
            _Interaction(kind="response", params=request, returns=turn, names=names)
        )

    def save(self, is_chat: bool) -> None:
        file = _File(
            test_name=self._case.name,
            recorded_at=now(),
            adapter="openai" if is_chat else "http",
            interactions=self._recorded,
        )
        write_json(self._path(), mask_all(msgspec.to_builtins(file)))

    def replay(self, planned: CaseTurn) -> Turn:
        path = self._path()
        if not path.exists():
            raise InputError(f"There is no cassette {path}", _RECORD_AGAIN)
        found = self._take("response", None, self._request(planned))
        if found is None:
            raise InputError(
                f"{path} has no reply left for '{shorten(mask(planned.query), 80)}' that matches "
                "this test's context, tools and system prompt",
                _RECORD_AGAIN,
            )
        turn = convert(found.returns, Turn, path)
        has_unnamed = any(call.tool == UNNAMED for call in turn.calls)
        if has_unnamed and found.names is None and self._case.forbidden_tools:
            raise InputError(f"{path} has a step whose tool it did not keep", _RECORD_AGAIN)
        later = named_among(found.names or (), self._case.forbidden_tools)
        turn.named = list(dict.fromkeys(turn.named + later))
        for call in turn.calls if self._loaded().adapter == "openai" else ():
            recorded = self._take("tool", call.tool, call.arguments)
            source = recorded and (self._mock(call) or recorded)
            if not source or mask_all([source.returns, source.error]) != [call.result, call.error]:
                raise InputError(
                    f"{path} does not match the arguments or the mocked result of the call "
                    f"{call.tool} {shorten(to_json(call.arguments, -1), 200)}",
                    _RECORD_AGAIN,
                )
        return turn

    def _request(self, planned: CaseTurn) -> dict[str, Any]:
        script = [turn.query for turn in self._case.script]
        return {
            "query": planned.query,
            "context": planned.context,
            "conversation": script if len(script) > 1 else None,
            "tools": msgspec.to_builtins(self._case.tools),
            "system_prompt": self._case.adapter_config.system_prompt,
        }

    def _mock(self, call: Call) -> ToolMock | None:
        for mock in self._case.mocks.tool_mocks:
            if mock.tool == call.tool and mock.match_params.items() <= call.arguments.items():
                return mock
        return None

    def _take(self, kind: str, tool: str | None, params: dict[str, Any]) -> _Interaction | None:
        """The first unused interaction with these very arguments."""
        wanted, left = mask_all(params), self._loaded().interactions
        for index, each in enumerate(left):
            if (each.kind, each.tool) == (kind, tool) and mask_all(each.params or {}) == wanted:
                return left.pop(index)
        return None

    def _loaded(self) -> _File:
        if self._file is None:
            path = self._path()
            self._file = _read(path) if path.exists() else _File(test_name=self._case.name)
        return self._file

    def _path(self) -> Path:
        return inside(file_for(mask(self._case.name), self._stem, ".json"), self._folder)


def _read(path: Path) -> _File:
    data = read_object(path)
    refuse_newer(data.get("version"), VERSION, path)
    return convert(data, _File, path)
