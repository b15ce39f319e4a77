"""A user's table: the learning curve on held-out rows, and its forecast from a pilot."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from sweep.cells import Array, Cells, Grid, Status, log
from sweep.hashing import array_digest
from sweep.model.axes import Positive, count, listed
from sweep.model.base import Coordinate, Cost, Variable, digest_draw
from sweep.model.kernel.base import KernelModel
from sweep.model.kernel.functions import Kernel, UserFunction, kernels
from sweep.model.kernel.matrices import LazyRows
from sweep.model.kernel.trials import POINTS, checked_rounding, trying
from sweep.model.ridge import CONVENTION, RidgeKeys
from sweep.model.table import notes
from sweep.model.table.pilot import LEAST_FOR_FORECAST, Pilot
from sweep.model.table.sample import Fitted, Precomputed, checked_gram, fitted, varies
from sweep.model.table.split import Splitter
from sweep.model.table.table import Table, TableKeys, load
from sweep.solver.ball import balls
from sweep.solver.kernel.held_out import Tested, Training, held_out

_FORECASTS = ("forecast_p10", "forecast", "forecast_p90")
_TEST_ERROR, _ERROR_RATE, _LOO_ERROR = range(3)  # the columns that `held_out` returns
_HELD_ENTRIES = 2**24  # of the kernel between test and training rows; more are made in blocks


def _kernels(value: Any) -> dict[str, Kernel]:
    names = [item.strip().lower() if isinstance(item, str) else None for item in listed(value)]
    if "precomputed" not in names:
        return kernels(value)
    if len(names) > 1:
        raise ValueError("precomputed takes data for a Gram matrix, so it must be the only kernel")
    return {"precomputed": Precomputed()}


class Data(RidgeKeys, TableKeys, KernelModel):
    """The `data` model."""

    conventions = (
        f"{CONVENTION} Inputs and labels are centred on the training rows, and labels keep their "
        "unit. Squared errors are means over the targets or classes. forecast, eigenvalue and the "
        "estimates use only the pilot rows. For forecast and the estimates, ok means only that "
        "there is one."
    )

    features: Annotated[dict[str, Kernel], BeforeValidator(_kernels)] = Field(
        description="Kernels by name, a function `k(X, Y)`, or `precomputed`."
    )
    standardize: bool = Field(
        default=True, description="Whether to scale each input to unit variance."
    )
    bandwidth: Positive | None = Field(  # type: ignore[assignment]
        default=None, description="The kernel's unit of distance."
    )
    test_rows: Annotated[int, count(1, 10**7)] | None = Field(
        default=None, description="How many rows each seed holds out."
    )
    pilot: Annotated[int, count(8, 8000)] | None = Field(
        default=None,
        description="Rows that the forecast may see. If it is set, their spectrum is stored too.",
    )

    _table: Table = PrivateAttr()
    _splitter: Splitter = PrivateAttr()
    _pilot_rows: int = PrivateAttr()
    _unit: float = PrivateAttr()  # of the labels, so that their squares stay in range
    _roundings: dict[str, float] = PrivateAttr()  # of the user's functions
    # Of the last seed, for its other sizes.
    _pilots: dict[tuple[str, int], Pilot] = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _load(self) -> Self:
        table = load(self, gram=self._is_precomputed)
        if self._is_precomputed:
            table = replace(table, inputs=checked_gram(table.inputs, table.groups >= 0))
        for what, values in ("every input", table.inputs), ("the target", table.labels):
            if not varies(values[: table.rows]).any():
                raise ValueError(f"data: {what} is the same in all rows")
        self._table = table
        self._unit = 2.0 ** np.round(np.log2(np.ptp(table.labels[: table.rows], axis=0).max()))
        self._splitter = Splitter(table.groups, table.tested, self._held_out_rows())
        self._pilot_rows = self.pilot or min(500, self._training_rows)
        if self._pilot_rows > self._training_rows:
            raise ValueError(
                f"pilot: needs {self._pilot_rows:,} rows, but the table has {table.rows:,}, "
                f"of which {self._training_rows:,} are not held out"
            )
        functions = (name for name, each in self.features.items() if isinstance(each, UserFunction))
        self._roundings = {name: self._checked_rounding(name) for name in functions}
        return self

    @property
    def _is_precomputed(self) -> bool:
        return any(isinstance(kernel, Precomputed) for kernel in self.features.values())

    def _held_out_rows(self) -> int:
        table = self._table
        if len(table.tested):
            if self.test_rows:
                raise ValueError("test_rows: the test table is what is held out; remove one key")
            return int(table.tested.sum())
        if table.groups.max() == 0:
            raise ValueError("groups: all rows are in one group, so none can be held out")
        test_rows = self.test_rows or min(2000, max(1, table.rows // 5))
        if test_rows >= table.rows:
            raise ValueError(f"test_rows: must be fewer than the table's {table.rows:,} rows")
        return test_rows

    @property
    def _training_rows(self) -> int:
        """The most that a seed has. Whole groups may leave it fewer."""
        return self._table.rows - (0 if len(self._table.tested) else self._splitter.test_rows)

    def _checked_rounding(self, features: str) -> float:
        """Check a user's function on a few rows, and give its rounding."""
        kernel, rows = self.features[features], self._trial_rows
        assert isinstance(kernel, UserFunction)
        with trying("features", features):
            return checked_rounding(kernel, self._fitted(features, rows).points)

    @property
    def _trial_rows(self) -> Array:
        return self._splitter.split(0)[0][:POINTS]

    def trial_draws(self, features: str) -> dict[str, str]:
        draws = super().trial_draws(features)
        if features in self._roundings:
            values = self._fitted(features, self._trial_rows).between(self._trial_rows, False)
            draws[f"its values with standardize = {self.standardize}"] = digest_draw(values)
        return draws

    def own_axes(self) -> Grid:
        return self.ridge_grid() | ({"k": np.arange(1, self.pilot + 1)} if self.pilot else {})

    def variables(self) -> dict[str, Variable]:
        by_ridge = partial(Variable, (self.ridge_axis,))
        of_pilot = partial(Variable, curve=False, per_n=False)
        left_out = "row" if self.groups is None else "group"
        variables = {
            "test_error": by_ridge("mean squared error on held-out rows"),
            "error_rate": by_ridge("share of held-out rows given the wrong class"),
            "loo_error": by_ridge(f"mean squared error with each {left_out} left out in turn"),
            "constant_error": Variable((), "test error of predicting the mean", curve=False),
            "median_distance": Variable((), "median distance between training rows", curve=False),
            "forecast": by_ridge("test error forecast from the pilot"),
            "forecast_p10": by_ridge("lower end of the forecast's 80% interval", curve=False),
            "forecast_p90": by_ridge("upper end of the forecast's 80% interval", curve=False),
        }
        if self.pilot:  # unasked, its spectrum would take longer than a small sample's whole curve
            variables["eigenvalue"] = of_pilot(("k",), "empirical eigenvalue")
            variables |= {f"{x}_estimate": of_pilot((), f"estimate of {x}") for x in "ars"}
        if not self._table.classes:
            del variables["error_rate"]
        return variables

    def coordinates(self, features: str, axes: Grid) -> dict[str, Coordinate]:
        return self.ridge_coordinates(axes)

    def fingerprint(self) -> dict[str, Any]:
        table, rows = self._table, self._table.rows
        cells = np.column_stack([table.inputs, table.labels])
        return {
            "ridge axis": self.ridge_axis,
            "data": array_digest(cells[:rows]),
            "target": ", ".join(table.targets),
            "groups": None if self.groups is None else array_digest(self._table.usable_groups),
            "test": array_digest(cells[rows:]) if len(table.tested) else None,
            "test_rows": self._splitter.test_rows,
            "pilot": self._pilot_rows,
        }

    def record(self) -> dict[str, Any]:
        return self._splitter.record()

    def notes(self) -> list[str]:
        table, grouped = self._table, self.groups is not None
        return [
            *notes.on_rows(table, self._splitter.test_rows, grouped),
            *table.notes,
            *notes.on_repeats(table),
            *(notes.on_gram(table) if self._is_precomputed else []),
            *notes.on_sizes(max(self.n), self._training_rows, self._pilot_rows),
        ]

    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        pilot = self._pilot_rows if self.pilot or n >= self._pilot_rows else 0
        n = n if n <= self._training_rows else 0
        test_rows, inputs = self._splitter.test_rows, self._table.inputs
        entries = n * (n + test_rows)
        factors = min(sizes[self.ridge_axis], 6) * n**3
        share_of_pilot = 30 * pilot**3 / len(self.n)
        held = n * n + min(n * test_rows, _HELD_ENTRIES)
        targets = self._table.labels.shape[1]
        predictions = min(sizes[self.ridge_axis], 64) * (targets + 3) * test_rows
        return Cost(
            flops=factors + 2 * inputs.shape[1] * entries + share_of_pilot,
            seconds=5e-3 + 2e-8 * entries + (0.03 / len(self.n) if pilot else 0),
            memory=40 * max(held + predictions, 2 * pilot**2) + 4 * inputs.nbytes,
        )

    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        order, test = self._splitter.split(seed)
        rows = order[: self._pilot_rows]
        found: dict[str, Cells] = {}
        if self.pilot:
            found |= self._pilot(features, seed, rows).spectrum_cells(grid["k"])
        if n >= self._pilot_rows and len(rows) >= LEAST_FOR_FORECAST:
            found |= self._forecast(self._pilot(features, seed, rows), n, grid)
        if n <= len(order):
            found |= self._measured(features, order[:n], test, grid)
        return {
            name: found.get(name) or Cells.absent([len(grid[dim]) for dim in variable.dims])
            for name, variable in self.variables().items()
        }

    def _fitted(self, features: str, train: Array) -> Fitted:
        kernel, inputs = self.features[features], self._table.inputs
        return fitted(kernel, inputs, train, self.standardize, self.bandwidth)

    def _labels(self, train: Array, rows: Array) -> Array:
        """(T, rows), less their mean over the training rows."""
        labels = self._table.labels
        return (labels[rows] - labels[train].mean(axis=0)).T / self._unit

    def _training(self, features: str, kernel: Fitted, train: Array, exact: bool) -> Training:
        labels = self._labels(train, train)
        return Training(
            gram=kernel.between(train, exact),
            labels=balls(labels) if exact else labels,
            groups=self._table.usable_groups[train],
            copies=kernel.copies,
            most_rank=kernel.rank,
            intercept=kernel.intercept,
            rounding=self._roundings.get(features, 0.0),
        )

    def _measured(self, features: str, train: Array, test: Array, grid: Grid) -> dict[str, Cells]:
        kernel, n = self._fitted(features, train), len(train)
        truth = self._labels(train, test)

        def problem(exact: bool) -> tuple[Training, Tested]:
            cross = LazyRows(test, lambda rows: kernel.between(rows, exact))
            held = cross[:] if exact or len(test) * n <= _HELD_ENTRIES else cross
            tested = held, balls(truth) if exact else truth
            return self._training(features, kernel, train, exact), tested

        log_shifts = np.log(n) + self.log_ridges(n, grid)
        centre = self._table.labels[train].mean(axis=0) / self._unit
        errors = held_out(problem, log_shifts, self.ball_budget(features), centre)
        log_unit = 2 * np.log(self._unit)
        errors.logs[:, [_TEST_ERROR, _LOO_ERROR]] += log_unit
        found = {
            "test_error": errors[:, _TEST_ERROR].cells(),
            "error_rate": errors[:, _ERROR_RATE].cells(),
            "constant_error": Cells.from_logs(log([np.mean(truth**2)]) + log_unit),
            "median_distance": Cells.of(kernel.median_distance, otherwise=Status.ABSENT),
        }
        if np.ptp(self._table.usable_groups[train]):  # or else nothing would be left to train on
            found["loo_error"] = errors[:, _LOO_ERROR].cells()
        return found

    def _pilot(self, features: str, seed: int, rows: Array) -> Pilot:
        if (features, seed) not in self._pilots:
            self._pilots = {key: kept for key, kept in self._pilots.items() if key[1] == seed}
            whole = self._training(features, self._fitted(features, rows), rows, exact=False)
            self._pilots[features, seed] = Pilot(whole)
        return self._pilots[features, seed]

    def _forecast(self, pilot: Pilot, n: int, grid: Grid) -> dict[str, Cells]:
        forecast = pilot.forecast(
            lambda size: np.exp(self.log_ridges(size, grid)), self._splitter.test_rows
        )
        return {
            name: Cells.from_logs(logs, forecast.passed, otherwise=Status.BACKTEST_FAILED)
            for name, logs in zip(_FORECASTS, forecast.log_quantiles(n) + 2 * np.log(self._unit))
        }
