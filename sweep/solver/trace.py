"""Tr(T⁻²N) for a tridiagonal T in O(m²), without forming T⁻² or N."""

import numpy as np
from scipy.linalg import blas

from sweep.cells import Array
from sweep.solver.products import dot, times

_BLOCK = 32


def inverse_square_trace(pivots: Array, multipliers: Array, left: Array, right: Array) -> Array:
    """Tr(T⁻²N) with N = PᵀY + YᵀP, for each of B matrices T = LDLᵀ.

    pivots, multipliers: (B, m), the diagonal of D and the subdiagonal of L followed by a zero.
    left, right: P and Y, (m, m) in Fortran order.

    For i ≤ j, T⁻²_ij = Π_{i≤k<j} (−l_k) · (s_j + g_j (τ_j − τ_i)), in the notation of `_generators`. That has rank
    two above the diagonal, so blocks of indices meet through two vectors a side, carried from block to block.
    """
    count, m = pivots.shape
    blocks = -(-m // _BLOCK)
    size = -(-m // blocks)
    padded = np.zeros((4, count, blocks * size))
    padded[0, :, :m] = -multipliers
    padded[1:, :, :m] = _generators(pivots, multipliers)
    link, s, g, tau = padded.reshape(4, count, blocks, size).transpose(0, 3, 2, 1).copy()  # (size, blocks, B)
    reach = s + g * tau

    # Weights of a block's columns: two as the j of earlier blocks, two as the i of later ones.
    enter = np.ones_like(link)
    np.cumprod(link[:-1], axis=0, out=enter[1:])
    leave = np.cumprod(link[::-1], axis=0)[::-1]
    weights = np.concatenate([enter * reach, -enter * g, leave, leave * tau], axis=2).transpose(1, 2, 0)
    through = np.tile(leave[0], 2)[:, :, None]

    inner = np.zeros((blocks, size, size))
    across = np.zeros(2 * count)
    carried_left, carried_right = np.zeros((2, 2 * count, m))
    for block, start in enumerate(range(0, m, size)):
        p, y = left[:, start : start + size], right[:, start : start + size]
        width = p.shape[1]
        inner[block, :width, :width] = times(p, y.T, transposed=True)
        if blocks > 1:
            weight = np.ascontiguousarray(weights[block, :, :width])
            mixed_left, mixed_right = times(p, weight), times(y, weight)
            across += dot(carried_left, mixed_right[: 2 * count]) + dot(carried_right, mixed_left[: 2 * count])
            for carried, mixed in (carried_left, mixed_left), (carried_right, mixed_right):
                carried *= through[block]
                carried += mixed[2 * count :]

    # Inside blocks, chain[j, i] = Π_{i≤k<j} (−l_k) for i ≤ j, and zero for i > j.
    inner = (inner + inner.transpose(0, 2, 1)).transpose(1, 2, 0)
    chain = np.zeros((size, *link.shape))
    np.einsum("ii...->i...", chain)[...] = 1.0
    for j in range(1, size):
        np.multiply(chain[j - 1, :j], link[j - 1], out=chain[j, :j])
    np.einsum("ii...->i...", inner)[...] *= 0.5
    chain *= inner[..., None]
    within = chain.sum(axis=1) * reach - np.einsum("ji...,i...->j...", chain, tau) * g
    return 2 * (within.sum(axis=(0, 1)) + across[:count] + across[count:])


def _generators(pivots: Array, multipliers: Array) -> tuple[Array, Array, Array]:
    """s = diag T⁻², g = diag T⁻¹ and τ_j = Σ_{k<j} d′_k/d_k, where ′ is the derivative along T + μI.

    Each obeys a recurrence of positive terms. The B matrices form one bidiagonal system, uncoupled by the zeros.
    """
    d, l2 = pivots.ravel(), multipliers.ravel() ** 2
    band = np.zeros((2, len(d)), order="F")
    band[1] = -l2
    rate = blas.dtbsv(1, band, np.ones_like(d), lower=True, diag=True) / d
    g = blas.dtbsv(1, band, 1 / d, lower=True, diag=True, trans=True)
    s = blas.dtbsv(1, band, rate * (2 * g - 1 / d), lower=True, diag=True, trans=True)
    tau = np.zeros_like(pivots)
    np.cumsum(rate.reshape(pivots.shape)[:, :-1], axis=1, out=tau[:, 1:])
    return s.reshape(pivots.shape), g.reshape(pivots.shape), tau
