"""Judging a measured exponent against a claim, with the deterministic equivalent as a third witness."""

import numpy as np

from sweep.analysis.slopes import Slopes
from sweep.cells import Array

SLACK = 0.1
VERDICTS = ("matches", "within_bound", "pre_asymptotic", "truncated", "undetermined", "contradicts")
_LEAST_SEEDS = 4


def judge(
    measured: Slopes,
    claim: Array,
    tight: Array,
    predicted: Array,
    limit: Array,
    valid: Array,
    truncated: Array,
) -> Array:
    """A verdict for each curve; the first rule that applies wins.

    predicted, limit: the equivalent's slope on the same n, and as n → ∞. The others are as in `Theory`.
    A false `contradicts` is the worst outcome and a heatmap has hundreds of cells, so a measurement excludes a
    claim only by four standard errors plus the slack, and an O claim only on the slow side.
    """

    def side(slope: Array, margin: Array | float) -> Array:
        """+1 where the slope excludes the claim by being slower, −1 by being faster, otherwise 0."""
        return (slope > claim + margin).astype(int) - (tight & (slope < claim - margin))

    slope, width = measured.slope[:, 0], measured.half_width[:, 0]
    whole, early, late = side(measured.slope.T, 4 / 1.96 * measured.half_width.T + SLACK)
    excluded = (whole != 0) & np.where(
        valid, side(limit, SLACK) == whole, (early == whole) & (late == whole)
    )
    rules = {
        "truncated": truncated & (excluded | (slope - width > claim + SLACK)),
        "contradicts": excluded,
        "matches": (np.abs(slope - claim) <= width + SLACK) & (width <= 0.25),
        "within_bound": ~tight & (slope + width < claim),
        "pre_asymptotic": valid
        & (np.abs(slope - predicted) <= width + SLACK)
        & (np.abs(limit - claim) <= SLACK),
    }
    judged = np.isfinite(claim) & np.isfinite(width) & (measured.seeds >= _LEAST_SEEDS)
    first = np.select(
        [judged & applies for applies in rules.values()], range(len(rules)), len(rules)
    )
    return np.array([*rules, "undetermined"], dtype=object)[first]
