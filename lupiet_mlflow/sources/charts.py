"""Users' tables of whole charts, with no windows: coded for pretraining, or labelled for phenotyping."""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import polars as pl

from lupiet_mlflow.documents.columns import LABEL_PREFIX
from lupiet_mlflow.documents.spool import Spool
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.durations import Duration
from lupiet_mlflow.files.parts import table_files
from lupiet_mlflow.files.tables import Table
from lupiet_mlflow.settings import ConfigPath, OneOrMore
from lupiet_mlflow.sources.codes import read_codes, with_codes
from lupiet_mlflow.sources.source import Timelines
from lupiet_mlflow.sources.split_settings import SplitSettings
from lupiet_mlflow.sources.tables import Tables
from lupiet_mlflow.sources.xmi import with_xmi_concepts, xmi_files


class ChartTables(Tables):
    case_roles: ClassVar[tuple[str, ...]] = ("group", "split", "concepts")
    whole_charts: ClassVar[bool] = True

    xmi: ConfigPath | None = None
    """A folder of cTAKES output, with each case's concepts in `<case_id>.xmi` or `<case_id>/*.xmi`."""

    def files(self) -> list[Path]:
        return super().files() + (xmi_files(self.xmi) if self.xmi else [])

    def read(self, spool: Spool, window_length: Duration | None) -> Timelines:
        read = super().read(spool, window_length)
        if not self.xmi:
            return read
        layout = read.layout.updated(columns=read.layout.columns | {"concepts": "concepts"})
        return replace(read, cases=with_xmi_concepts(read.cases, self.xmi), layout=layout)


class CodedTables(ChartTables):
    codes: ConfigPath
    """One row for each code of a case: `case_id`, `system` and `code`."""
    trust_codes: bool = False
    """Reads codes that look as if they had lost their leading zeros."""

    def files(self) -> list[Path]:
        return super().files() + table_files(self.codes)

    def split_settings(self) -> SplitSettings:
        return self.splits.with_defaults(validation=0.2, test=0)

    def read(self, spool: Spool, window_length: Duration | None) -> Timelines:
        table, roles = self.open(self.codes, "codes"), ("case_id", "system", "code")
        found = self.columns.find(roles, table.header)
        self.columns.require(roles, found, table.header, table.source)
        rows = table.read(found.values())
        spelt = read_codes(rows, found["system"], found["code"], trusted=self.trust_codes)
        codes = pl.DataFrame({"case_id": rows.text(found["case_id"]), "code": spelt})
        read = super().read(spool, window_length)
        cases = with_codes(read.cases, codes)
        if cases["codes"].is_null().all():
            raise DataError(
                f"{table.source}: column '{found['case_id']}' matches no case in {read.cases_source}. "
                "Ids are text: export them in the same way in both tables."
            )
        return replace(read, cases=cases)


class LabelledTables(ChartTables):
    labels: OneOrMore[str] = ()
    """The columns of the phenotypes. An empty cell is a missing label. By default, `label`."""

    def split_settings(self) -> SplitSettings:
        return self.splits.with_defaults(validation=0, test=0.2 if self.splits.by == "time" else 0)

    def column_names(self) -> list[str]:
        return [*self.labels, *super().column_names()]

    def further_columns(self, cases: Table) -> dict[str, str]:
        names = self.labels or (self.columns.label or "label",)
        return {LABEL_PREFIX + name: cases.spelling(name) for name in names}
