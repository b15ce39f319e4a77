"""A kernel's matrices on given points, in floats or in balls."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from flint import arb
from scipy.spatial.distance import cdist

from sweep.cells import Array
from sweep.errors import InputError
from sweep.model.kernel.functions import DeepTangent, Kernel, Polynomial, UserFunction
from sweep.solver import ball
from sweep.solver.kernel.mean_squares import BLOCK, Matrices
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


def _are_unit(points: Array) -> bool:
    """Whether all have length one but for rounding. They then stand for true unit vectors."""
    with np.errstate(over="ignore"):
        return bool(np.all(np.abs(dot(points, points) - 1) < 1e-14))


def lift(points: Array, exact: bool) -> Array:
    """The points in balls if `exact`. Unit vectors are normalised again at that precision."""
    if not exact:
        return points
    lifted = ball.balls(points)
    return lifted / _lengths(lifted)[:, None] if _are_unit(points) else lifted


def _lengths(points: Array) -> Array:
    return np.sqrt((points * points).sum(axis=1))


def evaluate(kernel: Kernel, x: Array, z: Array, bandwidth: float, exact: bool) -> Array:
    """The kernel between the rows of x, (m, d), and of z, (n, d): (m, n), in balls if `exact`."""
    if isinstance(kernel, UserFunction):
        return kernel.between(x, z)
    if isinstance(kernel, Polynomial):
        return kernel.of_products(_products(lift(x, exact), lift(z, exact)))
    if kernel.radial:
        if exact:
            return kernel(_ball_distances(x, z, lift(x, exact), lift(z, exact)) / bandwidth)
        return kernel(_distances(x, z) / bandwidth)
    if _are_unit(x) and _are_unit(z):
        return kernel(angles(x, z, exact))
    left, right = lift(x, exact), lift(z, exact)
    if isinstance(kernel, DeepTangent):
        return np.outer(_lengths(left), _lengths(right)) * kernel(angles(x, z, exact))
    return kernel(_arccosines(_products(left, right)))


def profile(kernel: Kernel, between: Array, bandwidth: float) -> Array:
    """A built-in kernel between unit vectors at these angles."""
    return kernel(2 * np.sin(between / 2) / bandwidth if kernel.radial else between)


def angles(x: Array, z: Array, exact: bool) -> Array:
    """Between the directions of the rows. An arccosine would lose half the digits at 0 and π."""
    left, right = (_directions(ball.balls(points) if exact else points) for points in (x, z))
    if not exact:
        return 2 * np.arctan2(_distances(left, right), _distances(left, -right))
    distances = _ball_distances(x, z, left, right)
    return 2 * ball.each(arb.atan2, distances, ball.roots(4 - distances * distances))


def _directions(points: Array) -> Array:
    lengths = _lengths(points)
    return points / np.where(lengths == 0, 1, lengths)[:, None]


def _products(left: Array, right: Array) -> Array:
    if left.dtype != object:
        return times(right.T, left, transposed=True)
    return ball.entries(ball.matrix(left) * ball.matrix(right.T))


def _arccosines(products: Array) -> Array:
    if products.dtype == object:
        return ball.each(arb.acos, products)
    if np.abs(products).max() > 1 + 1e-14:
        raise InputError("this kernel needs points in the unit ball; ntk-1 takes any points")
    return np.arccos(np.clip(products, -1, 1))


def _ball_distances(x: Array, z: Array, left: Array, right: Array) -> Array:
    """Between the balls `left` and `right`, which were made from the floats x and z."""
    norms = (left * left).sum(axis=1)[:, None] + (right * right).sum(axis=1)
    squares = norms - 2 * _products(left, right)
    squares[_coincide(x, z)] = arb(0)
    return ball.roots(squares)


def _coincide(x: Array, z: Array) -> Array:
    """Which rows of x equal which rows of z."""
    return cdist(x, z, "chebyshev") == 0


class Distinct:
    """A sample with its repeated points merged, each weighted by the root of its count.

    That changes nothing under a ridge, and is its limit without one.
    """

    def __init__(self, sample: Array) -> None:
        # Adding zero turns −0.0 into 0.0.
        _, self._first, self._group, self._counts = np.unique(
            sample + 0.0, axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        self._repeats = len(self._first) < len(sample)
        self.points = sample[self._first] if self._repeats else sample

    def _roots(self, like: Array) -> Array:
        return np.sqrt(ball.balls(self._counts) if like.dtype == object else self._counts)

    def columns(self, matrix: Array) -> Array:
        """Weigh a matrix that has a column for each distinct point."""
        return matrix * self._roots(matrix) if self._repeats else matrix

    def square(self, matrix: Array) -> Array:
        """Weigh its rows too."""
        return self.columns(self.columns(matrix).T).T

    def labels(self, labels: Array) -> Array:
        """From (T, n), with a column for each point of the sample."""
        if not self._repeats:
            return labels
        sums = 0 * labels[:, self._first]
        np.add.at(sums.T, self._group.ravel(), labels.T)
        return sums / self._roots(labels)


@dataclass(frozen=True)
class LazyRows:
    """A cross matrix that is too large to hold."""

    test: Array
    at: Callable[[Array], Array]

    def __len__(self) -> int:
        return len(self.test)

    def __getitem__(self, rows: slice) -> Array:
        return self.at(self.test[rows])


def regression(
    kernel: Kernel,
    train: Array,
    test: Array,
    values: Callable[[bool], tuple[Array, Array]],
    bandwidth: float,
    exact: bool,
) -> Matrices:
    """The matrices of a regression; `values(exact)` gives the labels (T, n) and truth (T, m)."""
    labels, truth = values(exact)
    distinct = Distinct(train)

    def at(points: Array) -> Array:
        return distinct.columns(evaluate(kernel, points, distinct.points, bandwidth, exact))

    return Matrices(
        gram=distinct.square(evaluate(kernel, distinct.points, distinct.points, bandwidth, exact)),
        cross=at(test) if exact or len(test) * len(train) <= BLOCK else LazyRows(test, at),
        labels=distinct.labels(labels),
        truth=truth,
        covered=exact and bool(_coincide(test, train).any(axis=1).all()),
    )
