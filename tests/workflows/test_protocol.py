"""The protocol, with no store."""

from sklearn.metrics import roc_auc_score

from lupiet_mlflow.cohort.preparation import prepare_data
from lupiet_mlflow.text.tokens import tokenise
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.workflows.config_files import read_config
from lupiet_mlflow.workflows.schedule import Schedule
from lupiet_mlflow.workflows.study.config import StudyConfig
from lupiet_mlflow.workflows.study.design import study_designs
from lupiet_mlflow.workflows.study.inputs import InputsReader
from lupiet_mlflow.workflows.study.protocol import Protocol, choose_winner
from lupiet_mlflow.workflows.time_left import TimeLeft
from tests.cohorts import cohort, write_study


def protocol_of(config):
    settings, executor = read_config(config).checked(StudyConfig), Executor()
    designs = study_designs(settings, InputsReader(tokenise(prepare_data(settings.data, settings.window)), executor))
    return Protocol(designs[0], Schedule(executor, 0, TimeLeft([], []))), settings.window[0]


def test_a_whole_protocol_runs_with_no_store_and_its_winner_is_the_best_early_arm_on_validation(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "there-is://no-store")
    config = write_study(tmp_path, methods=["linear", "baseline", "lupiet"], search={"distillation_trials": 2})
    protocol, window = protocol_of(config)

    protocol.search_architecture()
    protocol.train_teachers()
    assert list(protocol.trained) == ["teacher-3d"]
    protocol.train_students()

    scores = {}
    for trained in protocol.arms:
        answers = trained.seeds[0].predictions.frame().filter(split="validation")
        scores[trained.arm.name] = roc_auc_score(answers["label"].cast(int), answers["probability"])
    assert scores.pop("teacher-3d") > max(scores.values())
    assert list(scores) == ["linear", "baseline", "lupiet-3d"]
    assert scores[choose_winner(protocol.arms, window).arm.name] == max(scores.values())


def test_a_handful_of_events_does_not_choose_among_the_papers_methods(tmp_path):
    config = write_study(tmp_path, cohort(48, early=0.5), methods=["mixed", "transfer", "lupiet"])
    protocol, window = protocol_of(config)
    protocol.train_teachers()
    protocol.train_students()

    scores = {own.arm.name: own.metrics["validation/auroc"] for own in protocol.arms if own.arm.early}
    assert scores["lupiet-3d"] < max(scores.values())
    assert choose_winner(protocol.arms, window).arm.name == "lupiet-3d"
