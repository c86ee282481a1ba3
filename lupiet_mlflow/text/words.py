"""Splitting text into words. Stored models depend on exactly this, so a change is a new format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from lupiet_mlflow.documents.spool import end_to_end
from lupiet_mlflow.files.plain_text import beyond_ascii, changed_where

END_OF_DOCUMENT = "<end>"
# Scripts written without spaces are read a character at a time.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+|[{_UNSPACED}?!]"
SIGNS = "+-<>≤≥±↑↓%"
"""Each is a word of its own, so that ER+ is not ER-, and <90 is not >90."""
_SIGN_SPELLINGS = {"−": "-", "–": "-", "<=": "≤", "=<": "≤", ">=": "≥", "⩽": "≤", "⩾": "≥"}
_NO_SIGN = r"\b-\b|--+"
"""A hyphen inside a word, or a ruled line."""
# In ASCII, lowers the case and turns all that no word holds into spaces. Other bytes stay.
_PLAIN = bytes(
    byte if byte > 127 else ord(chr(byte).lower() if chr(byte).isalnum() or chr(byte) in "?!=" + SIGNS else " ")
    for byte in range(256)
)


@dataclass(frozen=True)
class Words:
    distinct: pl.Series
    ids: np.ndarray
    """Places in `distinct`, for all the documents end to end."""
    lengths: np.ndarray
    """Each document's number of words, which counts its `END_OF_DOCUMENT`."""


def are_words(tokens: Sequence[str]) -> np.ndarray:
    """Whether each starts with a letter or a digit, unlike a sign or a marker such as `END_OF_DOCUMENT`."""
    return np.array([token[:1].isalnum() for token in tokens], bool)


def split_words(texts: pl.Series, *, signs: bool = True) -> Words:
    """Lower-case runs of letters and digits, the marks ? and !, and with `signs` each of `SIGNS`.

    No word spans a space, so the pattern has to see each distinct space-separated piece only once.
    That is many times faster than running it, or a `tokenizers` pipeline, over all the text.
    """
    offsets, content = end_to_end(texts)
    buffers = pa.py_buffer(offsets), pa.py_buffer(content.tobytes().translate(_PLAIN))
    pieces = pc.ascii_split_whitespace(pa.LargeStringArray.from_buffers(len(texts), *buffers))
    encoded = pieces.flatten().dictionary_encode()
    spelt = pl.Series(encoded.dictionary)
    spelt = changed_where(beyond_ascii(spelt), spelt, lambda own: own.str.normalize("NFKC").str.to_lowercase())
    if signs:
        spelt = spelt.str.replace_many(_SIGN_SPELLINGS).str.replace_all(_NO_SIGN, " ")
    found_lists = spelt.str.extract_all(f"{_WORD}|[{re.escape(SIGNS)}]" if signs else _WORD).to_arrow()
    words = found_lists.flatten().dictionary_encode()

    taken = pa.LargeListArray.from_arrays(found_lists.offsets, words.indices).take(encoded.indices)
    bounds = taken.offsets.to_numpy()[pieces.offsets.to_numpy()]
    distinct = pl.concat([pl.Series(words.dictionary), pl.Series([END_OF_DOCUMENT])])
    ids = np.insert(taken.flatten().to_numpy(), bounds[1:], len(distinct) - 1)
    return Words(distinct, ids, np.diff(bounds) + 1)
