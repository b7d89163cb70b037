"""The run store: runs and model answers in one SQLite file that processes can share."""

import asyncio
import hashlib
import os
import re
import secrets
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from secjudge.core.errors import InputError, SecjudgeError, ServiceError
from secjudge.core.output import to_json, write_error
from secjudge.core.redaction import mask_known
from secjudge.core.settings import Settings
from secjudge.runs.model import JudgeInfo, Run, Subject

# Entry n takes a store from schema version n to n + 1. Add entries; never edit a released one.
_MIGRATIONS = (
    (
        "CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT UNIQUE, run TEXT NOT NULL)",
        """CREATE TABLE subjects (
            run_id TEXT NOT NULL, position INTEGER NOT NULL, passed INTEGER, subject TEXT NOT NULL,
            PRIMARY KEY (run_id, position))""",
        """CREATE TABLE answers (
            key TEXT PRIMARY KEY, created_at TEXT NOT NULL, model TEXT NOT NULL,
            prompt TEXT NOT NULL, reply TEXT NOT NULL,
            prompt_tokens INTEGER, completion_tokens INTEGER, notes TEXT NOT NULL)""",
    ),
    ("ALTER TABLE runs ADD COLUMN name TEXT",),
)
SCHEMA_VERSION = len(_MIGRATIONS)
_BUSY_SECONDS = 30
_LONGEST_NAME = 200
_RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}")


class Answer(NamedTuple):
    """One usable reply of a model. Failures are not stored, so a later run asks again."""

    model: str
    prompt: str
    reply: str
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    notes: str = ""
    """What a reader of the result must be told, such as that evidence was cut."""


class Listing(NamedTuple):
    run: Run
    """Without its subjects."""
    subjects: int
    passed: int


def project_id(settings: Settings) -> str:
    """Names the project folder without revealing its path."""
    return hashlib.sha256(bytes(settings.folder.resolve())).hexdigest()[:16]


def store_path(settings: Settings) -> Path:
    return settings.home / "store.sqlite"


class Store:
    """Use it with `with`. Every write is committed at once, so a killed process loses nothing."""

    def __init__(self, settings: Settings) -> None:
        self.path = store_path(settings)
        self._folder, self._project = settings.folder, project_id(settings)
        try:
            if not settings.home.is_dir():
                settings.home.mkdir(parents=True, exist_ok=True)
                (settings.home / ".gitignore").write_text("*\n")
        except OSError as error:
            fault = write_error(settings.home, error)
            raise type(fault)(
                fault.cause, f"{fault.fix} SECJUDGE_HOME names this folder."
            ) from None
        with self._explained():
            self._db = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, isolation_level=None)
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    @contextmanager
    def recording(self, kind: str, judge: JudgeInfo, name: str | None = None) -> Iterator[Run]:
        """Open a run, and save its status and details however the block ends.

        It ends `complete` unless the block sets another status or raises.
        """
        now = datetime.now(UTC)
        run = Run(
            id=f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}",
            name="" if name is None else self._checked(name),
            kind=kind,
            judge=judge,
            created_at=now.isoformat(timespec="seconds"),
            project=self._project,
        )
        insert = "INSERT INTO runs (id, name, run) VALUES (?, ?, ?)"
        self._execute(insert, run.id, run.name or None, to_json(run, -1))
        try:
            yield run
        except BaseException as error:
            stopped = isinstance(error, asyncio.CancelledError | KeyboardInterrupt)
            run.status = "interrupted" if stopped else "incomplete"
            with suppress(SecjudgeError):  # The first fault is the one to report.
                self._finish(run)
            raise
        if run.status == "running":
            run.status = "complete"
        self._finish(run)

    def add_subjects(self, run: Run, subjects: Iterable[Subject], position: int = 0) -> None:
        """Save subjects from `position` on. They are read back in that order."""
        rows = (
            (run.id, place, subject.passed, to_json(subject, -1))
            for place, subject in enumerate(subjects, position)
        )
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._db.executemany("INSERT OR REPLACE INTO subjects VALUES (?, ?, ?, ?)", rows)

    def subjects(self, run: Run) -> Iterator[Subject]:
        """Stream a run's subjects."""
        query = "SELECT subject FROM subjects WHERE run_id = ? ORDER BY position"
        with self._explained():
            for (text,) in self._db.execute(query, (run.id,)):
                yield msgspec.json.decode(text, type=Subject)

    def subject_at(self, run: Run, position: int) -> Subject:
        query = "SELECT subject FROM subjects WHERE run_id = ? AND position = ?"
        ((text,),) = self._execute(query, run.id, position)
        return msgspec.json.decode(text, type=Subject)

    def runs(self) -> list[Listing]:
        """Every run, newest first."""
        rows = self._execute(
            """SELECT run, count(position), total(passed) FROM runs
            LEFT JOIN subjects ON run_id = id GROUP BY number ORDER BY number DESC"""
        )
        return [
            Listing(msgspec.json.decode(text, type=Run), count, int(passed))
            for text, count, passed in rows
        ]

    def find(self, name: str, kind: str | None = None, *, ended: bool = True) -> Run:
        """The run with this id, the newest with this name, or `latest`. It has no subjects.

        `latest` is the newest of `kind` that has `ended`. A name never passes over an unfinished
        run, since an older one would then be taken for it.
        """
        for called, text in self._execute("SELECT name, run FROM runs ORDER BY number DESC"):
            run = msgspec.json.decode(text, type=Run)
            fits = kind in (None, run.kind) and not (ended and run.status == "running")
            if name.strip() in (run.id, called) or (name == "latest" and fits):
                return run
        raise InputError(
            f"There is no finished {f'{kind} ' if kind else ''}run in {self.path.parent}"
            if name == "latest"
            else f"'{name}' is neither a results file nor a run's id or name",
            "List the runs with 'secjudge runs', or name a results file.",
        )

    def with_subjects(self, run: Run) -> Run:
        return msgspec.structs.replace(run, subjects=list(self.subjects(run)))

    def answer(self, key: str) -> Answer | None:
        query = """SELECT model, prompt, reply, prompt_tokens, completion_tokens, notes
            FROM answers WHERE key = ?"""
        return next((Answer(*row) for row in self._execute(query, key)), None)

    def save_answer(self, key: str, answer: Answer) -> None:
        values = [mask_known(value) if isinstance(value, str) else value for value in answer]
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self._execute("REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?, ?, ?)", key, now, *values)

    def _checked(self, name: str) -> str:
        """A name that could be taken for something else would not lead back to its run."""
        name = name.strip()
        if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()) or mask_known(name) != name:
            raise InputError(
                "--name cannot be used",
                f"Give one line of 1 to {_LONGEST_NAME} characters, with no secret in it.",
            )
        is_file = os.path.isfile(self._folder / name)  # noqa: PTH113 - it never raises
        if name == "latest" or _RUN_ID.fullmatch(name) or is_file:
            taken = "a file" if is_file else "another run"
            raise InputError(f"The name '{name}' would mean {taken}", "Choose another --name.")
        return name

    def _finish(self, run: Run) -> None:
        if run.status != "complete" and not self._execute(
            "SELECT 1 FROM subjects WHERE run_id = ? LIMIT 1", run.id
        ):  # A command that failed before its first result must not become `latest`.
            self._execute("DELETE FROM runs WHERE id = ?", run.id)
            return
        header = msgspec.structs.replace(run, subjects=[])
        self._execute("UPDATE runs SET run = ? WHERE id = ?", to_json(header, -1), run.id)

    def _prepare(self) -> None:
        if self._version() != SCHEMA_VERSION:
            self._migrate()
        self._db.execute("PRAGMA synchronous = NORMAL")

    def _migrate(self) -> None:
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:  # SQLite's busy timeout does not cover this switch.
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            for migration in _MIGRATIONS[self._version() :]:
                for statement in migration:
                    self._db.execute(statement)
            self._db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")

    def _version(self) -> int:
        version: int = self._db.execute("PRAGMA user_version").fetchone()[0]
        if version > SCHEMA_VERSION:
            raise InputError(
                f"{self.path} has schema version {version}, from a newer secjudge",
                "Upgrade secjudge, or set SECJUDGE_HOME to another folder.",
            )
        return version

    def _execute(self, statement: str, *values: object) -> Sequence[Any]:
        with self._explained():
            return self._db.execute(statement, values).fetchall()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorname", "")
            if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                raise ServiceError(
                    f"The run store {self.path} cannot be written: the disk is full or failing",
                    "Free some space or move SECJUDGE_HOME, then run the command again.",
                ) from None
            raise (ServiceError if code.startswith("SQLITE_BUSY") else InputError)(
                f"The run store {self.path} cannot be used: {error}",
                "Set SECJUDGE_HOME to a writable folder, or move a damaged store aside.",
            ) from None
