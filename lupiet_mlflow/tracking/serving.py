"""A predictor as an MLflow pyfunc."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from mlflow.pyfunc.model import PythonModel

from lupiet_mlflow.cohort.windows import Moments
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.frames import Frame
from lupiet_mlflow.files.headers import find_column
from lupiet_mlflow.files.to_arrow import from_pandas
from lupiet_mlflow.inference.loading import load_predictor
from lupiet_mlflow.inference.predictor import Spec
from lupiet_mlflow.inference.request import AS_OF, needed_columns
from lupiet_mlflow.tracking.private_api import BadRequest, receive_csv_as_text, receive_requests_whole


class ServedModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.predictor = load_predictor(Path(context.artifacts["predictor"]))
        receive_requests_whole(ServedModel)
        receive_csv_as_text(list(needed_columns(self.predictor.spec.layout)))

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        return self.answer(model_input, params)

    def answer(self, request: Any, params: dict[str, Any] | None) -> pd.DataFrame:
        try:
            given = _as_frame(request)
            if given.columns.has_duplicates:
                raise DataError("The request has two columns of one name. Rename one.")
            table = Frame("The request", {"train": from_pandas(given)}).table()
            answers = pl.concat(self.predictor.predict(table, **self._options(params or {})))
        except DataError as error:
            raise BadRequest(str(error)) from None
        nullable = {"int64": pd.Int64Dtype(), "double": pd.Float64Dtype()}
        frame = answers.to_pandas(types_mapper=lambda kind: nullable.get(str(kind)))
        for name in answers.select(pl.col(pl.String)).columns:
            frame[name] = pd.Series(answers[name].to_list(), dtype=object)
        column = table.spelling(self.predictor.spec.layout.columns["case_id"])
        ids = given[column] if column in given.columns else given.index.get_level_values(column)
        if ids.dtype.kind in "iuf":  # So that the answers join to the caller's own table.
            frame["case_id"] = pd.to_numeric(frame["case_id"]).astype(ids.dtype)
        return frame

    def _options(self, params: dict[str, Any]) -> dict[str, Any]:
        """A misspelt `as_of` would let later notes in, so an unknown param is refused."""
        options, known = {}, param_names(self.predictor.spec)
        for name, value in params.items():
            if not (option := find_column(str(name), known)):
                raise DataError(f"This model takes only the params {', '.join(known)}.")
            if value not in (None, ""):
                options[option] = str(value)
        if (wanted := options.pop("trajectory", "false").lower()) not in ("true", "false"):
            raise DataError("The param trajectory must be true or false.")
        return {**options, "trajectory": wanted == "true"}


def param_names(spec: Spec) -> list[str]:
    if isinstance(spec.window, Moments):
        return [AS_OF, "trajectory"]
    return [AS_OF, "layer"] if spec.kind == "encoder" else [AS_OF]


def _as_frame(request: Any) -> pd.DataFrame:
    """From a table, a list of rows, a dict of columns, or one row."""
    if isinstance(request, pl.DataFrame):
        return request.to_pandas()
    one_row = isinstance(request, dict) and not any(np.ndim(value) for value in request.values())
    try:
        return pd.DataFrame([request] if one_row else request)
    except ValueError, TypeError:
        raise DataError("The request must be a table, with one row for each document.") from None
