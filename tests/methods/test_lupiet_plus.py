from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from lupiet_mlflow.cohort.windows import parse_window
from lupiet_mlflow.methods import METHODS
from lupiet_mlflow.methods.arm import Plan
from lupiet_mlflow.methods.linear import LINEAR
from lupiet_mlflow.methods.plus_settings import PlusSettings
from lupiet_mlflow.training.cross_fitting import CrossFitted, with_class_shares
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.objectives import Distillation
from lupiet_mlflow.training.starting import examples_of
from tests.jobs import job, task


def soft_labels(task, **objective):
    teachers = tuple(replace(job("late", task=task, left_out=(fold, 3)), **LINEAR) for fold in range(3))
    for teacher in teachers:
        list(Executor().follow(teacher))
    student = job(task=task, objective=CrossFitted(**objective), teachers=teachers)
    examples = examples_of(student)[1]
    return examples.rows, examples.targets[0]


def test_folds_keep_patients_together_and_hold_each_case_out_once():
    whole = job()
    held_out = [np.setdiff1d(whole.rows, job(left_out=(fold, 4)).rows) for fold in range(4)]
    assert sorted(np.concatenate(held_out)) == whole.rows.tolist()
    assert sum(len(set(whole.task.people[rows])) for rows in held_out) == len(set(whole.task.people[whole.rows]))


def test_a_patients_own_labels_never_reach_their_soft_labels():
    original = task()
    own = original.people == original.people[60]
    flipped = replace(original, labels=np.where(own, 1 - original.labels, original.labels))

    (rows, before), (_, after) = (soft_labels(t, alpha=1, tau=1) for t in (original, flipped))

    np.testing.assert_allclose(after[own[rows]], before[own[rows]], atol=1e-6)
    assert not np.allclose(after, before, atol=1e-3)


def test_unlabelled_cases_take_the_teachers_word_and_labelled_ones_a_mix():
    whole = task(classes=3)
    rows = dict(whole.rows) | {"train": whole.rows["train"][:60], "unlabelled": whole.rows["train"][60:]}
    partly = replace(whole, rows=rows, labels=np.where(np.arange(131) < 108, whole.labels, -1))

    (chosen, pure), (_, mixed) = (soft_labels(partly, alpha=alpha, tau=1) for alpha in (1, 0.6))

    assert np.mean(pure.argmax(axis=1)[60:] == whole.labels[chosen[60:]]) > 0.8
    np.testing.assert_allclose(mixed[:60], 0.6 * pure[:60] + 0.4 * np.eye(3)[whole.labels[chosen[:60]]], atol=1e-6)
    np.testing.assert_allclose(mixed[60:], pure[60:])
    assert len(soft_labels(partly, unlabelled=False)[0]) == 60


def plan_of(plus):
    return Plan(
        task=task(),
        model=job().model,
        training=job().training,
        distillation=Distillation(),
        plus=plus,
        window=parse_window("6h"),
        privileged=(parse_window("24h"),),
    )


@pytest.mark.parametrize("teachers", [["linear"], ["linear", "hybrid", "model"]])
def test_the_control_differs_only_in_reading_no_later_text(teachers):
    arm, control, *_ = METHODS["lupiet_plus"](plan_of(PlusSettings(teachers=teachers)))

    assert arm.control == control.name
    assert (arm.job.objective, arm.job.model, arm.job.window) == (control.job.objective, control.job.model, "6h")
    assert [{t.window for t in a.job.teachers} for a in (arm, control)] == [{"12h", "24h"}, {"6h"}]
    assert (arm.job.also_windows, control.job.also_windows) == (("12h",), ("6h",))
    assert len({(t.model, t.left_out) for t in control.job.teachers}) == 5 * len(teachers)


def test_the_hybrid_shares_its_linear_half_with_the_linear_student_and_among_seeds():
    hybrid, _, linear, _ = METHODS["lupiet_plus"](plan_of(PlusSettings()))
    assert {job.first_part.key for job in hybrid.jobs(3)} == {job.key for job in linear.jobs(3)}
    assert len({job.key for job in hybrid.jobs(3)}) == 3


def test_teachers_weigh_less_when_classes_have_few_cases_unless_the_config_says_otherwise():
    assert [PlusSettings().suited_to(cases).alpha for cases in (5, 20, 10_000)] == [0.47, 0.76, 0.95]
    assert PlusSettings(alpha=0.95).suited_to(5).alpha == 0.95


@pytest.mark.parametrize(
    ("early", "privileged", "stages", "windows", "ahead"),
    [
        ("24h", ["3d", "7d"], [2, 4], ["48h", "3d", "4d", "7d"], True),
        ("24h", ["7d"], [], ["7d"], False),
        ("3/10", ["3/5", "all"], [2, 4], ["3/5", "all"], True),
    ],
)
def test_teachers_read_each_length_once_and_students_only_a_little_ahead(early, privileged, stages, windows, ahead):
    settings, given = PlusSettings(stages=stages), (parse_window(early), list(map(parse_window, privileged)))
    assert (list(map(str, settings.windows(*given))), settings.reads_ahead(*given)) == (windows, ahead)


def test_evening_the_classes_sets_their_totals_and_keeps_every_odds_ratio():
    given = softmax(np.random.default_rng(0).normal([3, 0, -2], size=(90, 3)), axis=1)

    evened = with_class_shares(given, np.array([4, 3, 2]))

    np.testing.assert_allclose(evened.sum(axis=0), [40, 30, 20], rtol=1e-4)
    np.testing.assert_allclose(evened.sum(axis=1), 1)
    change = np.log(evened / given)
    assert np.ptp(change - change[:, :1], axis=0).max() < 1e-9


@pytest.mark.parametrize(("metric", "evened"), [("macro_f1", True), ("auroc", False)])
def test_classes_are_evened_only_for_macro_f1(metric, evened):
    whole = task(classes=3)
    uneven = replace(whole, labels=np.where(np.arange(131) % 4, 0, whole.labels), metric=metric)
    roots = np.bincount(uneven.labels[uneven.rows["train"]]) ** 0.25
    shares = soft_labels(uneven, alpha=1)[1].mean(axis=0)
    assert np.allclose(shares, roots / roots.sum(), atol=1e-3) == evened
