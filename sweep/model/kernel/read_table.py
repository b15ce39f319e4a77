"""A user's table as numbers, or one message that says why it cannot be."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sweep.cells import Array
from sweep.model.axes import suggestion

_MAX_CATEGORIES = 64


def read_table(source: Any, target: str, ignore: Sequence[str]) -> tuple[Array, Array]:
    """Inputs (N, d) and labels (N,) from a file or a DataFrame. Text columns become indicators."""
    frame = source if isinstance(source, pd.DataFrame) else _read(Path(source).expanduser())
    frame = frame.rename(columns=lambda name: str(name).strip()).dropna(how="all")
    # A column with no name is a saved index, or what a trailing separator leaves.
    frame = frame.loc[
        :, [not name.startswith("Unnamed: ") and name != "" for name in frame.columns]
    ]
    if frame.columns.has_duplicates:
        raise ValueError(
            f"data: two columns are called {frame.columns[frame.columns.duplicated()][0]!r}"
        )
    target, ignore = (
        _column(frame, "target", target),
        [_column(frame, "ignore", name) for name in ignore],
    )
    inputs = [
        _numbers(frame[name], text=True) for name in frame.columns if name not in (target, *ignore)
    ]
    if not inputs or frame.empty:
        raise ValueError("data: the table needs rows, and a column besides the target")
    return np.hstack(inputs), _numbers(frame[target], text=False)[:, 0]


def _column(frame: pd.DataFrame, key: str, name: str) -> str:
    """The column of that name, or the only one of that name in another case."""
    found = (
        [name]
        if name in frame
        else [other for other in frame if other.casefold() == name.casefold()]
    )
    if len(found) != 1:
        hint = suggestion(name, frame.columns[:50])
        raise ValueError(
            f"{key}: the header, which must be the first line, has no column {name!r}; {hint}"
        )
    return found[0]


def _read(path: Path) -> pd.DataFrame:
    """A frame whose index is the row's number as the user sees it."""
    try:
        if path.suffix.lower() == ".npz":
            with np.load(path) as arrays:
                if len({arrays[name].shape[:1] for name in arrays}) != 1:
                    raise ValueError("its arrays must all have one row for each example")
                return pd.concat([_columns(name, arrays[name]) for name in arrays], axis=1)
        with path.open(encoding="utf-8-sig") as file:
            header = file.readline()
        frame = pd.read_csv(
            path,
            sep=max(",;\t|", key=header.count),
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        remedies = {
            UnicodeDecodeError: "; save it as UTF-8",
            pd.errors.ParserError: "; the first line must be the header",
        }
        remedy = remedies.get(type(error), "")
        raise ValueError(f"data: cannot read {path}: {str(error).strip()}{remedy}") from None
    if not isinstance(frame.index, pd.RangeIndex):
        raise ValueError(
            f"data: the rows of {path} have more cells than its first line, "
            "which must be the header"
        )
    return frame.set_axis(frame.index + 2)


def _columns(name: str, array: Array) -> pd.DataFrame:
    flat = array.reshape(len(array), -1)
    return pd.DataFrame(
        flat,
        columns=[name] if flat.shape[1] == 1 else [f"{name}[{i}]" for i in range(flat.shape[1])],
    )


def _numbers(column: pd.Series, *, text: bool) -> Array:
    """One column (N, 1); or if it is text and that is allowed, an indicator of each value."""

    def refuse(bad: Any, problem: str) -> None:
        if bad.any():
            row = np.argmax(bad)
            (cell,) = column.iloc[[row]].tolist()
            raise ValueError(
                f"data: column {column.name!r}, row {column.index[row]}: {problem.format(cell)}"
            )

    refuse(
        column.isna(), "the cell is empty; fill it, drop the row, or list the column in `ignore`"
    )
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(dtype=float)
        refuse(~np.isfinite(values), "{!r} is not a finite number")
        return values[:, None]
    words = column.astype(str).str.split().str.join(" ")
    refuse(words == "", "the cell is empty; fill it, drop the row, or list the column in `ignore`")
    values = pd.to_numeric(words, errors="coerce").to_numpy(dtype=float)
    if np.isfinite(values).all():
        return words.to_numpy().astype(float)[:, None]
    # Numbers in another spelling, and dates, must not pass for categories.
    if not text or words.str.match(r"\W{0,3}\d").any():
        remedy = "write plain numbers with a decimal point" + (
            ", or list the column in `ignore`" if text else ""
        )
        refuse(~np.isfinite(values), "{!r} is not a number; " + remedy)
    codes, categories = pd.factorize(words.str.casefold())
    if len(categories) > min(_MAX_CATEGORIES, max(2, len(words) // 2)):
        raise ValueError(
            f"data: column {column.name!r} holds {len(categories)} different texts; "
            "list it in `ignore`"
        )
    return np.eye(len(categories))[codes]
