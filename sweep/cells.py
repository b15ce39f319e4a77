"""Numbers that say whether they can be trusted."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Grid = dict[str, Array]  # the values of each axis
EPS = float(np.finfo(float).eps)
DEFAULT_BUDGET = 1e11  # the most n²p · bits that one attempt in ball arithmetic may take
_LOG_RANGE = np.log([np.finfo(float).tiny, np.finfo(float).max])


class Status(IntEnum):
    """What is known of a cell. Anything but `OK` holds NaN."""

    PENDING = 0
    OK = 1
    UNRESOLVED = 2
    OUT_OF_RANGE = 3
    FAILED = 4


@dataclass(frozen=True)
class Cells:
    """Values, and a status for each."""

    values: Array
    status: Array

    @classmethod
    def of(cls, values: Any, resolved: Any = True) -> Self:
        """`ok` where the value is finite and resolved, otherwise `unresolved`."""
        ok = np.isfinite(values) & resolved
        return cls(
            np.where(ok, values, np.nan),
            np.where(ok, Status.OK, Status.UNRESOLVED).astype(np.uint8),
        )

    @classmethod
    def from_logs(cls, logs: Array, resolved: Any = True) -> Self:
        """Exponentiate. A logarithm of -inf is an exact zero; what float64 cannot hold is `out_of_range`."""
        held = ((logs >= _LOG_RANGE[0]) & (logs < _LOG_RANGE[1])) | (logs == -np.inf)
        cells = cls.of(np.exp(np.where(held, logs, np.nan)), resolved)
        cells.status[np.isfinite(logs) & ~held & resolved] = Status.OUT_OF_RANGE
        return cells


@dataclass(frozen=True)
class Risk:
    """Bias, and variance per unit noise: the excess risk is bias + σ² · variance."""

    bias: Any
    variance: Any
    bias_status: Any
    variance_status: Any

    @classmethod
    def of(
        cls, bias: Cells, variance: Cells, ridges: tuple[int, ...], targets: tuple[int, ...]
    ) -> Self:
        """Shape the bias as ridges + targets and the variance as ridges; empty shapes give scalars."""
        return cls(
            bias.values.reshape(ridges + targets)[()],
            variance.values.reshape(ridges)[()],
            bias.status.reshape(ridges + targets)[()],
            variance.status.reshape(ridges)[()],
        )


def log(values: Any) -> Array:
    """Natural logarithm, with log 0 = -inf and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)
