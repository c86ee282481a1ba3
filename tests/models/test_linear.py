from collections import Counter
from dataclasses import replace
from itertools import pairwise
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from lupiet_mlflow.models.bag import Bag
from lupiet_mlflow.models.counts import Counts
from lupiet_mlflow.models.document_lstm import DocumentLSTM
from lupiet_mlflow.models.linear import Linear
from lupiet_mlflow.models.svm import Block, Machine
from lupiet_mlflow.text.sequences import Sequences
from tests.networks import WORDS, random_cases, sequences_of

CASES = [case % 6 + 1 for case in random_cases([25] * 60)]


SPELLINGS = ["", "seizure", "seizures", "siezure", "a", "rash", "rashes"]


def fitted(model, cases, targets):
    network = model.assemble(
        WORDS, targets.shape[1], **{name: own.table.shape[1] for name, own in cases.further.items()}
    )
    topics = network.learn_terms(cases, np.arange(len(cases)), 3, SPELLINGS)
    list(network.path(network.columns(cases, topics), targets))
    return network


def test_pieces_topics_and_features_are_further_columns_of_scikit_learns_regression():
    rng, texts = np.random.default_rng(0), [" ".join(SPELLINGS[word] for word in case) for case in CASES]
    features, labels = rng.normal(size=(60, 3)), rng.integers(0, 2, 60)
    words, pieces = (
        TfidfVectorizer(sublinear_tf=True, **options).fit_transform(texts).toarray() / 2**0.5
        for options in (
            {"token_pattern": r"\w+", "ngram_range": (1, 2)},
            {"analyzer": "char_wb", "ngram_range": (4, 4)},
        )
    )
    columns = np.c_[words, pieces, pieces / np.sqrt(pieces.var(axis=0).sum()), features]  # All topics are a rotation.
    expected = (
        LogisticRegression(alpha=1 / 3, tol=1e-8, max_iter=1000).fit(columns[:50], labels[:50]).predict_proba(columns)
    )

    cases = replace(sequences_of(CASES), further={"features": Sequences.of_rows(features)})
    network = fitted(Linear(c=3, terms="pieces", topics=100), cases, np.eye(2)[labels] * (np.arange(60) < 50)[:, None])

    np.testing.assert_allclose(softmax(network.score(cases), axis=1), expected, atol=3e-3)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_linear_model_is_scikit_learns_tf_idf_and_logistic_regression(classes):
    labels = np.array([np.sum(case == 1) % classes for case in CASES])
    features = TfidfVectorizer(token_pattern=r"\d+", ngram_range=(1, 2), sublinear_tf=True).fit_transform(
        " ".join(map(str, case)) for case in CASES
    )
    expected = LogisticRegression(alpha=1 / 10, tol=1e-8, max_iter=1000).fit(features, labels).predict_proba(features)

    network = fitted(Linear(c=10), sequences_of(CASES), np.eye(classes)[labels])

    np.testing.assert_allclose(softmax(network.score(sequences_of(CASES)), axis=1), expected, atol=2e-3)


@given(cases=st.lists(st.lists(st.integers(0, 4), max_size=12), min_size=1, max_size=6), runs=st.integers(1, 3))
def test_counts_are_those_of_known_words_and_pairs_however_the_cases_are_batched(cases, runs):
    parts = [part for part in np.array_split(np.arange(len(cases)), runs) if len(part)]
    with mock.patch.object(Sequences, "runs", return_value=parts):
        counts = Counts.of(sequences_of(cases), WORDS, pairs=True)

    for case, row in zip(cases, counts.by_case.toarray(), strict=True):
        expected = Counter([*filter(None, case), *(a * WORDS + b for a, b in pairwise(case) if a and b)])
        assert {term: count for term, count in zip(counts.terms, row, strict=True) if count} == expected


def test_rarity_is_a_power_of_the_pieces_idf():
    cases, targets = sequences_of([[1, 5], [1], [1], [4]]), np.eye(2)[[0, 1, 0, 1]]
    usual, rarer = (fitted(Linear(c=1, terms="pieces", rarity=power), cases, targets).pieces.idf for power in (1, 3))
    assert sorted(set(usual.tolist())) == pytest.approx([1 + np.log(5 / 4), 1 + np.log(5 / 2)])
    np.testing.assert_allclose(rarer, usual**3)


def test_cases_with_no_known_word_get_the_classes_rates():
    network = fitted(Linear(c=1), unknown := sequences_of([[0, 0]] * 4), np.eye(2)[[0, 0, 0, 1]])
    np.testing.assert_allclose(softmax(network.score(unknown), axis=1)[:, 1], 0.25, atol=1e-3)


def test_a_pair_of_words_is_kept_only_if_three_people_share_it():
    bag = Bag(WORDS)
    bag.fit(
        bag.count(sequences_of([[1, 2]] * 4 + [[3, 4]] * 3)), np.array([0, 0, 1, 1, 2, 3, 4]), min_people=3, most=100
    )
    assert bag.terms[bag.terms >= WORDS].tolist() == [3 * WORDS + 4]


def test_the_svm_on_inner_products_is_a_linear_svm_on_scaled_blocks():
    rng, training = np.random.default_rng(0), np.arange(40)
    parts = [1000 * rng.normal(size=(60, 5)) + 7, rng.normal(size=(60, 30)) / 1000]
    labels = (parts[0][:, 0] / 1000 + 1000 * parts[1][:, 0] > 0.8).astype(int)
    scaled = np.hstack([(p - p[training].mean(0)) / np.sqrt(p[training].var(0).sum()) for p in parts])
    expected = (
        SVC(C=3, kernel="linear", class_weight="balanced").fit(scaled[:40], labels[:40]).decision_function(scaled)
    )

    blocks = [Block.of(part, training) for part in parts]
    products = sum(block.products for block in blocks)
    machine = Machine.fit(products, training, labels, 2, c=3)
    scores = machine.scores(products, np.arange(60))

    assert np.corrcoef(scores[:, 1], expected)[0, 1] > 0.9999
    raw = [block.weights(training, machine.duals) for block in blocks]
    np.testing.assert_allclose(
        sum(p @ w + b for p, (w, b) in zip(parts, raw, strict=True)) + machine.bias, scores, atol=1e-6
    )


def test_the_lstm_is_read_at_each_cases_last_real_step():
    torch.manual_seed(0)
    network, table = DocumentLSTM(encoder="any", hidden=5, layers=2).build(4, 2).eval(), torch.randn(9, 4)

    found = network.score(Sequences.end_to_end(np.arange(1, 9), table.numpy(), np.array([1, 5, 2])))

    alone = [network.output(network.lstm(case)[0][-1]) for case in table[1:].split([1, 5, 2])]
    np.testing.assert_allclose(found, torch.stack(alone).detach(), atol=1e-6)
