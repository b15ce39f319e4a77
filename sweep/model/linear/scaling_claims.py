"""What is claimed of a decay law with a width, another estimator or a shift.

Each of them alone has rates under polynomial decay with p > n. A ridge has its equivalent with any
width and shift. With no ridge, every estimator has the theory of the ridge.
"""

from dataclasses import fields, replace

import numpy as np
import xarray as xr

from sweep.cells import Array
from sweep.model.claims import CONJECTURE, Theory, theory_key
from sweep.model.linear.paper_claims import equivalent_holds, paper_claims
from sweep.model.linear.predictions import Regime, Sweep, predictions
from sweep.model.linear.width import growth, width_at
from sweep.theory.pair import Pair
from sweep.theory.scaling import bottleneck_rates, estimator_rates, shift_rates, width_rates

_CURVES = ("bias", "variance")
_WIDTH_LABEL = "Defilippis et al."


def claims(swept: Sweep, independent: bool, steps: float) -> dict[str, Theory]:
    """The theory of each curve. steps: of the estimator, 1 for ridge and inf for the flow."""
    plain = swept.width is None and swept.test_a is None
    of_ridge = paper_claims(swept, independent) if plain else _ridge_claims(swept, independent)
    if steps == 1:
        return of_ridge
    own = _estimator_claims(swept, independent, steps) if plain and _has_rates(swept) else {}
    no_ridge = swept.on_axes(swept.ridge_law.b == np.inf)
    return {
        name: _where(no_ridge, theory, own.get(name, Theory())) for name, theory in of_ridge.items()
    }


def _has_rates(swept: Sweep) -> bool:
    return not swept.decay.exponential and swept.regime == Regime.OVER


def _exponents(swept: Sweep) -> tuple[Array, Array, Array]:
    """a, b and s, which broadcast over (a, ridge axis, target axis)."""
    return swept.laws.a[:, None, None], swept.ridge_law.b[..., None], swept.laws.s[:, None]


def _on_axes(swept: Sweep, rates: Pair) -> dict[str, xr.DataArray]:
    shape = swept.unknown().bias.shape
    bias, variance = np.broadcast_to(rates.bias, shape), np.broadcast_to(rates.variance, shape)
    return {"bias": swept.on_axes(bias), "variance": swept.on_axes(variance[..., 0])}


def _estimator_claims(swept: Sweep, independent: bool, steps: float) -> dict[str, Theory]:
    """As in Table 1, generic features have only a bound, and here only under a strong ridge."""
    rates = _on_axes(swept, estimator_rates(*_exponents(swept), steps))
    covered = swept.on_axes(independent | swept.regularised)
    labels = {"bias": CONJECTURE, "variance": "Li et al."}
    return {
        name: Theory(
            claim=rates[name].where(covered),
            tight=xr.DataArray(independent),
            label=xr.DataArray(labels[name]),
        )
        for name in _CURVES
    }


def _ridge_claims(swept: Sweep, independent: bool) -> dict[str, Theory]:
    """The rates are the limits of the equivalent, so they are claimed where that holds."""
    label, rates = _ridge_rates(swept)
    valid = swept.on_axes(equivalent_holds(swept, independent))
    theories = {
        name: replace(theory, valid=valid, exact=xr.DataArray(independent))
        for name, theory in predictions(swept, has_limit=rates is not None).items()
    }

    def claiming(theory: Theory, rate: xr.DataArray, label: str) -> Theory:
        words, tight = xr.DataArray(label), xr.DataArray(independent)
        return replace(theory, claim=rate.where(valid), limit=rate, tight=tight, label=words)

    along_width = {
        theory_key(name, "width"): claiming(Theory(exact=theories[name].exact), rate, _WIDTH_LABEL)
        for name, rate in _along_width(swept).items()
    }
    if rates is not None:
        for name, rate in _on_axes(swept, rates).items():
            theories[name] = claiming(theories[name], rate, label)
    return theories | along_width


def _ridge_rates(swept: Sweep) -> tuple[str, Pair | None]:
    """The source of the rates in n, and the rates if there are any."""
    if not _has_rates(swept):
        return "", None
    a, b, s = _exponents(swept)
    if swept.width is None and swept.test_a is not None:
        return "Equivalent's limit", shift_rates(a, b, swept.laws.r[..., None, :], swept.test_a)
    if swept.width is None or swept.test_a is not None:
        return "", None
    q = growth(swept.width)
    sides = {np.sign(width_at(swept.width, n) - n) for n in swept.grid["n"]}
    # No power law holds at width = n, nor before the width is on its final side of n.
    final_sides = [{-1}, {1}] if q == 1 else [{np.sign(q - 1)}]
    return _WIDTH_LABEL, width_rates(a, b, s, q) if sides in final_sides else None


def _along_width(swept: Sweep) -> dict[str, xr.DataArray]:
    """The exponents in a fixed width, over n too.

    NaN where the width is not what limits the learner: past half of n or of p, or where the ridge
    is above the eigenvalue at the width.
    """
    if swept.decay.exponential or swept.test_a is not None or not (swept.width or "").isdecimal():
        return {}
    width = int(swept.width or 0)
    a, _, s = _exponents(swept)
    narrow = 2 * width <= np.minimum(swept.grid["n"], float(swept.rank))
    log_last = swept.laws.log_eigenvalues(swept.decay.position([width]))
    limits = swept.on_axes(narrow[:, None] & (swept.log_ridges <= log_last[..., None]), "n")
    rates = _on_axes(swept, bottleneck_rates(a, s))
    return {name: rate.where(limits) for name, rate in rates.items()}


def _where(condition: xr.DataArray, chosen: Theory, otherwise: Theory) -> Theory:
    parts = (part.name for part in fields(Theory))
    return Theory(
        **{key: xr.where(condition, getattr(chosen, key), getattr(otherwise, key)) for key in parts}
    )
