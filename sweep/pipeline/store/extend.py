"""Making a store fit a workflow: refuse what would mix numbers, repair damage, and add new axis values."""

import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from zarr.storage import MemoryStore

from sweep import __version__
from sweep.cells import Status
from sweep.errors import InputError
from sweep.pipeline.store.arrays import Layout, Store
from sweep.pipeline.store.folder import Folder
from sweep.pipeline.workflow.schema import Workflow


def merged_settings(store: Store | None, workflow: Workflow) -> dict[str, Any]:
    """The store's and the workflow's fingerprints together, if they agree."""
    stored = json.loads(store.attrs["settings"]) if store else {}
    wanted = {"model": workflow.model_name} | workflow.fingerprint
    changes = [
        f"{key} was {stored[key]!r} and is now {value!r}"
        for key, value in wanted.items()
        if stored.get(key, value) != value
    ]
    if store and changes:
        folder = Path(store.location).parent
        raise InputError(
            f"{folder} holds other numbers: {'; '.join(changes[:3])}. Undo that, or choose another out"
        )
    return stored | wanted


def repair(store: Store, damaged: list[str]) -> None:
    """Make the cells of damaged chunks pending again. The status goes first, so a kill leaves none falsely done."""
    for key in damaged:
        name, chunk = key.split("/", 1)
        if (variable := name.removesuffix("_status")) in store.variables:
            for array in f"{variable}_status", variable:
                (store.location / array / chunk).unlink(missing_ok=True)


def prepared(
    folder: Folder | None, old: Store | None, workflow: Workflow, damaged: list[str]
) -> Store:
    """A store that has every value of the workflow's axes, and all that the old one had."""
    model, settings = workflow.model, merged_settings(old, workflow)
    axes = {
        name: np.union1d(old.axes[name], values) if old else values
        for name, values in model.axes().items()
    }
    attrs = {"name": workflow.name, "workflow": workflow.table, "settings": json.dumps(settings)}
    variables = model.variables()
    coordinates_whole = all(
        key.split("/")[0].removesuffix("_status") in variables for key in damaged
    )
    if old and coordinates_whole and all(len(axes[name]) == len(old.axes[name]) for name in axes):
        old.update(attrs)
        return old
    curves = {
        name: "exponential" if v.exponential else "power"
        for name, v in variables.items()
        if v.curve
    }
    packages = {"sweep": __version__, "python": platform.python_version()}
    packages |= {name: version(name) for name in ("numpy", "scipy", "python-flint", "zarr")}
    layout = Layout(
        axes,
        {name: (variable.all_dims, variable.description) for name, variable in variables.items()},
        model.coordinates(axes, settings),
        {"failures": "[]", "precision_budget": model.precision_budget}
        | (old.attrs if old else {})
        | attrs
        | {"model": workflow.model_name, "conventions": model.conventions}
        | {"curves": json.dumps(curves), "versions": json.dumps(packages)},
    )
    if folder is None:
        return Store.create(MemoryStore(), layout)
    with folder.replacing_store() as place:
        new = Store.create(place, layout)
        if old:
            _copy(old, new)
    return Store(folder.store)


def _copy(old: Store, new: Store) -> None:
    """Write each new chunk once. The axes are sorted, so its old cells are one box of the old store."""
    places = new.indices(old.axes)
    for name in old.variables:
        dims = old.dims(name)
        for chunk in new.chunks(name):
            box = tuple(
                slice(*np.searchsorted(places[dim], [cut.start, cut.stop]))
                for dim, cut in zip(dims, chunk)
            )
            if any(cut.start == cut.stop for cut in box):
                continue
            inside = np.ix_(
                *(places[dim][part] - cut.start for dim, part, cut in zip(dims, box, chunk))
            )
            for array, fill in (name, np.nan), (f"{name}_status", np.uint8(Status.PENDING)):
                block = np.full([cut.stop - cut.start for cut in chunk], fill)
                block[inside] = old.arrays[array][box]
                new.arrays[array][chunk] = block
