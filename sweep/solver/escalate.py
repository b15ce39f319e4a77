"""Every cell of a sample, each by the cheapest route that can vouch for it."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from sweep.cells import EPS, Array, Cells
from sweep.solver import ball
from sweep.solver.certified import BallProblem, certified
from sweep.solver.design import Design
from sweep.solver.estimate import TOLERANCE, Estimate, retry
from sweep.solver.filters.estimator import RIDGE
from sweep.solver.filters.in_balls import work_in_balls
from sweep.solver.graded import graded
from sweep.solver.pivoted import pivoted
from sweep.solver.problem import Problems
from sweep.solver.projected.basis import Projection
from sweep.solver.projected.route import projected
from sweep.solver.sample import Sample
from sweep.solver.shifted import groups
from sweep.solver.tails import Moments, Remainder, tails


def solve(
    design: Design,
    problems: Problems,
    in_balls: Callable[[int], list[BallProblem]],
    budget: float,
    remainder: Remainder | None = None,
    projection: Projection | None = None,
) -> tuple[Cells, Cells]:
    """Bias (A, B, R) and variance (A, B). Without a projection, overwrites the design's values.

    in_balls: builds the problem of the i-th spectrum, once for each version of the design.
    budget: the most n²p · bits that one attempt in balls may take.
    """
    result = Estimate.unknown(*problems.log_ridges.shape, len(problems.signs) + 1)
    zero = np.flatnonzero((problems.log_theta(0) == -np.inf).all(axis=1))
    result.logs[..., zero], result.errors[..., zero] = -np.inf, 0.0
    n, p = design.values.shape
    width = projection.width if projection else None
    # Overflow and NaN in a route end up as an infinite error estimate.
    with np.errstate(all="ignore"):
        if projection:
            _projected(result, design, problems, projection)
        else:
            _unprojected(result, Sample(design.values, design.rounding), problems, remainder)
        for i in result.doubtful():
            build = partial(in_balls, i)
            _certify(result[i], (n, p, width), problems[i : i + 1], build, budget)
    if design.rounding > EPS:
        _distrust_false_rank(result, problems.log_ridges)
    cells = result.cells()
    return cells[:, :, :-1], cells[:, :, -1]


def _unprojected(
    result: Estimate, sample: Sample, problems: Problems, remainder: Remainder | None
) -> None:
    """The graded route, and then the pivoted one on the ridge regressions that it leaves."""
    ridges, targets = problems.log_ridges.shape[1], len(problems.signs)
    is_ridge = problems.estimator == RIDGE
    together = groups(ridges, sample.m, targets, share_from=3 if is_ridge else 1)
    for batch, moments in _batches(sample, problems, remainder):
        part, found = problems[batch], result[batch]
        for group in together:
            found[:, group].improve(graded(sample, moments, part, group))
        for i in found.doubtful():
            one = slice(i, i + 1)
            route = partial(_graded_one, sample, moments[one], part[one])
            retry(found[i], route, together, by_eigenvectors=not is_ridge)
        del moments  # before the next ones are made
    if remainder is None:
        for i in result.doubtful():
            for j in result[i].doubtful():
                if problems[i : i + 1].is_ridge(slice(j, j + 1)):
                    result[i, j].improve(pivoted(sample, problems, i, j))


def _graded_one(
    sample: Sample, moments: list[Moments], problems: Problems, ridges: slice, careful: bool
) -> Estimate:
    return graded(sample, moments, problems, ridges, careful)[0]


def _projected(
    result: Estimate, design: Design, problems: Problems, projection: Projection
) -> None:
    (spectra, ridges), width = problems.log_ridges.shape, projection.width
    together = groups(ridges, design.values.shape[1], len(problems.signs), share_from=1)
    for i in range(spectra):
        one = problems[i : i + 1]
        route = partial(projected, design, projection.basis(design.values, one), width, one)
        for group in together:
            result[i, group].improve(route(group, False))
        retry(result[i], route, together, by_eigenvectors=True)


def _batches(
    sample: Sample, problems: Problems, remainder: Remainder | None
) -> Iterator[tuple[slice, list[Moments]]]:
    """Slices of the spectra, with their tails. Small problems share the cost of calling NumPy."""
    spectra, ridges = problems.log_ridges.shape
    floats_each = sample.m * (sample.m + 8 * len(problems.signs) + 32 * ridges)
    step = max(1, min(32, 2**21 // floats_each))
    every_tail = tails(sample, problems, remainder)
    for start in range(0, spectra, step):
        yield slice(start, start + step), list(islice(every_tail, step))


def _certify(
    estimate: Estimate,
    shape: tuple[int, int, int | None],
    problems: Problems,
    in_balls: Callable[[], list[BallProblem]],
    budget: float,
) -> None:
    """Ball arithmetic on one spectrum, starting from the bits that its range will cost.

    shape: n, p and the width, if there is one.
    """
    n, p, width = shape
    estimator = problems.estimator
    (log_eigenvalues,), (log_ridges,) = problems.log_eigenvalues, problems.log_ridges
    log_floor = log_eigenvalues[min(n, p, width or p) - 1]
    if estimator.steps < math.inf:  # the flow inverts K itself
        log_floor = max(log_floor, log_ridges[estimate.doubtful()].min())
    bits = 128 + 3 * max(log_eigenvalues[0] - log_floor, 0)
    grams = n * n * max(n, p) + n * p * (width or 0)
    work = grams + n**3 * (work_in_balls(estimator) - 1)
    ball.refine(
        estimate,
        in_balls,
        lambda problem, j: certified(problem, np.log(n) + log_ridges[j], estimator),
        ball.precisions(bits, work, budget),
    )


def _distrust_false_rank(result: Estimate, log_ridges: Array) -> None:
    """Rounding can give a singular design full rank, and so a ridgeless bias that nudges hardly
    move. It shows in the variance."""
    result.errors[(log_ridges == -np.inf) & (result.errors[..., -1] > TOLERANCE)] = np.inf
