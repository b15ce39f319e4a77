"""How wrong the route for projected features may be, to first order, in the notation of `route`."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from sweep.cells import EPS, Array
from sweep.solver.estimate import FIRST_ORDER, SMALLEST
from sweep.solver.filters.eigen import Filtered
from sweep.solver.products import PROBES, dot, probes, symmetric_times, times
from sweep.solver.projected.basis import Basis
from sweep.solver.projected.blocks import Blocks, Norm, any_times

_SAFETY = 4.0


@dataclass(frozen=True)
class Solved:
    """The route's results, and what their errors depend on.

    gram: the lower triangle of K. cutoffs: (B,). labels: Uᵀy, (R + 1, m), and last ones for noise.
    tested: (B, R + 1), each bias and then the variance. plain: the same without the shift.
    """

    basis: Basis
    blocks: Blocks
    gram: Array
    cutoffs: Array
    filtered: Filtered
    norm: Norm
    labels: Array
    tested: Array
    plain: Array


def relative_errors(solved: Solved, rounding: float) -> Array:
    """(B, R + 1), with inf where they cannot be estimated. rounding: that of the design."""
    errors = _from_solves(solved)
    errors += rounding * _from_design(solved)
    errors += _SAFETY * EPS * _from_projection(solved)
    in_range = solved.blocks.rows.min() + solved.cutoffs[:, None] > SMALLEST
    sound = in_range & (errors[:, -1:] < FIRST_ORDER) & (solved.tested > SMALLEST) & (errors < 1)
    return np.where(sound, errors, np.inf)


def _from_solves(solved: Solved) -> Array:
    """The relative errors, (B, R + 1), from rounding in K and its eigenvectors, to first order.

    They are those of a ridge at the cutoff, with A = K + κI, γ = A⁻¹y and D² the size of A's
    diagonal. Rounding moves A by ηDGD, for some G of norm one. That is a change of the labels by
    Dg, with ‖g‖ = η‖Dγ‖. Gaussian probes g give the backward error η by their residuals, and the
    effect on e by passing through the same steps as the labels. The variance is the bias of labels
    that are pure noise. The errors are infinite if rounding may account for an eigenvalue of A.
    """
    blocks, filtered, labels = solved.blocks, solved.filtered, solved.labels
    m, shifts = blocks.m, solved.cutoffs[:, None, None]
    d = np.sqrt(blocks.rows + shifts)
    probed = filtered.ridge(d * probes(m))
    residuals = (symmetric_times(solved.gram, probed) + shifts * probed) / d - probes(m)
    backward = np.sqrt(_mean_square(residuals) / _mean_square(d * probed))
    eta = _SAFETY * np.maximum(backward, EPS * blocks.growth)

    rounding = probes(blocks.features.shape[1] + 1)[:, blocks.h + 1 :]
    moved = solved.norm(blocks.completed(-shifts * probed, blocks.fits(probed, rounding)))
    effect = np.sqrt(moved[0].mean(axis=-1))  # how far e moves for a g of unit entries

    # Magnitudes, since a ridge's γ may cancel by chance where the estimator's does not.
    spread = np.sqrt(times(np.square(filtered.basis), blocks.rows, transposed=True) + shifts)
    gammas = spread * filtered.inverse[:, None] * labels
    from_solves = (eta * effect)[:, None] * np.sqrt(dot(gammas, gammas) / solved.tested)
    # The largest relative change of an eigenvalue of A.
    doubt = eta * (np.square(spread[:, 0]) * filtered.inverse).max(axis=-1)
    from_solves[~(doubt < FIRST_ORDER)] = np.inf
    return from_solves + _SAFETY * EPS * np.sqrt(solved.plain / solved.tested)


def _from_design(solved: Solved) -> Array:
    """The relative errors, (B, R + 1), per unit of rounding in Z and in ZQ = PW.

    That rounding, E, has the size of Z's columns however small a row of W is. It adds Ee to the
    labels, and MEᵀγ to e, with M = R(I − ΦᵀA⁻¹Φ)Rᵀ. The latter is large if Z is nearly singular.
    Probes g stand for Eᵀγ. Writing g = Wᵀa + (0, rest) keeps the leading modes from cancelling.
    """
    basis, blocks, filtered, labels = solved.basis, solved.blocks, solved.filtered, solved.labels
    (n, p), h, shifts = basis.design.shape, blocks.h, solved.cutoffs[:, None, None]
    g, a = probes(blocks.q), np.zeros((PROBES, blocks.m))
    a[:, :h] = blas.dtrsm(1.0, blocks.head, g[:, :h].T, trans_a=True).T
    weights = any_times(blocks.tail.T, g[:, h:] - any_times(blocks.corner.T, a[:, :h]))
    duals = filtered.ridge(shifts * a - any_times(blocks.features[:, h:], weights))
    moved = solved.norm(blocks.completed(shifts * (a - duals), blocks.fits(duals, weights)))
    effect = np.minimum(np.sqrt(moved[0].mean(axis=-1)), blocks.sizes.sum())[:, None]

    gammas = filtered.inverse[:, None] * labels
    moves = effect * np.sqrt(dot(gammas, gammas))
    variance, plain_variance = solved.tested[:, -1:], solved.plain[:, -1:]
    if n > blocks.m:  # outside the span of W, γ is the residual over κ
        residuals = basis.column * solved.plain
        residuals[:, -1] = n - blocks.m
        ridgeless = np.sqrt(variance * plain_variance)
        moves += np.where(shifts[:, 0] > 0, effect / shifts[:, 0], ridgeless) * np.sqrt(residuals)
    moves += np.sqrt(p * plain_variance * solved.plain)
    return np.sqrt(basis.column) * moves / np.sqrt(solved.tested)


def _from_projection(solved: Solved) -> Array:
    """The relative errors, (B, R + 1), per unit of rounding in Σ^½F = QR.

    That rounding has the size of a row's source however small the row of R is. It changes the
    row, which matters unless the ridge hides it. It also tilts Q, so that the learner's weights
    Φᵀγ reach into the modes past h, which the sample does not correct.
    """
    basis, blocks, filtered, labels = solved.basis, solved.blocks, solved.filtered, solved.labels
    floors = blocks.sizes + solved.cutoffs[:, None] / basis.column + SMALLEST
    shrinkage = np.sqrt(np.max(blocks.sources[: blocks.q] / floors, axis=-1, keepdims=True))
    weights = np.sqrt(filtered.values) * filtered.inverse[:, None] * labels
    # For each unit of the weights, the tilt of Q moves the fit by this much.
    tilt = np.sqrt(blocks.sources[blocks.h :].sum() / blocks.features.shape[1])
    refitted = 1 + solved.plain[:, -1:] * basis.column / len(basis.design)
    leak = tilt * np.sqrt(dot(weights, weights) * refitted)
    return blocks.growth * (shrinkage * np.sqrt(solved.plain) + leak) / np.sqrt(solved.tested)


def _mean_square(probed: Array) -> Array:
    return dot(probed, probed).sum(axis=-1) / PROBES
