"""The importers. Samples are only ever read as text."""

from secjudge.bench.datasets.big15 import BIG15
from secjudge.bench.datasets.bigvul import BIGVUL
from secjudge.bench.datasets.ctibench import CTIBENCH
from secjudge.bench.datasets.ember import EMBER, EMBER_BEHAVIOR
from secjudge.bench.datasets.juliet import JULIET
from secjudge.bench.datasets.malwarebazaar import MALWAREBAZAAR
from secjudge.bench.datasets.meld import MELD
from secjudge.bench.datasets.own import OWN

IMPORTERS = {
    "ember": EMBER,
    "ember-behavior": EMBER_BEHAVIOR,
    "malwarebazaar": MALWAREBAZAAR,
    "bigvul": BIGVUL,
    "juliet": JULIET,
    "big15": BIG15,
    "meld": MELD,
    "ctibench": CTIBENCH,
    "jsonl": OWN,
    "csv": OWN,
}
