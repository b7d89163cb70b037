from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from secjudge.core.errors import InputError
from secjudge.core.tables import read_table, write_table

ROWS = [{"job_id": "a", "note": "x, y; é"}, {"job_id": "b", "note": ""}]


def read(text, encoding="utf-8"):
    Path("t.csv").write_bytes(text.encode(encoding))
    return [record.value for record in read_table(Path("t.csv"), ["job_id", "note"])]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("top", ["", "\r\n", "Labels, March\r\n~\r\n", "sep=~\r\n"])
@pytest.mark.parametrize("header", ["job_id~note", "Job ID~NOTE", '"job-id"~ note'])
def test_saved_forms_give_the_same_rows(separator, encoding, top, header):
    text = f'{top}{header}\r\na~"x, y; é"\r\n~\r\n\r\nb\r\n'.replace("~", separator)
    assert read(text, encoding) == ROWS


@given(st.lists(st.text(st.sampled_from('ab ,;"\n\té')).map("x{}".format), min_size=1, max_size=5))
def test_what_is_written_is_read_back(notes):
    write_table(Path("t.csv"), ["job_id", "note"], [("a", note) for note in notes])
    assert [row.value["note"] for row in read_table(Path("t.csv"), ["note"])] == notes


@pytest.mark.parametrize(
    ("written", "note"),
    [
        ('"Clear" did not', '"Clear" did not'),
        ('"Never closed', '"Never closed'),
        ('"Two\n""quoted"" lines"', 'Two\n"quoted" lines'),
    ],
)
def test_quotes_in_a_tab_separated_file_swallow_no_row(written, note):
    rows = read(f'job_id\tnote\na\t{written}\nb\t5"\n')
    assert [row["note"] for row in rows] == [note, '5"']


def test_a_formula_is_written_as_text():
    write_table(Path("t.csv"), ["a"], [["=1+1"], [-1]])
    assert Path("t.csv").read_text("utf-8-sig").split() == ["a", "'=1+1", "-1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row with the columns job_id, note"),
        ("job_id,other\na,b", "no header row"),
        ("job_id,note,Note\n", "two columns named note"),
        ("job_id,note\n\na,b,c", "line 3 has 3 cells under 2 headings"),
        ('job_id,note\na,"cut off', "line 2 is not a valid row"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read(text)
