"""Numbers that say whether they can be trusted."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Grid = dict[str, Array]  # the values of each axis
EPS = float(np.finfo(float).eps)
DEFAULT_BUDGET = 1e11  # the most n²p · bits that one attempt in ball arithmetic may take
LOG_RANGE = np.log([np.finfo(float).tiny, np.finfo(float).max])


class Status(IntEnum):
    """What is known of a cell. Anything but `OK` holds NaN.

    Attributes
    ----------
    PENDING
        Not computed yet.
    OK
        Right to six digits; or, for a kernel's sampled integral, within its stated error.
    UNRESOLVED
        That would take more than `precision_budget`, or depends on how the values of a user's
        function were rounded.
    OUT_OF_RANGE
        Too small or too large for float64.
    FAILED
        Computing it raised an error.
    ABSENT
        There is no such value, as for a test error at more rows than the table has.
    BACKTEST_FAILED
        There is no forecast, since the same method missed inside the pilot.

    Examples
    --------
    >>> import sweep
    >>> sweep.Status(sweep.risk([[1.0]], [1e-200], [1e-200], ridge=1).bias_status).name
    'OUT_OF_RANGE'
    """

    PENDING = 0
    OK = 1
    UNRESOLVED = 2
    OUT_OF_RANGE = 3
    FAILED = 4
    ABSENT = 5
    BACKTEST_FAILED = 6


def status_mask(statuses: Collection[Status]) -> Array:
    """A table to index with an array of statuses, which is true for those given."""
    return np.isin(np.arange(256), list(statuses))


@dataclass(frozen=True)
class Cells:
    """Values, and a status for each."""

    values: Array
    status: Array

    @classmethod
    def of(
        cls, values: ArrayLike, resolved: bool | Array = True, otherwise: Status = Status.UNRESOLVED
    ) -> Self:
        """`ok` where the value is finite and resolved."""
        ok = np.isfinite(values) & resolved
        status = np.where(ok, Status.OK, otherwise).astype(np.uint8)
        return cls(np.where(ok, values, np.nan), status)

    @classmethod
    def absent(cls, shape: Sequence[int]) -> Self:
        return cls.of(np.full(shape, np.nan), otherwise=Status.ABSENT)

    @classmethod
    def from_logs(
        cls, logs: Array, resolved: bool | Array = True, otherwise: Status = Status.UNRESOLVED
    ) -> Self:
        """Exponentiate. -inf is an exact zero; what float64 cannot hold is `out_of_range`."""
        held = ((logs >= LOG_RANGE[0]) & (logs < LOG_RANGE[1])) | (logs == -np.inf)
        cells = cls.of(np.exp(np.where(held, logs, np.nan)), resolved, otherwise)
        cells.status[np.isfinite(logs) & ~held & resolved] = Status.OUT_OF_RANGE
        return cells

    def __getitem__(self, index: int | slice | tuple[int | slice, ...]) -> Self:
        return type(self)(self.values[index], self.status[index])


@dataclass(frozen=True)
class Risk:
    """The two parts of the excess risk, which is bias + σ² · variance.

    Each attribute is a NumPy scalar for one ridge and one target, and otherwise an array.

    Attributes
    ----------
    bias : ndarray
        The error with no noise. Its axes are those of the ridges, then those of the targets.
    variance : ndarray
        The error that each unit of the noise's variance adds, for each ridge.
    bias_status, variance_status : ndarray
        A `Status` for each value, which is NaN unless that is `OK`.

    Examples
    --------
    >>> import sweep
    >>> found = sweep.risk([[1.0]], eigenvalues=[1.0], target=[2.0], ridge=1.0)
    >>> round(float(found.bias), 9), sweep.Status(found.bias_status).name
    (1.0, 'OK')
    """

    bias: Array
    variance: Array
    bias_status: Array
    variance_status: Array

    @classmethod
    def of(
        cls, bias: Cells, variance: Cells, ridges: tuple[int, ...], targets: tuple[int, ...]
    ) -> Self:
        """Shape the bias as ridges + targets and the variance as ridges."""
        return cls(
            bias.values.reshape(ridges + targets)[()],
            variance.values.reshape(ridges)[()],
            bias.status.reshape(ridges + targets)[()],
            variance.status.reshape(ridges)[()],
        )


def log(values: ArrayLike) -> Array:
    """Natural logarithm, with log 0 = -inf and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def log_sum(terms: Array) -> Array:
    """log Σ e^terms along the last axis. SciPy's `logsumexp` takes several times as long."""
    top = np.nan_to_num(terms.max(axis=-1), neginf=0.0)
    shifted = terms - top[..., None]
    return log(np.exp(shifted, out=shifted).sum(axis=-1)) + top
