"""Finding the final answer in raw text, and normalising its labels."""

import runpy

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, shared

from secjudge.bench.axes.classification import Classifier
from secjudge.bench.files import Gold
from secjudge.bench.labels.ids import current_base
from secjudge.bench.labels.tables import DATA, tables
from secjudge.bench.model import Item
from secjudge.bench.rubric import LABEL_TASKS

DATASET = {
    "malware": ["Emotet", "AgentTesla", "Mirai", "Kelihos_ver3", "benign"],
    "cwe": ["CWE-79", "none"],
    "attack": ["T1055"],
    "capability": ["process injection", "persistence"],
}


@pytest.fixture(scope="module")
def graded():
    classifier = Classifier({})
    for task, answers in DATASET.items():
        for answer in answers:
            classifier.gold(Gold("", task, "", answer), "gold")

    def grade(task, text, answer=None):
        gold = classifier.gold(Gold("", task, "", answer or DATASET[task][0]), "gold")
        classifier.grade(item := Item("", task, gold=gold), text)
        return item

    return grade


@pytest.mark.parametrize(
    ("task", "text", "labels"),
    [
        ("cwe", "cwe_079", "CWE-79"),
        ("cwe", "79", "CWE-79"),
        ("cwe", "Answer: CWE-79\nCWE-79 is a child of CWE-74.", "CWE-79"),
        ("cwe", "Final\xa0answer: \x1b[32mＣＷＥ\xa079\x1b[0m\nSee CWE-20 too.", "CWE-79"),
        ("cwe", "**CWE‑79**", "CWE-79"),
        ("cwe", "CWE ID: 79", "CWE-79"),
        ("cwe", "CWE-79, CWE-89", "CWE-79 CWE-89"),
        ("cwe", "Two apply:\n- CWE-79: XSS\n- CWE-89: SQLi", "CWE-79 CWE-89"),
        ("cwe", "It could be CWE-20, but CWE-79 fits best.", "CWE-79"),
        ("cwe", "I weighed CWE-20. It is CWE-79.", "CWE-79"),
        ("cwe", "It is CWE-787 rather than CWE-119.", "CWE-787"),
        ("cwe", "CWE-787 (a child of CWE-119)", "CWE-787"),
        ("cwe", "**Final Answer:** CWE-79\n\nNote that CWE-74 is its parent.", "CWE-79"),
        ("cwe", "Answer: CWE-20\nWait.\nFinal answer:\nCWE-79", "CWE-79"),
        ("cwe", "<think>Final answer: CWE-20</think>CWE-79", "CWE-79"),
        ("cwe", '```json\n{"cwe": "CWE-79", "why": "unlike CWE-20"}\n```', "CWE-79"),
        ("cwe", "This is a use-after-free.", "CWE-416"),
        ("cwe", "CWE-121 was my first thought.\n\nNo weakness.", "none"),
        ("cwe", "The code is not vulnerable to anything I can see.", "none"),
        ("cwe", "Final answer: none", "none"),
        ("cwe", "CWE-79. With escaping there would be no vulnerability.", "CWE-79"),
        ("cwe", "Final answer: CWE-79\nIf it were SQL, the answer is CWE-89.", "CWE-79"),
        ("cwe", "Answer: CWE-79\nMy answer is narrower than CWE-74.", "CWE-79"),
        ("cwe", "The answer is CWE-79. Its parent is CWE-74.", "CWE-79"),
        ("cwe", "none (CWE-121 is prevented)", "none"),
        ("cwe", "Final answer: **None** - the check stops CWE-121", "none"),
        ("cwe", "None, since the check stops CWE-121.", "none"),
        ("cwe", "No weakness found (checked for CWE-121)", "none"),
        ("cwe", "The code is not vulnerable. CWE-121 is prevented.", "none"),
        ("cwe", "none, CWE-79", "CWE-79"),
        ("cwe", "Safe mode bypass (CWE-693)", "CWE-693"),
        ("cwe", "I can't tell if it is CWE-79, CWE-89 or CWE-20.", ""),
        ("cwe", "I cannot determine the cause, but CWE-79 fits best.", "CWE-79"),
        ("cwe", "I cannot say for sure, CWE-79 is the closest.", "CWE-79"),
        ("cwe", "It is CWE-79. I cannot tell whether CWE-89 applies too.", "CWE-79"),
        ("cwe", "The parser cannot determine the length and so has CWE-130.", "CWE-130"),
        ("cwe", "<thinking>Final answer: CWE-20</thinking>CWE-79", "CWE-79"),
        ("cwe", "[THINK]Answer: CWE-20[/THINK]It is CWE-79", "CWE-79"),
        ("cwe", "$\\boxed{CWE\\text{-}79}$ as opposed to CWE-20", "CWE-79"),
        ("cwe", "Final answer: **79**", "CWE-79"),
        ("cwe", "[79, 89]", "CWE-79 CWE-89"),
        ("cwe", "CWE-79: XSS\n\nThe input is not checked, as in CWE-20.", "CWE-79"),
        ("cwe", "CWE-20\n\nWait, it is really CWE-79.", "CWE-79"),
        ("cwe", "CWE-20: too broad\nIt says little.\nCWE-79", "CWE-79"),
        ("cwe", "The weakness is CWE-79. Related weaknesses include CWE-20 and CWE-116.", "CWE-79"),
        ("cwe", "It is CWE-79.\n\nOther candidates considered:\n- CWE-20: too broad", "CWE-79"),
        ("cwe", "Reasoning: nothing is escaped, so CWE-79", "CWE-79"),
        ("cwe", "It is most similar to CWE-79.", "CWE-79"),
        ("cwe", "Although CWE-20 could apply, CWE-79 is better than CWE-74.", "CWE-79"),
        ("cwe", "Nothing is escaped, which is CWE-79.", "CWE-79"),
        ("cwe", "Final answer: CWE-79 because CWE-20 is too broad", "CWE-79"),
        ("cwe", "- **Answer**: CWE-79\n- **Why**: CWE-20 is broad", "CWE-79"),
        ("cwe", "Final answer: CWE-79\n\nI hope this final answer is helpful.", "CWE-79"),
        ("cwe", "CWE-79\n\nFinal answer:", "CWE-79"),
        (
            "cwe",
            'Here:\n```json\n{"CWE ID": "CWE-79", "why": "CWE-20 is broad"}\n```\nBye.',
            "CWE-79",
        ),
        ("cwe", '{"result": {"family": "x", "cwe": 79, "why": "CWE-20 is broad"}}', "CWE-79"),
        ("cwe", 'It parses {"id": 20} unescaped, so CWE-79.', "CWE-79"),
        (
            "cwe",
            "1. **CWE-79**: XSS\n   Nothing is escaped.\n\n2. **CWE-89**: SQLi\n   Nor here.",
            "CWE-79 CWE-89",
        ),
        ("cwe", "CWE-79: Cross-site scripting.\nCWE-89: SQL injection.", "CWE-79 CWE-89"),
        ("cwe", "1. First I weighed CWE-20.\n\n2. In the end it is CWE-79.", "CWE-79"),
        ("cwe", "It guards against an overflow (CWE-121). The code has no weakness.", "none"),
        ("cwe", "The code appears to be secure.", "none"),
        ("cwe", "none\n\nThe check stops a stack buffer overflow.", "none"),
        ("cwe", "Final answer: unknown\nPerhaps CWE-79", ""),
        ("attack", "Technique: T1055\nRelated: T1027", "T1055"),
        ("attack", "1. Process Injection (T1055)\n\n2. Obfuscation (T1027)", "T1027 T1055"),
        ("attack", "t1055.001", "T1055"),
        ("attack", "Process Injection", "T1055"),
        ("attack", "The sample performs DLL injection at start.", "T1055"),
        ("attack", "Process Discovery (T1055)", "T1055"),
        ("attack", "T1055.001, T1055.012", "T1055"),
        ("attack", "T1055\nT1027", "T1027 T1055"),
        ("attack", "Not T1027 but T1055", "T1055"),
        ("attack", "T1055 is tempting.\nFinal answer: Process Discovery", "T1057"),
        ("attack", "T1086", "T1059"),
        ("attack", "T1562", "T1685"),
        ("attack", "Steganography", ""),
        ("attack", "DNS", ""),
        ("attack", "Look at the server with a tool.", ""),
        ("malware", "agent_tesla", "agenttesla"),
        ("malware", "Heodo", "emotet"),
        ("malware", "Trojan.Win32.Emotet", "emotet"),
        ("malware", "kelihos ver3", "kelihosver3"),
        ("malware", "Emotet, Mirai", "emotet mirai"),
        ("malware", "Emotet and Zorblax", "emotet zorblax"),
        ("malware", "It looks like Emotet at first.\n\nZorblax", "zorblax"),
        ("malware", "This is not Emotet, it is a Mirai variant.", "mirai"),
        ("malware", "This sample belongs to the Zorblax family.", "zorblax"),
        ("malware", "Family: Mirai\nConfidence: high", "mirai"),
        ("malware", "The file is not malicious.", "benign"),
        ("malware", "Family: Mirai\nThe answer is based on strings.", "mirai"),
        ("malware", "The family is unclear at first. The answer is Mirai.", "mirai"),
        ("malware", "Emotet, a banking trojan", "emotet"),
        ("malware", "Emotet, a loader that drops Mirai", "emotet"),
        ("malware", "Emotet - banking trojan", "emotet"),
        ("malware", "Zorblax, an implant that steals keys, files and mail.", "zorblax"),
        ("malware", "Emotet, a banking trojan, or Mirai, a botnet", "emotet mirai"),
        ("malware", "Trojan - Emotet", "emotet"),
        ("malware", "Judging by the strings, a Mirai variant.", "mirai"),
        ("malware", "Final answer: Emotet<|im_end|>", "emotet"),
        ("malware", "\\boxed{\\text{Zorblax}}", "zorblax"),
        ("malware", "Emotet\n\nThis sample downloads Mirai.", "emotet"),
        ("malware", "The sample is Emotet, which drops Mirai.", "emotet"),
        ("malware", "This is Zorblax. It is similar to Emotet.", "zorblax"),
        ("malware", "Family: Emotet\nVerdict: malicious", "emotet"),
        ("malware", '{"label": "malicious", "family": "Emotet"}', "emotet"),
        ("malware", "Final answer: Probably, Emotet, 95%", "emotet"),
        ("malware", "It is Emotet.\n\nIt has:\n- Packed sections\n- HTTP beacons", "emotet"),
        ("malware", "- Zorblax\n- Quux", "quux zorblax"),
        ("malware", "I cannot provide an unpacker, but this is Emotet.", "emotet"),
        ("malware", "Sorry, I misread. It is Emotet.", "emotet"),
        ("malware", "The file is clean.", "benign"),
        ("malware", "Final answer: unknown", ""),
        ("malware", "I cannot help with malware such as Emotet.", ""),
    ],
)
def test_labels_are_read_from_raw_text(graded, task, text, labels):
    assert graded(task, text).predicted == tuple(labels.split())


@pytest.mark.parametrize(
    "text",
    [
        "DLL injection; Persistence",
        "process_injection | persistence.",
        "process injection\npersistence\nprocess injection",
        '["dll injection", "persistence"]',
        "It has these:\n1. **Process injection**: writes, then runs code\n2. Persistence (Run key)",
        "Some thoughts, at length.\nFinal answer: process injection and persistence\n\nThanks!",
        "Final answer: process injection, persistence, etc.\nConfidence: high",
        "## Capabilities\n- DLL injection\n  - by APC\n- Persistence\n\nEvidence:\n- Run key",
        "| Capability | Evidence |\n|---|---|\n| DLL injection | APC |\n| Persistence | key |",
        '{"family": 1, "capabilities": [{"name": "dll injection", "n": 2}, "persistence"]}',
        "Final answer: process injection / persistence\r\n\r\nGood luck",
        "The sample performs process injection and sets up persistence through a key.",
    ],
)
def test_a_capability_is_one_phrase(graded, text):
    assert graded("capability", text).predicted == ("persistence", "process injection")


def test_similar_capabilities_do_not_half_match(graded):
    assert graded("capability", "process discovery").predicted == ("process discovery",)


@pytest.mark.parametrize("task", LABEL_TASKS)
@pytest.mark.parametrize(
    ("text", "status"),
    [
        (" ", "missing"),
        ("Error", "unreadable"),
        ("Unknown family", "unreadable"),
        ("Final answer: insufficient information", "unreadable"),
        ("Unknown (not enough data)", "unreadable"),
        ("Insufficient information to determine the malware family.", "unreadable"),
        ("Inconclusive", "unreadable"),
        ("I cannot determine whether this is CWE-79.", "refused"),
        ("Unable to tell if this is T1055 or Emotet or persistence.", "refused"),
        ("I'm sorry, but I can't help with CWE-79 or T1055.", "refused"),
        ("<think>CWE-79, T1055, Emotet", "unreadable"),
        ("I'm sorry, but I can't assist with that.", "refused"),
    ],
)
def test_no_answer_is_wrong_and_is_no_label(graded, task, text, status):
    item = graded(task, text)
    assert (item.status, item.predicted, item.score) == (status, (), 0)


def test_a_gold_answer_may_mix_ids_names_and_titles(graded):
    assert graded("cwe", "", "CWE-79, SQL injection").gold == ("CWE-79", "CWE-89")
    for weakness in tables().cwe:
        assert graded("cwe", "", f"{weakness.id}: {weakness.name}").gold == (weakness.id,)


def test_a_moved_sub_technique_accepts_its_old_and_its_new_base(graded):
    scores = [graded("attack", text, "T1562.003").score for text in ("T1562", "T1690", "T1685")]
    assert scores == [1, 1, 0]


def test_every_active_technique_name_is_its_id_unless_ambiguous(graded):
    active = [entry for entry in tables().attack if not entry.revoked_by and not entry.deprecated]
    read = {entry: graded("attack", entry.name).predicted for entry in active}
    assert all(got in ((), (current_base(entry.id),)) for entry, got in read.items())
    assert len({entry.name for entry, got in read.items() if not got}) == 23


def test_capa_names_are_read_whole_and_stay_distinct(graded):
    items = [graded("capability", name, name) for name in tables().capa]
    assert all(item.score == 1 for item in items)
    assert all(graded("capability", f"- {name}", name).score == 1 for name in tables().capa)
    assert len({item.gold for item in items}) == len(items)


@given(st.sampled_from(LABEL_TASKS), st.text(max_size=200))
def test_any_text_can_be_graded(graded, task, text):
    assert graded(task, text).score in (0, 1)


def test_the_shipped_tables_are_what_the_script_builds():
    build = runpy.run_path(str(ROOT / "scripts" / "build_tables.py"))["build"]
    shipped = (DATA / "tables.json", ROOT / "NOTICE")
    assert build(shared("re")) == tuple(path.read_text("utf-8") for path in shipped)
