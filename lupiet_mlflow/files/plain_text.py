"""Text without the differences that only a program can see."""

from collections.abc import Callable

import polars as pl

_INVISIBLE = dict.fromkeys("\0\u00ad\u200b\ufeff", "") | dict.fromkeys("\u00a0\u2007\u202f", " ")


def plain_text(texts: pl.Series) -> pl.Series:
    """Trimmed, in one Unicode form, with plain spaces and no invisible characters."""
    unusual = beyond_ascii(texts) | texts.str.contains("\0", literal=True)
    return changed_where(
        unusual, texts, lambda own: own.str.replace_many(_INVISIBLE).str.normalize("NFC")
    ).str.strip_chars()


def beyond_ascii(texts: pl.Series) -> pl.Series:
    return texts.str.len_bytes() != texts.str.len_chars()


def changed_where(chosen: pl.Series, texts: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Spares the other texts a costly change, which `pl.when` would not."""
    return texts.clone().scatter(chosen.arg_true(), change(texts.filter(chosen))) if chosen.any() else texts
