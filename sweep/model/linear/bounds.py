"""The spectral model, with the master inequalities of each sample beside its exact risk."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from pydantic import field_validator

from sweep.cells import Cells, Grid
from sweep.model.base import Cost, Variable
from sweep.model.linear.spectral import Spectral
from sweep.theory.bounds import bounds


class Bounded(Spectral):
    @field_validator("p")
    @classmethod
    def _finite(cls, p: str | None) -> str | None:
        if p == "inf":
            raise ValueError("the master inequalities need a finite p")
        return p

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
        cost, splits = super().cost(features, n, sizes), min(n, 64) * math.prod(sizes.values())
        flops = 10 * n * n * self.columns(features, n)
        return Cost(cost.flops + splits * flops, cost.seconds + splits * 2e-4, 3 * cost.memory)

    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        family, design = self.family(features, n, seed, grid), self.design(features, n, seed)
        results = np.full((4, *family.log_ridges.shape, len(family.signs)), np.nan)
        for i, j, k in np.ndindex(results.shape[1:]):
            if family.log_coefficients(i)[k, min(n, design.shape[1] - 1)] < -300:
                continue  # squares of the modes that matter would underflow
            eigenvalues, target = (
                np.exp(family.log_eigenvalues[i]),
                np.exp(family.log_targets[k]) * family.signs[k],
            )
            found = bounds(design, eigenvalues, target, math.exp(family.log_ridges[i, j]))
            results[:, i, j, k] = (
                found.bias.min(),
                found.best_bias_k,
                found.variance.min(),
                found.best_variance_k,
            )
        bias, bias_k = results[:2]
        variance, variance_k = np.fmin.reduce(results[2:], axis=-1)
        return super().compute(features, n, seed, grid) | {
            "bias_bound": Cells.of(bias),
            "bias_k": Cells.of(bias_k, np.isfinite(bias)),
            "variance_bound": Cells.of(variance),
            "variance_k": Cells.of(variance_k, np.isfinite(variance)),
        }
