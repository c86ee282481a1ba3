"""One table of notes, as hospitals' systems export it. Each writer returns the keys that its form needs."""

import html
import unicodedata

import polars as pl
import xlsxwriter

LINES = {"note_id": "NOTE_ID", "line": "LINE"}


def _csv(change=lambda notes: notes, encoding="utf-8", keys=None, **options):
    def write(notes, folder):
        (folder / "export.csv").write_text(change(notes).write_csv(**options), encoding=encoding)
        return {"documents": folder / "export.csv", **(keys or {})}

    return write


def _each_text(change):
    return _csv(lambda notes: notes.with_columns(text=pl.Series(map(change, notes["text"]))))


def _rtf(text):
    spelt = "".join(c if c.isascii() else f"\\'{c.encode('cp1252').hex()}" for c in text).replace("\n", "\\par\n")
    return r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}{\*\generator Riched20;}\f0\fs20 " + spelt + "}"


def _html(text):
    body = "".join(f"<p>{html.escape(line).replace('°', '&deg;')}</p>\n" for line in text.split("\n"))
    return f"<html><head><title>Note</title><style>p {{margin: 0}}</style></head><body>{body}</body></html>"


def in_lines(notes, length=17):
    rows = [
        note | {"NOTE_ID": number, "LINE": line, "text": note["text"][start : start + length]}
        for number, note in enumerate(notes.to_dicts())
        for line, start in enumerate(range(0, len(note["text"]), length), 1)
    ]
    return pl.DataFrame(rows).sample(fraction=1, shuffle=True, seed=0)


def _with_nulls(notes):
    return pl.concat([notes, *(notes[:5].with_columns(text=pl.lit(null)) for null in ("NULL", "\\N"))])


def _spark(notes, folder):
    (folder / "export.csv").write_text(notes.write_csv().replace('""', '\\"'), encoding="utf-8")
    return {"documents": folder / "export.csv"}


def _parts(method, suffix, glob=""):
    def write(notes, folder):
        (folder := folder / "export [1]").mkdir()
        (folder / "_SUCCESS").write_text("{}")
        (folder / ".part-0.crc").write_text("crc")
        for number, part in enumerate([notes[:7], notes[:0], notes[7:].select(reversed(notes.columns))]):
            getattr(part, method)(folder / f"part-{number}{suffix}")
        return {"documents": folder / glob}

    return write


def _partitioned(notes, folder):
    for (case,), own in notes.group_by("case_id"):
        (partition := folder / "export" / f"case_id={case}").mkdir(parents=True)
        own.drop("case_id").write_parquet(partition / "part-0.parquet")
    return {"documents": folder / "export"}


def _sheets(notes, folder):
    with xlsxwriter.Workbook(folder / "export.xlsx") as book:
        for name, part in (("Notes", notes[:9]), ("Notes (2)", notes[9:])):
            part.write_excel(book, name)
        book.add_worksheet("SQL").write(0, 0, "select * from notes")
    return {"documents": folder / "export.xlsx"}


EXPORTS = {
    "spark": _spark,
    "null": _csv(_with_nulls),
    "lines": _csv(in_lines, keys={"columns": LINES}),
    "rtf": _each_text(_rtf),
    "rtf in lines": _csv(
        lambda notes: in_lines(notes.with_columns(text=pl.Series(map(_rtf, notes["text"])))), keys={"columns": LINES}
    ),
    "html": _each_text(_html),
    "decomposed": _each_text(lambda text: unicodedata.normalize("NFD", text).replace(" ", "\xa0", 3) + "\0"),
    "sas": _csv(datetime_format="%d%b%Y:%H:%M:%S"),
    "oracle": _csv(datetime_format="%d-%b-%y %I.%M.%S.000000 %p"),
    "db2": _csv(datetime_format="%Y-%m-%d-%H.%M.%S.000000"),
    "hl7": _csv(datetime_format="%Y%m%d%H%M%S"),
    "iso basic": _csv(datetime_format="%Y%m%dT%H%M%S"),
    "excel": _csv(datetime_format="%-m/%-d/%y %-I:%M %p"),
    "cp1252": _csv(encoding="cp1252", keys={"encoding": "windows-1252"}),
    "utf-16": _csv(encoding="utf-16", keys={"encoding": {"documents": "utf-16"}}),
    "parquet parts": _parts("write_parquet", ".snappy.parquet"),
    "csv glob": _parts("write_csv", ".csv", "part-*.csv"),
    "jsonl parts": _parts("write_ndjson", ".json"),
    "partitioned": _partitioned,
    "sheets": _sheets,
}
