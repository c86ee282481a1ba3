import polars as pl
import pytest
import xlsxwriter

from lupiet_mlflow.errors import DataError
from tests.cohorts import CASE_ID, cohort, prepared, prepared_tables

NOTES, STAYS = cohort(24)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "notes").mkdir()
    STAYS.drop("group").write_csv(tmp_path / "stays.csv")
    NOTES[:50].write_csv(tmp_path / "notes" / "a.csv")
    return tmp_path / "notes"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (f"{CASE_ID}.csv", "case_id,time,text\na,2030-01-13,x\na,soon,x", "notes, part 2, row 3: column 'time'"),
        (f"{CASE_ID}.csv", "case_id,text\na,x", "notes, part 2 has no column 'time'"),
        ("b.csv", f"{CASE_ID},2030-01-13,x", "notes, part 2 has no column 'case_id'"),
        ("b.csv.bak", "x", "notes, part 2 is not a kind of table.*glob"),
        ("_delta_log", "x", "is a Delta table"),
    ],
)
def test_a_bad_part_is_named_by_its_place(folder, name, content, message):
    (folder / name).write_text(content)
    with pytest.raises(DataError, match=message) as error:
        prepared(documents=folder, cases=folder.parent / "stays.csv")
    assert CASE_ID not in str(error.value)


def test_a_new_part_is_noticed(folder):
    before = prepared(documents=folder, cases=folder.parent / "stays.csv")
    (folder / "later").mkdir()
    NOTES[50:].with_columns(unused=1).write_parquet(folder / "later" / "b.parquet")
    after = prepared(documents=folder / "*", cases=folder.parent / "stays.csv")
    assert (len(before.documents), len(after.documents)) == (50, 96)
    with pytest.raises(DataError, match=r"There is no file .*\*\.tsv"):
        prepared(documents=folder / "*.tsv")


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, frame in sheets.items():
            frame.write_excel(book, name, include_header=name != "continued")
    return path


def test_sheets_with_different_headers_have_to_be_named(tmp_path):
    book = workbook(tmp_path / "all.xlsx", Stays=STAYS, Notes=NOTES)
    with pytest.raises(DataError, match=r"2 sheets with different headers.*data\.sheet"):
        prepared(documents=book, cases=book)
    with pytest.raises(DataError, match="has no sheet 'Note'"):
        prepared(documents=book, cases=book, sheet="Note")
    named = prepared(documents=book, cases=book, sheet={"documents": "notes", "cases": "Stays"})
    assert named.manifest.digest == prepared_tables(tmp_path, NOTES, STAYS).manifest.digest


def test_a_sheet_that_continues_without_a_header_is_not_lost(tmp_path):
    with pytest.raises(DataError, match="different headers"):
        prepared(documents=workbook(tmp_path / "notes.xlsx", first=NOTES[:50], continued=NOTES[50:]))


def test_json_parts_may_lack_a_field_that_is_empty_in_them(folder):
    NOTES[50:].with_columns(kind=pl.lit("summary")).write_ndjson(folder / "b.jsonl")
    NOTES[:50].write_ndjson(folder / "a.jsonl")
    data = prepared(documents=folder / "*.jsonl", cases=folder.parent / "stays.csv", exclude={"kind": "summary"})
    assert len(data.documents) == 50
