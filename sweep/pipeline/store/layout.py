"""The arrays of a new store: their shapes, chunks, codecs and attributes."""

import json
import math
import random
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import zarr
from numpy.typing import DTypeLike
from zarr.codecs import ZstdCodec
from zarr.storage import MemoryStore

from sweep.cells import Status
from sweep.grid import sizes
from sweep.model.base import Coordinate, Variable
from sweep.model.identity.metadata import Metadata
from sweep.pipeline.store.record import Document, Record, token
from sweep.tiling import piece_shape

# Exact values do not compress. This level is nearly a copy, yet shrinks runs of NaN or of a status.
_CODEC = ZstdCodec(level=-5, checksum=True)
# A chunk is rewritten for each few seeds, so it must stay small.
_CHUNK_CELLS, _MOST_SEEDS = 2**16, 256
_SPARE_CELLS, _LEAST_CHOICES = 2**13, 4  # for the random part of its size
_FLAGS = {
    "flag_values": [status.value for status in Status],
    "flag_meanings": " ".join(status.name.lower() for status in Status),
}


def new_record(
    variables: Mapping[str, Variable],
    metadata: Metadata,
    coordinates: dict[str, Coordinate],
    earlier_sizes: dict[str, list[int]],
) -> Record:
    """Of an empty store for the metadata's axes. coordinates: the axes, and the derived ones."""
    arrays, chunk_sizes = {}, {}
    for name, coordinate in coordinates.items():
        values = coordinate.values
        dtype = str if values.dtype.kind == "U" else values.dtype
        attrs = {"long_name": coordinate.description}
        arrays[name] = _document(coordinate.dims, values.shape, values.shape, dtype, None, attrs)
    derived = " ".join(name for name in coordinates if name not in metadata.axes)
    for name, variable in variables.items():
        dims, earlier = variable.all_dims(metadata.row_axes), earlier_sizes.get(name, [])
        shape = [len(metadata.axes[dim]) for dim in dims]
        chunks = _chunk_shape(metadata, dims, earlier)
        attrs = {"long_name": variable.description, "ancillary_variables": f"{name}_status"}
        attrs |= {"coordinates": derived} if derived else {}
        flags = {"long_name": f"status of the {variable.description}"} | _FLAGS
        arrays[name] = _document(dims, shape, chunks, "f8", np.nan, attrs)
        arrays[f"{name}_status"] = _document(dims, shape, chunks, "u1", 0, flags)
        chunk_sizes[name] = [*earlier, math.prod(chunks)]
    return Record(token(), token(), metadata.attrs(), arrays, chunk_sizes)


def _chunk_shape(metadata: Metadata, dims: Sequence[str], earlier: list[int]) -> list[int]:
    """A chunk holds several seeds of one row: one seed each would be too many files.

    Its size differs from that in every earlier generation, and most likely from that in any other
    store. So a dataset that was opened lazily, without sweep, cannot decode what replaces it.
    """
    size = sizes(metadata.axes)
    own = [dim for dim in dims if dim not in metadata.sample_axes]
    piece = dict(zip(own, piece_shape([size[dim] for dim in own], size["n"] * size["seed"])))
    cells = math.prod(piece.values())
    seeds = min(size["seed"], _MOST_SEEDS, max(1, _CHUNK_CELLS // cells))
    seeds += random.SystemRandom().randrange(max(_LEAST_CHOICES, _SPARE_CELLS // cells))
    while seeds * cells in earlier:
        seeds += 1
    return [(piece | {"seed": seeds}).get(dim, 1) for dim in dims]


def _document(
    dims: Sequence[str],
    shape: Sequence[int],
    chunks: Sequence[int],
    dtype: DTypeLike,
    fill: float | None,
    attrs: dict[str, Any],
) -> Document:
    files: dict[str, Any] = {}
    zarr.create_array(
        MemoryStore(files),
        shape=tuple(shape),
        chunks=tuple(chunks),
        dtype=dtype,
        fill_value=fill,
        compressors=_CODEC,
        dimension_names=dims,
        attributes=attrs,
    )
    return json.loads(files["zarr.json"].to_bytes())
