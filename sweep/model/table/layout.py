"""Where the table is in a sheet that a person laid out: under any title, above any footnote."""

import itertools
import re
import statistics
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sweep.cells import Array

_TOP = 100  # rows among which the header is sought
_SUMMARIES = ("total", "totals", "sum", "mean", "average")
_SUMMARY = re.compile(rf"(grand |sub-?)?({'|'.join(_SUMMARIES)}):?", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(s\.?[de]\.?m?|st(d|andard)?\.? ?(dev(iation)?|err(or)?)?\.?|var(iance)?|median"
    rf"|min(imum)?|max(imum)?|range|count|n):?|{_SUMMARY.pattern}",
    re.IGNORECASE,
)
_COMMENTED = re.compile(r"#+(?P<gap>\s*)(?P<rest>[^\W\d].*)")


def tidy(text: object) -> str:
    """One spelling of texts that look the same. Case is kept, since Co is not CO."""
    return unicodedata.normalize("NFC", " ".join(str(text).split()))


@dataclass(frozen=True)
class Row:
    """number: as the user sees it, from 1."""

    number: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def is_remark(self) -> bool:
        return self.cells[0].startswith("#") and self.filled == 1


def under_header(rows: list[Row], wanted: Collection[str]) -> tuple[pd.DataFrame, list[str]]:
    """The examples under their columns' names, and notes on the rows that were passed over.

    wanted: names that the header should have.
    """
    rows = [row for row in rows if row.filled]
    if len(rows) < 2:
        raise ValueError("it needs a header and rows under it")
    start = _header(rows[:_TOP], wanted)
    header, end = rows[start], len(rows)
    _require_names(header)
    while end > start + 1 and _is_footnote(rows[end - 1], header):
        end -= 1
    body = [row for row in rows[start:end] if row.cells != header.cells and not row.is_remark]
    body = _without_commented(body)
    width = max(i for i, name in enumerate(header.cells, 1) if name)
    for row in body:
        if any(row.cells[width:]):
            raise ValueError(
                f"row {row.number} has more cells than the header in row {header.number} has "
                "names; name every column, and quote any cell that holds the separator"
            )
    cells = pd.DataFrame(
        [row.cells[:width] + [""] * (width - len(row.cells)) for row in body],
        index=[row.number for row in body],
        columns=[header.cells[0].removeprefix("# "), *header.cells[1:width]],
        dtype=object,
    )
    _refuse_totals(cells)
    skipped = sorted({row.number for row in rows} - {header.number, *cells.index})
    if not skipped:
        return cells, []
    shown = ", ".join(map(str, skipped[:10])) + (", …" if len(skipped) > 10 else "")
    return cells, [f"skipped as titles or remarks: row(s) {shown}"]


def _header(rows: list[Row], wanted: Collection[str]) -> int:
    """The first row with a wanted name, or else the first, of those over half the usual width."""
    usual = statistics.median_low(row.filled for row in rows[len(rows) // 2 :])
    wide = [i for i, row in enumerate(rows) if row.filled > usual / 2]
    # A number may as well be a cell of the table.
    names = {name.casefold() for name in wanted if not name.isdecimal()}
    with_name = (i for i in wide if names & {tidy(cell).casefold() for cell in rows[i].cells})
    return next(with_name, wide[0])


def _require_names(header: Row) -> None:
    """Numbers pass for names only if they count the columns, as pandas writes them."""
    numbers = pd.to_numeric(pd.Series([cell for cell in header.cells if cell]), errors="coerce")
    if numbers.notna().all() and not (numbers.iloc[0] in (0, 1) and (np.diff(numbers) == 1).all()):
        raise ValueError(f"row {header.number} holds only numbers; add a header of column names")


def _is_footnote(row: Row, header: Row) -> bool:
    """Several words or a rule, alone in a row. One word may be an example that lacks cells."""
    first = row.cells[0]
    return row.filled == 1 < header.filled and (" " in first or first.startswith(("```", "---")))


def _without_commented(rows: list[Row]) -> list[Row]:
    """A # before a word comments a row out, unless it is part of a name such as #1 or #fff."""
    firsts = {row.cells[0] for row in rows}
    unusual = sum(row.cells[0].startswith("#") for row in rows) < len(rows) / 2
    marked = filter(None, map(_COMMENTED.fullmatch, firsts))
    commented = {mark[0] for mark in marked if mark["rest"] in firsts or (mark["gap"] and unusual)}
    return [row for row in rows if row.cells[0] not in commented]


def _refuse_totals(cells: pd.DataFrame) -> None:
    """A row of sums would be an example, and the largest of all."""
    if len(cells) < 4:
        return
    for place in _summary_rows(cells):
        row = cells.iloc[place]
        raise ValueError(
            f"row {row.name} ({', '.join(row.iloc[:3])}) is a total or a summary of other rows; "
            "remove it, and any like it"
        )


def _summary_rows(cells: pd.DataFrame) -> Iterator[int]:
    numbers = _numbers(cells)
    for column in cells.to_numpy().T:
        text = "".join(column).lower()  # far quicker than matching each cell
        if any(word in text for word in _SUMMARIES):
            words = sorted(filter(_SUMMARY.fullmatch, set(column)))
            yield from _labelled_ends(column, words)
            yield from _labelled_blocks(column, words, numbers)
    if _sums_up(numbers[-1], numbers[:-1], or_mean=False):
        yield len(cells) - 1


def _labelled_ends(column: Array, words: list[str]) -> Iterator[int]:
    """Rows with a word that no other has: the first, or the last but for other statistics."""
    for word in words:
        place, *others = np.flatnonzero(column == word)
        if not others and (place == 0 or all(map(_STATISTIC.fullmatch, column[place + 1 :]))):
            yield int(place)


def _labelled_blocks(column: Array, words: list[str], numbers: Array) -> Iterator[int]:
    """A word is no category if most of its rows sum up the block above them, or that below."""
    edges = np.flatnonzero(np.isin(column, words))
    first, *later = np.split(numbers, edges)
    blocks = [first, *(block[1:] for block in later)]  # each later one starts with a labelled row
    for word, beside in itertools.product(words, (blocks[:-1], blocks[1:])):
        rows = [(place, block) for place, block in zip(edges, beside) if column[place] == word]
        found = [place for place, block in rows if _sums_up(numbers[place], block, or_mean=True)]
        if len(found) > len(rows) / 2:
            yield int(found[0])


def _numbers(cells: pd.DataFrame) -> Array:
    """Of the first columns, with NaN for any other text."""
    return cells.iloc[:, :20].apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)


def _sums_up(row: Array, block: Array, *, or_mean: bool) -> bool:
    """Whether the row is the block's sum in most of their columns of numbers."""
    if len(block) < 3:
        return False
    usable = np.isfinite(block).all(axis=0) & np.isfinite(row) & (row != 0)
    row, block = row[usable], block[:, usable]
    matches = np.isclose(row, block.sum(axis=0), rtol=1e-3, atol=0)
    if or_mean:
        matches |= np.abs(row - block.mean(axis=0)) < 0.005 * np.ptp(block, axis=0)
    matches &= np.count_nonzero(block, axis=0) > 2
    return bool(matches.sum() > len(matches) / 2)
