"""Where jobs run. None of these settings is part of a job's key."""

from typing import Annotated, Literal, Self

import torch
import yaml
from loky import cpu_count
from pydantic import Field, model_validator

from lupiet_mlflow import terminal
from lupiet_mlflow.cores import allowed_cores
from lupiet_mlflow.devices import unused_gpu
from lupiet_mlflow.errors import ConfigError
from lupiet_mlflow.settings import ConfigPath, Settings
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.slots import LocalSlot, Slot
from lupiet_mlflow.training.workers import Workers

MOST_AUTOMATIC_WORKERS = 8
SMALL_DATA_TOKENS = 100_000


class Resources(Settings):
    workers: Annotated[int, Field(ge=1, le=4096)] | Literal["auto"] = "auto"
    """Trainings that run at once. `auto` is one for each GPU, or each core up to 8; on small data, 1."""
    devices: int = Field(1, ge=1, le=64)
    """GPUs, or CPU processes, that share each training. The batch is divided among them."""
    threads: int | None = Field(None, ge=1)
    """CPU threads of each process. By default an even share of the cores; on small data, 1.
    `OMP_NUM_THREADS`, `MKL_NUM_THREADS` and `SLURM_CPUS_PER_TASK` each limit the cores that are shared out."""
    accelerate_config: ConfigPath | None = None
    """A file from `accelerate config`. Its `num_processes`, `gpu_ids` and `use_cpu` replace `devices`."""
    ray_address: str | None = None
    """A Ray cluster to run the workers on. Its nodes must share the cache folder."""

    @model_validator(mode="after")
    def _one_way_to_scale(self) -> Self:
        if self.ray_address and (self.devices > 1 or self.accelerate_config):
            raise ValueError("on Ray each training has one device. Remove devices, or ray_address.")
        return self

    def executor(self, *, small: bool, several: bool) -> Executor:
        """`several` says that jobs can run at once, and `small` that none repays starting a worker.

        Small jobs get one thread. More gain nothing, and on a busy machine lose a great deal.
        """
        if self.ray_address:
            from lupiet_mlflow.training.ray_slots import ray_slots

            count = None if self.workers == "auto" else self.workers
            return Workers(ray_slots(self.ray_address, count, self.threads or 1))

        devices, gpus = self._hardware()
        if reason := unused_gpu():
            terminal.warn(f"Training runs on the CPU. {reason}")
        elif torch.cuda.is_available() and not gpus:
            terminal.warn("Training runs on the CPU, as accelerate_config says. This machine's GPU is not used.")
        workers, cores = self.workers, min(cpu_count(), allowed_cores() or cpu_count())
        if workers == "auto":
            available = len(gpus) or min(cores, MOST_AUTOMATIC_WORKERS)
            workers = max(1, available // devices) if several and not small else 1
        threads = self.threads or (1 if small else max(1, cores // (workers * devices)))
        # Only in a process of our own can we keep several threads from spinning.
        if workers == devices == 1 and not self.accelerate_config and (threads == 1 or gpus):
            return Executor(threads)
        slots: list[Slot] = []
        for first in range(0, workers * devices, devices):
            own = [gpus[(first + rank) % len(gpus)] for rank in range(devices)] if gpus else []
            slots.append(LocalSlot(devices, threads, own))
        return Workers(slots)

    def _hardware(self) -> tuple[int, list[int]]:
        """The devices of each training, and the GPUs that may be used."""
        devices, gpus = self.devices, list(range(torch.cuda.device_count()))
        if path := self.accelerate_config:
            try:
                given = yaml.safe_load(path.read_bytes())
                devices, machines = int(given["num_processes"]), int(given.get("num_machines", 1))
                if str(given.get("gpu_ids", "all")) not in ("all", "None"):
                    gpus = [gpus[int(number)] for number in str(given["gpu_ids"]).split(",")]
            except OSError, yaml.YAMLError, LookupError, TypeError, ValueError:
                raise ConfigError(
                    f"accelerate_config: {path} is not an Accelerate config for this machine's "
                    "devices. Write it with `accelerate config`."
                ) from None
            if machines > 1 or given.get("distributed_type") not in (None, False, "NO", "MULTI_CPU", "MULTI_GPU"):
                raise ConfigError(
                    f"accelerate_config: {path.name} must be for one machine, with distributed_type NO, "
                    "MULTI_CPU or MULTI_GPU. For several machines, use ray_address."
                )
            gpus = [] if given.get("use_cpu") else gpus
        if gpus and devices > len(gpus):
            raise ConfigError(f"devices is {devices}, and there are {len(gpus)} GPUs. Lower it.")
        return devices, gpus
