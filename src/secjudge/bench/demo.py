"""`bench demo`: a small synthetic set, scored with no key and no download."""

from secjudge.bench.axes.explanation import NO_ENCODER
from secjudge.bench.labels.tables import DATA
from secjudge.bench.scoring import Scored, score
from secjudge.core.settings import Settings

GOLD, PREDICTIONS = DATA / "demo_gold.jsonl", DATA / "demo_predictions.jsonl"


async def score_demo(settings: Settings) -> Scored:
    return await score(GOLD, PREDICTIONS, settings, encoder=NO_ENCODER, use_judge=False)
