"""What can be checked of the GPU path without a GPU.

PyTorch's `meta` device holds no values, so a step that would make the host wait for a GPU fails on it.
"""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from lupiet_mlflow.devices import is_out_of_memory
from lupiet_mlflow.models.cnn import CNN
from lupiet_mlflow.models.dan import DAN
from lupiet_mlflow.models.document_lstm import DocumentLSTM
from lupiet_mlflow.models.hybrid import Hybrid
from lupiet_mlflow.models.multirescnn import MultiResCNN
from lupiet_mlflow.models.network import Batch
from lupiet_mlflow.models.transformer import FineTuned
from lupiet_mlflow.text.sequences import Sequences
from lupiet_mlflow.training.objectives import Codes, Distillation, cross_entropy
from tests.networks import WORDS, random_cases, sequences_of

MOVES = (torch.ops.aten._to_copy.default, torch.ops.aten.copy_.default)
LOSSES = {
    "labels": (cross_entropy, [np.zeros(3, int)]),
    "soft labels": (cross_entropy, [np.ones((3, 2), np.float32)]),
    "codes": (Codes.loss, [np.ones((3, 2), bool)]),
    "paper": (Distillation().loss, [np.zeros(3, int), np.ones((3, 2), np.float32)]),
    "hinton": (Distillation(form="hinton").loss, [np.zeros(3, int), np.ones((3, 2), np.float32)]),
}


class OneDevice(TorchDispatchMode):
    """As on CUDA, only a single number may come from the CPU. `meta` itself lets much more through."""

    def __init__(self, may_read_back=False):
        super().__init__()
        self.may_read_back = may_read_back

    def __torch_dispatch__(self, operation, _, arguments=(), options=None):
        if self.may_read_back and operation is torch.ops.aten._local_scalar_dense.default:
            return False
        tensors = [own for own in tree_leaves((arguments, options)) if isinstance(own, torch.Tensor) and own.ndim]
        takes_lengths = "pack_padded" in str(operation)  # Those must be on the CPU.
        assert len({own.device for own in tensors}) < 2 or operation in MOVES or takes_lengths, operation
        return operation(*arguments, **options or {})


def test_the_check_finds_a_stray_tensor():
    with OneDevice(), pytest.raises(AssertionError):
        torch.zeros(3, device="meta")[torch.tensor([0])]


@pytest.fixture(params=["multirescnn", "cnn", "dan", "hybrid", "document_lstm", "transformer"])
def model(request, tiny_transformer):
    others = DocumentLSTM(encoder="any"), FineTuned(encoder=str(tiny_transformer))
    return next(own for own in (MultiResCNN(), CNN(), DAN(), Hybrid(), *others) if own.type == request.param)


def network_and_batch(model, device, longest=3000):
    cases = sequences_of(random_cases([1, 30, longest]))
    if "documents" in model.readers:
        cases = replace(cases, table=np.eye(WORDS, dtype=np.float32), limit=4)
    batch = Batch.of(replace(cases, further={"features": Sequences.of_rows(np.ones((3, 4)))}), device)
    return model.assemble(WORDS, 2, features=4).to(device), batch


def test_a_step_under_each_loss_stays_on_one_device_and_reads_nothing_back(model, monkeypatch):
    network, batch = network_and_batch(model, "meta")
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # It does not know this device.

    with OneDevice(may_read_back=model.type == "transformer"):  # Its library asks whether a mask is all ones.
        logits = network(batch)
        sum(loss(logits, *map(batch.tensor, targets)).sum() for loss, targets in LOSSES.values()).backward()

    assert {own.grad.device.type for own in network.parameters() if own.requires_grad} == {"meta"}


def test_a_step_in_mixed_precision_is_near_that_in_full_precision(model):
    network, batch = network_and_batch(model, "cpu", longest=300)

    def step(is_mixed):
        torch.manual_seed(0)
        with torch.autocast("cpu", torch.bfloat16, enabled=is_mixed):
            logits = network(batch).float()
        logits.sum().backward()
        return logits.detach()

    np.testing.assert_allclose(step(is_mixed=True), step(is_mixed=False), atol=0.1)
    assert all(own.grad.isfinite().all() for own in network.parameters() if own.requires_grad)


@pytest.mark.parametrize(
    ("error", "is_of_memory"),
    [
        (MemoryError(), True),
        (torch.OutOfMemoryError("Tried to get 2 GiB."), True),
        (RuntimeError("CUDA error: out of memory"), True),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"), True),
        (RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"), True),
        (RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 4 bytes."), True),
        (RuntimeError("std::bad_alloc"), True),
        (RuntimeError("CUDA error: device-side assert triggered"), False),
    ],
)
def test_each_form_of_running_out_of_memory_is_known(error, is_of_memory):
    assert is_out_of_memory(error) == is_of_memory


def test_so_is_a_real_allocation_that_fails():
    with pytest.raises(RuntimeError) as failed:
        torch.empty(2**60, dtype=torch.uint8)
    assert is_out_of_memory(failed.value)
