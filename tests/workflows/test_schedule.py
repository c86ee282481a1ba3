from types import SimpleNamespace

from lupiet_mlflow.training.result import Epoch, Result
from lupiet_mlflow.workflows.study.schedule import Schedule
from tests.jobs import job


def test_the_time_left_follows_the_trainings_own_seconds_and_the_number_of_workers(capsys):
    seeds = [job(seed=seed) for seed in range(5)]
    schedule, first = Schedule(seeds, trials=[job()] * 10), Result(seeds[0])
    first.folder.mkdir()
    first.save_history([Epoch(number, 0.5, {}, seconds=120, ended=0) for number in (1, 2, 3)])

    schedule.seed_done(seeds[0], SimpleNamespace(at_once=2))
    schedule.say("a seed")
    schedule.search_done(job(), 10)
    schedule.say("a search")

    # A training holds one of two workers for 6 minutes. Ten trials count as six trainings.
    assert capsys.readouterr().err == "[1/15] a seed; about 30 min left\n[11/15] a search; about 12 min left\n"
