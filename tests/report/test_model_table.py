"""`bench table`."""

import json
import random
from pathlib import Path

import pytest
from playwright.sync_api import expect

GOLD = [f"CWE-{each}" for each in (20, 22, 78, 79)] * 10


@pytest.fixture
def scored(cli, bench):
    """Scores a model that gets the CWEs at `wrong` wrong, and every technique right."""

    def score(model, wrong=(), items=40, output=None):
        rows = [("attack", "T1055", "T1055")] * 6
        rows += [("cwe", g, "CWE-787" if n in wrong else g) for n, g in enumerate(GOLD[:items])]
        bench(rows, "unnamed.json")
        files = ("--gold", "gold.jsonl", "--predictions", "predictions.jsonl")
        output = output or f"{model}.json"
        assert cli("bench", "score", *files, "--model", model, "--output", output).code == 0
        return output

    return score


def table(cli, *runs):
    outcome = cli("bench", "table", *runs, "--report", "table.json")
    return outcome, outcome.json("table.json")


def test_only_differences_that_the_test_supports_are_marked(cli, scored):
    runs = scored("weak", range(24)), scored("best"), scored("close", [0])
    outcome, found = table(cli, *runs)
    assert [row["model"] for row in found["models"]] == ["best", "close", "weak"]
    assert {(each["axis"], each["better"], each["worse"]) for each in found["differences"]} == {
        (axis, better, "weak") for axis in ("cwe", "composite") for better in ("best", "close")
    }
    for row in found["models"]:
        alone = outcome.json(f"{row['model']}.json")["axes"]["cwe"]
        assert row["figures"]["cwe"]["score"] == pytest.approx(alone["score"])
        assert row["figures"]["cwe"]["interval"] == pytest.approx(alone["interval"])
    assert "best is not shown to beat close" in outcome.out
    assert (outcome.code, outcome.out.count("▼ (")) == (0, 2)


def test_equally_good_models_show_no_difference(cli, scored):
    chance = random.Random(0)
    runs = [scored(f"m{number}", chance.sample(range(40), 12)) for number in range(3)]
    assert table(cli, *runs)[1]["differences"] == []


def test_runs_on_different_items_are_scored_on_those_they_share(cli, scored):
    outcome, found = table(cli, scored("long", range(20, 40)), scored("short", items=20))
    assert [row["figures"]["cwe"]["score"] for row in found["models"]] == [1, 1]
    assert "on the 26 that they share. Left out: 20 of long." in outcome.out


def test_an_ungraded_item_is_left_out_for_all_and_exits_3(cli, scored):
    results = json.loads(Path(scored("a")).read_text())
    results["items"][-1] |= {"status": "ungraded", "score": None, "reason": "It timed out."}
    Path("b.json").write_text(json.dumps(results | {"run_id": "other"}))
    outcome, found = table(cli, "a.json", "b.json")
    assert (outcome.code, found["items"], found["models"][1]["model"]) == (3, 45, "a (other)")


def test_runs_that_cannot_be_set_side_by_side_are_refused(cli, scored, bench, grade, job):
    bench([("malware", "emotet", "emotet")], "other.json")
    grade([job()])
    first = scored("a")
    Path("secjudge.toml").write_text("[bench]\nweights = { malware = 0.3, cwe = 0.1 }")
    for runs, cause in (
        ((first, "other.json"), "no graded item in common"),
        ((first, "test_results.json"), "no results of 'bench score'"),
        ((first, scored("b")), "unlike judges"),
        ((first, first), "named twice"),
        ((), "1 to 12 runs"),
    ):
        outcome = cli("bench", "table", *runs)
        assert (outcome.code, cause in outcome.err) == (2, True)


def test_a_models_name_stays_text_and_the_page_sorts_by_keyboard(cli, scored, browse):
    name = "><img src=x>|\x1b[2J"
    runs = scored(name, output="a.json"), scored("weak", range(24))
    for suffix in ("md", "csv", "xml", "html") * 2:
        assert "\x1b" not in cli("bench", "table", *runs, "--report", f"report.{suffix}").out
    assert "| &gt;&lt;img src=x&gt;\\|" in Path("report.md").read_text()
    with browse(viewport={"width": 375, "height": 800}) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        expect(page.locator("#models .behind")).to_have_count(2)
        page.get_by_role("button", name="cwe").press("Enter")
        expect(page.locator("#models tbody th").first).to_have_text("weak")
