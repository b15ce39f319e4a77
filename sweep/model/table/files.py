"""A file or an array as named columns of cells. What the cells mean is for `columns` to say."""

import bz2
import csv
import gzip
import io
import lzma
import os
import warnings
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from sweep.cells import Array
from sweep.model.table.layout import Row, tidy, under_header

_SNIFFED_LINES = 200
_DAMAGE = (OSError, EOFError, KeyError, csv.Error, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Sheet:
    """cells: its index holds each row's number as the user sees it.

    semicolons: whether they separate the cells, as they do where a comma is the decimal mark.
    notes: what was passed over.
    """

    cells: pd.DataFrame
    semicolons: bool = False
    notes: list[str] = field(default_factory=list)


def read(source: object, wanted: Collection[str]) -> Sheet:
    """From a path, a DataFrame or an array. wanted: names by which to know a file's header."""
    if isinstance(source, str | os.PathLike):
        sheet = _read_file(Path(source).expanduser(), wanted)
    else:
        sheet = Sheet(as_frame(source))
    cells = sheet.cells.rename(columns=tidy)
    # A column with no name is a saved index.
    named = [bool(name) and not name.startswith("Unnamed: ") for name in cells.columns]
    notes = [] if all(named) else [f"skipped: {named.count(False)} column(s) with no name"]
    cells = cells.loc[:, named]
    if cells.columns.has_duplicates:
        name = cells.columns[cells.columns.duplicated()][0]
        raise ValueError(f"two columns are called {name!r}; rename or remove one")
    return replace(sheet, cells=cells, notes=sheet.notes + notes)


def as_frame(values: Any, name: str = "") -> pd.DataFrame:
    """Columns that have no names get this one, with their numbers if there are several."""
    if isinstance(values, pd.DataFrame | Mapping):
        return pd.DataFrame(values)
    if isinstance(values, pd.Series | pd.Categorical):
        return pd.DataFrame({getattr(values, "name", None) or name or "0": values})
    if hasattr(values, "columns"):  # another library's DataFrame
        return pd.DataFrame({key: np.asarray(values[key]) for key in values.columns})
    array = np.ma.asarray(values.toarray() if hasattr(values, "toarray") else values)
    if not array.ndim or not array.size:
        raise ValueError(f"must be a file, a DataFrame or an array with rows, not {values!r:.60}")
    if array.dtype.names:
        return _with_gaps(array)
    flat = array.reshape(len(array), -1)
    names = [f"{name}[{i}]" if name else str(i) for i in range(flat.shape[1])]
    return _with_gaps(flat).set_axis([name] if name and len(names) == 1 else names, axis=1)


def _with_gaps(array: np.ma.MaskedArray) -> pd.DataFrame:
    """A masked entry is a missing value, whatever it hides."""
    cells = pd.DataFrame(array.data)
    return cells if array.mask is np.ma.nomask else cells.mask(pd.DataFrame(array.mask))


def _read_file(path: Path, wanted: Collection[str]) -> Sheet:
    suffix = path.suffix.lower()
    try:
        if suffix in (".npy", ".npz"):
            return Sheet(_arrays(np.load(path)))
        if suffix in (".parquet", ".pq"):
            return Sheet(_parquet(path))
        if suffix in (".xls", ".ods", ".numbers"):
            raise ValueError("this format is not read; save it as .xlsx or .csv")
        if suffix in (".xlsx", ".xlsm"):
            rows, separator = _workbook(path), ""
        else:
            rows, separator = _text(path)
        cells, notes = under_header(rows, wanted)
        return Sheet(cells, separator == ";", notes)
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text; save it as UTF-8, which Excel calls 'CSV UTF-8'"
    except (ValueError, *_DAMAGE) as error:
        problem = getattr(error, "strerror", None) or str(error)
    raise ValueError(f"cannot read {path}: {problem}")


def _arrays(loaded: Array | np.lib.npyio.NpzFile) -> pd.DataFrame:
    if isinstance(loaded, np.ndarray):
        return as_frame(loaded)
    with loaded:
        arrays = dict(loaded)
    if len({array.shape[:1] for array in arrays.values()}) != 1:
        raise ValueError("its arrays must all have one row for each example")
    return pd.concat([as_frame(array, name) for name, array in arrays.items()], axis=1)


def _parquet(path: Path) -> pd.DataFrame:
    try:
        with path.open("rb") as file:
            return pd.read_parquet(file)
    except ImportError:
        raise ValueError("Parquet needs `pip install 'krr-sweep[parquet]'`") from None


def _workbook(path: Path) -> list[Row]:
    """Its first sheet, with the values that its formulas had when it was saved."""
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles
        sheet = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets[0]
        sheet.reset_dimensions()  # which some programs write wrongly
        return [
            Row(number, ["" if cell is None else str(cell).strip() for cell in cells])
            for number, cells in enumerate(sheet.iter_rows(values_only=True), 1)
        ]


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} files; unpack the one that is the table")
        return archive.open(names[0])


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def _text(path: Path) -> tuple[list[Row], str]:
    """The rows, and what separates their cells."""
    import clevercsv

    opener = _OPENERS.get(path.suffix.lower(), lambda path: path.open("rb"))
    with io.TextIOWrapper(opener(path), encoding="utf-8-sig") as file:
        lines = file.readlines()
    if any("\0" in line for line in lines):
        raise ValueError("it holds NUL bytes, so it is damaged or not UTF-8 text; save it as UTF-8")
    start = "".join(lines[:_SNIFFED_LINES])[:50_000]
    dialect = clevercsv.Detector().detect(start, delimiters=list(",;\t|"))
    if not (dialect and dialect.delimiter):
        raise ValueError("found no columns; put commas, semicolons, tabs or bars between cells")
    reader = csv.reader([*lines, ""], delimiter=dialect.delimiter, skipinitialspace=True)
    rows = [Row(reader.line_num, list(map(str.strip, cells))) for cells in reader]
    if rows[-1].cells:  # it has swallowed the empty line that was added
        opened = rows[-2].number + 1 if len(rows) > 1 else 1
        raise ValueError(f"a quote in row {opened} is never closed")
    return rows, dialect.delimiter
