"""A kernel on a domain. The risk is an integral, taken by randomised quasi-Monte Carlo."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from sweep.cells import Array, Cells, Grid
from sweep.model.axes import Positive, choice, choose, count, names
from sweep.model.base import Cost, Ridged, Variable, stream
from sweep.model.kernel import functions as kernels
from sweep.model.kernel.domains import DOMAINS, TARGETS
from sweep.model.kernel.matrices import lift, regression
from sweep.solver.mean_squares import mean_squares

_REPLICATES = 8


class KernelOnDomain(Ridged):
    conventions = (
        "(K + n ridge I) alpha = y, with ridge = ridge_scale * ((n - 1/2) pi)^(-b). risk = bias + noise * variance. "
        "ok vouches for the arithmetic; bias_error and variance_error are standard errors of the integration."
    )

    features: Annotated[tuple[str, ...], names(kernels.kernel_name)]
    domain: Annotated[str, choice(DOMAINS)]
    dimension: Annotated[int, count(1, 10**4)] | None = None
    bandwidth: Positive = 1.0
    target: Annotated[tuple[str, ...], names(lambda word: choose(word, TARGETS))] = ("cosine",)
    test_points: Annotated[int, count(64, 2**20)] = 2048

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        fixed = DOMAINS[self.domain].dimension
        if fixed is None and self.dimension is None:
            raise ValueError(f"dimension: the {self.domain} needs one, that of the space around it")
        if fixed and self.dimension not in (None, fixed):
            raise ValueError(
                f"dimension: the {self.domain} has dimension {fixed}, not {self.dimension}; use the ball"
            )
        if self.test_points.bit_count() != 1:
            raise ValueError(f"test_points: must be a power of two, not {self.test_points}")
        return self

    @property
    def d(self) -> int:
        return self.dimension or DOMAINS[self.domain].dimension or 0

    def own_axes(self) -> Grid:
        return super().own_axes() | {"target": np.array(self.target)}

    def variables(self) -> dict[str, Variable]:
        both, ridge = (self.ridge_axis, "target"), (self.ridge_axis,)
        return {
            "bias": Variable(both, "bias"),
            "variance": Variable(ridge, "variance per unit noise"),
            "bias_error": Variable(
                both, "standard error of the bias from integration", curve=False
            ),
            "variance_error": Variable(
                ridge, "standard error of the variance from integration", curve=False
            ),
        }

    def fingerprint(self) -> dict[str, Any]:
        return (
            super().fingerprint()
            | self.model_dump(include={"domain", "bandwidth", "test_points"})
            | {"dimension": self.d}
        )

    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        ridges, m = sizes[self.ridge_axis], self.test_points
        flops = (
            (2.4 * m + 0.5 * n) * n * n * ridges
            if ridges < 3
            else (2 * m + 5 * n) * n * n + 400 * m * n * ridges
        )
        return Cost(flops, 3e-3 + 2e-8 * n * (n + m), 8 * (5 * n * (n + m) + 4 * self.d * (n + m)))

    def points(self, n: int, seed: int) -> tuple[Array, Array]:
        """The sample, which every kernel shares, and independently scrambled Sobol sets to integrate over."""
        from scipy.stats.qmc import Sobol

        place, rng = DOMAINS[self.domain].place, stream(seed, "nodes", n)
        nodes = [
            Sobol(self.d + 1, seed=rng).random(self.test_points // _REPLICATES)
            for _ in range(_REPLICATES)
        ]
        return place(stream(seed, "points", n).random((n, self.d + 1))), place(np.vstack(nodes))

    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        (train, test), unit = self.points(n, seed), DOMAINS[self.domain].unit

        def values(exact: bool) -> tuple[Array, Array]:
            points = lift(np.vstack([train, test]), unit, exact)
            both = np.array([TARGETS[name](points) for name in grid["target"]])
            return both[:, :n], both[:, n:]

        matrices = partial(
            regression, kernels.kernel(features), train, test, values, self.bandwidth, unit
        )
        log_shifts = np.log(n) + self.log_ridges(n, grid)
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
