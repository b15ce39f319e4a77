"""A kernel's matrices on given points, in floats or in balls."""

from collections.abc import Callable

import numpy as np
from flint import arb
from scipy.spatial.distance import cdist

from sweep.cells import Array
from sweep.model.kernel.functions import Kernel
from sweep.solver import ball
from sweep.solver.mean_squares import Matrices
from sweep.solver.products import dot, times


def _distances(x: Array, z: Array) -> Array:
    """Between the rows of x and of z, in whatever unit they come."""
    size = max(np.abs(x).max(), np.abs(z).max())
    if size == 0 or 1e-100 < size < 1e100:
        return np.sqrt(_squared_distances(x, z))
    unit = 2.0 ** np.floor(np.log2(size))  # so that squares stay in range, and nothing is rounded
    return unit * _distances(x / unit, z / unit)


def _squared_distances(x: Array, z: Array) -> Array:
    if x.shape[1] <= 16:
        return cdist(x, z, "sqeuclidean")
    # A matrix product is far faster in high dimension, but cancels for close pairs: redo those.
    norms = dot(x, x)[:, None] + dot(z, z)
    squares = norms - 2 * times(z.T, x, transposed=True)
    close = squares < 0.05 * norms
    for i in np.flatnonzero(close.any(axis=1)):
        squares[i, close[i]] = cdist(x[i : i + 1], z[close[i]], "sqeuclidean")[0]
    return squares


def lift(points: Array, unit: bool, exact: bool) -> Array:
    """The points in balls if `exact`. Unit vectors are normalised again at that precision."""
    if not exact:
        return points
    lifted = ball.balls(points)
    return lifted / np.sqrt((lifted * lifted).sum(axis=1, keepdims=True)) if unit else lifted


def evaluate(
    kernel: Kernel, x: Array, z: Array, bandwidth: float, unit: bool, exact: bool
) -> Array:
    """The kernel between the rows of x and of z, which all have length one if `unit`."""
    if kernel.radial:
        distances = _ball_distances(x, z, unit) if exact else _distances(x, z)
        return kernel(distances / bandwidth)
    return kernel(_ball_angles(x, z, unit) if exact else _angles(x, z, unit))


def _angles(x: Array, z: Array, unit: bool) -> Array:
    """arccos(x · z). Between unit vectors that would lose half the digits at 0 and π."""
    if not unit:
        return np.arccos(times(z.T, x, transposed=True))
    return 2 * np.arctan2(_distances(x, z), _distances(x, -z))


def _ball_products(left: Array, right: Array) -> Array:
    return ball.entries(ball.matrix(left) * ball.matrix(right.T))


def _ball_roots(squares: Array) -> Array:
    return ball.each(lambda square: square.nonnegative_part().sqrt(), squares)


def _ball_distances(x: Array, z: Array, unit: bool) -> Array:
    left, right = lift(x, unit, exact=True), lift(z, unit, exact=True)
    norms = (left * left).sum(axis=1)[:, None] + (right * right).sum(axis=1)
    squares = norms - 2 * _ball_products(left, right)
    squares[_coincide(x, z)] = arb(0)
    return _ball_roots(squares)


def _ball_angles(x: Array, z: Array, unit: bool) -> Array:
    if not unit:
        return ball.each(arb.acos, _ball_products(ball.balls(x), ball.balls(z)))
    distances = _ball_distances(x, z, unit)
    return 2 * ball.each(arb.atan2, distances, _ball_roots(4 - distances * distances))


def _coincide(x: Array, z: Array) -> Array:
    """Which rows of x equal which rows of z."""
    return cdist(x, z, "chebyshev") == 0


def regression(
    kernel: Kernel,
    train: Array,
    test: Array,
    values: Callable[[bool], tuple[Array, Array]],
    bandwidth: float,
    unit: bool,
    exact: bool,
) -> Matrices:
    """The matrices of a regression; `values(exact)` gives the labels (T, n) and the truth (T, m).

    Repeated points are merged and weighted, which changes nothing under a ridge and is its limit
    without one.
    """
    labels, truth = values(exact)
    covered = exact and bool(_coincide(test, train).any(axis=1).all())
    # Adding zero turns −0.0 into 0.0.
    _, first, group, counts = np.unique(
        train + 0.0, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    repeats = len(first) < len(train)
    points = train[first] if repeats else train
    gram = evaluate(kernel, points, points, bandwidth, unit, exact)
    cross = evaluate(kernel, test, points, bandwidth, unit, exact)
    if not repeats:
        return Matrices(gram, cross, labels, truth, covered)
    root = np.sqrt(ball.balls(counts) if exact else counts)
    sums = 0 * labels[:, first]
    np.add.at(sums.T, group.ravel(), labels.T)
    return Matrices(gram * np.outer(root, root), cross * root, sums / root, truth, covered)
