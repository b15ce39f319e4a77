"""A new generation of a store from the cells of others. Growth is the case of one source."""

import math
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from sweep.cells import Array, Cells, Grid, Status
from sweep.errors import InputError
from sweep.model.base import Coordinate, Variable
from sweep.model.identity.metadata import Metadata
from sweep.pipeline.store import record as records
from sweep.pipeline.store.arrays import Chunk, Store, chunk_key
from sweep.pipeline.store.folder import Folder
from sweep.pipeline.store.layout import new_record

_AGREEMENT = 2e-6  # of two values that each have six digits
# Where stores differ on a cell, the status that stands later here wins.
_OPEN = Status.PENDING, Status.FAILED, Status.UNRESOLVED
_WITHOUT_VALUE = [kind for kind in Status if kind not in (*_OPEN, Status.OK)]
_PRECEDENCE = *_OPEN, *_WITHOUT_VALUE, Status.OK
_RANK = np.argsort(_PRECEDENCE).astype(np.uint8)


@dataclass(frozen=True)
class Union:
    """A store that is yet to be written.

    old: the store to replace, if any. others: further sources, which are only read.
    """

    metadata: Metadata
    variables: Mapping[str, Variable]
    coordinates: dict[str, Coordinate]
    old: Store | None
    others: Sequence[Store] = ()

    def write(self, folder: Folder | None, when_ready: Callable[[], None] = lambda: None) -> Store:
        """when_ready: is called once nothing can refuse the new store, before it is swapped in."""
        sizes = _chunk_sizes(self.old) if self.old else {}
        record = new_record(self.variables, self.metadata, self.coordinates, sizes)
        if folder is None:
            return self._filled(Store(None, record, writable=True))
        with folder.next_store(replaces=self.old is not None) as place:
            self._write_files(place, record)
            self._filled(Store(place, record, writable=True))
            if self.old:
                self.old.require_mine()
            when_ready()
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
        """Each chunk is written once, and only if a source has cells in it."""
        new.write_coordinates(self.coordinates)
        stores = [self.old, *self.others] if self.old else self.others
        for name in new.variables if stores else ():
            sources = [_Source(store, new, name) for store in stores]
            for chunk in new.chunks_of(name):
                cells = None
                for source in sources:
                    cells = source.joined(cells, chunk)
                if cells:
                    new.arrays[name][chunk] = cells.values
                    new.arrays[f"{name}_status"][chunk] = cells.status
        return new


class _Source:
    """One variable of a store, as seen from the chunks of a new one."""

    def __init__(self, store: Store, new: Store, name: str) -> None:
        self._store, self._new, self._name = store, new, name
        self._places = store.places(new.axes)
        self._written = store.written(f"{name}_status") - store.chunks.hidden

    def joined(self, known: Cells | None, chunk: Chunk) -> Cells | None:
        """The cells of a new chunk, with this store's added to those known so far."""
        if not (cells := self._read(chunk)):
            return known
        if known is None:
            return cells
        both = (known.status == Status.OK.value) & (cells.status == Status.OK.value)
        differ = both & ~np.isclose(known.values, cells.values, rtol=_AGREEMENT, atol=0)
        if differ.any():
            raise self._disagreement(chunk, tuple(np.argwhere(differ)[0]), known, cells)
        status = np.where(_RANK[cells.status] > _RANK[known.status], cells.status, known.status)
        return Cells(np.fmin(known.values, cells.values), status)  # whatever the order

    def _read(self, chunk: Chunk) -> Cells | None:
        cuts = dict(zip(self._new.dims(self._name), chunk))
        at = {dim: self._places[dim][cut] for dim, cut in cuts.items() if dim in self._places}
        if self._written.isdisjoint(self._keys(at)):
            return None
        row = {dim: self._new.axes[dim][cut.start].item() for dim, cut in cuts.items()}
        if not self._store.has_settings(row, self._new.metadata.listed):
            return None
        shape = [cut.stop - cut.start for cut in chunk]
        # In this order, since a run may be writing.
        status = self._store.read(f"{self._name}_status", at).reshape(shape)
        values = self._store.read(self._name, at).reshape(shape)
        return Cells(np.where(status == Status.OK.value, values, np.nan), status)

    def _keys(self, at: Grid) -> Iterator[str]:
        name = f"{self._name}_status"
        widths = zip(self._store.dims(name), self._store.arrays[name].chunks)
        indices = [{i // width for i in at[dim].tolist() if i >= 0} for dim, width in widths]
        return (chunk_key(name, index) for index in product(*indices))

    def _disagreement(
        self, chunk: Chunk, index: tuple[Array, ...], known: Cells, cells: Cells
    ) -> InputError:
        dims, axes = self._new.dims(self._name), self._new.axes
        cell = (f"{dim} = {axes[dim][cut.start + i]}" for dim, cut, i in zip(dims, chunk, index))
        return InputError(
            f"{self._store.path} has {self._name} {cells.values[index]:.9g} at {', '.join(cell)}, "
            f"where another store has {known.values[index]:.9g}; nothing was merged. "
            "Compute the wrong one again with --recompute"
        )


def require_room_for_users_arrays(store: Store, metadata: Metadata) -> None:
    """An array of the user's is carried over, which is right only if its axes stay as they are."""
    growing = store.outgrown_by(metadata)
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
