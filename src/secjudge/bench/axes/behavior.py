"""The `behavior` axis: a rating from 0 to 3, by the LLM judge or else by keyword overlap."""

from statistics import fmean

from secjudge.bench import rubric
from secjudge.bench.axes.overlap import keyword_overlap
from secjudge.bench.files import Gold
from secjudge.bench.model import Item
from secjudge.judge.completion import CallError
from secjudge.judge.fence import Section
from secjudge.judge.panel import Panel
from secjudge.judge.ratings import RatingTask

_CRITERION = "behavior"
_TASK = RatingTask(
    version=f"bench-{rubric.VERSION}",
    instructions="You are a senior malware analyst. A model was shown a sample and asked what it "
    "does. Rate the model's answer against the reference and the sample. Judge the substance: "
    "other wording is fine, and length earns nothing.",
    criteria={_CRITERION: "Does the answer say correctly what the sample does, with support?"},
    scale=(
        "Wrong, irrelevant or empty.",
        "Relevant, but incomplete or imprecise.",
        "Right, with small errors of detail.",
        "Right, and accurately supported by the sample.",
    ),
    sections=(),
)


def rate_by_keywords(item: Item, gold: Gold, answer: str) -> None:
    overlap = keyword_overlap(gold.answer_text, answer)
    rating = sum(overlap >= least for least in (0.25, 0.5, 0.75))
    item.score = rating / 3
    item.reason = f"Keyword fallback: {overlap:.0%} of the reference's words, so {rating} of 3."


async def rate_by_judge(item: Item, gold: Gold, answer: str, panel: Panel) -> None:
    sections = (
        Section("The sample", gold.input),
        Section("The reference", gold.answer_text),
        Section("The model's answer", answer),
    )
    try:
        opinions = await panel.rate(_TASK._replace(sections=sections))
    except CallError as error:
        item.status, item.score, item.reason = "ungraded", None, str(error)
        return
    item.score = fmean(opinion.ratings[_CRITERION].rating for opinion in opinions) / 3
    item.reason = " ".join(
        f"{model} gave {ratings[_CRITERION].rating} of 3: {ratings[_CRITERION].evidence} {notes}"
        for model, ratings, notes, _ in opinions
    ).strip()
