"""A spectrum and a target given as arrays, in place of a decay law."""

import logging
from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from sweep.cells import Array, Cells, Grid, log
from sweep.hashing import array_digest
from sweep.inputs import real_array, same_modes, shifted_spectrum
from sweep.model.base import Coordinate
from sweep.model.coordinates import joined_runs, values_of
from sweep.model.linear.base import Linear
from sweep.model.problem import Problem
from sweep.model.ridge import CONVENTION
from sweep.solver.arrays import ArrayProblems, solve_arrays
from sweep.solver.filters.estimator import Estimator
from sweep.theory.predict import predict

if TYPE_CHECKING:
    import xarray as xr

    from sweep.model.claims import Theory

logger = logging.getLogger(__name__)


class FixedSpectrum(Linear):
    """One spectrum for every n. It is stored, with the targets, as coordinates over `mode`."""

    conventions = f"{CONVENTION} risk = bias + noise * variance."

    @abstractmethod
    def spectrum(self) -> Array:
        """The eigenvalues, (p,)."""

    @abstractmethod
    def targets(self, grid: Grid) -> Array:
        """θ: (p,), or (R, p) if the grid has an axis r."""

    def test_spectrum(self) -> Array | None:
        """The eigenvalues at test time, (p,), if they differ."""
        return None

    def columns(self, features: str, n: int) -> int:
        return len(self.spectrum())

    def coordinates(self, features: str, axes: Grid) -> dict[str, Coordinate]:
        dims = ("r", "mode") if "r" in axes else ("mode",)
        arrays = {
            "eigenvalues": Coordinate(("mode",), self.spectrum(), "eigenvalue"),
            "target": Coordinate(dims, self.targets(axes), "coefficient of the target"),
        }
        if (tested := self.test_spectrum()) is not None:
            arrays["test_eigenvalues"] = Coordinate(("mode",), tested, "eigenvalue at test time")
        return super().coordinates(features, axes) | arrays

    def _signed_targets(self, seed: int, grid: Grid) -> Array:
        return np.atleast_2d(self.targets(grid)) * self.target_signs(seed, len(self.spectrum()))

    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        with self.drawn(features, n, seed) as (design, projection):
            problems = ArrayProblems(
                eigenvalues=self.spectrum(),
                targets=self._signed_targets(seed, grid),
                log_ridges=self.solver_ridges(n, grid),
                test_eigenvalues=self.test_spectrum(),
                estimator=Estimator.named(self.estimator),
                projection=projection,
            )
            bias, variance = solve_arrays(design, problems, self.precision_budget)
        return {"bias": bias, "variance": variance}

    def problem(self, features: str, n: int, seed: int, grid: Grid) -> Problem:
        return Problem(
            design=self.design(features, n, seed),
            eigenvalues=self.spectrum(),
            target=self._signed_targets(seed, grid)[0],
            ridge=float(np.exp(self.log_ridges(n, grid)[0])),
            points=self.points(features, n, seed),
            estimator=self.estimator,
            test_eigenvalues=self.test_spectrum(),
            projection=self.projection(features, n, seed),
        )

    def theory(self, ds: "xr.Dataset") -> "dict[str, Theory]":
        """The deterministic equivalent of a ridge, from the dataset's own coordinates."""
        import xarray as xr

        from sweep.model.claims import Theory

        spectra = ["eigenvalues"]
        if self.test_spectrum() is not None:
            spectra.append("test_eigenvalues")
        if not {*spectra, "target"} <= ds.coords.keys():  # as after ds[["bias"]]
            return {}
        stored = ds.coords.to_dataset()[[*spectra, "target"]]
        if stored.sizes.get("mode", 0) < ds.coords.get("p", xr.DataArray(1)).max():
            logger.warning("The theory is left out, since a selection has dropped modes")
            return {}
        lone = [dim for dim, size in stored.sizes.items() if size == 1 and dim not in ("r", "mode")]
        stored = stored.squeeze(lone)
        if any(stored[name].ndim > 1 for name in spectra) or {*stored.target.dims} - {"r", "mode"}:
            raise joined_runs("it has several spectra or targets")
        grid = values_of(ds, "n", self.ridge_axis)
        n, target = grid["n"][:, None], stored.target.transpose(..., "mode").values
        log_ridges, dims = self.log_ridges(n, grid), ("n", self.ridge_axis, "r")
        expected = predict(
            eigenvalues=stored.eigenvalues.values,
            target=target,
            ridge=np.exp(log_ridges),
            n=n,
            width=np.vectorize(self.width_at)(n) if self.width else None,
            test_eigenvalues=stored.get("test_eigenvalues"),
        )
        is_ridge = xr.DataArray(self.is_ridge(log_ridges), dims=dims[:2])
        (family,) = self.features.values()
        return {
            name: Theory(
                predicted=xr.DataArray(log(values), dims=dims[: values.ndim]).where(is_ridge),
                valid=xr.DataArray(family.independent),
            )
            for name, values in (("bias", expected.bias), ("variance", expected.variance))
        }


def _eigenvalues(value: Any) -> Array:
    return real_array("the array", value, ndim=1, signed=False).copy()


def _test_eigenvalues(value: Any) -> Array | None:
    return None if value is None else _eigenvalues(value)


def _target(value: Any) -> Array:
    return real_array("the array", value, ndim=1).copy()


class Arrays(FixedSpectrum):
    """The `arrays` model."""

    eigenvalues: Annotated[Any, BeforeValidator(_eigenvalues)] = Field(
        description="The spectrum, in any order, zeros allowed."
    )
    target: Annotated[Any, BeforeValidator(_target)] = Field(
        description="θ, with one entry for each eigenvalue."
    )
    test_eigenvalues: Annotated[Any, BeforeValidator(_test_eigenvalues)] = Field(
        default=None, description="The spectrum at test time, with one entry for each eigenvalue."
    )

    @model_validator(mode="after")
    def _same_length(self) -> Self:
        same_modes(eigenvalues=self.eigenvalues, target=self.target)
        shifted_spectrum(self.test_eigenvalues, self.eigenvalues, self.width is not None)
        return self

    def spectrum(self) -> Array:
        return self.eigenvalues

    def test_spectrum(self) -> Array | None:
        return self.test_eigenvalues

    def targets(self, grid: Grid) -> Array:
        return self.target

    def fingerprint(self) -> dict[str, Any]:
        arrays = {key: value for key, value in self if isinstance(value, np.ndarray)}
        return super().fingerprint() | {key: array_digest(array) for key, array in arrays.items()}
