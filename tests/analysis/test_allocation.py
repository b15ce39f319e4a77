import numpy as np
import pytest
import xarray as xr

import sweep
from sweep.analysis import dataset
from sweep.analysis.allocation import forecast_counts, next_round
from sweep.analysis.options import FitOptions

N = np.array([64, 128, 256, 512, 1024])
COST = xr.DataArray(1e-8 * N**3.0, {"n": N})
PLAIN = FitOptions()


def planted(spreads, seeds=1000, seed=0):
    """Curves n^−1 over (features, curve), whose coefficient of variation is spread/√n."""
    spreads = np.atleast_2d(spreads)
    shape = (N / spreads[..., None] ** 2)[..., None]
    noise = np.random.default_rng(seed).gamma(shape, 1 / shape, (*shape.shape[:3], seeds))
    return xr.Dataset(
        {"bias": (("features", "curve", "n", "seed"), noise / N[:, None])},
        {"features": list("fg"[: len(spreads)]), "n": N, "seed": range(seeds)},
    )


def start(ds, count=8):
    return xr.full_like(ds.bias.isel(curve=0, seed=0, drop=True), count, dtype=int)


def finish(ds, half_width, max_seeds=1000, options=PLAIN, least=8):
    """The last round, and how many there were."""
    counts = start(ds, least)
    for rounds in range(1, 20):
        found = next_round(ds, counts, COST, half_width, max_seeds, options)
        assert (found.counts >= counts).all()
        if found.counts.equals(counts):
            return found, rounds
        counts = found.counts
    raise AssertionError("the rounds do not end")


def widths(ds, counts, **options):
    fits = sweep.fit(ds.where(ds.seed < counts), **options)
    return fits.bias_high - fits.bias_exponent


def test_few_rounds_reach_the_half_width_at_close_to_the_least_cost():
    ds = planted([2, 3, 4])
    done, rounds = finish(ds, 0.015)
    assert done.widest == pytest.approx(widths(ds, done.counts).max().item(), rel=1e-9, abs=0)
    assert 0.012 < done.widest <= 0.015
    assert (done.reached, done.curves) == (3, 3)
    assert rounds <= 5
    # The cheapest plan for a known spread, with z = 1.96 in place of Student's t.
    weights = np.array([-2, -1, 0, 1, 2]) / (10 * np.log(2))
    least = (np.abs(weights) * 4 / np.sqrt(N) @ np.sqrt(COST.values) * 1.96 / 0.015) ** 2
    assert (done.counts * COST).sum() < 1.8 * least
    first, _, middle, _, last = done.counts.values[0]
    assert first > 20 * last and middle == 8


def test_each_family_gets_its_own_counts_in_any_order_of_axes():
    ds = planted([[0.05], [3]])
    done, _ = finish(ds, 0.02)
    assert (done.counts.sel(features="f") == 8).all()
    assert done.counts.sel(features="g").max() > 100
    turned = next_round(ds, start(ds).T.isel(n=slice(None, None, -1)), COST[::-1], 0.02, 999, PLAIN)
    straight = next_round(ds, start(ds), COST, 0.02, 999, PLAIN)
    xr.testing.assert_equal(turned.counts.T.sortby("n"), straight.counts)


def test_cells_beyond_the_counts_change_nothing():
    ds = planted([[3], [3]])
    counts = start(ds).copy(data=[[40, 20, 8, 8, 10], [8, 30, 9, 12, 8]])
    spoilt = ds.where(ds.seed < counts, 1e6)
    rounds = [next_round(one, counts, COST, 0.01, 1000, PLAIN) for one in (ds, spoilt)]
    xr.testing.assert_equal(rounds[0].counts, rounds[1].counts)
    assert rounds[0].widest == rounds[1].widest


def test_max_seeds_moves_the_work_to_larger_sizes_and_then_stops_it():
    ds = planted([3])
    capped, _ = finish(ds, 0.025, max_seeds=200)
    assert capped.counts.max() == 200 and capped.reached == 1
    hopeless, rounds = finish(ds, 1e-4, max_seeds=40)
    assert hopeless.counts.values.tolist() == [[40, 40, 8, 40, 40]]
    assert hopeless.reached == 0 and rounds <= 4


def test_a_hard_curve_has_a_say_only_if_it_can_be_met_cheaply():
    usual, _ = finish(planted([1.5, 1.5, 1.5, 1.5]), 0.025)
    harder, _ = finish(planted([1.5, 1.5, 1.5, 4.5]), 0.025)
    hopeless, _ = finish(planted([1.5, 1.5, 1.5, 4.5]), 0.025, max_seeds=300)
    assert harder.reached == 4 and harder.counts.max() > 2 * usual.counts.max()
    assert hopeless.reached == 3 and hopeless.widest > 0.025


def test_a_mean_that_one_seed_carries_has_no_say_beside_others():
    ds = planted([2, 2, 2])
    ds.bias[0, 0, :, 0] *= 1e4
    done, _ = finish(ds, 0.025, max_seeds=400)
    assert (done.reached, done.carried, done.curves) == (2, 1, 3)
    assert done.counts.sel(n=1024) < 20
    first = next_round(ds.isel(curve=[0, 1]), start(ds), COST, 0.2, 16, PLAIN)
    assert (first.counts == 8).all()
    assert finish(ds.isel(curve=[0]), 0.005, max_seeds=16)[0].counts.max() == 16


def test_tiles_change_nothing_and_a_curve_is_counted_once(monkeypatch):
    ds = planted([2, 3, 4])
    ds["variance"] = planted([1], seed=1).bias.squeeze("curve")
    ds = ds.assign_coords(curve=range(3))
    whole = next_round(ds, start(ds), COST, 0.02, 1000, PLAIN)
    monkeypatch.setattr(dataset, "piece_shape", lambda sizes, _: [1, 2])
    pieces = next_round(ds, start(ds), COST, 0.02, 1000, PLAIN)
    assert pieces.curves == whole.curves == 4 and pieces.counts.equals(whole.counts)


def test_the_window_and_the_statistic_are_those_of_the_fit():
    ds = planted([2])
    keys = {"window": (128, 1024), "statistic": "median"}
    done, _ = finish(ds, 0.03, options=FitOptions(**keys))
    assert done.counts.sel(n=64) == 8
    assert done.widest == pytest.approx(widths(ds, done.counts, **keys).item(), rel=1e-9, abs=0)


def test_one_seed_is_a_start_and_two_sizes_are_an_end():
    assert finish(planted([2]), 0.05, least=1)[0].reached == 1
    done, rounds = finish(planted([2]), 0.05, options=FitOptions(window=(64, 128)))
    assert rounds == 1 and done.curves == 0 and np.isnan(done.widest)


def test_the_forecast_is_within_a_factor_of_two():
    ds = planted([3, 4.5])
    forecast = forecast_counts(start(ds), COST, 0.025, 1000, PLAIN)
    ratio = (forecast * COST).sum() / (finish(ds, 0.025)[0].counts * COST).sum()
    assert 0.5 < ratio < 2
    assert forecast_counts(start(ds), COST, 1e-4, 50, PLAIN).max() == 50
    narrow = FitOptions(window=(64, 128))
    xr.testing.assert_equal(forecast_counts(start(ds), COST, 0.025, 1000, narrow), start(ds))
