"""The fast route: graded Grams of the rotated sample, factorised once for all ridges and targets.

With K = WΣWᵀ, M = WΣ²Wᵀ and A = K + μI, where μ = nλ, the variance is Tr(A⁻²M). The bias is
‖c̃ − ΣWᵀγ‖² with γ = A⁻¹(Wc̃ − μβ), for any split c = ΣWᵀβ + c̃ (Definition 2.1).
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from sweep.cells import Array
from sweep.solver.deflation import Deflated, deflate
from sweep.solver.estimate import Estimate
from sweep.solver.graded_errors import Solved, relative_errors, row_noise
from sweep.solver.problem import Problems, finite_or_zero
from sweep.solver.products import PROBES, add_multiple, dot, probes
from sweep.solver.sample import Sample
from sweep.solver.shifted import factorise, probe_residual
from sweep.solver.tails import Moments

_LOG_SPAN = 550.0  # the widest log(λ_1/λ_m) whose square, centred, stays inside float64


def graded(
    sample: Sample, tails: Sequence[Moments], problems: Problems, spectra: slice, ridges: slice
) -> Estimate:
    """Bias and variance, (A, B, R + 1), for some spectra, some of their ridges and every target.

    tails: one for each spectrum, or none if p ≤ n.
    """
    m = sample.m
    log_head = problems.log_eigenvalues[spectra, :m]
    log_ridges = problems.log_ridges[spectra, ridges]
    # A's eigenvalues run from about λ_1 down to a floor. The unit of λ lies midway between.
    log_top, log_floors = log_head[:, :1], np.maximum(log_head[:, -1:], log_ridges)
    log_floor = np.maximum(log_floors.min(axis=1, keepdims=True), log_top - _LOG_SPAN)
    log_unit = (log_top + np.minimum(log_floor, log_top)) / 2
    log_next = problems.log_eigenvalues[spectra, m : m + 1] if tails else log_unit - np.inf
    eigenvalues = np.exp(np.hstack([log_head, log_next]) - log_unit)
    shifts = sample.n * np.exp(log_ridges - log_unit)

    log_c = problems.log_targets[:, :m] + log_head[:, None] / 2
    log_scale = _target_units(log_c, np.minimum(0.0, log_floor - log_head), tails)
    c = np.exp(log_c - log_scale[..., None]) * problems.signs[:, :m]
    targets = deflate(sample, c, eigenvalues, shifts.min(axis=1) / sample.n)
    for i, tail in enumerate(tails):
        targets.add_tail(i, tail, eigenvalues[i, -1], np.exp(tail.log_scale - log_scale[i]))

    each = [
        _solve(sample, tails[i] if tails else None, eigenvalues[i], shifts[i], targets[i])
        for i in range(len(c))
    ]
    solved = Solved(*map(np.array, zip(*each)))
    noise = row_noise(sample, tails, eigenvalues, solved.diagonals)
    errors = relative_errors(sample, solved, shifts, targets.size, noise)
    errors[log_floors < log_floor] = np.inf
    logs = np.dstack([np.log(solved.bias) + 2 * log_scale[:, None], np.log(solved.variance)])
    if not tails:  # where W is square and invertible, interpolation recovers the target
        recovered = (log_ridges == -np.inf) & (errors[..., -1] < np.inf)
        logs[recovered, :-1], errors[recovered, :-1] = -np.inf, 0.0
    return Estimate(logs, errors)


def _target_units(log_c: Array, log_unlearned: Array, tails: Sequence[Moments]) -> Array:
    """The log of a unit for each target, (A, R), in which what is left unlearned is about one.

    log_unlearned: (A, m), the log of the share of each mode that is not learned.
    """
    log_scale = (log_c + log_unlearned[:, None]).max(axis=2)
    if tails:
        log_scale = np.maximum(log_scale, [tail.log_scale for tail in tails])
    return finite_or_zero(log_scale)


def _grams(sample: Sample, tail: Moments | None, eigenvalues: Array) -> tuple[Array, Array]:
    """The lower triangles of K and M. eigenvalues: (m + 1,), the last being the tail's unit."""
    head, unit = eigenvalues[:-1, None], eigenvalues[-1]
    gram = lapack.dlauum(sample.triangle * np.sqrt(head), lower=True, overwrite_c=True)[0]
    second = lapack.dlauum(sample.triangle * head, lower=True, overwrite_c=True)[0]
    if tail:
        add_multiple(gram, unit, tail.gram)
        add_multiple(second, unit**2, tail.second)
    return gram, second


def _solve(
    sample: Sample, tail: Moments | None, eigenvalues: Array, shifts: Array, targets: Deflated
) -> Solved:
    """One spectrum, with bias = ‖c̃‖² + γᵀMγ − 2γᵀWΣc̃."""
    gram, second = _grams(sample, tail, eigenvalues)
    diagonals = np.array([gram.diagonal(), second.diagonal()])
    factors, count = factorise(gram, shifts), len(targets.power)

    vectors = [probes(sample.m), targets.labels, targets.cross, targets.beta]
    rotated = factors.rotate(np.concatenate(vectors))
    right, cross, beta = rotated[: -2 * count], rotated[-2 * count : -count], rotated[-count:]
    solutions = factors.solve(right, np.concatenate([np.zeros((PROBES, sample.m)), beta]))
    gamma = solutions[:, PROBES:]
    variance, quadratic = factors.trace_and_forms(second, gamma)
    bias = targets.power + quadratic - 2 * dot(gamma, cross)

    weights = np.where(bias > 0, bias**-0.5, 0.0)[:, None]
    # Restoring every γ of every ridge would cost as much as the bias itself, so take random sums.
    scaled = gamma * weights.mT if len(shifts) == 1 else (probes(count) * weights) @ gamma
    restored = factors.restore(np.concatenate([solutions[:, :PROBES], scaled], axis=1))
    probed, gammas = restored[:, :PROBES], restored[:, PROBES:]
    return Solved(bias, variance, probed, gammas, probe_residual(gram, shifts, probed), diagonals)
