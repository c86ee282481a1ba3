from dataclasses import replace

import numpy as np
import pytest

from lupiet_mlflow.cohort.windows import parse_window
from lupiet_mlflow.methods import METHODS
from lupiet_mlflow.methods.arm import Plan
from lupiet_mlflow.methods.plus_settings import PlusSettings
from lupiet_mlflow.training.objectives import Distillation
from tests.jobs import job, task


def arms_of(given=None, **plus):
    plan = Plan(
        task=given or task(),
        model=job().model,
        training=job().training,
        distillation=Distillation(),
        plus=PlusSettings(**plus),
        window=parse_window("6h"),
        privileged=(parse_window("24h"),),
    )
    return METHODS["lupiet_plus"](plan)


@pytest.mark.parametrize("teachers", [["linear"], ["linear", "hybrid", "model"]])
def test_the_control_has_all_that_the_student_has_but_later_text(teachers):
    inputs = dict.fromkeys(["bag", "words", "features", "vectors", "codes", "probabilities"])
    arm, control = arms_of(replace(task(), inputs=inputs), teachers=teachers, encoder="any")

    def described(job):
        taught = {(teacher.model, teacher.beside, teacher.folds) for teacher in job.teachers}
        return job.objective, job.model, job.window, job.beside, job.folds, job.task.key, taught

    assert arm.control == control.name
    assert described(arm.job) == described(control.job)
    assert arm.job.beside == ("features", "vectors")
    assert {(t.window, t.after) for t in arm.job.teachers} == {("6h", None), ("12h", "6h"), ("24h", "6h")}
    assert {(t.window, t.after) for t in control.job.teachers} == {("6h", None)}
    assert {name for t in control.job.teachers for name in t.readers} >= {"codes", "probabilities"}
    assert (arm.job.also_windows, control.job.also_windows) == (("12h",), ("6h",))


def test_with_few_events_a_student_has_all_the_labels_and_with_many_it_leaves_validation_alone():
    few, many = task(), task(600)
    many = replace(many, rows=dict(many.rows) | {"validation": np.r_[:33, 400:600], "train": np.r_[48:400]})
    (on_few, _), (on_many, _) = arms_of(few), arms_of(many)

    assert (on_few.job.folds, on_few.job.rows.tolist()) == (5, [*range(33), *range(48, 131)])
    assert on_many.job.folds == 0
    assert all(own.rows.tolist() == list(range(48, 400)) for own in on_many.job.lineage)


def test_a_students_penalty_is_tuned_only_on_fifty_events_or_more():
    assert [arms_of(task(cases))[0].job.model.c for cases in (100, 131)] == [(1,), (0.3, 1, 3)]


def test_unlabelled_cases_can_be_kept_from_the_student_and_from_its_teachers():
    whole = task()
    given = replace(whole, rows=dict(whole.rows) | {"train": np.r_[48:100], "unlabelled": np.r_[100:131]})
    last = [max(own.text_rows.max() for own in arms_of(given, unlabelled=u)[0].job.lineage) for u in (True, False)]
    assert last == [130, 99]


def test_the_hybrid_shares_its_linear_half_with_the_linear_student_and_among_seeds():
    hybrid, _, linear, _ = arms_of(students=["hybrid", "linear"])
    assert (hybrid.name, linear.name) == ("lupiet_plus", "lupiet_plus-linear")
    assert {job.first_part.key for job in hybrid.jobs(3)} == {job.key for job in linear.jobs(3)}
    assert len({job.key for job in hybrid.jobs(3)}) == 3


def test_defaults_follow_the_data_unless_the_config_says_otherwise():
    assert [PlusSettings().suited_to(cases, 0, 2).alpha for cases in (10, 40, 20_000)] == [0.4, 0.64, 0.8]
    assert [PlusSettings().suited_to(200, archive, 2).read_ahead for archive in (5000, 25_000)] == [True, False]
    stated = PlusSettings(alpha=0.95, read_ahead=True).suited_to(10, 25_000, 2)
    assert (stated.alpha, stated.read_ahead) == (0.95, True)


@pytest.mark.parametrize(
    ("early", "privileged", "stages", "windows", "ahead"),
    [
        ("24h", ["3d", "7d"], [2, 4], ["48h", "3d", "4d", "7d"], True),
        ("24h", ["7d"], [], ["7d"], False),
        ("3/10", ["3/5", "all"], [2, 4], ["3/5", "all"], True),
    ],
)
def test_teachers_read_each_length_once_and_students_only_a_little_ahead(early, privileged, stages, windows, ahead):
    settings, given = (
        PlusSettings(stages=stages, read_ahead=ahead),
        (parse_window(early), list(map(parse_window, privileged))),
    )
    assert (list(map(str, settings.windows(*given))), settings.reads_ahead(*given)) == (windows, ahead)
