"""A study's tables: timelines, and what else is known of each case at its start or afterwards."""

from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from lupiet_mlflow.documents.column_names import is_as_of, is_named_as_a_date, is_patient_id
from lupiet_mlflow.documents.features import FEATURE_PREFIX, TEACHER_PREFIX, teacher_probabilities, typed_feature
from lupiet_mlflow.documents.spool import Spool
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.durations import Duration
from lupiet_mlflow.files.headers import find_column, fold
from lupiet_mlflow.files.parts import table_files
from lupiet_mlflow.files.rows import Rows
from lupiet_mlflow.files.tables import Table
from lupiet_mlflow.settings import ConfigPath, OneOrMore
from lupiet_mlflow.sources.code_tables import CodeTable
from lupiet_mlflow.sources.source import Timelines
from lupiet_mlflow.sources.tables import TableFiles

MOST_FEATURES = 200
_OF_THE_OUTCOME = ("label", "outcome_time", "end_time")


class StudyTables(CodeTable):
    features: OneOrMore[str] = Field((), max_length=MOST_FEATURES)
    """Columns of the cases that are known at the start, such as age. Models read them beside the text."""
    categories: OneOrMore[str] = ()
    """Those of `features` whose values are names, though they look like numbers, such as a ward's."""
    codes: ConfigPath | None = None
    """One row for each code of a case: `case_id`, `code` and optionally `system`. Only teachers read them."""
    teacher_probabilities: OneOrMore[str] = Field((), max_length=MOST_FEATURES)
    """Columns of the cases with your own teacher's probabilities, such as a language model's or a rule's.
    They may rest on later text. No model reads them in service."""

    @model_validator(mode="after")
    def _lists_agree(self) -> Self:
        for name in self.categories:
            if not find_column(name, self.features):
                raise ValueError(f"categories lists '{name}', and features does not. Add it there too.")
        for name in self.teacher_probabilities:
            if find_column(name, self.features):
                raise ValueError(f"'{name}' is in both features and teacher_probabilities. Keep it in one.")
        return self

    def files(self) -> list[Path]:
        return table_files(self.codes) if self.codes else []

    def column_names(self) -> list[str]:
        return [*self.features, *self.teacher_probabilities, *super().column_names()]

    def further_columns(self, cases: Table, mapped: dict[str, str]) -> dict[str, str]:
        found = {}
        for key, prefix in (("features", FEATURE_PREFIX), ("teacher_probabilities", TEACHER_PREFIX)):
            for column in map(cases.spelling, getattr(self, key)):
                if reason := _why_unusable(column, mapped):
                    raise DataError(f"{cases.source}: column '{column}' {reason}. Remove it from data.{key}.")
                found[prefix + fold(column)] = column
        return dict(sorted(found.items()))

    def read(self, spool: Spool, window_length: Duration | None) -> Timelines:
        read = super().read(spool, window_length)
        rows, names = Rows(read.cases_source, read.cases), read.layout.columns
        features = [
            typed_feature(rows, role, name, is_category=bool(find_column(name, self.categories)))
            for role, name in read.layout.features.items()
        ]
        teachers = [teacher_probabilities(rows, r, name) for r, name in names.items() if r.startswith(TEACHER_PREFIX)]
        layout = read.layout.updated(numbers=[own.name for own in features if own.dtype.is_numeric()])
        read = replace(read, cases=read.cases.with_columns(*features, *teachers), layout=layout)
        return self.with_codes(read, self.codes) if self.codes else read


class Tables(TableFiles, StudyTables):
    """CSV or TSV (also gzipped), Parquet, JSON Lines or xlsx. Each table is a file, or a folder or glob of parts."""

    def files(self) -> list[Path]:
        return TableFiles.files(self) + StudyTables.files(self)


def _why_unusable(column: str, mapped: dict[str, str]) -> str | None:
    for role in (role for role, name in mapped.items() if name == column and role != "subgroup"):
        if role in _OF_THE_OUTCOME:
            return f"is the {role}, which would give the outcome away"
        return f"is the {role}, which no model may learn from"
    if is_patient_id(column):
        return "names patients, which no model may learn from"
    return "is a time" if is_as_of(column) or is_named_as_a_date(column) else None
