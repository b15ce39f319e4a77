"""A spectrum and a target given as arrays, in place of a decay law."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from sweep.cells import Array, Cells, Grid, log
from sweep.hashing import array_digest
from sweep.inputs import real_array, same_modes
from sweep.model.base import Coordinate
from sweep.model.coordinates import joined_runs, values_of
from sweep.model.linear.base import Linear, Problem
from sweep.model.ridge import CONVENTION
from sweep.solver.arrays import solve_arrays
from sweep.theory.equivalent import predict

if TYPE_CHECKING:
    import xarray as xr

    from sweep.model.claims import Theory


class FixedSpectrum(Linear):
    """One spectrum for every n. It is stored, with the targets, as coordinates over `mode`."""

    conventions = f"{CONVENTION} risk = bias + noise * variance."

    @abstractmethod
    def spectrum(self) -> Array:
        """The eigenvalues, (p,)."""

    @abstractmethod
    def targets(self, grid: Grid) -> Array:
        """θ: (p,), or (R, p) if the grid has an axis r."""

    def columns(self, features: str, n: int) -> int:
        return len(self.spectrum())

    def coordinates(self, features: str, axes: Grid) -> dict[str, Coordinate]:
        dims = ("r", "mode") if "r" in axes else ("mode",)
        return super().coordinates(features, axes) | {
            "eigenvalues": Coordinate(("mode",), self.spectrum(), "eigenvalue"),
            "target": Coordinate(dims, self.targets(axes), "coefficient of the target"),
        }

    def _signed_targets(self, seed: int, grid: Grid) -> Array:
        return np.atleast_2d(self.targets(grid)) * self.target_signs(seed, len(self.spectrum()))

    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        design, targets = self.sample(features, n, seed), self._signed_targets(seed, grid)
        bias, variance = solve_arrays(
            design, self.spectrum(), targets, self.log_ridges(n, grid), self.precision_budget
        )
        return {"bias": bias, "variance": variance}

    def problem(self, features: str, n: int, seed: int, grid: Grid) -> Problem:
        return Problem(
            self.design(features, n, seed),
            self.spectrum(),
            self._signed_targets(seed, grid)[0],
            float(np.exp(self.log_ridges(n, grid)[0])),
            self.points(features, n, seed),
        )

    def theory(self, ds: "xr.Dataset") -> "dict[str, Theory]":
        """The deterministic equivalent, from the dataset's own coordinates."""
        import xarray as xr

        from sweep.model.claims import Theory

        if not {"eigenvalues", "target"} <= ds.coords.keys():  # as after ds[["bias"]]
            return {}
        stored = ds.coords.to_dataset()[["eigenvalues", "target"]]
        lone = [dim for dim, size in stored.sizes.items() if size == 1 and dim not in ("r", "mode")]
        stored = stored.squeeze(lone)
        if stored.eigenvalues.ndim > 1 or not set(stored.target.dims) <= {"r", "mode"}:
            raise joined_runs("it has several spectra or targets")
        grid = values_of(ds, "n", self.ridge_axis)
        n, target = grid["n"][:, None], stored.target.transpose(..., "mode").values
        expected = predict(stored.eigenvalues.values, target, np.exp(self.log_ridges(n, grid)), n)
        dims = "n", self.ridge_axis, "r"
        return {
            name: Theory(predicted=xr.DataArray(log(values), dims=dims[: values.ndim]))
            for name, values in (("bias", expected.bias), ("variance", expected.variance))
        }


def _eigenvalues(value: Any) -> Array:
    return real_array("the array", value, ndim=1, signed=False).copy()


def _target(value: Any) -> Array:
    return real_array("the array", value, ndim=1).copy()


class Arrays(FixedSpectrum):
    eigenvalues: Annotated[Any, BeforeValidator(_eigenvalues)] = Field(
        description="The spectrum, in any order, zeros allowed."
    )
    target: Annotated[Any, BeforeValidator(_target)] = Field(
        description="θ, with one entry for each eigenvalue."
    )

    @model_validator(mode="after")
    def _same_length(self) -> Self:
        same_modes(eigenvalues=self.eigenvalues, target=self.target)
        return self

    def spectrum(self) -> Array:
        return self.eigenvalues

    def targets(self, grid: Grid) -> Array:
        return self.target

    def fingerprint(self) -> dict[str, Any]:
        arrays = {
            "eigenvalues": array_digest(self.eigenvalues),
            "target": array_digest(self.target),
        }
        return super().fingerprint() | arrays
