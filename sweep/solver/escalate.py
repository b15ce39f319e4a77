"""Every cell of a sample, each by the cheapest route that can vouch for it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sweep.cells import Array, Cells
from sweep.solver import ball
from sweep.solver.graded import graded
from sweep.solver.pivoted import pivoted
from sweep.solver.problem import TOLERANCE, Estimate, Family
from sweep.solver.sample import Remainder, Sample
from sweep.solver.shifted import groups


def solve(
    design: Array,
    family: Family,
    exact: Callable[[int], ball.Exact],
    budget: float,
    remainder: Remainder | None = None,
) -> tuple[Cells, Cells]:
    """Bias (A, B, R) and variance (A, B). Overwrites the design.

    exact: builds the problem of one spectrum in balls. budget: the most n²p · bits that one such attempt may take.
    """
    sample = Sample(design, remainder)
    (_, ridges), targets = family.log_ridges.shape, len(family.signs)
    result = Estimate.unknown(family.log_ridges.shape, targets)
    zero = (family.log_targets == -np.inf).all(axis=1)
    result.log_bias[..., zero], result.bias_error[..., zero] = -np.inf, 0.0
    batches = groups(ridges, sample.m, targets, share_from=3)
    # Overflow and NaN in a route end up as an infinite error estimate.
    with np.errstate(all="ignore"):
        for i, tail in enumerate(sample.tails(family)):
            estimate = result[i]
            for batch in batches:
                estimate[batch].improve(graded(sample, tail, family, i, batch))
            if not estimate.doubtful():
                continue
            for ridge in estimate.doubtful() if len(batches) < ridges else []:
                estimate[ridge].improve(graded(sample, tail, family, i, ridge))
            for ridge in estimate.doubtful() if not remainder else []:
                estimate[ridge].improve(pivoted(sample, family, i, ridge))
            if doubtful := estimate.doubtful():
                weakest = min(family.log_ridges[i, ridge.start] for ridge in doubtful)
                span = family.log_eigenvalues[i, 0] - max(family.log_eigenvalues[i, sample.m - 1], weakest)
                attempts = ball.precisions(192 + 4 * max(span, 0), sample.n**2 * max(sample.n, sample.p), budget)
                ball.refine(estimate, partial(exact, i), attempts)
    return (
        Cells.from_logs(result.log_bias, result.bias_error <= TOLERANCE),
        Cells.from_logs(result.log_variance, result.variance_error <= TOLERANCE),
    )
