"""Excel workbooks. Sheets that have one header are one table."""

import polars as pl

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.headers import fold
from lupiet_mlflow.files.opening import HEADER_WITHIN, TableFile
from lupiet_mlflow.files.parts import joined_parts
from lupiet_mlflow.files.rows import Rows
from lupiet_mlflow.files.tables import Table


def read_workbook(file: TableFile) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(file.path)
        names = [name for name in book.sheet_names if not file.sheet or fold(name) == fold(file.sheet)]
        loaded = (book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names)
        sheets = [sheet.to_polars() for sheet in loaded if file.sheet or sheet.visible == "visible"]
    except fastexcel.FastExcelError:
        raise DataError(f"{file.name} is damaged, or is not a workbook. Save it again.") from None
    if not sheets:
        raise DataError(f"{file.name} has no sheet '{file.sheet}'. Spell it as its tab does.")
    # A cover sheet has one row or one column.
    filled = [sheet for sheet in sheets if _has_rows_and_columns(sheet)] or [max(sheets, key=len)]
    tables = [_table(file, sheet) for sheet in filled]
    if len({frozenset(map(fold, filter(None, table.header))) for table in tables}) > 1:
        raise DataError(
            f"{file.name} has {len(tables)} sheets with different headers. Give each the same header, "
            f"or name the one to read {file.where_to_set('sheet', 'Sheet1')}."
        )
    return joined_parts(file.name, tables)


def _has_rows_and_columns(sheet: pl.DataFrame) -> bool:
    cells = sheet.select(pl.sum_horizontal(pl.lit(0), pl.all().is_not_null())).to_series()
    return (cells > 0).sum() > 1 and (cells > 1).any()


def _table(file: TableFile, sheet: pl.DataFrame) -> Table:
    tops = sheet.head(HEADER_WITHIN).fill_null("").rows()
    number = file.find_header(tops)
    header = [name.strip() for name in tops[number]]

    def batches(names: list[str]) -> list[Rows]:
        named = sheet[number + 1 :].select(pl.nth(header.index(name)).alias(name) for name in names)
        return [Rows.numbered(file.name, named, number + 2)]

    return Table(file.name, header, batches)
