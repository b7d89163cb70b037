"""Settings. The first that is set wins: flag, environment, `.env`, `secjudge.toml`."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from secjudge.core import redaction
from secjudge.core.errors import InputError, nearest
from secjudge.core.files import convert, read_text, read_toml

S = TypeVar("S", bound=msgspec.Struct)

SETTINGS_FILE = "secjudge.toml"
# Each part of the product declares the keys of its own table.
_TABLES = ("judge", "api", "weights", "thresholds", "gate", "bench", "agent", "sync", "vex")
OWN_SECRETS = (
    "EXPLOIT_IQ_API_TOKEN",
    "TOKEN",
    "JUDGE_API_KEY",
    "NGC_API_KEY",
    "MODEL_API_KEY",
    "AGENT_API_KEY",
    "SECJUDGE_SYNC_TOKEN",
    "SECJUDGE_SYNC_CLIENT_SECRET",
)


class Network(msgspec.Struct, frozen=True):
    """The rules for every request. These are the top-level keys of `secjudge.toml`."""

    allow_private_urls: bool = True
    ca_bundle: str | None = None
    proxy: str | None = None


class Settings:
    """The settings of one project folder, by default the working folder."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = (folder or Path.cwd()).absolute()
        toml, env_file = self.folder / SETTINGS_FILE, self.folder / ".env"
        self._file = read_toml(toml) if _is_file(toml) else {}
        self._sources: list[Mapping[str, str | None]] = [os.environ]
        if _is_file(env_file):  # Some people name a virtual environment `.env`.
            import dotenv

            text = io.StringIO(read_text(env_file))
            self._sources.append(dotenv.dotenv_values(stream=text, interpolate=False))
        for source in self._sources:
            for name in OWN_SECRETS:
                redaction.remember((source.get(name) or "").strip())
        _refuse_unknown(
            self._file, (*Network.__struct_fields__, "reviews", *_TABLES), SETTINGS_FILE
        )
        top = {key: value for key, value in self._file.items() if key not in _TABLES}
        variables = {key: f"SECJUDGE_{key.upper()}" for key in Network.__struct_fields__}
        self.network = self._merge(Network, top, SETTINGS_FILE, variables, {})
        self.home = self.folder / Path(self.variable("SECJUDGE_HOME") or ".secjudge").expanduser()
        reviews = convert(top.get("reviews", ""), str, f"{SETTINGS_FILE}, reviews")
        reviews = self.variable("SECJUDGE_REVIEWS") or reviews or "secjudge-reviews.jsonl"
        self.reviews = self.folder / Path(reviews).expanduser()

    def variable(self, *names: str) -> str | None:
        """The first of these variables that is set and not blank."""
        values = (source.get(name) for source in self._sources for name in names)
        return next((value.strip() for value in values if value and value.strip()), None)

    def secret(self, *names: str) -> str | None:
        """Like `variable`, and the value is masked in all output from now on."""
        if value := self.variable(*names):
            redaction.remember(value)
        return value

    def table(self, name: str) -> dict[str, Any]:
        """A table of `secjudge.toml` whose keys are free."""
        return convert(self._file.get(name, {}), dict[str, Any], f"{SETTINGS_FILE}, [{name}]")

    def section(
        self, name: str, shape: type[S], variables: Mapping[str, str] | None = None, **flags: Any
    ) -> S:
        """A table as `shape`, overridden by `variables` (field to name) and by flags not None."""
        table, where = self.table(name), f"{SETTINGS_FILE}, [{name}]"
        _refuse_unknown(table, shape.__struct_fields__, where)
        return self._merge(shape, table, where, variables or {}, flags)

    def _merge(
        self,
        shape: type[S],
        table: dict[str, Any],
        where: str,
        variables: Mapping[str, str],
        flags: Mapping[str, Any],
    ) -> S:
        overrides = [(name, key, self.variable(name)) for key, name in variables.items()]
        overrides += [(f"--{key.replace('_', '-')}", key, value) for key, value in flags.items()]
        merged = convert(table, shape, where)
        # Checked one at a time, so that a message names the source of the bad value.
        for source, key, value in overrides:
            if value is not None:
                table = {**table, key: value}
                merged = convert(table, shape, source)
        return merged


def _is_file(path: Path) -> bool:
    # Unlike Path.is_file, it does not raise in a folder that a pod's user id cannot search.
    return os.path.isfile(path)  # noqa: PTH113


def _refuse_unknown(table: Mapping[str, Any], valid: tuple[str, ...], where: str) -> None:
    for key in table:
        if key not in valid:
            raise InputError(f"{where} has the unknown key '{key}'", nearest(key, valid))
