"""A predictor as an MLflow pyfunc. MLflow copies this file into each model, and runs it to load one."""

from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.protos.databricks_pb2 import BAD_REQUEST
from mlflow.pyfunc.model import PythonModel

from lupiet_mlflow.data.tables import frame_table
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.inference.loading import load_predictor


class BadRequest(MlflowException, DataError):
    """The scoring server puts the whole request in front of `message`, so ours cannot be changed."""

    def __init__(self, message: str) -> None:
        self._message = message
        super().__init__(message, error_code=BAD_REQUEST)

    @property
    def message(self) -> str:
        return self._message

    @message.setter
    def message(self, _: str) -> None:
        pass


class ServedModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.predictor = load_predictor(Path(context.artifacts["predictor"]))

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        given = pd.DataFrame(model_input)
        # As text, any mix of Python objects reaches the code that reads files.
        cells = {str(name): _as_text(given[name]) for name in given.columns}
        try:
            table = frame_table("The request", pl.DataFrame(cells))
            answers = pl.concat(self.predictor.predict(table, **(params or {})))
        except DataError as error:
            raise BadRequest(str(error)) from None
        nullable = {"int64": pd.Int64Dtype(), "double": pd.Float64Dtype()}
        frame = answers.to_pandas(types_mapper=lambda kind: nullable.get(str(kind)))
        for name in answers.select(pl.col(pl.String)).columns:
            frame[name] = pd.Series(answers[name].to_list(), dtype=object)
        return frame


def _as_text(column: pd.Series) -> pl.Series:
    if column.dtype.kind in "iuf":
        return pl.Series(pl.from_pandas(column))
    return pl.Series([None if pd.isna(cell) is True else str(cell) for cell in column], dtype=pl.String)


set_model(ServedModel())
