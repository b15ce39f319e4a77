"""The rules on planted curves, then on real ones."""

import runpy

import numpy as np
import pytest
import xarray as xr
from helpers import ROOT

import sweep
from sweep.analysis.slopes import fit_slopes
from sweep.analysis.statistic import summarise
from sweep.analysis.verdicts import settling_size
from sweep.model import from_dataset
from sweep.model.claims import Theory

N = np.geomspace(16, 1024, 7)
KEYS = {"features": "gaussian", "n": [32, 64, 128], "a": 1, "r": 1, "seeds": 32, "workers": 1}


def power(slope):
    return xr.DataArray(slope * np.log(N), dims="n")


def independent(predicted, limit):
    return {"predicted": power(predicted), "limit": limit, "valid": True, "exact": True}


def generic(predicted, limit):
    return {"predicted": power(predicted), "limit": limit}


def judged(monkeypatch, slope, width, theory, drift=0.0, outlier=1.0, **options):
    """The fit of a curve with this slope and half-width, against the claim Θ(n^−1) by default."""
    x = np.log(N / N[3])
    pattern = np.outer(x, np.tile([-1, 1], 8)) * width * np.sqrt(15) / 2.131
    values = np.exp(slope * x + drift * x**2 / 2)[:, None] * (1 + pattern * (1 - 1e-9))
    values[0, 0] *= outlier
    full = Theory(**{"claim": -1.0, "tight": True} | theory)
    monkeypatch.setattr(from_dataset, "theories", lambda _: {"bias": full})
    return sweep.fit(xr.Dataset({"bias": (("n", "seed"), values)}, {"n": N}), **options)


BOUND = {"tight": False}


@pytest.mark.parametrize(
    ("slope", "width", "theory", "verdict", "words"),
    [
        # The measurement alone.
        (-1.1, 0.04, {}, "matches", "whole interval"),
        (-1.1, 0.06, {}, "undetermined", "about 2 times"),
        (-1.0, 0.11, {}, "matches", "whole interval"),
        (-1.3, 0.11, {}, "undetermined", "about 5 times"),
        (-1.2, 0.04, {}, "undetermined", "larger n"),
        (-1.2, 0.01, {}, "contradicts", "drift"),
        (-0.8, 0.01, {}, "contradicts", "drift"),
        (-1.2, 0.01, BOUND, "within_bound", "whole interval"),
        (-1.08, 0.1, BOUND, "undetermined", "about 3 times"),
        (-0.8, 0.01, BOUND, "contradicts", "drift"),
        (-1.2, 0.02, {}, "contradicts", "drift"),
        (-1.0, 0.01, {"claim": np.nan}, "undetermined", "No finite exponent"),
        # The equivalent explains it.
        (-1.2, 0.04, independent(-1.1, -1.04), "matches", "limit is 0.04 from the claim"),
        (-1.2, 0.04, independent(-1.1, -1), "matches", "limit is the claim"),
        (-1.2, 0.06, independent(-1.1, -1.04), "undetermined", "about 2 times"),
        (-1.2, 0.04, independent(-1.16, -1), "pre_asymptotic", "far larger n"),
        (-1.0, 0.04, independent(-1, -1.06), "contradicts", "limit is not the claim"),
        (-1.0, 0.04, independent(-1, -0.94) | BOUND, "contradicts", "limit is not the claim"),
        (-1.2, 0.04, independent(-1.2, -1) | BOUND, "within_bound", "whole interval"),
        (-1.0, 0.04, independent(-1, -1.5) | BOUND, "within_bound", "limit is within"),
        (-0.7, 0.04, independent(-0.7, -1.5) | BOUND, "pre_asymptotic", "far larger n"),
        (-1.15, 0.04, generic(-1.2, -1.2), "undetermined", "larger n"),
        (-1.2, 0.04, generic(-1.2, -1.2), "contradicts", "limit is not the claim"),
        (-1.17, 0.04, generic(-1.17, -1.06), "undetermined", "larger n"),
        (-1.0, 0.04, generic(-1, -1.2), "undetermined", "larger n"),
        # It does not.
        (-1.0, 0.04, generic(-1.3, -1.3), "matches", "whole interval"),
        (-1.0, 0.04, generic(-1.2, -1.3), "undetermined", "larger n"),
        (-1.0, 0.04, independent(-1.3, -1.3), "undetermined", "larger n"),
        (-1.2, 0.04, independent(-0.8, -0.8) | BOUND, "undetermined", "larger n"),
        (-1.4, 0.11, independent(-1.5, -1.5), "contradicts", "same side"),
        (-1.35, 0.11, independent(-1.5, -1.5), "undetermined", "times the seeds"),
        (-0.5, 0.01, generic(-1, -1), "contradicts", "drift"),
        (-0.5, 0.01, generic(-0.8, -1), "undetermined", "larger n"),
        (-0.72, 0.01, generic(-0.88, -1), "undetermined", "larger n"),
        # The rank.
        (-0.5, 0.04, {"truncated": True}, "truncated", "larger p"),
        (-0.88, 0.04, {"truncated": True}, "undetermined", "larger n"),
        (-0.5, 0.04, independent(-0.5, -1) | {"unbounded": power(-0.7)}, "truncated", "larger p"),
        (-0.8, 0.04, independent(-0.8, -1) | {"unbounded": power(-0.9)}, "truncated", "larger p"),
        (-0.5, 0.04, independent(-0.5, -1) | {"unbounded": power(-0.6)}, "pre_asymptotic", ""),
        (-0.9, 0.04, independent(-0.8, -1) | {"unbounded": power(-1)}, "pre_asymptotic", ""),
    ],
)
def test_rules(monkeypatch, slope, width, theory, verdict, words):
    fits = judged(monkeypatch, slope, width, theory)
    assert fits.bias_verdict.item() == verdict and words in fits.bias_reason.item()


def test_a_drift_towards_the_claim_must_be_too_slow_to_contradict_it(monkeypatch):
    # The gap is 0.5 − 0.02 − 0.15, and three decades are 6.9 in log n.
    for drift, verdict in (-0.055, "undetermined"), (-0.04, "contradicts"), (0.2, "contradicts"):
        assert judged(monkeypatch, -0.5, 0.01, {}, drift).bias_verdict == verdict


def test_a_limit_backs_a_contradiction_only_if_it_holds_and_is_on_the_same_side(monkeypatch):
    assert (
        judged(monkeypatch, -1.4, 0.11, independent(-1.5, -1.5), 0.1).bias_verdict == "contradicts"
    )
    for theory in independent(-1.5, -0.5), generic(-1.5, -1.5):
        assert judged(monkeypatch, -1.4, 0.11, theory, 0.1).bias_verdict == "undetermined"


def test_the_tolerance_can_be_chosen(monkeypatch):
    assert judged(monkeypatch, -1.2, 0.01, {}, tolerance=0.25).bias_verdict == "matches"
    assert judged(monkeypatch, -1.1, 0.01, {}, tolerance=0.05).bias_verdict == "contradicts"


def test_a_mean_that_one_seed_carries_gets_no_verdict(monkeypatch):
    assert judged(monkeypatch, -3, 0.01, BOUND, outlier=8).bias_verdict == "within_bound"
    mean = judged(monkeypatch, -3, 0.01, BOUND, outlier=11)
    assert mean.bias_verdict == "undetermined" and "median" in mean.bias_reason.item()
    median = judged(monkeypatch, -3, 0.01, BOUND, outlier=11, statistic="median")
    assert median.bias_verdict == "within_bound"


def test_few_seeds_decide_nothing(small):
    fits = [sweep.fit(small.isel(seed=slice(seeds))) for seeds in (3, 4)]
    assert (fits[0].variance_verdict == "undetermined").all()
    assert (fits[1].variance_verdict != "undetermined").any()


def test_a_quick_random_search_finds_no_wrong_verdict():
    search = runpy.run_path(ROOT / "benchmarks" / "verdicts.py")["search"]
    counts = search(range(12), most_seeds=32)
    assert counts["true claims"] > 3000 and counts["true claims contradicted"] == 0
    assert counts["wrong claims"] > 3000 and counts["wrong claims matched"] == 0
    assert (
        counts["wrong claims at ±0.03 contradicted"] >= 0.95 * counts["wrong claims at ±0.03"] > 0
    )


def test_intervals_cover_under_the_stopping_rule():
    script = runpy.run_path(ROOT / "benchmarks" / "intervals.py")
    keys = script["POWER_LAWS"] | {"n": [16, 32, 64], "b": [1, np.inf], "a": [0.25, 1]}
    population = sweep.run(features="gaussian", seeds=300, workers=1, **keys)
    found = script["coverage"](population, 0.07, "mean", runs=40)
    assert found.judged > 0.5 and found.covered >= 0.92


def test_the_printed_exponential_variance_is_contradicted():
    fits = sweep.fit(sweep.run("exponential", features="gaussian", workers=1))
    strong = fits.sel(b_ratio=slice(0, 0.8))
    assert (strong.variance_verdict == "contradicts").all()
    assert (strong.bias_verdict == "matches").all()
    assert (fits.variance_verdict.sel(b_ratio=np.inf) == "undetermined").all()


def test_more_seeds_do_not_change_the_statistic_of_a_skewed_risk():
    ds = sweep.run(**KEYS | {"features": "sine", "a": 2, "r": 2, "seeds": 128}, b=np.inf)
    for seeds in 32, 64, 128:
        part = ds.isel(seed=slice(seeds)).squeeze()
        fits = sweep.fit(part)
        np.testing.assert_allclose(fits.bias_curve, part.bias.mean("seed"))
        assert fits.variance_verdict == "undetermined" and fits.bias_verdict != "contradicts"


def test_a_slope_that_only_passes_through_a_claim_does_not_match_it():
    fits = sweep.fit(sweep.run(**KEYS | {"a": 0.5, "seeds": 128}, b=1), claims={"bias": -2})
    np.testing.assert_allclose(fits.bias_limit, -5 / 3)
    assert abs(fits.bias_exponent + 2) < 0.15 and fits.bias_verdict == "contradicts"


def test_sines_that_follow_the_equivalent_are_pre_asymptotic():
    fits = sweep.fit(sweep.run(**KEYS | {"features": "sine", "a": 0.05}, b=np.inf))
    assert fits.bias_verdict == "pre_asymptotic" and not fits.bias_valid
    np.testing.assert_allclose(fits.bias_limit, -2.05)


def test_limits_leave_out_the_noise_and_the_scale_of_the_ridge():
    noisy = sweep.fit(sweep.run(**KEYS | {"r": 0.25}, b=1), noise=1e-6)
    scaled = sweep.fit(sweep.run(**KEYS, b=1.7, ridge_scale=1e-6))
    np.testing.assert_allclose([noisy.risk_limit.item(), scaled.bias_limit.item()], [-0.5, -2.55])
    assert noisy.risk_verdict.item() == scaled.bias_verdict.item() == "pre_asymptotic"


def test_a_small_slope_against_n_is_judged_relatively():
    keys = {"decay": "exponential", "a": 0.05, "r": 0.125, "n": [20, 40, 60, 80, 100]}
    ds = sweep.run(**KEYS | keys, b_ratio=0.5)
    verdicts = [sweep.fit(ds, claims={"bias": x}).bias_verdict.item() for x in (-0.1, 0, 0.05)]
    assert verdicts == ["contradicts"] * 3
    assert sweep.fit(ds).bias_verdict.item() in ("matches", "pre_asymptotic")


def test_noise_is_not_called_pre_asymptotic(small):
    fits = sweep.fit(small.isel(seed=slice(8)))
    early = fits.bias_verdict == "pre_asymptotic"
    assert (abs(fits.bias_predicted - fits.bias_theory) > 0.15).where(early, True).all()
    assert (fits.bias_high - fits.bias_exponent < 0.15).where(early, True).all()
    assert (fits.bias_verdict == "undetermined").any()


def test_a_finite_rank_is_not_blamed_on_the_paper():
    assert sweep.fit(sweep.run(**KEYS, b=np.inf, p=130)).variance_verdict == "truncated"
    keys = KEYS | {"features": "sine", "a": 0.25, "b": np.inf, "statistic": "median"}
    assert sweep.fit(sweep.run(**keys, p="2n")).variance_verdict == "truncated"
    assert sweep.fit(sweep.run(**keys)).variance_verdict == "within_bound"


def test_settles_at_is_where_the_equivalents_slope_comes_within_the_tolerance():
    ds = sweep.run(**KEYS | {"a": 0.5}, b=1)
    k = (np.arange(100_000) + 0.5) * np.pi

    def log_bias(n):
        modes, ridge = k[: 4 * n], ((n - 0.5) * np.pi) ** -1
        return np.log(sweep.predict(modes**-1.5, modes**-1, ridge, n).bias)

    for tolerance in 0.15, 0.05:
        fits = sweep.fit(ds, tolerance=tolerance)
        n = round(fits.bias_settles_at.item())
        local = (log_bias(n + 2) - log_bias(n - 2)) / np.log((n + 2) / (n - 2))
        assert abs(abs(local + 5 / 3) - tolerance) < 0.004
    early = sweep.fit(sweep.run(**KEYS, b=1.7, ridge_scale=1e-2))
    assert f"n = {early.bias_settles_at.item():.1e}." in early.bias_reason.item()
    assert sweep.fit(ds, tolerance=1e-6).bias_settles_at == np.inf
    assert sweep.fit(ds, claims={"bias": -2}).bias_settles_at.isnull()


def test_the_settling_size_is_interpolated_after_the_last_miss():
    n = np.tile([10.0, 100, 1000, 10_000], (4, 1))
    miss = np.array([[0, 4, 0, 0], [3, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 2]])
    found = settling_size(n, miss, np.ones(4))
    np.testing.assert_allclose(found, [10**2.75, 10 ** (5 / 3), 10, np.inf])


def test_the_drift_is_between_the_halves_of_the_sizes():
    x = np.log(N / N[3])
    values = np.exp(0.3 * x**2 / 2 + np.where(x > 0, 0.2 * x, 0))
    points = [summarise(np.full((1, 4), value), np.ones((1, 4)), "mean") for value in values]
    drift = fit_slopes(points, N, np.array([False]), np.array([True])).drift.value
    np.testing.assert_allclose(drift, 0.3 + 0.2 / x[-1])


def test_a_spectrum_is_judged_alike_with_any_seeds():
    keys = {"model": "spectrum", "features": "laplace", "dimension": 3, "workers": 1}
    for seeds in 1, 4:
        early = sweep.fit(sweep.run(**keys, n=[4, 9, 16, 25], bandwidth=0.05, seeds=seeds))
        assert early.eigenvalue_high > early.eigenvalue_exponent > -0.5
        assert early.eigenvalue_verdict == "undetermined"
        ds = sweep.run(**keys, n=[400, 625, 900, 1225], seeds=seeds)
        assert sweep.fit(ds).eigenvalue_verdict == "matches"
        assert sweep.fit(ds, claims={"eigenvalue": -2}).eigenvalue_verdict == "contradicts"


@pytest.mark.parametrize(("domain", "dimension"), [("sphere", 2), ("sphere", 3), ("hypercube", 6)])
def test_the_spectrum_model_gives_the_nth_largest_eigenvalue(domain, dimension):
    n = np.array([1, 4, 10, 30, 64])
    keys = {"domain": domain, "dimension": dimension, "n": n, "workers": 1}
    ds = sweep.run(model="spectrum", features="ntk", **keys)
    known = sweep.spectrum("ntk", domain, dimension, 70)
    ordered = np.sort(np.repeat(known.eigenvalues, known.multiplicities.astype(int)))[::-1]
    np.testing.assert_allclose(ds.eigenvalue.squeeze(), ordered[n - 1], rtol=1e-11)


def test_below_n_the_claim_is_proposition_f2_and_across_n_there_is_none():
    keys = KEYS | {"p": 10, "b": 2}
    below = sweep.fit(sweep.run(**keys | {"n": [400, 800, 1600]}), noise=1).squeeze()
    claims = below.bias_theory, below.variance_theory, below.risk_theory
    np.testing.assert_allclose(claims, (-4, -1, -1), rtol=0, atol=0.01)
    assert below.bias_verdict == below.variance_verdict == "matches"
    assert below.bias_label == "Proposition F.2" and below.bias_limit == -4
    across = sweep.fit(sweep.run(**keys | {"n": [5, 20, 40]}))
    assert across.bias_theory.isnull() and across.bias_verdict == "undetermined"
