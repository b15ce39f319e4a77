"""The `spectrum` model: how a kernel's eigenvalues decay on the sphere or the hypercube."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from sweep.cells import Cells, Grid
from sweep.model.axes import Seeds, choice, count
from sweep.model.base import Cost, Variable
from sweep.model.kernel.base import KernelModel
from sweep.model.kernel.functions import Kernel, Laplace, look_up
from sweep.model.kernel.spectrum import DOMAINS, MAX_DEGREE, log_eigenvalues, multiplicity

if TYPE_CHECKING:
    import xarray as xr

    from sweep.model.claims import Theory


class KernelSpectrum(KernelModel):
    """The n-th eigenvalue, counting modes by degree, so that the fitted exponent is −1 − a."""

    conventions = (
        "eigenvalue is that of the n-th mode, in order of degree, under the uniform probability "
        "measure."
    )

    seeds: Seeds = Field(default=(0,), description="Nothing is drawn, so one is enough.")
    domain: Annotated[str, choice(DOMAINS)] = Field(
        default="sphere", description="`sphere` or `hypercube`."
    )
    dimension: Annotated[int, count(2, 10**4)] = Field(description="Of the space around it.")

    @model_validator(mode="after")
    def _has_enough_modes(self) -> Self:
        self._degree(max(self.n))
        return self

    def variables(self) -> dict[str, Variable]:
        return {"eigenvalue": Variable((), "n-th eigenvalue")}

    def trial_draws(self, features: str) -> dict[str, str]:
        return {}

    def _degree(self, n: int) -> int:
        modes = 0
        for degree in range(MAX_DEGREE + 1):
            if (modes := modes + multiplicity(self.domain, self.dimension, degree)) >= n:
                return degree
        raise ValueError(f"n: there are only {modes:,} modes up to degree {MAX_DEGREE}, not {n:,}")

    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        return Cost(0, 1e-4 * (10 + self._degree(max(self.n))) ** 2 / len(self.n), 1e7)

    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        kernel, top = self.features[features], self._degree(max(self.n))
        logs = log_eigenvalues(kernel, self.domain, self.dimension, top, self.bandwidth)
        return {"eigenvalue": Cells.from_logs(np.array(logs[self._degree(n)]))}

    @classmethod
    def restore(cls, features: str, settings: Mapping[str, Any]) -> Self:
        kernel = Kernel()
        with suppress(ValueError):  # a user's kernel, of which nothing is known
            _, kernel = look_up(features)
        return cls.model_construct(**{**settings, "features": {features: kernel}})

    def theory(self, ds: "xr.Dataset") -> "dict[str, Theory]":
        """On the sphere a Matérn kernel's space is Sobolev (Appendix B), so a = 2ν/(d − 1)."""
        import xarray as xr

        from sweep.model.claims import Theory

        (kernel,) = self.features.values()
        nu = 0.5 if isinstance(kernel, Laplace) else getattr(kernel, "nu", np.nan)
        claim = -1 - 2 * nu / (self.dimension - 1) if self.domain == "sphere" else np.nan
        return {"eigenvalue": Theory(claim=xr.DataArray(claim), tight=xr.DataArray(True))}
