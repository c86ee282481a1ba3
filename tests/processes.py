"""Real servers on loopback, for the tests that need them."""

import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress

import psutil

MLFLOW, LUPIET = ([sys.executable, "-m", module] for module in ("mlflow", "lupiet_mlflow"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


@contextmanager
def listening(port, *command, **options):
    """Runs a server until the block ends, and yields its address once it answers."""
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(list(map(str, command)), stdout=log, stderr=log, **options)
        try:
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                assert process.poll() is None, log.seek(0) or log.read()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            with suppress(psutil.NoSuchProcess):
                for member in (process, *process.children(recursive=True)):
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
            process.wait()
