"""A table's rows under our names. Training and serving both read through this."""

from dataclasses import dataclass, field

import polars as pl

from lupiet_mlflow.documents.columns import CASE_TIME_ROLES, DOCUMENT_ROLES
from lupiet_mlflow.documents.features import (
    FEATURE_PREFIX,
    RUNNING_SCORE_PREFIX,
    SCORE_PREFIX,
    TEACHER_PREFIX,
    feature_numbers,
    feature_text,
)
from lupiet_mlflow.documents.filters import Filters
from lupiet_mlflow.documents.flow import Flow
from lupiet_mlflow.documents.markup import without_markup
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.durations import DelaySetting, Duration, DurationSetting, parse_delay
from lupiet_mlflow.files.rows import NULLS, ROW, Rows
from lupiet_mlflow.files.times import Clock, Origin, TimeSettings
from lupiet_mlflow.settings import Settings, yaml_text

MAX_DOCUMENT_BYTES = 4 * 2**20
PLACEHOLDER_DATE = "with a placeholder date"
NULL_TEXT = "with NULL for text"
_REWRITTEN = "__rewritten__"
"""Whether a document's text is other than its cell's."""
_NO_DELAY = parse_delay(0)
_DOCUMENT_TIME_ROLES = ("time", "date", "available_time")


class Layout(Settings):
    """How one source spells its tables. A model keeps it, and reads its requests in the same way."""

    columns: dict[str, str]
    """Each role that the source has, with the column's name."""
    times: TimeSettings = TimeSettings()
    filters: Filters = Filters()
    lead: DurationSetting | None = None
    """How long before its `prediction_time` a case starts."""
    dates_at_midnight: bool = False
    """Counts a date alone as the start of its day, which leaks up to a day: for reproductions."""
    origin: Origin | None = None
    """What its times count from, if they are numbers."""
    assumed_delay: DelaySetting | None = None
    """How long after its time a document with an empty `available_time` could be read."""
    ignores_available_time: bool = False
    """The config said so. Otherwise a request that has such a column is read by it."""
    ignores_lines: bool = False
    """The config said so. Otherwise a request with columns named like `note_id` and `line` is joined by them."""
    whole_charts: bool = False
    """No window applies, so times only order the documents."""
    numbers: tuple[str, ...] = ()
    """The roles of the features that hold numbers. The others hold categories."""

    @property
    def features(self) -> dict[str, str]:
        return self.starting_with(FEATURE_PREFIX)

    @property
    def subgroups(self) -> dict[str, str]:
        """Those of `data.subgroups`, and of `data.columns.subgroup`."""
        return self.starting_with("subgroup")

    @property
    def scores(self) -> dict[str, str]:
        return self.starting_with(SCORE_PREFIX, RUNNING_SCORE_PREFIX)

    def starting_with(self, *prefixes: str) -> dict[str, str]:
        return {role: name for role, name in self.columns.items() if role.startswith(prefixes)}


@dataclass
class LayoutReader:
    """Reads whichever of a layout's columns some rows have."""

    layout: Layout
    flow: Flow = field(default_factory=Flow)

    def __post_init__(self) -> None:
        self.clock = Clock(self.layout.times, self.layout.origin)

    @property
    def learnt_layout(self) -> Layout:
        """With what the rows have settled about their times, for requests to be read alike."""
        return self.layout.updated(times=self.clock.settings, origin=self.clock.origin)

    def learn(self, rows: Rows) -> None:
        roles = self._present(rows, *_DOCUMENT_TIME_ROLES, *CASE_TIME_ROLES)
        self.clock.learn(rows, list(roles.values()))

    def case_columns(self, rows: Rows) -> pl.DataFrame:
        """`ROW`, `case_id`, and what these rows say of their cases."""
        name = self.layout.columns["case_id"]
        ids = rows.text(name)
        rows.refuse(ids.fill_null("") == "", name, "is empty. Fill it in, or remove the row.")
        read = {role: self._of_cases(rows, role, own) for role, own in self._present(rows, *self._case_roles).items()}
        for role in read.keys() & {"end_time", "outcome_time"}:
            read[role] = self.clock.without_placeholders(read[role])
        return rows.frame.select(ROW, case_id=ids, **read)

    def listed_cases(self, rows: Rows, id_column: str) -> pl.DataFrame:
        """`case_columns` of a table of cases, which may spell the id's column in its own way."""
        ids = rows.frame[id_column].alias(self.layout.columns["case_id"])
        cases = self.case_columns(Rows(rows.source, rows.frame.with_columns(ids)))
        problem = "repeats an earlier case: a duplicate. Keep one row for each case."
        rows.refuse(~cases["case_id"].is_first_distinct(), id_column, problem)
        return cases

    def wanted(self, rows: Rows) -> Rows:
        """The rows that pass the filters and have text, with that text made plain."""
        rows, column = self.layout.filters.apply(rows, self.flow), self.layout.columns["text"]
        text, stored = rows.text(column), rows.frame[column].cast(pl.String)
        limit = f"is over the limit of {MAX_DOCUMENT_BYTES >> 20} MiB for a document. Split it."
        rows.refuse(text.str.len_bytes() > MAX_DOCUMENT_BYTES, column, limit)
        text = without_markup(text)
        rewritten = (text.str.len_bytes() != stored.str.strip_chars().str.len_bytes()) | ("line" in self.layout.columns)
        if text.str.contains("\r", literal=True).any():
            text = text.str.replace_all("\r\n?", "\n")
        rows = Rows(rows.source, rows.frame.with_columns(text, rewritten.alias(_REWRITTEN)))
        for name in self.layout.starting_with(RUNNING_SCORE_PREFIX).values():
            problem = "has a score on a row with no text, and such a row is not read. Give it a word or two."
            rows.refuse(rows.values(name).is_not_null() & (text.fill_null("") == ""), name, problem)
        rows = self.flow.keep_documents(rows, ~stored.is_in(NULLS).fill_null(False), NULL_TEXT)
        return self.flow.keep_documents(rows, rows.frame[column].str.len_bytes().fill_null(0) > 0, "empty")

    def documents(self, rows: Rows) -> pl.DataFrame:
        """From `wanted` rows: `ROW`, `case_id`, `text`, `rewritten`, and any `order`, `chunk`, scores and `_times`."""
        names = self.layout.columns
        places = {role: rows.numbers(c) for role, c in self._present(rows, "order", "chunk").items()}
        if "chunk" in places:
            rows.refuse(places["chunk"] < 1, names["chunk"], "is below 1. Number the chunks from 1.")
        for role, values in places.items():
            _refuse_unplaced(rows, values.is_null(), names[role])
        times = self._times(rows) if self._present(rows, "time", "date") else {}
        scores = self.layout.starting_with(RUNNING_SCORE_PREFIX)
        documents = rows.frame.select(
            ROW,
            case_id=rows.text(names["case_id"]),
            text=pl.col(names["text"]),
            rewritten=_REWRITTEN,
            **places,
            **{role: feature_numbers(rows, feature_text(rows, name), name) for role, name in scores.items()},
            **times,
        )
        if "dated" in times:
            return self.flow.keep("documents", documents, pl.col("dated"), PLACEHOLDER_DATE).drop("dated")
        return documents

    def one_row_per_case(self, described: pl.DataFrame, source: str) -> pl.DataFrame:
        """Collapses `case_columns` of document rows, which must agree within each case."""
        roles = [role for role in described.columns if role in self._case_roles and role != "concepts"]
        for role in roles:
            agreed = pl.col(role).drop_nulls().first().over("case_id")
            Rows(source, described).refuse(
                described.select(pl.col(role) != agreed).to_series(),
                self.layout.columns[role],
                "differs from an earlier row of the same case. A case has one value.",
            )
        for role in (role for role in roles if role in self.layout.features):
            Rows(source, described).refuse(
                described.select(pl.col(role).is_null() & pl.col(role).is_not_null().any().over("case_id")).to_series(),
                self.layout.columns[role],
                "is empty, and filled in on another row of the same case, so it may not have been known at the start. "
                "Give a feature on all of a case's rows or on none, or in a table of cases.",
            )
        firsts = [pl.col(role).drop_nulls().first() for role in roles]
        if "concepts" in described.columns:
            firsts.append(pl.col("concepts").unique().sort().str.join(" "))
        return described.group_by("case_id", maintain_order=True).agg(pl.col(ROW).first(), *firsts)

    def with_start(self, cases: pl.DataFrame, source: str) -> pl.DataFrame:
        """Checks the cases' starts, or derives them from their prediction times. A placeholder gives no start."""
        roles = [role for role in ("start", "prediction_time") if role in cases.columns]
        if len(roles) > 1:
            raise DataError(
                f"{source} has both a start and a prediction time, and either fixes the window. "
                "Choose one with data.columns: {prediction_time: null} or {start: null}."
            )
        for role in roles:
            problem = "is empty, so the case's windows have no place in time. Fill it in."
            Rows(source, cases).refuse(cases[role].is_null(), self.layout.columns[role], problem)
            cases = cases.with_columns(self.clock.without_placeholders(cases[role]))
        if self.layout.lead and "prediction_time" in roles:
            # A window leaves out its end, and a prediction time is inside.
            closes = pl.col("prediction_time") + pl.duration(microseconds=1)
            return cases.with_columns(start=closes - self.layout.lead.length).drop("prediction_time")
        return cases

    def _of_cases(self, rows: Rows, role: str, column: str) -> pl.Series:
        if role in CASE_TIME_ROLES:
            return self.clock.read(rows, column)
        if role in self.layout.numbers or role.startswith(SCORE_PREFIX):
            return feature_numbers(rows, feature_text(rows, column), column)
        if role.startswith((FEATURE_PREFIX, TEACHER_PREFIX)):
            return feature_text(rows, column)
        return rows.values(column)

    def _times(self, rows: Rows) -> dict[str, pl.Expr]:
        """`time` is when each document could surely be read, if that is known. `dated` is false for a placeholder.

        Where cases have no start of their own, `opens` is the earliest that it might have been read.
        """
        columns = self._present(rows, *_DOCUMENT_TIME_ROLES)

        def read(latest: bool) -> dict[str, pl.Series]:
            return {r: self.clock.read(rows, name, latest=latest, days=r == "date") for r, name in columns.items()}

        given = read(latest=not self.layout.dates_at_midnight)
        empty = pl.select(pl.coalesce(*given.values()).is_null()).to_series()
        _refuse_unplaced(rows, empty, columns.get("time") or columns["date"])
        if self.layout.whole_charts:
            return {"time": _readable(given, _NO_DELAY)}
        known = {role: self.clock.without_placeholders(times) for role, times in given.items()}
        times = {
            "time": _readable(known, self.layout.assumed_delay),
            "dated": pl.coalesce(*known.values()).is_not_null(),
        }
        if not self.layout.columns.keys() & {"start", "prediction_time"}:
            earliest = {role: self.clock.without_placeholders(t) for role, t in read(latest=False).items()}
            times["opens"] = pl.coalesce(_readable(earliest, self.layout.assumed_delay), _readable(earliest, _NO_DELAY))
        return times

    @property
    def _case_roles(self) -> list[str]:
        of_documents = {*DOCUMENT_ROLES, *self.layout.starting_with(RUNNING_SCORE_PREFIX)}
        return [role for role in self.layout.columns if role not in of_documents]

    def _present(self, rows: Rows, *roles: str) -> dict[str, str]:
        names = self.layout.columns
        return {role: names[role] for role in roles if names.get(role) in rows.frame.columns}


def _readable(times: dict[str, pl.Series], assumed_delay: Duration | None) -> pl.Expr:
    """The later of when a document was written and when it became available. Null if the second is not known."""
    written = pl.coalesce(times[role] for role in ("time", "date") if role in times)
    if (available := times.get("available_time")) is None:
        return written
    readable = pl.when(available.is_not_null()).then(pl.max_horizontal(written, available))
    return readable.otherwise(written + assumed_delay.length) if assumed_delay else readable


def _refuse_unplaced(rows: Rows, empty: pl.Series, column: str) -> None:
    rows.refuse(
        empty,
        column,
        "is empty, so the document has no place in its timeline. Fill it in, or leave "
        f"such rows out with data.exclude: {{{yaml_text(column)}: ['']}}.",
    )
