"""The keys that say which table to learn from, and that table as numbers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from sweep.cells import Array
from sweep.model.axes import choice, listed, suggestion
from sweep.model.table import files
from sweep.model.table.columns import (
    Column,
    group_numbers,
    has_decimal_commas,
    holds_booleans,
    read_column,
    refuse_missing,
)
from sweep.model.table.layout import tidy

_SHOWN = 12  # names in a note


def _names(value: Any) -> tuple[str, ...]:
    if hasattr(value, "__len__") and not len(value):
        return ()
    return tuple(map(tidy, listed(value)))


Names = Annotated[tuple[str, ...], BeforeValidator(_names)]


class TableKeys(BaseModel):
    """The keys of a table, for a model to list among its bases."""

    model_config = ConfigDict(defer_build=True)

    data: Any = Field(
        json_schema_extra={"path": True},
        description="A file, relative to the workflow; or a DataFrame or an array.",
    )
    target: Any = Field(description="The column to predict, a list of columns, or their values.")
    ignore: Names = Field(default=(), exclude=True, description="Columns to leave out.")
    categorical: Names = Field(
        default=(), exclude=True, description="Columns of categories, whatever they look like."
    )
    missing: Annotated[Literal["refuse", "drop"], choice(["refuse", "drop"])] = Field(
        default="refuse",
        exclude=True,
        description="`refuse` a table that lacks a value, or `drop` such rows.",
    )
    groups: Any = Field(
        default=None,
        description="A column, or its values. Rows that share one stay on one side of a split.",
    )
    test: Any = Field(
        default=None,
        json_schema_extra={"path": True},
        description="A fixed test table with the same columns, or a pair `(X, y)`.",
    )


@dataclass(frozen=True)
class Table:
    """The usable rows of `data`, and after them those of `test`.

    inputs (N, d), labels (N, T): with an indicator for each category or class.
    targets: the names of the target's columns. classes: whether that is one column of classes.
    groups: for each row that `data` came with, the number of its group, or −1 if it is left out.
    tested: for each row that `test` came with, whether it is used.
    notes: how it was read.
    """

    inputs: Array
    labels: Array
    targets: list[str]
    classes: bool
    groups: Array
    tested: Array
    notes: list[str]

    @property
    def rows(self) -> int:
        """The usable ones of `data`."""
        return int(np.count_nonzero(self.groups >= 0))

    @property
    def usable_groups(self) -> Array:
        """The group of each of those rows."""
        return self.groups[self.groups >= 0]


@dataclass(frozen=True)
class _Roles:
    """The names of the columns, by their use."""

    inputs: list[str]
    targets: list[str]
    groups: list[str]
    categorical: list[str]
    ignored: list[str]


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    """Start the message of any ValueError with the key that is at fault."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


def load(keys: TableKeys, *, gram: bool = False) -> Table:
    """Read and check the table. gram: whether its inputs are the values of a kernel."""
    with _blaming("data"):
        sheet = files.read(keys.data, () if _holds_values(keys.target) else _target_names(keys))
    for key, given in ("target", keys.target), ("groups", keys.groups):
        with _blaming(key):
            _refuse_another_order(keys.data, given)
    sheet, roles = _with_roles(sheet, keys)
    sheets = {"data": sheet}
    if keys.test is not None:
        with _blaming("test"):
            sheets["test"] = _test_sheet(keys.test, roles)
    columns, used = _read(sheets, roles, drop=keys.missing == "drop")
    inputs = [columns[name].at(used) for name in roles.inputs]
    labels = [columns[name].at(used) for name in roles.targets]
    if len(labels) > 1 and (named := [column.name for column in labels if column.levels]):
        raise ValueError(f"target: {named[0]!r} holds classes, so it must be the only target")
    rows = len(sheet.cells)
    notes = [note for each in sheets.values() for note in each.notes]
    return Table(
        inputs=np.hstack([column.matrix() for column in inputs]),
        labels=np.hstack([column.matrix() for column in labels]),
        targets=roles.targets,
        classes=bool(labels[0].levels),
        groups=_groups([columns[name] for name in roles.groups], used, rows),
        tested=used[rows:],
        notes=notes + _column_notes(inputs, labels, roles, gram),
    )


def _refuse_another_order(table: Any, values: Any) -> None:
    """Pairing rows by position and pairing them by label would then give different examples."""
    if not all(isinstance(each, pd.DataFrame | pd.Series) for each in (table, values)):
        return
    if not table.index.equals(values.index) and Counter(table.index) == Counter(values.index):
        raise ValueError(
            "its index has the labels of the table's rows in another order; pair them by label "
            "with `.loc[table.index]`, or by position with `.to_numpy()`"
        )


def _holds_values(given: Any) -> bool:
    """Whether it is an array, rather than names. A list may be either."""
    return hasattr(given, "__array__") and np.ndim(given) > 0 and not isinstance(given, pd.Index)


def _target_names(keys: TableKeys) -> tuple[str, ...]:
    with _blaming("target"):
        return _names(listed(keys.target)[:_SHOWN])


def _with_roles(sheet: files.Sheet, keys: TableKeys) -> tuple[files.Sheet, _Roles]:
    """The sheet with a column for any values that came beside it, and what each column is for."""
    cells = sheet.cells
    ignored = _find(cells, "ignore", keys.ignore)
    cells, targets = _named_or_added(cells, "target", keys.target)
    cells, groups = _named_or_added(cells, "groups", keys.groups)
    if len(groups) > 1 or set(groups) & set(targets):
        raise ValueError("groups: must be one column, and not the target")
    taken = {*targets, *groups, *ignored}
    inputs = [name for name in cells.columns if name not in taken]
    if not inputs or cells.empty:
        raise ValueError("data: the table needs rows, and a column besides the target")
    categorical = _find(cells, "categorical", keys.categorical)
    return replace(sheet, cells=cells), _Roles(inputs, targets, groups, categorical, ignored)


def _named_or_added(cells: pd.DataFrame, key: str, given: Any) -> tuple[pd.DataFrame, list[str]]:
    """The columns that a key names, or else new ones with the values that it holds."""
    if given is None:
        return cells, []
    one_a_row = isinstance(given, list | tuple | range) and len(given) == len(cells)
    if not (_holds_values(given) or one_a_row):
        with _blaming(key):
            names = _names(listed(given))
        return cells, _find(cells, key, names)
    with _blaming(key):
        added = files.read(files.as_frame(given, key), ()).cells
        if len(added) != len(cells):
            raise ValueError(f"has {len(added):,} rows, but the table has {len(cells):,}")
    for name in added.columns.intersection(cells.columns):
        if not added[name].equals(cells[name]):  # otherwise it is that column, and no input
            added = added.rename(columns={name: f"{key}[{name}]"})
    others = cells.drop(columns=added.columns, errors="ignore")
    return pd.concat([others, added.set_axis(cells.index)], axis=1), list(added.columns)


def _find(cells: pd.DataFrame, key: str, names: Sequence[str]) -> list[str]:
    """The column of each name, or the only one of that name in another case."""
    found = []
    for name in names:
        alike = [other for other in cells.columns if other.casefold() == name.casefold()]
        if name not in alike and len(alike) != 1:
            hint = suggestion(name, cells.columns[:50])
            if name.startswith("-") and name[1:].isdecimal() and len(cells.columns):
                hint = f"columns go by name, and the last is {cells.columns[-1]!r}"
            raise ValueError(f"{key}: the header has no column {name!r}; {hint}")
        found.append(name if name in alike else alike[0])
    return list(dict.fromkeys(found))


def _test_sheet(source: Any, roles: _Roles) -> files.Sheet:
    is_pair = isinstance(source, tuple | list) and len(source) == 2 and np.ndim(source[0]) > 1
    sheet = files.read(source[0] if is_pair else source, roles.targets)
    cells = sheet.cells
    if is_pair:
        with _blaming("y"):
            _refuse_another_order(*source)
        labels = files.as_frame(source[1])
        if labels.shape != (len(cells), len(roles.targets)):
            raise ValueError(
                f"y has shape {labels.shape}, but needs {(len(cells), len(roles.targets))}"
            )
        labels = labels.set_axis(roles.targets, axis=1).set_axis(cells.index)
        cells = pd.concat([cells.drop(columns=roles.targets, errors="ignore"), labels], axis=1)
    if lacking := [name for name in (*roles.inputs, *roles.targets) if name not in cells]:
        raise ValueError(
            f"has no column {lacking[0]!r}; give the columns of data, or a pair (X, y)"
        )
    known = {*roles.inputs, *roles.targets, *roles.groups, *roles.ignored}
    if extra := [name for name in cells.columns if name not in known]:
        raise ValueError(f"has a column {extra[0]!r} that data lacks; remove it")
    return replace(sheet, cells=cells, notes=[f"test: {note}" for note in sheet.notes])


def _read(
    sheets: dict[str, files.Sheet], roles: _Roles, drop: bool
) -> tuple[dict[str, Column], Array]:
    """The columns over the rows of all sheets, which so share their categories; the rows to use."""
    frames = [sheet.cells for sheet in sheets.values()]
    if len(frames) > 1:
        frames[1] = frames[1].rename(index="{} of test".format)
    cells = pd.concat(frames)
    names = [*roles.inputs, *roles.targets]
    semicolons = any(sheet.semicolons for sheet in sheets.values())
    commas = has_decimal_commas(cells[names], semicolons)
    # Joining loses the type where the two tables have different categories.
    categorical = {*roles.categorical, *frames[0].select_dtypes("category")}
    if len(roles.targets) == 1 and holds_booleans(cells[roles.targets[0]]):
        categorical.add(roles.targets[0])
    used = cells.notna().any(axis=1).to_numpy()
    with _blaming("data"):
        columns = {
            name: read_column(cells[name], categorical=name in categorical, decimal_commas=commas)
            for name in names
        }
        columns |= {name: group_numbers(cells[name]) for name in roles.groups}
        of_data = np.arange(len(cells)) < len(frames[0])
        for name, column in columns.items():
            needed = of_data if name in roles.groups else np.ones_like(of_data)
            if not drop:
                refuse_missing(cells[name], column, used & needed)
            used = used & ~(np.isnan(column.values) & needed)
    for key, part in zip(sheets, (used[of_data], used[~of_data])):
        if not part.any():
            raise ValueError(f"{key}: no row is complete; list the emptiest columns in `ignore`")
    return columns, used


def _groups(columns: list[Column], used: Array, rows: int) -> Array:
    """Numbered as they first appear. Without a column, each row is a group."""
    values = columns[0].values if columns else np.arange(len(used))
    ours, tested = values[:rows][used[:rows]], values[rows:][used[rows:]]
    if shared := len(np.intersect1d(ours, tested)):
        raise ValueError(f"groups: {shared:,} are in both data and test; remove them from one")
    groups = np.full(rows, -1)
    groups[used[:rows]] = pd.factorize(ours)[0]
    return groups


def _some(names: Sequence[str]) -> str:
    if len(names) <= _SHOWN:
        return ", ".join(names)
    return f"{', '.join(names[:_SHOWN])} and {len(names) - _SHOWN:,} more"


def _column_notes(
    inputs: list[Column], labels: list[Column], roles: _Roles, gram: bool
) -> list[str]:
    levels = labels[0].levels
    kind = f"{len(levels)} classes ({_some(levels)})" if levels else "numbers"
    notes = [f"target ({_some(roles.targets)}): {kind}"]
    if gram:
        notes.append(f"inputs: a precomputed kernel with {len(inputs):,} columns")
    elif numbers := [column.name for column in inputs if not column.levels]:
        named = len(numbers) <= 100
        notes.append(f"inputs read as numbers: {', '.join(numbers) if named else _some(numbers)}")
    for column in inputs:
        if column.levels:
            alike = len({level.casefold() for level in column.levels}) < len(column.levels)
            remark = "; some differ only in case" if alike else ""
            count, names = len(column.levels), _some(column.levels)
            notes.append(f"input {column.name}: {count} categories ({names}){remark}")
        if any(np.array_equal(column.values, label.values) for label in labels):
            notes.append(f"input {column.name} equals the target; list it in ignore")
    return notes + ([f"ignored: {_some(roles.ignored)}"] if roles.ignored else [])
