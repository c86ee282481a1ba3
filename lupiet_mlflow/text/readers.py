"""The readers that architectures can name. One that is defined beside its model needs no line here."""

from lupiet_mlflow.text import document_reader, subwords, word_readers  # noqa: F401
from lupiet_mlflow.text.reader import Reader

READERS = Reader.named
