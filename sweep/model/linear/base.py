"""Ridge regression on whitened features with a known spectrum: what such models share."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field

from sweep.cells import Array, Grid
from sweep.hashing import array_digest
from sweep.model.axes import choice
from sweep.model.base import Coordinate, Cost, Model, Variable, stream
from sweep.model.features import Family, Sine, UserFamily, fair_signs, families
from sweep.model.linear import trials
from sweep.model.linear.cost import projected_cost, solver_cost
from sweep.model.linear.width import Projector, projected_sample, width_at, width_rule
from sweep.model.problem import Problem
from sweep.model.ridge import EstimatorKey, RidgeKeys
from sweep.solver.design import Design

if TYPE_CHECKING:
    from sweep.solver.projected.basis import Projection

TARGET_AXES = ("r", "s")


class Linear(EstimatorKey, RidgeKeys, Model):
    """Draws the design, the signs and the projection. A subclass gives the spectrum and target."""

    features: Annotated[dict[str, Family], BeforeValidator(families)] = Field(
        description="Any of `gaussian`, `rademacher` and `sine`, or your own."
    )
    signs: Annotated[str, choice(["positive", "random"])] = Field(
        default="positive",
        title="signs of the target",
        description="Of the target's coefficients: `positive`, or `random` for fair signs by seed.",
    )
    width: Annotated[str, BeforeValidator(width_rule)] | None = Field(
        default=None,
        description="How many random projections of the features the learner sees: a number, "
        '`"2n"` or `"n^0.5"`.',
    )

    @abstractmethod
    def columns(self, features: str, n: int) -> int:
        """How many features are drawn."""

    @abstractmethod
    def problem(self, features: str, n: int, seed: int, grid: Grid) -> Problem:
        """The cell at the first value of each own axis."""

    def own_axes(self) -> Grid:
        return self.ridge_grid()

    def variables(self) -> dict[str, Variable]:
        dims = tuple(self.own_axes())
        without_target = tuple(dim for dim in dims if dim not in TARGET_AXES)
        return {
            "bias": Variable(dims, "bias"),
            "variance": Variable(without_target, "variance per unit noise"),
        }

    def fingerprint(self) -> dict[str, Any]:
        return {"ridge axis": self.ridge_axis}

    def feature_settings(self, features: str) -> dict[str, Any]:
        return {"independent": self.features[features].independent}

    def trial_draws(self, features: str) -> dict[str, str]:
        family, draws = self.features[features], super().trial_draws(features)
        if isinstance(family, UserFamily):
            shapes = [(n, self.columns(features, n)) for n in self.n]
            return draws | trials.checked_draws(features, family, shapes)
        return draws | {"design": trials.digest(family, 8, 2)}

    @classmethod
    def restore(cls, features: str, settings: Mapping[str, Any]) -> Self:
        family = Family()
        family.independent = settings["independent"]
        return cls.model_construct(**{**settings, "features": {features: family}})

    def coordinates(self, features: str, axes: Grid) -> dict[str, Coordinate]:
        independent = np.array([self.features[features].independent])
        ranks = np.array([[self.rank(features, n) for n in axes["n"].tolist()]], dtype=float)
        return self.ridge_coordinates(axes) | {
            "independent": Coordinate(("features",), independent, "coordinates are independent"),
            "p": Coordinate(("features", "n"), ranks, "rank"),
        }

    def rank(self, features: str, n: int) -> float:
        """p, which may be inf, and so more than the columns that are drawn."""
        return self.columns(features, n)

    def family(self, features: str) -> Family:
        return self.features[features]

    def design(self, features: str, n: int, seed: int) -> Array:
        return self.family(features).draw(stream(seed, features, n), n, self.columns(features, n))

    def sample(self, features: str, n: int, seed: int) -> Design:
        """The design for the solver: its floats, and what its family knows beyond them."""
        family, p = self.family(features), self.columns(features, n)
        return Design(
            self.design(features, n, seed),
            family.rounding(p),
            lambda: family.in_balls(stream(seed, features, n), n, p),
        )

    def width_at(self, n: int) -> int | None:
        return None if self.width is None else width_at(str(self.width), n)

    def projection(self, features: str, n: int, seed: int) -> Array | None:
        """F, (p, width), with entries N(0, 1/width)."""
        if (width := self.width_at(n)) is None:
            return None
        return Projector.of(seed, self.columns(features, n)).matrix(width) / np.sqrt(width)

    @contextmanager
    def drawn(
        self, features: str, n: int, seed: int
    ) -> "Iterator[tuple[Design, Projection | None]]":
        """The sample, and its projection for the ridges of `solver_ridges`."""
        draw, family = partial(self.sample, features, n, seed), self.family(features)
        if (width := self.width_at(n)) is None:
            yield draw(), None
            return
        identity: tuple[object, ...] = type(family), *vars(family).values()
        if isinstance(family, UserFamily):  # only its draw tells whether it is still the same
            identity = array_digest(self.design(features, n, seed)), type(family.own)
        key = features, identity, n, self.columns(features, n)
        with projected_sample(key, draw, seed, width) as sample:
            yield sample

    def solver_ridges(self, n: int, grid: Grid) -> Array:
        """log λ for the solver, whose F has unit entries so that all widths can share it."""
        return self.log_ridges(n, grid) + np.log(self.width_at(n) or 1)

    def points(self, features: str, n: int, seed: int) -> Array | None:
        family = self.family(features)
        return family.points(stream(seed, features, n), n) if isinstance(family, Sine) else None

    def target_signs(self, seed: int, p: int) -> Array:
        return fair_signs(stream(seed, "signs"), p) if self.signs == "random" else np.ones(p)

    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        spectra, ridges = sizes.get("a", 1), sizes[self.ridge_axis]
        p, targets = self.columns(features, n), sizes.get("r", sizes.get("s", 1))
        if (width := self.width_at(n)) is not None:
            return projected_cost(n, p, width, spectra, ridges, targets)
        return solver_cost(n, p, spectra, ridges, targets, is_ridge=self.estimator == "ridge")
