"""Every cell of a sample, each by the cheapest route that can vouch for it."""

from collections.abc import Callable
from functools import partial
from itertools import islice

import numpy as np

from sweep.cells import Array, Cells
from sweep.solver import ball
from sweep.solver.graded import graded
from sweep.solver.pivoted import pivoted
from sweep.solver.problem import TOLERANCE, Estimate, Family
from sweep.solver.sample import Sample
from sweep.solver.shifted import groups
from sweep.solver.tails import Remainder, tails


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
    sample = Sample(design)
    (spectra, ridges), targets = family.log_ridges.shape, len(family.signs)
    result = Estimate.unknown(family.log_ridges.shape, targets)
    zero = (family.log_targets == -np.inf).all(axis=1)
    result.log_bias[..., zero], result.bias_error[..., zero] = -np.inf, 0.0
    together = groups(ridges, sample.m, targets, share_from=3)
    # Small problems go through in batches of spectra, to share the cost of calling NumPy.
    step = max(1, min(16, 2**21 // (sample.m * (sample.m + 8 * targets + 32 * ridges))))
    every_tail = tails(sample, family, remainder)
    # Overflow and NaN in a route end up as an infinite error estimate.
    with np.errstate(all="ignore"):
        for start in range(0, spectra, step):
            batch, moments = slice(start, start + step), list(islice(every_tail, step))
            for group in together:
                result[batch, group].improve(graded(sample, moments, family, batch, group))
            for i in (start + result[batch].doubtful()).tolist():
                estimate, alone, tail = (
                    result[i],
                    slice(i, i + 1),
                    moments[i - start : i - start + 1],
                )
                for j in estimate.doubtful() if len(together) < ridges else []:
                    estimate[j : j + 1].improve(
                        graded(sample, tail, family, alone, slice(j, j + 1))[0]
                    )
                for j in estimate.doubtful() if not remainder else []:
                    estimate[j : j + 1].improve(pivoted(sample, family, i, j))
                if len(doubtful := estimate.doubtful()):
                    floor = max(
                        family.log_eigenvalues[i, sample.m - 1],
                        family.log_ridges[i, doubtful].min(),
                    )
                    bits = 128 + 3 * max(family.log_eigenvalues[i, 0] - floor, 0)
                    attempts = ball.precisions(bits, sample.n**2 * max(sample.n, sample.p), budget)
                    ball.refine(estimate, partial(exact, i), attempts)
            del moments  # before the next ones are made
    return (
        Cells.from_logs(result.log_bias, result.bias_error <= TOLERANCE),
        Cells.from_logs(result.log_variance, result.variance_error <= TOLERANCE),
    )
