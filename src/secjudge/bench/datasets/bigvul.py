"""Big-Vul: C and C++ functions from the commits that fixed CVEs."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from secjudge.bench.datasets.sample import Importer, Sample
from secjudge.bench.labels.ids import CWE_ID, cwe_id
from secjudge.core.errors import InputError
from secjudge.core.files import files_in
from secjudge.core.tables import read_table

_VULNERABLE = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


def _read(path: Path, task: str | None) -> Iterator[Sample]:
    number = 0
    for file in files_in(path, (".csv",)):
        for where, row in read_table(file, ("cwe_id", "func_before", "vul")):
            number += 1
            if (vulnerable := _VULNERABLE.get(row["vul"].strip().lower())) is None:
                raise InputError(f"{where} has a 'vul' that is not 0 or 1", "Correct that cell.")
            if task == "explanation":
                answer = row.get("summary", "").strip() if vulnerable else ""
            else:  # The CWE is the CVE's, so the commit's other functions carry it too.
                ids = ", ".join(map(cwe_id, CWE_ID.finditer(row["cwe_id"])))
                answer = ids if vulnerable else "none"
            yield Sample(f"bigvul-{number}", answer, partial(str, row["func_before"]))


BIGVUL = Importer(_read, ("cwe", "explanation"), (".csv",))
