"""The ridge axis: its three spellings, and λ from any of them."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from sweep.cells import Array, Grid, log
from sweep.model.axes import Positive, RidgeExponents, Ridges
from sweep.model.base import Coordinate
from sweep.solver.filters.estimator import Estimator
from sweep.theory.decay import POLYNOMIAL, Decay

RIDGE_AXES = ("b", "b_ratio", "ridge")
CONVENTION = "(K + n ridge I) alpha = y, with ridge = ridge_scale * ((n - 1/2) pi)^(-b)."


@dataclass(frozen=True)
class RidgeLaw:
    """λ = e^(log_scale − b u_n), with the position u_n of `Decay`. A fixed ridge has b = 0."""

    decay: Decay
    b: Array
    log_scale: Array

    def __getitem__(self, index: int | tuple[slice, None]) -> "RidgeLaw":
        return RidgeLaw(self.decay, self.b[index], self.log_scale[index])

    def log_ridges(self, n: ArrayLike) -> Array:
        """log λ, which the solvers take: a λ that underflows is not the same as no ridge."""
        return self.log_scale - self.b * self.decay.position(n)


def ridge_law(decay: Decay, grid: Grid, scale: float, a: Array | None = None) -> RidgeLaw:
    """Along the grid's ridge axis. `a` is needed for `b_ratio`, and broadcasts against the axis."""
    if "ridge" in grid:
        b = np.where(grid["ridge"] > 0, 0.0, np.inf)
        return RidgeLaw(decay, b, log(grid["ridge"]) + np.log(scale))
    b = grid["b_ratio"] * decay.critical(a) if "b_ratio" in grid else grid["b"]
    return RidgeLaw(decay, b, np.full(b.shape, np.log(scale)))


class EstimatorKey(BaseModel):
    """The key that says what is done with the ridge, for a model to list among its bases."""

    model_config = ConfigDict(defer_build=True)

    estimator: Annotated[str, BeforeValidator(lambda name: Estimator.named(name).name)] = Field(
        default="ridge",
        description="`ridge`; `iterated-2`, with any count, for ridge on its own residuals; or "
        "`flow`, for gradient flow until the time 1/λ.",
    )

    def is_ridge(self, log_ridges: Array) -> Array:
        """Whether each cell is a ridge regression, as all are that have no ridge."""
        return (log_ridges == -np.inf) | (self.estimator == "ridge")


class RidgeKeys(BaseModel):
    """The keys of a ridge axis, for a model to list among its bases."""

    model_config = ConfigDict(defer_build=True)

    b: RidgeExponents | None = Field(
        default=None,
        title="decay of the ridge",
        description="The ridge axis as its decay with n; `inf` is no ridge.",
    )
    ridge: Ridges | None = Field(
        default=None, title="ridge", description="The ridge axis as λ itself, in place of `b`."
    )
    ridge_scale: Positive = Field(
        default=1.0, title="scale of the ridge", description="Multiplies λ."
    )

    @model_validator(mode="after")
    def _one_ridge_axis(self) -> Self:
        allowed = [name for name in RIDGE_AXES if name in type(self).model_fields]
        given = [name for name in allowed if getattr(self, name) is not None]
        if len(given) != 1:
            raise ValueError(
                f"exactly one of {', '.join(allowed)} must name the ridge axis, "
                f"but found {' and '.join(given) or 'none'}"
            )
        return self

    @property
    def law(self) -> Decay:
        """How the ridge falls with n."""
        return POLYNOMIAL

    @property
    def ridge_axis(self) -> str:
        return next(name for name in RIDGE_AXES if getattr(self, name, None) is not None)

    def ridge_grid(self) -> Grid:
        return {self.ridge_axis: np.array(getattr(self, self.ridge_axis))}

    def log_ridges(self, n: ArrayLike, grid: Grid) -> Array:
        """log λ. n broadcasts against the ridge axis, or under `b_ratio` against (a, that axis)."""
        a = grid["a"][:, None] if "b_ratio" in grid else None
        return ridge_law(self.law, grid, self.ridge_scale, a).log_ridges(n)

    def ridge_coordinates(self, axes: Grid) -> dict[str, Coordinate]:
        """λ, unless the axis has that name."""
        if "ridge" in axes:
            return {}
        dims = ("n", "a", "b_ratio") if "b_ratio" in axes else ("n", "b")
        n = axes["n"].reshape(-1, *[1] * (len(dims) - 1))
        return {"ridge": Coordinate(dims, np.exp(self.log_ridges(n, axes)), "ridge")}
