"""The phrases that drove a prediction: those whose removal lowers its probability the most."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from lupiet_mlflow.cohort.cases import Cases

SHOWN = 3
GROUPS = 24
"""A long case is searched in this many runs of phrases, and then within the strongest runs."""
_PHRASE = re.compile(r"(?:\S*[^\s.!?;][ \t]+){0,11}\S+")


def driving_phrases(case: Cases, predicted: int, probabilities: Callable[[Cases], np.ndarray]) -> str:
    """Up to three phrases of one case, each with the probability that the predicted class owes to it."""
    texts = case.texts
    phrases = [(document, phrase) for document, text in enumerate(texts) for phrase in _PHRASE.findall(text)]

    def without(groups: Sequence[np.ndarray]) -> np.ndarray:
        variants: list[str] = []
        for group in groups:
            documents: list[list[str]] = [[] for _ in texts]
            gone = set(group.tolist())
            for place, (document, phrase) in enumerate(phrases):
                if place not in gone:
                    documents[document].append(phrase)
            variants += map(" ".join, documents)
        cases = Cases(case.frame[[0] * len(groups)], pl.Series(variants))
        return np.asarray(probabilities(cases)[:, predicted])

    candidates = np.arange(len(phrases))
    while True:
        groups = np.array_split(candidates, min(GROUPS, len(candidates)))
        whole, *rest = without([candidates[:0], *groups])
        losses = whole - np.array(rest)
        strongest = np.argsort(-losses, kind="stable")[:SHOWN]
        if len(groups) == len(candidates):
            return " | ".join(f"{phrases[groups[n][0]][1]} ({losses[n]:+.3f})" for n in strongest if losses[n] > 0)
        candidates = np.concatenate([groups[n] for n in sorted(strongest)])
