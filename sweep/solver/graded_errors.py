"""How wrong the graded route may be, to first order.

For a vector x and weights d, write ‖x‖_d = ‖d ∘ x‖. For a Gaussian probe g, x = A⁻¹g has
E‖x‖_d² = ‖diag(d) A⁻¹‖², so a few probes give the norms of A⁻¹ that are needed. Four things lose
digits:

1. The solves. The probes' residual r = ‖g − Ax‖ is their relative error, and r/‖x‖_a, with a the
   diagonal of A, their backward error row by row. It shows if a factorisation broke the grading.
2. Rounding in K, of size κ_i in row i. It moves a solution x by A⁻¹ times a vector of length ‖x‖_κ.
3. Rounding in M, of size √(ν_i ν_j) in entry ij. It moves a form xᵀMx by ‖x‖_√ν².
4. Rounding in Z, of relative size ε. It moves everything by ε‖Z‖‖Z⁺‖, about ε √(np · variance).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sweep.cells import EPS, Array
from sweep.solver.estimate import FIRST_ORDER, SMALLEST
from sweep.solver.products import dot
from sweep.solver.sample import Sample
from sweep.solver.tails import Moments

_SAFETY = 4.0
_UNDERFLOW = 1e-300  # bounds what an entry of K, M or A⁻² loses to underflow


class Solved(NamedTuple):
    """The route's results and what their errors depend on; a stack has the spectra first.

    bias, log_units: (B, R), the bias with the error in units of e^log_units. variance: (B,).
    drift: (B,), how far a step of refinement moves the fit, over √bias. Eigenvectors need it, as
    their smallest entries meet the largest of β, which no probe sees.
    probed: (B, probes, m), each probe's A⁻¹g.
    gammas: (B, ·, m), each target's γ/√bias, or for several ridges a few random sums of those.
    residual: (B,), of the probes. diagonals: (2, m), of K and M.
    """

    bias: Array
    log_units: Array
    drift: Array
    variance: Array
    probed: Array
    gammas: Array
    residual: Array
    diagonals: Array


def row_noise(
    sample: Sample, tails: Sequence[Moments], eigenvalues: Array, ratios: Array, diagonals: Array
) -> Array:
    """κ and ν, (A, 2, m). λ and ρ are (A, m + 1), the last being the tail's units."""
    noise = _SAFETY * EPS * diagonals + _UNDERFLOW
    if tails:
        units = eigenvalues[:, -1, None, None] ** [[1], [2]]
        units[:, 1] *= ratios[:, -1:]
        noise += np.array([tail.noise for tail in tails]) * units
    # Close points or sparse columns make rows of W tiny, but not the rounding errors of Z. Those
    # of a column in the tail reach every row.
    columns = sample.norms * eigenvalues[:, :-1] + sample.tail_norm * eigenvalues[:, -1:]
    noise[:, 0] += sample.rounding * columns
    return noise


def relative_errors(
    sample: Sample, solved: Solved, shifts: Array, size: Array, noise: Array
) -> Array:
    """Of each bias and then the variance, (A, B, R + 1); inf where they cannot be estimated.

    size: (A, R), the square of the terms that c̃ is a difference of. noise: from `row_noise`.
    """
    from_design = sample.rounding * np.sqrt(sample.n * sample.p * solved.variance)
    variance = _variance_error(solved, noise) + from_design
    # A target with a unit of its own has no c̃ to cancel.
    cancellation = np.where(solved.log_units < 0, 1.0, size[:, None] / solved.bias)
    bias = (
        _bias_error(solved, shifts, noise)
        + 2 * _SAFETY * solved.drift[..., None]
        + 16 * _SAFETY * EPS * cancellation
        + from_design[..., None] * (1 + np.sqrt(cancellation))
    )
    sound = (variance < FIRST_ORDER) & (solved.variance > SMALLEST)
    bias_sound = sound[..., None] & (bias < 1) & (solved.bias > SMALLEST) & (solved.bias < np.inf)
    return np.dstack([np.where(bias_sound, bias, np.inf), np.where(sound, variance, np.inf)])


def from_shift(sample: Sample, solved: Solved, eigenvalues: Array, plain_size: Array) -> Array:
    """What a shift adds to those errors, since rounding in Z and in c̃ knows nothing of ρ.

    Row i of W meets no eigenvalue above λ_i, so λ_i K_ii bounds the diagonal of the plain M.
    """
    rows = np.sqrt(eigenvalues[:, None, :-1] * solved.diagonals[:, :1])
    plain_variance = _probed(solved, rows)[..., None]
    rounding = _SAFETY * sample.rounding * np.sqrt(sample.n * sample.p)
    size = np.where(solved.log_units < 0, 0.0, plain_size[:, None] + sample.p - sample.m)
    as_noise = size * solved.variance[..., None] / solved.bias
    errors = rounding * np.sqrt(np.dstack([plain_variance + as_noise, plain_variance]))
    return np.fmin(errors, np.inf)  # NaN counts as too large


def _squares(vectors: Array, weights: Array) -> Array:
    """‖x‖_d², (A, B, C), for vectors x (A, B, C, m) and weights d (A, 1 or B, m)."""
    weighted = vectors * weights[:, :, None]
    return dot(weighted, weighted)


def _probed(solved: Solved, weights: Array) -> Array:
    """‖diag(d) A⁻¹‖², (A, B), as the mean over the probes."""
    return _squares(solved.probed, weights).sum(axis=2) / solved.probed.shape[2]


def _variance_error(solved: Solved, noise: Array) -> Array:
    """r + ‖diag(κ) A⁻¹‖ + (‖diag(√ν) A⁻¹‖² + what Tr(A⁻²M) loses to underflow)/variance."""
    from_gram = np.sqrt(_probed(solved, noise[:, :1]))
    from_second = _probed(solved, np.sqrt(noise[:, 1:]))
    underflow = _UNDERFLOW * solved.diagonals[:, 1:].sum(axis=2)
    return _SAFETY * solved.residual + from_gram + (from_second + underflow) / solved.variance


def _bias_error(solved: Solved, shifts: Array, noise: Array) -> Array:
    """√(variance · (η²‖u‖_a² + ‖u‖_κ²)) + ‖u‖_√ν², for u = γ/√bias and the backward error η.

    An error e in the equation for γ moves the fit by ΣWᵀA⁻¹e, at most √variance · ‖e‖. Ridges that
    share a factorisation share the rounding of its basis, which no ridge damps. So the first term
    is always that of the weakest, and is NaN if any of them failed.
    """
    diagonal = solved.diagonals[:, :1] + shifts[..., None]
    backward = _SAFETY * solved.residual / np.sqrt(_probed(solved, diagonal))
    worst = backward.max(axis=1) ** 2 * solved.variance.max(axis=1)
    weakest = diagonal.min(axis=1, keepdims=True)
    from_solves = worst[:, None, None] * _squares(solved.gammas, weakest)
    from_gram = solved.variance[..., None] * _squares(solved.gammas, noise[:, :1])
    from_second = _squares(solved.gammas, np.sqrt(noise[:, 1:]))
    moved = from_solves + from_gram
    if shifts.shape[1] > 1:  # random sums over the targets, which bound each of them
        moved, from_second = (x.mean(axis=2, keepdims=True) for x in (moved, from_second))
    return np.sqrt(moved) + from_second
