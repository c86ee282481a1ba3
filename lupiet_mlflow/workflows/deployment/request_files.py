"""Opening the tables of a command that takes no config."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from lupiet_mlflow.files.formats import open_table
from lupiet_mlflow.files.frames import AnyTable, Frame, ids_as_given, path_or_frame
from lupiet_mlflow.files.opening import FileOptions
from lupiet_mlflow.files.tables import Table
from lupiet_mlflow.inference.predictor import Spec
from lupiet_mlflow.workflows.config_files import ForEachTable, file_options


@dataclass(frozen=True)
class RequestTables:
    documents: Path | Frame
    cases: Path | Frame | None
    options: FileOptions

    @classmethod
    def of(
        cls, documents: AnyTable, cases: AnyTable | None, encoding: ForEachTable | None, sheet: ForEachTable | None
    ) -> Self:
        listing = None if cases is None or (isinstance(cases, str) and not cases) else path_or_frame(cases, "cases")
        return cls(path_or_frame(documents, "documents"), listing, file_options(encoding, sheet))

    @property
    def paths(self) -> list[Path]:
        return [own for own in (self.documents, self.cases) if isinstance(own, Path)]

    def open(self, spec: Spec) -> tuple[Table, Table | None]:
        names = spec.layout.columns.values()
        documents = open_table(self.documents, names, self.options, "documents")
        return documents, open_table(self.cases, names, self.options, "cases") if self.cases else None

    def as_given(self, spec: Spec, ids: pl.Series) -> pl.Series:
        return ids_as_given(ids, spec.layout.columns["case_id"], self.cases, self.documents)
