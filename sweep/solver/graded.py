"""The fast route: graded Grams of the rotated sample, one factorisation for all ridges and targets."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from sweep.cells import EPS, Array
from sweep.solver.problem import Estimate, Family, finite_or_zero
from sweep.solver.products import dot, halve_diagonal, probes, symmetric_times, triangle_times
from sweep.solver.sample import Moments, Sample
from sweep.solver.shifted import factorise, probe_residual

_LOG_SPAN = 550.0  # the widest log(λ_1/λ_m) whose square, centred, stays inside float64
_SMALLEST = 1e-250  # a scaled result below this may have lost terms to underflow
_SAFETY = 4.0


@dataclass(frozen=True)
class _Targets:
    """Targets c = ΣWᵀβ + c̃, each in its own unit e^log_scale.

    labels = Wc̃, cross = WΣc̃ and beta: (R, m). power = ‖c̃‖²; size ≥ power is the square of the terms behind c̃.
    """

    beta: Array
    labels: Array
    cross: Array
    power: Array
    size: Array
    log_scale: Array


def graded(sample: Sample, tail: Moments | None, family: Family, spectrum: int, ridges: slice) -> Estimate:
    """Bias and variance (Definition 2.1) of one spectrum, for a slice of its ridges and every target.

    With K = WΣWᵀ, M = WΣ²Wᵀ and A = K + nλI, the variance is Tr(A⁻²M). The bias is ‖c̃ − ΣWᵀγ‖² with
    γ = A⁻¹(Wc̃ − nλβ), for any split c = ΣWᵀβ + c̃.
    """
    n, m = sample.n, sample.m
    log_head, log_ridges = family.log_eigenvalues[spectrum, :m], family.log_ridges[spectrum, ridges]
    log_floors = np.maximum(log_head[-1], log_ridges)
    log_floor = max(log_floors.min(), log_head[0] - _LOG_SPAN)
    log_unit = (log_head[0] + min(log_floor, log_head[0])) / 2
    head, shifts = np.exp(log_head - log_unit), n * np.exp(log_ridges - log_unit)

    gram, half = (
        lapack.dlauum(sample.triangle * root[:, None], lower=True, overwrite_c=True)[0]
        for root in (np.sqrt(head), head)
    )
    if tail:
        unit = np.exp(tail.log_unit - log_unit)
        blas.daxpy(tail.gram.T.ravel(), gram.T.ravel(), a=unit)
        blas.daxpy(tail.second.T.ravel(), half.T.ravel(), a=unit**2)
    halve_diagonal(half)
    targets = _deflate(sample, tail, family, spectrum, log_unit, log_floor, shifts.min() / n)

    count, noise = len(targets.beta), probes(m)
    factors = factorise(gram, shifts)
    solved = factors.solve(np.concatenate([targets.labels, noise]), np.concatenate([targets.beta, 0 * noise]))
    gamma, responses = solved[:, :count], solved[:, count:]
    variance = factors.trace(half)
    bias = targets.power + 2 * dot(gamma, triangle_times(half, gamma) - targets.cross)

    # Three things lose digits: the solves, cancellation in quadratic forms of M, and a nearly singular Z.
    # The probes' residuals give the solves' backward error, which shows if the factorisation broke the grading.
    roundoff = _SAFETY * (tail.roundoff if tail else EPS)
    scaled = (gram.diagonal() + shifts[:, None, None]) * responses
    leverage = np.sqrt(dot(scaled, scaled).mean(axis=1))
    slip = np.maximum(roundoff, _SAFETY * probe_residual(gram, shifts, responses) / leverage)
    scaled = solved * np.sqrt(2 * half.diagonal())
    terms = dot(scaled, scaled)
    singularity = EPS * np.sqrt(n * sample.p * variance)
    variance_error = slip * leverage + roundoff * terms[:, count:].mean(axis=1) / variance + singularity
    scaled = gamma * (gram.diagonal() + shifts.min())
    bias_error = (
        np.fmax.reduce(slip) * np.sqrt(variance[:, None] * dot(scaled, scaled) / bias)
        + roundoff * (targets.size + terms[:, :count]) / bias
        + singularity[:, None] * (1 + np.sqrt(targets.size / bias))
    )

    sound = (log_floors >= log_floor) & (variance > _SMALLEST) & (variance_error < 1e-2)
    bias_error = np.where(sound[:, None] & (bias > _SMALLEST) & (bias < np.inf), bias_error, np.inf)
    log_bias = np.log(bias) + 2 * targets.log_scale
    if not tail:  # W is square and invertible, so interpolation recovers the target
        exact = sound & (log_ridges == -np.inf)
        log_bias[exact], bias_error[exact] = -np.inf, 0.0
    return Estimate(log_bias, np.log(variance), bias_error, np.where(sound, variance_error, np.inf))


def _deflate(
    sample: Sample, tail: Moments | None, family: Family, spectrum: int, log_unit: float, log_floor: float, ridge: float
) -> _Targets:
    """Split each target so that its first h modes vanish from c̃.

    The error c − ΣWᵀA⁻¹Wc cancels in every mode that is learned. Moving those into β, by a triangular solve, removes
    the cancellation. β grows as W[:h, :h] becomes ill-conditioned, so h minimises the size of what is left.
    """
    m, triangle = sample.m, sample.triangle
    log_head = family.log_eigenvalues[spectrum, :m]
    log_c = family.log_coefficients(spectrum, slice(m))
    log_scale = (log_c + np.minimum(0.0, log_floor - log_head)).max(axis=1)
    log_scale = finite_or_zero(np.maximum(log_scale, tail.log_scale) if tail else log_scale)
    c = np.exp(log_c - log_scale[:, None]) * family.signs[:, :m]
    head, unit = np.exp(log_head - log_unit), np.exp(tail.log_unit - log_unit) if tail else 0.0

    beta = blas.dtrsm(1.0, triangle, (c / head).T, lower=True, overwrite_b=True).T
    growth, left = np.zeros((2, len(c), m + 1))
    np.cumsum(beta**2, axis=1, out=growth[:, 1:])
    np.cumsum(c[:, ::-1] ** 2, axis=1, out=left[:, -2::-1])
    sizes = np.fmin(sample.n * (np.append(head, unit) + ridge) ** 2 * growth + left, np.inf)
    moved = np.arange(m) < sizes.argmin(axis=1)[:, None]
    beta = np.where(moved, beta, 0.0)
    c = np.where(moved, 0.0, c - head * triangle_times(triangle, beta))

    labels, cross = triangle_times(triangle, np.stack([c, c * head]), transposed=True)
    power = dot(c, c)
    size = sizes.min(axis=1) + power
    if tail:
        scale = np.exp(tail.log_scale - log_scale)
        tail_cross, second = unit * scale[:, None] * tail.cross, symmetric_times(tail.second, beta, unit**2)
        labels += scale[:, None] * tail.labels - symmetric_times(tail.gram, beta, unit)
        cross += tail_cross - second
        power += scale**2 * tail.power + dot(beta, second - 2 * tail_cross)
        size += scale**2 * tail.power + dot((unit * beta) ** 2, tail.second.diagonal())
    return _Targets(beta, labels, cross, power, size, log_scale)
