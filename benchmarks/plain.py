"""The papers' networks in stock PyTorch layers, each batch padded to its longest case.

They are the benchmarks' baseline and, with `masked`, the tests' reference. Their parameters have
the names of ours, so weights pass between the two.
"""

import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence


def padded(cases):
    """[cases, longest] ids, and the mask of the real ones."""
    ids = pad_sequence([torch.as_tensor(case) for case in cases], batch_first=True)
    lengths = torch.tensor([len(case) for case in cases])
    return ids, torch.arange(ids.shape[1]) < lengths[:, None]


class Block(nn.Module):
    def __init__(self, inputs, filters, size, dropout):
        super().__init__()
        self.first = nn.Conv1d(inputs, filters, size, padding="same", bias=False)
        self.second = nn.Conv1d(filters, filters, size, padding="same", bias=False)
        self.shortcut = nn.Conv1d(inputs, filters, 1, bias=False)
        self.first_norm = nn.BatchNorm1d(filters)
        self.second_norm = nn.BatchNorm1d(filters)
        self.shortcut_norm = nn.BatchNorm1d(filters)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, mask):
        hidden = normalise(self.first_norm, self.first(x), mask).tanh()
        hidden = normalise(self.second_norm, self.second(hidden), mask)
        return self.dropout((hidden + normalise(self.shortcut_norm, self.shortcut(x), mask)).tanh())


def normalise(norm, x, mask):
    """With a mask, the statistics leave out the padding, which comes back as zeros."""
    if mask is None:
        return norm(x)
    rows = x.new_zeros(*mask.shape, x.shape[1])
    rows[mask] = norm(x.transpose(1, 2)[mask])
    return rows.transpose(1, 2)


class Channel(nn.Module):
    def __init__(self, settings, size):
        super().__init__()
        width, filters = settings.embedding_dim, settings.filters
        self.first = nn.Conv1d(width, width, size, padding="same")
        inputs = [width] + [filters] * (settings.blocks - 1)
        self.blocks = nn.ModuleList(Block(n, filters, size, settings.dropout) for n in inputs)

    def forward(self, x, mask):
        x = self.first(x).tanh()
        x = x if mask is None else x * mask[:, None]
        for block in self.blocks:
            x = block(x, mask)
        return x


class PlainMultiResCNN(nn.Module):
    def __init__(self, settings, words, outputs, masked=False):
        super().__init__()
        width = settings.filters * len(settings.kernel_sizes)
        self.masked = masked
        self.embedding = nn.Embedding(words, settings.embedding_dim)
        self.channels = nn.ModuleList(Channel(settings, size) for size in settings.kernel_sizes)
        self.keys = nn.Linear(width, settings.filters)
        self.query = nn.Linear(settings.filters, 1, bias=False)
        self.output = nn.Linear(width, outputs)

    def forward(self, ids, mask):
        x = (self.embedding(ids) * mask[..., None]).transpose(1, 2)
        states = torch.cat([c(x, mask if self.masked else None) for c in self.channels], 1)
        states = states.transpose(1, 2)
        scores = self.query(self.keys(states).tanh()).squeeze(2).masked_fill(~mask, -torch.inf)
        return self.output((scores.softmax(1)[:, None] @ states).squeeze(1))


class PlainCNN(nn.Module):
    def __init__(self, settings, words, outputs):
        super().__init__()
        self.embedding = nn.Embedding(words, settings.embedding_dim)
        self.convolution = nn.Conv1d(settings.embedding_dim, settings.filters, settings.kernel_size, padding="same")
        self.dropout = nn.Dropout(settings.dropout)
        self.hidden = nn.Linear(settings.filters, settings.hidden)
        self.output = nn.Linear(settings.hidden, outputs)

    def forward(self, ids, mask):
        x = self.convolution((self.embedding(ids) * mask[..., None]).transpose(1, 2))
        pooled = x.masked_fill(~mask[:, None], -torch.inf).max(2).values.relu()
        return self.output(self.dropout(self.hidden(self.dropout(pooled)).relu()))


def copy_weights(ours, plain):
    state = ours.state_dict()
    plain.load_state_dict({n: state[n].reshape(v.shape) for n, v in plain.state_dict().items()})


def plain_epoch(network, optimizer, sequences, labels, training, teacher=None):
    """`teacher` is a network and its own input, which a plain loop runs again at every step."""
    device = next(network.parameters()).device
    for rows in torch.from_numpy(np.random.default_rng([0, 1]).permutation(len(sequences))).split(training.batch_size):
        with torch.autocast(device.type, torch.bfloat16, enabled=training.precision == "bfloat16"):
            logits = network(*plain_batch(sequences, rows.numpy(), device)).float()
            loss = nn.functional.cross_entropy(logits, torch.as_tensor(labels[rows.numpy()], device=device))
            if teacher:
                with torch.no_grad():
                    soft = teacher[0].eval()(*plain_batch(teacher[1], rows.numpy(), device)).float()
                loss += nn.functional.kl_div(soft.log_softmax(1), logits.softmax(1), reduction="batchmean")
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return loss.item()


def plain_batch(sequences, rows, device="cpu"):
    chosen = sequences.select(rows)
    return (part.to(device) for part in padded(np.split(chosen.values(), chosen.lengths.cumsum()[:-1])))
