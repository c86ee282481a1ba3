from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from lupiet_mlflow.methods.linear import LINEAR
from lupiet_mlflow.models.hybrid import Hybrid
from lupiet_mlflow.models.linear import Linear
from lupiet_mlflow.training.cross_fitting import STACKING_PENALTY, CrossFitted, stacked, with_class_shares
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.result import Result
from lupiet_mlflow.training.starting import examples_of
from lupiet_mlflow.training.task import Task
from tests.jobs import job, task

ONE_PENALTY = LINEAR | {"model": Linear(c=3, topics=4)}


def trained(job):
    list(Executor().follow(job))
    return Result(job)


def student_of(task, folds=0, model=ONE_PENALTY["model"], **objective):
    teacher = replace(job("late", task=task, folds=3, after="early"), **ONE_PENALTY)
    student = job(task=task, objective=CrossFitted(**objective), teachers=(teacher,), folds=folds)
    return replace(student, model=model, training=student.training.updated(epochs=1))


def soft_labels(task, **objective):
    trained((student := student_of(task, **objective)).teachers[0])
    examples = examples_of(student)[1]
    return examples.rows, examples.targets[0]


def partly_labelled(whole):
    rows = dict(whole.rows) | {"train": whole.rows["train"][:60], "unlabelled": whole.rows["train"][60:]}
    return replace(whole, rows=rows, labels=np.where(np.arange(131) < 108, whole.labels, -1))


@given(seed=st.integers(0, 99), count=st.integers(2, 7), cases_each=st.integers(1, 3))
def test_folds_keep_patients_together_and_share_out_the_patients_with_events(seed, count, cases_each):
    labels = (np.random.default_rng(seed).random(131) < 0.1).astype(int)
    whole = replace(task(), labels=labels, people=np.arange(131) // cases_each)
    folds = whole.folds(np.arange(90), count)

    assert (folds[:90] >= 0).all()
    assert (folds[90:] == -1).all()
    assert len(set(zip(whole.people, folds, strict=True))) == len(set(whole.people))
    with_events = [len(set(whole.people[(folds == fold) & (labels == 1)])) for fold in range(count)]
    assert np.ptp(with_events) <= 1


def test_a_cross_fitted_job_ends_as_the_plain_one_and_answers_for_its_own_cases_from_its_folds():
    plain = replace(job("late"), **LINEAR | {"model": Linear(c=100)})
    noise = replace(plain.task, labels=np.random.default_rng(0).permutation(plain.task.labels))
    alone, crossed = (trained(replace(plain, task=noise, folds=folds)) for folds in (0, 4))
    rows, test = plain.rows, noise.rows["test"]

    np.testing.assert_allclose(crossed.logits(test), alone.logits(test), atol=1e-5)
    assert roc_auc_score(noise.labels[rows], alone.logits(rows)[:, 1]) > 0.99
    held_out = roc_auc_score(noise.labels[rows], softmax(crossed.logits(rows), axis=1)[:, 1])
    assert held_out < 0.7
    assert crossed.history()[0].validation["auroc"] == pytest.approx(held_out)


@pytest.mark.parametrize("model", [Linear(c=1), Hybrid(embedding_dim=4, filters=4, linear=Linear(c=1))])
def test_a_folds_labels_reach_nothing_that_predicts_it_through_any_teacher(model, monkeypatch):
    original, deal = partly_labelled(task()), Task.folds
    monkeypatch.setattr(Task, "folds", lambda _, rows, count: deal(original, rows, count))
    rows = original.rows["train"]
    fold = rows[original.folds(rows, 3)[rows] == 0]
    shuffled = original.labels.copy()
    shuffled[fold] = np.random.default_rng(0).random(len(fold)) < 0.2

    before, after = (
        trained(student_of(own, 3, model)).logits(rows) for own in (original, replace(original, labels=shuffled))
    )

    own = np.isin(rows, fold)
    # The final network's level is added to every fold's answers alike.
    assert np.ptp((after - before)[own], axis=0).max() < 1e-5
    assert np.ptp((after - before)[~own], axis=0).max() > 1e-2


@pytest.mark.parametrize("metric", ["auroc", "macro_f1"])
def test_how_many_cases_of_a_rare_class_a_fold_has_does_not_show_in_its_answers(metric):
    def auroc(seed):
        labels = np.random.default_rng(seed).permutation(np.r_[np.arange(3, 15), np.arange(71) % 3])
        noise = replace(task(), labels=np.r_[np.zeros(48, int), labels], outputs=15, metric=metric)
        return trained(student_of(noise, 5)).history()[0].validation["auroc"]

    assert np.mean(list(map(auroc, range(4)))) == pytest.approx(0.5, abs=0.1)


def test_a_share_of_two_patients_can_still_be_cross_fitted():
    student = student_of(task(), 5).with_fraction(0.01)
    assert np.isfinite(trained(student).logits(student.task.rows["test"])).all()


def test_with_all_labels_shuffled_a_students_out_of_fold_answers_are_at_chance():
    whole = task(400)
    rows = dict(whole.rows) | {"train": whole.rows["train"][:150], "unlabelled": whole.rows["train"][150:]}
    tasks = (replace(whole, rows=rows, labels=np.random.default_rng(n).permutation(whole.labels)) for n in range(6))
    scores = [trained(student_of(own, 3)).history()[0].validation["auroc"] for own in tasks]
    assert np.mean(scores) == pytest.approx(0.5, abs=0.06)


def test_a_cross_fitted_network_that_is_paused_ends_as_one_that_is_not(tmp_path, monkeypatch):
    crossed = job(folds=2)
    whole = trained(crossed).logits(crossed.rows)
    monkeypatch.setenv("LUPIET_CACHE", str(tmp_path / "another"))
    list(Executor().follow(crossed, until=2))
    np.testing.assert_array_equal(trained(crossed).logits(crossed.rows), whole)


def test_a_job_that_has_lost_a_folds_weights_is_not_finished():
    result = trained(replace(job(folds=2), **ONE_PENALTY))
    assert result.finished
    result.weights_of(1).unlink()
    assert not result.finished


def test_a_teacher_of_later_text_reads_nothing_of_the_early_window():
    teacher, rows = job("late", after="middle"), np.arange(5)
    whole = job("late").sequences(rows).values().reshape(5, 12)
    assert teacher.sequences(rows).values().tolist() == whole[:, 9:].ravel().tolist()


def test_the_blend_is_a_penalised_logistic_regression_in_which_no_teacher_counts_against():
    rng = np.random.default_rng(0)
    labels = np.arange(2000) % 2
    scores = np.array([skill * labels + rng.normal(size=2000) for skill in (2, 0.7, -1)])
    logits = np.stack([np.zeros_like(scores), scores], axis=2)

    evidence, bias = stacked(logits, np.eye(2)[labels])

    columns = 2 * (scores[:2].T - scores[:2].mean(axis=1)) / scores[:2].std(axis=1)
    expected = LogisticRegression(alpha=STACKING_PENALTY, tol=1e-8).fit(columns, labels).predict_proba(columns)
    np.testing.assert_allclose(softmax(evidence + bias, axis=1), expected, atol=2e-3)


def test_unlabelled_cases_take_the_teachers_word_and_labelled_ones_a_mix():
    whole = task(classes=3)

    (chosen, pure), (_, mixed) = (soft_labels(partly_labelled(whole), alpha=alpha) for alpha in (1, 0.6))

    assert np.mean(pure.argmax(axis=1)[60:] == whole.labels[chosen[60:]]) > 0.8
    np.testing.assert_allclose(mixed[:60], 0.6 * pure[:60] + 0.4 * np.eye(3)[whole.labels[chosen[:60]]], atol=1e-6)
    np.testing.assert_allclose(mixed[60:], pure[60:])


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
