import numpy as np
import oracle
import pytest
from helpers import reference
from oracle import approx

import sweep
from sweep.cells import log
from sweep.theory.decay import DECAYS, Laws
from sweep.theory.equivalent import under_parameterised
from sweep.theory.groups import Groups, condensed
from sweep.theory.laws import law_curves

K = np.arange(1.0, 2001)


def test_reference_values_are_reproduced():
    table = reference("deterministic_equivalent")
    found = sweep.predict(K**-2, 1 / K, table.ridge, table.n)
    np.testing.assert_allclose(
        [found.bias, found.variance], [table.bias, table.variance], rtol=1e-8
    )


def test_a_steep_spectrum_does_not_stall():
    assert sweep.predict(K**-5, 1 / K, 0, 800).variance == approx(4.09, 1.2e-3)


def test_without_a_ridge_few_features_follow_least_squares():
    found = sweep.predict(K[:20] ** -2, 1 / K[:20], 0, [20, 30, 100])
    np.testing.assert_allclose(found.variance, [np.nan, 2, 0.25])
    assert found.bias.tolist() == [0, 0, 0]
    assert found.variance_status[0] == sweep.Status.OUT_OF_RANGE


def test_multiplicities_equal_repeats_and_grids_equal_single_calls():
    values, target, counts = (
        np.array([[0.1, 1, 0, 0.01], [1, 0.5, 0.2, 0.1]]),
        np.eye(4)[:3] + 1,
        [3, 1, 5, 40],
    )
    grid = sweep.predict(
        values[:, None, None], target, [[0], [0.1]], [2, 10, 70], multiplicities=counts
    )
    for i, j, k, t in np.ndindex(grid.bias.shape):
        one = sweep.predict(
            np.repeat(values[i], counts), np.repeat(target[t], counts), [0, 0.1][j], [2, 10, 70][k]
        )
        assert (one.bias, one.variance) == approx(
            (grid.bias[i, j, k, t], grid.variance[i, j, k]), rel=1e-10
        )


def test_a_huge_multiplicity_does_not_round_away_a_small_one():
    found = sweep.predict([1, 1e-19], [1, 0], 0, 10, multiplicities=[5, 1e16])
    assert found.variance == approx(0.9992, 1e-4)


@pytest.mark.parametrize("seed", range(30))
def test_wild_spectra_and_multiplicities_have_six_digits(seed):
    rng, span = np.random.default_rng(seed), [2, 20, 100][seed % 3]
    spectrum, target = 10 ** rng.uniform(-span, span, (2, 4))
    counts, n = np.ceil(10 ** rng.uniform(0, span / 2, 4)), int(rng.integers(1, 1000))
    ridge = seed % 2 * 10 ** rng.uniform(-span, span)
    found = sweep.predict(spectrum, target, ridge, n, multiplicities=counts)
    bias, variance = oracle.equivalent(spectrum, counts, target, ridge, n)
    oracle.assert_cell(found.bias, found.bias_status, bias)
    oracle.assert_cell(found.variance, found.variance_status, variance)


def test_a_peak_that_rounding_in_the_counts_decides_is_unresolved():
    found = sweep.predict([1, 0.5], [1, 1], 0, [0.3 + 1e-12, 0.4], multiplicities=[0.1, 0.2])
    assert found.variance_status.tolist() == [sweep.Status.UNRESOLVED, sweep.Status.OK]


def test_an_iteration_that_does_not_converge_is_unresolved(monkeypatch):
    monkeypatch.setattr("sweep.theory.equivalent._STEPS", 2)
    found = sweep.predict(K**-2, 1 / K, 0, 100)
    assert found.bias_status == found.variance_status == sweep.Status.UNRESOLVED


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"n": 0}, "n must be positive"),
        ({"n": [1, 2, 3], "ridge": [0, 1]}, "must broadcast"),
        ({"multiplicities": [1, -1]}, "multiplicities must not be negative"),
        ({"eigenvalues": [1, -1]}, "eigenvalues must not be negative"),
        ({"ridge": -1}, "ridge must not be negative"),
        ({"target": 1}, "last axes"),
    ],
)
def test_bad_arguments_are_named(keys, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.predict(**{"eigenvalues": [1, 1], "target": [1, 1], "ridge": 0, "n": 1} | keys)


def test_the_mean_gaussian_risk_is_the_predicted_one():
    ds = sweep.run(
        features="gaussian",
        n=[200, 300],
        a=[0.25, 1, 3],
        b=[0.5, 2, "inf"],
        r=[0.3, 1, 3],
        seeds=24,
        workers=1,
    )
    fits = sweep.fit(ds)
    for name in "bias", "variance":
        predicted, error = fits[f"{name}_equivalent"], ds[name].std("seed", ddof=1) / np.sqrt(24)
        assert (abs(ds[name].mean("seed") - predicted) <= 4 * error + 0.03 * predicted).all()


@pytest.mark.parametrize(
    ("decay", "a"), [("polynomial", 0.3), ("polynomial", 4), ("exponential", 0.2)]
)
def test_laws_summed_by_quadrature_equal_explicit_sums(decay, a):
    law, r, ridges = DECAYS[decay], np.array([0.1, 2]), np.array([1e-3, 1e-9])
    summed = law_curves(
        Laws(law, np.array([a]), r), np.log(ridges)[None], np.array([400]), np.array([2000])
    )
    found = sweep.predict(
        np.exp(-law.critical(a) * law.position(K)),
        np.exp(-np.outer(r, law.position(K))),
        ridges,
        400,
    )
    np.testing.assert_allclose(
        np.exp(summed.bias[0]), found.bias, rtol=1e-3
    )  # the quadrature keeps about four digits
    np.testing.assert_allclose(np.exp(summed.variance[0]), found.variance, rtol=1e-3)


@pytest.mark.parametrize("a", [0.125, 1, 6])
def test_at_infinite_rank_the_ridgeless_variance_tends_to_a(a):
    no_ridge, n, p = np.full((1, 1), -np.inf), np.array([1e24]), np.array([np.inf])
    variance = law_curves(
        Laws(DECAYS["polynomial"], np.array([a]), np.ones(1)), no_ridge, n, p
    ).variance
    assert np.exp(variance[0, 0]) == approx(a, rel=1e-3)


def test_limiting_slopes_are_table_1_under_polynomial_decay(small):
    fits = sweep.fit(small.sel(features="gaussian"))
    # At s = 2 a logarithm is left, which is 0.02 at the largest n.
    assert abs(fits.bias_limit - fits.bias_theory).max() < 0.03
    assert abs(fits.variance_limit - fits.variance_theory).max() < 0.03


def test_the_under_parameterised_limit_follows_its_formula():
    spectrum, power, ridges = np.array([1, 0.5]), np.array([[3, 2]]), np.array([0, 0.5])
    logs = under_parameterised(Groups(np.log(spectrum), np.ones(2), np.log(power)), log(ridges), 10)
    assert np.exp(logs.bias[:, 0]) == approx([0, 3 / 9 + 2 / 4], 1e-12)
    assert np.exp(logs.variance) == approx([0.2, (4 / 9 + 1 / 4) / 10], 1e-12)


def test_several_spectra_need_no_multiplicities():
    found = sweep.predict([[1, 0.5, 0.2], [1, 1, 0]], np.ones(3), 0, 5)
    assert found.variance == approx([3 / 2, 2 / 3], 1e-12)


@pytest.mark.parametrize("choice", ["plain", "width", "shift", "multiplicities"])
@pytest.mark.parametrize("decay", [0.05, 2.3])
def test_a_condensed_spectrum_gives_the_sums_over_every_mode(decay, choice, monkeypatch):
    """Also where n is the number of modes above a gap, or of all. Nodes keep about 12 digits."""
    rng, k = np.random.default_rng(0), np.arange(1.0, 6001)
    spectrum = k**-decay * np.where(k > 3000, 1e-40, 1)
    targets = [1 / k, rng.standard_normal(len(k)), k == 2500, 0 * k]
    keys = {
        "plain": {},
        "width": {"width": np.array([3000, 6000])[:, None, None]},
        "shift": {"test_eigenvalues": 1 / k},
        "multiplicities": {"multiplicities": np.where(k == 6000, 1e13, 1)},
    }[choice]
    cells = np.array([0, 1e-70, 1e-25, 1e-4])[:, None], [10, 2000, 3000, 5999, 6000, 10**5]
    found = sweep.predict(spectrum, targets, *cells, **keys)
    monkeypatch.setattr("sweep.theory.predict.condensed", lambda groups: groups)
    for name, expected in vars(sweep.predict(spectrum, targets, *cells, **keys)).items():
        np.testing.assert_allclose(getattr(found, name), expected, rtol=1e-10, atol=0)


def test_a_long_spectrum_condenses_to_few_groups_with_the_same_count():
    logs = -2 * np.log(np.arange(1.0, 100_001))[None]
    few = condensed(Groups(logs, np.ones_like(logs), 2 * logs[None]))
    assert few.counts.size < 1500 and few.counts.sum() == 100_000
    assert (np.diff(few.log_eigenvalues) < 0).all()
