"""A kernel fitted to some training rows. No other row shapes its centre, scale or bandwidth."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.spatial.distance import pdist

from sweep.cells import EPS, Array
from sweep.model.kernel.functions import Kernel, Polynomial, UserFunction, needs_unit_vectors
from sweep.model.kernel.matrices import evaluate
from sweep.solver.ball import balls

_MEASURED_ROWS = 500  # for the median distance, and the check of a Gram matrix
_IN_CACHE = 2**15  # entries of a kernel matrix that are computed at a time
_ROUNDING = 1e-5  # as of single precision, or of six printed digits


class Precomputed(Kernel):
    """The table's inputs are its values."""

    radial = False


@dataclass(frozen=True)
class Fitted:
    """A kernel with the centre, scale and bandwidth of some training rows.

    between: the kernel between rows of the table and the training rows, in balls if asked.
    points: the training rows as the kernel sees them.
    copies: for each training row, a number that it shares with those of the same inputs.
    rank: the most that a Gram matrix can have, however many rows there are.
    median_distance: between scaled training rows; NaN if there are no inputs to measure.
    intercept: the constant that was added to the kernel, as in `Training`.
    """

    between: Callable[[Array, bool], Array]
    points: Array
    copies: Array
    rank: float
    median_distance: float
    intercept: float = 0.0


def copies_among(rows: Array) -> Array:
    """A number for each row, from 0, which is the same for equal rows."""
    seen: dict[bytes, int] = {}
    return np.array([seen.setdefault(row.tobytes(), len(seen)) for row in rows + 0.0])


def varies(values: Array) -> Array:
    """Whether each column varies by more than rounding, which must not be scaled up to a signal."""
    return np.ptp(values, axis=0) > 16 * EPS * np.abs(values).max(axis=0)


def fitted(
    kernel: Kernel, inputs: Array, train: Array, standardize: bool, bandwidth: float | None
) -> Fitted:
    if isinstance(kernel, Precomputed):
        return _looked_up(inputs, train)
    # Polynomials and functions depend on the origin in a way that the user may have meant.
    centred = standardize or not isinstance(kernel, UserFunction | Polynomial)
    centre = inputs[train].mean(axis=0) if centred else 0.0
    scale = _deviations(inputs[train]) if standardize else 1.0
    scaled = (inputs[train] - centre) / scale
    median = _median_distance(scaled)
    width = bandwidth or median

    def placed(points: Array) -> Array:
        """The NTK lives on the sphere, so its rows get the bandwidth as one more coordinate."""
        if not needs_unit_vectors(kernel):
            return points
        points = np.column_stack([points / width, np.ones(len(points))])
        return points / np.linalg.norm(points, axis=1, keepdims=True)

    points = placed(scaled)
    intercept = _intercept(evaluate(kernel, points[:8], points, width, exact=False))

    def between(rows: Array, exact: bool) -> Array:
        others = placed((inputs[rows] - centre) / scale)
        values = np.empty((len(rows), len(train)), dtype=object if exact else float)
        step = max(64, _IN_CACHE // len(train))
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            values[part] = evaluate(kernel, others[part], points, width, exact)
        return values + intercept if intercept else values

    rank = _rank(kernel, points) + bool(intercept)
    return Fitted(between, points, copies_among(points), rank, median, intercept)


def is_centred(rows: Array) -> bool:
    """Whether these rows of a Gram matrix sum to zero, as for a linear kernel on centred inputs."""
    return bool(np.abs(rows.mean(axis=1)).max() < _ROUNDING * np.abs(rows).mean(axis=1).max())


def _intercept(rows: Array) -> float:
    """A constant of their size to add to a centred kernel. `Training` says why."""
    return float(np.abs(rows).max()) if is_centred(rows) else 0.0


def _looked_up(gram: Array, train: Array) -> Fitted:
    points = gram[np.ix_(train, train)]
    intercept = _intercept(points)

    def between(rows: Array, exact: bool) -> Array:
        values = gram[np.ix_(rows, train)]
        values = balls(values) if exact else values
        return values + intercept if intercept else values

    return Fitted(between, points, copies_among(points), math.inf, math.nan, intercept)


def _deviations(values: Array) -> Array:
    """Infinite for a constant column, which then counts for nothing in any row."""
    spread = np.where(varies(values), np.ptp(values, axis=0), np.inf)
    deviations = (values / spread).std(axis=0)  # whose squares stay in range
    return spread * np.where(deviations > 0, deviations, 1.0)


def _median_distance(points: Array) -> float:
    """Between different points, of a few that are evenly spread through the sample."""
    unit = np.abs(points).max() or 1.0
    distances = pdist(points[:: math.ceil(len(points) / _MEASURED_ROWS)] / unit)
    return float(unit * np.median(distances[distances > 0])) if distances.any() else 1.0


def _rank(kernel: Kernel, points: Array) -> float:
    """A polynomial kernel has one dimension for each monomial."""
    if not isinstance(kernel, Polynomial):
        return math.inf
    sizes = np.abs(points).max(axis=0)
    # Indicators of one column's categories are dependent, though rounding may hide it.
    dimension = int(np.linalg.matrix_rank(points / np.where(sizes > 0, sizes, 1.0)))
    return math.comb(dimension + kernel.degree - 1 + kernel.offset, kernel.degree)


def checked_gram(values: Array, used: Array) -> Array:
    """The columns of the used rows, made exactly symmetric. Any test rows come after those."""
    if values.shape[1] != len(used):
        raise ValueError(
            f"data: a precomputed kernel needs a square matrix, but there are {len(used):,} rows "
            f"and {values.shape[1]:,} columns besides the target"
        )
    values = values[:, used]
    gram = values[: used.sum()]
    rounding = _ROUNDING * np.abs(gram).max()
    if np.abs(gram - gram.T).max() > rounding:
        raise ValueError("data: a precomputed kernel must be symmetric, and this one is not")
    gram[...] = (gram + gram.T) / 2
    step = math.ceil(len(gram) / _MEASURED_ROWS)
    part = gram[::step, ::step]
    if (least := linalg.eigvalsh(part)[0]) < -rounding * np.sqrt(len(part)):
        raise ValueError(
            f"data: a precomputed kernel must be positive, but this has an eigenvalue of "
            f"{least:.3g}; if it holds distances, pass exp(−distance)"
        )
    return values
