"""Exponents to ±0.025 on n from 64 to 1,024: `half_width` against equal seeds, on one core each.

The run with `half_width` is timed whole, with its fits. Equal seeds would take the peer a quarter
of an hour or more, and each seed costs the same, so two seeds are timed and scaled up.
"""

import time

import baselines
import numpy as np
from measure import row, side_by_side
from peers import by_peer, check_agreement
from threadpoolctl import threadpool_limits

import sweep

KEYS = {"features": "gaussian", "workers": 1}
HALF_WIDTH, SHARE, TIMED_SEEDS = 0.025, 0.99, 2


def equal_seeds_needed(ds, width):
    """The fewest with which the same share of the bias curves would have this half-width.

    A slope Σ w_n log(mean_n) has the variance Σ w_n² v_n²/S, for coefficients of variation v_n.
    """
    centred = np.log(ds.n) - np.log(ds.n).mean()
    variation = ds.bias.std("seed", ddof=1) / ds.bias.mean("seed")
    spread = ((centred / (centred**2).sum() * variation) ** 2).sum("n").quantile(SHARE)
    return int(np.ceil(spread * (1.96 / width) ** 2))


def main():
    check_agreement()
    start = time.perf_counter()
    ds = sweep.run("phase-diagram-fine", **KEYS)
    fits = sweep.fit(ds)
    chosen = time.perf_counter() - start
    reached = (fits.bias_high - fits.bias_exponent).quantile(SHARE).item()
    seeds = equal_seeds_needed(ds, max(reached, HALF_WIDTH))

    def ours():
        sweep.run("phase-diagram-fine", **KEYS, half_width=np.inf, seeds=TIMED_SEEDS)

    def peer():
        for n in ds.n.values:
            by_peer(baselines.shared_eigendecomposition, n, ds.a.values, ds.b.values, TIMED_SEEDS)

    equal, usual = (seeds / TIMED_SEEDS * spent for spent in side_by_side([ours, peer], rounds=1))
    computed = (ds.variance_status == sweep.Status.OK).all(["a", "b"])
    counts = computed.sum("seed").values.ravel().tolist()
    row("method", "seeds", "seconds")
    row(f"sweep, half_width; {SHARE:.0%} within ±{reached:.4f}", counts, chosen)
    row("sweep, equal seeds", seeds, equal)
    row("shared eigendecomposition, equal seeds", seeds, usual)
    row("sooner by", "of which the allocation", "and the solver")
    row(usual / chosen, equal / chosen, usual / equal)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
