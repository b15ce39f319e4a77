"""A seeded random search for wrong verdicts on real cells.

    python benchmarks/verdicts.py [SWEEPS]

Each sweep draws its decay, features, sizes, spectra, ridges, targets, rank and noise. It is fitted
with both statistics, and with 4 seeds up to all that it has. Three questions are counted:

1. Is a claim that is known to be true ever contradicted? True are the paper's claims, but for the
   variance under exponential decay; there the true exponents are those of the equivalent.
2. On independent features, does a claim that is wrong by 0.1 ever match?
3. How many of those are contradicted, where the interval is no wider than ±0.03?
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import xarray as xr

import sweep

SEEDS = (4, 8, 32, 128, 512)


def random_sweep(index: int, most_seeds: int = 512) -> tuple[dict, float]:
    """The keys of a small sweep, and a noise."""
    rng = np.random.default_rng(index)
    features = ("gaussian", "sine", "rademacher")[index % 3]
    exponential = index % 4 == 3
    first = int(rng.choice([16, 24, 32]))
    n = np.geomspace(first, first * rng.choice([3, 4, 6]), rng.integers(3, 6)).round()
    keys = {
        "features": features,
        "n": n,
        "a": np.exp(rng.uniform(np.log(0.03), np.log(4), 2)).round(3),
        "r": np.exp(rng.uniform(np.log(0.05), np.log(4), 3)).round(3),
        "signs": str(rng.choice(["random", "positive"])),
        "seeds": min(int(rng.choice([32, 128, 512])), most_seeds),
        "p": rng.choice([None, None, None, "2n", "8n", int(n[-1]) + 2, 5 * int(n[-1]), 6, "0.5n"]),
    }
    if rng.random() < 0.25:
        keys["ridge"] = [0, *10 ** rng.uniform(-8, 0, 3)]
    else:
        keys["b_ratio"] = [*rng.uniform(0.05, 1, 2).round(2), rng.choice([1, 1.05, 1.5]), np.inf]
        keys["ridge_scale"] = rng.choice([1, 1, 1e-6, 1e-2, 1e2])
    # Sines need ball arithmetic near p = n and under exponential decay, which is slow.
    if features == "sine" and keys["p"] == n[-1] + 2:
        keys["seeds"] = min(keys["seeds"], 32)
    if exponential:
        keys |= {"decay": "exponential", "n": np.unique((n / 2).round())}
        keys["seeds"] = min(keys["seeds"], 32 if features == "sine" else 128)
    return keys, float(10 ** rng.uniform(-8, 0))


def true_claims(fits: xr.Dataset, exponential: bool, independent: bool) -> dict[str, xr.DataArray]:
    """The claims to put in place of the paper's; NaN where the truth is not known."""
    if not exponential or (fits.variance_label == "Proposition F.2").any():
        return {}
    return {"variance": fits.variance_limit.where(independent)}


def verdicts_of(ds: xr.Dataset, keys: dict, noise: float) -> Iterator[tuple[str, xr.DataArray]]:
    """Events, each with the curves that it happened to."""
    independent, names = keys["features"] != "sine", ("bias", "variance", "risk")
    paper = sweep.fit(ds.isel(seed=slice(4)), noise=noise)
    claims = true_claims(paper, "decay" in keys, independent)
    for name in names[:2]:
        yield "curves", xr.ones_like(paper[f"{name}_exponent"], dtype=bool)
    for seeds in (count for count in SEEDS if count <= ds.sizes["seed"]):
        for statistic in ("mean", "median"):
            part, options = ds.isel(seed=slice(seeds)), {"noise": noise, "statistic": statistic}
            fits = sweep.fit(part, claims=claims, **options)
            for name in names:
                yield "true claims", fits[f"{name}_theory"].notnull()
                yield "true claims contradicted", fits[f"{name}_verdict"] == "contradicts"
            for error in (-0.1, 0.1) if independent else ():
                wrong = {name: fits[f"{name}_limit"] + error for name in names}
                yield from _wrong_verdicts(sweep.fit(part, claims=wrong, **options), names)


def _wrong_verdicts(fits: xr.Dataset, names: tuple) -> Iterator[tuple[str, xr.DataArray]]:
    for name in names:
        verdict, claimed = fits[f"{name}_verdict"], fits[f"{name}_theory"].notnull()
        narrow = claimed & (fits[f"{name}_high"] - fits[f"{name}_exponent"] <= 0.03)
        yield "wrong claims", claimed
        yield "wrong claims matched", verdict == "matches"
        yield "wrong claims at ±0.03", narrow
        yield "wrong claims at ±0.03 contradicted", narrow & (verdict == "contradicts")


def search(indices: range, most_seeds: int = 512, run: Callable = sweep.run) -> Counter:
    counts: Counter = Counter()
    for index in indices:
        keys, noise = random_sweep(index, most_seeds)
        for event, curves in verdicts_of(run(**keys, workers=1), keys, noise):
            counts[event] += int(curves.sum())
    return counts


if __name__ == "__main__":
    for event, count in search(range(int(sys.argv[1]) if sys.argv[1:] else 72)).items():
        print(f"{count:9,}  {event}")
