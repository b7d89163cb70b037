"""Agreement with published figures and with the reference libraries."""

import csv
import json
import random
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.stem.porter import PorterStemmer
from rouge_score.rouge_scorer import RougeScorer
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer
from support import shared

from secjudge.bench.axes.bertscore import score_batch
from secjudge.bench.axes.classification import classes_of, figures_of
from secjudge.bench.axes.overlap import rouge_l, words
from secjudge.bench.axes.porter import stem
from secjudge.bench.model import Item, Resampling
from secjudge.bench.rubric import WEIGHTS
from secjudge.bench.tally import Tally

ROUGE, PORTER = RougeScorer(["rougeL"], use_stemmer=True), PorterStemmer()
SUFFIXES = (
    "s ss sses ies ied eed ed ing y at bl iz e ll ational tional enci anci izer bli alli entli eli "
    "ousli ization ator alism iveness fulness aliti biliti fulli logi icate ative alize ical ful "
    "ness al ance er ic able ant ement ent sion tion ion ou ism ate iti ous ive ize"
)
WORDS = st.builds(
    lambda root, endings: root + "".join(endings),
    st.text("abeilostyzw1", max_size=6),
    st.lists(st.sampled_from(SUFFIXES.split()), max_size=2),
)
LABELS = st.sets(st.sampled_from("abcdef"), max_size=3).map(lambda each: tuple(sorted(each)))
ANSWERS = st.lists(st.tuples(LABELS.filter(bool), LABELS), min_size=1, max_size=30)


def items_of(answers, task="capability"):
    return [
        Item(str(n), task, score=float(gold == given), gold=gold, predicted=given)
        for n, (gold, given) in enumerate(answers)
    ]


@pytest.mark.parametrize("name", ["cti-rcm", "cti-rcm-2021"])
@pytest.mark.parametrize(("model", "logs"), [("ChatGPT-4", "gpt4"), ("Gemini-1.5", "gemini")])
def test_cti_rcm_is_reproduced(cli, jsonl, score, name, model, logs):
    folder = shared("re/ctibench")
    cli("bench", "import", "ctibench", folder / f"{name}.tsv", "--output", "gold.jsonl")
    with (folder / f"{name}-responses.tsv").open(newline="") as file:
        column = [row[model] for row in csv.DictReader(file, delimiter="\t")]
    raw = re.split(r"#####\d+#####", (folder / "raw" / logs / f"{name}.txt").read_text("utf-8"))
    published = json.loads((folder / "expected.json").read_text())[name][model]

    for answers, source in ((column, "published_column"), (raw[1:], "raw_text_last_id")):
        rows = zip(jsonl("gold.jsonl"), answers, strict=True)
        jsonl("predictions.jsonl", [{"id": gold["id"], "prediction": text} for gold, text in rows])
        axis, expected = score().json()["axes"]["cwe"], published[source]
        assert axis["accuracy"] == expected["accuracy_all"]
        assert axis["counts"]["answered"] == expected["answered"]
        assert axis["interval"][0] < axis["score"] < axis["interval"][1]
        figures = {key: round(value, 6) for key, value in axis["figures"].items()}
        assert figures["accuracy_answered"] == expected["accuracy_answered_only"]
        if source == "published_column":
            assert round(axis["score"], 6) == expected["union_labels"]["macro_f1"]
            assert figures["macro_f1_gold_labels"] == expected["gold_labels"]["macro_f1"]


@given(ANSWERS)
def test_label_figures_agree_with_scikit_learn(answers):
    group = Tally(items_of(answers), WEIGHTS).groups[0]
    binarizer = MultiLabelBinarizer(classes=list("abcdef"))
    gold, given = (binarizer.fit_transform(side) for side in zip(*answers, strict=True))
    seen, in_gold = np.flatnonzero((gold | given).any(0)), np.flatnonzero(gold.any(0))

    def oracle(average, labels=seen):
        return metrics.precision_recall_fscore_support(
            gold, given, labels=labels, average=average, zero_division=0
        )

    expected = {
        "accuracy": metrics.accuracy_score(gold, given),
        **dict(zip(("macro_precision", "macro_recall", "macro_f1"), oracle("macro"), strict=False)),
        "macro_f1_gold_labels": oracle("macro", in_gold)[2],
        "micro_f1": oracle("micro")[2],
        "f1_per_item": oracle("samples")[2],
    }
    assert {name: figures_of(group)[name] for name in expected} == pytest.approx(expected)
    assert group.score(np.ones(len(answers))) == pytest.approx(expected["macro_f1"])
    rows = sorted(classes_of(group), key=lambda row: row.label)
    assert np.allclose(
        [(r.precision, r.recall, r.f1, r.support) for r in rows], np.transpose(oracle(None))
    )


@given(ANSWERS, st.randoms())
def test_weighing_items_equals_repeating_them(answers, random):
    items = items_of(answers, "cwe") + items_of(answers, "attack")
    drawn = random.choices(range(len(items)), k=len(items))
    weighed = Tally(items, WEIGHTS).scores(np.bincount(drawn, minlength=len(items)).astype(float))
    assert weighed == pytest.approx(Tally([items[place] for place in drawn], WEIGHTS).scores())


def test_the_interval_of_an_accuracy_is_the_binomial_one():
    items = [Item(str(n), "attack", score=float(n < 700)) for n in range(1000)]
    half = 1.96 * (0.7 * 0.3 / 1000) ** 0.5
    interval = Tally(items, WEIGHTS).intervals(Resampling(0, 1000))["attack"]
    assert interval == pytest.approx((0.7 - half, 0.7 + half), abs=0.004)


@given(st.lists(WORDS, min_size=30, max_size=60))
def test_stems_agree_with_nltk(some):
    assert list(map(stem, some)) == [PORTER.stem(w) if len(w) > 3 else w for w in some]


def coverage(population, size, draws=200):
    """How often the interval of a draw holds the mean score of all draws."""
    chance = random.Random(0)
    tallies = [Tally(chance.sample(population, size), WEIGHTS) for _ in range(draws)]
    mean = np.mean([tally.scores()["composite"] for tally in tallies])
    intervals = [tally.intervals(Resampling(0, 100))["composite"] for tally in tallies]
    return np.mean([low <= mean <= high for low, high in intervals])


@pytest.mark.parametrize("size", [30, 300])
def test_the_interval_of_macro_f1_holds_with_rare_labels(size):
    with shared("re/ctibench/cti-rcm-responses.tsv").open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    answers = [((row["GT"],), (row["ChatGPT-4"],)) for row in rows]
    assert coverage(items_of(answers, "cwe"), size) >= 0.93


@pytest.mark.parametrize("size", [60, 300])
def test_the_interval_of_macro_f1_holds_with_a_few_labels_and_a_very_rare_one(size):
    chance, shares = random.Random(0), [1 / rank**3 for rank in range(1, 6)]
    gold, guessed = (chance.choices("abcde", shares, k=4000) for _ in range(2))
    answers = [
        ((label,), (label if chance.random() < 0.9 else guess,))
        for label, guess in zip(gold, guessed, strict=True)
    ]
    assert coverage(items_of(answers, "cwe"), size) >= 0.93


@pytest.mark.parametrize(("size", "right"), [(10, 500), (10, 850), (30, 950), (100, 990)])
def test_the_interval_of_an_accuracy_holds_with_few_items_or_few_errors(size, right):
    population = [Item(str(n), "attack", score=float(n < right)) for n in range(1000)]
    assert coverage(population, size) >= 0.93


def test_stems_of_real_words_agree_with_nltk():
    real = {*words(shared("re/ctibench/cti-rcm.tsv").read_text("utf-8")), *PORTER.pool}
    assert [word for word in real if len(word) > 3 and stem(word) != PORTER.stem(word)] == []


SENTENCES = st.lists(
    st.sampled_from(["injects", "Injected", "a", "T1055.001", "Процесс", "İ"]) | WORDS, max_size=80
).map(" ".join) | st.text(max_size=40)


@given(SENTENCES, SENTENCES)
def test_rouge_l_agrees_with_rouge_score(reference, answer):
    assert rouge_l(reference, answer) == pytest.approx(ROUGE.score(reference, answer)["rougeL"][2])


def test_bertscore_agrees_with_bert_score(encoder, jsonl):
    """The figures are F1 from bert-score 0.3.13 on torch 2.13.0 and transformers 4.57:

    bert_score.score(answers, references, model_type="distilbert/distilbert-base-uncased",
                     num_layers=5, batch_size=1)
    """
    short = [row["text"] for row in jsonl(shared("re/attack/malware_procedures_sample.jsonl"))]
    long = [row["summary"] for row in jsonl(shared("re/malaware/reference_summaries.jsonl"))]
    pairs = [
        *zip(short[:16:2], short[1:16:2], strict=True),
        (long[0], long[1]),
        (long[2], " ".join(long[3:7])),  # Past 512 tokens.
        (short[0], short[0]),
        (short[1], "Café 中文 naïve 😀 <s> [SEP]\n\n\tx  y"),
    ]
    recorded = [
        0.762864,
        0.741961,
        0.718083,
        0.765,
        0.783643,
        0.756128,
        0.792065,
        0.796074,
        0.829356,
        0.829311,
        1.0,
        0.647824,
    ]
    assert score_batch(encoder, pairs) == pytest.approx(recorded, abs=1e-4)
