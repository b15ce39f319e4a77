"""Reading a result folder from outside a run, perhaps during one."""

from collections.abc import Callable
from typing import TypeVar

from sweep.errors import InputError
from sweep.pipeline.store import record as records
from sweep.pipeline.store.arrays import Store
from sweep.pipeline.store.folder import Folder

Answer = TypeVar("Answer")


def reading(folder: Folder, read: Callable[[Store], Answer]) -> Answer:
    """Call `read` on the folder's store, and again if the store was replaced meanwhile."""
    while True:
        store = _opened(folder)
        try:
            result = read(store)
        except Exception:
            if _is_current(folder, store):
                raise
        else:
            if _is_current(folder, store):
                return result


def _opened(folder: Folder) -> Store:
    """A rename can come between finding the store and reading its record, so look twice."""
    try:
        return _open(folder)
    except (InputError, FileNotFoundError):
        return _open(folder)


def _open(folder: Folder) -> Store:
    if not (path := folder.current()):
        raise InputError(f"{folder.path} holds no risk.zarr; `sweep run` makes one")
    return Store.open(path)


def _is_current(folder: Folder, store: Store) -> bool:
    try:
        path = folder.current()
        if path is None or path != store.path:
            return False
        return records.read(path).generation == store.record.generation
    except (InputError, FileNotFoundError):
        return False
