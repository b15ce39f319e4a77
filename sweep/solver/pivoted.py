"""The careful float64 route. It forms no Gram of the design, and takes a spectrum of any range."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from sweep.cells import EPS, Array
from sweep.solver.design import NUDGE
from sweep.solver.estimate import FIRST_ORDER, Estimate
from sweep.solver.problem import Problems, finite_or_zero
from sweep.solver.products import dot, times
from sweep.solver.sample import Sample

_SMALLEST = 1e-290  # a sum of squares below this may have lost terms to underflow


@dataclass(frozen=True)
class _Interpolation:
    """The w with Zw = Zc and least Σ w_k²/λ_k, on q columns of which the first m are a basis.

    design: (m, q). log_weights: (q,), log λ. log_c, signs: (R, q), of c.
    real: (q,), the columns that are features, and so count in the risk.
    log_ratios: (q,), log ρ, their weights in it.
    """

    design: Array
    log_weights: Array
    log_c: Array
    signs: Array
    real: Array
    log_ratios: Array

    def nudged(self, rng: np.random.Generator, rounding: float) -> Self:
        """With every input moved at random, by more than its rounding."""

        def moved(logs: Array) -> Array:
            size = NUDGE * EPS * (1 + np.abs(finite_or_zero(logs)))
            return logs + size * rng.uniform(-1, 1, logs.shape)

        typical = np.hypot.reduce(self.design, axis=0) / np.sqrt(len(self.design))
        steps = rng.uniform(-2, 2, self.design.shape[::-1]).T
        design = self.design + NUDGE * rounding * typical * self.real * steps
        log_weights, log_c = moved(self.log_weights), moved(self.log_c)
        return replace(self, design=design, log_weights=log_weights, log_c=log_c)


def pivoted(sample: Sample, problems: Problems, spectrum: int, ridge: int) -> Estimate:
    """Bias and variance, (R + 1,), for one ridge. The error is how far two nudges move them."""
    problem = _as_interpolation(sample, problems, spectrum, ridge)
    rng = np.random.default_rng(0)
    versions = [problem, problem.nudged(rng, sample.rounding), problem.nudged(rng, sample.rounding)]
    answers = [_log_risk(version) for version in versions]
    estimate = Estimate.agreed([Estimate(logs, np.zeros_like(logs)) for logs in answers])
    # Rounding gives a singular design a false rank, and with it a bias that nudges need not move.
    if not estimate.errors[-1] < FIRST_ORDER:
        estimate.errors[:] = np.inf
    return estimate


def _as_interpolation(
    sample: Sample, problems: Problems, spectrum: int, ridge: int
) -> _Interpolation:
    """The ridge enters as m more features, the columns of I, with eigenvalue nλ and no target."""
    log_shift = problems.log_ridges[spectrum, ridge] + np.log(sample.n)
    extra = sample.m if log_shift > -np.inf else 0
    design = np.asfortranarray(np.hstack([sample.triangle.T, sample.tail, np.eye(sample.m, extra)]))
    log_weights = np.append(problems.log_eigenvalues[spectrum], np.full(extra, log_shift))
    padding = [(0, 0), (0, extra)]
    log_c = np.pad(problems.log_coefficients(spectrum), padding, constant_values=-np.inf)
    signs = np.pad(problems.signs, padding)
    log_ratios = np.full(sample.p + extra, -np.inf)
    log_ratios[: sample.p] = 0.0 if problems.log_ratios is None else problems.log_ratios[spectrum]
    order = _pivots(design, log_weights)
    return _Interpolation(
        design=design[:, order],
        log_weights=log_weights[order],
        log_c=log_c[:, order],
        signs=signs[:, order],
        real=order < sample.p,
        log_ratios=log_ratios[order],
    )


def _pivots(design: Array, log_weights: Array) -> Array:
    """An order of the columns whose first m, weighted, span the others with small coefficients."""
    depth = log_weights.max() - log_weights
    depth *= min(1.0, 1000 / (1 + np.sort(depth)[len(design) - 1]))  # so that e^(−depth/2) fits
    swaps = lapack.dgetrf((design * np.exp(-np.minimum(depth, 1200) / 2)).T, overwrite_a=True)[1]
    order = np.arange(design.shape[1])
    for i, j in enumerate(swaps):
        order[i], order[j] = order[j], order[i]
    return order


def _log_risk(problem: _Interpolation) -> Array:
    """The logarithm of each bias and of the variance; NaN where float64 cannot hold the terms.

    Write Z = Z₁[I F] and E = Λ₂FᵀΛ₁⁻¹. Then w₁ = (I + FE)⁻¹Z₁⁻¹y and w₂ = Ew₁. The error u = c − w
    is u₁ = −(I + FE)⁻¹Ft and u₂ = t + Eu₁, with t = c₂ − Ec₁. Only ratios of eigenvalues appear.
    """
    design, log_weights, real = problem.design, problem.log_weights, problem.real
    m, identity = len(design), np.eye(len(design), order="F")
    log_ratio = problem.log_ratios.max()
    roots = np.exp((problem.log_ratios - log_ratio) / 2)[:, None]
    basis = lapack.dgetrf(design[:, :m])[:2]
    inverse = lapack.dgetrs(*basis, identity)[0]
    if design.shape[1] == m:
        log_variance = _log(np.sum((roots * inverse) ** 2)) + log_ratio
        return np.append(np.full(len(problem.log_c), -np.inf), log_variance)
    f = lapack.dgetrs(*basis, design[:, m:])[0]
    e = (f * np.exp(log_weights[m:, None] - log_weights[:m]).T).T
    coupling = lapack.dgetrf(blas.dgemm(1.0, f, e.T, 1.0, identity, trans_b=True))[:2]
    hat = lapack.dgetrs(*coupling, inverse, overwrite_b=True)[0]
    variance = np.sum((roots[:m] * hat)[real[:m]] ** 2)
    if real[m:].any():
        variance += np.sum(times(hat, (roots[m:] * e)[real[m:]], transposed=True) ** 2)

    t, log_scale = _unexplained(problem, f)
    head = -lapack.dgetrs(*coupling, times(f, t).T)[0].T
    u = np.hstack([head, t + times(e.T, head, transposed=True)])
    u = (u * roots.T)[:, real]
    return np.append(_log(dot(u, u)) + 2 * log_scale, _log(variance)) + log_ratio


def _unexplained(problem: _Interpolation, f: Array) -> tuple[Array, Array]:
    """t = c₂ − Λ₂FᵀΛ₁⁻¹c₁ for each target, in a unit of its own, and that unit's logarithm."""
    m, log_weights, log_c, signs = len(f), problem.log_weights, problem.log_c, problem.signs
    log_top = log_weights[m:].max()
    log_ratio = log_c[:, :m] - log_weights[:m] + log_top
    log_scale = finite_or_zero(np.maximum(log_ratio.max(axis=1), log_c[:, m:].max(axis=1)))
    carried = times(f, signs[:, :m] * np.exp(log_ratio - log_scale[:, None]), transposed=True)
    own = signs[:, m:] * np.exp(log_c[:, m:] - log_scale[:, None])
    return own - np.exp(log_weights[m:] - log_top) * carried, log_scale


def _log(squares: Array) -> Array:
    return np.where((squares > _SMALLEST) & (squares < np.inf), np.log(squares), np.nan)
