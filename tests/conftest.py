import os

# Tests run side by side, and small networks gain nothing from a second thread.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Keeps the test cluster on loopback, on every system.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
# The tests compare results on a CPU, and read the terminal as plain text.
os.environ.update(CUDA_VISIBLE_DEVICES="", COLUMNS="120")
os.environ.pop("FORCE_COLOR", None)
os.environ.pop("PY_COLORS", None)
os.environ.pop("GITHUB_ACTIONS", None)

import gc
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import lupiet_mlflow  # noqa: F401 (turns telemetry off before MLflow is imported)

gc.set_threshold(50_000)  # As the command line does.
settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_make_parametrize_id(val, argname):
    """Keeps a file's bytes out of test ids, which all workers must agree on: gzip, for one, writes the time."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def workplace(tmp_path_factory):
    """Makes a folder the working directory, with a real SQLite store and a cache of its own."""
    from mlflow import MlflowClient

    empty = tmp_path_factory.mktemp("store") / "mlflow.db"
    MlflowClient(f"sqlite:///{empty}").search_registered_models()

    @contextmanager
    def enter(folder):
        if not (folder / "mlflow.db").exists():
            shutil.copyfile(empty, folder / "mlflow.db")
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder / 'mlflow.db'}")
            patch.setenv("LUPIET_CACHE", str(folder / "cache"))
            yield MlflowClient()

    return enter


@pytest.fixture(autouse=True)
def _private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LUPIET_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def client(workplace, tmp_path):
    with workplace(tmp_path) as client:
        yield client


@pytest.fixture(scope="session")
def corpora():
    if not (folder := os.environ.get("LUPIET_CORPORA")):
        pytest.skip("Set LUPIET_CORPORA to the folder of the public corpora.")
    return Path(folder)


@pytest.fixture(scope="session")
def tiny_transformer(tmp_path_factory):
    """A real BERT with random weights, 16 positions and a vocabulary of letters."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = "abcdefghijklmnopqrstuvwxyz0123456789"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "stable", "failing", *letters, *(f"##{c}" for c in letters)]
    folder = tmp_path_factory.mktemp("tiny-bert")
    BertTokenizer({piece: number for number, piece in enumerate(pieces)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    BertModel(BertConfig(vocab_size=len(pieces), max_position_embeddings=16, **sizes)).save_pretrained(folder)
    return folder
