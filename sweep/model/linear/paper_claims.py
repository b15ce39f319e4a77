"""What the paper claims of one family of features, beside the deterministic equivalent.

p > n at every size    Table 1, which is `sweep.theory.rates.table_1`
p < n at every size    Proposition F.2, whose sums are a claimed curve
n crosses p            nothing
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import xarray as xr

from sweep.cells import Array
from sweep.model.claims import Theory
from sweep.model.linear.predictions import Regime, Sweep, predictions
from sweep.theory.equivalent import under_parameterised
from sweep.theory.laws import limits
from sweep.theory.pair import Pair
from sweep.theory.rates import prior_bias, table_1


def paper_claims(swept: Sweep, independent: bool) -> dict[str, Theory]:
    """The theory of `bias` and of `variance`. Each field has the same shape for any family."""
    laws, regime = swept.laws, swept.regime
    a, b, r = laws.a[:, None, None], swept.ridge_law.b[..., None], laws.r[..., None, :]
    power_law = not swept.decay.exponential
    limit, reference = _asymptotes(swept)

    valid = equivalent_holds(swept, independent)
    # Elsewhere generic features of finite rank are ill-conditioned, which Table 1 leaves aside.
    truncated = ~valid & (swept.rank != "inf") & (power_law or regime == Regime.UNDER)

    if regime == Regime.OVER:
        label, rates = "Table 1", table_1(swept.decay, independent, a, b, r)
        claim = Pair(rates.bias, rates.variance[..., 0])
        tight = Pair(rates.bias_tight, rates.variance_tight[..., 0])
    else:  # the exponents of Proposition F.2's sums are those of the equivalent
        label, claim = "Proposition F.2", limit
        tight = Pair(np.ones_like(claim.bias, bool), np.ones_like(claim.variance, bool))

    # Figure 1 sets the bound for generic features under a weak ridge beside the earlier one.
    is_figure_1 = power_law and not independent and regime == Regime.OVER
    improved = ~swept.decay.is_strong(a, b) & is_figure_1
    prior = np.where(improved, prior_bias(a, r), np.nan)

    theories = {
        name: replace(
            theory,
            claim=swept.on_axes(getattr(claim, name)),
            tight=swept.on_axes(getattr(tight, name)),
            label=xr.DataArray(label),
            reference=swept.on_axes(getattr(reference, name), "n"),
            limit=swept.on_axes(getattr(limit, name)),
            valid=swept.on_axes(valid),
            exact=xr.DataArray(bool(independent)),
            truncated=swept.on_axes(truncated),
        )
        for name, theory in predictions(swept, has_limit=regime != Regime.CROSSING).items()
    }
    return theories | {"bias": replace(theories["bias"], prior=swept.on_axes(prior))}


def equivalent_holds(swept: Sweep, independent: bool) -> Array:
    """Over (a, ridge axis): whether the equivalent describes these features.

    It is that of independent features. It describes generic ones too where the ridge hides their
    small singular values, or where n outgrows a fixed p.
    """
    outgrown = swept.regime == Regime.UNDER and not swept.rank.endswith("n")
    return independent | (swept.regularised & (not swept.decay.exponential)) | outgrown


@lru_cache(maxsize=8)
def _asymptotes(swept: Sweep) -> tuple[Pair, Pair]:
    """The limits of the equivalent's exponents, and the curves of Proposition F.2."""
    limit, reference = swept.unknown(), swept.unknown(len(swept.grid["n"]))
    if swept.regime != Regime.CROSSING:
        a, r = swept.laws.a[:, None], swept.laws.r[..., None, :]
        limit = limits(swept.decay, a, swept.ridge_law.b, r, swept.ratio)
    if swept.regime == Regime.UNDER:
        reference = swept.curves(under_parameterised)
    return limit, reference
