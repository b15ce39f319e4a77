"""A user's table: the learning curve on held-out rows, and its forecast from a pilot."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, PrivateAttr, model_validator
from scipy import linalg
from scipy.spatial.distance import pdist

from sweep.cells import EPS, Array, Cells, Grid
from sweep.hashing import array_digest
from sweep.model.axes import Positive, count, listed, rounded
from sweep.model.base import Coordinate, Cost, Variable, stream
from sweep.model.kernel.base import KernelModel
from sweep.model.kernel.functions import needs_unit_vectors
from sweep.model.kernel.matrices import evaluate, regression
from sweep.model.ridge import CONVENTION, RidgeKeys
from sweep.solver.ball import balls
from sweep.solver.kernel.mean_squares import mean_squares
from sweep.theory.forecast import Forecast, forecast


@dataclass(frozen=True)
class _Table:
    """The centred rows, a hash of the table as read, and the settings with their defaults."""

    inputs: Array
    labels: Array
    digest: str
    bandwidth: float
    test_rows: int
    pilot: int


def _columns(value: Any) -> tuple[str, ...]:
    return tuple(map(str, listed(value))) if len(value) else ()


def _median_distance(inputs: Array) -> float:
    distances = pdist(inputs[stream(0, "bandwidth").permutation(len(inputs))[:500]])
    return rounded(float(f"{np.median(distances[distances > 0]):.6g}"))


class Data(RidgeKeys, KernelModel):
    conventions = (
        f"{CONVENTION} Labels are centred by the table's mean and keep their unit. forecast, "
        "eigenvalue and the estimates use only the pilot rows. For forecast and the estimates, "
        "ok means only that there is one."
    )

    data: Any = Field(
        json_schema_extra={"path": True},
        description="A CSV or `.npz` file, relative to the workflow; or a DataFrame.",
    )
    target: Annotated[str, BeforeValidator(str)] = Field(description="The column to predict.")
    ignore: Annotated[tuple[str, ...], BeforeValidator(_columns)] = Field(
        default=(), exclude=True, description="Columns to leave out."
    )
    standardize: bool = Field(
        default=True, description="Whether to scale each input to unit variance."
    )
    bandwidth: Positive | None = Field(  # type: ignore[assignment]
        default=None, description="Divides the distance."
    )
    test_rows: Annotated[int, count(1, 10**7)] | None = Field(
        default=None, description="Held out for each seed."
    )
    pilot: Annotated[int, count(8, 8000)] | None = Field(
        default=None, description="Rows that the forecast may see."
    )

    _table: _Table = PrivateAttr()
    _pilots: dict[tuple[str, int], tuple[Array, Forecast]] = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _load(self) -> Self:
        from sweep.model.kernel.read_table import read_table

        inputs, labels = read_table(self.data, self.target, self.ignore)
        test_rows, pilot = self._row_counts(len(labels))
        digest, varies = array_digest(np.column_stack([inputs, labels])), np.ptp(inputs, axis=0) > 0
        if not varies.any() or np.ptp(labels) == 0:
            constant = "the target" if varies.any() else "every input"
            raise ValueError(f"data: {constant} is the same in all rows")
        inputs = inputs[:, varies] - inputs[:, varies].mean(axis=0)
        inputs = np.ascontiguousarray(inputs / inputs.std(axis=0) if self.standardize else inputs)
        bandwidth = self.bandwidth or _median_distance(inputs)
        self._table = _Table(inputs, labels - labels.mean(), digest, bandwidth, test_rows, pilot)
        return self

    def _row_counts(self, rows: int) -> tuple[int, int]:
        """How many are held out, and how many the pilot has."""
        test_rows = self.test_rows or min(2000, max(1, rows // 5))
        pilot = self.pilot or max(8, min(500, rows - test_rows))
        for key, needed in ("n", max(self.n)), ("pilot", pilot):
            if needed > rows - test_rows:
                raise ValueError(
                    f"{key}: needs {needed:,} rows, but the table has {rows:,}, "
                    f"with {test_rows:,} held out"
                )
        return test_rows, pilot

    def own_axes(self) -> Grid:
        return self.ridge_grid() | {"k": np.arange(1, self._table.pilot + 1)}

    def variables(self) -> dict[str, Variable]:
        of_pilot = partial(Variable, curve=False, per_n=False)
        return {
            "test_error": Variable((self.ridge_axis,), "mean squared error on held-out rows"),
            "forecast": Variable((self.ridge_axis,), "test error forecast from the pilot"),
            "eigenvalue": of_pilot(("k",), "empirical eigenvalue"),
        } | {f"{name}_estimate": of_pilot((), f"estimate of {name}") for name in "ars"}

    def coordinates(self, features: str, axes: Grid) -> dict[str, Coordinate]:
        return self.ridge_coordinates(axes)

    def fingerprint(self) -> dict[str, Any]:
        settings = {key: getattr(self._table, key) for key in ("bandwidth", "test_rows", "pilot")}
        return {"ridge axis": self.ridge_axis, "data": self._table.digest} | settings

    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        table = self._table
        entries = n * (n + table.test_rows)
        factors = min(0.5 * sizes[self.ridge_axis], 5) * n**3
        share_of_pilot = 15 * table.pilot**3 / len(self.n)
        return Cost(
            flops=factors + 2 * table.inputs.shape[1] * entries + share_of_pilot,
            seconds=3e-3 + 2e-8 * entries,
            memory=40 * max(entries, table.pilot**2) + 4 * table.inputs.nbytes,
        )

    def _points(self, features: str, rows: Array) -> Array:
        """The NTK lives on the sphere, so its rows get the bandwidth as one more coordinate."""
        points = self._table.inputs[rows]
        if not needs_unit_vectors(self.features[features]):
            return points
        points = np.column_stack([points, np.full(len(rows), self._table.bandwidth)])
        return points / np.linalg.norm(points, axis=1, keepdims=True)

    def _pilot(self, features: str, seed: int, order: Array) -> tuple[Array, Forecast]:
        """Its eigenvalues, decreasing, and its forecast. They are kept for the seed's other n."""
        if (features, seed) not in self._pilots:
            table, kernel = self._table, self.features[features]
            rows = order[: table.pilot]
            points = self._points(features, rows)
            gram = evaluate(kernel, points, points, table.bandwidth, False)
            values, vectors = linalg.eigh(gram, driver="evd")
            outlook = forecast(values, vectors, table.labels[rows])
            self._pilots = {key: kept for key, kept in self._pilots.items() if key[1] == seed}
            self._pilots[features, seed] = values[::-1] / len(rows), outlook
        return self._pilots[features, seed]

    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        table, kernel = self._table, self.features[features]
        order = stream(seed, "rows").permutation(len(table.labels))
        train, test = order[:n], order[-table.test_rows :]

        def values(exact: bool) -> tuple[Array, Array]:
            labels = table.labels[np.append(train, test)][None]
            labels = balls(labels) if exact else labels
            return labels[:, :n], labels[:, n:]

        points = self._points(features, train), self._points(features, test)
        matrices = partial(regression, kernel, *points, values, table.bandwidth)
        log_ridges = self.log_ridges(n, grid)
        found = mean_squares(
            matrices, np.log(n) + log_ridges, 1, self.ball_budget(features), variance=False
        )
        spectrum, outlook = self._pilot(features, seed, order)
        eigenvalues = spectrum[grid["k"] - 1]
        return {
            "test_error": found.means[:, 0],
            "forecast": Cells.from_logs(outlook.log_test_error(n, np.exp(log_ridges))),
            "eigenvalue": Cells.of(eigenvalues, eigenvalues > 1e7 * EPS * spectrum[0]),
        } | {f"{name}_estimate": Cells.of(getattr(outlook, name)) for name in "ars"}
