"""The width, as a rule in n, and the random projections that it counts."""

import math
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from sweep.cells import Array
from sweep.model.axes import scalar
from sweep.model.base import stream
from sweep.model.linear.rank import rank, rank_rule
from sweep.solver.design import Design

if TYPE_CHECKING:
    from sweep.solver.projected.basis import Basis, Projection


def width_rule(value: object) -> str:
    """The width in its one spelling: '40', '2n' or 'n^0.5'."""
    power = re.fullmatch(r"\s*n\s*(?:\^|\*\*)(.*)", str(value).lower())
    try:
        if power:
            q = scalar(0, 4, above=True)(power[1])
            return "1n" if q == 1 else f"n^{q:.12g}"
        if (rule := rank_rule(value)) != "inf":
            return rule
        problem = "cannot be inf, which is what leaving it out means"
    except ValueError as error:
        problem = str(error).partition(";")[0]
    raise ValueError(
        f'{problem}; a width is a whole number, a multiple such as "2n" or a power such as "n^0.5"'
    )


def width_at(rule: str, n: float) -> int:
    return round(n ** growth(rule) if rule.startswith("n^") else rank(rule, int(n)))


def growth(rule: str) -> float:
    """The q with width ≍ n^q."""
    return float(rule[2:]) if rule.startswith("n^") else float(rule.endswith("n"))


@dataclass
class Projector:
    """The Gaussian F of one seed, without its scale. A larger width keeps the leading columns."""

    rng: np.random.Generator
    rows: Array
    drawn: int = 0

    @classmethod
    def of(cls, seed: int, p: int) -> "Projector":
        return cls(stream(seed, "projection"), np.empty((0, p)))

    def matrix(self, width: int) -> Array:
        """(p, width). Only the columns that no earlier call has drawn are drawn."""
        if width > len(self.rows):  # with room to spare, so that a list of widths copies little
            before, self.rows = self.rows, np.empty((4 * width, self.rows.shape[1]))
            self.rows[: self.drawn] = before[: self.drawn]
        if width > self.drawn:
            self.rng.standard_normal(out=self.rows[self.drawn : width])
            self.drawn = width
        return self.rows[:width].T


@dataclass
class _Sample:
    design: Design
    projector: Projector
    bases: "dict[bytes, Basis]" = field(default_factory=dict)


# The listed widths, estimators and shifts of a sample are separate calls, one after another.
_LAST: dict[Hashable, _Sample] = {}


@contextmanager
def projected_sample(
    key: Hashable, draw: Callable[[], Design], seed: int, width: int
) -> "Iterator[tuple[Design, Projection]]":
    """A design and its projection, with the factorisations of the last call if it had this key.

    The sample is out of the cache while it is used, so no other thread changes it meanwhile.
    """
    from sweep.solver.projected.basis import BLOCK, Projection

    sample = _LAST.pop((key, seed), None)
    _LAST.clear()
    if sample is None:
        design = draw()
        sample = _Sample(design, Projector.of(seed, design.values.shape[1]))
    columns = sample.projector.matrix(BLOCK * math.ceil(width / BLOCK))
    yield sample.design, Projection(columns, width, sample.bases)
    _LAST[key, seed] = sample
