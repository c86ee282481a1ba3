"""A pretrained transformer, fine-tuned. A long case is covered in pieces, whose states are averaged."""

from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from lupiet_mlflow.models.layers import Dropout
from lupiet_mlflow.models.network import Architecture, Batch, Network
from lupiet_mlflow.settings import FolderOrName
from lupiet_mlflow.text.pretrained import Pretrained, states_of
from lupiet_mlflow.text.sequences import Sequences


class FineTuned(Architecture):
    """`training` defaults to a learning rate of 5e-5, 6 epochs and a patience of 2."""

    readers = ("subwords",)
    training_defaults: ClassVar[dict[str, Any]] = {"learning_rate": 5e-5, "epochs": 6, "patience": 2}
    search_space: ClassVar[dict[str, Any]] = {"learning_rate": {"low": 1e-5, "high": 2e-4, "log": True}}

    type: Literal["transformer"] = "transformer"
    encoder: FolderOrName
    """A transformers model, by its name on the hub or its folder."""
    piece_tokens: int = Field(256, ge=4)
    """The length of a piece, or the model's limit if that is less."""
    max_tokens: int | None = Field(None, ge=2)
    """A longer case loses its middle, so that a teacher still reads the later text."""

    @property
    def limit(self) -> int | None:
        return self.max_tokens

    def build(self, inputs: int, outputs: int) -> Network:
        return _Network(self, outputs)


class _Network(Network):
    def __init__(self, settings: FineTuned, outputs: int) -> None:
        super().__init__()
        self.name, model = settings.encoder, Pretrained(settings.encoder)
        self.encoder = model.new_network()
        for name, parameter in self.encoder.named_parameters():
            parameter.requires_grad_(not name.startswith("pooler."))  # It is never used.
        self.opening = model.frame[0][:1]
        self.piece = min(settings.piece_tokens, model.limit(self.encoder)) - len(self.opening)
        self.dropout = Dropout(0.1)
        with torch.no_grad():
            width = states_of(self.encoder.eval(), model.sample(1)).shape[-1]
        self.output = nn.Linear(width, outputs)

    def start(self, training: Sequences, vectors: np.ndarray | None) -> None:
        self.encoder.load_state_dict(Pretrained(self.name).network.state_dict())

    def forward(self, batch: Batch) -> Tensor:
        cases = np.split(batch.values, batch.lengths.cumsum()[:-1])
        pieces = [
            (number, torch.tensor([*self.opening, *piece]))
            for number, case in enumerate(cases)
            for piece in np.array_split(case, -(-len(case) // self.piece))
        ]
        sums = torch.zeros(len(cases), self.output.in_features, device=batch.device)
        counts = np.zeros((len(cases), 1), np.float32)
        # Pieces within a factor of two in length go together, so that padding is under a half.
        for size in sorted({len(ids).bit_length() for _, ids in pieces}):
            owners, alike = zip(*(piece for piece in pieces if len(piece[1]).bit_length() == size), strict=True)
            lengths = np.array([len(ids) for ids in alike])
            mask = batch.tensor(np.arange(lengths.max()) < lengths[:, None])
            ids = batch.tensor(pad_sequence(list(alike), batch_first=True).numpy())
            states = states_of(self.encoder, ids, mask.long())
            sums = sums.index_add(0, batch.tensor(np.array(owners)), (states.float() * mask[..., None]).sum(1))
            np.add.at(counts[:, 0], list(owners), lengths)
        return self.output(self.dropout(sums / batch.tensor(counts)))
