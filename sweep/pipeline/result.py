"""Part of a store, or all of it, as the user sees it."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from sweep.cells import Grid
from sweep.grid import sizes
from sweep.model.experiment import Experiment
from sweep.pipeline.compute import machine
from sweep.pipeline.store.arrays import Store
from sweep.pipeline.store.folder import Folder
from sweep.pipeline.store.integrity import require_whole
from sweep.pipeline.store.reader import reading
from sweep.pipeline.store.status import Tally, tally

if TYPE_CHECKING:
    import xarray as xr

_LOADED_CELL_BYTES = 9  # a float64 and its status


@dataclass(frozen=True)
class Result:
    """The cells of a store that lie on a grid, with their counts by status.

    scalars: axes of the store for which the workflow has a plain setting.
    """

    store: Store
    grid: Grid
    counts: Tally
    scalars: tuple[str, ...] = ()

    @classmethod
    def of(cls, store: Store, grid: Grid, listed: Collection[str]) -> Self:
        scalars = tuple(axis for axis in store.metadata.listed if axis not in listed)
        return cls(store, grid, tally(store, grid), scalars)

    @classmethod
    def whole(cls, store: Store) -> Self:
        require_whole(store)
        return cls.of(store, store.axes, store.metadata.listed)

    def missing(self, but: Collection[str] = ("ok",)) -> dict[str, str]:
        """For each variable that has cells of other statuses, their counts, as in '12 pending'."""
        found = {
            name: [f"{n:,} {status}" for status, n in by_status.items() if n and status not in but]
            for name, by_status in self.counts.cells.items()
        }
        return {name: ", ".join(counts) for name, counts in found.items() if counts}

    def dataset(self) -> "xr.Dataset":
        """Lazy."""
        return self.store.dataset(self.grid).squeeze(self.scalars)


def require_room_to_load(experiment: Experiment, copies: int) -> None:
    needed = copies * _LOADED_CELL_BYTES * experiment.stored_values(sizes(experiment.axes))
    what = "the returned dataset, unlike `sweep run`,"
    machine.require_memory(needed, machine.free_memory(), what)


def loaded(ds: "xr.Dataset", what: str) -> "xr.Dataset":
    machine.require_memory(ds.nbytes, machine.free_memory(), what)
    # Statuses first, since a run may be writing: values are stored before their status.
    for name in ds.data_vars:
        if str(name).endswith("_status"):
            ds.variables[name].load()
    return ds.load()


def open(directory: str | os.PathLike[str]) -> "xr.Dataset":
    """Load all that a result folder holds, finished or not. It works during a run.

    Parameters
    ----------
    directory : str or path
        The `out` of a run, or its `risk.zarr`.

    Returns
    -------
    xarray.Dataset
        As from `sweep.run`, with every chunk checked. It does not change when the store does.

    Examples
    --------
    >>> import sweep
    >>> keys = dict(features="gaussian", a=1, b=1, r=1, seeds=2, out="mine", plots=False)
    >>> for n in 8, 16:
    ...     _ = sweep.run(n=n, **keys)
    >>> sweep.open("mine").n.values.tolist()
    [8, 16]
    """

    def read(store: Store) -> "xr.Dataset":
        require_whole(store)
        return loaded(store.dataset(), "the whole store, unlike a slice of xarray.open_zarr,")

    return reading(Folder(directory), read)
