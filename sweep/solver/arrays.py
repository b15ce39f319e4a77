"""`sweep.risk`: the solver for arrays."""

from __future__ import annotations  # or `help` would spell out ArrayLike

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sweep.cells import DEFAULT_BUDGET, Array, Cells, Risk, Status, log, log_sum
from sweep.errors import InputError
from sweep.inputs import positive_modes, real_array, same_modes, shifted_spectrum
from sweep.solver.ball import balls
from sweep.solver.certified import BallProblem, finite_rank
from sweep.solver.design import Design
from sweep.solver.escalate import solve
from sweep.solver.filters.estimator import RIDGE, Estimator
from sweep.solver.problem import Problems
from sweep.solver.projected.basis import Projection


def risk(
    design: ArrayLike,
    eigenvalues: ArrayLike,
    target: ArrayLike,
    ridge: ArrayLike,
    *,
    estimator: str = "ridge",
    test_eigenvalues: ArrayLike | None = None,
    projection: ArrayLike | None = None,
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
    estimator : str, default "ridge"
        Or "iterated-2", with any count, or "flow" for gradient flow until the time 1/λ.
    test_eigenvalues : (p,) array_like, optional
        The variances of the features √λ_k z_k at test time; by default the eigenvalues.
    projection : (p, width) array_like, optional
        F, if the learner sees only ZΣ^½F. If ZΣ^½F has a lower rank than its factors must give
        it, which no random F does, the cell is unresolved.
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
    try:
        method = Estimator.named(estimator)
    except ValueError as error:
        raise InputError(f"estimator: {error}") from None
    problems = ArrayProblems(
        eigenvalues=spectrum,
        targets=theta.reshape(-1, len(spectrum)),
        log_ridges=log(ridges.ravel()),
        test_eigenvalues=shifted_spectrum(test_eigenvalues, spectrum, projection is not None),
        estimator=method,
        projection=None if projection is None else _projection(projection, len(spectrum)),
    )
    cells = solve_arrays(Design.exact(z), problems, precision_budget)
    return Risk.of(*cells, ridges.shape, theta.shape[:-1])


def _projection(values: ArrayLike, p: int) -> Projection:
    matrix = real_array("projection", values, ndim=2)
    if len(matrix) != p:
        raise InputError(f"projection must have p = {p} rows, but has shape {matrix.shape}")
    return Projection(matrix, matrix.shape[1])


@dataclass(frozen=True)
class ArrayProblems:
    """One spectrum (p,), in any order and with any zeros, for targets (R, p) and ridges (B,)."""

    eigenvalues: Array
    targets: Array
    log_ridges: Array
    test_eigenvalues: Array | None = None
    estimator: Estimator = RIDGE
    projection: Projection | None = None

    def log_power(self, modes: Array) -> Array:
        """The log of Σ λ′θ² over some modes, (R,): their bias if nothing is learned of them."""
        tested = self.eigenvalues if self.test_eigenvalues is None else self.test_eigenvalues
        terms = 2 * log(np.abs(self.targets)) + log(tested)
        return log_sum(np.where(modes, terms, -np.inf))


def solve_arrays(design: Design, given: ArrayProblems, budget: float) -> tuple[Cells, Cells]:
    """Bias (1, B, R) and variance (1, B)."""
    modes = positive_modes(given.eigenvalues)
    design, eigenvalues = design.select(modes), given.eigenvalues[modes]
    targets = given.targets[:, modes]
    projection = given.projection.select(modes) if given.projection else None
    tested = None if given.test_eigenvalues is None else given.test_eigenvalues[modes]
    if not design.values.any() or (tested is not None and not tested.any()):
        # The regressor is zero wherever it is tested.
        log_power, shape = given.log_power(np.array(True)), (1, len(given.log_ridges))
        return Cells.from_logs(np.tile(log_power, (*shape, 1))), Cells.of(np.zeros(shape))
    problems = Problems(
        log_eigenvalues=log(eigenvalues)[None],
        log_targets=log(np.abs(targets)),
        signs=np.sign(targets),
        log_ridges=given.log_ridges[None],
        log_ratios=None if tested is None else (log(tested) - log(eigenvalues))[None],
        estimator=given.estimator,
    )

    def in_balls(_: int) -> list[BallProblem]:
        spectrum, matrix = balls(eigenvalues), projection.matrix if projection else None
        ratios = None if tested is None else balls(tested) / spectrum
        return [finite_rank(z, spectrum, balls(targets), ratios, matrix) for z in design.in_balls()]

    bias, variance = solve(design, problems, in_balls, budget, projection=projection)
    if given.test_eigenvalues is not None:
        bias = _plus(bias, given.log_power(given.eigenvalues == 0))
    return bias, variance


def _plus(bias: Cells, log_unseen: Array) -> Cells:
    """With the power of the modes that only the test distribution has."""
    if (log_unseen == -np.inf).all():
        return bias
    logs = np.logaddexp(log(np.nan_to_num(bias.values)), log_unseen)
    total = Cells.from_logs(logs, bias.status == Status.OK)
    status = np.where(bias.status == Status.OK, total.status, bias.status)
    # A bias that is out of range may have been too small, and the sum need not be.
    status[(bias.status == Status.OUT_OF_RANGE) & (log_unseen > -np.inf)] = Status.UNRESOLVED
    return Cells(total.values, status)
