"""`secjudge bench`."""

import logging
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter, validators

from secjudge.cli.process import run_until_signal

log = logging.getLogger(__name__)

app = App(name="bench", help="Score a model on the seven RE-Bench axes.")

Positive = Annotated[int | None, Parameter(validator=validators.Number(gte=1))]


@app.command(sort_key=0)
def demo() -> None:
    """Score a small synthetic set on all seven axes, with no key and no download."""
    from secjudge.bench.demo import GOLD, PREDICTIONS, score_demo
    from secjudge.bench.view.terminal import show_scores
    from secjudge.core.settings import Settings
    from secjudge.report.terminal import say

    show_scores(*run_until_signal(score_demo(Settings())))
    say(f"The items and answers are synthetic:\n  {GOLD}\n  {PREDICTIONS}")
    say("Next: secjudge report latest --output report.html")


@app.command(name="import", sort_key=1)
def import_(
    dataset: str,
    path: Path,
    /,
    *,
    output: Path,
    task: str | None = None,
    labels: Path | None = None,
    sample: Positive = None,
    seed: int | None = None,
) -> None:
    """Turn a dataset into a gold file.

    Args:
        dataset: ember, ember-behavior, malwarebazaar, bigvul, juliet, big15, meld, ctibench,
            or your own jsonl or csv.
        path: A file, a folder, or a zip or tar archive.
        output: The gold file, as JSON Lines.
        task: The task to make items for, where the dataset has several.
        labels: A file of id and answer, in place of the dataset's own labels.
        sample: Keep this many items, drawn at random.
        seed: The seed of that draw (default 0).
    """
    from secjudge.bench.importing import import_dataset
    from secjudge.cli.progress import progress_bar
    from secjudge.core.output import count_of
    from secjudge.core.settings import Settings
    from secjudge.report.terminal import say

    with progress_bar("Reading") as on_progress:
        result = import_dataset(
            *(dataset, path, output, Settings()),
            task=task,
            labels=labels,
            sample=sample,
            seed=seed,
            on_progress=on_progress,
        )
    tasks = ", ".join(f"{count:,} {name}" for name, count in result.tasks.items())
    say(f"Wrote {count_of(result.tasks.total(), 'item')} to {output} ({tasks}).")
    for cause, count in result.skipped.items():
        say(f"Left out {count:,} with {cause}.")
    if result.scrubbed:
        say(f"Took a label out of the input of {count_of(result.scrubbed, 'item')}.")


@app.command(sort_key=2)
def run(
    *,
    gold: Path,
    model: str,
    endpoint: str,
    output: Path,
    concurrency: Positive = None,
    max_tokens: Positive = None,
) -> int:
    """Put the gold items to a model. Run it again to finish what is left.

    Args:
        gold: The items.
        model: The model's name at the endpoint.
        endpoint: The base URL of an OpenAI-compatible API. Its key is MODEL_API_KEY.
        output: The predictions file, as JSON Lines.
        concurrency: The most requests at once (default 16).
        max_tokens: The token cap of an answer (default 4096).
    """
    from msgspec.structs import asdict

    from secjudge.bench.asking import ask
    from secjudge.bench.view.terminal import show_causes
    from secjudge.cli.progress import progress_bar
    from secjudge.core.output import count_of
    from secjudge.core.settings import Settings
    from secjudge.report.terminal import say, usage_line

    with progress_bar("Asking") as on_progress:
        asked = run_until_signal(
            ask(
                *(gold, output, Settings()),
                model=model,
                endpoint=endpoint,
                concurrency=concurrency,
                max_tokens=max_tokens,
                on_progress=on_progress,
            )
        )
    answered = asked.items - asked.failures.total()
    where = f" in {output}" if answered else ""
    say(f"{answered:,} of {count_of(asked.items, 'item')} answered{where}.")
    say(f"Model: {usage_line(asdict(asked.usage))}")
    show_causes("failed", asked.failures)
    if asked.cut_off:
        log.warning("%s hit the token cap. Raise --max-tokens.", count_of(asked.cut_off, "answer"))
    if asked.failures:
        log.error("Some requests failed. Run the command again to ask only those.")
    return 3 if asked.failures else 0


@app.command(sort_key=3)
def score(
    *,
    gold: Path,
    predictions: Path,
    output: Path,
    model: str | None = None,
    weights: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    encoder: str | None = None,
    seed: int | None = None,
    concurrency: Positive = None,
    scheduler: str | None = None,
) -> int:
    """Score a model's raw answers against the gold.

    Args:
        gold: Items with id, task, input and answer.
        predictions: Items with id and prediction.
        output: The results file.
        model: The model's name in a table. By default, the one that the predictions give.
        weights: Weights to change, such as malware=0.3 cwe=0.1. All seven must sum to 1.
        encoder: For BERTScore: roberta-large (default), roberta-base, distilbert-base-uncased,
            or none for ROUGE-L alone.
        seed: The seed of the intervals and of the spot-check sample (default 0).
        concurrency: The most judge calls at once (default 16).
        scheduler: Compute BERTScore on the Dask cluster at this address.
    """
    from secjudge.bench import rubric, scoring
    from secjudge.bench.view.terminal import show_scores
    from secjudge.cli.progress import progress_bar
    from secjudge.core.settings import Settings
    from secjudge.report.terminal import say

    with progress_bar("Scoring") as on_progress:
        summary, items = run_until_signal(
            scoring.score(
                *(gold, predictions, Settings()),
                output=output,
                model=model,
                weights=rubric.parse_weights(weights or ()),
                encoder=encoder,
                seed=seed,
                concurrency=concurrency,
                scheduler=scheduler,
                on_progress=on_progress,
            )
        )
    show_scores(summary, items)
    say(f"Run {summary.run_id} is in {output}.")
    if ungraded := any(item.score is None for item in items):
        log.error("Some items are ungraded. Mend the cause and run the command again.")
    return 3 if ungraded else 0


@app.command(sort_key=4)
def table(*runs: Annotated[str, Parameter(name="RUN")], report: Path | None = None) -> int:
    """Set models side by side, on the items that their runs share.

    Args:
        runs: Run ids or results files of 'bench score'.
        report: Also write a report: .html, .md, .xml, .csv or .json.
    """
    from secjudge.api.comparing import model_table
    from secjudge.bench.view.table import ModelTableView
    from secjudge.core.output import check_output
    from secjudge.core.settings import Settings
    from secjudge.report.comparison.terminal import present
    from secjudge.report.formats import check_format

    check_format(report)
    check_output(report, *map(Path, runs), kind="report")
    view = ModelTableView(model_table(runs, Settings()))
    present(view, report)
    return 3 if any(row.ungraded for row in view.models) else 0
