"""The attributes of a store and of its datasets, typed. Nothing else reads or writes them."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from sweep.cells import Array, Grid
from sweep.errors import InputError
from sweep.grid import Point, points, sizes, spell
from sweep.model.experiment import Experiment
from sweep.model.identity import format_1
from sweep.model.identity.code import Code

FORMAT_VERSION = 2


class Recipe(BaseModel):
    """What shapes the numbers of one kind of features, besides what all kinds share."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    settings: dict[str, Any] = {}
    built_in: bool = True
    code: Code = Code.model_construct()
    draws: dict[str, str] = {}


class Metadata(BaseModel):
    """Each field is one attribute, as JSON unless it is a number or a text.

    name, workflow: of the last run, with its keys as they were given.
    model: a built-in model's name, or that of the user's class. fields: its keys.
    has_theory: whether it has any.
    settings, code: what shapes all numbers. recipes: the same for each kind of features.
    functions: the same for each of `Model.functions`.
    notes, record: what the model of the last run gave as such.
    store_axes: the values of every axis, in order. sample_axes: those that pick a sample.
    listed: for each axis that is a listed setting, its key.
    curves: the variables that are fitted, each as "power" or "exponential".
    dims: the own axes of each.
    precision_budget: the least under which a cell may have been left unresolved.
    failures: reasons, each with its samples. versions: of each package, all that computed cells.
    seeds_asked: once a run has chosen its own seeds, how many were asked for, at points of the
    sample axes. seeds_chosen: the counts with which the last such run finished, by its hash.
    parts: those that were finished in it, or in a store that was merged into it; (3, 16) is 3/16.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    format_version: int = FORMAT_VERSION
    name: str
    workflow: dict[str, Any]
    model: str
    fields: list[str] = []
    has_theory: bool
    conventions: str
    settings: dict[str, Any]
    code: Code = Code.model_construct()
    recipes: dict[str, Recipe]
    functions: dict[str, Recipe] = {}
    notes: list[str] = []
    record: dict[str, Any] = {}
    store_axes: dict[str, list[Any]] = {}
    sample_axes: list[str] = []
    listed: dict[str, str] = {}
    curves: dict[str, str]
    dims: dict[str, list[str]]
    precision_budget: float
    failures: list[tuple[str, list[tuple[Any, ...]]]] = []
    versions: dict[str, str]
    seeds_asked: list[tuple[Point, int]] = []
    seeds_chosen: dict[str, list[int]] = {}
    parts: list[tuple[int, int]] = []

    @classmethod
    def from_attrs(cls, attrs: Mapping[str, Any]) -> "Metadata | None":
        """From attributes of any format. None if they are not those of a result."""
        if not {"format_version", "store_axes", "model"} <= attrs.keys():
            return None
        require_readable(attrs)
        return _parsed(tuple((key, attrs[key]) for key in cls.model_fields if key in attrs))

    def attrs(self) -> dict[str, Any]:
        return {
            key: json.dumps(value) if isinstance(value, dict | list | bool) else value
            for key, value in as_json(self.model_dump()).items()
        }

    def changed(self, **changes: Any) -> Self:
        """A copy with new values. Unlike `model_copy`, it does not carry `axes` over."""
        kept = {name: getattr(self, name) for name in type(self).model_fields}
        return self.model_construct(**kept | changes)

    @cached_property
    def axes(self) -> Grid:
        """`store_axes` as arrays. JSON has no infinity, so among numbers it stands as "inf"."""
        return {
            name: np.array(values, dtype=float if _are_numbers_with_inf(values) else None)
            for name, values in self.store_axes.items()
        }

    @property
    def row_axes(self) -> Grid:
        """The sample axes but `seed`. A point on them is a row: samples that differ by seed."""
        return {name: self.axes[name] for name in self.sample_axes[:-1]}

    def on_axes_of(self, experiment: Experiment) -> Self:
        return self.changed(
            store_axes={name: as_json(axis.tolist()) for name, axis in experiment.axes.items()},
            sample_axes=list(experiment.sample_axes),
            listed=experiment.listed,
        )

    def asking(self, rows: Grid, counts: Array) -> Self:
        """With a note that so many seeds were asked for in each of these rows."""
        counts = np.broadcast_to(counts, list(sizes(rows).values()))
        new = zip(as_json(list(points(rows))), counts.ravel().tolist())
        most: dict[tuple[tuple[str, str], ...], tuple[Point, int]] = {}
        for point, count in sorted([*self.seeds_asked, *new], key=lambda entry: entry[1]):
            most[tuple((axis, spell(value)) for axis, value in point.items())] = point, count
        return self.changed(seeds_asked=[most[row] for row in sorted(most)])

    def asked_counts(self, grid: Grid) -> Array:
        """For each of the grid's rows, the least seed from which on no run has asked for any."""
        rows = {name: grid[name] for name in self.row_axes}
        unlisted = 0 if self.seeds_asked else 2**32  # without the record, every seed was asked for
        counts = np.full([len(axis) for axis in rows.values()], unlisted)
        where = {name: {spell(x): i for i, x in enumerate(rows[name].tolist())} for name in rows}
        for point, count in self.seeds_asked:
            with suppress(KeyError):  # a row outside the grid
                index = tuple(
                    where[name][spell(point[name])] if name in point else slice(None)
                    for name in rows
                )
                counts[index] = np.maximum(counts[index], count)
        return counts

    def run_keys(self) -> dict[str, Any]:
        """The keys of the last run that were not the model's, such as `noise`."""
        return {key: value for key, value in self.workflow.items() if key not in self.fields}

    def users_own(self) -> set[str]:
        """The names of the kinds of features, and of the other functions, that are the user's."""
        return {name for name, each in (self.recipes | self.functions).items() if not each.built_in}

    def settings_at(self, point: Point) -> dict[str, Any]:
        """Every setting of the samples with the point's features and listed values."""
        listed = {key: point[axis] for axis, key in self.listed.items() if axis in point}
        return self.settings | self.recipes[point["features"]].settings | listed


def require_readable(attrs: Mapping[str, Any]) -> None:
    if isinstance(version := attrs.get("format_version"), int) and version > FORMAT_VERSION:
        raise InputError(
            f"the result has format_version {version}, and this sweep reads up to "
            f"{FORMAT_VERSION}; upgrade sweep"
        )


@lru_cache(maxsize=4)  # a fit asks once for each tile
def _parsed(attrs: tuple[tuple[str, Any], ...]) -> Metadata:
    plain = ("format_version", "name", "model", "conventions", "precision_budget")
    fields = {key: value if key in plain else json.loads(value) for key, value in attrs}
    if fields["format_version"] == 1:
        fields = format_1.upgraded(fields)
    return Metadata(**fields)


def _are_numbers_with_inf(values: list[Any]) -> bool:
    return {value for value in values if isinstance(value, str)} in ({"inf"}, {"-inf", "inf"})


def as_json(value: Any) -> Any:
    """Strict JSON: inf becomes text, and functions, tables and long arrays are only named."""
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic | range) and np.size(value) <= 1000:
        return as_json(np.asarray(value).tolist())
    if isinstance(value, list | tuple | set):
        return [as_json(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if hasattr(value, "__fspath__"):
        return str(value)
    return f"<{getattr(value, '__name__', type(value).__name__)}>"
