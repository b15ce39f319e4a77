"""Finding what is damaged in a store, and mending it."""

import logging
from collections.abc import Callable, Iterator

import numpy as np

from sweep.cells import Array, Status
from sweep.errors import RunError
from sweep.model.base import Coordinate
from sweep.pipeline.store import record as records
from sweep.pipeline.store.arrays import Chunk, Store

log = logging.getLogger(__name__)


def damaged_chunks(store: Store, read_values: bool = True) -> list[str]:
    """The keys of chunks that fail their checksum, are another generation's, or have been lost.

    read_values: if false, a chunk of values that ends with its own stamp is taken to be whole.
    """
    found: list[str] = []
    for name in store.arrays:
        if name in store.variables:
            found += _damaged_cells(store, name, read_values)
        elif name.removesuffix("_status") not in store.variables:
            found += _damaged_coordinate(store, name)
    return found


def _damaged_coordinate(store: Store, name: str) -> Iterator[str]:
    (chunk,) = store.chunks_of(name)
    values = _read(store, name, chunk) if store.written(name) else None
    if values is None or (name in store.axes and values.tolist() != store.axes[name].tolist()):
        yield store.key(name, chunk)


def _damaged_cells(store: Store, name: str, read_values: bool) -> Iterator[str]:
    status_name = f"{name}_status"
    written = store.written(status_name) | store.written(name)
    for chunk in store.chunks_of(name):
        status_key, key = store.key(status_name, chunk), store.key(name, chunk)
        if status_key not in written and key not in written:
            continue
        written -= {status_key, key}
        # In this order, since a run may be writing.
        if (status := _read(store, status_name, chunk)) is None:
            yield status_key
        elif read_values or not (store.path and store.chunks.is_stamped(store.path, key)):
            values = _read(store, name, chunk)
            if values is None or (np.isnan(values) & (status == Status.OK.value)).any():
                yield key
    yield from sorted(written)  # what is left lies outside the array


def _read(store: Store, name: str, chunk: Chunk) -> Array | None:
    try:
        return store.arrays[name].get_basic_selection(chunk)  # faster than indexing
    except (ValueError, RuntimeError, MemoryError):  # a damaged header may claim any length
        return None


def hide_damage(store: Store, read_values: bool = True) -> list[str]:
    """The damaged files. From now on their cells read as pending, though nothing is written."""
    assert store.path
    chunks = damaged_chunks(store, read_values)
    store.chunks.hidden |= {each for key in chunks for each in _with_partner(store, key)}
    return [*records.damaged_files(store.path, store.record), *chunks]


def describe(key: str) -> str:
    return f"chunk {key}" if "/c/" in key else f"metadata file {key}"


def _with_partner(store: Store, key: str) -> list[str]:
    """The keys of the status and the values, in that order. A coordinate has no such pair."""
    name, _, chunk = key.partition("/")
    variable = name.removesuffix("_status")
    if variable not in store.variables:
        return []
    return [f"{variable}_status/{chunk}", f"{variable}/{chunk}"]


def repair(
    store: Store, damaged: list[str], coordinates: Callable[[], dict[str, Coordinate]]
) -> None:
    """Rewrite metadata and coordinates, and make the cells of damaged chunks pending.

    The status goes first, so a kill leaves no cell falsely done. Taking the store over has
    restored its record and its root, and a store of format 1 is about to be replaced.
    """
    assert store.path
    for key in damaged:
        log.warning(f"Damaged {describe(key)}: restoring it")
    if store.record.is_format_1:
        return
    for key in damaged:
        name = key.split("/")[0]
        if key == f"{name}/zarr.json":
            records.write_array_document(store.path, store.record, name)
        elif keys := _with_partner(store, key):
            for each in keys:
                (store.path / each).unlink(missing_ok=True)
        elif "/c/" in key:
            store.write_coordinates({name: coordinates()[name]})


def require_whole(store: Store) -> None:
    if damaged := damaged_chunks(store):
        more = f" and {len(damaged) - 3} more" if len(damaged) > 3 else ""
        raise RunError(
            f"damaged chunk {', '.join(damaged[:3])}{more} in {store.path}; "
            "`sweep run` computes it again"
        )
