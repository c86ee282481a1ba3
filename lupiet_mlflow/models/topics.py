"""Topics: what unlabelled cases show of which terms go together."""

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

TOPIC_CASES = 20_000


def topics_of(cases: sparse.csr_array, count: int) -> np.ndarray:
    """[terms, topics]: the directions in which the cases differ most, as in latent semantic analysis.

    They are scaled so that the cases' topics have a total variance of 1.
    """
    from sklearn.utils.extmath import randomized_svd

    sample = cases[:: -(-cases.shape[0] // TOPIC_CASES)]
    if not (count := min(count, *sample.shape)):
        return np.zeros((cases.shape[1], 0), np.float32)
    with threadpool_limits(1, "blas"):
        of_cases, sizes, of_terms = randomized_svd(sample, count, n_iter=2, random_state=0)
    return np.ascontiguousarray(of_terms.T / max(1e-3, np.sqrt((of_cases * sizes).var(axis=0).sum())), np.float32)
