"""A transformers model's files, from a folder or from the hub."""

import shutil
from pathlib import Path
from typing import Any

from lupiet_mlflow.errors import ModelError

_SMALL_FILES = ["*.json", "*.txt", "*.model", "1_Pooling/config.json"]


def model_folder(name: str) -> Path:
    """Where a model's files are. A model that has been downloaded before needs no network."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    cause = "no weights"
    for offline in (True, False):
        for weights in ("model*.safetensors", "pytorch_model*.bin"):
            try:
                patterns = [*_SMALL_FILES, weights]
                folder = Path(snapshot_download(name, allow_patterns=patterns, local_files_only=offline))
            except Exception as error:  # The hub's client raises many unrelated types.
                cause = type(error).__name__
                break
            if any(folder.glob(weights)):
                return folder
    raise ModelError(
        f"model.encoder: '{name}' is no folder, and the hub has no such model or cannot be reached "
        f"({cause}). Check the name, or download the model and give its folder."
    )


def load_pretrained(kind: str, folder: Path, **options: Any) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, kind).from_pretrained(folder, **options)
    except (OSError, ValueError, KeyError) as error:
        raise ModelError(
            f"model.encoder: {folder} does not hold a whole transformers model with its tokenizer "
            f"({type(error).__name__}). Save both with save_pretrained."
        ) from None


def model_files(folder: Path, *, weights: bool = True) -> list[Path]:
    large = list(folder.glob("*.safetensors")) or list(folder.glob("pytorch_model*.bin"))
    return sorted({*large * weights, *(path for name in _SMALL_FILES for path in folder.glob(name))})


def copy_files(source: Path, target: Path, *, weights: bool = True) -> None:
    for path in model_files(source, weights=weights):
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def positions(model: Any) -> int:
    """How many tokens a model takes. RoBERTa's positions start after its padding id."""
    first = getattr(getattr(model, "embeddings", None), "padding_idx", -1) + 1
    return int(getattr(model.config, "max_position_embeddings", 512) - first)
