"""Which files of a result folder sweep wrote, and from what. No other file is ever overwritten."""

import itertools
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from sweep.hashing import file_hash
from sweep.pipeline.atomic import replacing, write_text

log = logging.getLogger(__name__)
_FILE = ".written.json"


class Drawn(BaseModel):
    """A figure's file, its caption, and the number of its curves with each verdict."""

    model_config = ConfigDict(defer_build=True)

    name: str
    file: str
    caption: str
    verdicts: dict[str, int]


class Ledger(BaseModel):
    """The content of `.written.json`.

    hashes: by file, the last two, since a kill may come before the newer file is in place.
    fitted_from, drawn_from, explored_from: the state of the result that exponents.csv, the figures
    and explore.html show.
    fitted_axes, fitted_with: where exponents.csv covers less than the store, and its options.
    verdicts: those in exponents.csv, counted by variable.
    selected: the `--select` of explore.html.
    """

    model_config = ConfigDict(defer_build=True, ser_json_inf_nan="constants")

    hashes: dict[str, list[str]] = {}
    fitted_from: str = ""
    fitted_axes: dict[str, list[Any]] = {}
    fitted_with: dict[str, Any] = {}
    verdicts: dict[str, dict[str, int]] = {}
    drawn_from: str = ""
    figures: list[Drawn] = []
    explored_from: str = ""
    selected: dict[str, Any] = {}

    @classmethod
    def read(cls, folder: Path) -> "Ledger":
        try:
            return cls.model_validate_json((folder / _FILE).read_bytes())
        except (FileNotFoundError, ValidationError):  # then no file counts as ours
            return cls()

    def is_ours(self, folder: Path, name: str) -> bool:
        path = folder / name
        return path.is_file() and file_hash(path) in self.hashes.get(name, [])


@contextmanager
def changing(folder: Path) -> Iterator[Ledger]:
    ledger = Ledger.read(folder)
    yield ledger
    write_text(folder / _FILE, ledger.model_dump_json(indent=1) + "\n")


@contextmanager
def writing(folder: Path, name: str) -> Iterator[Path]:
    """A temporary file that becomes `name`. If the user made or edited that one, it is kept."""
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as temporary:
        yield temporary
        new = file_hash(temporary)
        with changing(folder) as ledger:
            old = file_hash(path) if path.is_file() else None
            if path.exists() and old not in (new, *ledger.hashes.get(name, [])):
                keep(folder, name)
                old = None
            ledger.hashes[name] = [new] if old in (None, new) else [str(old), new]


def keep(folder: Path, name: str) -> None:
    """Move a file into kept/, under a name that is free."""
    first = folder / "kept" / name
    numbered = (first.with_stem(f"{first.stem}-{i}") for i in itertools.count(2))
    target = next(path for path in itertools.chain([first], numbered) if not path.exists())
    target.parent.mkdir(parents=True, exist_ok=True)
    if (folder / name).is_symlink():  # which may be relative
        target.symlink_to((folder / name).resolve())
        (folder / name).unlink()
    else:
        (folder / name).rename(target)
    log.warning(f"Moved {folder / name} to {target}, since it may hold your own work")
