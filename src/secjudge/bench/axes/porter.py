"""Porter's stemmer (1980) with NLTK's departures from it, which `rouge-score` uses.

Snowball's Porter stemmer gives other stems, and NLTK takes over a second to import.
"""

from functools import lru_cache


def _table(pairs: str) -> dict[str, str]:
    return {pair.partition(">")[0]: pair.partition(">")[2] for pair in pairs.split()}


_IRREGULAR = _table(
    "skies>sky dying>die lying>lie tying>tie news>news innings>inning inning>inning "
    "outings>outing outing>outing cannings>canning canning>canning howe>howe proceed>proceed "
    "exceed>exceed succeed>succeed"
)
# In each step the longest suffix that fits decides, even if its condition then fails.
_STEP_2 = _table(
    "ational>ate tional>tion enci>ence anci>ance izer>ize bli>ble entli>ent eli>e ousli>ous "
    "ization>ize ation>ate ator>ate alism>al iveness>ive fulness>ful ousness>ous aliti>al "
    "iviti>ive biliti>ble fulli>ful"
)
_STEP_3 = _table("icate>ic ative alize>al iciti>ic ical>ic ful ness")
_STEP_4 = _table("al ance ence er ic able ible ant ement ment ent ou ism ate iti ous ive ize")


@lru_cache(maxsize=2**16)
def stem(word: str) -> str:
    """`word` is lower-case. As in `rouge-score`, one of three letters or fewer is kept."""
    if len(word) <= 3 or word in _IRREGULAR:
        return _IRREGULAR.get(word, word)
    word = _without_tense(_without_plural(word))
    if word.endswith("y") and len(word) > 2 and _shape(word)[-2] == "c":
        word = word[:-1] + "i"
    if word.endswith("alli") and _measure(word[:-4]):
        word = word[:-2]
    if word.endswith("logi") and _measure(word[:-3]):
        word = word[:-1]
    word = _replace(_replace(word, _STEP_2, 1), _STEP_3, 1)
    word = _replace(word, {"ion": ""} if word.endswith(("sion", "tion")) else _STEP_4, 2)
    if word.endswith("e") and _measure(word[:-1]) > _ends_short(word[:-1]):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _measure(word[:-1]) > 1 else word


def _shape(word: str) -> str:
    """`c` for each consonant and `v` for each vowel. After a consonant, y is a vowel."""
    kinds: list[str] = []
    for letter in word:
        kinds.append("v" if letter in "aeiou" or (letter == "y" and kinds[-1:] == ["c"]) else "c")
    return "".join(kinds)


def _measure(word: str) -> int:
    return _shape(word).count("vc")


def _ends_short(word: str) -> bool:
    shape = _shape(word)
    return shape == "vc" or (shape.endswith("cvc") and word[-1] not in "wxy")


def _replace(word: str, suffixes: dict[str, str], least_measure: int) -> str:
    for length in range(7, 1, -1):
        if (suffix := word[-length:]) in suffixes:
            root = word.removesuffix(suffix)
            return root + suffixes[suffix] if _measure(root) >= least_measure else word
    return word


def _without_plural(word: str) -> str:
    if word.endswith(("sses", "ies")) and not (len(word) == 4 and word.endswith("ies")):
        return word[:-2]
    return word if word.endswith("ss") else word.removesuffix("s")


def _without_tense(word: str) -> str:
    if word.endswith("ied"):
        return word[:-1] if len(word) == 4 else word[:-2]
    if word.endswith("eed"):
        return word[:-1] if _measure(word[:-3]) else word
    root = word[:-2] if word.endswith("ed") else word.removesuffix("ing")
    if root == word or "v" not in _shape(root):
        return word
    if root.endswith(("at", "bl", "iz")):
        return root + "e"
    if root[-2:] == root[-1] * 2 and _shape(root)[-1] == "c":
        return root if root[-1] in "lsz" else root[:-1]
    return root + "e" if _measure(root) == 1 and _ends_short(root) else root
