"""What the protocol tells whoever listens."""

from collections.abc import Iterator
from contextlib import contextmanager

from lupiet_mlflow.methods.arm import Arm
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.result import Epoch
from lupiet_mlflow.tuning.search import Search, Trial
from lupiet_mlflow.workflows.study.arms import Seed, TrainedArm
from lupiet_mlflow.workflows.study.inputs import StudyInputs


class Listener:
    """This one keeps nothing. Epochs and trials are trained as they are taken, so a listener sees each as it ends."""

    def search(self, name: str, arm: Arm, search: Search, trials: Iterator[Trial]) -> None:
        list(trials)

    @contextmanager
    def arm(self, arm: Arm, jobs: list[Job], inputs: StudyInputs) -> Iterator[None]:
        """Around an arm's seeds and `arm_ended`."""
        yield

    @contextmanager
    def seed(self, name: str, arm: Arm, job: Job, epochs: Iterator[Epoch]) -> Iterator[None]:
        """Around the scoring of a seed and `seed_ended`."""
        list(epochs)
        yield

    def seed_ended(self, arm: Arm, seed: Seed, inputs: StudyInputs) -> None:
        pass

    def arm_ended(self, trained: TrainedArm) -> None:
        pass
