"""Families of whitened features. To add one, write its class and name it in `FAMILIES`."""

import ast
import hashlib
import inspect
import textwrap
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from sweep.cells import EPS, Array
from sweep.errors import InputError
from sweep.inputs import real_array
from sweep.model.axes import choose, listed
from sweep.model.base import stream
from sweep.solver.ball import balls, sines
from sweep.solver.design import UNKNOWN_ROUNDING, possible_designs


class Family:
    """independent: whether the coordinates are (Assumption IF), or the features are generic (Assumption GF)."""

    independent = True

    def draw(self, rng: np.random.Generator, n: int, p: int) -> Array:
        """An (n, p) sample with E zzᵀ = I. Drawing (p, n) and transposing keeps the leading columns as p grows."""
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

    def fingerprint(self, name: str, shapes: list[tuple[int, int]]) -> dict[str, Any]:
        return {f"features {name}": "built in", f"independence of {name}": self.independent}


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
        # ω_k x in float64 is off by ε ω_k. The points are multiples of 2⁻⁵³, so integers reduce it exactly instead.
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


class Custom(Family):
    """A user's function of (rng, n, p). It counts as generic unless it has an attribute `independent = True`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.independent = bool(getattr(function, "independent", False))

    def draw(self, rng: np.random.Generator, n: int, p: int) -> Array:
        design = real_array("the drawn design", self.function(rng, n, p))
        if design.shape != (n, p):
            raise InputError(f"the function returned shape {design.shape}, not (n, p) = {(n, p)}")
        return np.array(design, order="F")

    def fingerprint(self, name: str, shapes: list[tuple[int, int]]) -> dict[str, Any]:
        """The code catches edits that trial draws miss; the draws catch changes in what the code refers to."""
        prints = super().fingerprint(name, shapes) | {f"features {name}": "a function"}
        with suppress(OSError, TypeError, SyntaxError):  # typed at a prompt, or no plain function
            code = ast.parse(textwrap.dedent(inspect.getsource(self.function))).body[0]
            if isinstance(code, ast.FunctionDef):
                prints[f"code of {name}"] = hashlib.sha256(ast.unparse(code).encode()).hexdigest()[
                    :16
                ]
        small = 8, min(shapes[0][1], 32)
        for n, p in [small, *(shape for shape in shapes if np.prod(shape) <= 2**24)]:
            try:
                first, second = (self._digest(n, p) for _ in range(2))
            except Exception as error:
                if isinstance(error, InputError | TypeError) and (n, p) != small:
                    raise ValueError(
                        f"features: {name}(rng, n={n}, p={p}) is no design: {error}"
                    ) from None
                continue  # any other trouble is a task's failure, and is recorded there
            if first != second:
                raise ValueError(
                    f"features: {name} gave two different draws from one seed; use only the rng it is given"
                )
            prints[f"trial draw of {name} at n = {n}, p = {p}"] = first
        return prints

    def _digest(self, n: int, p: int) -> str:
        """Eight digits of a random projection, so that another machine's rounding gives the same."""
        rng = stream(0, "trial")
        return f"{rng.random(n) @ self.draw(rng, n, p) @ rng.random(p):.7e}"


FAMILIES: dict[str, Family] = {"gaussian": Gaussian(), "rademacher": Rademacher(), "sine": Sine()}


def fair_signs(rng: np.random.Generator, shape: Any) -> Array:
    signs = rng.random(shape)
    signs -= 0.5
    return np.copysign(1.0, signs, out=signs)


def families(value: Any) -> dict[str, Family]:
    """Families by name, from names, functions, or tables of functions by name."""
    found: dict[str, Family] = {}
    for item in listed(value):
        if isinstance(item, Mapping) and item and all(map(callable, item.values())):
            named: dict[str, Family] = {
                str(name): Custom(function) for name, function in item.items()
            }
        elif callable(item):
            named = {getattr(item, "__name__", "custom").strip("<>"): Custom(item)}
        else:
            named = {(name := choose(item, FAMILIES)): FAMILIES[name]}
        for name, family in named.items():
            if found.setdefault(name, family) is not family:
                raise ValueError(
                    f"two families are called {name!r}; name them, as in {{'first': f, 'second': g}}"
                )
    return found
