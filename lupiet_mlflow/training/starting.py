"""What a job starts from: its examples, and its network before the first step."""

from dataclasses import replace

import numpy as np
import torch
from safetensors.torch import load_file

from lupiet_mlflow.models.associations import association_vectors
from lupiet_mlflow.models.encoder import EncoderArchitecture
from lupiet_mlflow.models.network import Network
from lupiet_mlflow.text.sequences import Sequences
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.objectives import Examples, Teacher
from lupiet_mlflow.training.result import Result


def examples_of(job: Job) -> tuple[Sequences, Examples]:
    """The objective's examples, once for each window that the job trains on."""
    teachers = [Teacher((other.window, other.model), other.rows, Result(other).logits) for other in job.teachers]
    examples = job.objective.examples(job.task, job.rows, teachers)
    first, *others = (job.sequences(examples.rows, w) for w in (job.window, *job.also_windows))
    again = np.tile(np.arange(len(examples.rows)), 1 + len(others))
    return first.followed_by(*others), replace(
        examples,
        rows=examples.rows[again],
        targets=tuple(target[again] for target in examples.targets),
    )


def new_network(job: Job, training: Sequences) -> Network:
    torch.manual_seed(job.seed)
    network = job.model.build(job.inputs.size, job.task.outputs, **job.further_sizes)
    if job.start_from:
        network.load_state_dict(load_file(Result(job.start_from).weights))
    elif job.first_part:
        network.load_first_part(load_file(Result(job.first_part).weights))
    elif job.inputs.weights:
        network.load_state_dict(load_file(job.inputs.weights) | network.output.state_dict(prefix="output."))
    else:
        network.start(training, _word_vectors(job, training))
    if job.task.labels.ndim == 2:
        # Codes are rare. Starting from their rates spares the first epochs from learning only that.
        rates = (job.task.labels[job.rows].sum(axis=0) + 0.5) / (len(job.rows) + 1)
        network.output.bias.data = torch.from_numpy(rates).float().logit()
    network.note_training_input(training)
    return network


def _word_vectors(job: Job, training: Sequences) -> np.ndarray | None:
    model, pretraining = job.model, job.task.labels.ndim == 2
    if job.inputs.vectors is None and pretraining and isinstance(model, EncoderArchitecture) and model.code_vectors:
        found = association_vectors(training, job.task.labels[job.rows], job.inputs.size, model.embedding_dim)
        return None if found is None else found * model.code_vector_gain
    return job.inputs.vectors
