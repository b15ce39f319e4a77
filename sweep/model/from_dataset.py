"""What a dataset says of the model and the run that made it. It may be any slice of a result."""

import logging
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import xarray as xr

from sweep.grid import points, sizes
from sweep.model.base import Model
from sweep.model.claims import Theory
from sweep.model.contract import checked
from sweep.model.coordinates import joined_runs, values_of
from sweep.model.identity.metadata import Metadata
from sweep.model.restore import class_of, restored
from sweep.theory.decay import DECAYS, Decay

log = logging.getLogger(__name__)


def _settings(ds: xr.Dataset) -> dict[str, Any]:
    metadata = Metadata.from_attrs(ds.attrs)
    return metadata.settings if metadata else {}


def ridge_axis(ds: xr.Dataset) -> str | None:
    """The name of the ridge axis, if the model has one."""
    return _settings(ds).get("ridge axis")


def ridge_of(ds: xr.Dataset) -> xr.DataArray:
    """λ. A derived `ridge` coordinate includes `ridge_scale`; an axis of that name does not."""
    if ridge_axis(ds) != "ridge":
        return ds.ridge
    return ds.ridge * _settings(ds).get("ridge_scale", ds.coords.get("ridge_scale"))


def setting_of(ds: xr.Dataset, key: str) -> xr.Variable:
    """A setting, along its axis if it was listed. None if the run had no such key."""
    if key in ds.coords:
        return ds[key].variable.to_base_variable()
    return xr.Variable((), _settings(ds).get(key))


def pilot_rows(ds: xr.Dataset) -> int | None:
    return _settings(ds).get("pilot")


def decay_of(ds: xr.Dataset) -> Decay | None:
    return DECAYS.get(_settings(ds).get("decay", ""))


def curve_kinds(ds: xr.Dataset) -> dict[str, bool]:
    """The declared curves, each with whether its slope is against n. Empty if built by hand."""
    metadata = Metadata.from_attrs(ds.attrs)
    curves = metadata.curves if metadata else {}
    return {name: kind == "exponential" for name, kind in curves.items()}


def run_keys(ds: xr.Dataset) -> dict[str, Any]:
    """The keys of the last run that were not the model's, such as `noise`, as JSON values."""
    metadata = Metadata.from_attrs(ds.attrs)
    return metadata.run_keys() if metadata else {}


def changed_settings(ds: xr.Dataset) -> dict[str, Any]:
    """The settings of one number or word that the run gave, and that are not their defaults."""
    metadata = Metadata.from_attrs(ds.attrs)
    if not metadata:
        return {}
    defaults = getattr(class_of(metadata), "model_fields", {})
    return {
        key: value
        for key, value in metadata.settings.items()
        if isinstance(value, str | int | float)
        and isinstance(metadata.workflow.get(key), str | int | float)
        and key not in ("model", "data", "test", "groups")
        and value != getattr(defaults.get(key), "default", None)
    }


def asked(ds: xr.Dataset) -> xr.DataArray:
    """Whether some run asked for each sample. It broadcasts against the cells."""
    metadata = Metadata.from_attrs(ds.attrs)
    if not (metadata and metadata.seeds_asked and _has_axes(ds, metadata.sample_axes)):
        return xr.DataArray(True)
    rows = list(metadata.row_axes)
    counts = xr.DataArray(metadata.asked_counts(values_of(ds, *rows)), dims=rows)
    counts = counts.isel({axis: 0 for axis in rows if axis not in ds.dims})
    return counts > ds.seed.variable


def _has_axes(ds: xr.Dataset, axes: Sequence[str]) -> bool:
    """False if a selection has dropped or merged any."""
    return all(axis in ds.coords and ds[axis].dims in ((), (axis,)) for axis in axes)


def theories(ds: xr.Dataset) -> dict[str, Theory]:
    """What the model says of its curves. Nothing, if a selection has dropped or merged axes."""
    metadata = Metadata.from_attrs(ds.attrs)
    if not (metadata and metadata.has_theory):
        return {}
    if not (kind := class_of(metadata)):
        log.warning(f"The theory of {metadata.model} is left out, since its class is not loaded")
        return {}
    present = [name for name in metadata.curves if name in ds]
    # The variance alone has no r, and its theory is the same for any.
    spanned = {*metadata.sample_axes, *(dim for name in present for dim in metadata.dims[name])}
    unused = {axis: values[0] for axis, values in metadata.axes.items() if axis not in spanned}
    ds = ds.assign_coords({axis: value for axis, value in unused.items() if axis not in ds.coords})
    if lost := [axis for axis in metadata.axes if axis != "seed" and not _has_axes(ds, [axis])]:
        log.warning(f"The theory is left out, since a selection has dropped or merged {lost[0]}")
        return {}
    _require_one_run(ds, metadata, present)
    return _stacked_theories(ds, metadata, kind)


def _require_one_run(ds: xr.Dataset, metadata: Metadata, curves: list[str]) -> None:
    for name in curves:
        if foreign := [dim for dim in ds[name].dims if dim not in metadata.axes]:
            raise joined_runs(f"{name} has a dimension {foreign[0]} that the run had not")
    for label in np.atleast_1d(ds.features.values).tolist():
        if label not in metadata.recipes:
            raise joined_runs(f"the run had no features {label}")


def _stacked_theories(ds: xr.Dataset, metadata: Metadata, kind: type[Model]) -> dict[str, Theory]:
    """A model speaks of one variant at a time: one kind of features, one value of each list."""
    variants = values_of(ds, "features", *metadata.listed)
    stack = {axis: size for axis, size in sizes(variants).items() if axis in ds.dims}
    by_variant = []
    for index, point in zip(np.ndindex(*sizes(variants).values()), points(variants)):
        part = ds.isel({axis: slice(i, i + 1) for axis, i in zip(variants, index) if axis in stack})
        model = restored(kind, metadata, point, {})
        found = checked(model, "theory", model.theory(part), dict)
        by_variant.append({name: checked(model, "theory", found[name], Theory) for name in found})
    single = {*variants, *(axis for axis in metadata.axes if axis not in ds.dims)}

    def stacked(name: str) -> Theory:
        theories = [found.get(name) or Theory() for found in by_variant]
        parts = {}
        for field in fields(Theory):
            arrays = [getattr(theory, field.name) for theory in theories]
            parts[field.name] = _stacked(arrays, stack, single)
        return Theory(**parts)

    names = {name for found in by_variant for name in found}
    return {name: stacked(name) for name in names}


def _stacked(arrays: list[xr.DataArray], stack: dict[str, int], single: set[str]) -> xr.DataArray:
    """One array for each point of `stack`, in order. Dimensions in `single` have length one."""
    parts = [array.variable.isel(dict.fromkeys(single & {*array.dims}, 0)) for array in arrays]
    inner = {dim: size for part in parts for dim, size in part.sizes.items()}
    values = np.array([part.set_dims(inner).values for part in parts])
    return xr.DataArray(values.reshape((*stack.values(), *inner.values())), dims=[*stack, *inner])
