"""What gives a phenotype classifier its features: a registered encoder, or a transformer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from lupiet_mlflow.cohort.cases import Cases
from lupiet_mlflow.inference.encoder import Encoder
from lupiet_mlflow.inference.predictor import SPEC_FILE
from lupiet_mlflow.models.encoder import Layer
from lupiet_mlflow.text.document_reader import DocumentReader
from lupiet_mlflow.text.transformer import Transformer


@dataclass(frozen=True)
class ChartTransformer(Transformer):
    """Its one layer is the mean of a chart's document vectors."""

    layer_names: ClassVar[tuple[Layer, ...]] = ("pool",)
    unit: ClassVar[str] = "words"
    needs_concepts: ClassVar[bool] = False

    def layers(self, cases: Cases, layers: Sequence[Layer]) -> list[np.ndarray]:
        return [DocumentReader(self).encode(cases).means()]


ChartEncoder = Encoder | ChartTransformer


def load_chart_encoder(folder: Path) -> ChartEncoder:
    return Encoder.load(folder) if (folder / SPEC_FILE).exists() else ChartTransformer(str(folder))
