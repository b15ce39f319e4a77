"""Families of whitened features. To add one, write its class and name it in `FAMILIES`."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sweep.cells import EPS, Array
from sweep.errors import InputError
from sweep.inputs import real_array
from sweep.model.axes import choose
from sweep.model.catalogue import is_built_in
from sweep.model.named import by_name
from sweep.solver.ball import balls, sines
from sweep.solver.design import UNKNOWN_ROUNDING, possible_designs


class Family:
    """A distribution of whitened features. A subclass needs only `draw`.

    Attributes
    ----------
    independent : bool
        Whether the coordinates are independent (Assumption IF), or generic (Assumption GF).
    """

    independent = True

    def draw(self, rng: np.random.Generator, n: int, p: int) -> Array:
        """An (n, p) sample with E zzᵀ = I, from `rng` alone.

        Drawing (p, n) and transposing keeps the leading columns as p grows.
        """
        raise NotImplementedError

    def rounding(self, p: int) -> float:
        """How far an entry of `draw` may lie from the true one."""
        return UNKNOWN_ROUNDING

    def in_balls(self, rng: np.random.Generator, n: int, p: int) -> list[Array]:
        """The sample of `draw` as arrays of balls, for cells that float64 cannot settle.

        A family that knows its true design returns that alone. The default returns two that the
        draw might stand for, so that a cell which rounding decides is `unresolved`.
        """
        return possible_designs(self.draw(rng, n, p))


class ExactFamily(Family):
    """A family whose true entries are the floats that it draws."""

    def rounding(self, p: int) -> float:
        return EPS

    def in_balls(self, rng: np.random.Generator, n: int, p: int) -> list[Array]:
        return [balls(self.draw(rng, n, p))]


class Gaussian(ExactFamily):
    def draw(self, rng: np.random.Generator, n: int, p: int) -> Array:
        return rng.standard_normal((p, n)).T


class Rademacher(ExactFamily):
    def draw(self, rng: np.random.Generator, n: int, p: int) -> Array:
        return fair_signs(rng, (p, n)).T


class Sine(Family):
    """√2 sin(ω_k x) with ω_k = (k − ½)π, at uniform points x of [0, 1]."""

    independent = False

    def points(self, rng: np.random.Generator, n: int) -> Array:
        return rng.random(n)

    def draw(self, rng: np.random.Generator, n: int, p: int) -> Array:
        # ω_k x in float64 is off by ε ω_k. The points are multiples of 2⁻⁵³, so integers reduce it
        # exactly instead.
        ticks = (self.points(rng, n) * 2**53).astype(np.uint64)
        design = np.empty((p, n))
        for start in range(0, p, 256):
            odd = 2 * np.arange(start, min(start + 256, p), dtype=np.uint64) + np.uint64(1)
            turns = np.outer(odd << np.uint64(9), ticks).view(np.int64)
            np.sin(turns * (np.pi / 2**63), out=design[start : start + 256])
        design *= np.sqrt(2)
        return design.T

    def rounding(self, p: int) -> float:
        return EPS

    def in_balls(self, rng: np.random.Generator, n: int, p: int) -> list[Array]:
        return [sines(self.points(rng, n), np.arange(p))]


class UserFamily(Family):
    """A user's family or function of (rng, n, p), with every draw checked.

    A function counts as generic unless it has an attribute `independent = True`.
    """

    def __init__(self, own: Family | Callable[..., Any]) -> None:
        self.own = own
        self.independent = bool(getattr(own, "independent", False))
        # A subclass of a built-in family inherits a promise of exactness that it may not keep.
        has_own_balls = not is_built_in(getattr(own, "in_balls", Family.in_balls))
        self._exact = own if isinstance(own, Family) and has_own_balls else None

    def draw(self, rng: np.random.Generator, n: int, p: int) -> Array:
        draw = self.own.draw if isinstance(self.own, Family) else self.own
        design = real_array("the drawn design", draw(rng, n, p))
        if design.shape != (n, p):
            raise InputError(f"the function returned shape {design.shape}, not (n, p) = {(n, p)}")
        return np.array(design, order="F")

    def rounding(self, p: int) -> float:
        return self._exact.rounding(p) if self._exact else super().rounding(p)

    def in_balls(self, rng: np.random.Generator, n: int, p: int) -> list[Array]:
        return self._exact.in_balls(rng, n, p) if self._exact else super().in_balls(rng, n, p)


FAMILIES: dict[str, Family] = {"gaussian": Gaussian(), "rademacher": Rademacher(), "sine": Sine()}


def fair_signs(rng: np.random.Generator, shape: int | tuple[int, ...]) -> Array:
    signs = rng.random(shape)
    signs -= 0.5
    return np.copysign(1.0, signs, out=signs)


def families(value: Any, more: Mapping[str, Family] = {}) -> dict[str, Family]:
    """Families by name. more: built-in ones besides `FAMILIES`."""
    known = {**FAMILIES, **more}

    def look_up(word: Any) -> tuple[str, Family]:
        name = choose(word, known)
        return name, _checked(known[name])

    return by_name(value, look_up, _checked)


def _checked(own: Any) -> Family:
    if isinstance(own, type) and issubclass(own, Family):
        own = own()
    if isinstance(own, Family):
        return own if is_built_in(type(own)) else UserFamily(own)
    if not callable(own):
        raise ValueError(f"{own!r} is neither a name, a function of (rng, n, p), nor a Family")
    return UserFamily(own)
