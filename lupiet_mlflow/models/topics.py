"""Topics: what unlabelled cases show of which terms go together."""

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

TOPIC_CASES = 20_000


def topics_of(cases: sparse.csr_array, count: int) -> np.ndarray:
    """[terms, topics]: the directions in which the cases differ most, as in latent semantic analysis."""
    from sklearn.utils.extmath import randomized_svd

    sample = cases[:: -(-cases.shape[0] // TOPIC_CASES)]
    if not (count := min(count, *sample.shape)):
        return np.zeros((cases.shape[1], 0), np.float32)
    with threadpool_limits(1, "blas"):
        return np.ascontiguousarray(randomized_svd(sample, count, n_iter=2, random_state=0)[2].T)
