"""Reading a case as one vector: the mean of its documents' vectors, from a frozen encoder."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from lupiet_mlflow import cache
from lupiet_mlflow.code_keys import code_key
from lupiet_mlflow.cohort.cases import Cases
from lupiet_mlflow.settings import Settings
from lupiet_mlflow.text.document_reader import DocumentReader
from lupiet_mlflow.text.reader import Corpus, Inputs, Reader, SavedReader
from lupiet_mlflow.text.sequences import Sequences

LENGTH = 0.5
"""Of a usual case's vector, beside text of length 1."""
_FILE = "vectors.json"


class _Vectors(Settings):
    encoder: str
    pooling: Literal["auto", "cls", "mean"]
    long_documents: Literal["pieces"] = "pieces"
    key: str = ""
    """Of the encoder."""
    mean: tuple[float, ...] = ()
    scale: float = 1.0


@dataclass(frozen=True)
class VectorReader(Reader):
    name = "vectors"
    libraries = DocumentReader.libraries

    documents: DocumentReader
    settings: _Vectors
    embedded: Inputs | None = None
    """The documents of the corpus that it was fitted to."""

    @classmethod
    def fit(cls, corpus: Corpus, model: Any) -> Self:
        """Centres and scales on the corpus's first window. `model` has `encoder` and `pooling`."""
        settings = _Vectors(encoder=model.encoder, pooling=model.pooling)
        documents = DocumentReader.fit(corpus, settings)
        embedded = documents.inputs(corpus)
        training = embedded.windows[str(corpus.windows[0])].select(corpus.training_rows).means()
        scale = LENGTH / max(1e-9, np.sqrt(training.var(axis=0).sum()))
        learnt = {"key": embedded.key, "mean": training.mean(axis=0).tolist(), "scale": scale}
        return cls(documents, documents.suit(settings).updated(**learnt), embedded)

    def encode(self, cases: Cases) -> Sequences:
        return self._read(self.documents.encode(cases))

    def save(self, folder: Path, *, whole: bool) -> None:
        (folder / _FILE).write_text(self.settings.model_dump_json(), encoding="utf-8")
        self.documents.save(folder, whole=whole)

    @classmethod
    def load(cls, saved: SavedReader) -> Self:
        settings = _Vectors.model_validate_json((saved.folder / _FILE).read_bytes())
        return cls(DocumentReader.load(replace(saved, model=settings, key=settings.key)), settings)

    def inputs(self, corpus: Corpus) -> Inputs:
        assert self.embedded
        first, *others = self.embedded.windows.values()
        read = self._read(first.followed_by(*others))  # Windows have to share a table.
        places = np.arange(len(read)).reshape(-1, len(first))
        return replace(
            self.embedded,
            key=cache.key(self.settings.model_dump(exclude={"encoder"})),
            windows=dict(zip(self.embedded.windows, map(read.select, places), strict=True)),
            code=cache.key(self.embedded.code, code_key(__name__)),
        )

    def _read(self, documents: Sequences) -> Sequences:
        return Sequences.of_rows((documents.means() - self.settings.mean) * self.settings.scale)
