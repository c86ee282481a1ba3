"""Splitting text into words. Stored models depend on exactly this, so a change is a new format."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from lupiet_mlflow.data.spool import end_to_end

END_OF_DOCUMENT = "<end>"
# Scripts written without spaces are read a character at a time.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+|[{_UNSPACED}?!]"
# In ASCII, lowers the case and turns all that no word holds into spaces. Other bytes stay.
_PLAIN = bytes(
    byte if byte > 127 else ord(chr(byte).lower() if chr(byte).isalnum() or chr(byte) in "?!" else " ")
    for byte in range(256)
)


@dataclass(frozen=True)
class Words:
    distinct: list[str]
    ids: np.ndarray
    """Places in `distinct`, for all the documents end to end."""
    lengths: np.ndarray
    """Each document's number of words, which counts its `END_OF_DOCUMENT`."""


def split_words(texts: pl.Series) -> Words:
    """Lower-case runs of letters and digits, and the marks ? and !.

    No word spans a space, so the pattern has to see each distinct space-separated piece only once.
    That is many times faster than running it, or a `tokenizers` pipeline, over all the text.
    """
    offsets, content = end_to_end(texts)
    buffers = pa.py_buffer(offsets), pa.py_buffer(content.tobytes().translate(_PLAIN))
    pieces = pc.ascii_split_whitespace(pa.LargeStringArray.from_buffers(len(texts), *buffers))
    encoded = pieces.flatten().dictionary_encode()
    found = pl.Series(encoded.dictionary).str.normalize("NFKC").str.to_lowercase().str.extract_all(_WORD)
    found_lists = found.to_arrow()
    words = found_lists.flatten().dictionary_encode()

    taken = pa.LargeListArray.from_arrays(found_lists.offsets, words.indices).take(encoded.indices)
    bounds = taken.offsets.to_numpy()[pieces.offsets.to_numpy()]
    distinct = [*words.dictionary.to_pylist(), END_OF_DOCUMENT]
    ids = np.insert(taken.flatten().to_numpy(), bounds[1:], len(distinct) - 1)
    return Words(distinct, ids, np.diff(bounds) + 1)
