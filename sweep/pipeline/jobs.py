"""What passes between the plan, the workers and the writer."""

from dataclasses import dataclass

from sweep.cells import Cells, Grid
from sweep.grid import Point
from sweep.model.base import Cost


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


Outcome = dict[str, Cells] | Failure
Finished = list[tuple[Job, Outcome]]
