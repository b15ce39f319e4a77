"""A checked workflow: its experiment, its report and where it runs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from sweep.analysis.options import FitOptions
from sweep.errors import InputError
from sweep.grid import sizes
from sweep.model.axes import choose
from sweep.model.base import Model
from sweep.model.catalogue import MODELS, model_class
from sweep.model.experiment import Experiment
from sweep.model.identity.describe import describe
from sweep.model.identity.metadata import Metadata
from sweep.model.parse import parse
from sweep.model.restore import coordinates_of
from sweep.pipeline.workflow import files
from sweep.pipeline.workflow.figures import FigureSpec, check_figures, parse_figures
from sweep.pipeline.workflow.limits import check_size
from sweep.pipeline.workflow.queue import Queue
from sweep.pipeline.workflow.seeding import LEAST_SEEDS, Seeding
from sweep.pipeline.workflow.users_code import Loader

# A model's field of such a name could never be given.
_RESERVED = (
    "model",
    "cluster",
    "workflow",
    "out",
    "workers",
    "scheduler",
    "client",
    "plots",
    "recompute",
    "part",
)


class Report(FitOptions):
    """The keys about fits and figures. The store keeps them, for `sweep fit` and `sweep plot`."""

    description: str = Field(default="", description="A line for the result page.")
    figures: Annotated[list[FigureSpec], BeforeValidator(parse_figures)] | None = Field(
        default=None, description="The figures to draw."
    )

    @classmethod
    def of(cls, keys: Mapping[str, Any]) -> "Report":
        return parse(cls, {key: value for key, value in keys.items() if key in cls.model_fields})

    def fit_options(self) -> FitOptions:
        return FitOptions.model_construct(
            **{key: getattr(self, key) for key in FitOptions.model_fields}
        )


@dataclass(frozen=True)
class Workflow:
    """All that the user has asked for, checked."""

    experiment: Experiment
    metadata: Metadata
    report: Report
    seeding: Seeding | None
    queue: Queue | None


def load(workflow: str | os.PathLike[str] | None, overrides: Mapping[str, Any]) -> Workflow:
    """Read a file or a bundled workflow, if any, and check all that can be before a run."""
    path = None if workflow is None else files.locate(workflow)
    given = _overridden(files.read(path) if path else {}, overrides)
    queue = Queue.of(given.pop("cluster")) if "cluster" in given else None
    # A path in a file is relative to that file, and one in an override to the working folder.
    folders = {key: Path() if key in overrides or not path else path.parent for key in given}
    loader = Loader()
    kind = _model_class(loader.resolved("model", _model_key(given), folders.get("model", Path())))
    run_fields = {"model", "cluster", *Report.model_fields, *Seeding.model_fields}
    run_fields -= kind.model_fields.keys()
    run_keys = {key: value for key, value in given.items() if key in run_fields}
    seeding = Seeding.of(run_keys)
    keys = {
        key: _located(kind, key, loader.resolved(key, value, folders[key]), folders[key])
        for key, value in given.items()
        if key not in run_fields
    }
    if seeding and kind.model_fields["seeds"].is_required():
        keys.setdefault("seeds", min(LEAST_SEEDS, seeding.max_seeds))
    experiment = Experiment.of(kind, keys, also=sorted(run_fields))
    check_size(experiment.variables, experiment.sample_axes, sizes(experiment.axes), "the grid")
    if seeding:
        seeding.check(experiment)
    report = Report.of(run_keys)
    metadata = describe(experiment, path.stem if path else "sweep", given)
    _check_report(report, experiment, metadata)
    return Workflow(experiment, metadata, report, seeding, queue)


def _overridden(table: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """An override of None removes its key. A dotted one enters a table."""
    for key, value in overrides.items():
        outer, _, inner = key.partition(".")
        if inner:
            before = table.get(outer)
            table[outer] = (before if isinstance(before, dict) else {}) | {inner: value}
        else:
            table[key] = value
    return {key: value for key, value in table.items() if value is not None}


def _model_key(given: Mapping[str, Any]) -> Any:
    if "model" in given:
        return given["model"]
    if "eigenvalues" in given:
        return "arrays"
    return "data" if "data" in given else "spectral"


def _model_class(chosen: object) -> type[Model]:
    if isinstance(chosen, str):
        try:
            return model_class(choose(chosen, MODELS))
        except ValueError as error:
            raise InputError(f"model: {error}") from None
    if not (isinstance(chosen, type) and issubclass(chosen, Model)):
        raise InputError(f"model: must be a name or a subclass of Model, not {chosen!r}")
    if missing := sorted(chosen.__abstractmethods__):
        raise InputError(f"model {chosen.__name__}: needs a method {missing[0]}")
    if taken := [name for name in _RESERVED if name in chosen.model_fields]:
        raise InputError(f"model {chosen.__name__}: rename the field {taken[0]}, which sweep uses")
    return chosen


def _located(kind: type[Model], key: str, value: Any, folder: Path) -> Any:
    """A path is relative to the file that gives it."""
    field = kind.model_fields.get(key)
    if field and field.json_schema_extra == {"path": True} and isinstance(value, str):
        return folder / Path(value).expanduser()
    return value


def _check_report(report: Report, experiment: Experiment, metadata: Metadata) -> None:
    """Refuse now what would only fail after the sweep."""
    variables = {name: experiment.dims(name) for name in experiment.variables}
    curves = {name: variables[name] for name in metadata.curves}
    derived = coordinates_of(metadata, experiment.model) if report.claims else {}
    dims = {name: coordinate.dims for name, coordinate in derived.items()}
    report.check(curves, dims, experiment.axes["n"].tolist())
    noisy = report.noise is not None
    check_figures(report.figures or [], variables, list(curves), list(experiment.axes), noisy)
