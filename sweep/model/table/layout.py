"""Where the table is in a sheet that a person laid out: under any title, above any footnote."""

import re
import statistics
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

_TOP = 100  # rows among which the header is sought
_SUMMARY = re.compile(r"(grand |sub-?)?(totals?|sum|mean|average):?", re.IGNORECASE)


def tidy(text: object) -> str:
    """One spelling of texts that look the same. Case is kept, since Co is not CO."""
    return unicodedata.normalize("NFC", " ".join(str(text).split()))


@dataclass(frozen=True)
class Row:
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
    shown = ", ".join(map(str, skipped[:10])) + (", …" if len(skipped) > 10 else "")
    return cells, [f"skipped as titles or remarks: row(s) {shown}"] if skipped else []


def _header(rows: list[Row], wanted: Collection[str]) -> int:
    """The first wide row that has a wanted name, or else the first wide row."""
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


def _refuse_totals(cells: pd.DataFrame) -> None:
    """A row of sums would be an example, and the largest of all."""
    if len(cells) < 4:
        return
    last = cells.iloc[-1]
    labelled = any(
        _SUMMARY.fullmatch(cell) and (cells.iloc[:, i] == cell).sum() == 1
        for i, cell in enumerate(last)
    )
    if labelled or _ends_in_sums(cells):
        raise ValueError(
            f"row {last.name} ({', '.join(last.iloc[:3])}) is a total of the rows above; remove it"
        )


def _ends_in_sums(cells: pd.DataFrame) -> bool:
    """Whether the last row is the others' sum in most of its first columns of numbers."""
    numbers = cells.iloc[:, :20].apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    numbers = numbers[:, np.isfinite(numbers).all(axis=0) & (numbers[-1] != 0)]
    sums = np.isclose(numbers[-1], numbers[:-1].sum(axis=0), rtol=1e-3, atol=0)
    sums &= np.count_nonzero(numbers[:-1], axis=0) > 2
    return bool(sums.sum() > len(sums) / 2)
