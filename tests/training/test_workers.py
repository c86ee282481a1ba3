import os
import signal
import time
from contextlib import closing
from functools import partial

import numpy as np
import pytest
import torch

from lupiet_mlflow.code_keys import package_digest
from lupiet_mlflow.errors import ConfigError, TrainingError
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.loop import Loop
from lupiet_mlflow.training.objectives import Distillation
from lupiet_mlflow.training.resources import Resources
from lupiet_mlflow.training.result import Result
from lupiet_mlflow.training.slots import LocalSlot, pack, run_packed
from lupiet_mlflow.training.starting import examples_of, new_network
from lupiet_mlflow.tuning.search import Search
from lupiet_mlflow.tuning.settings import SearchSettings
from tests.jobs import job


def student():
    return job(objective=Distillation(), teachers=(job("late"),))


class Meddler:
    """Does while a job is being packed what another thread could."""

    def __init__(self, job):
        self.job = job

    def __reduce__(self):
        return int, (len(self.job.rows),)


def test_a_job_is_packed_while_its_properties_are_being_cached():
    busy = job()
    vars(busy)["meddler"] = Meddler(busy)
    assert "rows" not in vars(busy)
    assert run_packed(pack(partial(getattr, busy, "key"))) == job().key


def outcome(executor):
    """The weights of three seeds, and what a pruned search found."""
    seeds = [student().with_seed(seed) for seed in range(3)]
    search = Search(student(), "distillation", SearchSettings(distillation_trials=6, grace_epochs=1))
    with executor:
        executor.submit(seeds)
        trials = [(trial.point, trial.state, trial.value) for trial in search.run(executor)]
        return trials, [(len(list(executor.follow(seed))), Result(seed).digest) for seed in seeds]


def test_results_do_not_depend_on_the_workers(tmp_path, monkeypatch):
    alone = outcome(Executor(threads=1))
    monkeypatch.setenv("LUPIET_CACHE", str(tmp_path / "elsewhere"))
    assert outcome(Resources(workers=2, threads=1).executor(small=False, several=True)) == alone


def test_workers_run_this_code_when_a_loaded_models_copy_is_first_on_the_path(tmp_path, monkeypatch):
    (tmp_path / "lupiet_mlflow").mkdir()
    (tmp_path / "lupiet_mlflow/__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    with closing(LocalSlot(ranks=1, threads=1, gpus=[])) as slot:
        assert slot.run([package_digest]) == [package_digest()]


@pytest.mark.slow
def test_a_two_node_ray_cluster_gives_the_same_results(tmp_path, monkeypatch):
    ray = pytest.importorskip("ray")
    from ray.cluster_utils import Cluster

    alone = outcome(Executor(threads=1))
    monkeypatch.setenv("LUPIET_CACHE", str(tmp_path / "shared"))
    node = {"num_cpus": 1, "object_store_memory": 2**27, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        cluster.add_node(**node)
        executor = Resources(ray_address=cluster.address).executor(small=False, several=True)
        assert len(set(executor.map(node_id, range(6)))) == 2
        assert len(set(executor.map(process_id, range(8)))) <= 4
        with pytest.raises(TrainingError, match="was killed"):
            list(executor.map(die, [attempts := tmp_path / "attempts"]))
        assert attempts.read_text() == "xx"
        assert outcome(executor) == alone
    finally:
        ray.shutdown()
        cluster.shutdown()


def process_id(_):
    return os.getpid()


def die(attempts):
    with attempts.open("a") as file:
        file.write("x")
    os.kill(os.getpid(), signal.SIGKILL)


def node_id(_):
    import ray

    time.sleep(1)  # Keeps one node busy, so that the other has to work too.
    return ray.get_runtime_context().get_node_id()


def one_step(rows):
    """The gradients and batch-norm statistics after these examples, and then every validation logit."""
    sequences, examples = examples_of(plain := job(dropout=0))
    loop = Loop(network := new_network(plain, sequences), sequences, examples, plain.training, seed=0)
    loop.backward(rows)
    state = {name: parameter.grad for name, parameter in network.named_parameters()}
    state |= {name: value for name, value in network.state_dict().items() if "running" in name}
    return state, loop.score(plain.sequences(plain.task.rows["validation"]))


def rows_of_an_epoch():
    sequences, examples = examples_of(plain := job())
    loop, seen = Loop(new_network(plain, sequences), sequences, examples, plain.training, seed=0), []
    share = loop._own_share
    loop._own_share = lambda rows: seen.append(share(rows)) or seen[-1]
    loop.epoch(1, lambda _: None)
    return seen


def fail_on_the_second_rank(how):
    if os.environ["RANK"] == "1":
        if how == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        raise TrainingError("the second rank failed")
    torch.distributed.barrier()


@pytest.fixture(scope="module")
def ranks():
    slot = LocalSlot(ranks=2, threads=1, gpus=[])
    yield slot
    slot.close()


def test_two_ranks_give_one_ranks_gradients_statistics_and_scores(ranks):
    rows = np.arange(7)  # An odd count, so the ranks hold unequal shares.
    expected_state, expected_logits = one_step(rows)

    for state, logits in ranks.run([partial(one_step, rows)] * 2):
        torch.testing.assert_close(state, expected_state, atol=1e-5, rtol=1e-4)
        np.testing.assert_allclose(logits, expected_logits, atol=1e-5)


def test_two_ranks_train_on_every_case_once_in_the_same_global_batches(ranks):
    first, second = ranks.run([rows_of_an_epoch] * 2)
    together = [sorted([*a, *b]) for a, b in zip(first, second, strict=True)]
    assert together == [sorted(batch) for batch in rows_of_an_epoch()]
    assert sorted(row for batch in together for row in batch) == list(range(83))


@pytest.mark.parametrize(("how", "message"), [("raises", "the second rank failed"), ("killed", "was killed")])
def test_one_ranks_failure_ends_them_all(ranks, how, message):
    with pytest.raises(TrainingError, match=message):
        ranks.run([partial(fail_on_the_second_rank, how)] * 2)


def test_an_accelerate_config_launches_ranks_that_pause_resume_and_stop_early(tmp_path):
    (config := tmp_path / "accelerate.yaml").write_text(
        "distributed_type: MULTI_CPU\nnum_processes: 2\nuse_cpu: true\n"
    )
    stops_early = job("late", training={"epochs": 30, "patience": 2})

    with Resources(accelerate_config=config).executor(small=True, several=False) as executor:
        assert len(list(executor.follow(stops_early, until=1))) == 1
        epochs = list(executor.follow(stops_early))

    assert len(epochs) == Result(stops_early).best(epochs).number + 2 < 30
    config.write_text("distributed_type: FSDP\nnum_processes: 2\n")
    with pytest.raises(ConfigError, match="must be for one machine"):
        Resources(accelerate_config=config).executor(small=True, several=False)
