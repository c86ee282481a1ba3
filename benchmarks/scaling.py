"""Two workers on two cores, against one worker on one."""

from functools import partial

from benchmarks.harness import plan_of, scratch, seconds, show
from lupiet_mlflow.training.resources import Resources

SEEDS = 6


def train(executor, jobs):
    executor.submit(jobs)
    return [list(executor.follow(job)) for job in jobs]


def main():
    taken = {}
    for workers in (1, 2):
        with scratch(), Resources(workers=workers, threads=1).executor(small=False, several=True) as executor:
            plan = plan_of(
                data={"source": "demo", "cases": 3000}, window="3d", privileged="all", training={"epochs": 4}
            )
            warm_up, jobs = plan.baseline().on_share(0.02).jobs(workers), plan.baseline().jobs(SEEDS)
            train(executor, warm_up)
            taken[workers] = seconds(partial(train, executor, jobs))
    rows = [[workers, f"{time:.1f}", f"{taken[1] / time:.2f}×"] for workers, time in taken.items()]
    show(f"{SEEDS} seeds on synthetic notes, once the workers have started", ["workers", "seconds", "throughput"], rows)
