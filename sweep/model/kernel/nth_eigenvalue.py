"""The `spectrum` model: how a kernel's eigenvalues decay on the sphere or the hypercube."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from sweep.cells import Cells, Grid
from sweep.model.axes import Positive, Seeds, choice, count, names
from sweep.model.base import Cost, Model, Variable
from sweep.model.kernel import functions as kernels
from sweep.model.kernel.spectrum import DOMAINS, MAX_DEGREE, log_eigenvalues, multiplicity

if TYPE_CHECKING:
    import xarray as xr

    from sweep.model.claims import Theory


class KernelSpectrum(Model):
    """The n-th eigenvalue, counting modes by degree, so that the fitted exponent is −1 − a."""

    conventions = "eigenvalue is that of the n-th mode, in order of degree, under the uniform probability measure."

    features: Annotated[tuple[str, ...], names(kernels.kernel_name)]
    seeds: Seeds = (0,)
    domain: Annotated[str, choice(DOMAINS)] = "sphere"
    dimension: Annotated[int, count(2, 10**4)]
    bandwidth: Positive = 1.0

    def variables(self) -> dict[str, Variable]:
        return {"eigenvalue": Variable((), "n-th eigenvalue")}

    def fingerprint(self) -> dict[str, Any]:
        self._degree(max(self.n))
        return self.model_dump(include={"domain", "dimension", "bandwidth"})

    def _degree(self, n: int) -> int:
        modes = 0
        for degree in range(MAX_DEGREE + 1):
            if (modes := modes + multiplicity(self.domain, self.dimension, degree)) >= n:
                return degree
        raise ValueError(f"n: there are only {modes:,} modes up to degree {MAX_DEGREE}, not {n:,}")

    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        return Cost(0, 1e-4 * (10 + self._degree(max(self.n))) ** 2 / len(self.n), 1e7)

    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        top = self._degree(max(self.n))
        logs = log_eigenvalues(
            kernels.kernel(features), self.domain, self.dimension, top, self.bandwidth
        )
        return {"eigenvalue": Cells.from_logs(np.array(logs[self._degree(n)]))}

    @classmethod
    def theory(cls, ds: "xr.Dataset") -> "dict[str, Theory]":
        """A Matérn kernel's space on the sphere is Sobolev (Appendix B), which makes a = 2ν/(d − 1)."""
        import xarray as xr

        from sweep.model.claims import Theory
        from sweep.model.from_dataset import settings, values_of

        if settings(ds)["domain"] != "sphere":
            return {}
        nu = [
            0.5 if name == "laplace" else getattr(kernels.kernel(name), "nu", np.nan)
            for name in values_of(ds, "features")[0]
        ]
        claim = xr.DataArray(
            -1 - 2 * np.array(nu) / (settings(ds)["dimension"] - 1), dims="features"
        )
        return {"eigenvalue": Theory(claim=claim, tight=xr.DataArray(True))}
