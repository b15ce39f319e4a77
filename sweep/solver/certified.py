"""The last route: bias and variance straight from their definitions, in ball arithmetic."""

from dataclasses import dataclass

import numpy as np
from flint import arb, arb_mat

from sweep.cells import Array
from sweep.solver import ball, rank
from sweep.solver.estimate import Estimate


@dataclass(frozen=True)
class BallProblem:
    """One spectrum's problem in balls, at the working precision.

    gram = ZΣZᵀ and second = ZΣ²Zᵀ: (n, n). labels = Zc and cross = ZΣc: (n, R). power = ‖c‖²: (R,).
    recovered: (R,), whether the bias is known to vanish with no ridge.
    span: independent columns of Z, if there are fewer than n.
    """

    gram: arb_mat
    second: arb_mat
    labels: arb_mat
    cross: arb_mat
    power: Array
    recovered: Array
    span: arb_mat | None = None


def finite_rank(design: Array, eigenvalues: Array, targets: Array) -> BallProblem:
    """The problem for arrays of balls: design (n, p), eigenvalues (p,) and targets θ (R, p)."""
    basis, recovered = _structure(design, eigenvalues, targets)
    c = targets * np.sqrt(eigenvalues)
    z, weighted, columns = ball.matrix(design), ball.matrix(design * eigenvalues), ball.matrix(c.T)
    return BallProblem(
        gram=weighted * z.transpose(),
        second=weighted * weighted.transpose(),
        labels=z * columns,
        cross=weighted * columns,
        power=(c * c).sum(axis=1),
        recovered=recovered,
        span=ball.matrix(design[:, basis]) if len(basis) < len(design) else None,
    )


def _structure(design: Array, eigenvalues: Array, targets: Array) -> tuple[list[int], Array]:
    """A basis of the design's columns, and which targets interpolation recovers.

    A design whose balls have a radius is taken to have full rank. If it has not, no precision
    inverts its Gram, and the cell stays unresolved.
    """
    n, p = design.shape
    if not rank.is_exact(design):
        return list(range(min(n, p))), np.full(len(targets), p <= n)
    z = rank.rationals(design)
    basis = rank.independent_columns(z)
    if len(basis) == p or not rank.is_exact(np.append(eigenvalues, targets)):
        return basis, np.full(len(targets), len(basis) == p)
    spectrum = rank.rationals(eigenvalues)
    return basis, np.array(
        [rank.is_recovered(z, len(basis), spectrum, theta) for theta in rank.rationals(targets)]
    )


def certified(problem: BallProblem, log_shift: float) -> Estimate:
    """bias = ‖c‖² − 2αᵀZΣc + αᵀMα and variance = Tr(A⁻¹MA⁻¹), with α = A⁻¹Zc; shape (R + 1,)."""
    shifted, span = ball.shifted(problem.gram, log_shift), problem.span
    if span is None:
        gain = ball.inverse(shifted)
    else:  # labels lie in the column space, where inverting gives the minimum-norm limit
        gain = span * ball.inverse(span.transpose() * shifted * span) * span.transpose()
    variance = (ball.entries(problem.second * gain) * ball.entries(gain)).sum()
    alpha = gain * problem.labels
    terms = ball.entries(alpha) * ball.entries(problem.second * alpha - 2 * problem.cross)
    bias = problem.power + terms.sum(axis=0)
    if log_shift == -np.inf and variance.is_finite():
        bias[problem.recovered] = arb(0)
    return Estimate(*np.array([ball.log_and_error(value) for value in (*bias, variance)]).T)
