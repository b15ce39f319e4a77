"""Every cell of a sample, each by the cheapest route that can vouch for it."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from sweep.cells import EPS, Array, Cells
from sweep.solver import ball
from sweep.solver.certified import BallProblem, certified
from sweep.solver.design import Design
from sweep.solver.estimate import TOLERANCE, Estimate
from sweep.solver.graded import graded
from sweep.solver.pivoted import pivoted
from sweep.solver.problem import Problems
from sweep.solver.sample import Sample
from sweep.solver.shifted import groups
from sweep.solver.tails import Moments, Remainder, tails


def solve(
    design: Design,
    problems: Problems,
    in_balls: Callable[[int], list[BallProblem]],
    budget: float,
    remainder: Remainder | None = None,
) -> tuple[Cells, Cells]:
    """Bias (A, B, R) and variance (A, B). Overwrites the design's values.

    in_balls: builds the problem of the i-th spectrum, once for each version of the design.
    budget: the most n²p · bits that one attempt in balls may take.
    """
    result = Estimate.unknown(*problems.log_ridges.shape, len(problems.signs) + 1)
    zero = np.flatnonzero((problems.log_targets == -np.inf).all(axis=1))
    result.logs[..., zero], result.errors[..., zero] = -np.inf, 0.0
    # Overflow and NaN in a route end up as an infinite error estimate.
    with np.errstate(all="ignore"):
        sample = Sample(design.values, design.rounding)
        for batch, moments in _batches(sample, problems, remainder):
            _graded(result, sample, moments, problems, batch)
            del moments  # before the next ones are made
        for i in result.doubtful():
            if remainder is None:
                for j in result[i].doubtful():
                    result[i, j].improve(pivoted(sample, problems, i, j))
            _certify(result[i], sample, problems, i, in_balls, budget)
    if design.rounding > EPS:
        _distrust_false_rank(result, problems.log_ridges)
    return result[:, :, :-1].cells(), result[:, :, -1].cells()


def _batches(
    sample: Sample, problems: Problems, remainder: Remainder | None
) -> Iterator[tuple[slice, list[Moments]]]:
    """Slices of the spectra, with their tails. Small problems share the cost of calling NumPy."""
    spectra, ridges = problems.log_ridges.shape
    floats_each = sample.m * (sample.m + 8 * len(problems.signs) + 32 * ridges)
    step = max(1, min(16, 2**21 // floats_each))
    every_tail = tails(sample, problems, remainder)
    for start in range(0, spectra, step):
        yield slice(start, start + step), list(islice(every_tail, step))


def _graded(
    result: Estimate, sample: Sample, moments: list[Moments], problems: Problems, batch: slice
) -> None:
    """The graded route on a batch: ridges that share a factorisation, then doubtful ones alone."""
    ridges = problems.log_ridges.shape[1]
    together = groups(ridges, sample.m, len(problems.signs), share_from=3)
    for group in together:
        result[batch, group].improve(graded(sample, moments, problems, batch, group))
    if len(together) == ridges:
        return
    for offset in result[batch].doubtful():
        i, tail = batch.start + offset, moments[offset : offset + 1]
        for j in result[i].doubtful():
            cell = slice(i, i + 1), slice(j, j + 1)
            result[cell].improve(graded(sample, tail, problems, *cell))


def _certify(
    estimate: Estimate,
    sample: Sample,
    problems: Problems,
    i: int,
    in_balls: Callable[[int], list[BallProblem]],
    budget: float,
) -> None:
    """Ball arithmetic on the i-th spectrum, starting from the bits that its range will cost."""
    doubtful = estimate.doubtful()
    if not doubtful:
        return
    n, log_eigenvalues, log_ridges = sample.n, problems.log_eigenvalues[i], problems.log_ridges[i]
    log_floor = max(log_eigenvalues[sample.m - 1], log_ridges[doubtful].min())
    bits = 128 + 3 * max(log_eigenvalues[0] - log_floor, 0)
    ball.refine(
        estimate,
        lambda: in_balls(i),
        lambda problem, j: certified(problem, np.log(n) + log_ridges[j]),
        ball.precisions(bits, n * n * max(n, sample.p), budget),
    )


def _distrust_false_rank(result: Estimate, log_ridges: Array) -> None:
    """Rounding can give a singular design full rank, and so a ridgeless bias that nudges hardly
    move. It shows in the variance."""
    result.errors[(log_ridges == -np.inf) & (result.errors[..., -1] > TOLERANCE)] = np.inf
