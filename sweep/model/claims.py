"""What theory says about the curves of a dataset, laid out on its axes."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from sweep.cells import Array
from sweep.model.base import log_ridges, ridge_law
from sweep.model.linear.spectral import rank
from sweep.theory.decay import DECAYS, Decay
from sweep.theory.equivalent import equivalent, under_parameterised
from sweep.theory.laws import ladder, law_curves
from sweep.theory.rates import prior_bias, table_1


def _constant(value: Any, *dims: str) -> Any:
    return field(default_factory=lambda: xr.DataArray(value, dims=dims))


@dataclass(frozen=True)
class Theory:
    """Theory for one variable. Each field broadcasts against its curves; NaN means that nothing is said.

    claim, tight: the paper's exponent, and whether it is Θ. prior: the exponent that the paper improves on.
    reference: the log of a curve that the paper claims in place of an exponent, over n.
    predicted: the log of the deterministic equivalent, over n. valid: whether that applies to these features.
    ladder, ladder_n: the same along `rung`, at sizes so large that the last slope is the limit.
    truncated: whether the claim needs a larger rank than the sweep has.
    """

    claim: xr.DataArray = _constant(np.nan)
    tight: xr.DataArray = _constant(False)
    prior: xr.DataArray = _constant(np.nan)
    reference: xr.DataArray = _constant(np.nan)
    predicted: xr.DataArray = _constant(np.nan)
    valid: xr.DataArray = _constant(False)
    ladder: xr.DataArray = _constant([np.nan] * 2, "rung")
    ladder_n: xr.DataArray = _constant([np.nan] * 2, "rung")
    truncated: xr.DataArray = _constant(False)


def settings(ds: xr.Dataset) -> dict[str, Any]:
    """The merged fingerprint of a dataset."""
    return json.loads(ds.attrs.get("settings", "{}"))


def decay_of(ds: xr.Dataset) -> Decay | None:
    return DECAYS.get(settings(ds).get("decay", ""))


def ridge_of(ds: xr.Dataset) -> xr.DataArray:
    """λ itself. A derived `ridge` coordinate already includes `ridge_scale`; an axis of that name does not."""
    known = settings(ds)
    return ds.ridge * known["ridge_scale"] if known["ridge axis"] == "ridge" else ds.ridge


def values_of(ds: xr.Dataset, *names: str) -> list[Array]:
    """The values of some axes, whether or not a selection has made them scalars."""
    return [np.atleast_1d(ds[name].values) for name in names]


def law_theory(ds: xr.Dataset) -> dict[str, Theory]:
    """Table 1 where p > n, Proposition F.2 where p < n, and the equivalent, for the spectral model."""
    known = settings(ds)
    decay, axis = DECAYS[known["decay"]], known["ridge axis"]
    features, n, a, ridges, r = values_of(ds, "features", "n", "a", axis, "r")
    law = ridge_law(decay, {axis: ridges}, known["ridge_scale"], a[:, None])
    b, log_scale = (np.broadcast_to(part, (len(a), len(ridges))) for part in law)
    rules = [known[f"p of {name}"] for name in features]
    p = np.array([[rank(rule, size) for size in n] for rule in rules], dtype=float)
    ranks = dict(zip(rules, p))

    def over_grid(one: Callable[[str, int], tuple[Array, ...]], first: str) -> list[xr.DataArray]:
        """Stack `one(rule for p, index of a)`, whose results span (first, ridge axis, r) or a prefix of those."""
        shared = cache(one)
        parts = zip(*(zip(*(shared(rule, i) for i in range(len(a)))) for rule in rules))
        return [
            xr.DataArray(x, dims=("features", "a", first, axis, "r")[: x.ndim])
            for x in map(np.array, parts)
        ]

    def curves(formula: Callable[..., tuple[Array, Array]]) -> list[xr.DataArray]:
        return over_grid(
            lambda rule, i: law_curves(
                decay,
                a[i],
                r,
                log_ridges(decay, n[:, None], b[i], log_scale[i]),
                n,
                ranks[rule],
                formula,
            ),
            "n",
        )

    def far(rule: str, i: int) -> tuple[Array, ...]:
        # A fixed p above n stands for the over-parameterised limit, which is what Table 1 is about.
        return ladder(
            decay, a[i], r, b[i], log_scale[i], float(rule[:-1]) if rule.endswith("n") else np.inf
        )

    def on(dims: tuple[str, ...], values: Any) -> xr.DataArray:
        return xr.DataArray(values, dims=dims)

    independent = on(("features",), [known[f"independence of {name}"] for name in features])
    strong = on(("a", axis), decay.is_strong(a[:, None], b))
    over, under = (on(("features",), test(p, n).all(axis=1)) for test in (np.greater, np.less))
    finite, generic_weak = (
        on(("features",), np.isfinite(p).all(axis=1)),
        ~independent & ~strong & over,
    )
    rates = table_1(
        decay, independent.values[:, None, None, None], a[:, None, None], b[..., None], r
    )
    predicted, (*ladders, ladder_n) = curves(equivalent), over_grid(far, "rung")
    reference = curves(under_parameterised) if under.any() else [xr.DataArray(np.nan)] * 2

    def theory(
        index: int, claim: xr.DataArray, tight: xr.DataArray, **others: xr.DataArray
    ) -> Theory:
        return Theory(
            claim=claim.where(over),
            tight=tight | under,
            reference=reference[index].where(under),
            predicted=predicted[index],
            valid=independent | (strong & over) | under,
            ladder=ladders[index].where(over),
            ladder_n=ladder_n,
            truncated=generic_weak
            & finite
            & (not decay.exponential),  # an exponential tail is negligible
            **others,
        )

    dims = ("features", "a", axis, "r")
    prior = on(("a", "r"), prior_bias(a[:, None], r)).where(generic_weak & (not decay.exponential))
    return {
        "bias": theory(0, on(dims, rates.bias), on(dims, rates.bias_tight), prior=prior),
        "variance": theory(
            1, on(dims[:3], rates.variance[..., 0]), on(dims[:3], rates.variance_tight[..., 0])
        ),
    }
