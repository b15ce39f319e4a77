"""Functions of one angle on the sphere and the hypercube, as series in the degree k.

Degree k has N_k orthonormal modes Y, and Y(x) · Y(z) = N_k Q_k(x · z), with Q_k the Gegenbauer or
Krawtchouk polynomial that has Q_k(1) = 1. So g(x · z) = Σ g_k √N_k Q_k(x · z) has the squared norm
Σ g_k², and two such functions integrate to E_u g(x · u) h(z · u) = Σ g_k h_k Q_k(x · z).
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, islice
from typing import Any

import numpy as np
from flint import arb, arb_poly, ctx, fmpq_poly
from scipy import fft, linalg

from sweep.cells import EPS, Array
from sweep.solver import ball
from sweep.solver.products import times

OfAngle = Callable[[Array], Array]
_LARGEST_DEGREE_IN_BASIS = 512  # modes; whitening them takes an eigendecomposition of twice that


@dataclass(frozen=True)
class Expansion:
    """coefficients: g_k from degree 0. rest: the squared norm that they leave. Floats or balls."""

    coefficients: Array
    rest: Any

    def power_from(self, degree: int) -> Any:
        later = self.coefficients[degree:]
        return (later * later).sum() + self.rest


@dataclass(frozen=True)
class Space(ABC):
    """Unit vectors of R^d, with their uniform measure."""

    d: int

    @abstractmethod
    def multiplicity(self, degree: int) -> int:
        """N_k."""

    @abstractmethod
    def last_degree(self, wanted: int) -> int:
        """The degree wanted, or the nearest that exists."""

    @abstractmethod
    def _recurrence(self, k: int) -> tuple[int, int]:
        """rise and fall in Q_{k+1} = (rise · t Q_k − k Q_{k−1})/fall, for k ≥ 1."""

    @abstractmethod
    def rule(self, top: int, bits: int, jump: arb | None = None) -> tuple[Array, Array]:
        """Angles and their weights in balls, for polynomials up to degree 2 · top."""

    @abstractmethod
    def series(self, weights: Array) -> OfAngle:
        """Σ weights_k Q_k(cos θ), in the arithmetic of the weights."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, n: int) -> Array:
        """Uniform points, (n, d)."""

    @abstractmethod
    def at_angles(self, rng: np.random.Generator, point: Array, angles: Array) -> Array:
        """Points at these angles from one, or at the nearest that exist, in a random direction."""

    def polynomials(self, t: Any, squared_length: Any = 1) -> Iterator[Any]:
        """Q_0(t), Q_1(t) and so on; or with a length r, the r^k Q_k(t/r)."""
        lower, current = 0 * t + 1, t
        yield lower
        for k in count(1):
            yield current
            rise, fall = self._recurrence(k)
            lower, current = current, (t * current * rise - lower * squared_length * k) / fall

    def expand(
        self, function: OfAngle, top: int, exact: bool, jump: arb | None = None
    ) -> Expansion:
        """Up to degree `top`. jump: an angle at which the function is not smooth.

        If `exact` the function is given balls, and the result has the working precision.
        """
        bits = ctx.prec if exact else 53
        in_balls = exact or isinstance(self, Hypercube)  # whose recurrence is unstable past d/2
        lost_in_recurrence = 4 * top if in_balls else 0
        with ball.precision(bits + 32 + lost_in_recurrence):
            angles, weights = self.rule(top, bits, jump)
            values = function(angles if exact else angles.astype(float))
            t, roots = np.cos(angles), np.sqrt(weights / weights.sum())
            if not in_balls:
                return self._project(values, t.astype(float), roots.astype(float), top)
            found = self._project(values if exact else ball.balls(values), t, roots, top)
        if exact:
            return found
        return Expansion(found.coefficients.astype(float), float(found.rest.upper()))

    def _project(self, values: Array, t: Array, roots: Array, top: int) -> Expansion:
        """By the recurrence of the orthonormal √N_k Q_k, which stay in range for any d.

        What is left is measured itself. Parseval's identity would give it only to ε of the whole.
        """
        left, lower, current = values * roots, 0 * roots, roots
        link: arb | float = 0.0
        coefficients = []
        for k in range(top + 1):
            # Projecting what is left is the more accurate in floats, but it widens balls.
            coefficients.append(((values * roots if t.dtype == object else left) * current).sum())
            left = left - current * coefficients[-1]
            if k < top:
                following = self._link(k) if t.dtype == object else float(self._link(k))
                lower, current = current, (t * current - lower * link) / following
                link = following
        return Expansion(np.array(coefficients), (left * left).sum())

    def _link(self, k: int) -> arb:
        """E t p_k p_{k+1} of the orthonormal polynomials."""
        rise, fall = self._recurrence(k) if k else (1, 1)
        return (arb(fall * (k + 1)) / (rise * self._recurrence(k + 1)[0])).sqrt()

    def degrees_within(self, modes: int) -> int:
        """How many leading degrees have at most so many modes, and can have a `basis`."""
        for degree in count():
            size = self.multiplicity(degree)
            modes -= size
            if modes < 0 or not 0 < size <= _LARGEST_DEGREE_IN_BASIS:
                break
        return degree

    def basis(self, points: Array, degrees: int) -> list[Array]:
        """For each of the leading degrees, its modes at the points: (N_k, points)."""
        anchors, whitenings = _whitenings(self, degrees)
        zonal = self.polynomials(times(anchors.T, points, transposed=True))
        return [
            times(whitening, q[:, : len(whitening)], transposed=True).T
            for whitening, q in zip(whitenings, zonal)
        ]


@lru_cache(maxsize=16)
def _whitenings(space: Space, degrees: int) -> tuple[Array, list[Array]]:
    """Anchors z, and for each degree the W that makes Q_k(x · z) W its orthonormal modes.

    With twice as many anchors as modes, that is well conditioned.
    """
    sizes = [space.multiplicity(degree) for degree in range(degrees)]
    anchors, whitenings = space.draw(np.random.default_rng(0), 2 * max(sizes) + 32), []
    for size, q in zip(sizes, space.polynomials(times(anchors.T, anchors, transposed=True))):
        values, vectors = linalg.eigh(q[: 2 * size + 32, : 2 * size + 32], driver="evd")
        whitenings.append(np.asfortranarray(vectors[:, -size:] * np.sqrt(size / values[-size:])))
    return anchors, whitenings


class Sphere(Space):
    def multiplicity(self, degree: int) -> int:
        lower = math.comb(degree + self.d - 3, degree - 2) if degree > 1 else 0
        return math.comb(degree + self.d - 1, degree) - lower

    def last_degree(self, wanted: int) -> int:
        return wanted

    def _recurrence(self, k: int) -> tuple[int, int]:
        return 2 * k + self.d - 2, k + self.d - 2

    def rule(self, top: int, bits: int, jump: arb | None = None) -> tuple[Array, Array]:
        """Gauss–Legendre in the angle. Its nodes crowd at the ends, where kernels have kinks."""
        frequency = 2 * math.sqrt(top * (top + self.d)) + 2.2 * math.sqrt(bits * self.d)
        u, weights = _legendre(math.ceil(0.4 * frequency + 0.3 * bits), bits + 32)
        ends = np.array([arb(0), *([] if jump is None else [jump]), arb.pi()])
        widths = np.diff(ends)[:, None]
        angles = (ends[:-1, None] + widths * u).ravel()
        return angles, (widths * weights).ravel() * np.sin(angles) ** (self.d - 2)

    def series(self, weights: Array) -> OfAngle:
        if weights.dtype != object:
            return _CosineTable(self, weights)
        terms = zip(weights, self.polynomials(fmpq_poly([0, 1])))
        with ball.precision(ctx.prec + 2 * len(weights)):
            polynomial = sum((arb_poly(q) * weight for weight, q in terms), arb_poly())

        def at(angles: Array) -> Array:
            return ball.each(polynomial, np.cos(angles))

        return at

    def draw(self, rng: np.random.Generator, n: int) -> Array:
        points = rng.standard_normal((n, self.d))
        return points / np.linalg.norm(points, axis=1, keepdims=True)

    def at_angles(self, rng: np.random.Generator, point: Array, angles: Array) -> Array:
        across = np.linalg.qr(np.column_stack([point, rng.standard_normal(self.d)]))[0][:, 1]
        return np.outer(np.cos(angles), point) + np.outer(np.sin(angles), across)


@lru_cache(maxsize=8)
def _legendre(half: int, bits: int) -> tuple[Array, Array]:
    """The Gauss rule on [0, 1] with twice so many nodes, in balls."""
    with ball.precision(bits):
        pairs = [arb.legendre_p_root(2 * half, k, weight=True) for k in range(half)]
        roots, weights = np.array(pairs).T
        return (1 + np.append(-roots, roots)) / 2, np.tile(weights, 2) / 2


class _CosineTable:
    """A series on the sphere, which is also Σ b_j cos jθ, as Taylor polynomials on a grid."""

    def __init__(self, space: Sphere, weights: Array) -> None:
        top = len(weights)
        zonal = space.polynomials(np.cos(np.arange(top + 1) * np.pi / top))
        terms = fft.dct(sum(weight * q for weight, q in zip(weights, zonal)), 1)[:top] / top
        self.steps = max(2**14, 8 * top)
        floor = EPS * np.abs(terms).sum() / 8
        turn = 1j * np.arange(top) * np.pi / self.steps  # differentiates, by the step of the grid
        self.taylor: list[Array] = []
        while not self.taylor or np.abs(terms).sum() / 2 ** len(self.taylor) > floor:
            self.taylor.append(self.steps * fft.irfft(terms, 2 * self.steps)[: self.steps + 1])
            terms = terms * turn / len(self.taylor)

    def __call__(self, angles: Array) -> Array:
        offset = angles * (self.steps / np.pi)
        nearest = np.rint(offset).astype(np.intp)
        offset -= nearest
        values = self.taylor[-1][nearest]
        for row in self.taylor[-2::-1]:
            values *= offset
            values += row[nearest]
        return values


class Hypercube(Space):
    """The corners {−1, 1}^d/√d."""

    def multiplicity(self, degree: int) -> int:
        return math.comb(self.d, degree)

    def last_degree(self, wanted: int) -> int:
        return min(wanted, self.d)

    def _recurrence(self, k: int) -> tuple[int, int]:
        return self.d, self.d - k

    def rule(self, top: int, bits: int, jump: arb | None = None) -> tuple[Array, Array]:
        """The angle between corners that differ in each number of places, and how many do."""
        places = range(self.d + 1)
        angles = [2 * arb.atan2(arb(flips).sqrt(), arb(self.d - flips).sqrt()) for flips in places]
        return np.array(angles), np.array([arb.bin_uiui(self.d, flips) for flips in places])

    def _flips(self, angles: Array) -> Array:
        return np.rint(self.d * np.sin(angles.astype(float) / 2) ** 2).astype(np.intp)

    def series(self, weights: Array) -> OfAngle:
        exact = weights.dtype == object
        with ball.precision((ctx.prec if exact else 64) + 4 * len(weights)):
            t = ball.balls(np.arange(self.d, -self.d - 1, -2)) / self.d
            zonal = islice(self.polynomials(t), len(weights))
            table = np.sum([q * weight for q, weight in zip(zonal, weights.tolist())], axis=0)
        table = table if exact else table.astype(float)
        return lambda angles: table[self._flips(angles)]

    def draw(self, rng: np.random.Generator, n: int) -> Array:
        return rng.choice([-1.0, 1.0], (n, self.d)) / np.sqrt(self.d)

    def at_angles(self, rng: np.random.Generator, point: Array, angles: Array) -> Array:
        return np.where(rng.permutation(self.d) < self._flips(angles)[:, None], -point, point)
