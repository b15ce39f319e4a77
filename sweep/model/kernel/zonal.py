"""The risk on the sphere and the hypercube, from the series of the kernel and of the targets.

A function is zonal if it depends only on the angle to one direction, its pole. With a_k and c_k the
coefficients of the kernel and of a target, by degree,

    E k(x, u) k(z, u) = Σ a_k² Q_k(x · z)        E k(x, u) f(u) = Σ a_k c_k Q_k(x · pole).

The bias from these moments is a difference of large terms. So the leading degrees, the head, are
taken out and kept as a sum of squares over their modes, which stand in for test points.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from flint import arb, ctx

from sweep.cells import Array
from sweep.model.kernel.functions import Kernel, UserFunction
from sweep.model.kernel.matrices import Distinct, angles, evaluate, profile
from sweep.model.kernel.targets import FirstCoordinate, Harmonic, OfSum
from sweep.model.kernel.trials import along_angles
from sweep.solver import ball
from sweep.solver.kernel.harmonics import Expansion, Hypercube, OfAngle, Space
from sweep.solver.kernel.mean_squares import Matrices, Moments

ZonalTarget = OfSum | Harmonic | FirstCoordinate
MOST_BITS = 2048  # in balls a series has up to a degree for every four bits, and its cost is cubic
_SHORTEST = 32
# Each further length is tried if the series before it leaves this part of the squared norm.
_LENGTHS: dict[int, float | arb] = {128: 1e-24, 512: 1e-24, 4096: 1e-24, 16384: 1e-13}
_MOST_CORNER_TERMS = 2e6  # the hypercube's series are always found in balls


@dataclass(frozen=True)
class _TargetTail:
    """What a target has beyond the head.

    cross: E k(x, u) f(u) at each point x. power: E f². cross_error: the norm of what the series
    leave out of `cross`.
    """

    cross: Array
    power: float
    cross_error: float


@dataclass(frozen=True)
class Zonal:
    """A kernel of the angle, on a space. thorough: whether to spend seconds on a longer series."""

    kernel: Kernel
    bandwidth: float
    space: Space
    thorough: bool = False

    def __call__(self, between: Array) -> Array:
        if isinstance(self.kernel, UserFunction):
            return along_angles(self.kernel, self.space, between)
        return profile(self.kernel, between, self.bandwidth)

    def expansion(self, exact: bool) -> Expansion:
        """In balls, as long as the working precision can use."""
        return _kernel_expansion(self, _bits(exact))

    def left_out(self, degrees: int | None = None) -> float:
        """The part of the squared norm beyond so many degrees, or beyond all that floats get."""
        found = self.expansion(False)
        whole = found.power_from(0)
        return found.power_from(degrees or len(found.coefficients)) / whole if whole else 1.0

    def gains_from_balls(self) -> bool:
        """Their series are shorter, which suits only a smooth kernel."""
        return self.left_out(MOST_BITS // 4) < 1e-18

    def matrices(
        self, train: Array, labels: Array, targets: list[ZonalTarget], modes: int, exact: bool
    ) -> Matrices:
        """With at most so many modes in the head. Balls need none."""
        distinct, series = Distinct(train), self.expansion(exact).coefficients
        points, labels = distinct.points, distinct.labels(labels)
        head = 0 if exact else min(self.space.degrees_within(modes), len(series))
        cross, truth = self._head(points, targets, head)
        between = angles(points, points, exact)
        # The omitted degrees make a matrix with `rest` on its diagonal and a rank of N_k or more.
        crowding = 4 + 4 * len(train) / max(1, self.space.multiplicity(len(series)))
        left_out = self.expansion(exact).rest * crowding
        tails = [
            self._target_tail(target, distinct, y, head, left_out)
            for target, y in zip(targets, labels)
        ]
        return Matrices(
            gram=distinct.square(evaluate(self.kernel, points, points, self.bandwidth, exact)),
            cross=distinct.columns(cross),
            labels=labels,
            truth=truth,
            weights=np.ones(len(cross)),
            rest=Moments(
                second=distinct.square(_tail(self, None, head, _bits(exact))(between)),
                cross=np.array([tail.cross for tail in tails]).reshape(labels.shape),
                power=np.array([tail.power for tail in tails]),
                second_left_out=left_out,
                cross_left_out=np.array([tail.cross_error for tail in tails]),
            ),
        )

    def _head(self, points: Array, targets: list[ZonalTarget], head: int) -> tuple[Array, Array]:
        """For each mode Y, the λ_k Y(x) that the predictor combines, and the targets' parts."""
        n = len(points)
        if not head:
            return np.empty((0, n)), np.empty((len(targets), 0))
        poles = [pole(target, self.space) for target in targets]
        blocks = self.space.basis(np.vstack([points, *poles]), head)
        series = [self.expansion(False), *(_target_expansion(self, each, 0) for each in targets)]
        sizes = [len(block) for block in blocks]
        scales = np.array([each.coefficients[:head] for each in series]) / np.sqrt(sizes)
        modes, scales = np.vstack(blocks), np.repeat(scales, sizes, axis=1)
        return np.ascontiguousarray(scales[:1].T * modes[:, :n]), scales[1:] * modes[:, n:].T

    def _target_tail(
        self, target: ZonalTarget, distinct: Distinct, labels: Array, head: int, left_out: float
    ) -> _TargetTail:
        exact = labels.dtype == object
        own, series = _target_expansion(self, target, _bits(exact)), self.expansion(exact)
        product = own.rest * left_out
        power = own.power_from(head)
        bound = (product.abs_upper() if exact else product) ** 0.5  # by Cauchy–Schwarz
        if not isinstance(target, OfSum):  # an eigenfunction
            degree = target.degree
            in_tail = head <= degree < len(series.coefficients)
            root = _like(self.space.multiplicity(degree), exact) ** 0.5
            eigenvalue = series.coefficients[degree] / root if in_tail else 0
            return _TargetTail(labels * eigenvalue, power, bound)
        to_pole = angles(pole(target, self.space), distinct.points, exact)
        cross = distinct.columns(_tail(self, target, head, _bits(exact))(to_pole))[0]
        if not exact:  # a series that still matters there gets less from all its later terms
            last_half = _tail(self, target, len(series.coefficients) // 2, 0)(to_pole)
            bound = min(bound, np.linalg.norm(distinct.columns(last_half)))
        return _TargetTail(cross, power, bound)


def _bits(exact: bool) -> int:
    """What a cached series depends on: the working precision, or 0 for floats."""
    return ctx.prec if exact else 0


def _like(number: float, exact: bool) -> float | arb:
    return arb(number) if exact else float(number)


def pole(target: ZonalTarget, space: Space) -> Array:
    """The direction about which it is zonal, (1, d)."""
    on_corner = isinstance(target, Harmonic) and isinstance(space, Hypercube)
    if isinstance(target, OfSum) or on_corner:
        return np.full((1, space.d), space.d**-0.5)
    return np.eye(1, space.d)


@lru_cache(maxsize=64)
def _kernel_expansion(zonal: Zonal, bits: int) -> Expansion:
    space, lengths = zonal.space, _LENGTHS
    if zonal.thorough:
        lengths = dict.fromkeys(lengths, min(lengths.values()))
    if bits:
        lengths = {length: arb(2) ** -bits for length in (64, 128, 256, 512) if 4 * length <= bits}
    top = space.last_degree(_SHORTEST)
    found = space.expand(zonal, top, exact=bits > 0)
    for length, enough in lengths.items():
        longer = space.last_degree(length)
        too_long = isinstance(space, Hypercube) and longer * space.d > _MOST_CORNER_TERMS
        if found.rest < enough * found.power_from(0) or longer == top or too_long:
            break
        top = longer
        found = space.expand(zonal, top, exact=bits > 0)
    return found


@lru_cache(maxsize=64)
def _target_expansion(zonal: Zonal, target: ZonalTarget, bits: int) -> Expansion:
    """To as many degrees as the kernel's."""
    top = len(zonal.expansion(bits > 0).coefficients) - 1
    return target_series(zonal.space, target, top, bits > 0)


def target_series(space: Space, target: ZonalTarget, top: int, exact: bool) -> Expansion:
    """Its coefficients c_k up to the degree `top`."""
    if not isinstance(target, OfSum):  # it has one degree; E x₁² = 1/d, and a harmonic has norm 1
        inverse_power = 1 if isinstance(target, Harmonic) else space.d
        norm = _like(1, exact) / _like(inverse_power, exact) ** 0.5
        coefficients = (np.arange(top + 1) == target.degree) * 1.0
        return Expansion((ball.balls(coefficients) if exact else coefficients) * norm, 0 * norm)

    def of_angle(between: Array) -> Array:
        return target.profile(np.cos(between) * _like(space.d, exact) ** 0.5)

    with ball.precision(_bits(exact) + 96):
        jump = None if target.jump is None else (target.jump / arb(space.d).sqrt()).acos()
    return space.expand(of_angle, top, exact, jump)


@lru_cache(maxsize=64)
def _tail(zonal: Zonal, target: OfSum | None, head: int, bits: int) -> OfAngle:
    """Σ a_k c_k Q_k beyond the head; with no target, Σ a_k² Q_k."""
    series = zonal.expansion(bits > 0)
    other = _target_expansion(zonal, target, bits) if target else series
    weights = series.coefficients * other.coefficients
    weights[:head] = 0
    return zonal.space.series(weights)
