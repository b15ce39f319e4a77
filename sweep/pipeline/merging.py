"""Joining stores that were computed apart."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from itertools import chain
from typing import TYPE_CHECKING

from sweep.cells import Status
from sweep.errors import InputError, RunError
from sweep.grid import sizes
from sweep.model.base import Coordinate
from sweep.model.identity import compare
from sweep.model.identity.metadata import FORMAT_VERSION, Metadata
from sweep.model.restore import class_of, coordinates
from sweep.pipeline.compute import machine
from sweep.pipeline.report.write import Outputs, mark_unfinished
from sweep.pipeline.result import Result, loaded
from sweep.pipeline.store import integrity
from sweep.pipeline.store.arrays import Store
from sweep.pipeline.store.extend import variable_changes
from sweep.pipeline.store.folder import Folder
from sweep.pipeline.store.reader import reading
from sweep.pipeline.store.union import Union, require_room_for_users_arrays
from sweep.pipeline.terminal import interruption, notices_as_warnings
from sweep.pipeline.workflow.limits import check_size
from sweep.pipeline.workflow.schema import Report

if TYPE_CHECKING:
    import xarray as xr

log = logging.getLogger(__name__)
_MOST_NAMED = 10


def merge(
    out: str | os.PathLike[str],
    *parts: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    plots: bool = True,
) -> "xr.Dataset":
    """Join the cells of stores with the same settings, then fit and draw.

    Their axes may differ. Order and repeats do not matter, and the parts are only read. Two `ok`
    values that disagree stop it, with no cell changed.

    Parameters
    ----------
    out : str or path
        The result folder. If it has a store, that is joined too.
    *parts : str or path
        Result folders, such as those of `sweep.run(..., part="3/16")`; or one list of them.
    plots : bool
        Whether `out` gets figures as well as exponents.

    Returns
    -------
    xarray.Dataset
        All that `out` then holds.

    Examples
    --------
    >>> import sweep
    >>> keys = dict(features="gaussian", n=8, a=1, b=1, r=1, seeds=4)
    >>> for i in 1, 2:
    ...     _ = sweep.run(**keys, part=f"{i}/2", out=f"part-{i}")
    >>> int(sweep.merge("whole", "part-1", "part-2", plots=False).bias.count())
    4
    """
    groups = ([part] if isinstance(part, str | os.PathLike) else part for part in parts)
    folders = [Folder(path) for group in groups for path in group]
    try:
        with notices_as_warnings(), merged(Folder(out), folders, plots=plots) as result:
            return loaded(result.dataset(), "the result, unlike `sweep merge`,")
    except KeyboardInterrupt:
        raise interruption("Nothing is lost; the same call starts the merge again.") from None


@contextmanager
def merged(folder: Folder, parts: Sequence[Folder], *, plots: bool) -> Iterator[Result]:
    """Do the merge, then hold the folder's lock while the caller reads the result."""
    if not parts:
        raise InputError("merge: name at least one result folder to read")
    folder.require_ours()
    distinct = {part.store.resolve(): part for part in parts if not _never_began(part)}
    others = [_whole(part) for path, part in distinct.items() if path != folder.store.resolve()]
    others.sort(key=lambda store: (store.metadata.name, store.record.attrs["workflow"]))
    if not folder.current():
        _union(None, others or [_whole(folder)])  # refuse before the folder is made
    try:
        with folder.claimed():
            old = _whole(folder) if folder.current() else None
            union = _union(old, others)
            log.info(f"Fits and figures follow the workflow of {(old or others[-1]).path}")
            stored = sum(store.stored_bytes() for store in [*others, old] if store)
            machine.require_disk(stored, folder.store)
            if old:
                old.take_over()
            store = union.write(folder, partial(mark_unfinished, folder, union.metadata.name))
            result = Result.of(store, store.axes, store.metadata.listed)
            if result.counts.total(Status.PENDING):
                _name_missing_parts(store.metadata.parts)
            Outputs(folder, result, Report.of(union.metadata.run_keys())).write_all(plots=plots)
            yield result
    except OSError as error:
        raise RunError(f"{error}. Nothing is lost; the same command starts again") from error


def _never_began(part: Folder) -> bool:
    """Whether it is the folder of a run that was stopped before it had a store."""
    if not part.path.is_dir() or part.current():
        return False
    part.require_ours()
    log.warning(f"{part.path} is left out, since it has no cells yet")
    return True


def _name_missing_parts(parts: list[tuple[int, int]]) -> None:
    """Each part is (number, count). Sweeps that were divided in other ways may be among them."""
    present = set(parts)
    for count in sorted({count for _, count in present}):
        missing = [number for number in range(1, count + 1) if (number, count) not in present]
        if missing:
            named = ", ".join(f"{number}/{count}" for number in missing[:_MOST_NAMED])
            more = f" and {len(missing) - _MOST_NAMED:,} more" if len(missing) > _MOST_NAMED else ""
            log.warning(f"The merge lacks all or some of part {named}{more}, so cells are pending")


def _whole(folder: Folder) -> Store:
    def checked(store: Store) -> Store:
        integrity.require_whole(store)
        if kind := class_of(store.metadata):
            store.metadata = compare.with_defaults(store.metadata, kind)
        return store

    return reading(folder, checked)


def _union(old: Store | None, others: list[Store]) -> Union:
    """The workflow of the result is that of the old store, or else of the last part."""
    stores = [*others, old] if old else others
    last, variables = stores[-1], stores[0].declared()

    def joined(metadata: Metadata, store: Store) -> Metadata:
        changes = [*_changes(metadata, store), *variable_changes(variables, store.declared())]
        if changes:
            other = next((each for each in stores if _changes(each.metadata, store)), stores[0])
            raise InputError(
                f"{store.path} holds other numbers than {other.path}: {'; '.join(changes[:3])}"
            )
        return compare.merged(metadata, store.metadata)

    metadata = reduce(joined, stores, stores[0].metadata).changed(format_version=FORMAT_VERSION)
    check_size(variables, metadata.sample_axes, sizes(metadata.axes), "the union of the stores")
    if old:
        require_room_for_users_arrays(old, metadata)
    return Union(metadata, variables, _coordinates(metadata, last), old, others)


def _changes(metadata: Metadata, store: Store) -> list[str]:
    in_code = compare.code_changes(metadata, store.metadata).values()
    return [*compare.setting_changes(metadata, store.metadata), *chain.from_iterable(in_code)]


def _coordinates(metadata: Metadata, store: Store) -> dict[str, Coordinate]:
    """Without the class of a user's model, only what does not lie along a longer axis is known."""
    if kind := class_of(metadata):
        fields = (kind.model_fields.keys() & store.arrays.keys()) - {*metadata.axes}
        arrays = {key: store.arrays[key][...] for key in fields if store.dims(key) == ("mode",)}
        return coordinates(metadata, kind, arrays)
    grown = store.outgrown_by(metadata)
    found = {axis: Coordinate((axis,), values, axis) for axis, values in metadata.axes.items()}
    for name, array in store.arrays.items():
        is_cells = name.removesuffix("_status") in store.variables
        if not (is_cells or name in found or grown & {*store.dims(name)}):
            found[name] = Coordinate(store.dims(name), array[...], array.attrs["long_name"])
    return found
