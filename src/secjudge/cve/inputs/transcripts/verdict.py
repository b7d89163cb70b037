"""The verdict in an agent's last answer. A label is read, never guessed."""

import re

from secjudge.cve.labels import MEANINGS, clean_label, status_of
from secjudge.cve.model import Verdict

_LINE = re.compile(r"^\W*verdict\W*:(.*)$", re.IGNORECASE | re.MULTILINE)


def verdict_in(answer: str) -> Verdict:
    labels = {clean_label(each) for each in _LINE.findall(answer)}
    if len(labels) == 1 and (label := labels.pop()) in MEANINGS:
        return Verdict(label=label, status=status_of(label), reason=answer)
    return Verdict(reason=answer, unclear="The last answer does not give one verdict.")
