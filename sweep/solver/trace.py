"""‖T⁻¹Y‖² for tridiagonal matrices T, at the speed of matrix products and without forming T⁻¹Y."""

import math

import numpy as np
from scipy.linalg import blas

from sweep.cells import Array


def inverse_norms(pivots: Array, multipliers: Array, y: Array) -> Array:
    """‖T⁻¹Y‖²_F = Σ T⁻²_ij y_i · y_j over the rows of Y (m, m), for each of B matrices T = LDLᵀ.

    pivots, multipliers: (B, m), the diagonal of D, and the subdiagonal of L followed by a zero.

    For i ≤ j, T⁻²_ij = Π_{i≤k<j} (−l_k) · (s_j + g_j (τ_j − τ_i)), in the notation of
    `_generators`. That has rank two above the diagonal, so two blocks of rows meet through just
    two weighted sums of each.
    """
    count, m = pivots.shape
    blocks = math.ceil(m / (16 if m < 200 else 32))
    size = math.ceil(m / blocks)
    if blocks * size > m:
        y = np.vstack([y, np.zeros((blocks * size - m, m))])
    y = y.reshape(blocks, size, m)
    inner = (y @ y.mT).transpose(1, 2, 0).copy()
    inner.reshape(size * size, -1)[:: size + 1] *= 0.5  # the sum is twice that over i ≤ j
    padded = np.zeros((4, count, blocks * size))
    padded[0, :, :m] = -multipliers
    padded[1:, :, :m] = _generators(pivots, multipliers)
    parts = padded.reshape(4, count, blocks, size).transpose(0, 3, 2, 1)
    step = max(1, 2**18 // (m * blocks))
    return np.concatenate(
        [_sum(y, inner, *parts[..., j : j + step].copy()) for j in range(0, count, step)]
    )


def _sum(y: Array, inner: Array, link: Array, s: Array, g: Array, tau: Array) -> Array:
    """The sum over pairs of rows in different blocks, and over those within one; shape (B,).

    y: (blocks, size, m). inner: its blocks' Grams, (size, size, blocks). link = −l, and the
    generators: (size, blocks, B). Pairs across blocks factor into a weight with which row i leaves
    its block, the links through the blocks between, and a weight with which row j is entered.
    """
    count, reach = link.shape[2], s + g * tau
    chain = _chain(link)
    enter, leave = chain[:, 0], chain[-1] * link[-1]
    weights = np.concatenate([enter * reach, -enter * g, leave, leave * tau], axis=2)
    sums = weights.transpose(1, 2, 0).copy() @ y
    entering, leaving = sums[:, : 2 * count], sums[:, 2 * count :]
    through = np.tile(leave[0], 2)[..., None]
    for block in range(1, len(y) - 1):
        leaving[block] += through[block] * leaving[block - 1]
    across = np.vecdot(entering[1:], leaving[:-1]).reshape(-1, count).sum(axis=0)
    chain *= inner[..., None]
    within = chain.sum(axis=1) * reach - np.einsum("jikb,ikb->jkb", chain, tau) * g
    return 2 * (across + within.sum(axis=(0, 1)))


def _chain(link: Array) -> Array:
    """chain[j, i] = Π_{i≤k<j} link[k] for i ≤ j, and zero for i > j."""
    size = len(link)
    chain = np.zeros((size, *link.shape))
    chain.reshape(size * size, -1)[:: size + 1] = 1.0
    for j in range(1, size):
        np.multiply(chain[j - 1, :j], link[j - 1], chain[j, :j])
    return chain


def _generators(pivots: Array, multipliers: Array) -> tuple[Array, Array, Array]:
    """s = diag T⁻², g = diag T⁻¹ and τ_j = Σ_{k<j} d′_k/d_k, with ′ the derivative along T + μI.

    Each obeys a recurrence of positive terms. The B matrices form one bidiagonal system, uncoupled
    by the zeros.
    """
    inverse, band = 1 / pivots.ravel(), np.zeros((2, pivots.size), order="F")
    band[1] = -(multipliers.ravel() ** 2)
    rate = blas.dtbsv(1, band, np.ones(pivots.size), lower=True, diag=True) * inverse
    g = blas.dtbsv(1, band, inverse, lower=True, diag=True, trans=True)
    s = blas.dtbsv(1, band, rate * (2 * g - inverse), lower=True, diag=True, trans=True)
    tau = np.zeros_like(pivots)
    np.cumsum(rate.reshape(pivots.shape)[:, :-1], axis=1, out=tau[:, 1:])
    return s.reshape(pivots.shape), g.reshape(pivots.shape), tau
