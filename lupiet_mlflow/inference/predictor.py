"""A saved model: it windows and encodes raw rows, and averages its members' calibrated answers."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
import polars as pl
import torch
from safetensors.torch import load_file

from lupiet_mlflow.data.labels import YES_OR_NO
from lupiet_mlflow.data.layout import Layout
from lupiet_mlflow.data.prepared import batches_of_cases
from lupiet_mlflow.data.spool import Spool
from lupiet_mlflow.data.tables import Table
from lupiet_mlflow.data.windows import CountWindow, TimeWindow, WindowSetting
from lupiet_mlflow.errors import ModelError
from lupiet_mlflow.evaluation.calibration import Calibration
from lupiet_mlflow.evaluation.metrics import decide
from lupiet_mlflow.evaluation.predictions import probability_columns
from lupiet_mlflow.inference.readers import Reader, load_reader
from lupiet_mlflow.inference.request import AS_OF, Request, read_request
from lupiet_mlflow.models import AnyArchitecture
from lupiet_mlflow.models.network import Network
from lupiet_mlflow.settings import Settings

FORMAT = 1
SPEC_FILE = "predictor.json"


class PredictorSpec(Settings):
    format: int = FORMAT
    kind: Literal["early", "teacher"]
    layout: Layout
    window: WindowSetting
    retrospective: bool
    classes: tuple[str, ...]
    model: AnyArchitecture
    inputs: int
    reader_key: str
    calibrations: tuple[Calibration, ...]
    """One for each member."""
    threshold: float


def save_predictor(folder: Path, spec: PredictorSpec, weights: Sequence[Path]) -> None:
    (folder / SPEC_FILE).write_text(spec.model_dump_json(indent=2), encoding="utf-8")
    for number, path in enumerate(weights):
        shutil.copyfile(path, folder / f"member-{number}.safetensors")


@dataclass(frozen=True)
class Predictor:
    folder: Path
    spec: PredictorSpec
    reader: Reader

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = json.loads((folder / SPEC_FILE).read_bytes())
        if saved["format"] > FORMAT:
            raise ModelError(
                f"The model has format {saved['format']}, and this lupiet-mlflow reads up to "
                f"{FORMAT}. Upgrade it, or load the model in a process that has not imported it."
            )
        spec = PredictorSpec.model_validate(saved)
        return cls(folder, spec, load_reader(folder, spec.model, spec.reader_key))

    @cached_property
    def members(self) -> list[Network]:
        device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        networks = []
        for number in range(len(self.spec.calibrations)):
            network = self.spec.model.build(self.spec.inputs, len(self.spec.classes))
            network.load_state_dict(load_file(self.folder / f"member-{number}.safetensors"))
            networks.append(network.to(device))
        return networks

    def probabilities(self, texts: pl.Series, counts: np.ndarray) -> np.ndarray:
        """[cases, classes], for cases that each have `counts` of the texts inside their window."""
        sequences = self.reader.encode(texts, counts, self.spec.model.limit)
        members = zip(self.members, self.spec.calibrations, strict=True)
        return np.asarray(
            np.mean([c.probabilities(m.score(sequences)) for m, c in members], axis=0)
        )

    def predict(self, table: Table, as_of: str | None = None) -> Iterator[pl.DataFrame]:
        """One row for each case, in the order of the table, a batch of cases at a time."""
        with tempfile.SpooledTemporaryFile(2**26) as file:
            spool = Spool(file)
            request = read_request(table, self.spec.layout, spool, as_of)
            for cases, documents in self._windowed(request):
                yield self._answers(cases, spool.texts(documents))

    def _windowed(self, request: Request) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        window = self.spec.window
        # A share needs the finished timeline, so such a model reads all that it is given.
        inside = request.documents.filter(pl.lit(True) if window.retrospective else window.holds())
        sizes = inside.group_by("case_id").agg(pl.sum("size"), documents=pl.len())
        cases = request.cases.join(sizes, on="case_id", how="left", maintain_order="left")
        for batch in batches_of_cases(cases.with_columns(pl.col("size", "documents").fill_null(0))):
            yield (
                batch,
                batch.select("case_id").join(inside, on="case_id", maintain_order="left_right"),
            )

    def _answers(self, cases: pl.DataFrame, texts: pl.Series) -> pl.DataFrame:
        spec, counts = self.spec, cases["documents"].to_numpy()
        probabilities = np.zeros((len(cases), len(spec.classes)))
        if counts.any():
            probabilities[counts > 0] = self.probabilities(texts, counts[counts > 0])
        names = pl.Series((0, 1) if spec.classes == YES_OR_NO else spec.classes)
        values = {"prediction": names.gather(decide(probabilities, spec.threshold))}
        values |= {
            n: pl.Series(p) for n, p in probability_columns(probabilities, spec.classes).items()
        }
        has_text = pl.col("documents") > 0
        answers = [pl.when(has_text).then(column).alias(name) for name, column in values.items()]
        answers.append(
            pl.when(~has_text).then(pl.lit(f"no text in window {spec.window}")).alias("reason")
        )
        if cases[AS_OF].is_not_null().any():
            answers.append(self._window_is_open().alias("window_open"))
        return cases.select("case_id", *answers)

    def _window_is_open(self) -> pl.Expr:
        window = self.spec.window
        if isinstance(window, TimeWindow):
            # The last moment inside a window is a microsecond before it closes.
            last = pl.col("start") + window.length - pl.duration(microseconds=1)
            return (pl.col(AS_OF) < last).fill_null(True)
        return (
            pl.col("documents") < window.count if isinstance(window, CountWindow) else pl.lit(True)
        )
