"""A result folder: who may write to it, and how its store is replaced without risk to any work."""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from sweep.errors import InputError
from sweep.pipeline.atomic import remove_torn_files
from sweep.pipeline.store.record import token

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
PAGE_MARK = "<!-- Written by sweep"


class Folder:
    """The folder that a run's `out` names.

    To replace the store, a sibling `risk.zarr.next-T` is built, for a random T. Then the store
    is renamed to `risk.zarr.previous-T`, and the sibling takes its place.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        path = Path(path).expanduser()
        self.path = path.parent if path.name == "risk.zarr" else path
        self.page = self.path / "README.md"
        link = self.path / "risk.zarr"
        self.store = link.resolve() if link.is_symlink() else link  # it grows on its own disk

    def _sibling(self, role: str, suffix: str) -> Path:
        return self.store.with_name(f"{self.store.name}.{role}{suffix}")

    def _siblings(self, role: str) -> dict[str, Path]:
        """By suffix. Format 1 had none, and so may a backup of the user's."""
        pattern = re.compile(re.escape(f"{self.store.name}.{role}") + r"(-[0-9a-f]{32})?")
        entries = list(self.store.parent.iterdir()) if self.store.parent.is_dir() else []
        found = ((pattern.fullmatch(entry.name), entry) for entry in entries)
        return {match[1] or "": entry for match, entry in found if match}

    def current(self) -> Path | None:
        """Where the store is. Between the two renames, it stands under its next name."""
        if self.store.is_file() or (self.store.is_dir() and any(self.store.iterdir())):
            return self.store
        complete = self._siblings("previous")
        following = self._siblings("next")
        return next((path for suffix, path in following.items() if suffix in complete), None)

    def page_is_ours(self) -> bool:
        return self.page.is_file() and PAGE_MARK.encode() in self.page.read_bytes()

    def require_ours(self) -> None:
        """Refuse a folder with other files, unless a store or a page marks it as a result."""
        if (self.path / "risk.zarr").is_symlink() and not self.store.parent.is_dir():
            raise InputError(f"out: risk.zarr is a link into {self.store.parent}, which is missing")
        if not self.path.exists() or self.current() or self.page_is_ours():
            return
        if not self.path.is_dir():
            raise InputError(f"out: {self.path} is a file; choose a folder")
        names = (entry.name for entry in self.path.iterdir())
        if others := sorted(name for name in names if not name.startswith((".", "risk.zarr"))):
            raise InputError(
                f"out: {self.path} holds files that sweep did not write, such as {others[0]}; "
                "choose another"
            )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder's lock, and finish or undo what a killed run left."""
        lock = FileLock(self.path / ".lock", timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(
                f"another run is writing to {self.path}; wait for it, or choose another out. "
                f"If none is, the file system lacks locks: delete {lock.lock_file}"
            ) from None
        except (PermissionError, NotADirectoryError, FileNotFoundError) as error:
            raise InputError(f"out: cannot write to {self.path}: {error.strerror}") from None
        except (OSError, NotImplementedError) as error:
            if getattr(error, "errno", errno.ENOSYS) not in _NO_LOCKS:
                raise
            raise InputError(
                f"out: the file system of {self.path} has no locks; choose a folder on another, "
                "and make its risk.zarr a link to this one if the store must lie here"
            ) from None
        try:
            self._recover()
            yield
        finally:
            lock.release()

    def _recover(self) -> None:
        if (current := self.current()) and current != self.store:
            current.rename(self.store)
        for role in "next", "previous":
            for suffix, leftover in self._siblings(role).items():
                if suffix:
                    shutil.rmtree(leftover, ignore_errors=True)
        remove_torn_files(self.store)

    @contextmanager
    def next_store(self, *, replaces: bool) -> Iterator[Path]:
        """A place to build a store. Unless it `replaces` one, another run's store stops it."""
        suffix = f"-{token()}"
        following, previous = self._sibling("next", suffix), self._sibling("previous", suffix)
        try:
            following.mkdir()
            yield following
            if replaces:
                _flush_to_disk(following)  # a power cut must not find both incomplete
                self.store.rename(previous)
            following.rename(self.store)
        finally:
            if self.current() != following:
                shutil.rmtree(following, ignore_errors=True)
                shutil.rmtree(previous, ignore_errors=True)


def _flush_to_disk(folder: Path) -> None:
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())
