import shutil

import pytest
import torch
from accelerate import PartialState

from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.resources import Resources
from lupiet_mlflow.training.result import Result
from tests.jobs import job


def test_on_a_mac_networks_train_and_score_on_the_cpu_and_the_user_is_told(monkeypatch, capsys):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setitem(PartialState().__dict__, "device", torch.device("mps"))

    assert {epoch.device for epoch in Executor().follow(job())} == {"cpu"}
    assert next(Result(job()).network().parameters()).is_cpu
    Resources().executor(small=True, several=False)
    assert "Apple GPU is not used" in capsys.readouterr().err


@pytest.mark.parametrize("tools", ["/usr/bin/nvidia-smi", None])
def test_a_gpu_that_pytorch_cannot_reach_is_mentioned(monkeypatch, capsys, tools):
    monkeypatch.setattr(shutil, "which", lambda _: tools)
    Resources().executor(small=True, several=False)
    assert ("PyTorch finds no GPU" in capsys.readouterr().err) == bool(tools)
