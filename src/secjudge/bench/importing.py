"""`bench import`: from a public dataset to a gold file whose inputs do not hold their labels."""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

from secjudge.bench import rubric
from secjudge.bench.axes.classification import Classifier
from secjudge.bench.datasets import IMPORTERS
from secjudge.bench.datasets.archives import unpacked
from secjudge.bench.datasets.sample import Importer, Sample
from secjudge.bench.files import Gold, id_of, read_rows, refuse_repeat, seeded_rank, task_named
from secjudge.bench.labels.answer import as_text
from secjudge.bench.labels.ids import CWE_ID, TECHNIQUE_ID, cwe_id, technique_id
from secjudge.bench.labels.phrases import key_of, words_of
from secjudge.bench.labels.tables import name_of
from secjudge.bench.settings import bench_settings
from secjudge.core.errors import InputError, nearest
from secjudge.core.output import check_output, to_json, writing
from secjudge.core.settings import Settings
from secjudge.core.tasks import OnProgress, no_progress

_REMOVED = "[removed]"
# A capital starts a word inside an identifier too, as in RunEmotet and DLLEmotet.
_WORD_START = r"(?-i:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z])|(?=[A-Z][a-z]))"


@dataclass
class Imported:
    tasks: Counter[str] = field(default_factory=Counter)
    """How many items were written for each task."""
    skipped: Counter[str] = field(default_factory=Counter)
    scrubbed: int = 0
    """Items whose label was taken out of their input."""


def import_dataset(
    dataset: str,
    path: Path,
    output: Path,
    settings: Settings,
    *,
    task: str | None = None,
    labels: Path | None = None,
    sample: int | None = None,
    seed: int | None = None,
    on_progress: OnProgress = no_progress,
) -> Imported:
    """`labels` is a file of `id` and `answer` that takes the place of the dataset's own."""
    check_output(output, path, labels, kind="gold")
    dataset, task = dataset.lower(), task and task_named(task, "--task")
    importer = _importer(dataset, None if labels else task)
    chosen, result = bench_settings(settings, seed=seed), Imported()
    scrubber = _Scrubber(Classifier(chosen.synonyms))
    with unpacked(path, importer.suffixes) as source, writing(output) as file:
        samples = importer.read(source, task)
        if labels:
            samples = _relabelled(samples, labels)
        wanted = _labelled(samples, task, result.skipped, on_progress)
        if sample:
            wanted = _drawn(wanted, sample, chosen.seed, result.skipped)
        for each in wanted:
            if not (text := each.input()).strip():
                result.skipped["no input"] += 1
                continue
            own_task = each.task or task or importer.tasks[0]
            # Ids must stay distinct when one dataset's files for several tasks are joined.
            name = (
                each.id if each.task or own_task == importer.tasks[0] else f"{each.id}:{own_task}"
            )
            origin = dataset if each.dataset is None else each.dataset
            gold = Gold(name, own_task, text, each.answer, origin, each.choices)
            result.scrubbed += scrubber.scrub(gold, f"{path}, item {name}")
            result.tasks[own_task] += 1
            file.write(to_json(gold, -1) + "\n")
        if not result.tasks:
            why = "".join(f"; {count:,} with {cause}" for cause, count in result.skipped.items())
            raise InputError(
                f"{path} gave no {dataset} item{why}", "Check the dataset, the path and --task."
            )
    return result


def _importer(dataset: str, task: str | None) -> Importer:
    if dataset == "malrec":
        raise InputError(
            "Malrec holds replay logs, not text",
            "Replay them in PANDA, then import your traces and labels as jsonl or csv.",
        )
    if dataset not in IMPORTERS:
        raise InputError(f"'{dataset}' is not a known dataset", nearest(dataset, IMPORTERS))
    importer = IMPORTERS[dataset]
    if task and task not in importer.tasks:
        raise InputError(
            f"{dataset} has no labels for {task}",
            f"Use --task {' or '.join(importer.tasks)}, or give your own with --labels.",
        )
    return importer


def _relabelled(samples: Iterable[Sample], labels: Path) -> Iterator[Sample]:
    answers: dict[str, str] = {}
    seen: set[str] = set()
    for where, row in read_rows(labels, ("id", "answer")):
        refuse_repeat(name := id_of(row, where), seen, where)
        answers[name] = as_text(row["answer"]).strip()
    for sample in samples:
        seen.discard(sample.id)
        yield sample._replace(answer=answers.get(sample.id, ""))
    if seen:
        raise InputError(
            f"{labels} has the unknown id '{min(seen)}'", "Use the ids that the dataset has."
        )


def _labelled(
    samples: Iterable[Sample], task: str | None, skipped: Counter[str], on_progress: OnProgress
) -> Iterator[Sample]:
    """EMBER2024 lists some samples twice, once with capa's fields: the labelled one counts."""
    seen: set[bytes] = set()
    for count, sample in enumerate(samples, 1):
        on_progress(count, None)
        if not sample.answer:
            skipped["no label"] += 1
        elif task and sample.task not in (None, task):
            skipped["another task"] += 1
        elif (short := seeded_rank(0, sample.id)) in seen:
            skipped["a repeated id"] += 1
        else:
            seen.add(short)
            yield sample


def _drawn(
    samples: Iterable[Sample], size: int, seed: int, skipped: Counter[str]
) -> Iterator[Sample]:
    """The `size` lowest ranks among the samples that have an input."""
    kept: list[tuple[int, str, Sample]] = []
    for sample in samples:
        rank = -int.from_bytes(seeded_rank(seed, sample.id))
        if len(kept) == size and rank < kept[0][0]:
            continue
        if not (text := sample.input()).strip():
            skipped["no input"] += 1
            continue
        entry = rank, sample.id, sample._replace(input=partial(str, text))
        (heapq.heappush if len(kept) < size else heapq.heapreplace)(kept, entry)
    return (sample for _, _, sample in sorted(kept, reverse=True))


class _Scrubber:
    """The last guard, after each importer has left out the fields that hold the label."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._family = lru_cache(4096)(self._family_pattern)

    def scrub(self, gold: Gold, where: str) -> bool:
        if gold.task not in rubric.LABEL_TASKS:
            return False
        labels, before = self._classifier.gold(gold, where), gold.input
        if gold.task == "cwe":
            gold.input = _without_ids(gold.input, CWE_ID, cwe_id)
        elif gold.task == "attack":
            gold.input = _without_ids(gold.input, TECHNIQUE_ID, technique_id)
        elif gold.task == "malware":
            for family in (label for label in labels if label != "benign"):
                gold.input = self._family(family).sub(_REMOVED, gold.input)
        return gold.input != before

    def _family_pattern(self, family: str) -> re.Pattern[str]:
        """Any spelling of any alias that starts a word. A short name must be the whole word."""
        known = self._classifier.normalisers["malware"].known
        names = {key_of(family), *(key for key, label in known.items() if label == family)}
        spellings = []
        for name in sorted(names, key=len, reverse=True):
            spelling = "[ ._-]?".join(map(re.escape, name))
            spellings.append(spelling if len(name) > 4 else rf"(?<![a-z]){spelling}(?![a-z])")
        return re.compile(f"{_WORD_START}(?:{'|'.join(spellings)})", re.IGNORECASE)


def _without_ids(
    text: str, pattern: re.Pattern[str], spelling: Callable[[re.Match[str]], str]
) -> str:
    """The official title after an id gives the label away as surely as the id does."""
    kept, end = [], 0
    while found := pattern.search(text, end):
        kept.append(text[end : found.start()])
        end = found.end()
        while (titles := _titles(spelling(found))) and (title := titles.match(text, end)):
            end = title.end()
    return _REMOVED.join([*kept, text[end:]])


@lru_cache(4096)
def _titles(label: str) -> re.Pattern[str] | None:
    """One part of a title: the name, its short form in brackets, or the parent technique's."""
    names = (name_of(label), name_of(label.partition(".")[0]))
    parts = {part for name in names for part in (name, *re.split(r"[()]", name)) if key_of(part)}
    if not parts:
        return None
    spellings = (
        r"[\W_]{0,3}".join(map(re.escape, words_of(part))) + r"(?:['\"]?\))?" * part.endswith(")")
        for part in sorted(parts, key=len, reverse=True)
    )
    return re.compile(
        rf"[\s_:,–—-]{{0,4}}(?P<open>[(\['\"‘“]{{1,2}})?(?:{'|'.join(spellings)})(?![a-z])"
        r"(?(open)[)\]'\"’”]{0,2})",
        re.IGNORECASE,
    )
