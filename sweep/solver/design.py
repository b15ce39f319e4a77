"""A design, with what is known of it beyond float64."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from sweep.cells import EPS, Array
from sweep.solver.ball import balls

# The error assumed of whitened features that an unknown function has computed.
UNKNOWN_ROUNDING = 256 * EPS
# How many times its rounding an input is moved, to see whether that matters.
NUDGE = 16


@dataclass(frozen=True)
class Design:
    """Whitened features Z of one sample.

    Attributes
    ----------
    values : (n, p) array
        Z in float64.
    rounding : float
        How far an entry may lie from the true one, relative to the size of its column's entries.
    in_balls : callable
        Gives Z as arrays of balls at the working precision: one if the true Z is known, otherwise
        several that might be it. A result counts only if they agree on it.
    """

    values: Array
    rounding: float
    in_balls: Callable[[], list[Array]]

    @classmethod
    def exact(cls, values: Array) -> Self:
        """The design whose true entries are these floats."""
        return cls(values, EPS, lambda: [balls(values)])

    def select(self, modes: Array) -> Self:
        """A copy with only these columns."""
        return type(self)(
            self.values.T[modes].T,
            self.rounding,
            lambda: [version[:, modes] for version in self.in_balls()],
        )


def possible_designs(values: Array) -> list[Array]:
    """In balls, a design of unknown rounding and another that might have been rounded to it.

    Widening the balls instead would overestimate the effect by the condition number of K. Whole
    numbers count as exact. Otherwise zeros stay zero and entries of one size move together, since
    sparsity and repeated points do not come from rounding.
    """
    if np.array_equal(values, np.round(values)):
        return [balls(values)]
    sizes, which = np.unique(np.abs(values).ravel(), return_inverse=True)
    steps = np.random.default_rng(0).uniform(-NUDGE, NUDGE, len(sizes))
    nudged = sizes + UNKNOWN_ROUNDING * np.maximum(sizes, 1) * steps
    return [balls(values), balls(np.sign(values) * nudged[which].reshape(values.shape))]
