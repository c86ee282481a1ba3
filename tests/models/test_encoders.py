import numpy as np
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from benchmarks.plain import PlainCNN, copy_weights, padded
from lupiet_mlflow.models.cnn import CNN
from lupiet_mlflow.models.dan import DAN
from lupiet_mlflow.models.network import Batch
from tests.networks import WORDS, assert_same_gradients, random_cases, sequences_of


def built(settings):
    torch.manual_seed(0)
    network = settings.build(WORDS, 3)
    network.known[:] = True
    return network


@given(
    lengths=st.lists(st.integers(1, 70), min_size=1, max_size=6),
    size=st.sampled_from([1, 3, 5]),
    filters=st.sampled_from([1, 7, 130]),
)
@example(lengths=[1, 25_000, 16, 17], size=5, filters=130)
@example(lengths=[1], size=5, filters=7)
def test_the_cnn_has_the_outputs_and_gradients_of_a_padded_network(lengths, size, filters):
    settings = CNN(embedding_dim=6, filters=filters, kernel_size=size, hidden=9, dropout=0)
    ours, plain, cases = built(settings), PlainCNN(settings, WORDS, 3), random_cases(lengths)
    copy_weights(ours, plain)

    found, expected = ours(Batch.of(sequences_of(cases))), plain(*padded(cases))

    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)
    assert_same_gradients(ours, found, plain, expected)
    np.testing.assert_allclose(ours.score(sequences_of(cases)), expected.detach(), atol=1e-5)


def test_the_dan_averages_the_set_of_a_cases_words():
    network = built(DAN(embedding_dim=4, hidden=5))

    pooled = network.score(sequences_of([[3, 7, 7, 7, 3], [7]]), layers=["pool"])

    table = network.embedding.weight.detach()
    np.testing.assert_allclose(pooled, torch.stack([(table[3] + table[7]) / 2, table[7]]), atol=1e-6)


def test_the_dan_counts_all_unmet_words_as_one():
    network = built(DAN(embedding_dim=4, hidden=5))
    network.known[40:] = False
    np.testing.assert_allclose(*network.score(sequences_of([[3, 41, 42, 0], [3, 0]])), atol=1e-6)


def test_the_codes_layer_is_the_sigmoid_of_the_logits():
    network, cases = built(CNN(embedding_dim=4, filters=4, hidden=5)), sequences_of([[1, 2], [3]])
    expected = 1 / (1 + np.exp(-network.score(cases)))
    np.testing.assert_allclose(network.score(cases, layers=["codes"]), expected, atol=1e-6)
