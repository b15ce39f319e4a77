"""An estimator in ball arithmetic."""

import math

import numpy as np
from flint import arb, arb_mat, ctx

from sweep.solver import ball
from sweep.solver.filters.estimator import RIDGE, Estimator


def gain_in_balls(
    gram: arb_mat, log_shift: float, estimator: Estimator, span: arb_mat | None = None
) -> arb_mat:
    """g(K) = (I − ψ(K))K⁻¹, which takes labels to dual coefficients, given log μ.

    span: a basis of the column space of K, if that is singular. Only the part of the labels that
    lies there counts, and inverting there gives the minimum-norm limit.
    """

    def inverse(square: arb_mat) -> arb_mat:
        if span is None:
            return ball.inverse(square)
        return span * ball.inverse(span.transpose() * square * span) * span.transpose()

    if estimator == RIDGE or log_shift == -np.inf:
        return inverse(ball.shifted(gram, log_shift))
    shift = arb(log_shift).exp()
    if estimator.steps == math.inf:
        return _flow(gram, inverse(gram), 1 / shift)
    # With G the gain of one step, that of t steps is G_t, and G_(t+u) = G_t + (μG)^t G_u.
    step = inverse(ball.shifted(gram, log_shift))
    gain, residual = step, step * shift
    for bit in f"{int(estimator.steps):b}"[1:]:
        gain, residual = gain + residual * gain, residual * residual
        if bit == "1":
            gain, residual = gain + residual * step, residual * step * shift
    return gain


def _flow(gram: arb_mat, inverse: arb_mat, time: arb) -> arb_mat:
    """(I − e^(−tK))K⁻¹. Once the flow has converged, the exponential only widens the balls."""
    entries = ball.entries(inverse)
    norm = np.abs(entries).sum().upper()  # at least 1/z, for the least eigenvalue z
    if not norm.is_finite():
        return inverse
    if time > norm * ctx.prec:
        return ball.matrix(entries + np.array(arb(0, 1) * norm * arb(-ctx.prec).exp()))
    return inverse - (gram * -time).exp() * inverse


def work_in_balls(estimator: Estimator) -> float:
    """Roughly how many times a ridge's matrix products an estimator takes."""
    return 16 if estimator.steps == math.inf else 1 + math.log2(estimator.steps)
