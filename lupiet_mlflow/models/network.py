"""What every architecture is: settings that build a network, which reads batches without padding."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from lupiet_mlflow.devices import best_device
from lupiet_mlflow.settings import Settings
from lupiet_mlflow.text.sequences import Sequences

GPU_SCORES_AT_ONCE = 2**17


@dataclass(frozen=True)
class Batch:
    """It stays on the host, so that working out shapes and indices never waits for the device."""

    values: np.ndarray
    """All the cases end to end: [items] word ids, or [items, width] document vectors."""
    lengths: np.ndarray
    device: torch.device
    further: Mapping[str, Batch] = field(default_factory=dict)
    """From the model's other readers, by their names."""

    @classmethod
    def of(cls, sequences: Sequences, device: torch.device | str = "cpu") -> Self:
        further = {name: cls.of(own, device) for name, own in sequences.further.items()}
        return cls(np.asarray(sequences.values()), sequences.lengths, torch.device(device), further)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    @cached_property
    def cases(self) -> np.ndarray:
        """[items]: the case of each."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)


class Beside(nn.Module):
    """A linear layer on the readers that give one vector for each case, such as its features."""

    def __init__(self, widths: Mapping[str, int], outputs: int) -> None:
        super().__init__()
        self.readers = sorted(widths)
        self.weight = nn.Parameter(torch.zeros(sum(widths.values()), outputs))

    def of(self, cases: Sequences) -> np.ndarray:
        """[cases, columns]."""
        return np.hstack([own.table[own.items[own.starts]] for own in map(cases.further.__getitem__, self.readers)])

    def logits(self, columns: np.ndarray) -> np.ndarray:
        """Unlike BLAS, einsum gives equal rows equal sums wherever they stand."""
        return np.asarray(np.einsum("ij,jk->ik", columns, self.weight.detach().cpu().numpy()))

    def forward(self, batch: Batch) -> Tensor:
        columns = np.hstack([batch.further[name].values for name in self.readers])
        return torch.from_numpy(columns).to(self.weight.device, non_blocking=True) @ self.weight


class Network(nn.Module):
    """`forward` takes a `Batch` and gives [cases, outputs] logits."""

    output: nn.Linear
    scores_at_once: ClassVar[int] = 2**13
    """Items in a batch that is scored on a CPU. By default, few enough for their states to fit its cache."""
    cases_at_once: ClassVar[int] = 256

    def __init__(self) -> None:
        super().__init__()
        self.beside: Beside | None = None

    def __call__(self, batch: Batch, **options: Any) -> Any:
        logits = super().__call__(batch, **options)
        return logits + self.beside(batch).to(logits.device) if self.beside else logits

    def read_beside(self, widths: Mapping[str, int], outputs: int) -> None:
        """Adds a linear function of these readers' vectors to its logits."""
        self.beside = Beside(widths, outputs)

    def start(self, training: Sequences, vectors: np.ndarray | None) -> None:
        """Sets what a new network takes from its training input and from word vectors."""

    def load_first_part(self, state: dict[str, Tensor]) -> None:
        """Takes the finished weights of its architecture's `first_part`."""

    def note_training_input(self, training: Sequences) -> None:
        """Notes the input that a network, new or not, is about to train on."""

    def learnt_words(self) -> np.ndarray | bool:
        """Which words of the vocabulary it can tell from an unknown one."""
        return True

    @torch.no_grad()
    def score(self, sequences: Sequences, **options: Any) -> np.ndarray:
        """The output for each case, in float32. Cases with equal input tie exactly."""
        self.eval()
        beside = self.beside.readers if self.beside else []
        of_text = replace(
            sequences, further={name: own for name, own in sequences.further.items() if name not in beside}
        )
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            outputs = self.score_moments(sequences) if sequences.overlap else None
            if outputs is None:
                distinct, inverse = of_text.distinct()
                scored = [super(Network, self).__call__(batch, **options) for batch in self.batches(distinct)]
                outputs = torch.cat(scored).float().cpu().numpy()[inverse]
        return outputs + self.beside.logits(self.beside.of(sequences)) if self.beside else outputs

    def read_once(self, sequences: Sequences) -> Callable[[Any], np.ndarray] | None:
        """`score` for any network that differs from this one only in its weights, if they can share the reading."""
        return None

    def score_moments(self, rows: Sequences) -> np.ndarray | None:
        """`forward` for rows that overlap, if it can read what they share only once."""
        return None

    def batches(self, sequences: Sequences) -> Iterator[Batch]:
        """To score, in order."""
        device = next(iter(self.state_dict().values())).device
        items = self.scores_at_once if device.type == "cpu" else max(self.scores_at_once, GPU_SCORES_AT_ONCE)
        return (Batch.of(sequences.select(rows), device) for rows in sequences.runs(items, self.cases_at_once))


class Architecture(Settings, ABC):
    readers: ClassVar[tuple[str, ...]] = ("words",)
    """The names of its readers. A `Batch` holds the first one's input, and the others' in `further`."""
    training_defaults: ClassVar[dict[str, Any]] = {}
    search_space: ClassVar[dict[str, Any]] = {}
    """What a search of the architecture varies, unless the config says otherwise."""

    type: str

    @abstractmethod
    def build(self, inputs: int, outputs: int, *_: Any, **further: Any) -> Network:
        """`inputs` is the first reader's `size`. Each further reader's comes under its name."""

    def assemble(self, inputs: int, outputs: int, **further: int) -> Network:
        """`build`, and any `further` reader that the architecture does not name is read beside it."""
        network = self.build(inputs, outputs, **{name: further.pop(name) for name in self.readers[1:]})
        if further:
            network.read_beside(further, outputs)
        return network

    def load(self, inputs: int, outputs: int, weights: Path, **further: int) -> Network:
        """A finished network. Building it leaves the caller's random numbers as they were."""
        with torch.random.fork_rng(devices=[]):
            network = self.assemble(inputs, outputs, **further)
        network.load_state_dict(load_file(weights))
        return network.to(best_device())

    @property
    def limit(self) -> int | None:
        """The most items that a case may have."""
        return None

    @property
    def penalty_count(self) -> int | None:
        """For a model that takes no steps: how many penalties validation compares, in place of epochs."""
        return None

    @property
    def reads_unlabelled(self) -> bool:
        """Whether it learns from the text of unlabelled cases, even if no teacher labels them."""
        return False

    @property
    def first_part(self) -> Architecture | None:
        """A model that is trained first, on the same objective, and then built into this one."""
        return None

    def suited_to(self, tokens: int) -> Self:
        """With the settings that the user left open fitted to this many training tokens."""
        return self
