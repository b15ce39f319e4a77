"""The fast route: graded Grams of the rotated sample, factorised once for all ridges and targets.

With K = WΣWᵀ, M = WΣ²Wᵀ and A = K + μI, where μ = nλ, the variance is Tr(A⁻²M). The bias is
‖c̃ − ΣWᵀγ‖² with γ = A⁻¹(Wc̃ − μβ), for any split c = ΣWᵀβ + c̃ (Definition 2.1).

Another estimator has γ = g(K)Wc̃ − ψ(K)β and the variance Tr(g(K)²M). A shift weighs each mode of
the error by ρ, its test eigenvalue over its eigenvalue, so that M = WΣ²ρWᵀ.

In shapes, A counts the spectra, B the ridges and R the targets, and m = min(n, p).
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.linalg import lapack

from sweep.cells import Array
from sweep.solver.ball import BELOW_FLOAT64
from sweep.solver.deflation import Deflated, deflate
from sweep.solver.estimate import Estimate
from sweep.solver.filters.eigen import Filtered
from sweep.solver.filters.estimator import Estimator
from sweep.solver.graded_errors import Solved, from_shift, relative_errors, row_noise
from sweep.solver.problem import Problems, finite_or_zero
from sweep.solver.products import (
    PROBES,
    add_multiple,
    dot,
    halve_diagonal,
    probes,
    triangle_times,
)
from sweep.solver.sample import Sample
from sweep.solver.shifted import factorise, probe_residual
from sweep.solver.tails import Moments

_TOGETHER = 2**15  # entries of the Grams that are solved as one stack, which should stay in cache
_LOG_SPAN = 550.0  # the widest log(λ_1/λ_m) whose square, centred, stays inside float64
_LOG_RATIO = 100.0  # the furthest that log ρ may lie from its centre
_LOG_NOTHING = -5000.0  # a factor that takes the square of any float out of float64
_LOG_ZERO = -1e100  # stands for log ψ = −inf, whose difference from itself would be NaN


def graded(
    sample: Sample,
    tails: Sequence[Moments],
    problems: Problems,
    ridges: slice,
    careful: bool = False,
) -> Estimate:
    """Bias and variance, (A, B, R + 1), for every spectrum and target, and some of the ridges.

    tails: one for each spectrum, or none if p ≤ n. careful: as in `Filtered`.
    """
    m = sample.m
    log_head = problems.log_eigenvalues[:, :m]
    log_ridges = problems.log_cutoffs[:, ridges]
    # A's eigenvalues run from about λ_1 down to a floor. The unit of λ lies midway between.
    log_top, log_floors = log_head[:, :1], np.maximum(log_head[:, -1:], log_ridges)
    log_floor = np.maximum(log_floors.min(axis=1, keepdims=True), log_top - _LOG_SPAN)
    log_unit = (log_top + np.minimum(log_floor, log_top)) / 2
    log_next = problems.log_eigenvalues[:, m : m + 1] if tails else log_unit - np.inf
    eigenvalues = np.exp(np.hstack([log_head, log_next]) - log_unit)
    shifts = sample.n * np.exp(log_ridges - log_unit)
    ratios, log_ratio = _ratios(problems, tails, m)

    log_c = problems.log_targets[..., :m] + log_head[:, None] / 2
    log_scale = _target_units(log_c, np.minimum(0.0, log_floor - log_head), tails)
    c = np.exp(log_c - log_scale[..., None]) * problems.signs[:, :m]
    test_ratios = None if problems.log_ratios is None else ratios
    targets = deflate(sample, c, eigenvalues, shifts.min(axis=1) / sample.n, test_ratios)
    if tails:
        scale = np.exp([tail.log_scale for tail in tails] - log_scale)
        targets.add_tails(tails, eigenvalues[:, -1], scale, ratios[:, -1])

    filtering = partial(_solve_each_filtered, estimator=problems.estimator, careful=careful)
    solve: Callable[..., Solved] = _solve if problems.is_ridge(ridges) else filtering
    step = max(1, _TOGETHER // m**2)
    stacks = [slice(start, start + step) for start in range(0, len(c), step)]
    by_stack = [
        solve(*_grams(sample, tails[i], eigenvalues[i], ratios[i]), shifts[i], targets[i])
        for i in stacks
    ]
    solved = Solved(*map(np.concatenate, zip(*by_stack)))

    noise = row_noise(sample, tails, eigenvalues, ratios, solved.diagonals)
    errors = relative_errors(sample, solved, shifts, targets.size, noise)
    if test_ratios is not None:
        errors += from_shift(sample, solved, eigenvalues, targets.plain_size)
    errors[log_floors < log_floor] = np.inf
    log_bias = np.log(solved.bias) + 2 * (log_scale[:, None] + solved.log_units)
    logs = np.dstack([log_bias, np.log(solved.variance)]) + log_ratio[:, None]
    if not tails:
        _settle_vanishing(Estimate(logs, errors), log_ridges, solved.log_units)
    return Estimate(logs, errors)


def _settle_vanishing(estimate: Estimate, log_ridges: Array, log_units: Array) -> None:
    """Where W is square and invertible, interpolation recovers the target, and a long flow leaves
    less than float64 can hold."""
    logs, errors = estimate.logs[..., :-1], estimate.errors[..., :-1]
    invertible = estimate.errors[..., -1:] < np.inf
    recovered = invertible[..., 0] & (log_ridges == -np.inf)
    if log_units.any():
        too_small = (log_units < 0) & (errors < 1) & (logs < BELOW_FLOAT64)
        vanishes = too_small | (invertible & (log_units < _LOG_NOTHING))
        logs[vanishes], errors[vanishes] = BELOW_FLOAT64, 0.0
    logs[recovered], errors[recovered] = -np.inf, 0.0


def _ratios(problems: Problems, tails: Sequence[Moments], m: int) -> tuple[Array, Array]:
    """ρ, (A, m + 1), the last being the tail's unit, and the log of their common unit, (A, 1).

    They are NaN where their range would take the other terms out of float64.
    """
    count = len(problems.log_eigenvalues)
    if problems.log_ratios is None:
        return np.ones((count, m + 1)), np.zeros((count, 1))
    log_tails = [tail.log_ratio for tail in tails] or np.full(count, -np.inf)
    logs = np.column_stack([problems.log_ratios[:, :m], log_tails])
    high = logs.max(axis=1, keepdims=True)
    low = np.where(logs > -np.inf, logs, high).min(axis=1, keepdims=True)
    centre = (high + low) / 2
    return np.where(high - centre < _LOG_RATIO, np.exp(logs - centre), np.nan), centre


def _target_units(log_c: Array, log_unlearned: Array, tails: Sequence[Moments]) -> Array:
    """The log of a unit for each target, (A, R), in which what is left unlearned is about one.

    log_unlearned: (A, m), the log of the share of each mode that is not learned.
    """
    log_scale = (log_c + log_unlearned[:, None]).max(axis=2)
    if tails:
        log_scale = np.maximum(log_scale, [tail.log_scale for tail in tails])
    return finite_or_zero(log_scale)


def _grams(sample: Sample, tails: Sequence[Moments], eigenvalues: Array, ratios: Array) -> Array:
    """The lower triangles of K and M, (2, A, m, m). λ and ρ are (A, m + 1), the last being the
    tail's units."""
    head, units = eigenvalues[:, None, :-1], eigenvalues[:, -1]
    scales = np.array([np.sqrt(head), head * np.sqrt(ratios[:, None, :-1])])
    # Each matrix must be Fortran-ordered, or LAPACK would work on a copy.
    both = np.multiply(sample.triangle.T, scales, order="C").mT
    grams, seconds = both
    for lower in (*grams, *seconds):
        lapack.dlauum(lower, lower=True, overwrite_c=True)
    for gram, second, tail, unit, ratio in zip(grams, seconds, tails, units, ratios[:, -1]):
        add_multiple(gram, unit, tail.gram)
        add_multiple(second, ratio * unit**2, tail.second)
    return both


def _solve(grams: Array, seconds: Array, shifts: Array, targets: Deflated) -> Solved:
    """Some spectra's ridges, with bias = ‖c̃‖² + γᵀMγ − 2γᵀWΣc̃."""
    diagonals = np.stack([grams.diagonal(0, 1, 2), seconds.diagonal(0, 1, 2)], axis=1)
    factors = factorise(grams, shifts)
    spectra, count, m = targets.beta.shape

    # The probes are solved as further labels, which have no β.
    random = np.broadcast_to(probes(m), (spectra, PROBES, m))
    rotated = factors.rotate(np.hstack([random, targets.labels, targets.cross, targets.beta]))
    right, cross, beta = np.split(rotated, [-2 * count, -count], axis=1)
    solutions = factors.solve(right, np.hstack([np.zeros_like(random), beta]))
    probed, gamma = solutions[:, :PROBES], solutions[:, PROBES:]
    variance, quadratic = factors.trace_and_forms(seconds, gamma)
    bias = (targets.power[..., None] + quadratic - 2 * dot(gamma, cross[:, :, None])).mT

    probed, gammas = _restored(factors.restore, probed.swapaxes(1, 2), gamma.swapaxes(1, 2), bias)
    residual = probe_residual(grams, shifts, probed)
    log_units, drift = np.zeros_like(bias), np.zeros_like(variance)
    return Solved(bias, log_units, drift, variance, probed, gammas, residual, diagonals)


def _solve_each_filtered(
    grams: Array,
    seconds: Array,
    cutoffs: Array,
    targets: Deflated,
    estimator: Estimator,
    careful: bool,
) -> Solved:
    each = [
        _solve_filtered(grams[i], seconds[i], cutoffs[i], targets[i], estimator, careful)
        for i in range(len(grams))
    ]
    return Solved(*map(np.array, zip(*each)))


def _solve_filtered(
    gram: Array,
    second: Array,
    cutoffs: Array,
    targets: Deflated,
    estimator: Estimator,
    careful: bool,
) -> Solved:
    """One spectrum for another estimator, with γ = g(K)Wc̃ − ψ(K)β and the bias of `_solve`.

    Its errors are those of a ridge at the cutoff κ.
    """
    diagonals = np.array([gram.diagonal(), second.diagonal()])
    filtered = Filtered(gram, cutoffs, estimator, careful)
    half = halve_diagonal(second)
    labels, beta = filtered.rotate(np.stack([targets.labels, targets.beta]))

    # A target that lies wholly in β is left with no more than the largest ψ, however small that is.
    log_largest = filtered.log_residual.max(axis=1, keepdims=True).clip(min=_LOG_ZERO)
    log_units = np.where(targets.labels.any(axis=1) | (targets.power > 0), 0.0, log_largest)
    factors = np.exp(log_largest - log_units)[..., None]
    beta = factors * beta
    residuals = np.exp(filtered.log_residual.clip(min=_LOG_ZERO) - log_largest)
    gamma = filtered.restore(filtered.gain[:, None] * labels - residuals[:, None] * beta)
    bias = targets.power + 2 * dot(gamma, triangle_times(half, gamma) - targets.cross)
    eigenvectors = filtered.basis.T
    norms = np.sqrt(2 * np.abs(dot(eigenvectors, triangle_times(half, eigenvectors))))

    # With x = z/κ at the least z, ψ changes at most (1 + x)²ψ(x) times as fast as a ridge's.
    pace = cutoffs * (1 + filtered.ratios.min(axis=1)) ** 2
    pace = np.nan_to_num(pace)[:, None, None]
    sizes = np.abs(labels) + pace * np.abs(beta)
    inverse = filtered.inverse[:, None]
    probed, gammas = _restored(
        filtered.restore, inverse * filtered.rotate(probes(len(gram))), 2 * inverse * sizes, bias
    )
    residual = probe_residual(gram, cutoffs, probed)

    right = _random_sums(targets.labels - pace * factors * targets.beta, bias)
    correction = filtered.correction(gram, cutoffs, right)
    drift = np.sqrt(2 * np.abs(dot(correction, triangle_times(half, correction))).mean(axis=1))
    variance = filtered.trace(norms)
    return Solved(bias, log_units, drift, variance, probed, gammas, residual, diagonals)


def _random_sums(vectors: Array, bias: Array) -> Array:
    """(..., B, probes, m) Of a vector for each ridge and target, (..., B, R, m), over √bias."""
    return (probes(bias.shape[-1]) * _weights(bias)) @ vectors


def _weights(bias: Array) -> Array:
    """1/√bias, (..., B, 1, R), or zero where the bias is not positive."""
    return np.where(bias > 0, bias**-0.5, 0.0)[..., None, :]


def _restored(
    restore: Callable[[Array], Array], probed: Array, gamma: Array, bias: Array
) -> tuple[Array, Array]:
    """The `probed` and `gammas` of `Solved`, from solutions in a factorisation's own basis."""
    # Restoring every γ of every ridge would cost as much as the bias itself, so take random sums.
    scaled = gamma * _weights(bias).mT if bias.shape[-2] == 1 else _random_sums(gamma, bias)
    restored = restore(np.concatenate([probed, scaled], axis=-2))
    return restored[..., :PROBES, :], restored[..., PROBES:, :]
