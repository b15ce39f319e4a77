"""What passes between the plan, the workers and the writer."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sweep.cells import Array, Cells, Grid
from sweep.grid import Point
from sweep.model.base import Cost

_LONGEST_REASON = 500  # characters, since the store's metadata keeps it


@dataclass(frozen=True)
class SeedRanges:
    """For each row, the first position on the seed axis to compute, and the one past the last."""

    start: Array
    stop: Array

    @classmethod
    def up_to(cls, counts: Array) -> Self:
        return cls(np.zeros_like(counts), counts)


@dataclass(frozen=True)
class Job:
    """One call of a model's `compute`: a sample, and the part of its own axes to cover."""

    sample: Point
    grid: Grid
    cells: int
    cost: Cost


@dataclass(frozen=True)
class Failure:
    """Why a job has no cells: in one line, and with the traceback if it raised."""

    reason: str
    traceback: str = ""

    @classmethod
    def of(cls, error: BaseException, traceback: str = "") -> Self:
        return cls(f"{type(error).__name__}: {error}"[:_LONGEST_REASON], traceback)


Outcome = dict[str, Cells] | Failure
Finished = list[tuple[Job, Outcome]]
