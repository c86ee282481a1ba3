"""What every saved model does: read raw rows, apply its window, and answer for each case."""

import json
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lupiet_mlflow.checksums import matches
from lupiet_mlflow.cohort import at_risk
from lupiet_mlflow.cohort.cases import Cases
from lupiet_mlflow.cohort.prepared import PreparedData, batches_of_cases
from lupiet_mlflow.cohort.windows import CountWindow, Moments, TimeWindow, WholeTimeline, WindowSetting
from lupiet_mlflow.documents.flow import Flow
from lupiet_mlflow.documents.layout import Layout
from lupiet_mlflow.documents.spool import Spool
from lupiet_mlflow.errors import DataError, ModelError
from lupiet_mlflow.files.tables import Table
from lupiet_mlflow.inference.moments import every_moment, present_moment, up_to_until
from lupiet_mlflow.inference.request import AS_OF, Request, read_request, with_given_columns
from lupiet_mlflow.settings import Settings

FORMAT = 4
SPEC_FILE = "predictor.json"
CHECKSUMS_FILE = "checksums.json"


class Spec(Settings):
    format: int = FORMAT
    kind: str
    layout: Layout
    window: WindowSetting = WholeTimeline()
    retrospective: bool = False
    end_time: str = ""
    """A column that a request may have. A trajectory stops there, and a case that ends in its window has no answer."""

    @property
    def libraries(self) -> list[str]:
        """What serving it needs, beyond what every model does."""
        return []


def read_spec(folder: Path) -> dict[str, Any]:
    """A saved model's spec, in today's terms. `format` stays as it was saved."""
    if (checksums := folder / CHECKSUMS_FILE).exists() and not matches(folder, checksums):
        raise ModelError("The model's files have been damaged since it was saved. Restore them, or train it again.")
    saved = json.loads((folder / SPEC_FILE).read_bytes())
    if saved["format"] > FORMAT:
        raise ModelError(
            f"The model has format {saved['format']}, and this lupiet-mlflow reads up to {FORMAT}. "
            "Upgrade it, or load the model in a process that has not imported it."
        )
    if saved["format"] == 1:
        # Its `dates` were guessed from the first rows, so today's rule for midnights replaces them.
        saved["layout"]["times"]["dates"] = {}
        whole_charts = saved["kind"] in ("encoder", "phenotype")
        saved["layout"] |= {"assumed_delay": "0s", "ignores_available_time": True, "whole_charts": whole_charts}
    return dict(saved)


@dataclass(frozen=True)
class Scored:
    """A batch of a request's cases."""

    listed: pl.DataFrame
    """Rows of `Request.cases`, each with its number of `documents` in the window. A trajectory has several."""
    documents: pl.DataFrame
    """Those documents."""
    cases: Cases
    """The listed rows that a model can be asked about. Their texts are those of `documents`."""
    answers: pl.DataFrame
    """One for each listed row."""


class Predictor(ABC):
    def __init__(self, folder: Path, spec: Any) -> None:
        self.folder = folder
        self.spec: Spec = spec

    @abstractmethod
    def answers(self, cases: Cases, **options: Any) -> pl.DataFrame:
        """One row for each case. With no cases, it still has every column."""

    @abstractmethod
    def knows(self, texts: pl.Series) -> np.ndarray:
        """Whether each text has a word that the model has learnt."""

    def can_answer(self, cases: Cases) -> np.ndarray:
        """A case with no known word would get the same ordinary risk, whatever it says."""
        (firsts, ends), known = cases.bounds, np.zeros(len(cases.texts), bool)

        def has_known() -> np.ndarray:
            before = np.r_[0, known.cumsum()]
            return np.asarray(before[ends] > before[firsts])

        # A case's first few words nearly always settle it.
        if len(openings := np.unique(firsts)):
            known[openings] = self.knows(cases.texts.gather(openings).str.extract(r"^\s*(\S+\s*){0,12}", 0))
        if (unsettled := cases.is_read(~has_known())).any():
            known[unsettled] |= self.knows(cases.texts.filter(unsettled))
        return has_known()

    def predict(
        self, table: Table, as_of: str | None = None, listing: Table | None = None, **options: Any
    ) -> Iterator[pl.DataFrame]:
        """One row for each case, or for each of its moments, in the order of the table, a batch of cases at a time."""
        layout, has_moments = self.spec.layout, isinstance(self.spec.window, Moments)
        if options.get("trajectory") and not has_moments:
            raise DataError(
                f"A trajectory needs a model of many moments, and this one has window {self.spec.window}. "
                "Train one with a window such as {every: 6h, until: 72h}."
            )
        if self.spec.end_time and (options.get("trajectory") or not has_moments):
            layout = with_given_columns(layout, {"end_time": self.spec.end_time}, table, listing)
        return (batch.answers for batch in self.score(table, layout, as_of, listing, **options))

    def score(
        self, table: Table, layout: Layout, as_of: str | None, listing: Table | None, **options: Any
    ) -> Iterator[Scored]:
        """The same, with what was read. `layout` is the model's, with any further columns of the cases."""
        with tempfile.SpooledTemporaryFile(2**26) as file:
            spool = Spool(file)
            request = read_request(table, layout, spool, as_of, listing)
            timed, window = request.cases[AS_OF].is_not_null().any(), self.spec.window
            for batch, documents in self._windowed(request, options.get("trajectory", False)):
                if isinstance(window, Moments):
                    batch = (every_moment if options.get("trajectory") else present_moment)(batch, documents, window)
                refusal = pl.when(~pl.col("listed")).then(pl.lit("not in the table of cases"))
                no_text = pl.when(pl.col("documents") == 0).then(
                    pl.format("no text in window {}", pl.coalesce(pl.col("^moment$"), pl.lit(str(window))))
                )
                ended = pl.when(self._has_ended(batch, documents)).then(pl.lit(f"ended before {window} closed"))
                batch = batch.with_columns(reason=pl.coalesce(refusal, pl.col("^reason$"), no_text, ended))
                is_read = batch["reason"].is_null().to_numpy()
                cases, answered = Cases(batch.filter(is_read), pl.Series(spool.texts(documents))), is_read.copy()
                answered[is_read] = self.can_answer(cases)
                answers = self.answers(cases.where(answered[is_read]), **options)
                places = pl.select(pl.when(pl.Series(answered)).then(answered.cumsum() - 1)).to_series()
                unknown = pl.when(~pl.Series(answered)).then(pl.lit("no word that the model knows"))
                notes: dict[str, pl.Expr] = {"reason": pl.coalesce("reason", unknown)}
                notes |= {"window_open": self._window_is_open()} if timed and not isinstance(window, Moments) else {}
                parts = (
                    batch.select("^(case_id|moment)$"),
                    answers.select(pl.all().gather(places)),
                    batch.select(**notes),
                )
                yield Scored(batch, documents, cases, pl.DataFrame([column for part in parts for column in part]))

    @property
    def answer_types(self) -> dict[str, pl.DataType]:
        """Of the columns that every answer has."""
        nobody = Cases(pl.DataFrame(schema={"documents": pl.UInt32}), pl.Series(dtype=pl.String))
        moment = {"moment": pl.String()} if isinstance(self.spec.window, Moments) else {}
        return {"case_id": pl.String(), **moment, **self.answers(nobody).schema, "reason": pl.String()}

    def cases_of(self, data: PreparedData, wanted: pl.Series) -> Iterator[Cases]:
        """The `wanted` cases of prepared data, which has one flag for each, inside our window."""
        return data.batches(self.spec.window, wanted)

    def _windowed(self, request: Request, trajectory: bool) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        window = self.spec.window
        # A share needs the finished timeline, so such a model reads all that it is given.
        holds = pl.lit(True) if window.retrospective else window.holds()
        inside = request.documents.filter(
            up_to_until(window) if isinstance(window, Moments) and not trajectory else holds
        )
        sizes = inside.group_by("case_id").agg(pl.sum("size"), documents=pl.len())
        latest = request.documents.group_by("case_id").agg(readable=pl.count("position"))
        cases = request.cases.join(
            sizes.join(latest, on="case_id", how="right"), on="case_id", how="left", maintain_order="left"
        )
        for batch in batches_of_cases(cases.with_columns(pl.col("size", "documents").fill_null(0))):
            batch = batch.with_columns(first_text=pl.col("documents").cum_sum() - pl.col("documents"))
            yield batch, batch.select("case_id").join(inside, on="case_id", maintain_order="left_right")

    def _has_ended(self, cases: pl.DataFrame, documents: pl.DataFrame) -> pl.Expr:
        """Before its window closed, so that training would have left it out. An end after `as_of` is not known yet."""
        if "end_time" not in cases.columns or isinstance(self.spec.window, Moments) or self.spec.retrospective:
            return pl.lit(False)
        is_known = pl.col(AS_OF).is_null() | (pl.col("end_time") <= pl.col(AS_OF))
        known = cases.select("case_id", "start", pl.when(is_known).then("end_time"))
        return ~pl.col("case_id").is_in(at_risk.members(known, documents, self.spec.window, Flow()).implode())

    def _window_is_open(self) -> pl.Expr:
        window = self.spec.window
        if isinstance(window, TimeWindow):
            # The last moment inside a window is a microsecond before it closes.
            last = pl.col("start") + window.length - pl.duration(microseconds=1)
            return (pl.col(AS_OF) < last).fill_null(True)
        return pl.col("documents") < (window.count if isinstance(window, CountWindow) else float("inf"))
