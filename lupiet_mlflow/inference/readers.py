"""What turns a model's text into its input, and how a saved model keeps it."""

from pathlib import Path

from lupiet_mlflow.errors import ModelError
from lupiet_mlflow.models.document_lstm import DocumentLSTM
from lupiet_mlflow.models.network import Architecture
from lupiet_mlflow.text.transformer import Transformer
from lupiet_mlflow.text.vocabulary import Vocabulary

Reader = Vocabulary | Transformer
_ENCODER = "encoder"


def save_reader(folder: Path, reader: Reader, *, whole: bool) -> None:
    """A frozen encoder is large and the same for every seed, so only a `whole` model copies it."""
    if isinstance(reader, Vocabulary):
        reader.save(folder)
    elif whole:
        reader.save(folder / _ENCODER)


def load_reader(folder: Path, model: Architecture, key: str) -> Reader:
    if not isinstance(model, DocumentLSTM):
        return Vocabulary.load(folder)
    if (folder / _ENCODER).is_dir():
        return Transformer(str(folder / _ENCODER), model.pooling, model.long_documents)
    encoder = Transformer(model.encoder, model.pooling, model.long_documents)
    if encoder.key != key:
        raise ModelError(
            f"The encoder '{model.encoder}' has changed since this model was trained on its vectors. "
            "Restore that version, or use the study's challenger, which holds its own copy."
        )
    return encoder
