"""`sweep.risk`: the solver for arrays."""

from functools import cache
from typing import Any

import numpy as np

from sweep.cells import DEFAULT_BUDGET, Array, Cells, Risk, log
from sweep.inputs import real_array, same_modes
from sweep.solver import ball
from sweep.solver.escalate import solve
from sweep.solver.problem import Family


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
    cells = solve_arrays(
        design, eigenvalues, target.reshape(-1, len(eigenvalues)), ridge.ravel(), precision_budget
    )
    return Risk.of(*cells, ridge.shape, target.shape[:-1])


def solve_arrays(
    design: Array, eigenvalues: Array, targets: Array, ridges: Array, budget: float
) -> tuple[Cells, Cells]:
    """Bias (1, B, R) and variance (1, B) for checked arrays."""
    modes = np.argsort(-eigenvalues, kind="stable")[: np.count_nonzero(eigenvalues)]
    eigenvalues, targets = eigenvalues[modes], targets[:, modes]
    ordered = np.asfortranarray(design.T[modes].T)
    if not ordered.any():  # nothing is observed, so the regressor is zero
        power = np.logaddexp.reduce(
            2 * log(np.abs(targets)) + log(eigenvalues), axis=1, initial=-np.inf
        )
        return Cells.from_logs(np.tile(power, (1, len(ridges), 1))), Cells.of(
            np.zeros((1, len(ridges)))
        )
    basis = cache(lambda: ball.independent_columns(design[:, modes]))

    def exact(_: int) -> ball.Exact:
        return ball.finite_rank(
            ball.balls(design[:, modes]), basis(), *map(ball.balls, (eigenvalues, targets, ridges))
        )

    family = Family(
        log(eigenvalues)[None], log(np.abs(targets)), np.sign(targets), log(ridges)[None]
    )
    return solve(ordered, family, exact, budget)
