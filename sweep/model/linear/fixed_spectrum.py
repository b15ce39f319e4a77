"""A spectrum and a target given as arrays, in place of a decay law."""

import hashlib
from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from sweep.cells import Array, Cells, Grid, log
from sweep.inputs import real_array, same_modes
from sweep.model.base import Coordinates, log_ridges, ridge_law
from sweep.model.linear.base import Linear, Problem
from sweep.solver.arrays import solve_arrays
from sweep.theory.decay import POLYNOMIAL
from sweep.theory.equivalent import predict

if TYPE_CHECKING:
    import xarray as xr

    from sweep.model.claims import Theory


class FixedSpectrum(Linear):
    """One spectrum for every n. It is stored, with the targets, as coordinates over `mode`."""

    conventions = "(K + n ridge I) alpha = y, with ridge = ridge_scale * ((n - 1/2) pi)^(-b). risk = bias + noise * variance."

    @abstractmethod
    def spectrum(self) -> Array:
        """The eigenvalues, (p,)."""

    @abstractmethod
    def targets(self, grid: Grid) -> Array:
        """θ: (p,), or (R, p) if the grid has an axis r."""

    def columns(self, features: str, n: int) -> int:
        return len(self.spectrum())

    def coordinates(self, axes: Grid, settings: Mapping[str, Any]) -> Coordinates:
        p = np.full((len(axes["features"]), len(axes["n"])), float(len(self.spectrum())))
        return super().coordinates(axes, settings) | {
            "p": (("features", "n"), p),
            "eigenvalues": (("mode",), self.spectrum()),
            "target": (("r", "mode") if "r" in axes else ("mode",), self.targets(axes)),
        }

    def _signed(self, seed: int, grid: Grid) -> Array:
        return np.atleast_2d(self.targets(grid)) * self.target_signs(seed, len(self.spectrum()))

    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        design, ridges = self.sample(features, n, seed), self.log_ridges(n, grid)
        bias, variance = solve_arrays(
            design, self.spectrum(), self._signed(seed, grid), ridges, self.precision_budget
        )
        return {"bias": bias, "variance": variance}

    def problem(self, features: str, n: int, seed: int, grid: Grid) -> Problem:
        design, points = self.design(features, n, seed), self.points(features, n, seed)
        return Problem(
            design,
            self.spectrum(),
            self._signed(seed, grid)[0],
            float(self.ridges(n, grid)[0]),
            points,
        )

    @classmethod
    def theory(cls, ds: "xr.Dataset") -> "dict[str, Theory]":
        import xarray as xr

        from sweep.model.claims import Theory
        from sweep.model.from_dataset import settings, values_of

        axis, scale = settings(ds)["ridge axis"], settings(ds)["ridge_scale"]
        n, ridges = values_of(ds, "n", axis)
        ridge = np.exp(
            log_ridges(POLYNOMIAL, n[:, None], *ridge_law(POLYNOMIAL, {axis: ridges}, scale))
        )
        expected = predict(
            ds.eigenvalues.values, ds.target.transpose(..., "mode").values, ridge, n[:, None]
        )
        return {
            name: Theory(predicted=xr.DataArray(log(values), dims=("n", axis, "r")[: values.ndim]))
            for name, values in (("bias", expected.bias), ("variance", expected.variance))
        }


class Arrays(FixedSpectrum):
    eigenvalues: Annotated[
        Any, BeforeValidator(lambda x: real_array("the array", x, ndim=1, signed=False).copy())
    ]
    target: Annotated[Any, BeforeValidator(lambda x: real_array("the array", x, ndim=1).copy())]

    @model_validator(mode="after")
    def _same_length(self) -> Self:
        same_modes(eigenvalues=self.eigenvalues, target=self.target)
        return self

    def spectrum(self) -> Array:
        return self.eigenvalues

    def targets(self, grid: Grid) -> Array:
        return self.target

    def fingerprint(self) -> dict[str, Any]:
        return super().fingerprint() | {
            "eigenvalues": digest(self.eigenvalues),
            "target": digest(self.target),
        }


def digest(array: Array) -> str:
    return f"shape {array.shape}, hash {hashlib.sha256(np.ascontiguousarray(array + 0.0).data).hexdigest()[:16]}"
