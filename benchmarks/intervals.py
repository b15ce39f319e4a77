"""How often the 95% intervals cover, on real cells and under the stopping rule of `half_width`.

    python benchmarks/intervals.py [RUNS]

One large sweep stands for the population, and its own slopes are the truth. Each run draws its
seeds from that sweep, and adds them in rounds as `sweep run` would.
"""

import sys
from dataclasses import dataclass

import numpy as np
import xarray as xr

import sweep
from sweep.analysis.allocation import next_round
from sweep.analysis.options import FitOptions

POWER_LAWS = {
    "n": [32, 45, 64, 91, 128],
    "a": [0.25, 1, 2],
    "b": [1, 2, np.inf],
    "r": [0.4, 1, 2.4],
    "signs": "random",
}


@dataclass(frozen=True)
class Coverage:
    """Parts of all curves, and of those with a verdict; and the mean number of rounds."""

    judged: float
    covered: float
    rounds: float


def stopped(ds: xr.Dataset, half_width: float, options: FitOptions) -> tuple[xr.Dataset, int]:
    """The cells that the rule would have computed, and its rounds."""
    counts = xr.DataArray(np.full(ds.p.shape, 8), {"features": ds.features, "n": ds.n})
    cost, rounds = 1.0 * counts * ds.n**3, 1
    while True:
        wanted = next_round(ds, counts, cost, half_width, ds.sizes["seed"], options).counts
        if wanted.equals(counts):
            return ds.where(ds.seed < counts, 0), rounds
        counts, rounds = wanted, rounds + 1


def coverage(
    population: xr.Dataset, half_width: float, statistic: str, runs: int, max_seeds: int = 1000
) -> Coverage:
    truth, options = sweep.fit(population, statistic=statistic), FitOptions(statistic=statistic)
    rng, judged, covered, rounds = np.random.default_rng(0), [], [], []
    for _ in range(runs):
        drawn = population.isel(seed=rng.integers(population.sizes["seed"], size=max_seeds))
        cells, taken = stopped(drawn.assign_coords(seed=range(max_seeds)), half_width, options)
        fits = sweep.fit(cells, statistic=statistic)
        rounds.append(taken)
        for name in ("bias", "variance"):
            true, given = truth[f"{name}_exponent"], fits[f"{name}_verdict"] != "undetermined"
            inside = (fits[f"{name}_low"] <= true) & (true <= fits[f"{name}_high"])
            judged += given.values.ravel().tolist()
            covered += inside.values[given.values].tolist()
    return Coverage(float(np.mean(judged)), float(np.mean(covered)), float(np.mean(rounds)))


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 100
    print("features  statistic  half_width  with a verdict  of those, covered  rounds")
    for features in ("gaussian", "sine"):
        population = sweep.run(features=features, seeds=2400, **POWER_LAWS)
        for statistic, half_width in ("mean", 0.12), ("mean", 0.06), ("median", 0.12):
            found = coverage(population, half_width, statistic, runs)
            print(
                f"{features:10}{statistic:11}{half_width:<12}{found.judged:<16.1%}"
                f"{found.covered:<19.1%}{found.rounds:.1f}"
            )
