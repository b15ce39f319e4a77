"""A checked workflow: its model, its report and where it runs."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from sweep.analysis.options import FitOptions
from sweep.errors import InputError
from sweep.model import MODELS, model_class
from sweep.model.axes import choose
from sweep.model.base import Model
from sweep.model.parse import parse
from sweep.pipeline.workflow import files as source
from sweep.pipeline.workflow.figures import FigureSpec, check_figures, parse_figures
from sweep.pipeline.workflow.queue import Queue

MAX_CELLS, MAX_BLOCK, MAX_SAMPLES = 10**9, 4 * 10**6, 10**7


class Report(FitOptions):
    """The part of a workflow that is about fits, figures and the page."""

    description: str = ""
    figures: Annotated[list[FigureSpec], BeforeValidator(parse_figures)] | None = None

    def seconds(self, cells: int) -> float:
        """A forecast of the time to start, fit and draw."""
        return 2 + 1e-6 * cells + (4 if self.figures is None else len(self.figures))

    def check_against(self, model: Model) -> None:
        """Refuse now what would only fail after the sweep."""
        variables = {name: variable.all_dims for name, variable in model.variables().items()}
        curves = [name for name, variable in model.variables().items() if variable.curve]
        axes = list(model.axes())
        self.check({name: variables[name] for name in curves}, [*axes, "s", "b"], model.n)
        check_figures(self.figures or [], variables, curves, axes, self.noise is not None)


@dataclass(frozen=True)
class Workflow:
    """table: the keys as given, in JSON, less the cluster's. fingerprint: the model's."""

    name: str
    model_name: str
    model: Model
    fingerprint: dict[str, Any]
    report: Report
    queue: Queue | None
    table: str


def load(workflow: str | Path | None, overrides: Mapping[str, Any]) -> Workflow:
    """Read a file or a bundled workflow, if any. An override of None removes its key; a dotted one enters a table."""
    path = None if workflow is None else source.locate(workflow)
    table = source.read(path) if path else {}
    for key, value in overrides.items():
        head, dot, rest = key.partition(".")
        table[head] = (
            ((table[head] if isinstance(table.get(head), dict) else {}) | {rest: value})
            if dot
            else value
        )
    table = {key: value for key, value in table.items() if value is not None}
    queue = Queue.of(table.pop("cluster")) if "cluster" in table else None
    name, kind = _model(table)
    keys = {
        key: value for key, value in table.items() if key not in ("model", *Report.model_fields)
    }
    for key, field in kind.model_fields.items():
        if (
            path
            and field.json_schema_extra == {"path": True}
            and isinstance(keys.get(key), str)
            and key not in overrides
        ):
            keys[key] = path.parent / Path(keys[key]).expanduser()
    model = parse(kind, keys, also=["model", "cluster", *Report.model_fields])
    _check_size(model)
    report = parse(
        Report, {key: value for key, value in table.items() if key in Report.model_fields}
    )
    report.check_against(model)
    try:
        fingerprint = json.loads(json.dumps(model.fingerprint()))
    except ValueError as error:
        raise InputError(str(error)) from None
    return Workflow(
        path.stem if path else "sweep",
        name,
        model,
        fingerprint,
        report,
        queue,
        json.dumps(as_json(table)),
    )


def _model(table: Mapping[str, Any]) -> tuple[str, type[Model]]:
    chosen = table.get(
        "model", "arrays" if "eigenvalues" in table else "data" if "data" in table else "spectral"
    )
    if isinstance(chosen, type) and issubclass(chosen, Model):
        return chosen.__name__, chosen
    try:
        return (name := choose(chosen, MODELS)), model_class(name)
    except ValueError as error:
        raise InputError(f"model: {error}") from None


def _check_size(model: Model) -> None:
    sizes = {name: len(values) for name, values in model.axes().items()}
    for dims, limit, what in (
        (list(model.own_axes()), MAX_BLOCK, "cells in each sample"),
        (["features", "n", "seed"], MAX_SAMPLES, "samples"),
        *((variable.all_dims, MAX_CELLS, "cells") for variable in model.variables().values()),
    ):
        if (total := math.prod(sizes[dim] for dim in dims)) > limit:
            factors = " × ".join(
                f"{sizes[dim]:,} {'seeds' if dim == 'seed' else dim}" for dim in dims
            )
            raise InputError(
                f"the grid is too large: {factors} is {total:,} {what}, and the limit is {limit:,}"
            )


def as_json(value: Any) -> Any:
    """Strict JSON: inf becomes a string, and functions, tables and long arrays are named rather than kept."""
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic | range) and np.size(value) <= 1000:
        return as_json(np.asarray(value).tolist())
    if isinstance(value, list | tuple | set):
        return [as_json(item) for item in value]
    if isinstance(value, float | Path):
        return value if isinstance(value, float) and math.isfinite(value) else str(value)
    return (
        value
        if isinstance(value, str | int)
        else f"<{getattr(value, '__name__', type(value).__name__)}>"
    )
