"""A DataFrame of text, whose LaTeX compiles and whose Markdown shows every label as it is."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any

import pandas as pd

from sweep.plot.labels import SYMBOLS
from sweep.typeset.markup import latex, markdown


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
        frame.index, frame.columns = (_latex_labels(axis, spell) for axis in shown.axes)
        defaults = {"multirow": False, "multicolumn_format": "c"}
        if options.get("index", True):
            defaults["column_format"] = "l" * frame.index.nlevels + "c" * frame.shape[1]
        return frame.to_latex(buf, escape=False, **defaults | options)

    def to_markdown(self, buf: Any = None, *, index: bool = True, **options: Any) -> str | None:
        """As `pandas.DataFrame.to_markdown`. A heading names its axes, as in "r = 1, claim"."""
        levels = zip(self.columns.names, _levels(self.columns))
        phrases = [
            [f"{name} = {text}" if name else text for text in texts] for name, texts in levels
        ]
        headings = [", ".join(parts) for parts in zip(*phrases)]
        rows = self.fillna("").to_numpy().tolist()
        if index:
            headings = [name or "" for name in self.index.names] + headings
            rows = [[*labels, *row] for labels, row in zip(zip(*_levels(self.index)), rows)]
        frame = pd.DataFrame(rows, columns=list(map(markdown, headings))).map(markdown)
        return frame.to_markdown(buf, index=False, **{"disable_numparse": True} | options)


def _latex_labels(axis: pd.Index, spell: Callable[[object], str]) -> pd.Index:
    names = [name and SYMBOLS.get(name, spell(name)) for name in axis.names]
    levels = [list(map(spell, texts)) for texts in _levels(axis)]
    if len(levels) == 1:
        return pd.Index(levels[0], name=names[0])
    return pd.MultiIndex.from_arrays(levels, names=names)


def _levels(axis: pd.Index) -> list[list[str]]:
    return [_texts(axis.get_level_values(level).tolist()) for level in range(axis.nlevels)]


def _texts(values: Iterable[object]) -> list[str]:
    """With enough digits to tell the values apart."""
    for digits in (4, 6, 17):
        texts = [_text(value, digits) for value in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def _text(value: object, digits: int) -> str:
    if not isinstance(value, float):
        return str(value)
    text = f"{value:.0f}" if value.is_integer() and abs(value) < 1e6 else f"{value:.{digits}g}"
    return text.replace("-", "−").replace("inf", "∞")
