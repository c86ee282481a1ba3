"""A reader owns one kind of input from end to end: fit on training cases, encode, save and load.

This file imports no data library, so that a reader can be defined beside the model that names it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from lupiet_mlflow import cache
from lupiet_mlflow.checksums import checksums_of
from lupiet_mlflow.code_keys import code_key
from lupiet_mlflow.text.sequences import Sequences

if TYPE_CHECKING:
    import polars as pl

    from lupiet_mlflow.cohort.cases import Cases
    from lupiet_mlflow.cohort.windows import Window
    from lupiet_mlflow.text.embeddings import Embedder
    from lupiet_mlflow.text.tokens import Tokens
    from lupiet_mlflow.text.vocabulary import VocabularySettings


@dataclass(frozen=True)
class Corpus:
    """What a reader is fitted to, and then reads."""

    tokens: Tokens
    training_rows: np.ndarray
    """The only cases that a reader may learn from."""
    windows: Sequence[Window]
    vocabulary: VocabularySettings
    spread: Callable[..., Iterator[Any]] = map
    """A `map`, perhaps over many devices."""
    open_registered: Callable[[str], tuple[Embedder, str] | None] = lambda _: None
    """An encoder and its exact URI, if the name is that of a registered model."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """All the cases of a corpus, as one reader gives them."""

    key: str
    """Of what the reader has learnt, or was given."""
    size: int
    """A vocabulary's size, or the width of a vector."""
    windows: Mapping[str, Sequences]
    vectors: np.ndarray | None = None
    """Pretrained word vectors."""
    words: Sequence[str] = ()
    """A vocabulary's spellings."""
    weights: Path | None = None
    """A pretrained encoder's, from which a network starts in all but its output layer."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    code: str = ""
    """The `code_key` of what made them."""


@dataclass(frozen=True)
class SavedReader:
    folder: Path
    model: Any
    """The architecture's settings."""
    key: str
    """Of the `Inputs` that the model was trained on."""
    format: int
    load_encoder: Callable[[Path], Embedder | None]
    """The registered encoder that was saved in a folder, if one was."""


class Reader(ABC):
    """A subclass that sets `name` can be listed in an architecture's `readers`."""

    named: ClassVar[dict[str, type[Reader]]] = {}
    name: ClassVar[str]
    libraries: ClassVar[tuple[str, ...]] = ()
    """What a served model needs for it, beyond what every one does."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            Reader.named[cls.name] = cls

    @classmethod
    @abstractmethod
    def fit(cls, corpus: Corpus, model: Any) -> Self: ...

    @abstractmethod
    def encode(self, cases: Cases) -> Sequences: ...

    @abstractmethod
    def save(self, folder: Path, *, whole: bool) -> None:
        """Only a `whole` model has to copy what is large, and the same for every seed."""

    @classmethod
    @abstractmethod
    def load(cls, saved: SavedReader) -> Self: ...

    def inputs(self, corpus: Corpus) -> Inputs:
        """`encode` for every case and window. A reader may do the same from the cache."""
        data = corpus.tokens.data
        windows = {str(window): self.encode(data.cases_in(window)) for window in corpus.windows}
        with TemporaryDirectory() as folder:
            self.save(Path(folder), whole=True)
            key = cache.key(checksums_of(Path(folder)))
        table = next(iter(windows.values())).table
        return Inputs(key, table.shape[-1], windows, code=code_key(type(self).__module__))

    def suit(self, model: Any) -> Any:
        """The architecture, with any setting that this reader decides."""
        return model

    def knows(self, texts: pl.Series, learnt: np.ndarray | bool) -> np.ndarray:
        """Whether each text has anything that it can read. `learnt` is the network's `learnt_words`."""
        return np.ones(len(texts), bool)

    def knows_cases(self, cases: Sequences) -> np.ndarray:
        """The same for cases of its `inputs`, as far as can be told before training."""
        return np.ones(len(cases), bool)
