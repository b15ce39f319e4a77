"""Target functions. The built-in ones take floats or balls, and have a series in `zonal`."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from sweep.cells import Array
from sweep.errors import InputError
from sweep.inputs import real_array
from sweep.model.axes import choose, scalar
from sweep.model.kernel.domains import Domain, UserDomain
from sweep.model.kernel.functions import pi_like
from sweep.model.named import by_name
from sweep.solver.kernel.harmonics import Hypercube, Sphere

MAX_DEGREE = 20
# The sum of a corner's coordinates can be 0.3 itself, and rounding must not pick its side.
_STEP = 0.3 + 1e-12


@dataclass(frozen=True)
class OfSum:
    """A function of the sum of the coordinates, smooth but for a step or kink at `jump`."""

    profile: Callable[[Array], Array]
    jump: float | None = None

    def __call__(self, x: Array, domain: Domain | UserDomain) -> Array:
        return self.profile(x.sum(axis=1))


@dataclass(frozen=True)
class Harmonic:
    """The harmonic polynomial of a degree that is zonal about the first axis, with unit norm.

    On the hypercube it is zonal about the corner (1, …, 1)/√d.
    """

    degree: int

    def __call__(self, x: Array, domain: Domain | UserDomain) -> Array:
        d = x.shape[1]
        if domain.space is Hypercube:
            zonal = Hypercube(d).polynomials(x.sum(axis=1) / _root(d, x))
        else:
            zonal = Sphere(d).polynomials(x[:, 0], (x * x).sum(axis=1))
        modes = (domain.space or Sphere)(d).multiplicity(self.degree)
        moment = domain.radial_moment(d, self.degree) if domain.radial_moment else 1.0
        return next(islice(zonal, self.degree, None)) * _root(modes, x) / math.sqrt(moment)

    def check(self, domain: Domain | UserDomain, d: int) -> None:
        if domain.space is Hypercube:
            if self.degree > d:
                raise InputError(f"the hypercube of dimension {d} has no degree above {d}")
        elif not domain.radial_moment or d < 2:
            raise InputError(
                "a degree needs the sphere, hypercube, disk, ball or gaussian, in dimension 2 or "
                "more; elsewhere pass a function f(X)"
            )


@dataclass(frozen=True)
class FirstCoordinate:
    degree = 1

    def __call__(self, x: Array, domain: Domain | UserDomain) -> Array:
        return x[:, 0]


@dataclass(frozen=True)
class UserTarget:
    """A user's f(X), with every result checked."""

    own: Callable[..., Any]

    def __call__(self, x: Array, domain: Domain | UserDomain) -> Array:
        values = real_array("f(X)", self.own(x.copy()))
        if values.shape not in ((len(x),), (len(x), 1)):
            raise InputError(
                f"f(X) has shape {values.shape} for X {x.shape}, but needs one value for each row"
            )
        return values.ravel()


Target = OfSum | Harmonic | FirstCoordinate | UserTarget


def _root(count: int, like: Array) -> Array:
    """√count in the arithmetic of `like`, which holds floats or balls."""
    return np.sqrt(0 * like[:1, 0] + count) if like.dtype == object else np.sqrt(float(count))


def _cosine(t: Array) -> Array:
    return np.cos(pi_like(t) * t)


def _kink(t: Array) -> Array:
    return np.abs(t - 0.25)


def _step(t: Array) -> Array:
    return 0 * t + np.where(t > _STEP, 1, -1)  # in the arithmetic of t


TARGETS: dict[str, Target] = {
    "linear": FirstCoordinate(),
    "cosine": OfSum(_cosine),
    "kink": OfSum(_kink, jump=0.25),
    "step": OfSum(_step, jump=_STEP),
}


def look_up(word: Any) -> tuple[str, Target]:
    if numbered := re.fullmatch(r"degree[- _]?(\d+)", str(word).strip().lower()):
        try:
            degree = scalar(0, MAX_DEGREE, whole=True)(numbered[1])
        except ValueError as error:
            raise ValueError(f"the number in {word!r} {error}") from None
        return f"degree-{degree}", Harmonic(degree)
    name = choose(word, [*TARGETS, "degree-2"])
    return name, TARGETS[name]


def _checked(own: Any) -> Target:
    if not callable(own):
        raise ValueError(f"{own!r} is neither a target's name nor a function f(X)")
    return UserTarget(own)


def targets(value: Any) -> dict[str, Target]:
    return by_name(value, look_up, _checked)
