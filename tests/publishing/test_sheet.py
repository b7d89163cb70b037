import csv
import io
import json
import shlex
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from secjudge.core.dates import read_date
from secjudge.core.errors import InputError

REVIEWS = Path("secjudge-reviews.jsonl")
UUID = "00185307-27f5-4132-ac02-2e3f0ab22a03"
REASON = '=1+1; "é", and\na second line'
WANTED = [
    ("CVE-2099-1000", "code_not_present", REASON, "2099-03-31"),
    ("CVE-2099-1001", "vulnerable", "It is called.", "2099-02-01"),
]


@pytest.fixture
def rows(cli, run, result):
    """The sheet of three held jobs, with two rows filled in."""
    run(
        *(
            result(job, "contradicted", cve=f"CVE-2099-100{n}", against=["=cmd|x"])
            for n, job in enumerate((UUID, "=SUM(1)", "three"))
        )
    )
    assert cli("review", "run.json", "--sheet", "sheet.csv").code == 0
    found = list(csv.DictReader(Path("sheet.csv").read_text("utf-8-sig").splitlines()))
    for row, (_, label, reason, expires) in zip(found, WANTED, strict=False):
        row |= {"label": label, "reason": reason, "expires": expires}
    return [row | {"reviewer": "tester"} for row in found]


@pytest.fixture
def apply(cli):
    def save(rows, separator=",", top="", heading=str, encoding="utf-8"):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator)
        writer.writerow(map(heading, rows[0]))
        writer.writerows(row.values() for row in rows)
        Path("filled.csv").write_bytes((top + text.getvalue()).encode(encoding))
        return cli("review", "run.json", "--apply", "filled.csv")

    return save


def recorded():
    lines = map(json.loads, REVIEWS.read_text().splitlines())
    return [(each["cve_id"], each["label"], each["reason"], each["expires"]) for each in lines]


def test_no_cell_is_a_formula_and_a_filled_sheet_is_not_replaced(cli, rows):
    assert rows[1]["job_id"] == "'=SUM(1)"
    cells = [cell for row in rows for name, cell in row.items() if name != "reason"]
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    assert "may be filled in" in cli("review", "run.json", "--sheet", "sheet.csv").err


@pytest.mark.parametrize(
    "saved",
    [
        {},
        {"separator": ";", "encoding": "cp1252"},
        {"separator": "\t", "encoding": "utf-16"},
        {
            "top": "Reviews, March\r\n,,,\r\n",
            "heading": lambda name: name.replace("_", " ").title(),
        },
    ],
)
def test_any_saved_form_gives_the_same_reviews_once(rows, apply, saved):
    rows.insert(1, dict.fromkeys(rows[0], ""))
    assert "Recorded 2 reviews" in apply(rows, **saved).out
    assert "Recorded 0 reviews" in apply(rows, **saved).out
    assert recorded() == WANTED


@pytest.mark.parametrize(
    "dates",
    [
        ("31/03/2099", "01/02/2099"),
        ("3/31/2099", "2/1/2099"),
        ("31.03.2099", "1.2.2099"),
        ("31-Mar-2099", "February 1st, 2099"),
        ("2099/3/31 0:00", "2099-02-01T00:00:00Z"),
        ("72775", "20990201"),
    ],
)
def test_cells_may_be_spelt_another_way(rows, apply, dates):
    rows[0] |= {"job_id": "185307", "label": " Code Not Present", "expires": dates[0]}
    rows[1] |= {"cve_id": "cve-2099-1001", "label": "VULNERABLE", "expires": dates[1]}
    assert apply(rows).code == 0
    assert recorded() == WANTED


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"label": "fine"}, "'fine' is not a label"),
        ({"label": ""}, "has no label"),
        ({"reason": ""}, "has no reason"),
        ({"reviewer": ""}, "has no reviewer"),
        ({"job_id": "four"}, "no job 'four'"),
        ({"expires": "01/02/2099"}, "can be 2099-01-02 or 2099-02-01"),
        ({"expires": "27-03-31"}, "is not a date"),
        ({"job_id": UUID, "cve_id": "", "evidence_id": ""}, "line 2 says code_not_present"),
    ],
)
def test_a_bad_row_is_named_and_refuses_the_sheet(rows, apply, cells, message):
    rows[1] |= cells
    outcome = apply(rows)
    assert (outcome.code, REVIEWS.exists()) == (2, False)
    assert "filled.csv, line 4" in outcome.err and message in outcome.err


def test_a_sheet_does_not_vouch_for_evidence_that_it_never_showed(rows, apply, run, result):
    run(result(UUID, "contradicted", cve="CVE-2099-1000", against=["=cmd|x", "a new call"]))
    assert "other evidence" in apply(rows[:1]).err
    assert not REVIEWS.exists()


def test_the_command_that_applies_a_sheet_outlives_the_next_run(cli, demo):
    for name in ("demo-2", "demo-1"):
        Path(f"{name}.json").write_text(json.dumps(demo[name] | {"questions": []}))
    cli("grade", "--judge", "rules", "--jobs-file", "demo-2.json")
    command = shlex.split(cli("review", "--sheet", "my sheet.csv").out.partition("run:")[2])
    sheet = Path("my sheet.csv")
    sheet.write_bytes(sheet.read_bytes().replace(b",,,,,", b",vulnerable,Seen.,tester,,", 1))
    cli("grade", "--judge", "rules", "--jobs-file", "demo-1.json")
    assert cli(*command[1:]).code == 0
    assert json.loads(REVIEWS.read_text())["cve_id"] == demo["demo-2"]["cve_id"]


def test_csv_is_not_written_under_a_workbooks_name(cli, rows):
    outcome = cli("review", "run.json", "--sheet", "queue.xlsx")
    assert "queue.csv" in outcome.err and not Path("queue.xlsx").exists()


@given(
    st.dates(date(2000, 1, 1), date(2068, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%A, %B %d, %Y"]),
)
def test_a_date_is_read_rightly_or_refused(day, form):
    try:
        assert read_date(day.strftime(form), "here") == day
    except InputError:
        assert "/" in form and day.day <= 12 and day.day != day.month
