"""The paper's rates for p > n, as printed (Table 1)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sweep.theory.decay import POLYNOMIAL, Decay


@dataclass(frozen=True)
class Rates:
    """Exponents, NaN where the paper gives none, and whether each is claimed as Θ rather than only O."""

    bias: Any
    bias_tight: Any
    variance: Any
    variance_tight: Any


def table_1(decay: Decay, independent: Any, a: Any, b: Any, r: Any) -> Rates:
    """Rates for independent or generic features; the arguments broadcast, and b = inf is no ridge.

    Under exponential decay the bias is e^(exponent · n); every other quantity is n^exponent.
    """
    independent, a, b, r = np.broadcast_arrays(np.asarray(independent, dtype=bool), a, b, r)
    critical, s, strong = decay.critical(a), decay.source(a, r), decay.is_strong(a, b)
    bias = -np.minimum(b, critical) * np.minimum(s, 2)
    variance = np.minimum(b / critical, 1) - 1
    if decay.exponential:
        tight = independent & strong
        return Rates(bias[()], tight[()], np.where(strong, variance, np.nan)[()], tight[()])
    generic_weak, rough = ~independent & ~strong, s <= 1 + 1e-10
    return Rates(
        np.where(generic_weak & rough, prior_bias(a, r), bias)[()],
        (independent | (generic_weak & ~rough & (s <= 2 + 1e-10)))[()],
        np.where(generic_weak, 2 * a, variance)[()],
        independent[()],
    )


def prior_bias(a: Any, r: Any) -> Any:
    """The earlier bound for generic features under a weak ridge (Proposition D.6; Figure 1, right)."""
    return 0.0 - np.maximum(np.minimum(2 * (r - a), 2 - a), 0.0)


def best_b(a: Any, r: Any) -> Any:
    """The b that balances bias and variance under polynomial decay. The risk then goes as n^(b/(1 + a) − 1)."""
    return (1 + a) / ((1 + a) * np.minimum(POLYNOMIAL.source(a, r), 2) + 1)
