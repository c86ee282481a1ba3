"""Slots on a Ray cluster. Jobs and their results pass through the cache, which the nodes share."""

import logging
import socket
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from lupiet_mlflow import cache
from lupiet_mlflow.code_keys import package_digest
from lupiet_mlflow.errors import ConfigError, LupietError
from lupiet_mlflow.training.slots import Slot, WorkerDiedError, pack, run_packed, worker_environment

try:
    import ray
except ImportError:
    raise ConfigError('ray_address needs Ray. Install it under Python 3.14, with: pip install ".[ray]"') from None


def ray_slots(address: str, count: int | None, threads: int) -> list[Slot]:
    """`count` slots or, by default, one for each GPU of the cluster, or for each `threads` cores."""
    try:
        # Ray itself would retry a wrong address for many minutes.
        if port := (parts := urlsplit(address if "://" in address else f"//{address}")).port:
            socket.create_connection((parts.hostname, port), timeout=10).close()
        ray.init(address, ignore_reinit_error=True, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError) as error:
        raise ConfigError(
            f"ray_address: no Ray cluster answers at {address} ({type(error).__name__}). Start one "
            "with `ray start --head`."
        ) from None
    resources = ray.cluster_resources()
    gpus = int(resources.get("GPU", 0))
    options = {
        "num_cpus": threads,
        "num_gpus": min(gpus, 1),
        # `Workers` tries a lost job once more. Ray's own three retries would come on top of that.
        "max_retries": 0,
        # With a GPU, Ray would start a new process for each job.
        "max_calls": 0,
        "scheduling_strategy": "SPREAD",
        "runtime_env": {"env_vars": worker_environment(threads)},
    }
    return [RaySlot(options) for _ in range(count or gpus or max(1, int(resources["CPU"]) // threads))]


class RaySlot:
    ranks = 1

    def __init__(self, options: dict[str, Any]) -> None:
        self._call = partial(ray.remote(**options)(_run_on_node).remote, cache.folder("jobs"), package_digest())
        self._running: Any = None

    def run(self, calls: Sequence[Callable[[], Any]]) -> list[Any]:
        (call,) = calls
        self._running = self._call(pack(call))
        try:
            return [ray.get(self._running)]
        except ray.exceptions.RayTaskError as error:
            raise error.cause if isinstance(error.cause, LupietError | OSError) else error from None
        except ray.exceptions.RayError:
            raise WorkerDiedError from None
        finally:
            self._running = None

    def close(self) -> None:
        if running := self._running:
            ray.cancel(running, force=True)


def _run_on_node(jobs: Path, code: str, packed: bytes) -> Any:
    if not jobs.exists() or package_digest() != code:
        raise ConfigError(
            "ray_address: every node needs this version of lupiet-mlflow, and the cache at the same "
            f"path ({cache.root()}). Install it there, and put LUPIET_CACHE on a shared disk."
        )
    return run_packed(packed)
