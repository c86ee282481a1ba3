"""The cases in the form that a model reads, with the reader that a saved model will need."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from lupiet_mlflow import cache, terminal
from lupiet_mlflow.cohort.partitions import Partition
from lupiet_mlflow.cohort.prepared import PreparedData
from lupiet_mlflow.cohort.windows import Window
from lupiet_mlflow.errors import ConfigError, ModelError
from lupiet_mlflow.inference.classifier import Reader
from lupiet_mlflow.inference.encoder import Encoder
from lupiet_mlflow.models.embedding import WordArchitecture
from lupiet_mlflow.models.network import Architecture
from lupiet_mlflow.text.embeddings import Embedder, embed_documents
from lupiet_mlflow.text.sequences import Sequences
from lupiet_mlflow.text.subwords import Subwords
from lupiet_mlflow.text.tokens import Tokens, tokenise
from lupiet_mlflow.text.vectors import read_vectors
from lupiet_mlflow.text.vocabulary import Vocabulary, VocabularySettings, fit_vocabulary
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.task import Inputs


@dataclass(frozen=True)
class Reading:
    inputs: Inputs
    reader: Reader
    metrics: dict[str, float] = field(default_factory=dict)


def vocabulary_of(tokens: Tokens, partition: Partition, settings: VocabularySettings) -> Vocabulary:
    return fit_vocabulary(tokens, np.r_[partition.rows["train"], partition.rows["unlabelled"]], settings)


def words(tokens: Tokens, vocabulary: Vocabulary, windows: Sequence[Window]) -> Reading:
    table, size = vocabulary.ids(tokens.lexicon), len(vocabulary.words)
    sequences = {str(window): Sequences(tokens.ids, table, *tokens.spans(window)) for window in windows}
    key = cache.key(tokens.folder.name, vocabulary.words)
    return Reading(Inputs(key, size, sequences), vocabulary, {"vocabulary/size": size})


def with_vectors(reading: Reading, settings: VocabularySettings, model: Architecture) -> tuple[Reading, Architecture]:
    """Adds any pretrained word vectors, and gives the model their width."""
    if not (settings.vectors and isinstance(model, WordArchitecture) and isinstance(reading.reader, Vocabulary)):
        return reading, model
    with terminal.progress("Reading word vectors"):
        vectors = read_vectors(settings.vectors, reading.reader)
    width, name, plain = vectors.table.shape[1], settings.vectors.name, reading.inputs
    if (model := model.with_defaults(embedding_dim=width)).embedding_dim != width:
        raise ConfigError(
            f"model.embedding_dim is {model.embedding_dim}, and {name} has vectors of width {width}. "
            f"Remove the key, or set it to {width}."
        )
    terminal.say(f"{name} has {vectors.coverage:.0%} of the vocabulary's {plain.size - 1:,} words.")
    inputs = Inputs(cache.key(plain.key, vectors.key), plain.size, plain.windows, vectors.table)
    return Reading(inputs, reading.reader, reading.metrics | {"vocabulary/vector_coverage": vectors.coverage}), model


def from_encoder(tokens: Tokens, encoder: Encoder, windows: Sequence[Window]) -> Reading:
    """The encoder's own vocabulary, and its weights to start from."""
    if encoder.spec.unit != "words":
        raise ModelError("An encoder of concepts cannot be fine-tuned on words. Give one that reads words.")
    vocabulary = encoder.reader.vocabulary
    reading = words(tokenise(tokens.data, signs=vocabulary.signs), vocabulary, windows)
    inputs = Inputs(encoder.key, reading.inputs.size, reading.inputs.windows, weights=encoder.weights)
    return Reading(inputs, reading.reader)


def subwords(data: PreparedData, reader: Subwords, windows: Sequence[Window]) -> Reading:
    with terminal.progress("Splitting the text into subwords"):
        tokens = reader.tokenise(data)
    sequences = {str(window): Sequences(tokens.ids, reader.table, *tokens.spans(window)) for window in windows}
    return Reading(Inputs(reader.key, len(reader.table), sequences), reader)


def documents(data: PreparedData, encoder: Embedder, windows: Sequence[Window], executor: Executor) -> Reading:
    with terminal.progress("Embedding documents") as on_progress:
        found = embed_documents(data, max(windows, key=lambda w: w.size), encoder, on_progress, executor.map)
    terminal.say(
        f"Embedded {found.embedded:,} documents and reused {len(found.table) - 1 - found.embedded:,}. "
        f"{found.over_limit:,} are over the encoder's limit."
    )
    first = data.first_documents
    sequences = {str(w): Sequences(found.items, found.table, first, first + data.counts(w)) for w in windows}
    counts: dict[str, float] = {"documents/embedded": found.embedded, "documents/over_limit": found.over_limit}
    return Reading(Inputs(encoder.key, found.table.shape[1], sequences), encoder, counts)
