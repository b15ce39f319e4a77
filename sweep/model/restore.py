"""Models again, from what a store has recorded of them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sweep.cells import Array
from sweep.grid import Point, points, sizes
from sweep.model.base import Coordinate, Model
from sweep.model.catalogue import MODELS, model_class, name_of
from sweep.model.experiment import types_of
from sweep.model.identity.describe import class_code
from sweep.model.identity.metadata import Metadata

_TITLES = {"features": "kind of features", "n": "sample size", "seed": "seed"}


def class_of(metadata: Metadata) -> type[Model] | None:
    """A user's class is found only if this process has defined it. A store never imports code."""
    if metadata.model in MODELS:
        return model_class(metadata.model)
    kinds: list[type[Model]] = Model.__subclasses__()
    for kind in kinds:  # the list grows, until it has every descendant
        kinds += kind.__subclasses__()
    named = (kind for kind in reversed(kinds) if name_of(kind) == metadata.model)
    return next((kind for kind in named if metadata.code.runs_alike(class_code(kind))), None)


def restored(kind: type[Model], metadata: Metadata, point: Point, more: Mapping[str, Any]) -> Model:
    """The model of the point's features and listed values.

    more: values for other fields, such as arrays, of which the metadata has only a hash.
    """
    settings = metadata.settings_at(point)
    for key, field in kind.model_fields.items():
        if settings.get(key) == "inf" and types_of(field.annotation) == {float}:
            settings[key] = math.inf
    axes = {name: tuple(values.tolist()) for name, values in metadata.axes.items()}
    known = axes | {"seeds": axes["seed"], "users_own": metadata.users_own()} | settings
    return kind.restore(point["features"], known | dict(more))


def coordinates_of(metadata: Metadata, model: Model) -> dict[str, Coordinate]:
    """The axes of a store and what follows from them. `model` is any one that writes to it."""
    arrays = {key: value for key, value in model if isinstance(value, np.ndarray)}
    return coordinates(metadata, type(model), arrays)


def coordinates(
    metadata: Metadata, kind: type[Model], arrays: Mapping[str, Array]
) -> dict[str, Coordinate]:
    """The same from the model's class, and those of its fields that hold arrays."""
    axes = metadata.axes
    outer = {name: axes[name] for name in ("features", *metadata.listed)}
    each = [
        restored(kind, metadata, point, arrays).coordinates(point["features"], axes)
        for point in points(outer)
    ]
    of_axes = {
        name: Coordinate((name,), values, _title(kind, metadata.listed.get(name, name)))
        for name, values in axes.items()
    }
    derived = {name: _stacked([found[name] for found in each], sizes(outer)) for name in each[0]}
    return of_axes | derived


def _title(kind: type[Model], key: str) -> str:
    return _TITLES.get(key) or getattr(kind.model_fields.get(key), "title", None) or key


def _stacked(parts: Sequence[Coordinate], outer: dict[str, int]) -> Coordinate:
    """One coordinate from its value at each point of the outer axes, over those that it needs."""
    first = parts[0]
    per_features = first.dims[0] == "features"
    inner = [part.values[0] if per_features else part.values for part in parts]
    shape = np.max([values.shape for values in inner], axis=0).astype(int)
    values = np.array([_padded(values, shape) for values in inner]).reshape(*outer.values(), *shape)
    dims = [*outer, *(dim for dim in first.dims if dim != "features")]
    for dim in outer:
        at_first = values.take([0], axis=dims.index(dim))
        if dim not in first.dims and (values == at_first).all():
            values = at_first.squeeze(dims.index(dim))
            dims.remove(dim)
    return Coordinate(tuple(dims), values, first.description)


def _padded(values: Array, shape: Sequence[int]) -> Array:
    """Spectra of several ranks share one dimension, and the shorter ones end in zeros."""
    padding = [(0, full - size) for size, full in zip(values.shape, shape)]
    return np.pad(values, padding) if padding else values
