"""Notes that come as several rows each, as Epic's Clarity exports them."""

from collections.abc import Collection, Iterator

import polars as pl

from lupiet_mlflow.documents.column_names import named_like
from lupiet_mlflow.documents.columns import LINE_ROLES
from lupiet_mlflow.documents.spool import Spool
from lupiet_mlflow.files.opening import BATCH_CHARACTERS
from lupiet_mlflow.files.rows import NULLS, ROW, Rows
from lupiet_mlflow.files.tables import Table
from lupiet_mlflow.settings import yaml_text


def likely_line_columns(unused: Collection[str]) -> dict[str, str]:
    """`note_id` and `line`, if the table has a column that is named like each."""
    found = {role: names[0] for role in LINE_ROLES if (names := named_like(role, unused))}
    return found if len(found) == len(LINE_ROLES) else {}


def refuse_unjoined(rows: Rows, likely: dict[str, str]) -> None:
    note_id, line = (yaml_text(likely[role]) for role in LINE_ROLES)
    numbers = rows.values(likely["line"]).cast(pl.Float64, strict=False)
    rows.refuse(
        numbers > (0 if (numbers == 0).any() else 1),
        likely["line"],
        f"seems to number the lines of a note. Add {{note_id: {note_id}, line: {line}}} to data.columns to join them, "
        "or {line: null} if each row is a whole document.",
    )


def whole_notes(
    table: Table, columns: dict[str, str], shared: Collection[str], others: Collection[str], spool: Spool
) -> Iterator[Rows]:
    """The table's batches, with one row for each note. A note's lines must agree in the `shared` columns."""
    batches = table.batches([*shared, *others])
    if "line" not in columns:
        yield from batches
        return
    lines = spool.add_all(_lines(rows, columns) for rows in batches)
    lines = lines.with_columns(note=pl.col(ROW).min().over("note")).sort("note", "line", ROW)
    _refuse_disagreement(Rows(table.source, lines), columns, shared)
    lines = lines.unique(["note", "line"], keep="first", maintain_order=True)
    batch = pl.col("size").cum_sum().first().over("note") // BATCH_CHARACTERS
    for own in lines.with_columns(batch=batch).partition_by("batch"):
        cells = own["cells"].struct.unnest().with_columns(pl.Series(columns["text"], spool.texts(own)))
        # Exports cut a note at a fixed length, even within a word, so nothing goes between its lines.
        joined = cells.group_by(own["note"].alias(ROW), maintain_order=True).agg(
            pl.exclude(columns["text"]).drop_nulls().first(), pl.col(columns["text"]).str.join("")
        )
        yield Rows(table.source, joined)


def _lines(rows: Rows, columns: dict[str, str]) -> pl.DataFrame:
    """A row with no line is a first line, and one with no note id is a note by itself."""
    ids, numbers, text = rows.values(columns["note_id"]), rows.numbers(columns["line"]).fill_null(1), columns["text"]
    rows.refuse(ids.is_null() & (numbers > 1), columns["note_id"], "is empty, so the line has no note. Fill it in.")
    cells = [rows.text(name).replace("", None) for name in rows.frame.drop(ROW, text).columns]
    untrimmed = rows.frame[text].cast(pl.String).replace(NULLS, None).fill_null("")
    return rows.frame.select(
        ROW,
        note=pl.struct(case=rows.text(columns["case_id"]), id=ids, row=pl.when(ids.is_null()).then(ROW)),
        line=numbers,
        text=untrimmed,
        cells=pl.struct(cells),
    )


def _refuse_disagreement(lines: Rows, columns: dict[str, str], shared: Collection[str]) -> None:
    """Taking the first line's time would let an addendum into the window."""
    first_text = pl.col("fingerprint").first().over("note", "line")
    lines.refuse(
        lines.frame.select(pl.col("fingerprint") != first_text).to_series(),
        columns["line"],
        "repeats a line of its note, with other text. If the note has versions, name their id in data.columns.note_id.",
    )
    for name in (name for name in shared if name not in (columns["text"], columns["line"])):
        cell = pl.col("cells").struct.field(name)
        differs = lines.frame.select(cell != cell.drop_nulls().first().over("note")).to_series()
        lines.refuse(differs, name, "differs from an earlier line of the same note. A note has one value.")
