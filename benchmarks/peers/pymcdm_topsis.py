"""pymcdm's TOPSIS, making rankings and nothing else."""

from time import perf_counter

import numpy as np
from pymcdm.methods import TOPSIS
from pymcdm.normalizations import vector_normalization

WEIGHTS = np.array([0.17, 0.17, 0.16, 0.5])


def seconds_to_rank(servers: int, rankings: int) -> float:
    """Time some rankings. The time does not depend on the values, so they are random."""
    criteria = np.random.default_rng(1).uniform(1, [24, 256, 20, 1000], (servers, 4))
    method, benefits = TOPSIS(vector_normalization), np.ones(4)
    began = perf_counter()
    for _ in range(rankings):
        method(criteria, WEIGHTS, benefits, validation=False).argmax()
    return perf_counter() - began


def scores(criteria: np.ndarray) -> np.ndarray:
    return TOPSIS(vector_normalization)(criteria, WEIGHTS, np.ones(4), validation=False)
