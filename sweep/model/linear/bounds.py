"""The spectral model, with the master inequalities of each sample beside its exact risk."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import field_validator, model_validator

from sweep.cells import Array, Cells, Grid
from sweep.model.base import Cost, Variable
from sweep.model.linear.spectral import Spectral
from sweep.theory.bounds import MOST_SPLITS, default_splits, log_bounds


class Bounded(Spectral):
    """The `bounds` model."""

    @field_validator("p")
    @classmethod
    def _finite(cls, p: str | None) -> str | None:
        if p == "inf":
            raise ValueError("the master inequalities need a finite p")
        return p

    @model_validator(mode="after")
    def _plain_ridge(self) -> Self:
        for key in ("estimator", "width", "test_a"):
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(
                    f"{key}: the master inequalities are about plain ridge regression; "
                    "leave it out, or use the default model"
                )
        return self

    def _has_series(self, features: str) -> bool:
        return False

    def variables(self) -> dict[str, Variable]:
        variables = super().variables()
        for name, variable in list(variables.items()):
            variables[f"{name}_bound"] = replace(
                variable, description=f"master inequality for the {name}"
            )
            variables[f"{name}_k"] = Variable(variable.dims, f"best k for the {name}", curve=False)
        return variables

    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        cost = super().cost(features, n, sizes)
        splits = min(n, MOST_SPLITS) * sizes["a"]
        flops = 10 * n * n * self.columns(features, n)
        return Cost(cost.flops + splits * flops, cost.seconds + splits * 4e-4, 3 * cost.memory)

    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        problems = self.solver_input(features, n, seed, grid)
        design = self.design(features, n, seed)
        splits = default_splits(*design.shape)
        # The last entry stands for no split, which is all there is at p = 1.
        variance = np.full((*problems.log_ridges.shape, len(splits) + 1), np.inf)
        bias = np.repeat(variance[:, :, None], len(problems.signs), axis=2)
        for i, spectrum in enumerate(problems.log_eigenvalues):
            targets = problems.log_theta(i), problems.signs
            for j, k in enumerate(splits):
                found = log_bounds(design, spectrum, *targets, problems.log_ridges[i], k)
                bias[i, ..., j], variance[i, :, j] = found["bias"], found["variance"]
        cells = super().compute(features, n, seed, grid)
        cells["bias_bound"], cells["bias_k"] = _least(bias, splits)
        cells["variance_bound"], cells["variance_k"] = _least(variance, splits)
        return cells


def _least(logs: Array, splits: Array) -> tuple[Cells, Cells]:
    """The least bound, among the splits that float64 resolves, and its split."""
    best = np.append(splits, np.nan)[np.nanargmin(logs, axis=-1)]
    least = np.nanmin(logs, axis=-1)
    return Cells.from_logs(least), Cells.of(best, least < np.inf)
