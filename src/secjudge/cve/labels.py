"""The pipeline's vocabulary: verdict labels and statuses, vulnerability ids and times."""

import logging
import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

log = logging.getLogger(__name__)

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
# An answer that starts so is the pipeline's notice that the agent gave none. The first: it raised.
FAILED_ANSWERS = (
    "I do not have a definitive answer",
    "Agent stopped due to iteration limit",
    "Failed to generate a final answer",
    "Insufficient evidence: Call Chain Analyzer was never",
)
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
    rf"(?=[cg])(?<![a-z0-9])(?:CVE{_DASH}?(\d{{4}}){_DASH}(\d{{4,}})|GHSA((?:-[a-z0-9]{{4}}){{3}})\b)",
    re.IGNORECASE,
)
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?")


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


def clean_timestamp(written: object, where: str) -> str | None:
    """A valid ISO 8601 time stays as written, since the server wants it back. Others become UTC."""
    if written is None or not (text := str(written).strip()):
        return None
    try:
        moment = _moment(text)
        if _ISO_TIME.fullmatch(text):
            return text
        moment = (moment.astimezone(UTC) if moment.tzinfo else moment).replace(tzinfo=None)
        return moment.isoformat().rstrip("0") if moment.microsecond else moment.isoformat()
    except (ValueError, OverflowError):
        # No score depends on it, so the job is graded without it.
        log.warning(
            "%s: the time %r is left out, as it is not valid or can be read in two ways. "
            "Write it as 2026-03-11T10:15:38.",
            where,
            text[:60],
        )
        return None


def nanoseconds_of(written: object) -> int:
    """A span's time. Only its order among its trace's times matters. Raises `ValueError`."""
    text = str(written).strip()
    if isinstance(written, float) or text.isdigit():
        number = written if isinstance(written, float) else int(text)
        return int(number * 10**9 if 1e9 < number < 1e10 else number)
    moment = _moment(text)
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6) * 1000


def _moment(text: str) -> datetime:
    if epoch := re.fullmatch(r"(\d{10})\.?(\d*)|/Date\((\d{10})(\d{3})\)/", text):
        seconds, fraction = epoch[1] or epoch[3], epoch[2] or epoch[4] or ""
        moment = datetime.fromtimestamp(int(seconds), UTC)
        return moment.replace(microsecond=_microseconds(fraction))
    if re.search(r"[A-Za-z]{3} ", text) and not re.search(r"(?i)[ap]m\b", text):
        fraction = re.search(r"(?<=:\d\d)\.(\d+)", text)
        moment = parsedate_to_datetime(text.replace(fraction[0], "") if fraction else text)
        return moment.replace(microsecond=_microseconds(fraction[1] if fraction else ""))
    text = re.sub(r"^(\d{4})[/.](\d\d)[/.](\d\d)", r"\1-\2-\3", text.upper())
    return datetime.fromisoformat(re.sub(r" ?(UTC|GMT)$", "Z", re.sub(r" (?=[+-]\d)", "", text)))


def _microseconds(fraction: str) -> int:
    return int(fraction[:6].ljust(6, "0"))


def _standard(found: re.Match[str]) -> str:
    return f"CVE-{found[1]}-{found[2]}" if found[1] else f"GHSA{found[3].lower()}"


def _snake(text: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", text)
    return re.sub(r"[\W_]+", "_", words.lower()).strip("_")


def short_id(job_id: str) -> str:
    """A UUID is known by its first group."""
    is_uuid = re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", job_id, re.IGNORECASE)
    return job_id[:8] if is_uuid else job_id
