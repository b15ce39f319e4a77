"""‖T⁻¹Y‖² for tridiagonal matrices T, at the speed of matrix products and without forming T⁻¹Y."""

import math
from functools import lru_cache

import numpy as np
from scipy.linalg import blas

from sweep.cells import EPS, Array
from sweep.solver.estimate import TOLERANCE

_LONGEST_BLOCK = 32
_LOG_RANGE = 400.0  # the links within a block multiply to no less than e to the minus this
_WEAKEST_LINK = 1e-170  # stands for a zero
_MOST_ROUNDING = TOLERANCE / 10  # Gaussian designs at n = 1,600 stay 500 times below this


def inverse_norms(pivots: Array, multipliers: Array, y: Array) -> Array:
    """‖T⁻¹Y‖²_F = Σ T⁻²_ij y_i · y_j over the rows of each Y (A, m, m), for B matrices T = LDLᵀ.

    pivots, multipliers: (A, B, m), the diagonal of D, and the subdiagonal of L followed by a zero.

    For i ≤ j, T⁻²_ij = P_j/P_i · (s_j + g_j (τ_j − τ_i)), where P_j = Π_{k<j} (−l_k) is a product
    of links, and the rest are the `_generators`. That has rank two above the diagonal. P would
    underflow, so it starts again in each block of rows.

    The terms cancel, as τ_j − τ_i does after a tiny pivot. Their rounding is about
    ε Σ (s_j + g_j τ_j) ‖y_j‖², and the result, (A, B), is NaN where that matters.
    """
    s, g, tau = _generators(pivots, multipliers)
    links = -multipliers[..., :-1]
    links[np.abs(links) < _WEAKEST_LINK] = _WEAKEST_LINK
    norms = _in_blocks(y, links, s, g, tau)
    rounding = EPS * np.vecdot(s + g * tau, np.vecdot(y, y)[:, None])
    return np.where(rounding <= _MOST_ROUNDING * norms, norms, np.nan)


def _in_blocks(y: Array, links: Array, s: Array, g: Array, tau: Array) -> Array:
    """Cut the rows into equal blocks, the last filled with rows y = 0, and take the `_sum`."""
    spectra, shifts, m = s.shape
    blocks = math.ceil(m / _block_length(links))
    size = math.ceil(m / blocks)
    if blocks * size > m:
        y = np.hstack([y, np.zeros((spectra, blocks * size - m, m))])
    y = y.reshape(spectra, blocks, size, m).swapaxes(0, 1)
    inner = (y @ y.mT) * _upper_half(size)
    padded = np.ones((4, spectra, shifts, blocks * size))
    padded[0, ..., : m - 1] = links
    padded[1:, ..., :m] = s, g, tau
    parts = padded.reshape(4, spectra, shifts, blocks, size).transpose(0, 3, 1, 2, 4)
    step = max(1, 2**18 // (spectra * m * blocks))  # shifts whose partial sums take 4 MB
    return np.hstack([_sum(y, inner, *parts[..., j : j + step, :]) for j in range(0, shifts, step)])


def _block_length(links: Array) -> int:
    steepest = -math.log(np.abs(links).min(initial=0.5))
    return min(_LONGEST_BLOCK, int(_LOG_RANGE / steepest))


@lru_cache(maxsize=_LONGEST_BLOCK)
def _upper_half(size: int) -> Array:
    """Weights that turn a symmetric sum into half of it, over i ≤ j."""
    return np.tri(size).T - np.eye(size) / 2


def _sum(y: Array, inner: Array, links: Array, s: Array, g: Array, tau: Array) -> Array:
    """The sum over pairs of rows within a block, and over those in different ones; shape (A, B).

    y: (blocks, A, size, m). inner: its blocks' halved Grams. The others: (blocks, A, B, size).
    Pairs across blocks factor into a weight with which row i leaves its block, the links through
    the blocks between, and a weight with which row j is entered.
    """
    # s_j + g_j (τ_j − τ_i) is a sum of two products, which are stacked along the axis of B.
    of_i = np.concatenate([np.ones_like(tau), tau], axis=2)
    of_j = np.concatenate([s + g * tau, -g], axis=2)
    after = np.cumprod(links, axis=3)
    product = np.tile(after / links, (2, 1))  # P, from the block's start
    through = np.tile(after[..., -1:], (2, 1))  # the product of all the block's links
    of_i /= product
    sums = np.vecdot((of_i @ inner) * product, of_j)
    leaving = (of_i * through)[:-1] @ y[:-1]
    for block in range(1, len(leaving)):
        leaving[block] += through[block] * leaving[block - 1]
    sums[1:] += np.vecdot(leaving, (of_j * product)[1:] @ y[1:])
    return 2 * sums.reshape(*links.shape[:2], 2, -1).sum(axis=(0, 2))


def _generators(pivots: Array, multipliers: Array) -> tuple[Array, Array, Array]:
    """s = diag T⁻², g = diag T⁻¹ and τ_j = Σ_{k<j} d′_k/d_k, with ′ the derivative along T + μI.

    Each obeys a recurrence of positive terms. The matrices form one bidiagonal system, uncoupled
    by the zeros.
    """
    inverse, band = 1 / pivots.ravel(), np.zeros((2, pivots.size), order="F")
    band[1] = -(multipliers.ravel() ** 2)
    rate = blas.dtbsv(1, band, np.ones(pivots.size), lower=True, diag=True) * inverse
    g = blas.dtbsv(1, band, inverse, lower=True, diag=True, trans=True)
    s = blas.dtbsv(1, band, rate * (2 * g - inverse), lower=True, diag=True, trans=True)
    tau = np.zeros_like(pivots)
    np.cumsum(rate.reshape(pivots.shape)[..., :-1], axis=2, out=tau[..., 1:])
    return s.reshape(pivots.shape), g.reshape(pivots.shape), tau
