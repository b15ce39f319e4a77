"""What a model declares. The runner, the store, the fits and the figures know nothing else about it."""

import zlib
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from sweep.cells import DEFAULT_BUDGET, Array, Cells, Grid, log
from sweep.model.axes import Budget, Positive, RidgeExponents, Ridges, Seeds, Sizes
from sweep.theory.decay import POLYNOMIAL, Decay

if TYPE_CHECKING:
    import xarray as xr

    from sweep.model.claims import Theory

Coordinates = dict[str, tuple[tuple[str, ...], Array]]
RIDGE_AXES = ("b", "b_ratio", "ridge")


@dataclass(frozen=True)
class Variable:
    """dims: the model's own axes that it spans, in their order; `features`, `n` and `seed` go without saying.

    curve: whether its exponent is fitted. exponential: whether that is a slope against n, not log n.
    per_n: false if it does not depend on n.
    """

    dims: tuple[str, ...]
    description: str
    curve: bool = True
    exponential: bool = False
    per_n: bool = True

    @property
    def all_dims(self) -> tuple[str, ...]:
        return ("features", *(["n"] if self.per_n else []), *self.dims, "seed")


@dataclass(frozen=True)
class Cost:
    """Of one sample: operations at the speed of a matrix product, other seconds, and peak bytes."""

    flops: float
    seconds: float
    memory: float


class Model(BaseModel):
    """A model's fields are its workflow keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True
    )
    conventions: ClassVar[str] = ""

    features: Any
    n: Sizes
    seeds: Seeds
    precision_budget: Budget = DEFAULT_BUDGET

    def axes(self) -> Grid:
        """Every axis of the grid, sorted."""
        return {
            "features": np.array(sorted(self.features)),
            "n": np.array(self.n),
            **self.own_axes(),
            "seed": np.array(self.seeds),
        }

    def own_axes(self) -> Grid:
        """The axes that one sample covers in full."""
        return {}

    @abstractmethod
    def variables(self) -> dict[str, Variable]:
        """What is stored for each cell."""

    def fingerprint(self) -> dict[str, Any]:
        """The settings that shape the numbers, as JSON values. A store refuses a new value for a key that it has."""
        return {}

    def coordinates(self, axes: Grid, settings: Mapping[str, Any]) -> Coordinates:
        """Derived coordinates for a store's axes and merged fingerprints, which may exceed this model's."""
        return {}

    @abstractmethod
    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        """A forecast for one call of `compute`, with this many values on each own axis."""

    @abstractmethod
    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        """Every variable of one sample, on part of the own axes. A cell must not depend on which part."""

    @classmethod
    def theory(cls, ds: "xr.Dataset") -> "dict[str, Theory]":
        """Theory for the variables of this model's dataset. An axis that is a scalar there has length one here."""
        return {}


class Ridged(Model):
    """A model with a ridge axis, named by exactly one of `b`, `b_ratio` and `ridge`."""

    b: RidgeExponents | None = None
    ridge: Ridges | None = None
    ridge_scale: Positive = 1.0

    @model_validator(mode="after")
    def _one_ridge_axis(self) -> Self:
        allowed = [name for name in RIDGE_AXES if name in type(self).model_fields]
        given = [name for name in allowed if getattr(self, name) is not None]
        if len(given) != 1:
            found = " and ".join(given) if given else "none"
            raise ValueError(
                f"exactly one of {', '.join(allowed)} must name the ridge axis, but found {found}"
            )
        return self

    @property
    def ridge_axis(self) -> str:
        return next(name for name in RIDGE_AXES if getattr(self, name, None) is not None)

    def own_axes(self) -> Grid:
        return {self.ridge_axis: np.array(getattr(self, self.ridge_axis))}

    def fingerprint(self) -> dict[str, Any]:
        return {"ridge axis": self.ridge_axis, "ridge_scale": self.ridge_scale}

    def coordinates(self, axes: Grid, settings: Mapping[str, Any]) -> Coordinates:
        return {"ridge": (("n", "b"), self.ridges(axes["n"][:, None], axes))} if "b" in axes else {}

    def ridges(self, n: Any, grid: Grid) -> Array:
        """λ for each value of the ridge axis."""
        return np.exp(self.log_ridges(n, grid))

    def log_ridges(self, n: Any, grid: Grid) -> Array:
        """log λ, which the solvers take: a λ that underflows is not the same as no ridge."""
        return log_ridges(POLYNOMIAL, n, *ridge_law(POLYNOMIAL, grid, self.ridge_scale))


def ridge_law(
    decay: Decay, grid: Mapping[str, Array], scale: float, a: Any = None
) -> tuple[Array, Array]:
    """b and log_scale of λ = e^(log_scale − b u_n), for the grid's ridge axis. A fixed ridge has b = 0."""
    if "ridge" in grid:
        return np.where(grid["ridge"] > 0, 0.0, np.inf), log(grid["ridge"]) + np.log(scale)
    b = grid["b_ratio"] * decay.critical(a) if "b_ratio" in grid else grid["b"]
    return b, np.full(b.shape, np.log(scale))


def log_ridges(decay: Decay, n: Any, b: Array, log_scale: Array) -> Array:
    return log_scale - b * decay.position(n)


def stream(seed: int, purpose: str, *sizes: int) -> np.random.Generator:
    """Random numbers that depend on these arguments alone."""
    return np.random.default_rng(
        np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), *sizes))
    )
