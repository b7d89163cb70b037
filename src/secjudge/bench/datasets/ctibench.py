"""CTIBench: CVE descriptions with a CWE (RCM), and malware descriptions with techniques (ATE)."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from secjudge.bench.datasets.sample import Importer, Sample
from secjudge.bench.labels.ids import TECHNIQUE_ID, technique_id
from secjudge.core.files import files_in
from secjudge.core.tables import read_table

_SETS = ("cti-rcm", "cti-rcm-2021", "cti-ate")


def _read(path: Path, task: str | None) -> Iterator[Sample]:
    for file in files_in(path, (".tsv",)):
        name = file.name.lower().removesuffix(".gz").rpartition(".")[0]
        if path.is_dir() and name not in _SETS:
            continue
        for number, (_, row) in enumerate(read_table(file, ("description", "gt")), 1):
            techniques = list(map(technique_id, TECHNIQUE_ID.finditer(row["gt"])))
            yield Sample(
                f"{name}-{number}",
                techniques or row["gt"].strip(),
                partial(str.strip, row["description"]),
                dataset=name,
                task="attack" if techniques else "cwe",
            )


CTIBENCH = Importer(_read, ("cwe", "attack"), (".tsv",))
