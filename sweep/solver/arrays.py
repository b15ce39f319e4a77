"""`sweep.risk`: the solver for arrays."""

from typing import Any

import numpy as np

from sweep.cells import DEFAULT_BUDGET, Array, Cells, Risk, log
from sweep.inputs import positive_modes, real_array, same_modes
from sweep.solver.ball import balls
from sweep.solver.certified import BallProblem, finite_rank
from sweep.solver.design import Design
from sweep.solver.escalate import solve
from sweep.solver.problem import Problems


def risk(
    design: Any,
    eigenvalues: Any,
    target: Any,
    ridge: Any,
    *,
    precision_budget: float = DEFAULT_BUDGET,
) -> Risk:
    """Exact bias and variance of ridge regression on one sample (Definition 2.1), to six digits or else NaN.

    design: whitened features Z, (n, p). eigenvalues: (p,), in any order, zeros allowed.
    target: θ, with f = Σ θ_k √λ_k z_k; (p,), or (R, p) for several.
    ridge: λ in (K + nλI)α = y, zero for the minimum-norm interpolant; a number, or (B,) for several.

    The bias has shape (B, R) and the variance (B,), less the axes that were not given.
    """
    design = real_array("design", design, ndim=2)
    eigenvalues = real_array("eigenvalues", eigenvalues, ndim=1, signed=False)
    target, ridge = real_array("target", target), real_array("ridge", ridge, signed=False)
    same_modes(design=design, eigenvalues=eigenvalues, target=target)
    targets, log_ridges = target.reshape(-1, len(eigenvalues)), log(ridge.ravel())
    cells = solve_arrays(Design.exact(design), eigenvalues, targets, log_ridges, precision_budget)
    return Risk.of(*cells, ridge.shape, target.shape[:-1])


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
