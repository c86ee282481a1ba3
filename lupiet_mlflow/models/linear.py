"""TF-IDF and logistic regression: what a user could have had in a minute."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from lupiet_mlflow.models.bag import Bag, take_saved_shapes
from lupiet_mlflow.models.counts import Counts
from lupiet_mlflow.models.logistic import Block, LogisticRegression
from lupiet_mlflow.models.nesting import Nesting, Terms, factored, without_unused
from lupiet_mlflow.models.network import Architecture, Batch, Network
from lupiet_mlflow.models.pieces import Pieces
from lupiet_mlflow.models.topics import topics_of
from lupiet_mlflow.settings import OneOrMore
from lupiet_mlflow.text.sequences import Sequences

MOST_TERMS = 200_000
MOST_WEIGHTS = 10_000_000


class Linear(Architecture):
    readers: ClassVar[tuple[str, ...]] = ("bag",)

    type: Literal["linear"] = "linear"
    c: Annotated[OneOrMore[PositiveFloat], Field(min_length=1)] = (0.1, 0.3, 1, 3, 10, 30, 100)
    """Inverse strengths of the L2 penalty, as in scikit-learn. Validation chooses among them."""
    terms: Literal["none", "words", "pairs", "pieces"] = "pairs"
    """`pairs` adds neighbouring words to `words`, and `pieces` also each four letters of a word.
    With `none`, only features are read."""
    rarity: float = Field(1.0, ge=0, le=5)
    """The power of the pieces' IDF. Above 1, rare pieces count for more, and a writer's usual phrases for less."""
    topics: int = Field(0, ge=0, le=1000)
    """How many groups of pieces, or else of terms, that go together are also read.
    They and the terms come from unlabelled cases too."""

    @property
    def penalty_count(self) -> int:
        return len(self.c)

    @property
    def reads_unlabelled(self) -> bool:
        return self.topics > 0

    def build(self, inputs: int, outputs: int, *_: int, **further: int) -> Network:
        return LinearNetwork(self, inputs, outputs)


class LinearOnCodes(Linear):
    readers = ("codes",)


class LinearNetwork(Network):
    scores_at_once = 2**20
    cases_at_once = 2**14
    weight: Tensor
    bias: Tensor

    def __init__(self, settings: Linear, words: int, outputs: int) -> None:
        super().__init__()
        self.settings = settings
        self.bag = Bag(words, pairs=settings.terms in ("pairs", "pieces"))
        self.pieces = Pieces(words) if settings.terms == "pieces" else None
        self.register_buffer("weight", torch.zeros(0, outputs))
        self.register_buffer("bias", torch.zeros(outputs))
        self.register_load_state_dict_pre_hook(take_saved_shapes)

    def forward(self, batch: Batch) -> Tensor:
        return torch.from_numpy(
            self._logits(self._of_text(Counts.of_batch(batch, self.bag.words, pairs=self.bag.pairs)))
        )

    def score_moments(self, rows: Sequences) -> np.ndarray:
        return np.vstack([self._logits(blocks) for blocks in self._in_runs(rows)])

    def read_once(self, sequences: Sequences) -> Callable[[LinearNetwork], np.ndarray]:
        runs, columns = list(self._in_runs(sequences)), self.beside.of(sequences) if self.beside else None

        def score(network: LinearNetwork) -> np.ndarray:
            logits = np.vstack([network._logits(blocks) for blocks in runs])
            return logits if columns is None or not network.beside else logits + network.beside.logits(columns)

        return score

    def _in_runs(self, rows: Sequences) -> Iterator[list[Terms]]:
        runs = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows.new_items().cumsum() // 2**21)) + 1)
        return (self.blocks(rows.select(own)) for own in runs)

    def learnt_words(self) -> np.ndarray | bool:
        return True if self.settings.terms == "none" else self.bag.learnt_words()

    def learn_terms(self, cases: Sequences, people: np.ndarray, min_people: int, words: Sequence[str]) -> np.ndarray:
        """No label has a part in this. Returns the [terms, topics] for `path`."""
        if self.settings.terms == "none":
            return np.zeros((0, 0), np.float32)
        if nesting := Nesting.of(cases):  # A case counts once, however many moments it has.
            cases, people = cases.select(nesting.longest), people[nesting.longest]
        counts = self.bag.count(replace(cases, overlap=False))
        self.bag.fit(counts, people, min_people, min(MOST_TERMS, MOST_WEIGHTS // len(self.bias)))
        if self.pieces:
            self.pieces.fit(counts, words, self.settings.rarity)
        return topics_of(self._of_text(counts)[-1], self.settings.topics)

    def columns(self, cases: Sequences, topics: np.ndarray) -> Columns:
        text = self.blocks(cases)
        narrowed, used = zip(*map(without_unused, text), strict=True)
        firsts = np.cumsum([0, *(block.shape[1] for block in text)])
        places = np.concatenate([first + own for first, own in zip(firsts, used, strict=False)])
        of_topics = text[-1] @ topics if topics.size else np.zeros((len(cases), 0), np.float32)
        beside = self.beside.of(cases) if self.beside else np.zeros((len(cases), 0), np.float32)
        return Columns([*narrowed, of_topics, beside], places, firsts[-1], topics)

    def blocks(self, cases: Sequences) -> list[Terms]:
        """What it reads of the text, side by side. Any topics are of the last."""
        return self._of_text(self.bag.count(cases))

    def path(self, columns: Columns, targets: np.ndarray) -> Iterator[float]:
        """Fits [cases, classes] probabilities under each penalty in turn, and yields the training loss."""
        blocks = self.emphasised(columns.blocks, targets)
        regression = LogisticRegression(blocks, targets)
        for c in sorted(self.settings.c):
            loss = regression.fit(c)
            *of_terms, of_topics, of_beside, (bias,) = regression.solution
            weight = np.zeros((columns.terms, len(bias)), np.float32)
            scales = (factored(block).of_columns for block in blocks[: len(of_terms)])
            weight[columns.places] = np.vstack([scale * own for scale, own in zip(scales, of_terms, strict=True)])
            weight[columns.terms - len(columns.topics) :] += columns.topics @ of_topics  # A topic is a sum of terms.
            self.weight, self.bias = torch.tensor(weight), torch.tensor(bias)
            if self.beside:
                self.beside.weight.data = torch.tensor(of_beside)
            yield loss

    def emphasised(self, blocks: Sequence[Block], targets: np.ndarray) -> Sequence[Block]:
        """The blocks to fit to these targets. A `Factored` one may get a scale for each column."""
        return blocks

    def _logits(self, blocks: Sequence[Terms]) -> np.ndarray:
        weights = np.split(self.weight.cpu().numpy(), np.cumsum([block.shape[1] for block in blocks]))
        return np.asarray(
            sum(block @ own for block, own in zip(blocks, weights, strict=False)) + self.bias.cpu().numpy()
        )

    def _of_text(self, counts: Counts) -> list[Terms]:
        """Together they have length 1."""
        if not self.pieces:
            return [self.bag.weigh(counts)]
        return [block * np.float32(0.5**0.5) for block in (self.bag.weigh(counts), self.pieces.weigh(counts))]


@dataclass(frozen=True)
class Columns:
    """Training cases as a regression reads them."""

    blocks: list[Block]
    """Those of terms, without the terms that no case has; of topics; and of what is read beside the text."""
    places: np.ndarray
    """Of the terms that are left, among all `terms`."""
    terms: int
    topics: np.ndarray
