"""A result folder: who may write to it, and how its files change without a moment at which a kill loses work."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from sweep.errors import InputError

MARK = "<!-- Written by sweep. Delete this line to keep your edits. -->"


class Folder:
    def __init__(self, path: str | Path) -> None:
        path = Path(path).expanduser()
        self.path = path.parent if path.name == "risk.zarr" else path
        self.store = self.path / "risk.zarr"
        self.next = self.path / "risk.zarr.next"
        self._previous = self.path / "risk.zarr.previous"

    def current(self) -> Path | None:
        """Where the store is: during a swap, or after a kill in one, under its next name."""
        if self.store.exists():
            return self.store
        return self.next if self._previous.exists() and self.next.exists() else None

    def page_is_ours(self) -> bool:
        page = self.path / "README.md"
        return page.is_file() and page.read_bytes().startswith(MARK.encode())

    def require_ours(self) -> None:
        """Refuse a folder with other files, unless a store or a result page shows that it is a result folder."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"out: {self.path} is a file; choose a folder")
        if self.path.exists() and not self.current() and not self.page_is_ours():
            others = sorted(
                path.name
                for path in self.path.iterdir()
                if path != self.next and path.name[0] != "."
            )
            if others:
                raise InputError(
                    f"out: {self.path} holds files that sweep did not write, such as {others[0]}; choose another"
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
                f"another run is writing to {self.path}; wait for it, or choose another out"
            ) from None
        except (PermissionError, NotADirectoryError, FileNotFoundError) as error:
            raise InputError(f"out: cannot write to {self.path}: {error.strerror}") from None
        try:
            if self.current() == self.next:
                self.next.rename(self.store)
            self._tidy()
            for torn in self.store.rglob("*.partial"):
                torn.unlink()
            yield
        finally:
            lock.release()

    def _tidy(self) -> None:
        for leftover in self.next, self._previous:
            shutil.rmtree(leftover, ignore_errors=True)

    @contextmanager
    def replacing_store(self) -> Iterator[Path]:
        """A place to build the next store, which then replaces the present one by two renames."""
        try:
            yield self.next
            if self.store.exists():
                for path in filter(
                    Path.is_file, self.next.rglob("*")
                ):  # a power cut must not find both incomplete
                    with path.open("rb+") as file:
                        os.fsync(file.fileno())
                self.store.rename(self._previous)
            self.next.rename(self.store)
        finally:
            if self.current() != self.next:
                self._tidy()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file that becomes `path` if all goes well."""
    path.parent.mkdir(exist_ok=True)
    temporary = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
