"""The paper's model: a decay law for spectrum, target and ridge, on Gaussian, Rademacher or sine features."""

import math
from collections.abc import Mapping
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from sweep.cells import Array, Cells, Grid
from sweep.model.axes import Exponents, RidgeExponents, choice, rounded
from sweep.model.base import Coordinates, Cost, Variable, log_ridges, ridge_law
from sweep.model.features import Sine
from sweep.model.linear.base import Linear, Problem
from sweep.model.linear.rank import rank, rank_rule
from sweep.solver.problem import Problems
from sweep.theory.decay import DECAYS, Decay

if TYPE_CHECKING:
    import xarray as xr

    from sweep.model.claims import Theory

EXPLICIT = 4  # at infinite rank, this many times n modes are drawn; the others are summed as series


class Spectral(Linear):
    conventions = (
        "polynomial: eigenvalue w_k^(-1-a), target w_k^(-r), ridge w_n^(-b), with w_k = (k - 1/2) pi; exponential: "
        "exp(-ak), exp(-rk), exp(-bn). The ridge is multiplied by ridge_scale. (K + n ridge I) alpha = y. "
        "risk = bias + noise * variance."
    )

    decay: Annotated[str, choice(DECAYS)] = "polynomial"
    a: Exponents
    r: Exponents
    b_ratio: RidgeExponents | None = None
    p: Annotated[str, BeforeValidator(rank_rule)] | None = None

    @model_validator(mode="after")
    def _infinite_rank_needs_series(self) -> Self:
        for name in self.features:
            if self.p == "inf" and not self._has_series(name):
                raise ValueError(
                    f"p: inf needs sine features and polynomial decay, not {name} features with {self.decay} decay; "
                    'leave p out, which gives inf where that exists and "4n" elsewhere'
                )
        return self

    def _has_series(self, features: str) -> bool:
        return isinstance(self.features[features], Sine) and not self.law.exponential

    @property
    def law(self) -> Decay:
        return DECAYS[self.decay]

    def rule(self, features: str) -> str:
        return self.p or ("inf" if self._has_series(features) else "4n")

    def columns(self, features: str, n: int) -> int:
        return EXPLICIT * n if self.rule(features) == "inf" else int(rank(self.rule(features), n))

    def own_axes(self) -> Grid:
        return {"a": np.array(self.a), **super().own_axes(), "r": np.array(self.r)}

    def variables(self) -> dict[str, Variable]:
        variables = super().variables()
        return variables | {"bias": replace(variables["bias"], exponential=self.law.exponential)}

    def fingerprint(self) -> dict[str, Any]:
        return (
            {"decay": self.decay}
            | super().fingerprint()
            | {f"p of {name}": self.rule(name) for name in self.features}
        )

    def coordinates(self, axes: Grid, settings: Mapping[str, Any]) -> Coordinates:
        a, n, axis = axes["a"][:, None], axes["n"], self.ridge_axis
        p = [[rank(settings[f"p of {name}"], size) for size in n] for name in axes["features"]]
        tidy = np.vectorize(rounded)
        derived = super().coordinates(axes, settings) | {
            "p": (("features", "n"), np.array(p, dtype=float)),
            "s": (("a", "r"), tidy(self.law.source(a, axes["r"]))),
        }
        b, log_scale = ridge_law(self.law, axes, self.ridge_scale, a)
        if axis == "b":
            derived["ridge"] = ("n", axis), np.exp(log_ridges(self.law, n[:, None], b, log_scale))
        if axis == "b_ratio":
            derived["ridge"] = (
                ("n", "a", axis),
                np.exp(log_ridges(self.law, n[:, None, None], b, log_scale)),
            )
            derived["b"] = ("a", axis), tidy(b)
        return derived

    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        cost, spectra = super().cost(features, n, sizes), sizes["a"]
        if self.rule(features) != "inf":
            return cost
        tables = 4e-3 + n * n * 1.5e-7 * math.ceil(spectra / max(1, 2**23 // n**2))
        seconds = tables + spectra * (n * n * 5e-8 + 3e-4)
        return Cost(
            cost.flops + 7 * spectra * n**3,
            cost.seconds + seconds,
            cost.memory + 32 * n * n + 2**26,
        )

    def problems(self, features: str, n: int, seed: int, grid: Grid) -> Problems:
        """The logarithms of spectra, targets and ridges on the drawn columns."""
        a, p = grid["a"][:, None], self.columns(features, n)
        position = self.law.position(np.arange(1, p + 1))
        ridges = log_ridges(self.law, n, *ridge_law(self.law, grid, self.ridge_scale, a))
        return Problems(
            -self.law.critical(a) * position,
            -grid["r"][:, None] * position,
            np.broadcast_to(self.target_signs(seed, p), (len(grid["r"]), p)),
            np.broadcast_to(ridges, (len(a), ridges.shape[-1])),
        )

    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        from sweep.model.linear import high_precision
        from sweep.model.linear import sine_tail as series
        from sweep.solver.escalate import solve

        problems, points = self.problems(features, n, seed, grid), self.points(features, n, seed)
        design, a, r = self.sample(features, n, seed), grid["a"], grid["r"]
        remainder = None
        if points is not None and self.rule(features) == "inf":
            remainder = partial(series.remainder, points, EXPLICIT * n, a, r)
            in_balls = partial(high_precision.infinite_rank, points, problems.signs[0], a, r)
        else:
            in_balls = partial(
                high_precision.finite_rank, self.law, design, problems.signs[0], a, r
            )
        bias, variance = solve(design, problems, in_balls, self.precision_budget, remainder)
        return {"bias": bias, "variance": variance}

    def problem(self, features: str, n: int, seed: int, grid: Grid) -> Problem:
        from sweep.model.linear import sine_tail as series

        problems, points = self.problems(features, n, seed, grid), self.points(features, n, seed)
        arrays: tuple[Array, ...] = (
            self.design(features, n, seed),
            np.exp(problems.log_eigenvalues[0]),
            np.exp(problems.log_targets[0]) * problems.signs[0],
        )
        if points is not None and self.rule(features) == "inf":
            folded = series.fold(
                next(series.remainder(points, EXPLICIT * n, grid["a"], grid["r"], slice(1)))
            )
            arrays = tuple(np.hstack(pair) for pair in zip(arrays, folded))
        return Problem(
            arrays[0], arrays[1], arrays[2], float(np.exp(problems.log_ridges[0, 0])), points
        )

    @classmethod
    def theory(cls, ds: "xr.Dataset") -> "dict[str, Theory]":
        import xarray as xr

        from sweep.model.claims import Theory
        from sweep.model.from_dataset import settings, values_of
        from sweep.model.linear.paper_claims import paper_claims

        known = settings(ds)
        axes = "n", "a", known["ridge axis"], "r"
        families = [
            paper_claims(
                DECAYS[known["decay"]],
                known[f"independence of {name}"],
                known[f"p of {name}"],
                known["ridge_scale"],
                dict(zip(axes, values_of(ds, *axes))),
            )
            for name in values_of(ds, "features")[0]
        ]

        def stacked(name: str, part: str) -> xr.DataArray:
            parts = [getattr(family[name], part).variable for family in families]
            return xr.DataArray(xr.Variable.concat(parts, "features"))

        return {
            name: Theory(*(stacked(name, part.name) for part in fields(Theory)))
            for name in families[0]
        }
