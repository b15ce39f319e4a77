"""`sweep.risk`: the solver for arrays."""

from __future__ import annotations  # or `help` would spell out ArrayLike

import numpy as np
from numpy.typing import ArrayLike

from sweep.cells import DEFAULT_BUDGET, Array, Cells, Risk, log
from sweep.inputs import positive_modes, real_array, same_modes
from sweep.solver.ball import balls
from sweep.solver.certified import BallProblem, finite_rank
from sweep.solver.design import Design
from sweep.solver.escalate import solve
from sweep.solver.problem import Problems


def risk(
    design: ArrayLike,
    eigenvalues: ArrayLike,
    target: ArrayLike,
    ridge: ArrayLike,
    *,
    precision_budget: float = DEFAULT_BUDGET,
) -> Risk:
    """The exact bias and variance of ridge regression on one sample (Definition 2.1).

    Each value has six digits, or is NaN with a status that says why.

    Parameters
    ----------
    design : (n, p) array_like
        Whitened features Z. The floats count as exact: a matrix that is singular only up to
        rounding has full rank.
    eigenvalues : (p,) array_like
        In any order; zeros are allowed.
    target : (p,) or (R, p) array_like
        θ, with f = Σ θ_k √λ_k z_k.
    ridge : float or (B,) array_like
        λ in (K + nλI)α = y; zero for the minimum-norm interpolant.
    precision_budget : float, default 1e11
        The most n² · max(n, p) · bits that one attempt in ball arithmetic may take.

    Returns
    -------
    Risk
        The bias, (B, R), and the variance, (B,), less the axes that were not given.

    Examples
    --------
    One sample sees the first of two modes, and misses the second.

    >>> import sweep
    >>> found = sweep.risk([[1, 0]], eigenvalues=[1, 0.25], target=[1, 1], ridge=[0, 1])
    >>> found.bias.round(6).tolist(), found.variance.round(6).tolist()
    ([0.25, 0.5], [1.0, 0.25])
    """
    z = real_array("design", design, ndim=2)
    spectrum = real_array("eigenvalues", eigenvalues, ndim=1, signed=False)
    theta, ridges = real_array("target", target), real_array("ridge", ridge, signed=False)
    same_modes(design=z, eigenvalues=spectrum, target=theta)
    targets, log_ridges = theta.reshape(-1, len(spectrum)), log(ridges.ravel())
    cells = solve_arrays(Design.exact(z), spectrum, targets, log_ridges, precision_budget)
    return Risk.of(*cells, ridges.shape, theta.shape[:-1])


def solve_arrays(
    design: Design, eigenvalues: Array, targets: Array, log_ridges: Array, budget: float
) -> tuple[Cells, Cells]:
    """Bias (1, B, R) and variance (1, B) for eigenvalues (p,), targets (R, p) and ridges (B,)."""
    modes = positive_modes(eigenvalues)
    design, eigenvalues, targets = design.select(modes), eigenvalues[modes], targets[:, modes]
    problems = Problems(
        log(eigenvalues)[None], log(np.abs(targets)), np.sign(targets), log_ridges[None]
    )
    if not design.values.any():  # nothing is observed, so the regressor is zero
        log_power = np.logaddexp.reduce(2 * problems.log_coefficients(0), axis=1, initial=-np.inf)
        shape = 1, len(log_ridges)
        return Cells.from_logs(np.tile(log_power, (*shape, 1))), Cells.of(np.zeros(shape))

    def in_balls(_: int) -> list[BallProblem]:
        return [finite_rank(z, balls(eigenvalues), balls(targets)) for z in design.in_balls()]

    return solve(design, problems, in_balls, budget)
