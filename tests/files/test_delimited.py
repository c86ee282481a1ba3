"""Random notes come back from every dialect as they went in, and a file in doubt is refused with its row."""

import csv
import io
import random

import pytest

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files import delimited
from lupiet_mlflow.files.formats import open_table
from lupiet_mlflow.files.rows import ROW

HEADER = ["case_id", "text", "order"]
PIECES = ['"', '""', "5'10\"", ",", ";", "\t", "|", "\n", "\n\n", " ", "\\", '\\"', "C:\\x", "\0", "naïve", "体温"]


def read(folder, content, name="notes.csv"):
    (folder / name).write_text(content, encoding="utf-8", newline="")
    return [list(row[1:]) for row in open_table(folder / name, HEADER).read(HEADER).frame.rows()]


def random_rows(rng, pieces):
    return [[f"c{n}", "x" + "".join(rng.choices(pieces, k=rng.randrange(6))), str(n)] for n in range(30)]


def as_python_writes(rows, **options):
    csv.writer(text := io.StringIO(), **options).writerows([HEADER, *rows])
    return text.getvalue()


def as_spark_writes(rows, delimiter):
    def cell(text):
        escaped = text.replace("\\", "\\\\").replace('"', '\\"')
        return f'"{escaped}"' if set(text) & {'"', "\n", delimiter} or "\\\\" in text else text

    return "".join(delimiter.join(map(cell, row)) + "\n" for row in [HEADER, *rows])


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(
    "write",
    [
        as_python_writes,
        lambda rows, delimiter: as_python_writes(rows, delimiter=delimiter, quoting=csv.QUOTE_ALL, lineterminator="\r"),
        lambda rows, delimiter: as_python_writes(rows, delimiter=delimiter, doublequote=False, escapechar="\\"),
        as_spark_writes,
    ],
    ids=["doubled", "all quoted", "escaped", "spark"],
)
def test_random_notes_round_trip(tmp_path, write, delimiter):
    for seed in range(40):
        rows = random_rows(random.Random(seed), PIECES)
        assert read(tmp_path, write(rows, delimiter=delimiter)) == rows, seed


@pytest.mark.parametrize("delimiter", "\t|")
def test_random_notes_round_trip_with_no_quoting(tmp_path, delimiter):
    pieces = [piece for piece in PIECES if not set(piece) & {"\n", delimiter}]
    for seed in range(40):
        rows = random_rows(rng := random.Random(seed), pieces)
        rng.choice(rows)[1] = '"I feel bad'
        assert read(tmp_path, "\n".join(map(delimiter.join, [HEADER, *rows]))) == rows, seed


def test_a_stray_quote_mark_does_no_harm_in_a_long_file(tmp_path):
    rows = [["a", "5'10\" tall", "1"], *([f"c{n}", "line one,\nline two " * 60, "2"] for n in range(20_000))]
    content = "case_id,text,order\na,5'10\" tall,1\n" + "".join(f'{a},"{b}",{c}\n' for a, b, c in rows[1:])
    assert len(content) > 2**24
    assert read(tmp_path, content) == rows


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ('a,x,1\nb,"I feel bad,1\nc,wound 2",1\n', "row 3: a quote mark may or may not enclose"),
        ('a,"two\nlines",1\nb,"Ouch" he said,1\n', "row 3: a quoted cell is not closed"),
        ('a,"5\\" long",1\nb,"x, y",1\nc,"cut off', "row 4: a quoted cell is not closed"),
        ('b,"I feel bad,1\nc,wound 2",1\n\n(2 rows affected)\n', "row 2: a quote mark may or may not enclose"),
        ("a,1,a last note that\nbreaks", "row 3: one cell under a header of 3"),
        ("a,x,1\nb,a note that\nbreaks\nin three,1\n", "row 4: one cell under a header of 3"),
    ],
    ids=["swallows", "text after the quote", "spark cut off", "with a footer", "breaks at the end", "line breaks"],
)
def test_doubtful_quoting_is_refused_with_its_row(tmp_path, rows, message):
    with pytest.raises(DataError, match=f"notes.csv, {message}"):
        read(tmp_path, "case_id,text,order\n" + rows)


def test_a_row_may_leave_out_its_last_cells_wherever_it_comes(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 200)
    rows = [[f"c{n}", "two\nlines", "1"] for n in range(90)]
    content = "A title\n\n" + as_python_writes(rows, lineterminator="\n\n") + "a,x\nb,y,2,,\n"
    assert read(tmp_path, content) == [*rows, ["a", "x", ""], ["b", "y", "2"]]
    assert open_table(tmp_path / "notes.csv", HEADER).read(HEADER).frame[ROW].to_list() == [*range(5, 186, 2), 186]


def test_a_clients_footer_and_a_line_break_in_the_header_change_nothing(tmp_path):
    footer = "\n(2 rows affected)\n\nCompletion time: 2030-01-13T08:00:00\n"
    rows = [["b", '"I feel bad', "1"], ["c", 'wound 2"', "1"]]
    assert read(tmp_path, "".join("|".join(row) + "\n" for row in [HEADER, *rows]) + footer) == rows
    assert read(tmp_path, 'case_id,text,order,"Ward\nname"\na,x,1,7\n') == [["a", "x", "1"]]
