"""What the paper claims of one family of features, beside the deterministic equivalent.

    p > n at every size    Table 1, which is `sweep.theory.rates.table_1`
    p < n at every size    Proposition F.2, whose sums are a claimed curve
    n crosses p            nothing

Arrays run over (a, ridge axis, r), and curves over (a, n, ridge axis, r). The variance has no r.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import xarray as xr

from sweep.cells import Array
from sweep.model.claims import Theory
from sweep.model.linear.rank import rank as rank_at
from sweep.model.ridge import RIDGE_AXES, log_ridges, ridge_law
from sweep.theory.decay import Decay
from sweep.theory.equivalent import equivalent, under_parameterised
from sweep.theory.laws import Formula, Pair, far_sizes, law_curves, limits
from sweep.theory.rates import prior_bias, table_1


def paper_claims(
    decay: Decay, independent: bool, rank: str, ridge_scale: float, grid: dict[str, Array]
) -> dict[str, Theory]:
    """The theory of `bias` and of `variance`. Each field has the same shape for any family.

    `rank` is a rule such as "4n", "2000" or "inf". `grid` has n, a, the ridge axis and r.
    """
    axis = next(name for name in RIDGE_AXES if name in grid)
    n, a, ridges, r = (tuple(grid[name].tolist()) for name in ("n", "a", axis, "r"))
    law = _Law(decay, rank, ridge_scale, axis, n, a, ridges, r)
    predicted, (b, _) = _predictions(law), law.ridge_law
    spectra = grid["a"][:, None]

    # The equivalent is that of independent features. It describes generic ones too where the
    # ridge hides their small singular values, or where n outgrows p.
    power_law = not decay.exponential
    regularised = law.regularised & power_law
    valid = independent | regularised | (law.ratio == 0)
    # Elsewhere generic features of finite rank are ill-conditioned, which Table 1 leaves aside.
    truncated = ~valid & (rank != "inf") & (power_law | (law.ratio < 1))

    rates = table_1(decay, independent, spectra[..., None], b[..., None], grid["r"])
    if law.ratio > 1:
        label = "Table 1"
        claim = Pair(rates.bias, rates.variance[..., 0])
        tight = Pair(rates.bias_tight, rates.variance_tight[..., 0])
    else:  # the exponents of Proposition F.2's sums are those of the equivalent
        label = "Proposition F.2"
        claim = Pair(predicted["bias"].limit.values, predicted["variance"].limit.values)
        tight = Pair(np.ones_like(claim.bias, bool), np.ones_like(claim.variance, bool))

    # Figure 1 sets the bound for generic features under a weak ridge beside the earlier one.
    improved = ~decay.is_strong(spectra, b) & (power_law and not independent and law.ratio > 1)
    prior = np.where(improved[..., None], prior_bias(spectra[..., None], grid["r"]), np.nan)

    theories = {
        name: replace(
            theory,
            claim=law.on_axes(getattr(claim, name)),
            tight=law.on_axes(getattr(tight, name)),
            label=xr.DataArray(label),
            valid=law.on_axes(valid),
            exact=xr.DataArray(bool(independent)),
            truncated=law.on_axes(truncated),
        )
        for name, theory in predicted.items()
    }
    return theories | {"bias": replace(theories["bias"], prior=law.on_axes(prior))}


@dataclass(frozen=True)
class _Law:
    """All that the equivalent depends on. It is hashable, so that families share the work."""

    decay: Decay
    rank: str
    ridge_scale: float
    axis: str
    n: tuple[int, ...]
    a: tuple[float, ...]
    ridges: tuple[float, ...]
    r: tuple[float, ...]

    @property
    def ridge_law(self) -> tuple[Array, Array]:
        """b and the log of the ridge's scale, each over (a, ridge axis)."""
        grid = {self.axis: np.array(self.ridges)}
        b, log_scale = ridge_law(self.decay, grid, self.ridge_scale, np.array(self.a)[:, None])
        shape = len(self.a), len(self.ridges)
        return np.broadcast_to(b, shape), np.broadcast_to(log_scale, shape)

    @property
    def ratio(self) -> float:
        """The limit of p/n, or NaN if n reaches p from either side.

        A fixed p above n stands for p = ∞, which is what Table 1 is about.
        """
        sides = {np.sign(rank_at(self.rank, size) - size) for size in self.n}
        if sides not in ({1}, {-1}):
            return math.nan
        if self.rank.endswith("n"):
            return float(self.rank[:-1])
        return math.inf if sides == {1} else 0.0

    @property
    def regularised(self) -> Array:
        """Over (a, ridge axis): whether the ridge is strong, and at least λ_n at these sizes."""
        (b, log_scale), a = self.ridge_law, np.array(self.a)[:, None]
        n = np.array(self.n)[:, None, None]
        log_last = -self.decay.critical(a) * self.decay.position(n)
        above = log_ridges(self.decay, n, b, log_scale) >= log_last - 1e-8
        return self.decay.is_strong(a, b) & above.all(axis=0)

    def curves(self, formula: Formula, rank: str, sizes: Array, *, coarse: bool = False) -> Pair:
        """The logarithms of a formula at `sizes`, which run over (a, n)."""
        found = []
        for a, n, b, log_scale in zip(self.a, sizes, *self.ridge_law):
            log_ridge = log_ridges(self.decay, n[:, None], b, log_scale)
            p = np.array([rank_at(rank, size) for size in n], dtype=float)
            found.append(
                law_curves(self.decay, a, np.array(self.r), log_ridge, n, p, formula, coarse=coarse)
            )
        return Pair(np.array([one.bias for one in found]), np.array([x.variance for x in found]))

    def unknown(self, *sizes: int) -> Pair:
        """NaN over (a, sizes, ridge axis, r)."""
        shape = len(self.a), *sizes, len(self.ridges)
        return Pair(np.full((*shape, len(self.r)), np.nan), np.full(shape, np.nan))

    def on_axes(self, values: Array, *sizes: str) -> xr.DataArray:
        return xr.DataArray(values, dims=("a", *sizes, self.axis, "r")[: values.ndim])


@lru_cache(maxsize=8)
def _predictions(law: _Law) -> dict[str, Theory]:
    """The fields of the theory that do not depend on the features."""
    n = np.tile(law.n, (len(law.a), 1))
    far_n = np.array([far_sizes(law.decay, a) for a in law.a])
    predicted = law.curves(equivalent, law.rank, n)
    reference = unbounded = law.unknown(len(law.n))
    far, limit = law.unknown(far_n.shape[1]), law.unknown()
    if not math.isnan(law.ratio):
        a = np.array(law.a)[:, None]
        limit = limits(law.decay, a, law.ridge_law[0], np.array(law.r), law.ratio)
        far = law.curves(
            equivalent, "inf" if law.ratio == math.inf else law.rank, far_n, coarse=True
        )
    if law.ratio < 1:
        reference = law.curves(under_parameterised, law.rank, n)
    if law.ratio == math.inf and law.rank != "inf":
        unbounded = law.curves(equivalent, "inf", n, coarse=True)
    return {
        name: Theory(
            predicted=law.on_axes(getattr(predicted, name), "n"),
            reference=law.on_axes(getattr(reference, name), "n"),
            unbounded=law.on_axes(getattr(unbounded, name), "n"),
            far=law.on_axes(getattr(far, name), "far"),
            far_n=law.on_axes(far_n, "far"),
            limit=law.on_axes(getattr(limit, name)),
        )
        for name in ("bias", "variance")
    }
