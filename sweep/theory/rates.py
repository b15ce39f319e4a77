"""The paper's rates for p > n, as printed (Table 1)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sweep.cells import Array
from sweep.theory.decay import POLYNOMIAL, Decay


@dataclass(frozen=True)
class Rates:
    """The paper's exponents, as NumPy scalars or arrays.

    Attributes
    ----------
    bias, variance : ndarray
        The exponent, or NaN where the paper gives none.
    bias_tight, variance_tight : ndarray
        Whether it is claimed as Θ, and not only as O.

    Examples
    --------
    >>> import sweep
    >>> rates = sweep.rates("polynomial", "sine", a=1, b=1, r=1)
    >>> float(rates.variance), bool(rates.variance_tight)
    (-0.5, False)
    """

    bias: Array
    bias_tight: Array
    variance: Array
    variance_tight: Array


def table_1(
    decay: Decay, independent: ArrayLike, a: ArrayLike, b: ArrayLike, r: ArrayLike
) -> Rates:
    """Rates for independent or generic features; the arguments broadcast, and b = inf is no ridge.

    Under exponential decay the bias is e^(exponent · n); every other quantity is n^exponent.
    """
    independent, a, b, r = np.broadcast_arrays(np.asarray(independent, dtype=bool), a, b, r)
    critical, s, strong = decay.critical(a), decay.source(a, r), decay.is_strong(a, b)
    bias = -np.minimum(b, critical) * np.minimum(s, 2)
    variance = np.minimum(b / critical, 1) - 1
    if decay.exponential:
        tight = independent & strong
        return Rates(
            bias=bias[()],
            bias_tight=tight[()],
            variance=np.where(strong, variance, np.nan)[()],
            variance_tight=tight[()],
        )
    generic_weak = ~independent & ~strong
    rough, saturated = s <= 1 + 1e-10, s > 2 + 1e-10
    return Rates(
        bias=np.where(generic_weak & rough, prior_bias(a, r), bias)[()],
        bias_tight=(independent | (generic_weak & ~rough & ~saturated))[()],
        variance=np.where(generic_weak, 2 * a, variance)[()],
        variance_tight=independent[()],
    )


def prior_bias(a: Any, r: Any) -> Any:
    """The earlier bound for generic features and a weak ridge (Proposition D.6; Figure 1)."""
    return 0.0 - np.maximum(np.minimum(2 * (r - a), 2 - a), 0.0)


def best_b(a: Any, r: Any, steps: Any = 1) -> Any:
    """The b that balances bias and variance under polynomial decay, both at n^(b/(1 + a) − 1).

    steps: of iterated ridge, or inf for gradient flow.
    """
    return (1 + a) / ((1 + a) * np.minimum(POLYNOMIAL.source(a, r), 2 * steps) + 1)
