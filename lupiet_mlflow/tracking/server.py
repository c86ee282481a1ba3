"""The MLflow UI as a child process, on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

from lupiet_mlflow import terminal
from lupiet_mlflow.errors import ConfigError, TrackingError
from lupiet_mlflow.tracking.store import store_uri, without_password

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Server:
    address: str
    process: subprocess.Popen[bytes] | None = None

    def wait(self) -> None:
        if self.process:
            terminal.say("Ctrl-C stops the UI.")
            with suppress(KeyboardInterrupt):
                self.process.wait()


@contextmanager
def serving_ui(port: int) -> Iterator[Server]:
    """A UI that answers: the tracking server's own, or else one started on the local store."""
    if store_uri().startswith(("http://", "https://")):
        yield Server(without_password(store_uri()))
        return
    try:
        with socket.create_server((HOST, port)) as probe:
            port = probe.getsockname()[1]
    except OSError, OverflowError:
        raise ConfigError(f"port: {port} is in use or not allowed. Choose another, or 0 for any free one.") from None

    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port), "--workers", "1"]
    # The address may hold a password, which other users could read in the command line.
    settings = {"MLFLOW_BACKEND_STORE_URI": store_uri(), "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log)
        try:
            with terminal.progress("Starting the UI"):
                while not _answers(port):
                    if process.poll() is not None:
                        log.seek(0)
                        last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                        raise TrackingError(without_password(f"The MLflow UI did not start: {last}"))
                    time.sleep(0.2)
            yield Server(f"http://{HOST}:{port}", process)
        finally:
            if process.poll() is None:
                for child in psutil.Process(process.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
                process.kill()


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
