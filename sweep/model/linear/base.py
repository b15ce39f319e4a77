"""Ridge regression on whitened features with a known spectrum: what such models share."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from sweep.cells import Array, Grid
from sweep.model.axes import choice
from sweep.model.base import Coordinates, Cost, Ridged, Variable, stream
from sweep.model.features import Family, Sine, fair_signs, families
from sweep.solver.design import Design


@dataclass(frozen=True)
class Problem:
    """One cell as the arguments of `sweep.risk`, and for sine features the points."""

    design: Array
    eigenvalues: Array
    target: Array
    ridge: float
    points: Array | None


class Linear(Ridged):
    features: Annotated[dict[str, Family], BeforeValidator(families)]
    signs: Annotated[str, choice(["positive", "random"])] = "positive"

    @abstractmethod
    def columns(self, features: str, n: int) -> int:
        """How many features are drawn."""

    @abstractmethod
    def problem(self, features: str, n: int, seed: int, grid: Grid) -> Problem:
        """The cell at the first value of each own axis."""

    def variables(self) -> dict[str, Variable]:
        dims = tuple(self.own_axes())
        return {
            "bias": Variable(dims, "bias"),
            "variance": Variable(
                tuple(dim for dim in dims if dim != "r"), "variance per unit noise"
            ),
        }

    def fingerprint(self) -> dict[str, Any]:
        prints = super().fingerprint() | {"signs": self.signs}
        for name, family in self.features.items():
            prints |= family.fingerprint(name, [(n, self.columns(name, n)) for n in self.n])
        return prints

    def coordinates(self, axes: Grid, settings: Mapping[str, Any]) -> Coordinates:
        independent = np.array([settings[f"independence of {name}"] for name in axes["features"]])
        return super().coordinates(axes, settings) | {"independent": (("features",), independent)}

    def design(self, features: str, n: int, seed: int) -> Array:
        return self.features[features].draw(stream(seed, features, n), n, self.columns(features, n))

    def sample(self, features: str, n: int, seed: int) -> Design:
        """The design for the solver: its floats, and what its family knows beyond them."""
        family, p = self.features[features], self.columns(features, n)
        return Design(
            self.design(features, n, seed),
            family.rounding(p),
            lambda: family.in_balls(stream(seed, features, n), n, p),
        )

    def points(self, features: str, n: int, seed: int) -> Array | None:
        family = self.features[features]
        return family.points(stream(seed, features, n), n) if isinstance(family, Sine) else None

    def target_signs(self, seed: int, p: int) -> Array:
        return fair_signs(stream(seed, "signs"), p) if self.signs == "random" else np.ones(p)

    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        p = self.columns(features, n)
        m, spectra, ridges, targets = (
            min(n, p),
            sizes.get("a", 1),
            sizes[self.ridge_axis],
            sizes.get("r", 1),
        )
        rotation = 3 * n * m * p
        grams = 1.1 * m * m * (p - m) * min(2 * spectra, 14)
        factors = m**3 * (1 + (2.6 * ridges if ridges < 3 else 6))
        solves = m * targets * (4 * p + m * (10 + 4 * ridges)) + 100 * m * m * ridges
        passes = 8e-4 + 1e-8 * (m * m + targets * (p + 2 * m * ridges)) + 3e-7 * m * ridges
        shared = min(2**30, 56 * m * m) + min(2**26, 64 * m * m) if spectra > 4 else 0
        columns = 48 * min(2**25, m * ridges * (targets + 64)) + 40 * (targets + 2 * spectra) * p
        return Cost(
            rotation + grams + spectra * (factors + solves),
            1.5e-8 * n * p + spectra * passes,
            8 * n * p + 72 * m * m + shared + columns + 64 * math.prod(sizes.values()),
        )
