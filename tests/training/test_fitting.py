from dataclasses import replace

import numpy as np
import pytest
from accelerate import Accelerator
from accelerate.state import AcceleratorState

from lupiet_mlflow.errors import TrainingError
from lupiet_mlflow.methods.linear import LINEAR
from lupiet_mlflow.models.network import Network
from lupiet_mlflow.training import fitting, loop
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.objectives import Distillation
from lupiet_mlflow.training.result import Result
from lupiet_mlflow.training.starting import examples_of, new_network
from tests.jobs import job, task


def trained(job, until=None):
    list(Executor().follow(job, until))
    return Result(job)


def test_the_same_seed_gives_the_same_weights_and_another_does_not(tmp_path, monkeypatch):
    first, other = trained(job()).digest, trained(job(seed=1)).digest
    monkeypatch.setenv("LUPIET_CACHE", str(tmp_path / "elsewhere"))
    assert trained(job()).digest == first != other


def test_training_stops_early_and_keeps_the_best_epoch():
    result = trained(one := job(training={"epochs": 50, "patience": 3}))
    scores = [epoch.validation["auroc"] for epoch in result.history()]

    assert len(scores) == np.argmax(scores) + 1 + 3
    assert one.task.validate(rows := one.task.rows["validation"], result.logits(rows))["auroc"] == max(scores)


def test_an_interrupted_training_goes_on_from_its_last_epoch_to_the_same_weights(tmp_path, monkeypatch):
    whole = trained(job()).digest
    monkeypatch.setenv("LUPIET_CACHE", str(tmp_path / "elsewhere"))
    monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)
    begun = []

    def interrupt(epoch, share):
        if epoch == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(Executor().follow(job(), on_progress=interrupt))
    epochs = list(Executor().follow(job(), on_progress=lambda epoch, _: begun.append(epoch)))

    assert (min(begun), [epoch.number for epoch in epochs]) == (4, [1, 2, 3, 4, 5, 6])
    assert Result(job()).digest == whole


def test_a_kill_between_the_last_epoch_and_its_weights_is_no_finish():
    trained(job()).weights.unlink()
    assert trained(job(), until=6).finished


def test_a_teacher_is_trained_and_scored_once_for_all_its_students(monkeypatch):
    scored, score = [], Network.score
    monkeypatch.setattr(Network, "score", lambda self, cases: scored.append(len(cases)) or score(self, cases))
    executor = Executor()

    for tau in (1, 2, 3):
        list(executor.follow(job(objective=Distillation(tau=tau), teachers=(job("late"),))))

    assert len(executor.trained) == 4
    assert scored.count(len(task().rows["train"])) == 1


def test_a_key_changes_with_all_that_determines_a_result(monkeypatch):
    student = job(objective=Distillation(), teachers=(job("late"),))
    others = [
        student.with_seed(1),
        student.with_fraction(0.5),
        replace(student, teachers=(job("middle"),)),
        replace(student, objective=Distillation(alpha=0.1)),
        replace(student, training=student.training.updated(patience=1)),
        replace(student, model=student.model.updated(filters=7)),
        replace(student, window="middle"),
        replace(student, left_out=(0, 2)),
        replace(student, folds=2),
        replace(student, after="early"),
        *(
            replace(student, task=replace(student.task, **change))
            for change in (
                {"data": "other"},
                {"labels": 1 - student.task.labels},
                {"people": student.task.people // 2},
                {"rows": task(130).rows},
                {"metric": "aupr"},
                {"min_people": 4},
                {"inputs": {"words": replace(student.inputs, key="other")}},
            )
        ),
        replace(student, also_windows=("late",)),
        replace(student, start_from=job()),
    ]
    keys = {student.key, replace(student).key, *(other.key for other in others)}
    monkeypatch.setattr("lupiet_mlflow.training.job.code_key", lambda *_: "edited")
    assert len(keys | {replace(student).key}) == len(others) + 2


def test_transfer_starts_from_its_teachers_weights():
    teacher = trained(job("late"))
    student = job(start_from=teacher.job)
    started = new_network(student, examples_of(student)[0]).state_dict()
    assert all(value.equal(started[name]) for name, value in teacher.network().state_dict().items())


def test_mixed_training_has_every_window_of_each_case_under_its_label():
    mixed = job(also_windows=("middle", "late"))
    sequences, examples = examples_of(mixed)
    assert sequences.lengths[len(mixed.rows) :].tolist() == [9] * len(mixed.rows) + [12] * len(mixed.rows)
    assert examples.targets[0].tolist() == 3 * mixed.task.labels[mixed.rows].tolist()


def test_shares_of_the_training_set_are_nested_and_stratified():
    large = task(648, classes=3)
    tenth, half = large.share(0.1), large.share(0.5)
    assert set(tenth) < set(half) < set(large.rows["train"])
    assert np.bincount(large.labels[tenth]).tolist() == [20, 20, 20]


def test_a_diverging_loss_and_a_failed_allocation_are_named(monkeypatch):
    with pytest.raises(TrainingError, match=r"diverged in epoch 1.*training.learning_rate"):
        trained(job(training={"learning_rate": 1e30}))

    import torch

    monkeypatch.setattr(loop.Loop, "epoch", lambda *_: torch.empty(2**50))
    with pytest.raises(TrainingError, match="ran out of memory"):
        trained(job())


def test_a_linear_model_goes_past_penalties_that_all_predict_the_commonest_class():
    even = task(cases=200, classes=4)
    rare = np.setdiff1d(even.rows["train"], np.flatnonzero(even.labels)[60:])
    uneven = replace(even, rows=dict(even.rows) | {"train": rare}, metric="macro_f1")

    history = Executor().follow(replace(job("late", task=uneven), **LINEAR))

    scores = [epoch.validation["macro_f1"] for epoch in history]
    assert scores[0] == scores[1] == scores[2] < max(scores)


def test_a_precision_that_accelerate_was_given_elsewhere_changes_nothing(tmp_path, monkeypatch):
    losses = [epoch.loss for epoch in Executor().follow(job())]
    monkeypatch.setenv("LUPIET_CACHE", str(tmp_path / "elsewhere"))
    try:
        Accelerator(mixed_precision="bf16")
        assert [epoch.loss for epoch in Executor().follow(job())] == losses
    finally:
        AcceleratorState._reset_state()


def test_bfloat16_takes_other_steps_to_nearly_the_same_losses():
    full, reduced = (
        [e.loss for e in trained(job("late", training={"precision": p})).history()] for p in ("float32", "bfloat16")
    )
    assert reduced[0] != full[0]
    np.testing.assert_allclose(reduced[:3], full[:3], atol=0.05)
