from dataclasses import replace

import numpy as np
import pytest

from lupiet_mlflow.methods.linear import LINEAR
from lupiet_mlflow.models.hybrid import Hybrid
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.result import Result
from tests.jobs import job, task


@pytest.mark.parametrize("classes", [2, 3])
def test_a_trained_hybrid_is_the_mean_of_the_linear_model_alone_and_its_cnn(classes):
    hybrid = job("late", task=task(classes=classes), model=Hybrid(embedding_dim=8, filters=16), seed=3)
    linear, rows = replace(hybrid, seed=0, **LINEAR), hybrid.task.rows["test"]

    list(Executor().follow(hybrid))

    cnn = Result(hybrid).network().cnn.score(hybrid.sequences(rows))
    np.testing.assert_allclose(Result(hybrid).logits(rows), (cnn + Result(linear).logits(rows)) / 2, atol=1e-6)
    assert cnn.std(axis=0).min() > 0
