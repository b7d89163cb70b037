"""A job before its spans are added, whichever format it came in."""

from typing import Any

from msgspec import Struct

from secjudge.cve.model import Analysis


class Step(Struct):
    tool_name: str
    action_log: str | None = None
    tool_input: Any = ""
    tool_output: Any = None


class Item(Struct):
    input: str
    response: str | None = None
    intermediate_steps: list[Step] | None = None


class Justification(Struct):
    label: str | None = None
    reason: str | None = None
    status: str | bool | None = None


class Entry(Struct):
    vuln_id: str | None = None
    checklist: list[Item] | None = None
    summary: str | None = None
    justification: Justification | None = None
    intel_score: float | None = None
    details: str | None = None


class Output(Struct):
    analysis: list[Entry] | None = None
    vex: Any = None


class ServerFields(Struct):
    """What is kept of a job record. `env_vars` and `agent_config_b64` hold secrets and are not."""

    job_id: str
    cve: str | None = None
    app_language: str | None = None
    component: str | None = None
    component_version: str | None = None
    execution_start_timestamp: str | None = None
    batch_id: str | None = None
    concrete_intel_sources_b64: str | None = None
    job_output: Output | None = None


class JobRecord(ServerFields):
    intel: list[Any] = []
    image: Any = None
    """What was analysed, as the pipeline's input names it."""
    analyses: list[Analysis] = []
    """Ready-made, in place of `job_output`."""
