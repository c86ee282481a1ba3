import gzip
from functools import partial

import polars as pl
import pytest
import xlsxwriter

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files import delimited
from tests.cohorts import CASE_ID, NAME, cohort, prepared, prepared_tables, texts_by_case

AWKWARD = 'Said "ouch"; 5\'10", then\nslept, \tnaïve 体温'


@pytest.fixture
def tables():
    notes, stays = cohort(24)
    return notes.with_columns(pl.col("text") + AWKWARD), stays


def _text(change=lambda text: text, suffix=".csv", **options):
    def write(frame, path):
        content = change(frame.write_csv(**options)).encode()
        path = path.with_suffix(suffix)
        path.write_bytes(gzip.compress(content) if suffix.endswith(".gz") else content)
        return path

    return write


def _native(method, suffix):
    def write(frame, path):
        getattr(frame, method)(path.with_suffix(suffix))
        return path.with_suffix(suffix)

    return write


def _titled_workbook(frame, path):
    with xlsxwriter.Workbook(path.with_suffix(".xlsx")) as book:
        book.add_worksheet("About").write(0, 0, "An export")
        book.add_worksheet("Data").write(0, 0, "Ward 7")
        frame.write_excel(book, "Data", position="B4")
    return path.with_suffix(".xlsx")


WRITERS = {
    "semicolons": _text(separator=";"),
    "tsv": _text(suffix=".tsv", separator="\t"),
    "gzip": _text(suffix=".csv.gz"),
    "bom and crlf": _text(lambda text: "\ufeff" + text.replace("\n", "\r\n")),
    "cr": _text(lambda text: text.replace("\n", "\r")),
    "title": _text(lambda text: f"Export of ward 7,,\n\n{text}"),
    "empty rows": _text(lambda text: text.replace(f"\n{CASE_ID}", f"\n\n,,\n{CASE_ID}") + "\n\n"),
    "upper case": lambda frame, path: _text()(frame.rename(lambda name: name.upper().replace("_", " ")), path),
    "all quoted": _text(quote_style="always"),
    "day first": _text(datetime_format="%d.%m.%Y %H:%M"),
    "shuffled": lambda frame, path: _text()(frame.sample(fraction=1, shuffle=True, seed=0), path),
    "parquet": _native("write_parquet", ".parquet"),
    "jsonl": _native("write_ndjson", ".jsonl"),
    "xlsx": _native("write_excel", ".xlsx"),
    "xlsx with a title": _titled_workbook,
}


@pytest.mark.parametrize("form", WRITERS)
def test_every_form_of_the_tables_has_the_clean_ones_digest(tmp_path, tables, form):
    clean = prepared_tables(tmp_path, *tables)
    documents, cases = (WRITERS[form](t, tmp_path / name) for t, name in zip(tables, "dc", strict=True))

    found = prepared(documents=documents, cases=cases)

    assert found.manifest.digest == clean.manifest.digest
    assert all(text.endswith(AWKWARD) for texts in texts_by_case(found).values() for text in texts)


def test_one_table_equals_two(tmp_path, tables):
    notes, stays = tables
    notes.join(stays, on="case_id").write_csv(tmp_path / "one.csv")
    assert (
        prepared(documents=tmp_path / "one.csv").manifest.digest == prepared_tables(tmp_path, *tables).manifest.digest
    )


def test_the_size_of_a_batch_changes_nothing(tmp_path, tables, monkeypatch):
    whole = prepared_tables(tmp_path, *tables)
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 999)
    monkeypatch.setenv("LUPIET_CACHE", str(tmp_path / "other"))
    assert prepared_tables(tmp_path, *tables).manifest.digest == whole.manifest.digest


@pytest.mark.parametrize(
    "spelt",
    [
        ("no", "YES"),
        ("False", "true"),
        ("0.0", "1.0"),
        ("N", "y"),
        ("0.00E+00", "1.0e0"),
        ("\uff10", "\uff11"),
        ("-1", "1"),
    ],
)
def test_labels_may_be_spelt_as_yes_and_no(tmp_path, tables, spelt):
    notes, stays = tables
    clean = prepared_tables(tmp_path, notes, stays).manifest.digest
    respelt = stays.with_columns(pl.col("label").replace(["0", "1"], list(spelt)))
    assert prepared_tables(tmp_path, notes, respelt).manifest.digest == clean


def one_table(tmp_path, rows):
    (tmp_path / "notes.csv").write_text(f"case_id,order,label,text\n{rows}")
    return prepared("1 doc", documents=tmp_path / "notes.csv")


def test_ids_are_text(tmp_path):
    assert texts_by_case(one_table(tmp_path, "007,1,0,a\n7,1,1,b\n")) == {"007": ["a"], "7": ["b"]}


def test_a_quote_mark_in_an_unquoted_cell_is_text(tmp_path):
    data = one_table(tmp_path, 'a,1,0,5 10" tall\nb,1,1,x\nc,1,1,6" scar\n')
    assert texts_by_case(data) == {"a": ['5 10" tall'], "b": ["x"], "c": ['6" scar']}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (f"a,1,0,x\nb,1,1,{NAME}, seen today\n", "row 3: 5 cells under a header of 4"),
        (f'a,1,0,x\nb,1,1,"{NAME}\nc,1,0,"y"\n', "row 3: a quoted cell is not closed"),
        (f"a,1,0,x\n,1,1,{NAME}\n", "row 3: column 'case_id' is empty"),
        (f"a,1,0,x\nb,{NAME},1,y\n", "row 3: column 'order' is not a number"),
        (f"a,1,0,x\nb,,1,{NAME}\n", "row 3: column 'order' is empty"),
        (f"a,1,0,x\nb,1,0,x\na,2,1,{NAME}\n", "row 4: column 'label' differs"),
        (f"a,1,0,{NAME * 300_000}\n", "row 2: column 'text' is over the limit of 4 MiB"),
        ("", "a header and no rows"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_row_is_named_by_its_number_and_never_quoted(tmp_path, rows, message):
    with pytest.raises(DataError, match=f"notes.csv.*{message}") as error:
        one_table(tmp_path, rows)
    assert NAME not in str(error.value)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("notes.csv.gz", lambda frame: gzip.compress(frame.write_csv().encode())[:-200], "is cut off"),
        ("notes.csv", lambda frame: frame.write_csv().encode("cp1252", "replace"), "is not UTF-8"),
        ("notes.csv", lambda frame: frame.write_csv(include_header=False).encode(), "has no column 'case_id'"),
        ("notes.csv", lambda frame: b"", "is empty"),
        ("notes.parquet", lambda frame: b"PAR1 and no more", "is cut off"),
        ("notes.xlsx", lambda frame: b"PK", "is damaged"),
        ("notes.jsonl", lambda frame: frame.write_ndjson().encode()[:-9], "row 96: not a JSON object"),
        ("notes.pdf", lambda frame: b"%PDF", "not a kind of table"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, tables, name, damage, message):
    (tmp_path / name).write_bytes(damage(tables[0]))
    tables[1].write_csv(tmp_path / "stays.csv")
    with pytest.raises(DataError, match=f"{name}.*{message}") as error:
        prepared(documents=tmp_path / name, cases=tmp_path / "stays.csv")
    assert CASE_ID not in str(error.value)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file() and path.stat().st_size]


def test_in_an_unquoted_tsv_a_quote_mark_swallows_no_row(tmp_path):
    rows = ['a\t1\t0\t"I feel bad', "a\t2\t0\tlater", 'b\t1\t1\twound 2"', 'c\t1\t1\t"Ouch" he said']
    (tmp_path / "notes.tsv").write_text("\n".join(["case_id\torder\tlabel\ttext", *rows]))
    found = texts_by_case(prepared("1 doc", documents=tmp_path / "notes.tsv"))
    assert found == {"a": ['"I feel bad', "later"], "b": ['wound 2"'], "c": ['"Ouch" he said']}


@pytest.mark.parametrize("form", ["parquet", "xlsx", "semicolons"])
def test_dates_that_were_saved_as_midnights_are_still_whole_days(tmp_path, tables, form):
    notes, stays = tables
    dates = prepared_tables(tmp_path, notes.with_columns(pl.col("time").dt.date()), stays)
    midnights = WRITERS[form](notes.with_columns(pl.col("time").dt.truncate("1d")), tmp_path / "d")
    assert prepared(documents=midnights, cases=tmp_path / "stays.csv").manifest.digest == dates.manifest.digest


def test_half_an_emoji_in_json_lines_is_dropped(tmp_path):
    lines = [rf'{{"case_id": {n}, "order": 1, "label": {n}, "text": "\\ud83d \ud83d\ude00\ud83d"}}' for n in (0, 1)]
    (tmp_path / "notes.jsonl").write_text("\n".join(lines))
    assert texts_by_case(prepared("1 doc", documents=tmp_path / "notes.jsonl"))["0"] == ["\\ud83d \U0001f600"]


def test_json_lines_may_have_pythons_nan_and_blank_lines(tmp_path):
    lines = [
        '{"case_id": "007", "order": 1, "label": 0, "text": "K: NaN", "age": [NaN, -Infinity]}',
        "",
        '{"case_id": 7, "order": 1',
    ]
    (tmp_path / "notes.jsonl").write_text("\n".join(lines))
    with pytest.raises(DataError, match="row 3: not a JSON object"):
        prepared("1 doc", documents=tmp_path / "notes.jsonl")
    (tmp_path / "notes.jsonl").write_text("\n".join(lines) + ', "label": true, "text": "x", "age": {"years": 1}}')
    assert texts_by_case(prepared("1 doc", documents=tmp_path / "notes.jsonl")) == {"007": ["K: NaN"], "7": ["x"]}


def test_other_bytes_name_the_encoding_key_and_a_wrong_name_is_refused(tmp_path, tables):
    (tmp_path / "notes.csv").write_text(tables[0].write_csv(), encoding="utf-16")
    with pytest.raises(DataError, match=r"is not UTF-8.*data\.encoding"):
        prepared(documents=tmp_path / "notes.csv")
    for encoding in ("ansi-ish", "hex", {"notes": "utf-16"}):
        with pytest.raises(ValueError, match="encoding"):
            prepared(documents=tmp_path / "notes.csv", encoding=encoding)


def test_a_filter_on_null_leaves_out_the_empty_cells(tmp_path, tables):
    notes = tables[0].with_columns(kind=pl.Series(["a", "NULL", "\\N", None] * 24))
    assert len(prepared_tables(tmp_path, notes, tables[1], exclude={"kind": "NULL"}).documents) == 24


@pytest.mark.parametrize("name", ["*", "^.*$", "^(age$"])
@pytest.mark.parametrize("suffix", ["csv", "parquet", "ndjson"])
def test_a_column_named_like_a_pattern_is_refused_only_if_it_is_used(tmp_path, tables, name, suffix):
    notes, stays = tables
    notes.write_csv(tmp_path / "notes.csv")
    table = stays.to_pandas().assign(**{name: 1}).astype(str)
    writers = {
        "csv": table.to_csv,
        "parquet": table.to_parquet,
        "ndjson": partial(table.to_json, orient="records", lines=True),
    }
    writers[suffix](tmp_path / f"stays.{suffix}", index=False)
    files = {"documents": tmp_path / "notes.csv", "cases": tmp_path / f"stays.{suffix}"}

    assert len(prepared(**files).cases) == len(stays)
    with pytest.raises(DataError, match="reads as a pattern"):
        prepared(**files, features=[name])
