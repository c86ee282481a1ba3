"""A transformers model's files, from a folder or from the hub."""

import shutil
from pathlib import Path

from lupiet_mlflow.errors import ModelError

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.spm", "*.codes", "*.tokenizer", "*_Pooling/config.json"]
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")


def model_folder(name: str) -> Path:
    """Where a model's files are. A model that has been downloaded whole needs no network."""
    return Path(name) if Path(name).is_dir() else _downloaded(name)


def _downloaded(name: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    cause = "no weights"
    for offline in (True, False) if is_known_whole(name) else (False,):
        for weights in _WEIGHTS:
            try:
                patterns = [*_SMALL_FILES, weights]
                folder = Path(snapshot_download(name, allow_patterns=patterns, local_files_only=offline))
            except Exception as error:  # The hub's client raises many unrelated types.
                cause = type(error).__name__
                break
            if any(folder.glob(weights)):
                return folder
    raise ModelError(
        f"encoder: '{name}' is no folder, and the hub has no such model or cannot be reached "
        f"({cause}). Check the name, or download the model and give its folder."
    )


def is_known_whole(name: str) -> bool:
    """Whether `model_folder` has all the model's files. Without the hub's list of them, a download may be partial."""
    if Path(name).is_dir():
        return True
    from huggingface_hub import get_cached_repo_tree

    try:
        return bool(get_cached_repo_tree(name))
    except Exception:  # As above.
        return False


def model_files(folder: Path, *, weights: bool = True) -> list[Path]:
    large = list(folder.glob("*.safetensors")) or list(folder.glob("pytorch_model*.bin"))
    return sorted({*large * weights, *(path for name in _SMALL_FILES for path in folder.glob(name))})


def copy_files(source: Path, target: Path, *, weights: bool = True) -> None:
    for path in model_files(source, weights=weights):
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
