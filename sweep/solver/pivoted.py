"""The careful float64 route. It forms no Gram of the design, and takes a spectrum of any range."""

import numpy as np
from scipy.linalg import blas, lapack

from sweep.cells import EPS, Array
from sweep.solver.estimate import FIRST_ORDER, Estimate
from sweep.solver.problem import Problems, finite_or_zero
from sweep.solver.products import dot, times
from sweep.solver.sample import Sample

_NUDGE = 16 * EPS


def pivoted(sample: Sample, problems: Problems, spectrum: int, ridge: int) -> Estimate:
    """Bias and variance for one ridge. The error is how far two nudges of the inputs, above roundoff, move them.

    The ridge enters as m more features, the columns of I, with eigenvalue nλ and no target.
    """
    log_ridge = problems.log_ridges[spectrum, ridge]
    extra = sample.m if log_ridge > -np.inf else 0
    design = np.asfortranarray(np.hstack([sample.triangle.T, sample.tail, np.eye(sample.m, extra)]))
    log_weights = np.append(
        problems.log_eigenvalues[spectrum], np.full(extra, log_ridge + np.log(sample.n))
    )
    log_c = np.pad(
        problems.log_coefficients(spectrum), [(0, 0), (0, extra)], constant_values=-np.inf
    )
    signs = np.pad(problems.signs, [(0, 0), (0, extra)])
    order = _pivots(design, log_weights)
    design, log_weights, log_c, signs = (
        design[:, order],
        log_weights[order],
        log_c[:, order],
        signs[:, order],
    )
    real = order < sample.p

    log_bias, log_variance = _interpolant(design, log_weights, log_c, signs, real)
    bias_error, variance_error = np.zeros_like(log_bias), np.zeros_like(log_variance)
    rng = np.random.default_rng(0)
    spread = np.sqrt(np.mean(design**2, axis=0)) * real * (sample.rounding / EPS)

    def nudge(logs: Array) -> Array:
        return logs + _NUDGE * (1 + np.abs(finite_or_zero(logs))) * rng.uniform(-1, 1, logs.shape)

    for _ in range(2):
        nudged = design + _NUDGE * spread * rng.uniform(-2, 2, design.shape[::-1]).T
        other_bias, other_variance = _interpolant(
            nudged, nudge(log_weights), nudge(log_c), signs, real
        )
        bias_error = np.maximum(bias_error, np.abs(other_bias - log_bias))
        variance_error = np.maximum(variance_error, np.abs(other_variance - log_variance))
    if design.shape[1] == sample.m:
        bias_error[:] = 0.0
    # Rounding gives a singular design a false rank, and with it a bias that nudges need not move.
    bias_error = np.where(variance_error < FIRST_ORDER, bias_error, np.inf)
    return Estimate(np.append(log_bias, log_variance), np.append(bias_error, variance_error))


def _pivots(design: Array, log_weights: Array) -> Array:
    """An order of the columns whose first m, weighted, span the others with moderate coefficients."""
    depth = log_weights.max() - log_weights
    depth *= min(1.0, 1000 / (1 + np.sort(depth)[len(design) - 1]))
    swaps = lapack.dgetrf((design * np.exp(-np.minimum(depth, 1200) / 2)).T, overwrite_a=True)[1]
    order = np.arange(design.shape[1])
    for i, j in enumerate(swaps):
        order[i], order[j] = order[j], order[i]
    return order


def _interpolant(
    design: Array, log_weights: Array, log_c: Array, signs: Array, real: Array
) -> tuple[Array, Array]:
    """log bias (1, R) and log variance (1,) of the w with Zw = y and least Σ w_k²/λ_k, counted on `real` columns.

    Write Z = Z₁[I F] and E = Λ₂FᵀΛ₁⁻¹. Then w₁ = (I + FE)⁻¹Z₁⁻¹y and w₂ = Ew₁. The error u = c − w is
    u₁ = −(I + FE)⁻¹Ft and u₂ = t + Eu₁ with t = c₂ − Ec₁. Only ratios of eigenvalues appear, and nothing cancels.
    """
    m = len(design)
    factors, swaps, _ = lapack.dgetrf(design[:, :m])
    inverse = lapack.dgetrs(factors, swaps, np.eye(m, order="F"), overwrite_b=True)[0]
    if design.shape[1] == m:
        return np.full((1, len(log_c)), -np.inf), np.log([np.sum(inverse**2)])
    f = lapack.dgetrs(factors, swaps, design[:, m:])[0]
    e = (f * np.exp(log_weights[m:, None] - log_weights[:m]).T).T
    factors, swaps, _ = lapack.dgetrf(
        blas.dgemm(1.0, f, e.T, 1.0, np.eye(m, order="F"), trans_b=True)
    )
    hat = lapack.dgetrs(factors, swaps, inverse, overwrite_b=True)[0]
    rest = times(hat, e[real[m:]], transposed=True) if real[m:].any() else 0.0
    variance = np.sum(hat[real[:m]] ** 2) + np.sum(rest**2)

    log_top = log_weights[m:].max()
    log_ratio = log_c[:, :m] - log_weights[:m] + log_top
    log_scale = finite_or_zero(np.maximum(log_ratio.max(axis=1), log_c[:, m:].max(axis=1)))[:, None]
    carried = times(f, signs[:, :m] * np.exp(log_ratio - log_scale), transposed=True)
    t = (
        signs[:, m:] * np.exp(log_c[:, m:] - log_scale)
        - np.exp(log_weights[m:] - log_top) * carried
    )
    u = -lapack.dgetrs(factors, swaps, times(f, t).T)[0].T
    u = np.hstack([u, t + times(e.T, u, transposed=True)])[:, real]
    results = np.append(dot(u, u), variance)
    logs = np.where(results > 1e-290, np.log(results), np.nan)
    return (logs[:-1] + 2 * log_scale[:, 0])[None], logs[-1:]
