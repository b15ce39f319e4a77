"""Integration over random nodes, which are doubled until its error is small."""

from collections.abc import Iterator

import numpy as np

from sweep.cells import Array, Cells, Status
from sweep.solver.kernel.integrals import Integrals, Solve
from sweep.solver.kernel.mean_squares import MeanSquares

SETS = 16
# Rounding is believed up to this, a tenth of the goal. Its estimate is itself on the safe side.
ROUNDING = 1e-3
_GOAL = 0.01
# Student's 95% interval has 2.13. Stopping at the first small spread favours spreads that are too
# small, so the stated error is wider.
_STANDARD_ERRORS = 2.5


def first_count(n: int) -> int:
    """A power of two, with about eight nodes for each point of the sample."""
    return max(2048, 2 ** round(np.log2(8 * n)))


def sampled(
    solve: Solve, nodes: Iterator[Array], sample: Array, shape: tuple[int, int], most: float
) -> Integrals:
    """Each cell takes the first round whose stated error is under 1%.

    Once the budget is spent, a standard error under 1% will do.

    nodes: each round's, as many as all before, in `SETS` independent sets of equal size.
    sample: the points at which the integrand may have peaks too narrow for any node to see. Peaks
    that m nodes have all missed hold about 1/m of the measure, which counts towards the error.
    shape: the ridges and the columns. most: the nodes that the budget allows.
    """
    result, pending = Integrals.unknown(*shape), np.ones(shape, dtype=bool)
    sums, peaks, count = np.zeros((*shape, SETS)), np.zeros(shape), 0
    while len(ridges := np.flatnonzero(pending.any(axis=1))):
        fresh = next(nodes)
        found = _round(solve, fresh, sample[:0] if count else sample, ridges)  # peaks count once
        sums[ridges] += found.parts()[..., :SETS] * len(fresh)
        peaks[ridges] += found.parts()[..., SETS:].sum(axis=-1) * len(fresh)
        count += len(fresh)

        values = sums[ridges].sum(axis=-1) / count
        with np.errstate(invalid="ignore"):
            spread = (sums[ridges] / count / values[..., None]).std(axis=-1, ddof=1) * SETS**0.5
            standard_error = np.nan_to_num(spread) * values + peaks[ridges] / count
        errors, status = _STANDARD_ERRORS * standard_error, found.means.status
        usable = Cells.of(values, standard_error <= _GOAL * values)
        cells = Cells(usable.values, np.where(status == Status.OK, usable.status, status))
        # A round that the arithmetic cannot settle leaves the one before it standing.
        result.take(
            ridges, Integrals(cells, errors), pending[ridges] & (status != Status.UNRESOLVED)
        )
        pending[ridges] &= (errors > _GOAL * values) & (2 * count <= most)
    return result


def _round(solve: Solve, nodes: Array, sample: Array, ridges: Array) -> MeanSquares:
    """The sample is one more batch, which weighs as much as one node."""
    m, n = len(nodes), len(sample)
    weights = np.append(np.ones(m), np.ones(n) / n) / m
    batch = np.append(np.arange(m) * SETS // m, np.full(n, SETS))
    return solve(np.vstack([nodes, sample]), weights, batch, ridges)
