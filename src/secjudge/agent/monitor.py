"""Checking an agent again and again, and raising the alarm when a failure lasts."""

import asyncio
import html
import itertools
import logging
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from secjudge.agent.checks import total_cost
from secjudge.agent.fleet import Cycle
from secjudge.agent.incidents import incident_of, incidents_path
from secjudge.agent.project import Project
from secjudge.agent.results import AgentResult
from secjudge.agent.runner import Options, Outcome, check_suite
from secjudge.agent.saved import append_line, now
from secjudge.agent.suite import Suite
from secjudge.core import redaction
from secjudge.core.errors import SecjudgeError
from secjudge.core.http import Endpoint
from secjudge.core.output import shorten, visible

log = logging.getLogger(__name__)

_ALERT_CHARS = 1900  # Discord refuses more than 2,000.


class Monitor:
    def __init__(self, project: Project, suite: Suite, history: Path | None) -> None:
        self._project, self._suite, self._history = project, suite, history
        self._rules = project.config.monitor
        self._incidents = incidents_path(project) if self._rules.incidents_enabled else None
        self._streaks: Counter[tuple[str, str]] = Counter()
        project.config.timeout = self._rules.timeout or project.config.timeout
        urls = {"Slack": self._rules.slack_webhook, "Discord": self._rules.discord_webhook}
        # Built now, so that a refused URL stops the command before the first cycle.
        self._webhooks = {kind: self._webhook(kind, url) for kind, url in urls.items() if url}
        self._unsent: dict[str, list[str]] = {kind: [] for kind in self._webhooks}

    async def watch(
        self,
        options: Options,
        cycles: int | None,
        interval: float,
        on_cycle: Callable[[Cycle, list[str]], None],
    ) -> int:
        """Run that many cycles, or for ever. The exit code is the last cycle's."""
        for number in itertools.count(1):
            outcome = await check_suite(self._project, self._suite, options)
            for problem in outcome.problems if number == 1 else ():
                log.error("%s", problem)
            cycle = self._summary(outcome, number)
            if self._history:
                append_line(self._history, cycle)
            alerts = self._alerts(outcome, number)
            on_cycle(cycle, alerts)
            await self._send(alerts)
            if number == cycles:
                break
            await asyncio.sleep(interval)
        return 3 if any(self._unsent.values()) else outcome.exit_code()

    def _webhook(self, kind: str, written: str) -> Endpoint:
        url = self._project.url_from(written)
        endpoint = Endpoint(f"the {kind} webhook", url, self._project.network, timeout=15)
        redaction.remember(url)
        return endpoint

    def _summary(self, outcome: Outcome, number: int) -> Cycle:
        results = outcome.results
        counts = Counter(each.status for each in results if not each.error)
        return Cycle(
            timestamp=now(),
            cycle=number,
            total_tests=len(results),
            passed=counts["passed"] + counts[None],
            regressions=counts["regression"],
            tools_changed=counts["tools_changed"],
            output_changed=counts["output_changed"],
            errors=len(outcome.errors),
            cost=round(sum(each.cost or 0 for each in results), 10),
            failing_tests=[each.name for each in results if not (each.passed or each.error)],
            cost_alerts=[each.name for each in results if self._spikes(each)["cost"]],
            latency_alerts=[each.name for each in results if self._spikes(each)["latency"]],
        )

    def _spikes(self, result: AgentResult) -> dict[str, bool]:
        def over(value: float | None, baseline: float | None, multiple: float | None) -> bool:
            return bool(value and baseline and multiple and value > baseline * multiple)

        change, latency = result.change, sum(turn.latency_ms for turn in result.turns)
        cost, time = (change.baseline_cost, change.baseline_latency_ms) if change else (None, None)
        return {
            "cost": over(total_cost(result.turns), cost, self._rules.cost_threshold),
            "latency": over(latency, time, self._rules.latency_threshold),
        }

    def _alerts(self, outcome: Outcome, number: int) -> list[str]:
        """One alert when a trouble has lasted long enough, and one when a failure ends."""
        alerts = []
        for (case, _), result in zip(self._suite.entries, outcome.results, strict=True):
            name, patience = result.name, 1 if (case.gate or "").lower() == "strict" else 2
            troubles = {"error": bool(result.error)}
            if not result.error:  # An outage neither confirms nor clears a failure.
                troubles |= {"failure": not result.passed, **self._spikes(result)}
            for kind, present in troubles.items():
                before = self._streaks[name, kind]
                self._streaks[name, kind] = before + 1 if present else 0
                if not present and before >= patience and kind == "failure":
                    alerts.append(f"{name}: recovered.")
                elif present and before + 1 == patience:
                    alerts.append(f"{name}: {_describe(kind, result)}".strip())
                    if kind == "failure" and self._incidents:
                        append_line(self._incidents, incident_of(case, result, number))
        return alerts

    async def _send(self, alerts: list[str]) -> None:
        """An alert that was not delivered is sent again after the next cycle."""
        for kind, endpoint in self._webhooks.items():
            self._unsent[kind] = lines = [*alerts, *self._unsent[kind]][:100]
            if not lines:
                continue
            text = visible("\n".join([f"secjudge agent monitor, {len(lines)} to report:", *lines]))
            # Names come from files and agents, so they may not ping anyone or become links.
            body: dict[str, object] = (
                {"text": html.escape(text[:_ALERT_CHARS], quote=False), "mrkdwn": False}
                if kind == "Slack"
                else {"content": _as_code(text[:_ALERT_CHARS]), "allowed_mentions": {"parse": []}}
            )
            try:
                async with endpoint:
                    reply = await endpoint.request("POST", json=body)
            except SecjudgeError as error:
                log.warning("An alert was not delivered: %s", error)
                continue
            if 200 <= reply.status < 300:
                self._unsent[kind] = []
            else:
                log.warning("An alert was not delivered: %s said %d.", endpoint.name, reply.status)


def _describe(kind: str, result: AgentResult) -> str:
    if kind == "error":
        said = f"{result.forbidden} {shorten(result.error or '', 200)}"
        return f"could not be checked. {said.strip()}"
    if kind == "failure":
        failed = ", ".join(dict.fromkeys(check.name for check in result.failures))
        return f"{result.status} ({failed}). {result.forbidden}"
    return f"its {kind} is past monitor.{kind}_threshold."


def _as_code(text: str) -> str:
    return "```\n" + text.replace("`", "'") + "\n```"
