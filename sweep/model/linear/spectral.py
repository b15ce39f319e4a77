"""The paper's model: a decay law for the spectrum, the target and the ridge."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from sweep.cells import Cells, Grid
from sweep.model.axes import Exponents, RidgeExponents, choice, rounded
from sweep.model.base import Coordinate, Cost, Variable
from sweep.model.coordinates import require_coordinates, values_of
from sweep.model.features import Sine
from sweep.model.linear.base import Linear, Problem
from sweep.model.linear.cost import with_sine_tail
from sweep.model.linear.rank import rank, rank_rule
from sweep.model.ridge import ridge_law
from sweep.solver.problem import Problems
from sweep.theory.decay import DECAYS, Decay

if TYPE_CHECKING:
    import xarray as xr

    from sweep.model.claims import Theory

EXPLICIT = 4  # at infinite rank, this many times n modes are drawn; the others are summed as series


class Spectral(Linear):
    conventions = (
        "polynomial: eigenvalue w_k^(-1-a), target w_k^(-r), ridge w_n^(-b), with "
        "w_k = (k - 1/2) pi; exponential: exp(-ak), exp(-rk), exp(-bn). The ridge is multiplied by "
        "ridge_scale. (K + n ridge I) alpha = y. risk = bias + noise * variance."
    )
    axis_names: ClassVar = {"p": "rank"}

    decay: Annotated[str, choice(DECAYS)] = Field(
        default="polynomial", description="`polynomial` or `exponential`."
    )
    a: Exponents = Field(
        title="decay of the spectrum", description="Decay of the spectrum, above 0 and up to 1,000."
    )
    r: Exponents = Field(
        title="decay of the target", description="Decay of the target, above 0 and up to 1,000."
    )
    b_ratio: RidgeExponents | None = Field(
        default=None,
        title="b over its critical value",
        description="The ridge axis as b over its critical value, in place of `b`.",
    )
    p: Annotated[str, BeforeValidator(rank_rule)] | None = Field(
        default=None,
        title="rank",
        description='The rank: a number, a multiple such as `"4n"`, or `inf`, which needs sines '
        "and polynomial decay.",
    )

    @model_validator(mode="after")
    def _infinite_rank_needs_series(self) -> Self:
        for name in self.features:
            if self.p == "inf" and not self._has_series(name):
                raise ValueError(
                    f"p: inf needs sine features and polynomial decay, not {name} features with "
                    f"{self.decay} decay; leave p out, which gives inf where that exists and "
                    '"4n" elsewhere'
                )
        return self

    def _has_series(self, features: str) -> bool:
        return isinstance(self.features[features], Sine) and not self.law.exponential

    @property
    def law(self) -> Decay:
        return DECAYS[self.decay]

    def rule(self, features: str) -> str:
        if self.p is None:
            return "inf" if self._has_series(features) else "4n"
        return self.p if isinstance(self.p, str) else rank_rule(self.p)  # restored from an axis

    def rank(self, features: str, n: int) -> float:
        return rank(self.rule(features), n)

    def columns(self, features: str, n: int) -> int:
        return EXPLICIT * n if self.rule(features) == "inf" else int(self.rank(features, n))

    def own_axes(self) -> Grid:
        return {"a": np.array(self.a), **self.ridge_grid(), "r": np.array(self.r)}

    def variables(self) -> dict[str, Variable]:
        variables = super().variables()
        return variables | {"bias": replace(variables["bias"], exponential=self.law.exponential)}

    def feature_settings(self, features: str) -> dict[str, Any]:
        return super().feature_settings(features) | {"p": self.rule(features)}

    def coordinates(self, features: str, axes: Grid) -> dict[str, Coordinate]:
        a, tidy = axes["a"][:, None], np.vectorize(rounded)
        source = tidy(self.law.source(a, axes["r"]))
        derived = {"s": Coordinate(("a", "r"), source, "source coefficient")}
        if "b_ratio" in axes:
            b, _ = ridge_law(self.law, axes, self.ridge_scale, a)
            derived["b"] = Coordinate(("a", "b_ratio"), tidy(b), "decay of the ridge")
        return super().coordinates(features, axes) | derived

    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        cost = super().cost(features, n, sizes)
        return with_sine_tail(cost, n, sizes["a"]) if self.rule(features) == "inf" else cost

    def problems(self, features: str, n: int, seed: int, grid: Grid) -> Problems:
        """The logarithms of spectra, targets and ridges on the drawn columns."""
        a, p = grid["a"][:, None], self.columns(features, n)
        position, ridges = self.law.position(np.arange(1, p + 1)), self.log_ridges(n, grid)
        return Problems(
            -self.law.critical(a) * position,
            -grid["r"][:, None] * position,
            np.broadcast_to(self.target_signs(seed, p), (len(grid["r"]), p)),
            np.broadcast_to(ridges, (len(a), ridges.shape[-1])),
        )

    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        from sweep.model.linear import high_precision, sine_tail
        from sweep.solver.escalate import solve

        problems, points = self.problems(features, n, seed, grid), self.points(features, n, seed)
        design, signs, a, r = (
            self.sample(features, n, seed),
            problems.signs[0],
            grid["a"],
            grid["r"],
        )
        if points is not None and self.rule(features) == "inf":
            remainder = partial(sine_tail.remainder, points, EXPLICIT * n, a, r)
            in_balls = partial(high_precision.infinite_rank, points, signs, a, r)
        else:
            remainder = None
            in_balls = partial(high_precision.finite_rank, self.law, design, signs, a, r)
        bias, variance = solve(design, problems, in_balls, self.precision_budget, remainder)
        return {"bias": bias, "variance": variance}

    def problem(self, features: str, n: int, seed: int, grid: Grid) -> Problem:
        from sweep.model.linear import sine_tail

        problems, points = self.problems(features, n, seed, grid), self.points(features, n, seed)
        design, eigenvalues = self.design(features, n, seed), np.exp(problems.log_eigenvalues[0])
        target = np.exp(problems.log_targets[0]) * problems.signs[0]
        if points is not None and self.rule(features) == "inf":
            tail = next(sine_tail.remainder(points, EXPLICIT * n, grid["a"], grid["r"], slice(1)))
            pairs = zip((design, eigenvalues, target), sine_tail.fold(tail))
            design, eigenvalues, target = map(np.hstack, pairs)
        return Problem(
            design, eigenvalues, target, float(np.exp(problems.log_ridges[0, 0])), points
        )

    def theory(self, ds: "xr.Dataset") -> "dict[str, Theory]":
        from sweep.model.linear.paper_claims import paper_claims

        ((features, family),) = self.features.items()
        grid = values_of(ds, "n", "a", self.ridge_axis, "r")
        require_coordinates(ds, self.coordinates(features, grid))
        rule = self.rule(features)
        return paper_claims(self.law, family.independent, rule, self.ridge_scale, grid)
