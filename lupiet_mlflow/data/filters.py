"""Leaving out documents by the value of a column, such as a note's type."""

from lupiet_mlflow.data.columns import find_column
from lupiet_mlflow.data.flow import Flow
from lupiet_mlflow.data.rows import Rows
from lupiet_mlflow.data.tables import Table
from lupiet_mlflow.settings import OneOrMore, Settings


class Filters(Settings):
    include: dict[str, OneOrMore[str]] = {}
    """Keeps only the documents with one of these values in this column, in any letter case."""
    exclude: dict[str, OneOrMore[str]] = {}
    """Leaves out the documents with one of these values, as in `{category: [Discharge summary]}`."""

    @property
    def names(self) -> list[str]:
        return [*self.include, *self.exclude]

    def spelt_as(self, table: Table, *, missing_ok: bool = False) -> "Filters":
        """The same filters under the table's own spelling of each column."""

        def spelt(filters: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
            names = [name for name in filters if find_column(name, table.header) or not missing_ok]
            return {table.spelling(name): filters[name] for name in names}

        return Filters(include=spelt(self.include), exclude=spelt(self.exclude))

    def apply(self, rows: Rows, flow: Flow) -> Rows:
        for filters, keep in ((self.include, True), (self.exclude, False)):
            for column, values in filters.items():
                cells = rows.text(column).fill_null("").str.to_lowercase()
                listed = cells.is_in([value.strip().lower() for value in values])
                rows = flow.keep_documents(rows, listed == keep, f"left out by {column}")
        return rows
