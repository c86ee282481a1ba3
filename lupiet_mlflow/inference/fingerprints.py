"""Recognising whom a model was trained on, from text alone. Ids can be guessed, so none is kept."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from lupiet_mlflow.data.prepared import PreparedData
from lupiet_mlflow.data.spool import fingerprints
from lupiet_mlflow.data.windows import WholeTimeline
from lupiet_mlflow.text.tokens import tokenise
from lupiet_mlflow.text.words import END_OF_DOCUMENT

UNIQUE_BYTES = 200
"""Text of this length cannot be found again by trying candidates."""
TRAINED_ON = "trained_on.npy"


def case_fingerprints(data: PreparedData) -> pl.DataFrame:
    """`row` and `fingerprint`, for each long document, and for each case's opening and whole if long enough.

    Text that several people share, such as a template, identifies nobody and is left out.
    """
    documents = data.documents.select("row", "fingerprint", "size")
    opening = documents.filter((pl.col("size").cum_sum() - pl.col("size")).over("row") < UNIQUE_BYTES)
    openings = (
        opening.group_by("row")
        .agg(pl.col("fingerprint").cast(pl.String).str.join(","), pl.sum("size"))
        .filter(pl.col("size") >= UNIQUE_BYTES)
    )
    openings = openings.with_columns(fingerprint=fingerprints(openings["fingerprint"].cast(pl.Binary).to_list()))
    return (
        pl.concat([documents.filter(pl.col("size") >= UNIQUE_BYTES), openings, _wholes(data)])
        .join(data.cases.select("row", "person"), on="row")
        .filter(pl.col("person").n_unique().over("fingerprint") == 1)
        .select("row", "fingerprint")
    )


def _wholes(data: PreparedData) -> pl.DataFrame:
    """The sum of a case's words' digests, which stays the same when its notes are joined into one chart."""
    tokens = tokenise(data)
    digests = fingerprints(word.encode() for word in tokens.lexicon).to_numpy().copy()
    digests[tokens.lexicon.index(END_OF_DOCUMENT)] = 0
    sums = [digests[tokens.read(*span)].sum() for span in zip(*tokens.spans(WholeTimeline()), strict=True)]
    wholes = data.cases.select("row", fingerprint=np.array(sums, np.uint64), size="size")
    return wholes.filter(pl.col("size") >= UNIQUE_BYTES)


def fingerprints_of(data: PreparedData, rows: np.ndarray, built_on: Iterable[Path] = ()) -> np.ndarray:
    """Of these rows, and of whomever the models in the `built_on` folders were trained on."""
    own = case_fingerprints(data).filter(pl.col("row").is_in(rows.tolist()))["fingerprint"].to_numpy()
    return np.unique(np.concatenate([own, *(np.load(other / TRAINED_ON) for other in built_on)]))


def unrecognisable(data: PreparedData) -> np.ndarray:
    """For each case, whether its person has too little text of their own to be known again."""
    people = data.cases["person"].to_numpy()
    return ~np.isin(people, people[case_fingerprints(data)["row"].to_numpy()])


def known_people(folder: Path, data: PreparedData) -> np.ndarray:
    """For each case, whether the model in `folder` was trained on any text of the same person."""
    return people_with(np.load(folder / TRAINED_ON), data)


def people_with(wanted: np.ndarray, data: PreparedData) -> np.ndarray:
    """For each case, whether any case of the same person has one of these fingerprints."""
    own, people = case_fingerprints(data), data.cases["person"].to_numpy()
    return np.isin(people, people[own["row"].to_numpy()[np.isin(own["fingerprint"].to_numpy(), wanted)]])
