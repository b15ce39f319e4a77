"""Making a store fit a workflow: refuse what would mix numbers, and add new axis values."""

import math
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np

from sweep.cells import Array, Grid, Status
from sweep.errors import InputError
from sweep.model.base import Coordinate
from sweep.model.experiment import Experiment
from sweep.model.identity import compare, format_1
from sweep.model.identity.metadata import Metadata
from sweep.model.restore import coordinates
from sweep.pipeline.store import record as records
from sweep.pipeline.store.arrays import Store
from sweep.pipeline.store.folder import Folder
from sweep.pipeline.store.layout import new_record
from sweep.pipeline.store.status import tally


@dataclass(frozen=True)
class Extension:
    """A workflow joined to what a store holds, if there is one.

    experiment: with an axis for each setting that either lists. metadata: of the two together.
    rebuilds: whether that takes a new generation of the store.
    """

    old: Store | None
    experiment: Experiment
    metadata: Metadata
    rebuilds: bool

    @classmethod
    def of(cls, old: Store | None, experiment: Experiment, wanted: Metadata) -> Self:
        if old is None:
            return cls(None, experiment, wanted.on_axes_of(experiment), True)
        _require_current(old)
        stored = old.metadata = compare.with_defaults(old.metadata, type(experiment.model))
        _refuse(old, list(compare.setting_changes(stored, wanted)), ", list both values")
        experiment = compare.aligned(experiment, wanted, stored)
        _refuse(old, list(_variable_changes(old, experiment)))
        changed = compare.code_changes(stored, wanted, experiment)
        for owner, changes in changed.items():
            if _has_numbers(old, owner):
                _refuse(old, changes)
        metadata = compare.joined(stored, wanted.on_axes_of(experiment), replaced=changed)
        _require_room_for_users_arrays(old, metadata)
        grows = metadata.store_axes != stored.store_axes
        return cls(old, experiment, metadata, grows or bool(changed) or not old.record.generation)

    def asking(self, counts: Array | None) -> Self:
        """Note how many seeds each row is to have; None for all. Only unequal ones need a note."""
        metadata = self.metadata
        if counts is None and not metadata.seeds_asked:
            return self
        if self.old and not metadata.seeds_asked:
            metadata = metadata.asking(self.old.metadata.row_axes, self.old.axes["seed"][-1] + 1)
        every = self.experiment.sample_axes["seed"][-1] + 1
        metadata = metadata.asking(self.experiment.row_axes, every if counts is None else counts)
        return replace(self, metadata=metadata)

    @property
    def grows(self) -> bool:
        return self.old is None or self.metadata.store_axes != self.old.metadata.store_axes

    @cached_property
    def coordinates(self) -> dict[str, Coordinate]:
        return coordinates(self.metadata, self.experiment.model)

    def stored_coordinates(self) -> dict[str, Coordinate]:
        """Those of the old store."""
        assert self.old
        return coordinates(self.old.metadata, self.experiment.model)

    def carry_out(self, folder: Folder | None) -> Store:
        """A store that has every value of the workflow's axes, and all that the old one had."""
        if self.old and not self.rebuilds:
            self.old.update(self.metadata)
            return self.old
        sizes = _chunk_sizes(self.old) if self.old else {}
        record = new_record(self.experiment, self.metadata, self.coordinates, sizes)
        if folder is None:
            return self._filled(Store(None, record, writable=True))
        with folder.next_store(replaces=self.old is not None) as place:
            self._write_files(place, record)
            self._filled(Store(place, record, writable=True))
            if self.old:
                self.old.require_mine()
        return Store(folder.store, record, writable=True)

    def _write_files(self, place: Path, record: records.Record) -> None:
        before = self.old.path if self.old else None
        for name in record.arrays:
            records.write_array_document(place, record, name, before)
        if self.old and before:
            for entry in records.users_entries(before, self.old.record):
                _copy_entry(entry, place / entry.relative_to(before))
        records.publish(place, record, root_before=before)

    def _filled(self, new: Store) -> Store:
        new.write_coordinates(self.coordinates)
        for name in self.old.variables if self.old else ():
            _copy_cells(self.old, new, name)  # type: ignore[arg-type]
        return new


def _require_current(store: Store) -> None:
    metadata = store.metadata
    if metadata.format_version == 1 and (change := format_1.SUPERSEDED.get(metadata.model)):
        raise InputError(
            f"{store.path.parent if store.path else 'the store'} holds numbers of version 0.1.0, "
            f"which cannot be mixed with new ones: {change}. Choose another out; "
            "this one can still be opened, fitted and plotted"
        )


def _refuse(store: Store, changes: list[str], remedy: str = "") -> None:
    if changes:
        folder = store.path.parent if store.path else "the store"
        raise InputError(
            f"{folder} holds other numbers: {'; '.join(changes[:3])}. "
            f"Undo that{remedy}, or choose another out"
        )


def _variable_changes(store: Store, experiment: Experiment) -> Iterator[str]:
    if store.variables != (names := sorted(experiment.variables)):
        yield f"the variables were {store.variables} and are now {names}"
        return
    for name in names:
        old, new = (
            [dim for dim in dims if dim not in experiment.listed]
            for dims in (store.dims(name), experiment.dims(name))
        )
        if old != new:
            yield f"{name} was over {old} and is now over {new}"


def _has_numbers(store: Store, features: str | None) -> bool:
    """Whether any cell has been computed, of one kind of features or with None of any."""
    grid = store.axes if features is None else store.axes | {"features": np.array([features])}
    return tally(store, grid).total(Status.OK, Status.UNRESOLVED, Status.OUT_OF_RANGE) > 0


def _require_room_for_users_arrays(store: Store, metadata: Metadata) -> None:
    """An array of the user's is carried over, which is right only if its axes stay as they are."""
    before = store.metadata.store_axes
    growing = {name for name, axis in metadata.store_axes.items() if axis != before.get(name)}
    nodes = records.users_nodes(store.path, store.record) if store.path else {}
    for name, document in nodes.items():
        dims = sorted(growing & {name, *(document.get("dimension_names") or ())})
        if dims and "/" not in name:
            raise InputError(
                f"{store.path} holds your own array {name!r}, which cannot grow along {dims[0]}; "
                "move its folder out of the store, or choose another out"
            )


def _chunk_sizes(store: Store) -> dict[str, list[int]]:
    present = {name: [math.prod(store.arrays[name].chunks)] for name in store.variables}
    return present | store.record.chunk_sizes


def _copy_entry(source: Path, target: Path) -> None:
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)


def _copy_cells(old: Store, new: Store, name: str) -> None:
    """Write each new chunk once, if any old chunk lies in it."""
    dims, places = new.dims(name), old.places(new.axes)
    written = old.written(f"{name}_status") - old.chunks.hidden
    for chunk in new.chunks_of(name):
        at = {dim: places[dim][cut] for dim, cut in zip(dims, chunk) if dim in places}
        row = {dim: new.axes[dim][cut.start].item() for dim, cut in zip(dims, chunk)}
        if written.isdisjoint(_keys_at(old, f"{name}_status", at)):
            continue
        if old.has_settings(row, new.metadata.listed):
            shape = [cut.stop - cut.start for cut in chunk]
            for array in name, f"{name}_status":
                new.arrays[array][chunk] = old.read(array, at).reshape(shape)


def _keys_at(store: Store, name: str, places: Grid) -> Iterator[str]:
    widths = zip(store.dims(name), store.arrays[name].chunks)
    indices = [np.unique(places[dim][places[dim] >= 0] // width) for dim, width in widths]
    return ("/".join([name, "c", *map(str, index)]) for index in product(*indices))
