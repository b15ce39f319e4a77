"""Reading a result folder from outside a run, perhaps during one."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from sweep.errors import InputError, RunError
from sweep.pipeline.store.arrays import Store
from sweep.pipeline.store.folder import Folder

Result = TypeVar("Result")


def reading(folder: Folder, read: Callable[[Store], Result]) -> Result:
    """Call `read` on the folder's store, and again if an extension swapped the store meanwhile."""

    def identity() -> tuple[Path, int] | None:
        try:
            return (place, place.stat().st_ino) if (place := folder.current()) else None
        except FileNotFoundError:
            return identity()

    while True:
        if not (before := identity() or identity()):
            raise InputError(f"{folder.path} holds no risk.zarr; `sweep run` makes one")
        try:
            result = read(Store(before[0]))
        except Exception:
            if identity() == before:
                raise
        else:
            if identity() == before:
                return result


def require_whole(store: Store) -> None:
    if damaged := store.damage():
        more = f" and {len(damaged) - 3} more" if len(damaged) > 3 else ""
        raise RunError(
            f"damaged chunk {', '.join(damaged[:3])}{more} in {store.location}; `sweep run` computes it again"
        )
