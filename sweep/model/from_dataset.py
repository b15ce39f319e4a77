"""What a dataset says of the model and the run that made it."""

import json
from dataclasses import fields
from typing import Any

import xarray as xr

from sweep.model import MODELS, model_class
from sweep.model.claims import Theory, decay_of, ridge_of, settings

__all__ = ["asked", "curve_kinds", "decay_of", "ridge_axis", "ridge_of", "run_keys", "theories"]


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


def asked(ds: xr.Dataset) -> xr.DataArray:
    """Whether some run asked for each sample. It broadcasts against the cells."""
    return xr.DataArray(True)


def theories(ds: xr.Dataset) -> dict[str, Theory]:
    """What the model says of its curves. Nothing, if a selection has dropped or merged axes."""
    known: dict[str, Theory] = {}
    axes = [axis for axis in json.loads(ds.attrs.get("store_axes", "{}")) if axis != "seed"]
    # The variance alone has no r, and its theory is the same for any.
    has_r = "r" in ds.coords or "bias" in ds or "target" in ds.coords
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
