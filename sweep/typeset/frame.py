"""A DataFrame of text, whose LaTeX compiles and whose Markdown shows every label as it is."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from sweep.plot.labels import SYMBOLS
from sweep.typeset.markup import latex, markdown

Spell = Callable[[object], str]


class Table(pd.DataFrame):
    """What `sweep.table` returns. A slice or a transpose of it is a `Table` too."""

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    def to_latex(
        self,
        buf: Any = None,
        *,
        columns: Sequence[Hashable] | None = None,
        escape: bool = True,
        **options: Any,
    ) -> str | None:
        """As `pandas.DataFrame.to_latex`. The result needs only the package booktabs.

        With ``escape=False``, labels are taken to be LaTeX already.
        """
        shown = self if columns is None else self[list(columns)]
        spell = partial(latex, escape=escape)
        frame = pd.DataFrame(shown.fillna("")).map(spell)
        names = [name and SYMBOLS.get(name, spell(name)) for name in shown.index.names]
        frame.index = _index(_levels(shown.index, spell)).set_names(names)
        frame.columns = _index(_headings(shown.columns, spell, SYMBOLS))
        if frame.index.nlevels == frame.columns.nlevels == 1:  # one line of headings is enough
            frame.columns.name, frame.index.name = frame.index.name, None
        defaults = {"multirow": False, "multicolumn_format": "c"}
        if options.get("index", True):
            defaults["column_format"] = "l" * frame.index.nlevels + "c" * frame.shape[1]
        text = frame.to_latex(escape=False, **defaults | options | {"encoding": None})
        if text.startswith(r"\begin{table}"):
            text = text.replace("\n", "\n\\centering\n", 1)
        if buf is None:
            return text
        if hasattr(buf, "write"):
            buf.write(text)
        else:
            Path(buf).expanduser().write_text(text, encoding=options.get("encoding") or "utf-8")
        return None

    def to_markdown(self, buf: Any = None, *, index: bool = True, **options: Any) -> str | None:
        """As `pandas.DataFrame.to_markdown`. A heading names its axes, as in "r = 1, claim"."""
        headings = [", ".join(parts) for parts in zip(*_headings(self.columns, markdown, {}))]
        rows = self.fillna("").map(markdown).to_numpy().tolist()
        if index:
            headings = [markdown(name or "") for name in self.index.names] + headings
            labels = zip(*_levels(self.index, markdown))
            rows = [[*first, *row] for first, row in zip(labels, rows)]
        frame = pd.DataFrame(rows, columns=headings)
        return frame.to_markdown(buf, index=False, **{"disable_numparse": True} | options)


def _index(levels: list[list[str]]) -> pd.Index:
    return pd.Index(levels[0]) if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def _levels(axis: pd.Index, spell: Spell) -> list[list[str]]:
    """The labels of each level, as text."""
    levels = (axis.get_level_values(level).tolist() for level in range(axis.nlevels))
    return [list(map(spell, _texts(values))) for values in levels]


def _headings(axis: pd.Index, spell: Spell, symbols: Mapping[str, str]) -> list[list[str]]:
    """As `_levels`, but a number follows the name of its axis, as in "r = 1"."""
    levels = _levels(axis, spell)
    for level, name in enumerate(axis.names):
        if name and axis.get_level_values(level).dtype.kind in "iuf":
            levels[level] = [f"{symbols.get(name, spell(name))} = {text}" for text in levels[level]]
    return levels


def _texts(values: Sequence[object]) -> list[str]:
    """With enough digits to tell the values apart."""
    for digits in (4, *range(6, 18)):
        texts = [_text(value, digits) for value in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def _text(value: object, digits: int) -> str:
    if not isinstance(value, float):
        return str(value)
    text = f"{value:.0f}" if value.is_integer() and abs(value) < 1e6 else f"{value:.{digits}g}"
    return text.replace("-", "−").replace("inf", "∞")
