"""The fast route: graded Grams of the rotated sample, one factorisation for all ridges and targets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from sweep.cells import EPS, Array
from sweep.solver.deflation import Deflated, deflate
from sweep.solver.estimate import FIRST_ORDER, SMALLEST, Estimate
from sweep.solver.problem import Problems, finite_or_zero
from sweep.solver.products import PROBES, dot, probes
from sweep.solver.sample import Sample
from sweep.solver.shifted import factorise, probe_residual
from sweep.solver.tails import Moments

_LOG_SPAN = 550.0  # the widest log(λ_1/λ_m) whose square, centred, stays inside float64
_SAFETY = 4.0


class _Solved(NamedTuple):
    """One spectrum's bias (B, R) and variance (B,), with what the error estimate needs.

    witnesses (B, ·, m): the probes' solutions, then γ/√bias for each target, or random sums of those over targets.
    residual (B,): of the probes. diagonals (2, m): of K and M.
    """

    bias: Array
    variance: Array
    witnesses: Array
    residual: Array
    diagonals: Array


def graded(
    sample: Sample, tails: Sequence[Moments], problems: Problems, spectra: slice, ridges: slice
) -> Estimate:
    """Bias and variance (Definition 2.1) for some spectra, some of their ridges and every target.

    With K = WΣWᵀ, M = WΣ²Wᵀ and A = K + nλI, the variance is Tr(A⁻²M). The bias is ‖c̃ − ΣWᵀγ‖² with
    γ = A⁻¹(Wc̃ − nλβ), for any split c = ΣWᵀβ + c̃. tails: one for each spectrum, or none if p ≤ n.
    """
    n, m = sample.n, sample.m
    log_head, log_ridges = (
        problems.log_eigenvalues[spectra, :m],
        problems.log_ridges[spectra, ridges],
    )
    log_floors = np.maximum(log_head[:, -1:], log_ridges)
    log_floor = np.maximum(log_floors.min(axis=1, keepdims=True), log_head[:, :1] - _LOG_SPAN)
    log_unit = (log_head[:, :1] + np.minimum(log_floor, log_head[:, :1])) / 2
    log_next = problems.log_eigenvalues[spectra, m : m + 1] if tails else log_unit - np.inf
    eigenvalues, shifts = (
        np.exp(np.hstack([log_head, log_next]) - log_unit),
        n * np.exp(log_ridges - log_unit),
    )

    # Each target gets a unit in which what is left unlearned of it is about one.
    log_c = problems.log_targets[:, :m] + log_head[:, None] / 2
    log_scale = (log_c + np.minimum(0.0, log_floor - log_head)[:, None]).max(axis=2)
    log_scale = finite_or_zero(
        np.maximum(log_scale, [tail.log_scale for tail in tails]) if tails else log_scale
    )
    c = np.exp(log_c - log_scale[..., None]) * problems.signs[:, :m]
    targets = deflate(sample, c, eigenvalues, shifts.min(axis=1) / n)
    for i, tail in enumerate(tails):
        targets.add_tail(i, tail, eigenvalues[i, -1], np.exp(tail.log_scale - log_scale[i]))

    each = (
        _solve(sample, tails[i] if tails else None, eigenvalues[i], shifts[i], targets, i)
        for i in range(len(c))
    )
    solved = _Solved(*map(np.array, zip(*each)))
    noise = _SAFETY * EPS * solved.diagonals
    if tails:
        noise += np.array([tail.noise for tail in tails]) * eigenvalues[:, -1, None, None] ** [
            [1],
            [2],
        ]
    # Close points make the last rows of W tiny, but not the rounding errors of Z.
    noise[:, 0] += sample.rounding * sample.norms * eigenvalues[:, :-1]
    bias_error, variance_error = _errors(solved, shifts, targets.size, noise, sample)
    sound = (
        (log_floors >= log_floor) & (solved.variance > SMALLEST) & (variance_error < FIRST_ORDER)
    )
    bias_error[
        ~(sound[..., None] & (solved.bias > SMALLEST) & (solved.bias < np.inf) & (bias_error < 1))
    ] = np.inf
    log_bias = np.log(solved.bias) + 2 * log_scale[:, None]
    if not tails:  # W is square and invertible, so interpolation recovers the target
        exact = sound & (log_ridges == -np.inf)
        log_bias[exact], bias_error[exact] = -np.inf, 0.0
    return Estimate(
        np.dstack([log_bias, np.log(solved.variance)]),
        np.dstack([bias_error, np.where(sound, variance_error, np.inf)]),
    )


def _solve(
    sample: Sample,
    tail: Moments | None,
    eigenvalues: Array,
    shifts: Array,
    targets: Deflated,
    i: int,
) -> _Solved:
    head, unit = eigenvalues[:-1, None], eigenvalues[-1]
    gram = lapack.dlauum(sample.triangle * np.sqrt(head), lower=True, overwrite_c=True)[0]
    second = lapack.dlauum(sample.triangle * head, lower=True, overwrite_c=True)[0]
    if tail:
        blas.daxpy(tail.gram.T.ravel(), gram.T.ravel(), a=unit)
        blas.daxpy(tail.second.T.ravel(), second.T.ravel(), a=unit**2)
    diagonals = np.array([gram.diagonal(), second.diagonal()])

    count, factors = targets.power.shape[1], factorise(gram, shifts)
    rotated = factors.rotate(
        np.concatenate([probes(sample.m), targets.labels[i], targets.cross[i], targets.beta[i]])
    )
    constant, cross = rotated[: PROBES + count], rotated[PROBES + count : -count]
    solved = factors.solve(constant, np.concatenate([0 * constant[:PROBES], rotated[-count:]]))
    variance, quadratic = factors.weigh(second, gamma := solved[:, PROBES:])
    bias = targets.power[i] + quadratic - 2 * dot(gamma, cross)

    weights = np.where(bias > 0, bias**-0.5, 0.0)[:, None]
    # Restoring every γ would cost as much as the bias itself. If their sums raise doubt, each ridge is redone alone.
    scaled = gamma * weights.mT if len(shifts) == 1 else (probes(count) * weights) @ gamma
    witnesses = factors.restore(np.concatenate([solved[:, :PROBES], scaled], axis=1))
    return _Solved(
        bias, variance, witnesses, probe_residual(gram, shifts, witnesses[:, :PROBES]), diagonals
    )


def _errors(
    solved: _Solved, shifts: Array, size: Array, noise: Array, sample: Sample
) -> tuple[Array, Array]:
    """First-order relative errors of bias (A, B, R) and variance (A, B). noise: (A, 2, m), of the rows of K and M.

    Three things lose digits: the solves, cancellation in quadratic forms of M, and a nearly singular Z. The probes'
    residuals give the solves' backward error, which also shows if a factorisation has broken the grading.
    """
    # For each witness: its squared norm weighted by the rows of A, by the noise of K, and by the noise of M.
    weights = np.stack(
        [solved.diagonals[:, 0] + shifts.min(axis=1)[:, None], noise[:, 0], np.sqrt(noise[:, 1])],
        axis=1,
    )
    scaled = solved.witnesses[:, :, :, None] * weights[:, None, None]
    squares, variance = dot(scaled, scaled), solved.variance
    _, moved, cancelled = np.moveaxis(squares[:, :, :PROBES].sum(axis=2) / PROBES, -1, 0)
    singularity = sample.rounding * np.sqrt(sample.n * sample.p * variance)
    variance_error = _SAFETY * solved.residual + np.sqrt(moved) + cancelled / variance + singularity

    scaled = (
        solved.witnesses[:, :, :PROBES] * (solved.diagonals[:, :1] + shifts[..., None])[:, :, None]
    )
    slip = np.fmax.reduce(
        _SAFETY * solved.residual / np.sqrt(dot(scaled, scaled).sum(axis=2) / PROBES), axis=1
    )
    targets = (
        squares[:, :, PROBES:]
        if shifts.shape[1] == 1
        else squares[:, :, PROBES:].mean(axis=2, keepdims=True)
    )
    pulled, moved, cancelled = np.moveaxis(targets, -1, 0)
    removed = size[:, None] / solved.bias
    bias_error = (
        np.sqrt(variance[..., None] * (slip[:, None, None] ** 2 * pulled + moved))
        + cancelled
        + 16 * _SAFETY * EPS * removed
        + singularity[..., None] * (1 + np.sqrt(removed))
    )
    return bias_error, variance_error
