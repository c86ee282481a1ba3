"""Synthetic timelines of any size, with a label that the text hints at, and billing codes."""

import numpy as np
import polars as pl

from benchmarks.harness import lengths, zipf

DOCUMENTS, WORDS = 5, 20_000


def write_timelines(cases, median, longest, classes):
    """Writes `notes.csv` and `codes.csv`. `median` and `longest` are of a whole case's words."""
    rng, case = np.random.default_rng(2), np.arange(DOCUMENTS * cases) // DOCUMENTS
    sizes = np.maximum(1, lengths(rng, cases, median, longest, 0.8)[case] // DOCUMENTS)
    documents = np.split(zipf(rng, WORDS, sizes.sum()), sizes.cumsum()[:-1])
    hints = np.where(rng.random(len(case)) < 0.5, case, rng.permutation(case)) % classes
    texts = [" ".join([*map("w{}".format, words), f"hint{hint}"]) for words, hint in zip(documents, hints, strict=True)]
    notes = pl.DataFrame({"case_id": case, "order": np.arange(len(case)), "text": texts, "label": case % classes})
    notes.write_csv("notes.csv")
    codes = {"case_id": case, "system": "icd9cm", "code": [f"{100 + hint}.0" for hint in hints]}
    pl.DataFrame(codes).write_csv("codes.csv")
    return notes
