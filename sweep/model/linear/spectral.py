"""The paper's model: a decay law for the spectrum, the target and the ridge."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from sweep.cells import Array, Cells, Grid
from sweep.model.axes import Exponents, RidgeExponents, choice, rounded, scalar
from sweep.model.base import Coordinate, Cost, Variable
from sweep.model.coordinates import require_coordinates, values_of
from sweep.model.features import Sine
from sweep.model.linear.base import Linear
from sweep.model.linear.cost import with_sine_tail
from sweep.model.linear.rank import rank, rank_rule
from sweep.model.problem import Problem
from sweep.model.ridge import ridge_law
from sweep.solver.filters.estimator import Estimator
from sweep.solver.problem import Problems
from sweep.theory.decay import DECAYS, Decay, Laws

if TYPE_CHECKING:
    import xarray as xr

    from sweep.model.claims import Theory
    from sweep.solver.certified import BallProblem

EXPLICIT = 4  # at infinite rank, this many times n modes are drawn; the others are summed as series


class Spectral(Linear):
    """The default model."""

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
    r: Exponents | None = Field(
        default=None,
        title="decay of the target",
        description="Decay of the target, above 0 and up to 1,000.",
    )
    s: Exponents | None = Field(
        default=None,
        title="source coefficient",
        description="The target axis by source coefficient, in place of `r`. It reaches r ≤ 0.",
    )
    test_a: Annotated[float, BeforeValidator(scalar(0, 1000, above=True))] | None = Field(
        default=None,
        title="decay of the test spectrum",
        description="Decay of the spectrum at test time, if it is not `a`. It needs a finite `p`.",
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
    def _one_target_axis(self) -> Self:
        if (self.r is None) == (self.s is None):
            found = "none" if self.r is None else "both"
            raise ValueError(f"exactly one of r and s must name the target axis, but found {found}")
        return self

    @model_validator(mode="after")
    def _rank_suits_the_choices(self) -> Self:
        if self.width is not None and not (self.p or "").isdecimal():
            raise ValueError(
                "width: needs a fixed p, such as p = 2000, so that every width and n has one target"
            )
        if self.test_a is not None and self.p == "inf":
            raise ValueError('test_a: needs a finite p, such as "4n", and not inf')
        return self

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
        """Whether `sine_tail` can sum the modes up to infinity."""
        return isinstance(self.features[features], Sine) and not self.law.exponential

    @property
    def law(self) -> Decay:
        return DECAYS[self.decay]

    def rule(self, features: str) -> str:
        """p as a rule in n, with the default of these features."""
        if self.p is None:
            return "inf" if self._has_series(features) and self.test_a is None else "4n"
        return self.p if isinstance(self.p, str) else rank_rule(self.p)  # restored from an axis

    def rank(self, features: str, n: int) -> float:
        return rank(self.rule(features), n)

    def columns(self, features: str, n: int) -> int:
        return EXPLICIT * n if self.rule(features) == "inf" else int(self.rank(features, n))

    @property
    def target_axis(self) -> str:
        return "r" if self.s is None else "s"

    def own_axes(self) -> Grid:
        targets = {self.target_axis: np.array(self.s or self.r)}
        return {"a": np.array(self.a), **self.ridge_grid(), **targets}

    def laws(self, grid: Grid) -> Laws:
        return Laws.of(self.law, grid, self.test_a)

    def variables(self) -> dict[str, Variable]:
        variables = super().variables()
        return variables | {"bias": replace(variables["bias"], exponential=self.law.exponential)}

    def feature_settings(self, features: str) -> dict[str, Any]:
        return super().feature_settings(features) | {"p": self.rule(features)}

    def coordinates(self, features: str, axes: Grid) -> dict[str, Coordinate]:
        laws, tidy = self.laws(axes), np.vectorize(rounded)
        if laws.by_source:
            derived = {"r": Coordinate(("a", "s"), tidy(laws.r), "decay of the target")}
        else:
            derived = {"s": Coordinate(("a", "r"), tidy(laws.s), "source coefficient")}
        if "b_ratio" in axes:
            b = ridge_law(self.law, axes, self.ridge_scale, axes["a"][:, None]).b
            derived["b"] = Coordinate(("a", "b_ratio"), tidy(b), "decay of the ridge")
        return super().coordinates(features, axes) | derived

    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        cost = super().cost(features, n, sizes)
        return with_sine_tail(cost, n, sizes["a"]) if self.rule(features) == "inf" else cost

    def solver_input(self, features: str, n: int, seed: int, grid: Grid) -> Problems:
        """The logarithms of every spectrum, target and ridge, on the drawn columns."""
        laws, p = self.laws(grid), self.columns(features, n)
        position, ridges = self.law.position(np.arange(1, p + 1)), self.solver_ridges(n, grid)
        return Problems(
            log_eigenvalues=laws.log_eigenvalues(position),
            log_targets=laws.log_targets(position),
            signs=np.broadcast_to(self.target_signs(seed, p), (len(laws.targets), p)),
            log_ridges=np.broadcast_to(ridges, (len(laws.a), ridges.shape[-1])),
            log_ratios=laws.log_ratios(position),
            estimator=Estimator.named(self.estimator),
        )

    def _series_points(self, features: str, n: int, seed: int) -> Array | None:
        """The sample's points, if the modes past the drawn columns are summed as series."""
        return self.points(features, n, seed) if self.rule(features) == "inf" else None

    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        from sweep.model.linear import high_precision, sine_tail
        from sweep.solver.escalate import solve

        laws, inputs = self.laws(grid), self.solver_input(features, n, seed, grid)
        signs = inputs.signs[0]
        points = self._series_points(features, n, seed)
        remainder = None
        if points is not None:
            remainder = partial(sine_tail.remainder, points=points, last=len(signs), laws=laws)

        def in_balls(i: int) -> "list[BallProblem]":
            if points is not None:
                return high_precision.infinite_rank(laws[i : i + 1], points, signs)
            matrix = projection.matrix if projection else None
            return high_precision.finite_rank(laws[i : i + 1], design, signs, matrix)

        with self.drawn(features, n, seed) as (design, projection):
            bias, variance = solve(
                design,
                inputs,
                in_balls,
                budget=self.precision_budget,
                remainder=remainder,
                projection=projection,
            )
        return {"bias": bias, "variance": variance}

    def problem(self, features: str, n: int, seed: int, grid: Grid) -> Problem:
        from sweep.model.linear import sine_tail

        logs, design = self.solver_input(features, n, seed, grid), self.design(features, n, seed)
        eigenvalues = np.exp(logs.log_eigenvalues[0])
        target = np.exp(logs.log_theta(0)[0]) * logs.signs[0]
        tested = None if logs.log_ratios is None else logs.log_eigenvalues + logs.log_ratios
        if (points := self._series_points(features, n, seed)) is not None:
            tail = next(sine_tail.remainder(slice(1), points, len(target), self.laws(grid)))
            more_columns, more_eigenvalues, more_target = sine_tail.fold(tail)
            design = np.hstack([design, more_columns])
            eigenvalues = np.append(eigenvalues, more_eigenvalues)
            target = np.append(target, more_target)
        return Problem(
            design=design,
            eigenvalues=eigenvalues,
            target=target,
            ridge=float(np.exp(self.log_ridges(n, grid).flat[0])),
            points=self.points(features, n, seed),
            estimator=self.estimator,
            test_eigenvalues=None if tested is None else np.exp(tested[0]),
            projection=self.projection(features, n, seed),
        )

    def theory(self, ds: "xr.Dataset") -> "dict[str, Theory]":
        from sweep.model.linear.predictions import Sweep
        from sweep.model.linear.scaling_claims import claims

        ((features, family),) = self.features.items()
        grid = values_of(ds, "n", "a", self.ridge_axis, self.target_axis)
        require_coordinates(ds, self.coordinates(features, grid))
        width = None if self.width is None else str(self.width)
        swept = Sweep.of(self.law, self.rule(features), self.ridge_scale, grid, width, self.test_a)
        return claims(swept, family.independent, Estimator.named(self.estimator).steps)
