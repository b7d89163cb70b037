"""The command line. Commands import their work when called, so that `--help` stays quick."""

import logging
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from secjudge.cli.process import StoppedError, start_logging, tune_process
from secjudge.core.errors import SecjudgeError

if TYPE_CHECKING:
    from cyclopts import App

log = logging.getLogger("secjudge")

_COMMANDS = {
    "demo": ("grade:demo", "Grade a few synthetic jobs, with no key and no network."),
    "grade": ("grade:grade", "Decide which of an agent's CVE verdicts can be published."),
    "review": ("review:review", "Show the verdicts that wait for a person, or record a review."),
    "vex": ("review:vex", "Publish a run as OpenVEX, CSAF or CycloneDX."),
    "parse": ("grade:parse", "Show and write what secjudge reads from jobs and traces."),
    "submit": ("submit:submit", "Send a saved run's scores to the ML-OPS server."),
    "runs": ("runs:runs", "List the stored runs."),
    "report": ("report:report", "Write a run as HTML, Markdown, JUnit XML, CSV or JSON."),
    "compare": ("report:compare", "Say whether a change is safe to merge."),
    "trend": ("trend:trend", "Show how verdicts, scores and cost moved over runs."),
    "calibrate": ("calibrate:calibrate", "Measure the judge."),
    "bench": ("bench:app", "Score a model on the seven RE-Bench axes."),
    "agent": ("agent:app", "Regression-test a live agent."),
    "mcp": ("mcp:app", "Serve secjudge to a coding assistant."),
    "sync": ("sync:sync", "Push a run's scores to your OpenTelemetry endpoint."),
    "login": ("sync:login", "Save a token for the sync endpoint."),
    "logout": ("sync:logout", "Forget the sync endpoint's token."),
}


def _version() -> str:
    from importlib.metadata import version

    return version("secjudge")


def _app() -> "App":
    from cyclopts import App, Parameter

    app = App(
        name="secjudge",
        help="Grade AI security analysts against the evidence they really had.",
        help_epilogue="Every command takes --verbose, which logs each step to standard error.",
        help_format="plaintext",
        version=_version,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for place, (name, (target, summary)) in enumerate(_COMMANDS.items()):
        app.command(f"secjudge.cli.{target}", name=name, help=summary, sort_key=place)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    if arguments is None:
        tune_process()
    from cyclopts import CycloptsError

    given = list(sys.argv[1:] if arguments is None else arguments)
    words = [word for word in given if word != "--verbose"]
    start_logging(verbose=words != given)
    if words and words[0].startswith("--") and words[0] not in ("--help", "--version"):
        words.insert(0, "grade")  # How the image of the grader that secjudge replaces is called.
    try:
        return int(_app()(words, exit_on_error=False, print_error=False) or 0)
    except CycloptsError as error:
        log.error("%s See --help.", error)
        return 2
    except SecjudgeError as error:
        log.error("%s", error)
        return error.exit_code
    except (StoppedError, KeyboardInterrupt) as stop:
        log.warning("Interrupted. What finished is saved; run the command again to finish.")
        return stop.exit_code if isinstance(stop, StoppedError) else 130
    except BrokenPipeError:  # As in `secjudge runs | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:  # A fault of ours must not exit 1, which means that a gate failed.
        log.debug("The fault in full:", exc_info=True)
        log.error("secjudge failed: %r. This is a bug; --verbose shows where.", error)
        return 3
