"""Kernels, each written once for floats and for balls. To add one, write its class and name it in `KERNELS`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import arb
from scipy import special
from scipy.spatial.distance import cdist

from sweep.cells import Array
from sweep.model.axes import choose, scalar
from sweep.solver import ball
from sweep.solver.kernel import Matrices
from sweep.solver.products import dot, times


def _each(function: Callable[..., Any], arguments: int = 1) -> Any:
    return np.frompyfunc(function, arguments, 1)


def pi_like(x: Array) -> Any:
    """π in the arithmetic of x, which holds floats or balls."""
    return np.array(arb.pi()) if x.dtype == object else np.pi


class Kernel:
    """A function of the distance over the bandwidth if `radial`, otherwise of the angle arccos(x · z)."""

    radial = True

    def __call__(self, x: Array) -> Array:
        raise NotImplementedError


class Laplace(Kernel):
    def __call__(self, x: Array) -> Array:
        return np.exp(-x)


class Gaussian(Kernel):
    def __call__(self, x: Array) -> Array:
        return np.exp(x * x * -0.5)


@dataclass(frozen=True)
class Matern(Kernel):
    """2^(1−ν)/Γ(ν) · z^ν K_ν(z) with z = √(2ν) x."""

    nu: float

    def __call__(self, x: Array) -> Array:
        nu, z = self.nu, x * float(np.sqrt(2 * self.nu))
        if nu % 1 == 0.5:
            previous, current = np.ones_like(z), 1 + z
            for order in np.arange(1.5, nu).tolist():
                previous, current = current, current + z * z * previous / (4 * order * (order - 1))
            return np.exp(-z) * (1 if nu == 0.5 else current)
        if z.dtype == object:
            scale = 2 / arb(nu).gamma()
            return _each(
                lambda z: arb(1) if z.is_zero() else scale * (z / 2) ** nu * z.bessel_k(nu)
            )(z)
        with np.errstate(all="ignore"):  # K_ν overflows only where the kernel is 1 to roundoff
            values = 2 / special.gamma(nu) * (z / 2) ** nu * special.kv(nu, z)
        return np.where(np.isfinite(values), values, 1.0)


class NeuralTangent(Kernel):
    """t κ₀(t) + κ₁(t) with t = x · z (Appendix I.4)."""

    radial = False

    def __call__(self, x: Array) -> Array:
        pi = pi_like(x)
        return (2 * np.cos(x) * (pi - x) + np.sin(x)) / pi


KERNELS: dict[str, Kernel] = {"laplace": Laplace(), "gaussian": Gaussian(), "ntk": NeuralTangent()}


def kernel_name(word: Any) -> str:
    """A kernel's name in its one spelling. Matérn kernels carry their smoothness, as in 'matern-1.5'."""
    if matern := re.fullmatch(r"mat[eé]rn[- _]?([\d.]+)", str(word).strip().lower()):
        return f"matern-{scalar(0, 20, above=True)(matern[1]):.12g}"
    return choose(word, [*KERNELS, "matern-1.5"])


def kernel(name: str) -> Kernel:
    return KERNELS.get(name) or Matern(float(name.removeprefix("matern-")))


def _squared_distances(x: Array, z: Array) -> Array:
    if x.shape[1] <= 16:
        return cdist(x, z, "sqeuclidean")
    # A matrix product is far faster in high dimension, but cancels for close pairs, which are redone directly.
    norms = dot(x, x)[:, None] + dot(z, z)
    squares = norms - 2 * times(z.T, x, transposed=True)
    close = squares < 0.05 * norms
    for i in np.flatnonzero(close.any(axis=1)):
        squares[i, close[i]] = cdist(x[i : i + 1], z[close[i]], "sqeuclidean")[0]
    return squares


def lift(points: Array, unit: bool, exact: bool) -> Array:
    """The points in balls if `exact`. Those of unit length are normalised again at that precision."""
    if not exact:
        return points
    lifted = ball.balls(points)
    return lifted / np.sqrt((lifted * lifted).sum(axis=1, keepdims=True)) if unit else lifted


def evaluate(
    function: Kernel, x: Array, z: Array, bandwidth: float, unit: bool, exact: bool
) -> Array:
    """The kernel between the rows of x and of z, which all have length one if `unit`."""
    if not exact:
        if function.radial:
            return function(np.sqrt(_squared_distances(x, z)) / bandwidth)
        if unit:  # arccos would lose half the digits at 0 and π
            return function(
                2
                * np.arctan2(np.sqrt(_squared_distances(x, z)), np.sqrt(_squared_distances(x, -z)))
            )
        return function(np.arccos(times(z.T, x, transposed=True)))
    left, right = lift(x, unit, exact), lift(z, unit, exact)
    inner = ball.entries(ball.matrix(left) * ball.matrix(right.T))
    if not function.radial and not unit:
        return function(_each(arb.acos)(inner))
    squares = (left * left).sum(axis=1)[:, None] + (right * right).sum(axis=1) - 2 * inner
    squares[_squared_distances(x, z) == 0] = arb(0)
    root = _each(lambda square: square.nonnegative_part().sqrt())
    return function(
        root(squares) / bandwidth
        if function.radial
        else 2 * _each(arb.atan2, 2)(root(squares), root(4 - squares))
    )


def regression(
    function: Kernel,
    train: Array,
    test: Array,
    values: Callable[[bool], tuple[Array, Array]],
    bandwidth: float,
    unit: bool,
    exact: bool,
) -> Matrices:
    """The matrices of a regression; `values(exact)` gives the labels (T, n) and the truth (T, m).

    Repeated points are merged and weighted, which changes nothing under a ridge and is its limit without one.
    """
    labels, truth = values(exact)
    _, first, group, counts = np.unique(
        train + 0.0, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    repeats = len(first) < len(train)
    gram, cross = (
        evaluate(function, x, train[first] if repeats else train, bandwidth, unit, exact)
        for x in (train[first] if repeats else train, test)
    )
    if not repeats:
        return Matrices(gram, cross, labels, truth)
    root, sums = np.sqrt(ball.balls(counts) if exact else counts), 0 * labels[:, first]
    np.add.at(sums.T, group.ravel(), labels.T)
    return Matrices(gram * np.outer(root, root), cross * root, sums / root, truth)
