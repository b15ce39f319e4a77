"""The Zarr store: its layout, and reading it. A cell is done when its status says so, and only then."""

import json
import math
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

from sweep.cells import Array, Grid, Status
from sweep.errors import InputError
from sweep.tiling import piece_shape, pieces

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Layout:
    """All of a store but its cells. variables: dimensions and description. coordinates: dimensions and values."""

    axes: Grid
    variables: dict[str, tuple[tuple[str, ...], str]]
    coordinates: dict[str, tuple[tuple[str, ...], Array]]
    attrs: dict[str, Any]

    def chunks(self) -> dict[str, list[int]]:
        """For each variable. A chunk holds several seeds of one (features, n): one each would be too many files."""
        sizes, widths = {name: len(values) for name, values in self.axes.items()}, {}
        for name, (dims, _) in self.variables.items():
            own = [dim for dim in dims if dim not in ("features", "n", "seed")]
            widths[name] = dict(
                zip(own, piece_shape([sizes[dim] for dim in own], sizes["n"] * sizes["seed"]))
            )
        seeds = min(
            sizes["seed"],
            256,
            max(1, 2**16 // max(math.prod(own.values()) for own in widths.values())),
        )
        return {
            name: [(own | {"seed": seeds}).get(dim, 1) for dim in self.variables[name][0]]
            for name, own in widths.items()
        }


class Store:
    """`location` is a folder, or a Zarr store in memory."""

    def __init__(self, location: Any) -> None:
        self.location = location
        try:
            self.group = zarr.open_group(location, mode="r+")
            self.attrs: dict[str, Any] = dict(self.group.attrs)
            version = int(self.attrs["format_version"])
            if version <= FORMAT_VERSION:
                axes = json.loads(self.attrs["store_axes"])
                self.arrays: dict[str, Any] = dict(self.group.arrays())
        except (KeyError, ValueError, TypeError, FileNotFoundError, NotADirectoryError):
            raise InputError(
                f"{location} is not a store that sweep wrote, or its zarr.json is damaged"
            ) from None
        if version > FORMAT_VERSION:
            raise InputError(
                f"{location} has format_version {version}, and this sweep reads up to {FORMAT_VERSION}; upgrade sweep"
            )
        self.axes = {
            name: np.array(
                values,
                dtype=str if self.arrays[name].dtype.kind == "T" else self.arrays[name].dtype,
            )
            for name, values in axes.items()
        }
        self.variables = sorted(name for name in self.arrays if f"{name}_status" in self.arrays)

    @classmethod
    def create(cls, location: Any, layout: Layout) -> Self:
        """An empty store."""
        listed = {
            name: [x if x != math.inf else "inf" for x in axis.tolist()]
            for name, axis in layout.axes.items()
        }
        attrs = layout.attrs | {"format_version": FORMAT_VERSION, "store_axes": json.dumps(listed)}
        group: Any = zarr.create_group(location, zarr_format=3, attributes=attrs)
        axes = {name: ((name,), values) for name, values in layout.axes.items()}
        for name, (dims, values) in (axes | layout.coordinates).items():
            dtype = str if values.dtype.kind == "U" else values.dtype
            shapes: dict[str, Any] = {
                "shape": values.shape,
                "chunks": values.shape,
                "dimension_names": dims,
            }
            whole = {"compressors": Crc32cCodec(), "config": {"write_empty_chunks": True}}
            group.create_array(name, dtype=dtype, **shapes, **whole)[...] = values
        derived = {"coordinates": " ".join(layout.coordinates)} if layout.coordinates else {}
        flags = {
            "flag_values": list(map(int, Status)),
            "flag_meanings": " ".join(s.name.lower() for s in Status),
        }
        for name, chunks in layout.chunks().items():
            dims, description = layout.variables[name]
            shapes = {
                "shape": [len(layout.axes[dim]) for dim in dims],
                "chunks": chunks,
                "dimension_names": dims,
            }
            described = {
                "long_name": description,
                "ancillary_variables": f"{name}_status",
            } | derived
            # Exact values do not compress; statuses do.
            plain, packed = Crc32cCodec(), (ZstdCodec(level=1), Crc32cCodec())
            group.create_array(
                name,
                dtype="f8",
                fill_value=np.nan,
                attributes=described,
                compressors=plain,
                **shapes,
            )
            group.create_array(
                f"{name}_status",
                dtype="u1",
                fill_value=0,
                attributes=flags,
                compressors=packed,
                **shapes,
            )
        with warnings.catch_warnings(
            action="ignore"
        ):  # Zarr says that consolidation is not yet in its specification
            zarr.consolidate_metadata(location)
        return cls(location)

    @property
    def seeds_per_chunk(self) -> int:
        """The same for every variable."""
        return self.arrays[self.variables[0]].chunks[-1]

    def dims(self, name: str) -> tuple[str, ...]:
        return self.arrays[name].metadata.dimension_names

    def update(self, attrs: Mapping[str, Any]) -> None:
        """Change attributes, in one atomic write."""
        if any(self.attrs.get(key) != value for key, value in attrs.items()):
            self.attrs |= attrs
            self.group.attrs.put(self.attrs)

    def indices(self, grid: Grid) -> Grid:
        """The position of each of the grid's values on the store's axes, or -1."""
        places = {
            name: np.searchsorted(self.axes[name], values) % len(self.axes[name])
            for name, values in grid.items()
        }
        return {
            name: np.where(self.axes[name][place] == grid[name], place, -1)
            for name, place in places.items()
        }

    def chunks(self, name: str) -> Iterator[tuple[slice, ...]]:
        return pieces(self.arrays[name].shape, self.arrays[name].chunks)

    def chunk_key(self, name: str, chunk: tuple[slice, ...]) -> str:
        return "/".join(
            [
                name,
                "c",
                *(str(cut.start // width) for cut, width in zip(chunk, self.arrays[name].chunks)),
            ]
        )

    def damage(self) -> list[str]:
        """The keys of chunks that fail their checksum, or that lack values which their status calls `ok`."""

        def read(name: str, chunk: tuple[slice, ...]) -> Any:
            try:
                return self.arrays[name][chunk]
            except (ValueError, RuntimeError):
                found.append(self.chunk_key(name, chunk))

        found: list[str] = []
        for name in self.arrays:
            for chunk in (
                self.chunks(name) if name.removesuffix("_status") not in self.variables else ()
            ):
                if (
                    read(name, chunk) is not None
                    and not (Path(self.location) / self.chunk_key(name, chunk)).exists()
                ):
                    found.append(self.chunk_key(name, chunk))
        for name in self.variables:
            for chunk in self.chunks(name):
                status, values = (
                    read(f"{name}_status", chunk),
                    read(name, chunk),
                )  # in this order: a run may be writing
                if (
                    status is not None
                    and values is not None
                    and np.isnan(values[status == Status.OK]).any()
                ):
                    found.append(self.chunk_key(name, chunk))
        return found

    def dataset(self, grid: Grid | None = None) -> "xr.Dataset":
        """The grid, by default all, as a lazy dataset."""
        import xarray as xr

        ds = xr.open_dataset(
            self.location, engine=xr.backends.ZarrBackendEntrypoint, chunks=None, cache=False
        )
        return ds.isel(
            {name: at for name, at in self.indices(grid or {}).items() if len(at) < ds.sizes[name]}
        )
