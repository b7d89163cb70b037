"""Running a suite. `run`, `snapshot`, `check` and `monitor` all reach the agent through here."""

import asyncio
import logging
from collections.abc import Collection
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from secjudge.agent.adapters import ChatAgent, HttpAgent
from secjudge.agent.baselines import Golden, compare, load_baselines, save_baseline
from secjudge.agent.cases import Case, Runs, Variance
from secjudge.agent.cassettes import Cassette
from secjudge.agent.checks import forbidden_calls, total_cost
from secjudge.agent.grading import RUBRIC_VERSION, combine, grade, masking_changes_checks
from secjudge.agent.project import Project, Target
from secjudge.agent.results import AgentResult, Turn, as_subject
from secjudge.agent.suite import Entry, Suite
from secjudge.core.errors import InputError, SecjudgeError, ServiceError
from secjudge.core.files import convert
from secjudge.core.http import Endpoint
from secjudge.core.redaction import mask, mask_all
from secjudge.core.tasks import OnProgress, for_each, no_progress
from secjudge.judge.panel import Panel, open_panel
from secjudge.judge.settings import has_llm_judge
from secjudge.runs.model import JudgeInfo, Run
from secjudge.runs.store import Store

log = logging.getLogger(__name__)

_SNAPSHOT = "Save some with 'secjudge agent snapshot'."


class Options(NamedTuple):
    use_judge: bool = True
    cassettes: Literal["record", "replay"] | None = None
    repeats: int | None = None
    budget: float | None = None
    """Dollars. No test starts once the agent has cost more."""
    on_progress: OnProgress = no_progress
    fail_on: Collection[str] = ()
    """The changes from a baseline that fail a test, besides a regression."""


@dataclass
class Outcome:
    run: Run
    results: list[AgentResult] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)
    """Files that could not be read or made."""
    errors: list[SecjudgeError] = field(default_factory=list)
    """Why tests could not be graded."""

    def exit_code(self) -> int:
        failed = any(not each.passed for each in self.results)
        return max([int(failed), *(each.exit_code for each in self.errors + self.problems)])


async def run_suite(
    project: Project,
    suite: Suite,
    options: Options,
    baselines: dict[str, list[Golden]] | None = None,
) -> Outcome:
    """Run the tests and store the run. With `baselines`, each result gets a status."""
    _require_tests(suite)
    convert(options.repeats, Runs | None, "--statistical")  # type: ignore[arg-type]
    async with AsyncExitStack() as stack:
        store = stack.enter_context(Store(project.settings))
        panel = None
        # A replay promises to need no network, and the judge is on the network.
        if options.use_judge and options.cassettes != "replay" and has_llm_judge(project.settings):
            panel = await stack.enter_async_context(open_panel(project.settings, store))
        judge = JudgeInfo(
            "llm" if panel else "rules", panel.name if panel else None, RUBRIC_VERSION
        )
        run = stack.enter_context(store.recording("agent", judge))
        outcome = Outcome(run, problems=list(suite.problems))
        run.details["problems"] = [str(problem) for problem in suite.problems]
        runner = _Runner(project, options, panel, stack, outcome)
        done: dict[int, AgentResult] = {}

        async def work(numbered: tuple[int, Entry]) -> None:
            place, entry = numbered
            done[place] = result = await runner.test(entry)
            if baselines is not None:
                mine = baselines.get(result.name, [])
                await asyncio.to_thread(compare, result, mine, project.config.diff, options.fail_on)
                if result.passed and not mine and set(options.fail_on) - {"regression"}:
                    cause = f"'{result.name}' must not change, but it has no baseline"
                    outcome.errors.append(error := ServiceError(cause, _SNAPSHOT))
                    _ungrade(result, error)
            store.add_subjects(run, [as_subject(result)], place)
            options.on_progress(len(done), len(suite.entries))

        # As many again are being graded, so that the agent never waits for the judge or the disk.
        await for_each(enumerate(suite.entries), work, 2 * project.own.concurrency)
        outcome.results = [done[place] for place in sorted(done)]
        if runner.budget is not None and any(r.turns and r.cost is None for r in outcome.results):
            log.warning("The budget counts only replies that have a cost. Set model.pricing.")
        if panel:
            run.details["usage"] = msgspec.to_builtins(panel.client.usage)
        if outcome.errors or outcome.problems:
            run.status = "incomplete"
    run.subjects = [as_subject(result) for result in outcome.results]
    return outcome


async def check_suite(project: Project, suite: Suite, options: Options) -> Outcome:
    _require_tests(suite)
    baselines, problems = load_baselines(project)
    suite = suite._replace(problems=suite.problems + problems)
    if not any(mask(entry.case.name) in baselines for entry in suite.entries):
        for problem in suite.problems:
            log.error("%s", problem)
        raise InputError(
            f"None of these tests has a baseline in {project.home / 'golden'}",
            _SNAPSHOT,
        )
    return await run_suite(project, suite, options, baselines)


async def snapshot_suite(
    project: Project,
    suite: Suite,
    options: Options,
    variant: str | None = None,
    notes: str | None = None,
) -> tuple[Outcome, list[Path]]:
    """Save each test that passes as its baseline."""
    outcome, saved = await run_suite(project, suite, options), []
    for result in outcome.results:
        try:
            if result.passed:
                saved.append(save_baseline(project, result, variant, notes))
        except InputError as error:
            outcome.problems.append(error)
    return outcome, saved


def _ungrade(result: AgentResult, error: SecjudgeError) -> None:
    result.passed, result.score, result.parts, result.error = False, None, {}, str(error)


def _require_tests(suite: Suite) -> None:
    if not suite.entries:
        for problem in suite.problems[:-1]:
            log.error("%s", problem)
        raise suite.problems[-1]


class _Runner:
    def __init__(
        self,
        project: Project,
        options: Options,
        panel: Panel | None,
        stack: AsyncExitStack,
        outcome: Outcome,
    ) -> None:
        self._project, self._options, self._panel = project, options, panel
        self._stack, self._outcome = stack, outcome
        self._endpoints: dict[Target, Endpoint] = {}
        self.budget = project.config.budget if options.budget is None else options.budget
        self._spent = 0.0
        self._talking = asyncio.Semaphore(project.own.concurrency)

    async def test(self, entry: Entry) -> AgentResult:
        case = entry.case
        result = AgentResult(
            name=case.name,
            min_score=case.thresholds.min_score,
            file=entry.file.as_posix(),
            tags=case.tags,
            judge=self._outcome.run.judge,
        )
        heard: list[list[Turn]] = []
        try:
            await self._fill(result, case, heard)
        except SecjudgeError as error:
            self._outcome.errors.append(error)
            result.error = str(error)
            # There is no score, but a forbidden call that was heard must still be reported.
            found = [(forbidden_calls(case, turns), turns) for turns in heard if turns]
            result.checks, result.turns = max(
                found, key=lambda each: bool(each[0]), default=([], [])
            )
        result.cost = total_cost(turn for turns in heard for turn in turns)
        # Masked only now: a check must be able to see a secret that the agent leaked.
        return msgspec.convert(mask_all(msgspec.to_builtins(result)), AgentResult)

    async def _fill(self, result: AgentResult, case: Case, heard: list[list[Turn]]) -> None:
        variance = case.thresholds.variance
        if self._options.repeats:
            variance = msgspec.structs.replace(variance or Variance(), runs=self._options.repeats)
        async with self._talking:
            await self._converse(case, variance.runs if variance else 1, heard)
        weights = self._project.weights(case)
        no_judge = not self._options.use_judge
        grades = [await grade(case, turns, weights, self._panel, no_judge) for turns in heard]
        final, result.repeats = combine(grades, variance) if variance else (grades[0], None)
        result.score, result.parts, result.checks, result.turns = final
        result.passed = final.passed
        if unmade := {c.name: c.reason for c in final.checks if c.status == "error"}:
            error = ServiceError(
                f"'{case.name}' asks for what could not be checked",
                " ".join(f"{name}: {reason}" for name, reason in unmade.items()),
            )
            self._outcome.errors.append(error)
            if final.passed:  # A test that has failed stays failed, so that a monitor sees it.
                _ungrade(result, error)

    async def _converse(self, case: Case, runs: int, heard: list[list[Turn]]) -> None:
        """Each conversation goes into `heard` as it happens, so that a failure loses none of it."""
        tape, config = Cassette(self._project, case), self._project.config
        if self._options.cassettes == "replay":
            for _ in range(runs):
                heard.append(turns := [])
                for planned in case.script:
                    turns.append(tape.replay(planned))
            return
        target, recording = self._project.target(case), self._options.cassettes == "record"
        endpoint = await self._endpoint(target)
        for _ in range(runs):
            if self.budget is not None and self._spent > self.budget:
                raise ServiceError(
                    f"It was not run: the budget of ${self.budget:g} is spent", "Raise --budget."
                )
            arguments = endpoint, case, config
            agent = ChatAgent(*arguments, tape) if target.is_chat else HttpAgent(*arguments)
            heard.append(agent.turns)
            for planned in case.script:
                turn = await agent.ask(planned)
                tape.note(planned, turn, agent.stored_names() if recording else None)
                self._spent += turn.cost or 0
        if recording:
            self._record(case, heard, tape, target)

    def _record(self, case: Case, runs: list[list[Turn]], tape: Cassette, target: Target) -> None:
        if any(masking_changes_checks(case, turns) for turns in runs):
            cause = f"'{case.name}' was not recorded: its checks depend on a secret in the reply"
            self._outcome.problems.append(InputError(cause, "Run it live."))
        else:
            tape.save(target.is_chat)

    async def _endpoint(self, target: Target) -> Endpoint:
        if target not in self._endpoints:
            self._endpoints[target] = endpoint = Endpoint(
                "the agent",
                target.url,
                self._project.network,
                token=target.token,
                headers=dict(target.headers),
            )
            await self._stack.enter_async_context(endpoint)
        return self._endpoints[target]
