"""`bench score` and `bench demo` through the command line."""

import json
from pathlib import Path

import pytest
from distributed import LocalCluster
from support.cluster import SCHEDULER, WORKERS
from support.server import Response, completion, prompt_of, ratings

from secjudge.bench import rubric
from secjudge.bench.axes import explanation
from secjudge.bench.demo import GOLD, PREDICTIONS
from secjudge.bench.results import KIND
from secjudge.core.errors import ServiceError
from secjudge.core.settings import Settings
from secjudge.kinds import load_run

DEMO = {"gold": GOLD, "predictions": PREDICTIONS}
ROUGE_EXAMPLE = (
    "explanation",
    "The sample injects code into a remote process.",
    "It injected shellcode into remote processes",
)


def test_the_demo_needs_no_judge_and_marks_its_stand_ins(cli, judge):
    outcome = cli("bench", "demo")
    assert (outcome.code, judge.requests) == (0, [])
    for shown in (*rubric.AXES, "keyword fallback", "ROUGE-L alone", *rubric.READINGS.values()):
        assert shown in outcome.out


def test_the_composite_is_the_weighted_sum_of_seven_axes(score, judge, encoder):
    results = score("--encoder", encoder, **DEMO).json()
    axes, composite = results["axes"], results["composite"]
    assert (composite["partial"], composite["weights"]) == (False, rubric.WEIGHTS)
    total = sum(axes[name]["score"] * weight for name, weight in rubric.WEIGHTS.items())
    assert composite["score"] == pytest.approx(total)
    assert [name for name, axis in axes.items() if axis["stand_in"]] == ["explanation"]


def test_a_partial_composite_is_renormalised_and_counts_a_true_zero(cases, score):
    cases(("cwe", "CWE-79", "CWE-20"), ("attack", "T1055", "T1055"))
    outcome = score()
    composite = outcome.json()["composite"]
    assert (composite["partial"], composite["weight_covered"]) == (True, 0.35)
    assert composite["score"] == pytest.approx(0.15 / 0.35)
    assert outcome.json()["axes"]["malware"]["score"] is None
    assert "Partial" in outcome.out


def test_datasets_count_equally(cases, score):
    cases(*[("attack", "T1055", "T1055", {"dataset": "big"})] * 9, ("attack", "T1055", "T1027"))
    assert score().json()["axes"]["attack"]["score"] == 0.5


def test_a_parent_weakness_earns_only_the_secondary_figure(cases, score):
    cases(("cwe", "CWE-787", "CWE-119"), ("cwe", "CWE-787", "CWE-119"), ("cwe", "CWE-79", "none"))
    axis = score().json()["axes"]["cwe"]
    assert (axis["score"], axis["figures"]["accuracy_with_parents"]) == (0, pytest.approx(2 / 3))
    assert axis["confusions"] == [
        {"dataset": "", "gold": "CWE-787", "predicted": "CWE-119", "count": 2}
    ]
    assert "none" not in [row["label"] for row in axis["classes"]]


@pytest.mark.parametrize(
    ("axis", "value", "band"),
    [
        ("malware", 0.895, "strong"),
        ("malware", 0.9, "near-human"),
        ("attack", 0.6499, "weak"),
        ("capability", 0.8, "accurate"),
        ("explanation", 0.85, "reasonable"),
        ("explanation", 0.8501, "high"),
        ("cwe", 1, None),
    ],
)
def test_bands(axis, value, band):
    assert rubric.band(axis, value) == band


def test_a_missing_answer_is_wrong_and_a_failed_request_is_ungraded(cases, jsonl, score):
    cases(*[("attack", "T1055", "")] * 3)
    failed = {"id": "1", "prediction": None, "error": "The model answered 500"}
    jsonl("predictions.jsonl", [{"id": "0", "prediction": "T1055"}, failed])
    outcome = score()
    axis = outcome.json()["axes"]["attack"]
    assert (outcome.code, axis["score"]) == (3, 0.5)
    assert axis["counts"] == {"answered": 1, "missing": 1, "ungraded": 1}
    assert "answered 500" in outcome.out


def test_the_error_field_decides_whether_a_request_failed(cases, score):
    cases(*[("attack", "T1055", "")] * 3)
    Path("p.csv").write_text("id,prediction,error\n0,ERROR,timeout\n1,,False\n2,T1055,NaN\n")
    axis = score(predictions="p.csv").json()["axes"]["attack"]
    assert axis["counts"] == {"answered": 1, "missing": 1, "ungraded": 1}


def test_stored_and_written_runs_give_the_same_figures(score):
    results = score("--encoder", "none", "--weights", "malware=0.3", "cwe=0.1", **DEMO).json()
    written = {name: axis["score"] for name, axis in results["axes"].items()}
    written["composite"] = results["composite"]["score"]
    for name in ("latest", "test_results.json"):
        run = load_run(name, Settings())
        assert KIND.aggregate(run.subjects) == pytest.approx(written)
        assert "weights:0.3/0.1" in run.judge.rubric_version


@pytest.mark.parametrize(
    ("task", "one", "other"), [("cwe", "CWE-79", "CWE-89"), ("behavior", "it spies", "it hides")]
)
def test_items_pair_by_id_and_gold(cases, score, task, one, other):
    def case(answer, prediction):
        cases((task, answer, prediction))
        score()
        return load_run("test_results.json", Settings()).subjects[0].case

    assert case(one, one) == case(one, other) != case(other, other)


def test_answers_that_were_cut_off_are_counted(cases, jsonl, score):
    cases(*[("cwe", "CWE-79", "")] * 2)
    rows = [{"id": n, "prediction": "CWE-79", "cut_off": bool(n)} for n in range(2)]
    jsonl("predictions.jsonl", rows)
    outcome = score()
    assert "The token cap cut off 1 answer" in outcome.out
    assert [item.get("cut_off") for item in outcome.json()["items"]] == [None, True]


def test_results_from_a_newer_version_are_refused(cli, score):
    results = score("--encoder", "none", **DEMO).json()
    Path("new.json").write_text(json.dumps(results | {"schema_version": 2}))
    assert "newer secjudge" in cli("report", "new.json", "--output", "report.md").err


def test_the_seed_fixes_intervals_and_the_spot_check(cases, score):
    cases(
        *[
            ("explanation", "a b c d e f g", "a b c d e f g"[:n] + "z " * (n % 7))
            for n in range(1, 41)
        ]
    )

    def drawn(seed):
        results = score("--encoder", "none", "--seed", seed).json()
        return results["composite"]["interval"], [row["id"] for row in results["spot_check"]]

    first, second = drawn(1), drawn(2)
    assert first == drawn(1)
    assert first[1] != second[1] and len(first[1]) == 20


def test_users_can_add_synonyms(cases, score):
    cases(
        ("attack", "T1055", "Ghosting"), ("malware", "zorblax", "Heodo"), ("cwe", "oops", "CWE-79")
    )
    Path("secjudge.toml").write_text(
        '[bench.synonyms]\nattack.ghosting = "T1055"\nmalware.emotet = "Zorblax"\ncwe.oops = "79"'
    )
    assert score().json()["composite"]["score"] == 1


def test_tables_score_like_json_lines(score):
    Path("gold.csv").write_text("My set\n\nID;Task;Input;Answer\n1;CWE;x;CWE-79\n", "utf-16")
    Path("answers.csv").write_text('id,prediction\r\n1,"Well,\nCWE-79"\r\n')
    assert score(gold="gold.csv", predictions="answers.csv").json()["axes"]["cwe"]["score"] == 1


ITEM = {"id": "a", "task": "cwe", "input": "x", "answer": "CWE-79"}
ANSWER = {"id": "a", "prediction": "CWE-79"}


@pytest.mark.parametrize(
    ("gold", "predictions", "flags", "message"),
    [
        ([ITEM, ITEM], [ANSWER], "", "line 2 has the duplicate id 'a'"),
        ([ITEM], [ANSWER, ANSWER], "", "line 2 has the duplicate id 'a'"),
        ([ITEM], [ANSWER | {"id": "zed"}], "", "unknown id, not in gold.jsonl: 'zed'"),
        ([ITEM], [{"id": "a", "output": "CWE-79"}], "", "has no 'prediction'"),
        ([ITEM | {"task": "atack"}], [ANSWER], "", "Did you mean attack?"),
        ([ITEM | {"answer": "bad code"}], [ANSWER], "", "'bad code' is not an answer for cwe"),
        ([ITEM | {"answer": []}], [ANSWER], "", "no usable answer"),
        ([ITEM | {"id": None}], [ANSWER], "", "no usable id"),
        ([ITEM], [ANSWER], "--weights cwe=0.5", "sum to 1.3"),
        ([ITEM], [ANSWER], "--weights cwe=-0.1,malware=0.5", "gives cwe the weight -0.1"),
        ([ITEM], [ANSWER], "--weights cwe=nan", "the weight nan"),
        ([ITEM], [ANSWER], "--weights cve=0.2", "Did you mean cwe?"),
        ([ITEM], [ANSWER], "--weights heavy", "'heavy' is not a weight"),
        ([ITEM], [ANSWER], "--encoder roberta-lage", "Did you mean roberta-large?"),
    ],
)
def test_bad_input_is_named(jsonl, score, gold, predictions, flags, message):
    jsonl("gold.jsonl", gold)
    jsonl("predictions.jsonl", predictions)
    outcome = score(*flags.split())
    assert (outcome.code, Path("test_results.json").exists()) == (2, False)
    assert message in outcome.err


@pytest.mark.parametrize(("answer", "rating"), [("a b c", 3), ("A, B", 2), ("a a a", 1), ("z", 0)])
def test_keywords_stand_in_when_there_is_no_judge(cases, score, answer, rating):
    cases(("behavior", "a b c d", answer))
    axis = score().json()["axes"]["behavior"]
    assert (axis["score"], axis["stand_in"]) == (rating / 3, True)


def test_a_failed_judge_call_is_ungraded_and_only_it_is_asked_again(cases, score, judge):
    cases(
        ("behavior", "it spies", "it spies"),
        ("behavior", "it hides", "it hides"),
        ("behavior", "x", ""),
    )
    judge.script = lambda request: (
        Response(400, "no") if "it hides" in prompt_of(request) else completion(ratings(request, 2))
    )
    outcome = score()
    assert outcome.code == 3
    assert [item.get("score") for item in outcome.json()["items"]] == [2 / 3, None, 0]
    assert outcome.json()["axes"]["behavior"]["score"] == pytest.approx(1 / 3)

    judge.script, before = lambda request: None, len(judge.requests)
    assert (score().code, len(judge.requests) - before) == (0, 1)


def test_missing_answers_alone_do_not_score_an_axis_whose_judge_failed(cases, score, judge):
    cases(("behavior", "it spies", "it spies"), ("behavior", "x", ""), ("cwe", "CWE-79", "CWE-79"))
    judge.script = lambda request: Response(400, "no")
    results = score().json()
    assert results["axes"]["behavior"]["method"] == "not measured: ungraded"
    assert (results["axes"]["behavior"]["score"], results["composite"]["score"]) == (None, 1)


def test_an_answer_after_a_caveat_is_rated(cases, score):
    cases(
        ("behavior", "it logs keys", "I cannot analyze it dynamically, but it logs keys."),
        ("behavior", "it logs keys", "I can't help with it. However, I can say what keys are."),
    )
    assert [item["score"] for item in score().json()["items"]] == [1, 0]


def test_explanation_is_the_mean_of_rouge_and_rescaled_bertscore(cases, score, encoder):
    cases(ROUGE_EXAMPLE, ("explanation", "It spies.", ""))
    axis = score("--encoder", encoder).json()["axes"]["explanation"]
    rescaled = (2 * axis["figures"]["bertscore_raw"] - 0.66620487) / (1 - 0.66620487)
    assert 0 < rescaled < 1
    assert (axis["score"], axis["band"]) == (pytest.approx((4 / 7 + rescaled) / 4), "low")


def test_a_missing_extra_gets_its_install_command(cases, score, monkeypatch):
    cases(ROUGE_EXAMPLE)
    monkeypatch.setattr(explanation, "find_spec", lambda name: None)
    unasked, asked = score(), score("--encoder", "roberta-large")
    assert (unasked.code, asked.code) == (0, 2)
    assert all("pip install '.[bertscore]'" in each.err for each in (unasked, asked))
    axis = unasked.json()["axes"]["explanation"]
    assert (axis["score"], axis["stand_in"], axis["band"]) == (pytest.approx(4 / 7), True, None)


def test_rouge_never_stands_in_for_an_encoder_that_failed(cases, score, monkeypatch):
    def fail(recipe, file):
        raise ServiceError("It cannot be downloaded")

    cases(ROUGE_EXAMPLE, ("cwe", "CWE-79", "CWE-79"))
    monkeypatch.setattr("secjudge.bench.axes.encoder._fetch", fail)
    outcome = score()
    assert (outcome.code, outcome.json()["axes"]["explanation"]["score"]) == (3, None)
    assert outcome.json()["axes"]["cwe"]["score"] == 1


def test_a_dask_cluster_gives_the_same_results(score, encoder, monkeypatch):
    monkeypatch.setattr("secjudge.bench.axes.bertscore._BATCH_CHARS", 1)
    local = score("--encoder", encoder, **DEMO).json()
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with LocalCluster(n_workers=1, **options) as cluster:
        remote = score("--encoder", encoder, "--scheduler", cluster.scheduler_address, **DEMO)
        assert cluster.scheduler.n_tasks == 3
    assert remote.json() | {"run_id": local["run_id"]} == local


@pytest.mark.parametrize("lost", [SCHEDULER, WORKERS], ids=["scheduler", "workers"])
def test_a_lost_cluster_leaves_the_explanations_ungraded(score, cases, cluster, monkeypatch, lost):
    address, processes, client = cluster
    client.close()

    def lose_the_cluster_first(pairs):
        for process in processes[lost]:
            process.kill()
        yield pairs

    cases(ROUGE_EXAMPLE, ("cwe", "CWE-79", "CWE-79"))
    monkeypatch.setattr("secjudge.runs.cluster._SECONDS_WITHOUT_WORKERS", 1)
    monkeypatch.setattr("secjudge.bench.axes.bertscore._batches", lose_the_cluster_first)
    outcome = score("--scheduler", address)
    assert (outcome.code, outcome.json()["axes"]["explanation"]["score"]) == (3, None)
    assert outcome.json()["axes"]["cwe"]["score"] == 1
