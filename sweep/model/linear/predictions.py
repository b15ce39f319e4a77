"""The deterministic equivalent on the grid of a decay law.

Arrays run over (a, ridge axis, target axis), and curves over (a, n, ridge axis, target axis). The
variance has no target axis.
"""

import math
from dataclasses import dataclass, replace
from enum import Enum
from functools import lru_cache
from typing import Self

import numpy as np
import xarray as xr

from sweep.cells import Array, Grid
from sweep.model.claims import Theory
from sweep.model.linear.rank import rank as rank_at
from sweep.model.linear.width import width_at
from sweep.model.ridge import RIDGE_AXES, RidgeLaw, ridge_law
from sweep.theory.decay import Decay, Laws
from sweep.theory.equivalent import Formula, equivalent
from sweep.theory.laws import far_sizes, law_curves
from sweep.theory.pair import Pair


class Regime(Enum):
    """How the rank stands to n, over all the sizes of a sweep."""

    OVER = "p > n"
    UNDER = "p < n"
    CROSSING = "n reaches p from either side"


@dataclass(frozen=True)
class Sweep:
    """All that the equivalent depends on. It is hashable, so that families share the work.

    rank, width: rules in n, such as "4n". axes: the name and the values of n, a, the ridge axis
    and the target axis, in that order.
    """

    decay: Decay
    rank: str
    ridge_scale: float
    axes: tuple[tuple[str, tuple[float, ...]], ...]
    width: str | None = None
    test_a: float | None = None

    @classmethod
    def of(
        cls,
        decay: Decay,
        rank: str,
        ridge_scale: float,
        grid: Grid,
        width: str | None = None,
        test_a: float | None = None,
    ) -> Self:
        names = (name for name in ("n", "a", *RIDGE_AXES, "r", "s") if name in grid)
        axes = tuple((name, tuple(grid[name].tolist())) for name in names)
        return cls(decay, rank, ridge_scale, axes, width, test_a)

    @property
    def grid(self) -> Grid:
        return {name: np.array(values) for name, values in self.axes}

    @property
    def laws(self) -> Laws:
        return Laws.of(self.decay, self.grid, self.test_a)

    @property
    def ridge_law(self) -> RidgeLaw:
        """Over (a, ridge axis)."""
        grid = self.grid
        law = ridge_law(self.decay, grid, self.ridge_scale, grid["a"][:, None])
        shape = len(grid["a"]), law.b.shape[-1]
        b, log_scale = np.broadcast_to(law.b, shape), np.broadcast_to(law.log_scale, shape)
        return RidgeLaw(self.decay, b, log_scale)

    @property
    def log_ridges(self) -> Array:
        """log λ over (a, n, ridge axis)."""
        return self.ridge_law[:, None].log_ridges(self.grid["n"][:, None])

    @property
    def regime(self) -> Regime:
        sides = {np.sign(rank_at(self.rank, size) - size) for size in self.grid["n"]}
        if sides == {1}:
            return Regime.OVER
        return Regime.UNDER if sides == {-1} else Regime.CROSSING

    @property
    def limiting_rank(self) -> str:
        """The rule for p as n → ∞. A fixed p above n stands for ∞, as it does in Table 1."""
        return "inf" if self.regime == Regime.OVER and not self.rank.endswith("n") else self.rank

    @property
    def ratio(self) -> float:
        """The limit of p/n."""
        rule = self.limiting_rank
        if rule == "inf":
            return math.inf
        return float(rule[:-1]) if rule.endswith("n") else 0.0

    @property
    def regularised(self) -> Array:
        """Over (a, ridge axis): whether the ridge is strong, and at least λ_n at these sizes."""
        log_last = self.laws.log_eigenvalues(self.decay.position(self.grid["n"]))
        above = self.log_ridges >= log_last[..., None] - 1e-8
        return self.decay.is_strong(self.laws.a[:, None], self.ridge_law.b) & above.all(axis=1)

    def curves(
        self, formula: Formula = equivalent, sizes: Array | None = None, *, coarse: bool = False
    ) -> Pair:
        """The logarithms of a formula at `sizes`, which run over (a, n); by default the grid's."""
        laws, ridges, found = self.laws, self.ridge_law, []
        sizes = np.tile(self.grid["n"], (len(laws.a), 1)) if sizes is None else sizes
        for i, n in enumerate(sizes):
            log_ridge = ridges[i].log_ridges(n[:, None])
            p = np.array([rank_at(self.rank, size) for size in n], dtype=float)
            width = np.array([float(width_at(self.width, x)) for x in n]) if self.width else None
            found.append(
                law_curves(laws[i : i + 1], log_ridge, n, p, formula, width=width, coarse=coarse)
            )
        return Pair(np.array([x.bias for x in found]), np.array([x.variance for x in found]))

    def on_axes(self, values: Array, *sizes: str) -> xr.DataArray:
        """Labelled (a, sizes, ridge axis, target axis), or with as many of those as it has."""
        _, a, ridge, target = (name for name, _ in self.axes)
        return xr.DataArray(values, dims=(a, *sizes, ridge, target)[: values.ndim])

    def unknown(self, *sizes: int) -> Pair:
        """NaN over (a, sizes, ridge axis, target axis)."""
        _, a, ridges, targets = (len(values) for _, values in self.axes)
        shape = a, *sizes, ridges
        return Pair(np.full((*shape, targets), np.nan), np.full(shape, np.nan))


@lru_cache(maxsize=8)
def predictions(swept: Sweep, has_limit: bool) -> dict[str, Theory]:
    """The curves of the equivalent. has_limit: whether to follow them far beyond these sizes."""
    far_n = np.array([far_sizes(swept.decay, a) for a in swept.laws.a])
    predicted = swept.curves()
    far, unbounded = swept.unknown(far_n.shape[1]), swept.unknown(len(swept.grid["n"]))
    if has_limit:
        limiting = replace(swept, rank=swept.limiting_rank)
        far = limiting.curves(sizes=far_n, coarse=True)
        if limiting != swept:
            unbounded = limiting.curves(coarse=True)
    return {
        name: Theory(
            predicted=swept.on_axes(getattr(predicted, name), "n"),
            unbounded=swept.on_axes(getattr(unbounded, name), "n"),
            far=swept.on_axes(getattr(far, name), "far"),
            far_n=swept.on_axes(far_n, "far"),
        )
        for name in ("bias", "variance")
    }
