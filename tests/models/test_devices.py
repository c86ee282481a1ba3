"""PyTorch's `meta` device holds no values, so a step that would make the host wait for a GPU fails on it."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch

from lupiet_mlflow.models.cnn import CNN
from lupiet_mlflow.models.dan import DAN
from lupiet_mlflow.models.document_lstm import DocumentLSTM
from lupiet_mlflow.models.hybrid import Hybrid
from lupiet_mlflow.models.multirescnn import MultiResCNN
from lupiet_mlflow.models.network import Batch
from tests.networks import WORDS, random_cases, sequences_of


@pytest.mark.parametrize(
    "model", [MultiResCNN(), CNN(), DAN(), Hybrid(), DocumentLSTM(encoder="any")], ids=lambda model: model.type
)
def test_a_step_reads_nothing_back_from_the_device(model, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # It does not know this device.
    cases = sequences_of(random_cases([1, 30, 3000]))
    if "documents" in model.readers:
        cases = replace(cases, table=np.eye(WORDS, dtype=np.float32), limit=4)
    network = model.build(WORDS, 2).to("meta")

    network(Batch.of(cases, "meta")).sum().backward()

    assert {parameter.grad.device.type for parameter in network.parameters()} == {"meta"}
