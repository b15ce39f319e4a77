"""A kernel on a domain. The risk is an integral, taken by randomised quasi-Monte Carlo."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from sweep.cells import Array, Cells, Grid
from sweep.model.axes import choice, choose, count, listed
from sweep.model.base import Coordinate, Cost, Variable, digest_draw, stream
from sweep.model.kernel.base import KernelModel
from sweep.model.kernel.domains import DOMAINS, TARGETS, Domain
from sweep.model.kernel.matrices import lift, regression
from sweep.model.ridge import CONVENTION, RidgeKeys
from sweep.solver.mean_squares import mean_squares

_REPLICATES = 8


def _targets(value: Any) -> dict[str, Callable[[Array], Array]]:
    return {name: TARGETS[name] for name in (choose(word, TARGETS) for word in listed(value))}


class KernelOnDomain(RidgeKeys, KernelModel):
    conventions = (
        f"{CONVENTION} risk = bias + noise * variance. ok vouches for the arithmetic; "
        "bias_error and variance_error are standard errors of the integration."
    )

    domain: Annotated[str, choice(DOMAINS)] = Field(
        description="`interval` [0, 1], `disk`, `ball`, `sphere`, or `hypercube` {−1, 1}^d/√d; "
        "each with its uniform measure."
    )
    dimension: Annotated[int, count(1, 10**4)] | None = Field(
        default=None, description="Of the space around a ball, sphere or hypercube."
    )
    target: Annotated[dict[str, Callable[[Array], Array]], BeforeValidator(_targets)] = Field(
        default={"cosine": TARGETS["cosine"]},
        description="An axis. With t the sum of the coordinates: `linear`, x₁; `cosine`, cos πt; "
        "`kink`, the size of t − ¼; `step`, the sign of t − 0.3.",
    )
    test_points: Annotated[int, count(64, 2**20)] = Field(
        default=2048, description="For the integral; a power of two."
    )

    _domain: Domain = PrivateAttr()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._domain = DOMAINS[self.domain]
        fixed = self._domain.dimension
        if fixed is None and self.dimension is None:
            raise ValueError(f"dimension: the {self.domain} needs one, that of the space around it")
        if fixed and self.dimension not in (None, fixed):
            raise ValueError(
                f"dimension: the {self.domain} has dimension {fixed}, not {self.dimension}; "
                "use the ball"
            )
        if self.test_points.bit_count() != 1:
            raise ValueError(f"test_points: must be a power of two, not {self.test_points}")
        return self

    @property
    def d(self) -> int:
        return self.dimension or self._domain.dimension or 0

    def own_axes(self) -> Grid:
        return self.ridge_grid() | {"target": np.array(list(self.target))}

    def variables(self) -> dict[str, Variable]:
        both, ridge = (self.ridge_axis, "target"), (self.ridge_axis,)
        error = "standard error of the {} from integration"
        return {
            "bias": Variable(both, "bias"),
            "variance": Variable(ridge, "variance per unit noise"),
            "bias_error": Variable(both, error.format("bias"), curve=False),
            "variance_error": Variable(ridge, error.format("variance"), curve=False),
        }

    def coordinates(self, features: str, axes: Grid) -> dict[str, Coordinate]:
        return self.ridge_coordinates(axes)

    def fingerprint(self) -> dict[str, Any]:
        return {"ridge axis": self.ridge_axis, "dimension": self.d}

    def trial_draws(self, features: str) -> dict[str, str]:
        nodes = _sobol_sets(stream(0, "trial"), dimension=2, count=64)
        return super().trial_draws(features) | {"Sobol": digest_draw(nodes)}

    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        ridges, m = sizes[self.ridge_axis], self.test_points
        if ridges < 3:  # a Cholesky factorisation for each
            flops = (2.4 * m + 0.5 * n) * n * n * ridges
        else:  # one tridiagonalisation for all
            flops = (2 * m + 5 * n) * n * n + 400 * m * n * ridges
        entries = n * (n + m)
        return Cost(flops, 3e-3 + 2e-8 * entries, 40 * entries + 32 * self.d * (n + m))

    def points(self, n: int, seed: int) -> tuple[Array, Array]:
        """The sample, which every kernel shares, and the points to integrate over."""
        sample = stream(seed, "points", n).random((n, self.d + 1))
        nodes = _sobol_sets(stream(seed, "nodes", n), self.d + 1, self.test_points)
        return self._domain.place(sample), self._domain.place(nodes)

    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        (train, test), unit = self.points(n, seed), self._domain.unit

        def values(exact: bool) -> tuple[Array, Array]:
            points = lift(np.vstack([train, test]), unit, exact)
            both = np.array([self.target[name](points) for name in grid["target"]])
            return both[:, :n], both[:, n:]

        kernel, log_shifts = self.features[features], np.log(n) + self.log_ridges(n, grid)
        matrices = partial(regression, kernel, train, test, values, self.bandwidth, unit)
        found = mean_squares(
            matrices, log_shifts, _REPLICATES, self.precision_budget, variance=True
        )
        errors = found.standard_errors()
        return {
            "bias": found.means[:, :-1],
            "variance": found.means[:, -1],
            "bias_error": errors[:, :-1],
            "variance_error": errors[:, -1],
        }


def _sobol_sets(rng: np.random.Generator, dimension: int, count: int) -> Array:
    """Points of the unit cube, in sets that are scrambled independently."""
    from scipy.stats.qmc import Sobol

    sets = [Sobol(dimension, seed=rng).random(count // _REPLICATES) for _ in range(_REPLICATES)]
    return np.vstack(sets)
