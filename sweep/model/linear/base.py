"""Ridge regression on whitened features with a known spectrum: what such models share."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field

from sweep.cells import Array, Grid
from sweep.model.axes import choice
from sweep.model.base import Coordinate, Cost, Model, Variable, stream
from sweep.model.features import Custom, Family, Sine, fair_signs, families
from sweep.model.linear import trials
from sweep.model.linear.cost import solver_cost
from sweep.model.ridge import RidgeKeys
from sweep.solver.design import Design


@dataclass(frozen=True)
class Problem:
    """One cell, as the arguments of `sweep.risk`.

    Attributes
    ----------
    design : ndarray, (n, p)
        The whitened features.
    eigenvalues, target : ndarray, (p,)
        The spectrum, and θ with its signs.
    ridge : float
        λ.
    points : ndarray, or None
        Where sine features were drawn, (n,); or a kernel's sample, (n, d). A kernel or a table has
        no design, eigenvalues or target, and they are None.
    train, test : ndarray or None
        For a table, the positions of its rows from 0, as for `iloc`. If there is a fixed `test`
        table, the second are in that.
    bandwidth : float or None
        For a table, the one that was given, or the median distance between its training rows.

    Examples
    --------
    >>> import sweep
    >>> cell = sweep.run(features="gaussian", n=8, a=1, b=1, r=1, seeds=1)
    >>> sweep.problem(cell).design.shape
    (8, 32)
    """

    design: Array | None
    eigenvalues: Array | None
    target: Array | None
    ridge: float
    points: Array | None = None
    train: Array | None = None
    test: Array | None = None
    bandwidth: float | None = None


class Linear(RidgeKeys, Model):
    features: Annotated[dict[str, Family], BeforeValidator(families)] = Field(
        description="Any of `gaussian`, `rademacher` and `sine`, or your own."
    )
    signs: Annotated[str, choice(["positive", "random"])] = Field(
        default="positive",
        title="signs of the target",
        description="Of the target's coefficients: `positive`, or `random` for fair signs by seed.",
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
        without_target = tuple(dim for dim in dims if dim != "r")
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
        if isinstance(family, Custom):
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

    def points(self, features: str, n: int, seed: int) -> Array | None:
        family = self.family(features)
        return family.points(stream(seed, features, n), n) if isinstance(family, Sine) else None

    def target_signs(self, seed: int, p: int) -> Array:
        return fair_signs(stream(seed, "signs"), p) if self.signs == "random" else np.ones(p)

    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        spectra, ridges, targets = sizes.get("a", 1), sizes[self.ridge_axis], sizes.get("r", 1)
        return solver_cost(n, self.columns(features, n), spectra, ridges, targets)
