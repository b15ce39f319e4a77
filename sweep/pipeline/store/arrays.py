"""A store, open. A cell is done when its status says so, and only then."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import zarr
from zarr.storage import LocalStore, MemoryStore

from sweep.cells import Array, Grid
from sweep.errors import RunError
from sweep.grid import Point, positions, spell
from sweep.model.base import Coordinate, Variable
from sweep.model.experiment import as_label
from sweep.model.identity.metadata import Metadata
from sweep.pipeline.store import record as records
from sweep.pipeline.store.chunks import Chunks
from sweep.pipeline.store.record import Record
from sweep.tiling import pieces

if TYPE_CHECKING:
    import xarray as xr

Chunk = tuple[slice, ...]


def chunk_key(name: str, index: Iterable[int]) -> str:
    return "/".join([name, "c", *map(str, index)])


class Store:
    """One generation of the store at `path`, or with no path, one in memory."""

    def __init__(self, path: Path | None, record: Record, *, writable: bool = False) -> None:
        metadata = Metadata.from_attrs(record.attrs)
        assert metadata
        self.path, self.metadata = path, metadata
        self._in_memory: dict[str, Any] = {}
        self._connect(record, writable)

    def _connect(self, record: Record, writable: bool) -> None:
        path = self.path
        files = LocalStore(path, read_only=not writable) if path else MemoryStore(self._in_memory)
        self.chunks = Chunks(files, record, self.require_mine)
        group = zarr.open_group(self.chunks, mode="r+" if writable else "r", zarr_format=3)
        self.arrays: dict[str, Any] = dict(group.arrays())
        self.variables = sorted(name for name in self.arrays if f"{name}_status" in self.arrays)

    @classmethod
    def open(cls, path: Path) -> Self:
        """For reading."""
        return cls(path, records.read(path))

    @property
    def record(self) -> Record:
        return self.chunks.record

    @property
    def axes(self) -> Grid:
        return self.metadata.axes

    def take_over(self) -> None:
        """Become the one writer. Any other run that is writing to the store will stop."""
        if self.path and not self.record.is_format_1:
            if records.read(self.path).generation != self.record.generation:
                raise RunError(f"{self.path} was replaced by another run, so this one stops")
            record = replace(self.record, writer=records.token())
            records.publish(self.path, record)
            self._connect(record, writable=True)

    def require_mine(self) -> None:
        if self.path and records.writer_of(self.path) != self.record.writer:
            raise RunError(
                f"{self.path} was removed, moved or taken over by another run, so this one stops"
            )

    def update(self, metadata: Metadata) -> None:
        """Record metadata that has the same axes."""
        attrs, self.metadata = metadata.attrs(), metadata
        if attrs != self.record.attrs:
            self.require_mine()
            self.chunks.record = replace(self.record, attrs=attrs)
            if self.path:
                records.publish(self.path, self.record)

    def write_coordinates(self, coordinates: Mapping[str, Coordinate]) -> None:
        for name, coordinate in coordinates.items():
            self.arrays[name].with_config({"write_empty_chunks": True})[...] = coordinate.values

    def dims(self, name: str) -> tuple[str, ...]:
        return self.arrays[name].metadata.dimension_names

    def declared(self) -> dict[str, Variable]:
        """The variables, as far as their arrays show what the model declared."""
        return {
            name: Variable(
                tuple(dim for dim in self.dims(name) if dim not in self.metadata.sample_axes),
                self.arrays[name].attrs["long_name"],
                per_n="n" in self.dims(name),
            )
            for name in self.variables
        }

    def outgrown_by(self, metadata: Metadata) -> set[str]:
        """The axes of the metadata that are new to the store, or longer than its own."""
        own = self.metadata.store_axes
        return {name for name, values in metadata.store_axes.items() if values != own.get(name)}

    def places(self, grid: Grid) -> Grid:
        """The position of each of the grid's values, or -1, on those axes that the store has."""
        return {name: positions(self.axes[name], grid[name]) for name in grid if name in self.axes}

    def has_settings(self, row: Point, listed: Mapping[str, str]) -> bool:
        """Whether the row's values, on axes that here are still settings, are those settings."""
        if row["features"] not in self.metadata.recipes:
            return False
        settings = self.metadata.settings_at(row)
        return all(
            spell(as_label(settings[key])) == spell(row[axis])
            for axis, key in listed.items()
            if axis not in self.axes
        )

    def read(self, name: str, places: Grid) -> Array:
        """The cells at these positions along each dimension. Position -1 is pending, or NaN."""
        array, wanted = self.arrays[name], [places[dim] for dim in self.dims(name)]
        if any(at.max() < 0 for at in wanted):
            return np.full([len(at) for at in wanted], array.fill_value, array.dtype)
        box = tuple(slice(at[at >= 0].min(), at.max() + 1) for at in wanted)
        cells = array[box]
        for axis, (at, cut) in enumerate(zip(wanted, box)):
            if not np.array_equal(at, np.arange(cut.start, cut.stop)):
                cells = cells.take(np.maximum(at - cut.start, 0), axis=axis)
                np.moveaxis(cells, axis, 0)[at < 0] = array.fill_value
        return cells

    def chunks_of(self, name: str) -> Iterator[Chunk]:
        return pieces(self.arrays[name].shape, self.arrays[name].chunks)

    def key(self, name: str, chunk: Chunk) -> str:
        index = (cut.start // width for cut, width in zip(chunk, self.arrays[name].chunks))
        return chunk_key(name, index)

    def written(self, name: str) -> set[str]:
        """The keys of an array's chunks that exist. A chunk that is all pending does not."""
        if not self.path:
            return {key for key in self._in_memory if key.startswith(f"{name}/c/")}
        start = len(str(self.path)) + 1
        return {
            f"{folder[start:]}/{file}".replace(os.sep, "/")
            for folder, _, files in os.walk(self.path / name / "c")
            for file in files
            if file.isdecimal()
        }

    def stored_bytes(self) -> int:
        files = self.path.rglob("*") if self.path else ()
        return sum(file.stat().st_size for file in files if file.is_file())

    def dataset(self, grid: Grid | None = None) -> "xr.Dataset":
        """The grid, by default all, as a lazy dataset."""
        import xarray as xr

        source: Any = self.chunks
        engine = xr.backends.ZarrBackendEntrypoint
        ds = xr.open_dataset(source, engine=engine, chunks=None, cache=False, zarr_format=3)
        for variable in ds.variables.values():  # the store's chunks and codecs suit no other
            variable.encoding = {}
        places = self.places(grid or {})
        return ds.isel({name: at for name, at in places.items() if len(at) < ds.sizes[name]})
