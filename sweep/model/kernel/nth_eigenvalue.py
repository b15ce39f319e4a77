"""The `spectrum` model: how a kernel's eigenvalues decay on the sphere or the hypercube."""

import math
from collections.abc import Mapping
from itertools import accumulate
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from sweep.cells import Cells, Grid
from sweep.model.axes import Seeds, choice, count
from sweep.model.base import Cost, Variable
from sweep.model.kernel.base import KernelModel
from sweep.model.kernel.functions import Kernel, Laplace, UserFunction, look_up
from sweep.model.kernel.spectrum import MAX_DEGREE, SPACES, log_eigenvalues
from sweep.solver.kernel.harmonics import Space

if TYPE_CHECKING:
    import xarray as xr

    from sweep.model.claims import Theory


class KernelSpectrum(KernelModel):
    """The n-th largest eigenvalue, with multiplicity, so that the fitted exponent is −1 − a."""

    conventions = "eigenvalue is the n-th largest, under the uniform probability measure."

    seeds: Seeds = Field(default=(0,), description="Nothing is drawn, so one is enough.")
    domain: Annotated[str, choice(SPACES)] = Field(
        default="sphere", description="`sphere` or `hypercube`."
    )
    dimension: Annotated[int, count(2, 10**4)] = Field(
        description="How many coordinates a point has."
    )

    @model_validator(mode="after")
    def _has_enough_modes(self) -> Self:
        self._degree(max(self.n))
        return self

    @model_validator(mode="after")
    def _has_ball_arithmetic(self) -> Self:
        for name, kernel in self.features.items():
            if isinstance(kernel, UserFunction):
                raise ValueError(
                    f"features: {name} is a function, whose small eigenvalues are lost in "
                    "float64; `sweep.spectrum` gives the others"
                )
        return self

    def variables(self) -> dict[str, Variable]:
        return {"eigenvalue": Variable((), "n-th largest eigenvalue")}

    def feature_settings(self, features: str) -> dict[str, Any]:
        return super().feature_settings(features) | {"order of the modes": "by size"}

    def trial_draws(self, features: str) -> dict[str, str]:
        return {}

    @property
    def _space(self) -> Space:
        return SPACES[self.domain](self.dimension)

    def _degree(self, n: int) -> int:
        """The least degree up to which there are n modes."""
        space, modes = self._space, 0
        for degree in range(MAX_DEGREE + 1):
            modes += space.multiplicity(degree)
            if modes >= n:
                return degree
        raise ValueError(f"n: there are only {modes:,} modes up to degree {MAX_DEGREE}, not {n:,}")

    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        all_sizes = 1e-4 * (10 + self._degree(max(self.n))) ** 2  # they share one cached spectrum
        return Cost(flops=0, seconds=all_sizes / len(self.n), memory=1e7)

    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        """Eigenvalues fall along the even degrees and along the odd ones, but not along both.

        So no later degree is above the larger of the last two, and the search can stop there.
        """
        last = self._space.last_degree(MAX_DEGREE)
        top = min(self._degree(max(self.n)) + 1, last)
        while True:
            value, later = self._nth_largest(self.features[features], n, top)
            if value >= later or top == last:
                return {"eigenvalue": Cells.from_logs(np.array(value), value >= later)}
            top = min(math.ceil(1.5 * top), last)

    def _nth_largest(self, kernel: Kernel, n: int, top: int) -> tuple[float, float]:
        """The log of the n-th largest up to the degree `top`, and a bound on those beyond."""
        logs = log_eigenvalues(kernel, self.domain, self.dimension, top, self.bandwidth)
        degrees = sorted(range(top + 1), key=lambda degree: -logs[degree])
        modes = accumulate(map(self._space.multiplicity, degrees))
        value = next(logs[degree] for degree, total in zip(degrees, modes) if total >= n)
        complete = self._space.multiplicity(top + 1) == 0
        return value, -math.inf if complete else max(logs[-2:])

    @classmethod
    def restore(cls, features: str, settings: Mapping[str, Any]) -> Self:
        """Nothing is known of a user's kernel, even if it has the name of a built-in one."""
        kernel = Kernel() if features in settings["users_own"] else look_up(features)[1]
        return cls.model_construct(**{**settings, "features": {features: kernel}})

    def theory(self, ds: "xr.Dataset") -> "dict[str, Theory]":
        """On the sphere a Matérn kernel's space is Sobolev (Appendix B), so a = 2ν/(d − 1)."""
        import xarray as xr

        from sweep.model.claims import Theory

        (kernel,) = self.features.values()
        nu = 0.5 if isinstance(kernel, Laplace) else getattr(kernel, "nu", np.nan)
        claim = -1 - 2 * nu / (self.dimension - 1) if self.domain == "sphere" else np.nan
        # The exponent is a theorem about n → ∞, which no slope at finite n can contradict.
        theory = Theory(
            claim=xr.DataArray(claim),
            tight=xr.DataArray(True),
            limit=xr.DataArray(claim),
            valid=xr.DataArray(True),
            sampled=xr.DataArray(False),
        )
        return {"eigenvalue": theory}
