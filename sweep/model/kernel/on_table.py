"""A user's table: the learning curve on held-out rows, and its forecast from a pilot."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, PrivateAttr, model_validator
from scipy import linalg
from scipy.spatial.distance import pdist

from sweep.cells import EPS, Array, Cells, Grid
from sweep.model.axes import Positive, count, listed, names, rounded
from sweep.model.base import Cost, Ridged, Variable, stream
from sweep.model.kernel import functions as kernels
from sweep.model.kernel.matrices import evaluate, lift, regression
from sweep.model.linear.fixed_spectrum import digest
from sweep.solver.mean_squares import mean_squares
from sweep.theory.forecast import Forecast, forecast


class Data(Ridged):
    conventions = (
        "(K + n ridge I) alpha = y, with ridge = ridge_scale * ((n - 1/2) pi)^(-b). Labels are centred by the table's "
        "mean and keep their unit. forecast, eigenvalue and the estimates use only the pilot rows. "
        "For forecast and the estimates, ok means only that there is one."
    )

    features: Annotated[tuple[str, ...], names(kernels.kernel_name)]
    data: Any = Field(json_schema_extra={"path": True})
    target: Annotated[str, BeforeValidator(str)]
    ignore: Annotated[
        tuple[str, ...], BeforeValidator(lambda x: tuple(map(str, listed(x))) if len(x) else ())
    ] = ()
    standardize: bool = True
    bandwidth: Positive | None = None
    test_rows: Annotated[int, count(1, 10**7)] | None = None
    pilot: Annotated[int, count(8, 8000)] | None = None

    _inputs: Array = PrivateAttr()
    _labels: Array = PrivateAttr()
    _resolved: dict[str, Any] = PrivateAttr()
    _pilots: dict[tuple[str, int], tuple[Array, Forecast]] = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _load(self) -> Self:
        from sweep.model.kernel.read_table import read_table

        inputs, labels = read_table(self.data, self.target, self.ignore)
        test_rows = self.test_rows or min(2000, max(1, len(labels) // 5))
        pilot, spare = (
            self.pilot or max(8, min(500, len(labels) - test_rows)),
            len(labels) - test_rows,
        )
        for key, rows in ("n", max(self.n)), ("pilot", pilot):
            if rows > spare:
                raise ValueError(
                    f"{key}: needs {rows:,} rows, but the table has {len(labels):,}, with {test_rows:,} held out"
                )
        table, varies = digest(np.column_stack([inputs, labels])), np.ptp(inputs, axis=0) > 0
        if not varies.any() or np.ptp(labels) == 0:
            raise ValueError(
                f"data: {'the target' if varies.any() else 'every input'} is the same in all rows"
            )
        inputs = inputs[:, varies] - inputs[:, varies].mean(axis=0)
        self._inputs = np.ascontiguousarray(
            inputs / inputs.std(axis=0) if self.standardize else inputs
        )
        self._labels = labels - labels.mean()
        distances = pdist(self._inputs[stream(0, "bandwidth").permutation(len(labels))[:500]])
        bandwidth = self.bandwidth or rounded(float(f"{np.median(distances[distances > 0]):.6g}"))
        self._resolved = {
            "data": table,
            "bandwidth": bandwidth,
            "test_rows": test_rows,
            "pilot": pilot,
        }
        return self

    def own_axes(self) -> Grid:
        return super().own_axes() | {"k": np.arange(1, self._resolved["pilot"] + 1)}

    def variables(self) -> dict[str, Variable]:
        return {
            "test_error": Variable((self.ridge_axis,), "mean squared error on held-out rows"),
            "forecast": Variable((self.ridge_axis,), "test error forecast from the pilot"),
            "eigenvalue": Variable(("k",), "empirical eigenvalue", curve=False, per_n=False),
        } | {
            f"{name}_estimate": Variable((), f"estimate of {name}", curve=False, per_n=False)
            for name in "ars"
        }

    def fingerprint(self) -> dict[str, Any]:
        return (
            super().fingerprint()
            | {"target": self.target, "standardize": self.standardize}
            | self._resolved
        )

    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        m, pilot, d = self._resolved["test_rows"], self._resolved["pilot"], self._inputs.shape[1]
        flops = (
            min(0.5 * sizes[self.ridge_axis], 5) * n**3
            + 2 * d * n * (n + m)
            + 15 * pilot**3 / len(self.n)
        )
        return Cost(
            flops,
            3e-3 + 2e-8 * n * (n + m),
            40 * max(n * (n + m), pilot**2) + 4 * self._inputs.nbytes,
        )

    def _points(self, features: str, rows: Array) -> Array:
        """The NTK lives on the sphere: rows get the bandwidth as one more coordinate, and are then normalised."""
        points = self._inputs[rows]
        if kernels.kernel(features).radial:
            return points
        points = np.column_stack([points, np.full(len(rows), self._resolved["bandwidth"])])
        return points / np.linalg.norm(points, axis=1, keepdims=True)

    def _pilot(self, features: str, seed: int, order: Array) -> tuple[Array, Forecast]:
        """The pilot's eigenvalues, decreasing, and its forecast. Kept, since every n of a seed needs them."""
        if (features, seed) not in self._pilots:
            rows, function = order[: self._resolved["pilot"]], kernels.kernel(features)
            points = self._points(features, rows)
            gram = evaluate(
                function, points, points, self._resolved["bandwidth"], not function.radial, False
            )
            values, vectors = linalg.eigh(gram, driver="evd")
            self._pilots = {key: value for key, value in self._pilots.items() if key[1] == seed}
            self._pilots[features, seed] = (
                values[::-1] / len(rows),
                forecast(values, vectors, self._labels[rows]),
            )
        return self._pilots[features, seed]

    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        order, function = (
            stream(seed, "rows").permutation(len(self._labels)),
            kernels.kernel(features),
        )
        train, test = order[:n], order[-self._resolved["test_rows"] :]

        def values(exact: bool) -> tuple[Array, Array]:
            labels = lift(self._labels[np.append(train, test)][None], False, exact)
            return labels[:, :n], labels[:, n:]

        points = self._points(features, train), self._points(features, test)
        matrices = partial(
            regression,
            function,
            *points,
            values,
            self._resolved["bandwidth"],
            not function.radial,
        )
        log_shifts = np.log(n) + self.log_ridges(n, grid)
        found = mean_squares(matrices, log_shifts, 1, self.precision_budget, variance=False)
        spectrum, outlook = self._pilot(features, seed, order)
        eigenvalues = spectrum[grid["k"] - 1]
        return {
            "test_error": found.means[:, 0],
            "forecast": Cells.from_logs(outlook.log_test_error(n, self.ridges(n, grid))),
            "eigenvalue": Cells.of(eigenvalues, eigenvalues > 1e7 * EPS * spectrum[0]),
        } | {f"{name}_estimate": Cells.of(getattr(outlook, name)) for name in "ars"}
