"""Matrix products on stacks of row vectors.

All go through SciPy's BLAS, as the factorisations do: NumPy ships a second copy, whose idle threads spin against
the first. A C-ordered stack (..., m) is a Fortran matrix with one vector a column, so nothing is copied.
"""

from functools import lru_cache

import numpy as np
from scipy.linalg import blas

from sweep.cells import Array

PROBES = 3


def _columns(vectors: Array) -> Array:
    return vectors.reshape(-1, vectors.shape[-1]).T


def times(matrix: Array, vectors: Array, *, transposed: bool = False) -> Array:
    """A v, or Aᵀ v, for each v. A is Fortran-ordered."""
    return blas.dgemm(1.0, matrix, _columns(vectors), trans_a=transposed).T.reshape(
        *vectors.shape[:-1], -1
    )


def triangle_times(lower: Array, vectors: Array, *, transposed: bool = False) -> Array:
    """L v, or Lᵀ v, for each v."""
    return blas.dtrmm(1.0, lower, _columns(vectors), lower=True, trans_a=transposed).T.reshape(
        vectors.shape
    )


def symmetric_times(lower: Array, vectors: Array, factor: float = 1.0) -> Array:
    """factor · S v for each v, given the lower triangle of S."""
    return blas.dsymm(factor, lower, _columns(vectors), lower=True).T.reshape(vectors.shape)


def dot(left: Array, right: Array) -> Array:
    """Inner products along the last axis."""
    return np.vecdot(left, right)


def halve_diagonal(lower: Array) -> Array:
    """Turn the lower triangle of S, in place, into the H with S = H + Hᵀ."""
    np.einsum("ii->i", lower)[...] *= 0.5
    return lower


@lru_cache(maxsize=32)
def probes(size: int) -> Array:
    """A few fixed Gaussian vectors, whose solutions and residuals measure rounding errors."""
    return np.random.default_rng(size).standard_normal((PROBES, size))
