"""Each column as numbers or as categories, or one message that says why it is neither."""

import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import pandas as pd

from sweep.cells import Array
from sweep.model.table.layout import tidy

_MOST_CATEGORIES = 64  # unless the column is listed as categorical
_MOST_INDICATORS = 2**28  # entries, even then
_MISSING = {"NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>"}
# Among words these may well be categories.
_MISSING_NUMBER = _MISSING | {"None", "na", "-", "--", "–", "—", "?", "."}
_WITH_COMMA = re.compile(r"[-+−]?\d*,\d+([eE][-+]?\d+)?")
_WITH_POINT = re.compile(r"[-+−]?\d*\.\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_QUANTITY = re.compile(r"(\W{0,3}|[A-Z]{3} )\d[\d.,'’ ]*\D{0,5}")  # as in $5, 12% or 1,200 kg


@dataclass(frozen=True)
class Column:
    """values: numbers, or for categories the place of each among the `levels`. NaN is missing."""

    name: str
    values: Array
    levels: tuple[str, ...] = ()

    def at(self, rows: Array) -> "Column":
        """Some of its rows, none of them missing, with only the levels that they have."""
        if not self.levels:
            return Column(self.name, self.values[rows])
        present, codes = np.unique(self.values[rows].astype(int), return_inverse=True)
        return Column(self.name, codes, tuple(self.levels[i] for i in present))

    def matrix(self) -> Array:
        """(N, 1), or an indicator of each level."""
        if not self.levels:
            return self.values[:, None]
        return (self.values[:, None] == np.arange(len(self.levels))).astype(float)


def has_decimal_commas(cells: pd.DataFrame, semicolons: bool) -> bool:
    """Whether most decimals have one. Only between semicolons do 1,234 and 1.234 suggest so."""
    texts = cells.iloc[:1000, :100].select_dtypes(exclude="number").to_numpy().ravel()
    words = [str(cell).strip() for cell in texts]
    commas = [word for word in words if _WITH_COMMA.fullmatch(word)]
    points = [word for word in words if _WITH_POINT.fullmatch(word)]
    if semicolons and all(map(_THOUSANDS.fullmatch, points)):
        return bool(commas or points)
    telling = semicolons or not all(map(_THOUSANDS.fullmatch, commas))
    return telling and len(commas) > len(points)


def read_column(cells: pd.Series, *, categorical: bool, decimal_commas: bool) -> Column:
    """categorical: whether the user says so. All but an empty cell is then a category."""
    categorical |= isinstance(cells.dtype, pd.CategoricalDtype)
    if cells.dtype.kind in "iuf" and not categorical:
        return _finite(cells, cells.to_numpy(dtype=float, na_value=np.nan))
    if not categorical and (plain := _plain_numbers(cells, decimal_commas)) is not None:
        return _finite(cells, plain)
    codes, words = _distinct_words(cells)
    if categorical:
        column = _categories(cells, codes, words, missing=[""])
        if len(column.levels) * len(cells) > _MOST_INDICATORS:
            _refuse_identifiers(column)
        return column
    numbers = [_number(word, decimal_commas) for word in words]
    others = [word for word, x in zip(words, numbers) if x is None]
    texts = [word for word in others if word and word not in _MISSING_NUMBER]
    count = len(words) - len(others)
    if not texts and (count or len(words) < 2):
        return _finite(cells, np.array(numbers, dtype=float)[codes])
    if texts and (problem := _why_not_categories(texts, count)):
        remedy = "write plain numbers, or list the column in `categorical` or `ignore`"
        _refuse_cell(cells, codes == words.index(texts[0]), f"{problem}; {remedy}")
    column = _categories(cells, codes, words, missing=["", *_MISSING])
    if len(column.levels) > min(_MOST_CATEGORIES, max(2, len(cells) // 2)):
        _refuse_identifiers(column, ", or in `categorical` if they are categories")
    return column


def holds_booleans(cells: pd.Series) -> bool:
    """Whether it has only true and false, each in one spelling."""
    if cells.dtype.kind in "iuf" or cells.nunique() > 3:  # with the empty cell
        return False
    words = [word.lower() for word in _distinct_words(cells)[1] if word]
    return sorted(words) == ["false", "true"]


def group_numbers(cells: pd.Series) -> Column:
    """A number for each different cell."""
    codes, words = _distinct_words(cells)
    return Column(str(cells.name), _categories(cells, codes, words, missing=[""]).values)


def refuse_missing(cells: pd.Series, column: Column, rows: Array) -> None:
    """Require a value in each of the rows, which are given as a mask."""
    if (missing := np.isnan(column.values) & rows).any():
        _refuse_cell(
            cells,
            missing,
            f"is a missing value, of which the column has {missing.sum():,}; fill them, "
            'set missing = "drop" to leave such rows out, or list the column in `ignore`',
        )


def _distinct_words(cells: pd.Series) -> tuple[Array, list[str]]:
    """The different cells as text, which is empty for NaN, and which of them each cell is."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    gaps = pd.isna(distinct)
    return codes, ["" if gap else tidy(cell) for cell, gap in zip(distinct, gaps)]


def _plain_numbers(cells: pd.Series, decimal_commas: bool) -> Array | None:
    """What `_number` gives, but sooner, if each cell is a gap or a text that `float` takes."""
    given = ~cells.isin(["", *_MISSING_NUMBER]).to_numpy()
    words, values = cells.to_numpy(dtype=object)[given].tolist(), np.full(len(cells), np.nan)
    try:
        text = "".join(words)
        if not words or "_" in text or (decimal_commas and "." in text):
            return None
        words = [word.replace(",", ".") for word in words] if decimal_commas else words
        values[given] = list(map(float, words))
    except (TypeError, ValueError):
        return None
    return values


def _number(word: str, decimal_commas: bool) -> float | None:
    """By Python's `float`, which rounds correctly and so gives the same digits everywhere."""
    if word.lower() in ("true", "false"):
        return float(word.lower() == "true")
    if "_" in word or word in _MISSING or (decimal_commas and "." in word):
        return None
    try:
        return float((word.replace(",", ".") if decimal_commas else word).replace("−", "-"))
    except ValueError:
        return None


def _finite(cells: pd.Series, values: Array) -> Column:
    if (infinite := np.isinf(values)).any():
        _refuse_cell(cells, infinite, "is not a finite number")
    return Column(str(cells.name), values)


def _categories(
    cells: pd.Series, codes: Array, words: list[str], missing: Collection[str]
) -> Column:
    levels = sorted(set(words) - set(missing))
    places = {level: place for place, level in enumerate(levels)}
    values = np.array([places.get(word, np.nan) for word in words], dtype=float)
    return Column(str(cells.name), values[codes], tuple(levels))


def _why_not_categories(texts: list[str], numbers: int) -> str:
    """Of a column with these different texts, and so many different numbers. Empty if they are."""
    if numbers >= len(texts) or _are_quantities(texts):
        ambiguous = _THOUSANDS.fullmatch(texts[0])
        return "may hold a thousands separator" if ambiguous else "is not a plain number"
    return "is a date or a time" if _are_dates(texts) else ""


def _are_quantities(texts: list[str]) -> bool:
    return sum(bool(_QUANTITY.fullmatch(text)) for text in texts) > len(texts) / 2


def _are_dates(texts: list[str]) -> bool:
    """By most of the first few."""
    return sum(map(_is_date, texts[:20])) > len(texts[:20]) / 2


def _is_date(text: str) -> bool:
    """A month's name or a code such as T1 is a category, so it takes two digits."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about the order of day and month
            pd.Timestamp(text)
    except (ValueError, OverflowError):
        return False
    return len(re.findall(r"\d", text)) > 1


def _refuse_cell(cells: pd.Series, bad: Array, problem: str) -> NoReturn:
    row = int(np.argmax(bad))
    cell = str(cells.iloc[row])
    shown = f"{cell[:60]!r}" if cell else "the empty cell"
    raise ValueError(f"column {cells.name!r}, row {cells.index[row]}: {shown} {problem}")


def _refuse_identifiers(column: Column, other_remedy: str = "") -> NoReturn:
    raise ValueError(
        f"column {column.name!r} holds {len(column.levels):,} different texts, such as "
        f"{column.levels[0][:60]!r}; list it in `ignore`{other_remedy}"
    )
