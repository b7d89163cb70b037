"""`bench import`. Files written here are synthetic, after the datasets' published layouts."""

import json
import re
import tarfile
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from support import shared

JULIET = """\
/* TEMPLATE GENERATED TESTCASE FILE
 * CWE: 121 Stack Based Buffer Overflow */
#include "std_testcase.h"
#include "CWE121_Overflow__cpy_51.h"
#ifndef OMITBAD
void CWE121_Overflow__cpy_51_bad()
{
    char dataBadBuffer[10]; // FLAW: too small
#ifdef _WIN32
    printLine("http://x /* kept */");
#else
    CWE121_Overflow__cpy_51b_badSink(dataBadBuffer);
#endif
}
#endif /* OMITBAD */
#ifndef OMITGOOD
static void goodG2B()
{
    char dataGoodBuffer[100]; /* FIX: large enough */
    printLine("Benign, fixed string");
}
#endif /* OMITGOOD */
#ifdef INCLUDEMAIN
int main() {
#ifndef OMITBAD
    printLine("Calling bad()...");
#endif
}
#endif
"""
SINK = "#ifndef OMITBAD\nvoid CWE121_Overflow__cpy_51b_badSink(char *d) { strcpy(d, s); }\n#endif\n"
LISTING = (
    b".text:00401000\t\t\t; Input file: Ramnit \xe9\r\n"
    b".text:00401000 56\t\t\t push    esi ; comment\r\n"
    b".text:00401001 8D 44 24 08\t\t lea     eax, [esp+8]\r\n"
    b".data:00402000 00 00 00 00+\t\t db 4 dup(0)\r\n"
    b".idata:00403000 ?? ?? ?? ??\t\t extrn CreateFileA:dword\r\n"
)


@pytest.fixture
def imported(cli, jsonl):
    def run(*arguments):
        outcome = cli("bench", "import", *arguments, "--output", "gold.jsonl")
        assert outcome.code == 0, outcome.err
        return jsonl("gold.jsonl")

    return run


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def test_real_malwarebazaar(imported):
    items = imported("malwarebazaar", shared("re/malwarebazaar/full_sample.csv"))
    families = Counter(item["answer"] for item in items)
    assert (len(items), len(families), families["Mirai"]) == (268, 26, 217)
    assert not any(item["answer"].lower() in item["input"].lower() for item in items)
    from_api = imported("malwarebazaar", shared("re/malwarebazaar/api_response_sample.json"))
    assert from_api[0]["answer"] == "Hancitor"
    assert not re.search("Hancitor|DropDll|removed", from_api[0]["input"])


def test_malwarebazaar_saved_again_by_a_spreadsheet(imported):
    write("b.csv", 'sha256_hash,signature,tlsh\naa," ""n/a""",T1\nbb," ""Mirai""",T1\n')
    assert [(i["id"], i["answer"]) for i in imported("malwarebazaar", "b.csv")] == [("bb", "Mirai")]


def test_real_bigvul(imported):
    path = shared("re/bigvul/MSR_data_cleaned_sample.csv")
    items = imported("bigvul", path)
    assert len(items[-1]["input"]) == 137_986
    assert all(re.fullmatch(r"CWE-\d+", item["answer"]) for item in items)
    assert {item["task"] for item in imported("bigvul", path, "--task", "explanation")} == {
        "explanation"
    }


def test_a_bigvul_function_that_is_not_vulnerable_has_no_weakness(imported):
    write(
        "v.csv", ",CWE ID,func_before,vul\n0,CWE-20,f() {},0\n1,,g() {},1\n2,CWE-20,/* CWE-20 */,1"
    )
    assert [(item["answer"], item["input"]) for item in imported("bigvul", "v.csv")] == [
        ("none", "f() {}"),
        ("CWE-20", "/* [removed] */"),
    ]


@pytest.mark.parametrize(
    ("task", "answer", "given", "left"),
    [
        ("cwe", "CWE-416", "A CWE-416: Use After Free exists", "A [removed] exists"),
        ("cwe", "CWE-79", "CWE-79 (cross-site scripting) in f", "[removed] in f"),
        ("cwe", "CWE-121", "CWE121_Stack_Based_Buffer_Overflow_01", "[removed]_01"),
        (
            "cwe",
            "CWE-787",
            "CWE-787 - Out-of-bounds Write, CWE-120: Buffer Copy without Checking Size of Input "
            "('Classic Buffer Overflow').",
            "[removed], [removed].",
        ),
        ("cwe", "CWE-416", "(CWE-416) in f, CWE-99999 too", "([removed]) in f, [removed] too"),
        ("cwe", "79", "See cwe.mitre.org/data/definitions/79.html", "See [removed].html"),
        ("attack", "T1055", "T1055.012 Process Injection: Process Hollowing.", "[removed]."),
        ("malware", "Emotet", "a remote tool, x_emotet2", "a remote tool, x_[removed]2"),
        ("malware", "Emotet", "RemoteThread DLLEmotet", "RemoteThread DLL[removed]"),
    ],
)
def test_a_leaked_label_is_removed(imported, jsonl, task, answer, given, left):
    jsonl("own.jsonl", [{"id": "1", "task": task, "input": given, "answer": answer}])
    assert imported("jsonl", "own.jsonl")[0]["input"] == left


def test_real_ctibench(imported):
    items = imported("ctibench", shared("re/ctibench"))
    assert Counter((item["dataset"], item["task"]) for item in items) == {
        ("cti-rcm", "cwe"): 1000,
        ("cti-rcm-2021", "cwe"): 1000,
        ("cti-ate", "attack"): 60,
    }
    assert not any(re.search(r"CWE-\d|\bT1\d{3}\b", item["input"]) for item in items)


def test_real_ember(imported):
    (item,) = imported("ember", shared("re/ember/ember2017_one_record.jsonl"))
    assert item["answer"] == "benign"
    assert "Imports from KERNEL32.dll: " in item["input"] and item["id"] not in item["input"]


def test_ember2024_merges_repeats_and_hides_labels(imported, jsonl):
    row = {"sha256": "a", "label": 1, "family": "emotet", "behavior": ["spyware"], "section": []}
    row |= {"exports": ["RunHeodo", "Main"], "detection_ratio": "60/70"}
    capa = {"caps": [{"Capability": "Get OS Version"}], "ttps": [{"Technique": "Some [T1057]"}]}
    jsonl("e.jsonl", [row, row | capa, row | {"sha256": "b", "label": -1, "behavior": []}])
    (item,) = imported("ember", "e.jsonl")
    assert (item["answer"], item["input"]) == ("emotet", "Exports: Run[removed], Main")
    others = [
        *imported("ember", "e.jsonl", "--task", "attack"),
        *imported("ember", "e.jsonl", "--task", "capability"),
        *imported("ember-behavior", "e.jsonl"),
    ]
    assert [each["answer"] for each in others] == [["T1057"], ["get os version"], ["spyware"]]
    assert len({each["id"] for each in (item, *others)}) == 4


def test_juliet_gives_a_flawed_and_a_fixed_item_without_their_labels(imported):
    folder = "C/testcases/CWE121_Overflow/s01"
    write(f"{folder}/CWE121_Overflow__cpy_51a.c", JULIET)
    write(f"{folder}/CWE121_Overflow__cpy_51b.c", SINK)
    write(f"{folder}/CWE121_Overflow__one_01.c", SINK)
    write(f"{folder}/main.cpp", "int main() {}")
    flawed, fixed, alone = items = imported("juliet", "C")
    assert [item["answer"] for item in items] == ["CWE-121", "none", "CWE-121"]
    assert '"http://x /* kept */"' in flawed["input"] and "#else" in flawed["input"]
    assert "name3(name2);" in flawed["input"] and "void name3(char" in flawed["input"]
    assert "[100]" in fixed["input"] and "[10]" not in fixed["input"]
    assert "strcpy" in alone["input"]
    for item in items:
        assert not re.search(
            "(?i)cwe|good|bad|flaw|fix|omit|main|overflow", item["id"] + item["input"]
        )


def test_big15_and_a_label_file_of_ones_own(imported, cli):
    write("big/trainLabels.csv", '"Id","Class"\n"aB",1\n"absent",2\n')
    write("big/train/aB.asm", LISTING)
    (item,) = imported("big15", "big")
    assert (item["answer"], len(item["choices"])) == ("Ramnit", 9)
    assert item["input"] == "extrn CreateFileA:dword\npush esi\nlea eax, [esp+8]"

    attack = ("big15", "big/trainLabels.csv", "--task", "attack")
    assert "--labels" in cli("bench", "import", *attack, "--output", "out").err
    write("labels.csv", "id,answer\naB,T1055\n")
    (item,) = imported(*attack, "--labels", "labels.csv")
    assert (item["task"], item["answer"], "choices" in item) == ("attack", "T1055", False)


def test_meld_shows_only_the_calls(imported):
    write("m/malicious_dataset_manifest.csv", "sha256,label,family\nAA,malicious,Remcos\nbb,,X\n")
    calls = [{"api": name} for name in ("NtOpenKey", "NtOpenKey", "NtClose")]
    report = {"detections": "Remcos", "behavior": {"processes": [{"calls": calls}]}}
    write("m/cape_reports/aa.json", json.dumps(report))
    write("m/cape_reports/bb.json", '{"behavior": ')
    (item,) = imported("meld", "m")
    assert item["input"] == "API calls of process 1: NtOpenKey, NtClose"


def test_sampling_is_seeded_and_ignores_order(imported, jsonl):
    rows = [{"id": n, "input": "trace" * (n % 2), "answer": "keylogging"} for n in range(200)]

    def drawn(rows, seed):
        flags = ("--task", "capability", "--sample", 10, "--seed", seed)
        return imported("jsonl", jsonl("own.jsonl", rows), *flags)

    assert drawn(rows, 1) == drawn(rows[::-1], 1) != drawn(rows, 2)
    assert len(drawn(rows, 1)) == 10


def test_archives_are_read_and_write_nothing_outside(imported, tmp_path):
    write("own.csv", "Input,Answer,Task\nx,CWE-79,cwe\n")
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr(f"{tmp_path}/escaped.csv", Path("own.csv").read_text())
    with tarfile.open("a.tar.bz2", "w:bz2") as archive:
        archive.add("own.csv")
    assert imported("csv", "a.zip") == imported("csv", "a.tar.bz2") == imported("csv", "own.csv")
    assert not Path("escaped.csv").exists()


@pytest.mark.parametrize("dataset", ["juliet", "big15"])
def test_a_path_that_does_not_exist_is_named(cli, dataset):
    assert "absent does not exist" in cli("bench", "import", dataset, "absent", "--output", "o").err


def test_an_archive_that_expands_too_far_is_refused(cli):
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("own.csv", bytes(20 * 2**20))
    assert "decompressed size limit" in cli("bench", "import", "csv", "a.zip", "--output", "o").err


@pytest.mark.parametrize(
    ("dataset", "name", "content", "message"),
    [
        ("embr", "f", "", "Did you mean ember?"),
        ("malrec", "f", "", "jsonl or csv"),
        ("ember", "f.zip", "not a zip", "cannot be unpacked"),
        ("ember", "f.jsonl", '{"sha256": "a", "label": -1}', "1 with no label"),
        ("bigvul", "f.csv", "cwe_id,commit_id\n", "no header row with the columns"),
        ("csv", "f.csv", "input,answer\nx,y\n", "use --task"),
        ("csv", "f.csv", "id,task,input,answer\n7,malware,x,y\n7,malware,x,y", "duplicate id '7'"),
    ],
)
def test_bad_input_is_named_and_the_old_output_kept(cli, dataset, name, content, message):
    write(name, content)
    write("gold.jsonl", old := '{"id": "1", "task": "cwe", "answer": "CWE-79"}')
    outcome = cli("bench", "import", dataset, name, "--output", "gold.jsonl")
    assert (outcome.code, Path("gold.jsonl").read_text()) == (2, old)
    assert message in outcome.err
