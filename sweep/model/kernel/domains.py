"""Where the inputs are drawn: built-in domains with their measures, and the user's functions."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from sweep.cells import Array
from sweep.errors import InputError
from sweep.inputs import real_array
from sweep.model.axes import choose
from sweep.model.named import by_name
from sweep.solver.kernel.harmonics import Hypercube, Space, Sphere


@dataclass(frozen=True)
class Domain:
    """A built-in distribution of the inputs.

    place: maps uniform points of the cube [0, 1]^(d+1) to the domain's measure on R^d.
    dimension: the only d it has, if any. space: its harmonics, if its points have length one.
    radial_moment: E ‖x‖^(2k) from d and k, if its measure does not change under rotation.
    """

    place: Callable[[Array], Array]
    dimension: int | None = None
    space: type[Space] | None = None
    radial_moment: Callable[[int, int], float] | None = None

    def draw(self, rng: np.random.Generator, n: int, d: int) -> Array:
        return self.place(rng.random((n, d + 1)))

    def nodes(self, rng: np.random.Generator, d: int, sets: int, count: int) -> Iterator[Array]:
        """`count` points in independent Sobol sets; then batches that each double the total."""
        from scipy.stats.qmc import Sobol

        sequences = [Sobol(d + 1, seed=rng) for _ in range(sets)]
        for size in _doubling(count // sets):
            yield np.vstack([self.place(sequence.random(size)) for sequence in sequences])


@dataclass(frozen=True)
class UserDomain:
    """A user's draw(rng, n), with every result checked."""

    own: Callable[..., Any]
    dimension = space = radial_moment = None

    def draw(self, rng: np.random.Generator, n: int, d: int | None = None) -> Array:
        points = real_array("draw(rng, n)", self.own(rng, n))
        points = points[:, None] if points.ndim == 1 else points
        if points.ndim != 2 or points.shape != (n, d or points.shape[1]):
            raise InputError(f"draw(rng, {n}) has shape {points.shape}, not ({n}, {d or 'd'})")
        return np.array(points, order="C")

    def nodes(self, rng: np.random.Generator, d: int, sets: int, count: int) -> Iterator[Array]:
        for size in _doubling(count // sets):
            yield np.vstack([self.draw(rng, size, d) for _ in range(sets)])


def _doubling(size: int) -> Iterator[int]:
    """size, size, 2 size, 4 size, …"""
    yield size
    while True:
        yield size
        size *= 2


def _normal(u: Array) -> Array:
    """From all columns but the first, which is kept for a radius."""
    return ndtri(np.maximum(u[:, 1:], 2.0**-54))


def _sphere(u: Array) -> Array:
    normal = _normal(u)
    return normal / np.linalg.norm(normal, axis=1, keepdims=True)


def _ball(u: Array) -> Array:
    return _sphere(u) * u[:, :1] ** (1 / (u.shape[1] - 1))


def _hypercube(u: Array) -> Array:
    return np.where(u[:, 1:] < 0.5, -1.0, 1.0) / np.sqrt(u.shape[1] - 1)


def _gaussian(u: Array) -> Array:
    return _normal(u) / np.sqrt(u.shape[1] - 1)


def _interval(u: Array) -> Array:
    return u[:, :1]


def _ball_moment(d: int, k: int) -> float:
    return d / (d + 2 * k)


def _sphere_moment(d: int, k: int) -> float:
    return 1.0


def _gaussian_moment(d: int, k: int) -> float:
    return math.prod(1 + 2 * j / d for j in range(k))


DOMAINS = {
    "interval": Domain(_interval, dimension=1),
    "disk": Domain(_ball, dimension=2, radial_moment=_ball_moment),
    "ball": Domain(_ball, radial_moment=_ball_moment),
    "sphere": Domain(_sphere, space=Sphere, radial_moment=_sphere_moment),
    "hypercube": Domain(_hypercube, space=Hypercube),
    "gaussian": Domain(_gaussian, radial_moment=_gaussian_moment),
}


class DomainName(str):
    """A name that holds its domain. Being text, it is stored and listed like any other setting."""

    domain: Domain | UserDomain


def domain_name(value: Any) -> DomainName:
    if isinstance(value, DomainName):
        return value
    ((name, domain),) = by_name([value], _look_up, _checked).items()
    named = DomainName(name)
    named.domain = domain
    return named


def _look_up(word: Any) -> tuple[str, Domain | UserDomain]:
    name = choose(word, DOMAINS)
    return name, DOMAINS[name]


def _checked(own: Any) -> UserDomain:
    if not callable(own):
        raise ValueError(f"{own!r} is neither a domain's name nor a function draw(rng, n)")
    return UserDomain(own)
