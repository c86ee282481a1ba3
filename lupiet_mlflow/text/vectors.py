"""Pretrained word vectors. Files reach 13 GB, so only the vocabulary's rows are ever parsed."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from lupiet_mlflow import cache
from lupiet_mlflow.checksums import file_digest
from lupiet_mlflow.code_keys import code_key
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.text.vocabulary import Vocabulary

Entry = tuple[bytes, bytes]
"""A word, and its vector as the file has it."""
_LONGEST_ENTRY = 2**20
_FASTTEXT_MODEL = (793_712_314).to_bytes(4, "little")


@dataclass(frozen=True)
class WordVectors:
    key: str
    table: np.ndarray
    """One row for each word of the vocabulary, which is NaN if the file lacks the word."""

    @property
    def coverage(self) -> float:
        return float(np.isfinite(self.table[1:, 0]).mean())


def read_vectors(path: Path, vocabulary: Vocabulary) -> WordVectors:
    if not path.is_file():
        raise DataError(f"vocabulary.vectors: there is no file {path}.")

    def build(folder: Path) -> None:
        try:
            table = _read_table(path, vocabulary)
        except (ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
            cause = error if isinstance(error, _Malformed) else "it is cut off or damaged"
            raise DataError(
                f"{path.name} cannot be read as word vectors: {cause}. Use GloVe or word2vec text, "
                "or binary word2vec in a file whose name ends in .bin."
            ) from None
        if np.isnan(table).all():
            raise DataError(f"{path.name} has no word of the vocabulary. Check its language.")
        np.save(folder / "vectors.npy", table)

    key = cache.key(file_digest(path), vocabulary.words, code_key(__name__))
    return WordVectors(key, np.load(cache.entry("vectors", key, build) / "vectors.npy", mmap_mode="r"))


class _Malformed(ValueError):
    pass


def _read_table(path: Path, vocabulary: Vocabulary) -> np.ndarray:
    """A word takes its own vector, or else that of its first other spelling, as in `Aspirin`."""
    ids = {word: number for number, word in enumerate(vocabulary.words)}
    parse: Callable[[bytes], np.ndarray]
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        first = file.readline(_LONGEST_ENTRY).removeprefix(b"\xef\xbb\xbf")
        if first.startswith(_FASTTEXT_MODEL):
            raise DataError(
                f"{path.name} is a fastText model, and not word2vec. Name the .vec file that is published with it, or "
                "convert it with gensim: gensim.models.fasttext.load_facebook_vectors(path).save_word2vec_format("
                "'vectors.vec')."
            )
        fields = first.split()
        count = int(fields[0]) if len(fields) == 2 and all(map(bytes.isdigit, fields)) else None
        width = len(fields) - 1 if count is None else int(fields[1])
        if not 0 < width <= 2**14:
            raise _Malformed("its first line is neither a vector nor two counts")
        if path.name.removesuffix(".gz").endswith(".bin"):
            entries, parse = _binary_entries(file, width), lambda raw: np.frombuffer(raw, "<f4")
        else:
            entries = _text_entries(file, width, first if count is None else None)
            parse = lambda raw: np.array(raw.split(), np.float32)  # noqa: E731

        table = np.full((len(ids), width), np.nan, np.float32)
        seen = 0
        for seen, (spelling, raw) in enumerate(entries, 1):
            word = spelling.decode(errors="replace")
            row = ids.get(word.lower())
            if row and (word in ids or np.isnan(table[row, 0])):
                table[row] = parse(raw)
                if not np.isfinite(table[row]).all():
                    raise _Malformed(f"vector {seen} is not finite")
    if count not in (None, seen):
        raise _Malformed(f"it announces {count:,} vectors and holds {seen:,}")
    return table


def _text_entries(file: BufferedIOBase, width: int, first: bytes | None) -> Iterator[Entry]:
    line, number = (first, 1) if first else (file.readline(_LONGEST_ENTRY), 2)
    while line:
        line = line.rstrip().replace(b"\t", b" ")
        spaces = line.count(b" ")
        # GloVe 840B has words with spaces in them, and no such word is in a vocabulary.
        if spaces == width:
            word, _, raw = line.partition(b" ")
            yield word, raw
        elif spaces > width:
            yield b"", b""
        elif line:
            raise _Malformed(f"line {number} has {spaces} numbers, and the others have {width}")
        line, number = file.readline(_LONGEST_ENTRY), number + 1


def _binary_entries(file: BufferedIOBase, width: int) -> Iterator[Entry]:
    rest = b""
    while block := file.read(_LONGEST_ENTRY):
        data, start = rest + block, 0
        while 0 <= (space := data.find(b" ", start)) < len(data) - 4 * width:
            end = space + 1 + 4 * width
            yield data[start:space].strip(), data[space + 1 : end]
            start = end
        if len(rest := data[start:]) > _LONGEST_ENTRY:
            break
    if rest.strip():
        raise _Malformed("it ends in the middle of a vector")
