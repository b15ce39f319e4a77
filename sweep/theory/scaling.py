"""Rates beyond the paper, under polynomial decay: other estimators, a width, and a shift.

Write α = 1 + a and s̃ = min(s, 2). The first n^t modes are learned, where t = min(b/α, 1) unless a
width stops them earlier. Each function gives the exponents of the bias and of the variance, and
its arguments broadcast.
"""

import numpy as np

from sweep.cells import Array
from sweep.theory.pair import Pair


def estimator_rates(a: Array, b: Array, s: Array, steps: float) -> Pair:
    """For ridge iterated `steps` times, or gradient flow if that is inf.

    The usual rate of the bias is n^(−αt min(s, 2 steps)) (Li et al., on analytic spectral
    algorithms), which is all that shows beside any noise. Without noise, the sample's own
    fluctuation acts as a noise of the size of a ridge's bias. That term is a conjecture.
    """
    t = np.minimum(b / (1 + a), 1)
    usual = -(1 + a) * t * np.minimum(s, 2 * steps)
    fluctuation = t - 1 - (1 + a) * t * np.minimum(s, 2)
    return Pair(np.maximum(usual, fluctuation), t - 1)


def width_rates(a: Array, b: Array, s: Array, q: float) -> Pair:
    """For n^q random projections (Defilippis, Loureiro and Misiakiewicz 2024)."""
    t = np.minimum(b / (1 + a), min(q, 1))
    unlearned = -(1 + a) * t * np.minimum(s, 2)
    projection = t - q - (1 + a) * t * np.minimum(s, 1)
    return Pair(np.maximum(unlearned, projection), t - 1)


def bottleneck_rates(a: Array, s: Array) -> Pair:
    """The exponents in the width, while that and not n or the ridge limits what is learned."""
    return Pair(-(1 + a) * np.minimum(s, 1), np.ones_like(a))


def shift_rates(a: Array, b: Array, r: Array, test_a: float) -> Pair:
    """For the test spectrum ω_k^(−1−test_a): the limits of the equivalent.

    A heavier test spectrum sees more of each mode's noise. The bias is what is left unlearned, plus
    the unshifted bias acting as noise. It is NaN where the target's test norm grows with p.
    """
    t = np.minimum(b / (1 + a), 1)
    variance = t * np.maximum(1 + a - test_a, 0) - 1
    unlearned = -t * np.minimum(2 * r + test_a, 2 + 2 * a)
    as_noise = variance - t * np.minimum(2 * r + a, 2 + 2 * a)
    return Pair(np.where(2 * r + test_a > 0, np.maximum(unlearned, as_noise), np.nan), variance)
