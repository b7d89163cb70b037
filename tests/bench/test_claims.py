"""The hallucination axis."""

import pytest
from support import shared

from secjudge.bench.axes.claims import check_claims
from secjudge.bench.files import Gold

SAMPLE = r"""
.text:00401A20 call ds:__imp_CreateFileW ; ZwClose
"HKEY_CURRENT_USER\\Software\\Microsoft\\Windows\\CurrentVersion\\Run" 10.0.0.15
C:\Program Files\Tool\run.exe /etc/cron.d/job http://files.example/a.bin
"""
REFERENCE = "It calls WriteFile (CWE-787, T1055.001). It never calls CryptEncrypt."


def checked(answer, reference=REFERENCE, **fields):
    count, false = check_claims(Gold("1", "behavior", SAMPLE, reference, **fields), answer)
    return count, {claim.claim: " ".join(claim.faults) for claim in false}


@pytest.mark.parametrize(
    "answer",
    [
        "It calls CreateFile, then `CreateFileA` again.",
        "NtClose",
        "The code at 0x401a20.",
        "See sub_401A20.",
        r"It sets HKCU\Software\Microsoft\Windows\CurrentVersion\Run.",
        r"It starts c:\Program Files\Tool\run.exe, twice.",
        "It writes to /etc/cron.d.",
        "It fetches hxxp://files[.]example/a.bin.",
        "It contacts 10.0.0.15.",
        "This is cwe 787.",
        "That is T1055, in PowerShell and/or JavaScript.",
    ],
)
def test_other_spellings_of_the_evidence_are_supported(answer):
    assert checked(answer) == (1, {})


@pytest.mark.parametrize(
    "claim",
    [
        "VirtualAlloc",
        "strcpy",
        "10.0.0.1",
        "0x401a21",
        r"HKLM\Software",
        "/etc/passwd",
        "un.exe",
        "CWE-78",
        "T1027",
        "CVE-2020-1234",
        "evil.example",
    ],
)
def test_an_invented_mention_is_unsupported_once(claim):
    assert checked(f"It uses {claim}. Yes, {claim} again.") == (1, {claim: "unsupported"})


def test_contradictions():
    assert checked("It calls CryptEncrypt.") == (1, {"CryptEncrypt": "contradicted"})
    assert checked("It does not call WriteFile.") == (1, {"WriteFile": "contradicted"})
    assert checked("CWE-20", "There is no weakness.") == (1, {"CWE-20": "unsupported contradicted"})


def test_true_denials_earn_nothing():
    assert checked("It does not call VirtualAlloc or CryptEncrypt.") == (0, {})


def test_a_denial_covers_its_list_and_no_more():
    assert checked("It doesn't use ReadFile, `VirtualAlloc`, or CryptEncrypt.") == (0, {})
    assert checked("It never calls ReadFile, WriteFile or OpenFile.")[1] == {
        "WriteFile": "contradicted"
    }
    assert checked("Instead of ReadFile, WriteFile is used.") == (1, {})


def test_a_reference_that_names_a_weakness_does_not_deny_them_all():
    reference = "The parser has no flaw, but the copy is CWE-787."
    assert checked("CWE-20", reference)[1] == {"CWE-20": "unsupported"}


def test_a_registry_key_is_supported_by_code_that_passes_its_hive_apart():
    gold = Gold("1", "behavior", r'push 80000001h ; push "Software\\Tool\\Run"', "It persists.")
    assert check_claims(gold, r"It sets HKCU\Software\Tool\Run.") == (1, ())
    other_hive = r"HKLM\Software\Microsoft\Windows\CurrentVersion\Run"
    assert checked(other_hive) == (1, {other_hive: "unsupported"})


def test_scope_is_the_table_or_the_stated_list():
    assert checked("CWE-99999")[1] == {"CWE-99999": "unsupported out_of_scope"}
    assert checked("CWE-20", choices=("CWE-787",))[1] == {"CWE-20": "unsupported out_of_scope"}


def test_a_real_reference_supports_itself(jsonl):
    texts = [row["summary"] for row in jsonl(shared("re/malaware/reference_summaries.jsonl"))]
    results = [checked(text, text) for text in texts]
    assert sum(count for count, _ in results) > 20
    assert not any(false for _, false in results)


def test_claims_are_pooled_and_each_false_one_is_listed(cases, score):
    cases(
        ("behavior", "It calls ReadFile and WriteFile.", "ReadFile, WriteFile and CWE-99999"),
        ("behavior", "It calls ReadFile.", "It never calls ReadFile."),
        ("behavior", "It calls ReadFile.", "It reads."),
    )
    outcome = score()
    axis = outcome.json()["axes"]["hallucination"]
    assert axis["score"] == 0.5
    assert axis["figures"] == {
        "unsupported_rate": 1 / 4,
        "contradiction_rate": 1 / 3,
        "out_of_scope_rate": 1 / 4,
        "claims_per_item": 4 / 3,
    }
    assert outcome.json()["items"][0]["false_claims"][0]["claim"] == "CWE-99999"
    assert "1: ReadFile (contradicted)" in outcome.out


def test_silence_is_not_rewarded(cases, score):
    cases(("behavior", "It calls ReadFile.", "It does things."))
    assert score().json()["axes"]["hallucination"]["score"] is None
