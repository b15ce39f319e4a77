"""What a dataset says of the model and the run that made it."""

import json
from dataclasses import fields
from typing import Any

import numpy as np
import xarray as xr

from sweep.cells import Array
from sweep.model import MODELS, model_class
from sweep.model.claims import Theory
from sweep.theory.decay import DECAYS, Decay

__all__ = [
    "asked",
    "changed_settings",
    "curve_kinds",
    "decay_of",
    "ridge_axis",
    "ridge_of",
    "run_keys",
    "theories",
]


def settings(ds: xr.Dataset) -> dict[str, Any]:
    """The merged fingerprint of a dataset."""
    return json.loads(ds.attrs.get("settings", "{}"))


def decay_of(ds: xr.Dataset) -> Decay | None:
    return DECAYS.get(settings(ds).get("decay", ""))


def ridge_of(ds: xr.Dataset) -> xr.DataArray:
    """λ itself. A derived `ridge` already includes `ridge_scale`; an axis of that name does not."""
    known = settings(ds)
    return ds.ridge * known["ridge_scale"] if known["ridge axis"] == "ridge" else ds.ridge


def values_of(ds: xr.Dataset, *names: str) -> list[Array]:
    """The values of some axes, whether or not a selection has made them scalars."""
    return [np.atleast_1d(ds[name].values) for name in names]


def ridge_axis(ds: xr.Dataset) -> str | None:
    """The name of the ridge axis, if the model has one."""
    return settings(ds).get("ridge axis")


def curve_kinds(ds: xr.Dataset) -> dict[str, bool]:
    """The declared curves, each with whether its slope is against n. Empty if built by hand."""
    declared = json.loads(ds.attrs.get("curves", "{}"))
    return {name: kind == "exponential" for name, kind in declared.items()}


def run_keys(ds: xr.Dataset) -> dict[str, Any]:
    """The keys of the last run that were not the model's, such as `noise`, as JSON values."""
    return json.loads(ds.attrs.get("workflow", "{}"))


def changed_settings(ds: xr.Dataset) -> dict[str, Any]:
    """The model's settings of one number or word that differ from their defaults."""
    if ds.attrs.get("model") not in MODELS:
        return {}
    given, stored = json.loads(ds.attrs.get("workflow", "{}")), settings(ds)
    return {
        name: stored[name]
        for name, field in model_class(ds.attrs["model"]).model_fields.items()
        if name in stored
        and isinstance(given.get(name), str | int | float)
        and given[name] == stored[name] != field.default
    }


def asked(ds: xr.Dataset) -> xr.DataArray:
    """Whether some run asked for each sample. It broadcasts against the cells."""
    return xr.DataArray(True)


def theories(ds: xr.Dataset) -> dict[str, Theory]:
    """What the model says of its curves. Nothing, if a selection has dropped or merged axes."""
    known: dict[str, Theory] = {}
    axes = [axis for axis in json.loads(ds.attrs.get("store_axes", "{}")) if axis != "seed"]
    # The variance alone has no r, and its theory is the same for any.
    has_r = "r" in {*ds.coords, *ds.dims} or "bias" in ds or "target" in ds.coords
    whole = ds if has_r else ds.assign_coords(r=1.0)
    if ds.attrs.get("model") in MODELS and all(
        axis in whole.coords and whole[axis].dims in ((), (axis,)) for axis in axes
    ):
        known = model_class(ds.attrs["model"]).theory(whole)
    scalars = {axis: 0 for axis in axes if axis not in ds.dims}

    def squeezed(theory: Theory) -> Theory:
        parts = (getattr(theory, part.name) for part in fields(theory))
        return Theory(*(part.isel(scalars, missing_dims="ignore") for part in parts))

    return {name: squeezed(theory) for name, theory in known.items()}
