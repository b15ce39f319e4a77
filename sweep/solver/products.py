"""Matrix products on stacks of row vectors.

All go through SciPy's BLAS, as the factorisations do: NumPy ships a second copy, whose idle threads
spin against the first. A C-ordered stack (..., m) is a Fortran matrix with one vector a column, so
nothing is copied.
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from scipy.linalg import blas, lapack

from sweep.cells import Array

PROBES = 3
_LONGEST = 2**31 - 1  # SciPy's BLAS and LAPACK count a vector's entries in 32 bits


def _columns(vectors: Array) -> Array:
    return vectors.reshape(-1, vectors.shape[-1]).T


def times(matrix: Array, vectors: Array, *, transposed: bool = False) -> Array:
    """A v, or Aᵀ v, for each v. A is Fortran-ordered."""
    product = blas.dgemm(1.0, matrix, _columns(vectors), trans_a=transposed)
    return product.T.reshape(*vectors.shape[:-1], -1)


def triangle_times(lower: Array, vectors: Array, *, transposed: bool = False) -> Array:
    """L v, or Lᵀ v, for each v."""
    product = blas.dtrmm(1.0, lower, _columns(vectors), lower=True, trans_a=transposed)
    return product.T.reshape(vectors.shape)


def symmetric_times(lower: Array, vectors: Array) -> Array:
    """S v for each v, given the lower triangle of S."""
    return blas.dsymm(1.0, lower, _columns(vectors), lower=True).T.reshape(vectors.shape)


def each_times(matrices: Array, vectors: Array, *, transposed: bool = False) -> Array:
    """`times` for each of A square matrices and its own vectors, (A, ..., m).

    Several come together only if they are too small for threads, so NumPy can do them in one call.
    """
    if len(matrices) == 1:
        return times(matrices[0], vectors, transposed=transposed)
    rows = vectors.reshape(len(matrices), -1, vectors.shape[-1])
    return (rows @ (matrices if transposed else matrices.mT)).reshape(vectors.shape)


def each_symmetric_times(lowers: Iterable[Array], vectors: Array) -> Array:
    """`symmetric_times` for each of A matrices and its own vectors, (A, ..., m)."""
    return np.array([symmetric_times(*pair) for pair in zip(lowers, vectors)])


def dot(left: Array, right: Array) -> Array:
    """Inner products along the last axis."""
    return np.vecdot(left, right)


def add_multiple(total: Array, factor: float, part: Array) -> None:
    """total += factor · part, with no temporary copy. Both are Fortran-ordered."""
    into, source = total.T.ravel(), part.T.ravel()
    for start in range(0, len(into), _LONGEST):
        piece = slice(start, start + _LONGEST)
        blas.daxpy(source[piece], into[piece], a=factor)


def unpack(packed: Array, m: int) -> Array:
    """The lower triangle (m, m), Fortran-ordered, whose columns follow each other in `packed`."""
    if m * (m + 1) <= _LONGEST:
        return lapack.dtpttr(m, packed, uplo="L")[0]
    lower = np.zeros((m, m), order="F")
    lower.T[~np.tri(m, k=-1, dtype=bool)] = packed
    return lower


def form_q(reflectors: Array, tau: Array) -> Array:
    """Turn the reflectors of a square QR into Q, in place."""
    m = len(reflectors)
    work = reflectors
    if m % 256 == 0:  # a row's entries would share few lines of the cache, which costs a fifth more
        work = np.zeros((m + 8, m), order="F")
        work[:m] = reflectors
    reflectors[:] = lapack.dorgqr(work, tau, lwork=64 * m, overwrite_a=True)[0][:m]
    return reflectors


def halve_diagonal(lower: Array) -> Array:
    """Turn the lower triangle of S, in place, into the H with S = H + Hᵀ."""
    np.einsum("ii->i", lower)[...] *= 0.5
    return lower


@lru_cache(maxsize=32)
def probes(size: int) -> Array:
    """A few fixed Gaussian vectors, whose solutions and residuals measure rounding errors."""
    return np.random.default_rng(size).standard_normal((PROBES, size))
