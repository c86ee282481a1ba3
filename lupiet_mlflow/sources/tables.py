"""A user's own tables: one of documents, and optionally one of cases."""

from abc import abstractmethod
from pathlib import Path
from typing import ClassVar, Literal

import polars as pl

from lupiet_mlflow.documents.columns import CASE_ROLES, DOCUMENT_ROLES, Columns
from lupiet_mlflow.documents.filters import Filters, refuse_unmet
from lupiet_mlflow.documents.layout import Layout, LayoutReader
from lupiet_mlflow.documents.note_lines import likely_line_columns, refuse_unjoined, whole_notes
from lupiet_mlflow.documents.patient_columns import UnmappedColumns, refuse_as_label
from lupiet_mlflow.documents.spool import Spool
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.durations import Duration
from lupiet_mlflow.files.formats import open_table
from lupiet_mlflow.files.frames import ConfigTable, Frame, ids_as_given
from lupiet_mlflow.files.headers import find_column
from lupiet_mlflow.files.opening import FileOptions, TableKey
from lupiet_mlflow.files.parts import table_files
from lupiet_mlflow.files.rows import ROW, Rows
from lupiet_mlflow.files.tables import Table
from lupiet_mlflow.files.times import TimeSettings
from lupiet_mlflow.sources.source import Source, Timelines, lead_of

_UNGROUPED = (
    "No column has the patient's id, so each case counts as a patient, in the splits and in keeping names "
    "out of the vocabulary. Name it under data.columns.group, or name the case's id there if that is right."
)


class TableSource(Source, FileOptions, TimeSettings, Filters):
    """Any source whose columns the user names."""

    case_roles: ClassVar[tuple[str, ...]] = CASE_ROLES
    whole_charts: ClassVar[bool] = False

    columns: Columns = Columns()

    @abstractmethod
    def tables(self) -> tuple[Table, Table | None]:
        """The documents and, if they have a table of their own, the cases."""

    def private_columns(self) -> list[str]:
        return [self.columns.case_id, self.columns.group or "group", self.columns.text]

    def column_names(self) -> list[str]:
        return [name for _, name in self.columns if name]

    def open(self, path: Path | Frame, key: TableKey) -> Table:
        return open_table(path, self.column_names(), self, key)

    def read(self, spool: Spool, window_length: Duration | None) -> Timelines:
        notes, listing = self.tables()
        in_notes, in_listing = self._find_columns(notes, listing)
        reader = LayoutReader(self._layout(notes, in_listing | in_notes, window_length))
        grouped = "group" in reader.layout.columns
        if not self.whole_charts:
            self._refuse_ignored_times(notes, listing, in_listing | in_notes, window_length)

        listed = None
        if listing:
            unmapped = UnmappedColumns(in_listing["case_id"], [] if grouped else listing.unused(in_listing.values()))
            listed = listing.read([*in_listing.values(), *unmapped.columns])
            reader.learn(listed)
            unmapped.add(listed)
            unmapped.refuse_repeating(listing.source)

        unmapped = UnmappedColumns(in_notes["case_id"], [] if grouped else notes.unused(in_notes.values()))
        described, unmet = [], []
        unjoined = (
            {} if "line" in self.columns.model_fields_set else likely_line_columns(notes.unused(in_notes.values()))
        )
        used = [*in_notes.values(), *reader.layout.filters.names]

        def read_batch(rows: Rows) -> pl.DataFrame:
            if unjoined:
                refuse_unjoined(rows, unjoined)
            reader.learn(rows)
            wanted = reader.wanted(rows)
            unmet.append(reader.layout.filters.unmet(rows))
            unmapped.add(rows)
            # A case whose every document is filtered out must still be counted.
            described.append(reader.case_columns(wanted if listing else rows))
            return reader.documents(wanted)

        batches = whole_notes(notes, in_notes, used, [*unmapped.columns, *unjoined.values()], spool)
        documents = spool.add_all(map(read_batch, batches))
        unmapped.refuse_repeating(notes.source)
        refuse_unmet(unmet, notes.source)

        cases = reader.one_row_per_case(pl.concat(described), notes.source)
        if listed:
            cases = reader.listed_cases(listed, in_listing["case_id"]).join(
                cases.drop(ROW), on="case_id", how="left", maintain_order="left"
            )
            if in_notes.keys() & set(self.case_roles):
                # Such a case would lack what the other cases' documents say of them.
                has_documents = pl.col("case_id").is_in(pl.concat(described)["case_id"].implode())
                cases = reader.flow.keep("cases", cases, has_documents, "without text")
        source = (listing or notes).source
        return Timelines(
            documents=documents,
            cases=reader.with_start(cases, source),
            layout=reader.learnt_layout,
            flow=reader.flow,
            documents_source=notes.source,
            cases_source=source,
            remarks=() if grouped else (_UNGROUPED,),
        )

    def _find_columns(self, notes: Table, listing: Table | None) -> tuple[dict[str, str], dict[str, str]]:
        """Each table's roles. What the cases' table lacks may come from the documents'."""
        columns = self.columns
        in_listing = columns.find(("case_id", *self.case_roles), listing.header) if listing else {}
        rest = [role for role in self.case_roles if role not in in_listing]
        in_notes = columns.find((*DOCUMENT_ROLES, *rest), notes.header)

        named = [role for role, name in columns if name and role in columns.model_fields_set]
        needed = ["case_id", "text", *(role for role in named if role in DOCUMENT_ROLES)]
        if not self.whole_charts and not in_notes.keys() & {"time", "date", "order"}:
            needed.append("time")
        columns.require(needed, in_notes, notes.header, notes.source)
        if listing:
            columns.require(["case_id"], in_listing, listing.header, listing.source)
        cases = listing or notes
        needed = [role for role in self.case_roles if role == "label" or role in named]
        columns.require(needed, in_listing | in_notes, cases.header, cases.source)
        in_notes |= self.further_document_columns(notes, listing, in_listing | in_notes)
        (in_listing if listing else in_notes).update(self.further_columns(cases, in_listing | in_notes))
        refuse_as_label(in_listing | in_notes, cases.source)
        return in_notes, in_listing

    def _refuse_ignored_times(
        self, notes: Table, listing: Table | None, found: dict[str, str], window_length: Duration | None
    ) -> None:
        """Times that would keep later text out of a window are used, or else declined with `null`."""
        guards = ["available_time", "outcome_time", "end_time"]
        if not found.keys() & {"time", "date"}:
            for role in (role for role in guards if role in found and role in self.columns.model_fields_set):
                raise DataError(
                    f"data.columns.{role} would do nothing, since {notes.source} has no time column. "
                    f"Name one, as in {{time: your_column}}, or write {{{role}: null}}."
                )
            return
        if not found.keys() & {"start", "prediction_time"} and window_length:
            guards += ["prediction_time", "start"]
        for table in filter(None, (notes, listing)):
            unfilled = [role for role in guards if role not in found and (table is notes or role in CASE_ROLES)]
            unused = [name for name in table.header if not find_column(name, found.values())]
            self.columns.refuse_unmapped(unfilled, unused, table.source)
        times = [found[role] for role in ("time", "date", "available_time") if role in found]
        for name in (name for name in self.dates if not find_column(name, times)):
            raise DataError(f"data.dates: '{name}' is no column of documents' times. Those are: {', '.join(times)}.")

    def further_columns(self, cases: Table, mapped: dict[str, str]) -> dict[str, str]:
        """Roles of the cases' table that `columns` does not name. `mapped` has those that it does."""
        return {}

    def further_document_columns(self, notes: Table, listing: Table | None, mapped: dict[str, str]) -> dict[str, str]:
        """The same for the documents' table."""
        return {}

    def _layout(self, notes: Table, columns: dict[str, str], window_length: Duration | None) -> Layout:
        return Layout(
            columns=columns,
            times=TimeSettings(**{name: getattr(self, name) for name in TimeSettings.model_fields}),
            filters=self.spelt_as(notes),
            lead=lead_of(window_length) if "prediction_time" in columns else None,
            assumed_delay=self.assumed_delay,
            ignores_available_time=self.columns.available_time is None,
            ignores_lines="line" in self.columns.model_fields_set and not self.columns.line,
            whole_charts=self.whole_charts,
        )


class TableFiles(TableSource):
    source: Literal["tables"] = "tables"
    documents: ConfigTable
    """One row for each document: `case_id`, `text`, and `time` or `order`."""
    cases: ConfigTable | None = None
    """One row for each case: `case_id` and `label`. Without it, the documents carry the label."""

    def files(self) -> list[Path]:
        return table_files(self.documents) + (table_files(self.cases) if self.cases else [])

    def as_given(self, ids: pl.Series) -> pl.Series:
        return ids_as_given(ids, self.columns.case_id, self.cases, self.documents)

    def tables(self) -> tuple[Table, Table | None]:
        return self.open(self.documents, "documents"), self.open(self.cases, "cases") if self.cases else None
