"""The pipeline's vocabulary: verdict labels and statuses, and vulnerability ids."""

import re

AFFECTED, NOT_AFFECTED, UNKNOWN = "TRUE", "FALSE", "UNKNOWN"

# In the pipeline's order: the first that applies is the right one.
MEANINGS = {
    "false_positive": "the CVE does not belong to this package",
    "code_not_present": "the affected code is not shipped",
    "code_not_reachable": "it is shipped but never run",
    "requires_configuration": "it needs a setting that is off",
    "requires_dependency": "it needs a dependency that is absent",
    "requires_environment": "it needs an environment that is absent",
    "protected_by_compiler": "build flags stop it",
    "protected_at_runtime": "run-time defences stop it",
    "protected_at_perimeter": "network or physical boundaries stop it",
    "protected_by_mitigating_control": "another control lowers the risk",
    "uncertain": "there is too little evidence",
    "vulnerable": "the code is present, called, reachable by an attacker and unmitigated",
}
_AS_THE_MODEL_WRITES = {
    "compiler_protected": "protected_by_compiler",
    "runtime_protected": "protected_at_runtime",
    "perimeter_protected": "protected_at_perimeter",
    "mitigating_control_protected": "protected_by_mitigating_control",
}
_STATUSES = {
    **dict.fromkeys(("true", "affected", "exploitable", "known_affected", "vulnerable"), AFFECTED),
    **dict.fromkeys(
        ("false", "not_affected", "not_exploitable", "known_not_affected", "not_vulnerable"),
        NOT_AFFECTED,
    ),
    **dict.fromkeys(("unknown", "exploitability_unknown", "under_investigation"), UNKNOWN),
}

_DASH = "[-_ \u2010-\u2015]"
_ID = re.compile(
    rf"(?<![a-z0-9])(?:CVE{_DASH}?(\d{{4}}){_DASH}(\d{{4,}})|GHSA((?:-[a-z0-9]{{4}}){{3}})\b)",
    re.IGNORECASE,
)


def clean_label(text: str) -> str:
    """`Code Not Reachable` is `code_not_reachable`. An unknown label stays as written."""
    label = _snake(text)
    return label if label in MEANINGS else _AS_THE_MODEL_WRITES.get(label, text.strip())


def clean_status(value: object) -> str | None:
    """TRUE, FALSE or UNKNOWN from any usual spelling; None when it is none of them."""
    return _STATUSES.get(_snake(str(value)))


def status_of(label: str | None) -> str:
    """The status that the pipeline gives to a label."""
    if label == "vulnerable":
        return AFFECTED
    return NOT_AFFECTED if label in MEANINGS and label != "uncertain" else UNKNOWN


def ids_in(text: str) -> list[str]:
    """The CVE and GHSA ids in a text, in their standard spelling and in order of appearance."""
    return list(dict.fromkeys(_standard(found) for found in _ID.finditer(text)))


def clean_id(text: str) -> str:
    found = _ID.fullmatch(text.strip())
    return _standard(found) if found else text.strip()


def _standard(found: re.Match[str]) -> str:
    return f"CVE-{found[1]}-{found[2]}" if found[1] else f"GHSA{found[3].lower()}"


def _snake(text: str) -> str:
    return re.sub(r"[\W_]+", "_", text.lower()).strip("_")
