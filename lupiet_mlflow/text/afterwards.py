"""What is known of a case only afterwards. Teachers read it, so it has no reader that a model could save."""

import numpy as np
import polars as pl
from scipy.special import logit

from lupiet_mlflow.code_keys import code_key
from lupiet_mlflow.documents.features import TEACHER_PREFIX
from lupiet_mlflow.sources.codes import category
from lupiet_mlflow.text.reader import Corpus, Inputs
from lupiet_mlflow.text.sequences import Sequences

SUREST = 0.01
"""A rule's 0 or 1 counts as this far from certain."""


def known_afterwards(corpus: Corpus) -> dict[str, Inputs]:
    """The `codes` and the `probabilities` of the user's own teacher, where the data has them."""
    cases, found = corpus.tokens.data.cases, {}
    if "codes" in cases.columns:
        found["codes"] = _codes(cases["codes"])
    if (given := cases.select(pl.selectors.starts_with(TEACHER_PREFIX))).width:
        found["probabilities"] = _probabilities(given)
    return {
        name: Inputs(name, size, dict.fromkeys(map(str, corpus.windows), read), code=code_key(__name__))
        for name, (read, size) in found.items()
    }


def _codes(codes: pl.Series) -> tuple[Sequences, int]:
    """Each code is a word, and so is its category."""
    terms = codes.fill_null([]).list.eval(pl.element().append(category(pl.element())).unique().sort())
    ids = terms.explode().drop_nulls().rank("dense").cast(pl.Int64).to_numpy()
    size = 1 + int(ids.max(initial=0))
    return Sequences.end_to_end(np.r_[ids, 0], np.arange(size), terms.list.len().cast(pl.Int64).to_numpy()), size


def _probabilities(given: pl.DataFrame) -> tuple[Sequences, int]:
    """As log odds, and whether each is missing."""
    odds = logit(given.to_numpy().clip(SUREST, 1 - SUREST))
    return Sequences.of_rows(np.c_[np.nan_to_num(odds), np.isnan(odds)]), 2 * given.width
