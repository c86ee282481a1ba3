import pytest

from lupiet_mlflow.documents import note_lines
from lupiet_mlflow.errors import DataError
from tests.cohorts import cohort, prepared, prepared_tables, texts_by_case
from tests.exports import LINES, in_lines


def texts(folder, rows, columns=LINES):
    other_case = "b,0,9,1,2030-01-01 09:00,other"
    (folder / "notes.csv").write_text("\n".join(["case_id,label,NOTE_ID,LINE,time,text", *rows, other_case]))
    return texts_by_case(prepared(documents=folder / "notes.csv", columns=columns))["a"]


def test_lines_are_joined_by_number_within_their_case(tmp_path):
    rows = ["a,,9,10,,c", "a,1,9,1,2030-01-01 09:00,a ", "a,1,9,2,, b", "a,1,9,2,, b", "a,1,9,3,,NULL"]
    assert texts(tmp_path, [*rows, "a,1,,,2030-01-01 10:00,alone", "a,1,,,2030-01-01 11:00,too"]) == [
        "a  bc",
        "alone",
        "too",
    ]


def test_no_batch_cuts_a_note(tmp_path, monkeypatch):
    notes, stays = cohort(24)
    monkeypatch.setattr(note_lines, "BATCH_CHARACTERS", 500)
    whole = prepared_tables(tmp_path, notes, stays).manifest.digest
    assert prepared_tables(tmp_path, in_lines(notes), stays, columns=LINES).manifest.digest == whole


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("a,1,9,2,2030-01-03 09:00,addendum", "column 'time' differs from an earlier line"),
        ("a,1,9,1,2030-01-01 09:00,another version", "column 'LINE' repeats a line"),
        ("a,1,,2,2030-01-01 09:00,y", "column 'NOTE_ID' is empty"),
        ("a,1,9,two,2030-01-01 09:00,y", "column 'LINE' is not a number"),
    ],
)
def test_lines_that_do_not_make_one_note_are_refused(tmp_path, second, message):
    with pytest.raises(DataError, match=f"row 3: {message}"):
        texts(tmp_path, ["a,1,9,1,2030-01-01 09:00,x", second])


def test_lines_are_mapped_or_declined(tmp_path):
    rows = ["a,1,9,1,2030-01-01 09:00,x", "a,1,9,2,2030-01-01 10:00,y"]
    with pytest.raises(DataError, match=r"row 3.*{note_id: NOTE_ID, line: LINE}.*{line: null}"):
        texts(tmp_path, rows, {})
    with pytest.raises(ValueError, match="go together"):
        texts(tmp_path, rows, {"line": "LINE"})
    assert texts(tmp_path, rows, {"line": None}) == ["x", "y"]
    assert texts(tmp_path, rows[:1], {}) == ["x"]
