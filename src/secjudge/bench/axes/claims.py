"""Hallucination: the checkable mentions of an answer, held against the input and the reference."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from secjudge.bench.files import Gold
from secjudge.bench.labels.ids import (
    CWE_ID,
    NO_WEAKNESS,
    TECHNIQUE_ID,
    current_base,
    cwe_id,
    technique_id,
)
from secjudge.bench.labels.tables import weaknesses
from secjudge.bench.model import FalseClaim, Fault
from secjudge.core.output import shorten
from secjudge.core.redaction import mask

# Windows names its functions by verb or subsystem, which tells them from "PowerShell".
_API_PREFIXES = (
    "Adjust|Alloc|BCrypt|Call|Cert|Change|Check|Close|Co|Connect|Control|Copy|Create|Crypt|Delete"
    "|Device|Dns|Duplicate|Enum|Exit|Find|Free|Ftp|Get|Global|Heap|Http|Impersonate|Internet|Is"
    "|Ldr|Load|Local|Lookup|Lsa|Map|MiniDump|Move|Net|Nt|Open|Output|Process32|Query|Queue|Read"
    "|Reg|Register|Resume|Rtl|Send|Set|Shell|SH|Start|Suspend|Terminate|Thread32|Unmap|URL"
    "|Virtual|Wait|Win|Write|WSA|Zw"
)
_NOT_APIS = re.compile(
    r"VirtualBox|Net(?:Bios|Wire|Support)|Open(?:Ssl|Ssh|Vpn)|Reg(?:Asm|Edit|Svr32)|ShellCode"
    r"|Win(?:Api|Inet|Http|Sock|Logon|Zip)",
    re.IGNORECASE,
)
_C_FUNCTIONS = (
    "strn?cpy|strn?cat|strlen|v?sn?printf|f?printf|s?scanf|mem(?:cpy|move|set)|[mc]alloc|realloc"
    "|alloca|exec[lv][pe]?|popen|fopen|fgets|mmap|mprotect|ptrace|dlopen|dlsym|setuid|chmod"
)
_PART = r"[^\s\\/\"'`<>|*?,;()\[\]]+"
# A folder's name may hold spaces; the last part of a path may not, or it would never end.
_WINDOWS_TAIL = rf"(?:\\+{_PART}(?: [A-Z(][\w()]*){{1,3}}(?=\\)|\\+{_PART})+"
_PATTERNS = {
    "url": r"\b(?i:https?|hxxps?|ftp)://[^\s\"'`<>)\]]+",
    "registry": rf"\b(?i:HKEY_[A-Z_]{{5,20}}|HK(?:LM|CU|CR|CC|U)):?{_WINDOWS_TAIL}",
    "path": rf"(?:\b[A-Za-z]:|%\w{{1,30}}%){_WINDOWS_TAIL}|(?<![\w/.:<])~?(?:/[\w.-]+){{2,}}"
    r"|(?<![\w.-])[\w.-]+\.(?i:exe|dll|sys|bat|ps1|vbs|scr|lnk|tmp|dat|sh|so)\b",
    "cve": r"\b(?i:CVE)-\d{4}-\d{4,7}\b",
    "cwe": f"(?i:{CWE_ID.pattern})",
    "technique": TECHNIQUE_ID.pattern,
    "hash": r"\b(?:[0-9a-fA-F]{64}|[0-9a-fA-F]{40}|[0-9a-fA-F]{32})\b",
    "address": r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d)|\b(?:0x|sub_|loc_)[0-9a-fA-F]{5,16}\b"
    r"|(?<![\w.-])(?:[a-z0-9-]+\.)+(?:com|net|org|info|biz|io|ru|cn|top|xyz|onion|example)\b",
    "api": rf"\b(?:(?:{_API_PREFIXES})[A-Z](?=\w*[a-z])[A-Za-z0-9]{{2,}}|{_C_FUNCTIONS})\b"
    r"|\b[A-Za-z_]\w{2,}(?=\(\))",
}
_MENTION = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()))
_HIVES = {
    "hkey_local_machine": "hklm",
    "hkey_current_user": "hkcu",
    "hkey_classes_root": "hkcr",
    "hkey_users": "hku",
}
_DENIED = re.compile(
    r"(?:\b(?:not(?! only)|never|no|without|neither|nor|rather than|instead of)|n['’]t)"
    r"(?: (?:calls?|calling|use[sd]?|using|invoke|import|contact|connect|write|read|create|modify"
    r"|access|touch|drop|make|an?|any|the|to|of|evidence|sign|instance|\S+ n?or)){0,4}[ `'\"*]+\Z",
    re.IGNORECASE,
)
_LISTED = re.compile(r"[()`'\"*]*(?:,? n?or|,(?=(?: \S+,){0,20} (?:\S+ )?n?or ))[`'\"* ]+")
_DENIED_AFTER = re.compile(
    r"[()`'\"* ]{1,6}(?:is|was|are) (?:not|never) (?:called|used|present|imported|invoked)"
)


class Mention(NamedTuple):
    kind: str
    written: str
    key: str
    denied: bool
    start: int


def check_claims(gold: Gold, answer: str) -> tuple[int, tuple[FalseClaim, ...]]:
    """How many distinct claims the answer makes, and which of them are false."""
    mentions = {(each.key, each.denied): each for each in reversed(list(_mentions(answer)))}
    if not mentions:
        return 0, ()
    evidence = _Evidence(gold)
    count, false = 0, []
    for mention in sorted(mentions.values(), key=lambda each: each.start):
        faults = evidence.faults(mention)
        # A true denial is not counted: anyone can list what a sample does not do.
        count += bool(faults) or not mention.denied
        if faults:
            around = answer[max(mention.start - 60, 0) : mention.start + 120]
            claim = shorten(mask(mention.written), 200)
            false.append(FalseClaim(claim, mention.kind, faults, shorten(mask(around), 180)))
    return count, tuple(false)


def _plain(text: str) -> str:
    """One spelling for paths and addresses, whether JSON-escaped, defanged or abbreviated."""
    text = re.sub(r"\\+", r"\\", text.lower().replace("[.]", ".").replace("hxxp", "http"))
    for hive, short in _HIVES.items():
        text = text.replace(hive, short).replace(f"{short}:", short)
    return text


def _api_key(name: str) -> str:
    """`_CreateFileW` is `CreateFile`, and `ZwClose` is `NtClose`."""
    name = re.sub(r"(?<=[a-z0-9])[AW]$", "", name.removeprefix("__imp_").lstrip("_"))
    return re.sub("^zw", "nt", name.lower())


def _key(kind: str, written: str) -> str:
    if kind == "cwe" and (found := CWE_ID.match(written)):
        return cwe_id(found)
    if kind == "technique" and (found := TECHNIQUE_ID.match(written)):
        return current_base(technique_id(found))
    if kind == "api":
        return _api_key(written)
    return re.sub(r"^(?:0x|sub_|loc_)0*(?=[0-9a-f]+$)", "", _plain(written).rstrip("/"))


def _mentions(text: str) -> Iterator[Mention]:
    """A denial covers a whole list, as in "never calls A, B or C"."""
    text, denied_end = text.replace("[.]", "."), 0
    for found in _MENTION.finditer(text):
        kind, written, start = str(found.lastgroup), found[0].rstrip(".,:;!?*"), found.start()
        listed = _LISTED.match(text, denied_end) if denied_end else None
        denied = (listed and listed.end() == start) or _DENIED.search(
            text, max(start - 100, 0), start
        )
        denied_end = start + len(written) if denied else 0
        denied = denied or _DENIED_AFTER.match(text, found.end())
        if not _NOT_APIS.fullmatch(written):
            yield Mention(kind, written, _key(kind, written), bool(denied), start)


class _Evidence:
    def __init__(self, gold: Gold) -> None:
        reference = gold.answer_text
        both = f"{gold.input}\n{reference}"
        stated = list(_mentions(reference))
        self._asserted = {each.key for each in stated if not each.denied}
        self._denied = {each.key for each in stated if each.denied} - self._asserted
        self._no_weakness = bool(NO_WEAKNESS.search(reference)) and not any(
            each.kind == "cwe" and not each.denied for each in stated
        )
        self._scope = set(map(cwe_id, CWE_ID.finditer(" ".join(gold.choices))))
        self._text = _plain(both)
        words = set(re.findall(r"\w+", both))
        self._keys = set(map(_api_key, words)) | set(map(cwe_id, CWE_ID.finditer(both)))
        self._keys |= {current_base(technique_id(each)) for each in TECHNIQUE_ID.finditer(both)}
        # A listing writes 0x401000 as 00401000, 401000h or sub_401000.
        self._keys |= set(re.findall(r"(?:\b|_|0x)0*([0-9a-f]{1,16})h?\b", self._text))

    def faults(self, mention: Mention) -> list[Fault]:
        key, is_cwe = mention.key, mention.kind == "cwe"
        if mention.denied:
            return ["contradicted"] if key in self._asserted else []
        if key in self._asserted:
            return []
        faults: list[Fault] = []
        if key not in self._keys and (is_cwe or not self._shows(mention)):
            faults.append("unsupported")
        if key in self._denied or (is_cwe and self._no_weakness):
            faults.append("contradicted")
        if is_cwe and key not in (self._scope or weaknesses()):
            faults.append("out_of_scope")
        return faults

    def _shows(self, mention: Mention) -> bool:
        """Code passes a registry key's hive as a number, apart from the rest of its name."""
        subkey = mention.key.partition("\\")[2]
        if mention.kind == "registry" and "\\" in subkey and f"\\{subkey}" not in self._text:
            return _stands_alone(subkey, self._text)
        return _stands_alone(mention.key, self._text)


def _stands_alone(key: str, text: str) -> bool:
    """10.0.0.1 is not in 10.0.0.15."""
    start = -1
    while (start := text.find(key, start + 1)) >= 0:
        end = start + len(key)
        if not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
            return True
    return False
