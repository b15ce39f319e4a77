"""A model on its grid. A setting that was given as a list is one more axis that picks a sample."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Annotated, Any, Literal, Self, get_args, get_origin

import numpy as np

from sweep.cells import Cells, Grid
from sweep.errors import InputError
from sweep.grid import Point, axis_of, spell
from sweep.model.axes import expanded, rounded
from sweep.model.base import Cost, Model, Variable
from sweep.model.catalogue import MODELS, is_built_in, model_class, name_of
from sweep.model.contract import check_declarations, check_order_of_axes, checked, checked_cells
from sweep.model.parse import parse

MAX_MODELS = 10_000
_SCALARS = {int, float, str, bool}


@dataclass(frozen=True)
class Experiment:
    """listed: for each axis that is a listed setting, its key.

    models: one for each combination of those axes' labels, spelt as text.
    sample_axes, own_axes: the model's, sorted, with the listed settings after `features`.
    """

    listed: dict[str, str]
    models: dict[tuple[str, ...], Model]
    sample_axes: Grid
    own_axes: Grid

    @classmethod
    def of(cls, kind: type[Model], keys: Mapping[str, Any], also: Iterable[str] = ()) -> Self:
        """From workflow keys. also: keys that are read elsewhere, to suggest for a misspelt one."""
        _refuse_keys_of_other_models(kind, keys)
        lists = _lists(kind, keys)
        models = [
            parse(kind, {**keys, **dict(zip(lists, values))}, also)
            for values in product(*lists.values())
        ]
        check_declarations(models[0])
        for model in models[1:]:
            _require_same_cells(models[0], model, lists)
        _require_distinct_names(models)
        if not (is_built_in(kind) or is_built_in(kind.compute)):
            check_order_of_axes(models[0])
        labels = [{key: getattr(model, key) for key in lists} for model in models]
        return cls._assembled(models, labels)

    @classmethod
    def _assembled(cls, models: list[Model], settings: list[dict[str, Any]]) -> Self:
        """settings: for each model, the values of the listed keys."""
        first = models[0]
        keys = [key for key in type(first).model_fields if key in settings[0]]
        listed = {first.axis_names.get(key, key): key for key in keys}
        labels = [[as_label(values[key]) for key in listed.values()] for values in settings]
        declared = {name: _sorted(values) for name, values in first.sample_axes().items()}
        new_axes = {name: axis_of(column) for name, column in zip(listed, zip(*labels))}
        return cls(
            listed,
            {tuple(map(spell, row)): model for row, model in zip(labels, models)},
            {"features": declared["features"]} | new_axes | declared,
            {name: _sorted(values) for name, values in first.own_axes().items()},
        )

    def also_listing(self, settings: Mapping[str, Any]) -> Self:
        """The same cells, with each of these settings as an axis of its one value."""
        models = list(self.models.values())
        given = [{key: getattr(model, key) for key in self.listed.values()} for model in models]
        wider = self._assembled(models, [values | dict(settings) for values in given])
        return replace(wider, sample_axes=wider.sample_axes | self.sample_axes)

    def with_seeds(self, count: int) -> Self:
        return replace(self, sample_axes=self.sample_axes | {"seed": np.arange(count)})

    @property
    def model(self) -> Model:
        """Any of the models, for what they have in common."""
        return next(iter(self.models.values()))

    @property
    def row_axes(self) -> Grid:
        """The sample axes but `seed`. A point on them is a row: samples that differ by seed."""
        return {name: values for name, values in self.sample_axes.items() if name != "seed"}

    @property
    def axes(self) -> Grid:
        """Every axis, in the order of a variable's dimensions."""
        return self.row_axes | self.own_axes | {"seed": self.sample_axes["seed"]}

    @cached_property
    def variables(self) -> dict[str, Variable]:
        return self.model.variables()

    def dims(self, name: str) -> tuple[str, ...]:
        return self.variables[name].all_dims(self.row_axes)

    def cells_per_sample(self, sizes: Mapping[str, int]) -> int:
        """Counted on the largest learning curve."""
        curves = (variable for variable in self.variables.values() if variable.curve)
        return max(math.prod(sizes[dim] for dim in variable.dims) for variable in curves)

    def stored_values(self, sizes: Mapping[str, int]) -> int:
        """Of all variables, on axes of these sizes."""
        return sum(math.prod(sizes[dim] for dim in self.dims(name)) for name in self.variables)

    def cost(self, row: Point, sizes: Mapping[str, int]) -> Cost:
        model, arguments = self._call(row)
        cost = model.cost(*arguments, sizes)  # type: ignore[call-arg]
        return checked(model, "cost", cost, Cost)

    def compute(self, sample: Point, grid: Grid) -> dict[str, Cells]:
        model, arguments = self._call(sample)
        own = {name: values.copy() for name, values in grid.items()}  # jobs share their grid
        result = model.compute(*arguments, own)  # type: ignore[call-arg]
        return checked_cells(model, result, grid)

    def _call(self, point: Point) -> tuple[Model, list[Any]]:
        """The model of a point, and the values of the axes that it declared itself."""
        model = self.models[tuple(spell(point[axis]) for axis in self.listed)]
        return model, [value for axis, value in point.items() if axis not in self.listed]


def _refuse_keys_of_other_models(kind: type[Model], keys: Iterable[str]) -> None:
    """Such a key is not misspelt, so the nearest spelling would mislead: width is no bandwidth."""
    if not is_built_in(kind):
        return
    for key in keys:
        if key in kind.model_fields:
            continue
        for name in MODELS:
            if key in model_class(name).model_fields:
                raise InputError(
                    f"{key}: belongs to other models, such as {name!r}, and not to "
                    f"{name_of(kind)!r}; leave it out, or set the key model"
                )


def _lists(kind: type[Model], keys: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The values of each key that holds several where its field takes one."""
    lists = {}
    for key, field in kind.model_fields.items():
        types, value = types_of(field.annotation), keys.get(key)
        is_array = getattr(value, "ndim", 0) > 0
        several = is_array or isinstance(value, list | tuple | range | set | Mapping)
        if several and types <= _SCALARS and not field.exclude:
            try:
                lists[key] = expanded(value, whole=float not in types)
            except ValueError as error:
                raise InputError(f"{key}: {error}") from None
    if (count := math.prod(map(len, lists.values()))) > MAX_MODELS:
        raise InputError(
            f"{' × '.join(lists)}: {count:,} settings are listed, and the limit is {MAX_MODELS:,}"
        )
    return lists


def types_of(annotation: Any) -> set[Any]:
    """The types in a union, without None."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return types_of(arguments[0])
    if origin is Literal:
        return set(map(type, arguments)) - {type(None)}
    if arguments and not (isinstance(origin, type) and issubclass(origin, Iterable)):
        return set().union(*map(types_of, arguments)) or {origin}
    return {origin or annotation} - {type(None)}


def as_label(value: Any) -> Any:
    """A setting as a label on its axis. Text that spells a number, as p may, is that number."""
    if value is None:
        raise InputError("a list of settings cannot hold None")
    if isinstance(value, str) and (value.isdecimal() or value == "inf"):
        number = float(value) if value == "inf" else int(value)
        return number if spell(number) == value else value
    return rounded(value) if isinstance(value, float) else value


def _sorted(values: Any) -> np.ndarray:
    return axis_of(np.asarray(values).tolist())


def _require_distinct_names(models: list[Model]) -> None:
    """Listed functions are labelled by their names, so two of one name would be one cell."""
    found: dict[str, Any] = {}
    for place, own in (item for model in models for item in model.functions().items()):
        if found.setdefault(place, own) is not own:
            raise InputError(f"{place}: two functions have this name; rename one")


def _require_same_cells(first: Model, other: Model, lists: Mapping[str, Any]) -> None:
    ours, theirs = (
        {name: list(values) for name, values in (model.sample_axes() | model.own_axes()).items()}
        for model in (first, other)
    )
    if ours != theirs or first.variables() != other.variables():
        key = [key for key in lists if getattr(first, key) != getattr(other, key)][-1]
        raise InputError(
            f"{key}: cannot be a list, since its values have different axes or curves; "
            "run one sweep for each"
        )
