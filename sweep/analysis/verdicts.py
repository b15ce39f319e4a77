"""Judging a measured exponent against a claim.

At any n that can be computed, slopes are still far from their limits. So there are two questions.
Does the deterministic equivalent explain the measurement on these sizes? Is its limit the claim?
"""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from sweep.analysis.slopes import Slopes
from sweep.cells import Array

VERDICTS = ("matches", "within_bound", "pre_asymptotic", "truncated", "undetermined", "contradicts")
LEAST_SEEDS = 4
_THREE_DECADES = math.log(1000)


@dataclass(frozen=True)
class Expected:
    """What theory says of C curves. Each field is (C,), and as in `Theory`, with curves as slopes.

    `tolerance` is the difference of slopes that counts as none, and `settles_at` the n from which
    the equivalent's slope is that close to the claim.
    """

    claim: Array
    tight: Array
    predicted: Array
    unbounded: Array
    limit: Array
    valid: Array
    exact: Array
    truncated: Array
    tolerance: Array
    settles_at: Array

    @property
    def limit_tolerance(self) -> Array:
        """A limit has no sampling error, so it must come closer to the claim than a slope."""
        return self.tolerance / 3

    def miss(self, slope: Array) -> Array:
        """How far a slope is from the claim. An O claim can only be missed on the slow side."""
        return np.where(self.tight, np.abs(slope - self.claim), slope - self.claim)


@dataclass(frozen=True)
class _Rule:
    """`reason` may hold a place for `number`, which is (C,)."""

    verdict: str
    applies: Array
    reason: str
    number: Array | None = None


def judge(measured: Slopes, expected: Expected, over: str) -> tuple[Array, Array]:
    """The verdict of each curve, and the reason for it. The first rule that applies wins.

    `over` names the axis of the slopes.
    """
    with np.errstate(all="ignore"):
        rules = [
            *_cannot_judge(measured, expected),
            *_decide(measured, expected, over),
            *_advise(measured, expected, over),
        ]
    first = np.argmax([rule.applies for rule in rules], axis=0)
    reasons = np.array([rule.reason for rule in rules], dtype=object)[first]
    for index, rule in enumerate(rules):
        if rule.number is not None and (chosen := first == index).any():
            numbers, which = np.unique(_two_digits(rule.number[chosen]), return_inverse=True)
            spelt = [f"{x:,.10g}" if x < 1e6 else f"{x:.1e}" for x in numbers]
            reasons[chosen] = np.array([rule.reason.format(x) for x in spelt], dtype=object)[which]
    return np.array([rule.verdict for rule in rules], dtype=object)[first], reasons


def in_order(counts: Counter[str]) -> dict[str, int]:
    """Counts of verdicts in the order of `VERDICTS`, without zeros."""
    return {verdict: counts[verdict] for verdict in VERDICTS if counts[verdict]}


def settling_size(n: Array, miss: Array, tolerance: Array) -> Array:
    """(C,) The size from which a slope stays within the tolerance of its claim.

    `miss` (C, L) is its distance at the sizes n (C, L). The result is interpolated in log n; it is
    the first size if the slope is always that close, and inf if it still is not at the last.
    """
    excess = np.nan_to_num(miss - tolerance[:, None], nan=np.inf, posinf=np.inf)
    rows, count = np.arange(len(n)), n.shape[1]
    last = np.where(excess > 0, np.arange(count), -1).max(axis=1)
    before, after = np.maximum(last, 0), np.minimum(last + 1, count - 1)
    with np.errstate(all="ignore"):
        part = np.nan_to_num(1 / (1 - excess[rows, after] / excess[rows, before]), posinf=0.0)
        found = n[rows, before] * (n[rows, after] / n[rows, before]) ** part
    return np.where(last == count - 1, np.inf, found)


def _cannot_judge(measured: Slopes, expected: Expected) -> list[_Rule]:
    return [
        _Rule(
            "undetermined",
            np.isnan(measured.slope.value),
            "There is no exponent; it needs three sizes with positive, resolved values.",
        ),
        _Rule(
            "undetermined",
            np.isnan(expected.claim),
            "No finite exponent is claimed of this curve; the key claims can give it one.",
        ),
        _Rule(
            "undetermined",
            measured.random & (measured.least_seeds < LEAST_SEEDS),
            f"A verdict needs at least {LEAST_SEEDS} seeds at each size.",
        ),
    ]


def _decide(measured: Slopes, expected: Expected, over: str) -> list[_Rule]:
    slope, width = measured.slope.value, measured.slope.half_width
    claim, predicted, limit = expected.claim, expected.predicted, expected.limit
    miss, tolerance = expected.miss, expected.tolerance

    # The measurement against the equivalent: surely close to it, or not surely far from it.
    explained = np.abs(slope - predicted) + width <= tolerance
    compatible = np.abs(slope - predicted) - 2 * width <= tolerance
    believed = expected.valid | compatible

    # The equivalent against the claim. Where it has no limit, that is neither met nor missed.
    met = miss(limit) <= expected.limit_tolerance
    missed = miss(limit) > expected.limit_tolerance
    other_limit = np.abs(limit - claim) > expected.limit_tolerance
    early = miss(predicted) > tolerance
    bent_by_rank = miss(expected.unbounded) <= np.maximum(tolerance, miss(predicted) - tolerance)

    # The measurement against the claim: on these sizes, and if it drifts on as it does.
    excluded = miss(slope) - width > tolerance
    # A heatmap has hundreds of cells, so a contradiction by measurement takes twice the interval.
    far_off = miss(slope) - 2 * width > tolerance
    towards_claim = np.sign(claim - slope) * measured.drift.value + measured.drift.half_width
    may_close = _THREE_DECADES * np.maximum(towards_claim, 0)
    stays_off = miss(slope) - 2 * width - may_close > tolerance
    # A drift in log n says little of a slope against n, so there it cannot overrule the limit.
    settled = (np.abs(predicted - limit) <= tolerance) & ~measured.against_n
    excused = met & (compatible | ~settled)

    return [
        _Rule(
            "truncated",
            (expected.truncated & excluded & ~explained)
            | (met & early & bent_by_rank & compatible & (miss(slope) > tolerance)),
            "The finite rank keeps the curve from the claim; a larger p would decide.",
        ),
        _Rule(
            "undetermined",
            measured.carried,
            "A few seeds carry the mean, so its interval cannot be trusted; "
            "fit the median, or add seeds.",
        ),
        _Rule(
            "contradicts",
            explained & missed & (expected.exact | excluded),
            "The equivalent explains the measurement, and its limit is not the claim.",
        ),
        _Rule(
            "contradicts",
            expected.valid & missed & far_off & ((slope > claim) == (limit > claim)),
            "The measurement is far from the claim, and the limit is on the same side of it.",
        ),
        _Rule(
            "contradicts",
            ~explained & stays_off & ~excused,
            "The measurement is far from the claim, and three more decades of its drift would "
            f"not close the gap; only much larger {over} could change this.",
        ),
        _Rule(
            "pre_asymptotic",
            explained & met & early & np.isfinite(expected.settles_at),
            "The equivalent explains the measurement, and reaches the claim from n = {}.",
            expected.settles_at,
        ),
        _Rule(
            "pre_asymptotic",
            explained & met & early,
            "The equivalent explains the measurement, and reaches the claim only at far larger n.",
        ),
        _Rule(
            "matches",
            explained & met & ~other_limit & (np.abs(predicted - claim) <= tolerance),
            "The equivalent explains the measurement, and its limit is the claim.",
        ),
        _Rule(
            "matches",
            (np.abs(slope - claim) + width <= tolerance) & ~(believed & other_limit),
            "The whole interval is within the tolerance of the claim.",
        ),
        _Rule(
            "within_bound",
            ~expected.tight & (slope + width < claim) & ~(believed & missed),
            "The claim is an upper bound, and the whole interval is faster.",
        ),
        _Rule(
            "within_bound",
            ~expected.tight & explained & met,
            "The equivalent explains the measurement, and its limit is within the bound.",
        ),
    ]


def _advise(measured: Slopes, expected: Expected, over: str) -> list[_Rule]:
    """More seeds decide if a narrower interval could lie close to the equivalent or the claim."""
    slope, width = measured.slope.value, measured.slope.half_width
    target = np.where(np.isnan(expected.limit), expected.claim, expected.predicted)
    room = np.fmax(expected.tolerance - np.abs(slope - target), expected.tolerance / 3)
    factor = np.ceil((width / room) ** 2)
    return [
        _Rule(
            "undetermined",
            measured.random & (width > room) & np.isfinite(factor),
            "The interval is too wide; about {} times the seeds, "
            f"or larger {over}, should decide.",
            factor,
        ),
        _Rule(
            "undetermined",
            np.ones(len(slope), dtype=bool),
            "On these sizes the slope neither shows the claim nor rules it out; "
            f"larger {over} would decide.",
        ),
    ]


def _two_digits(values: Array) -> Array:
    unit = 10 ** (np.floor(np.log10(values)) - 1)
    return np.round(values / unit) * unit
