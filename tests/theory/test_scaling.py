"""The equivalent with a width and a shift, and the rates that are claimed with them."""

import numpy as np
import pytest
from oracle import approx

import sweep
from sweep.theory.decay import DECAYS, POLYNOMIAL, Laws
from sweep.theory.laws import law_curves
from sweep.theory.rates import table_1
from sweep.theory.scaling import bottleneck_rates, estimator_rates, shift_rates, width_rates

K = np.arange(1.0, 1001)
A, S, B = np.array([1.0]), np.array([0.4, 1.5, 3]), np.array([0.6, 1.4, 3])
FAR = np.array([1e60, 1e64])


@pytest.mark.parametrize(
    ("n", "width", "shift", "bias", "variance"),
    [
        (100, 40, 1e-3, 3.789127e-3, 0.642578),
        (100, 100, 1e-2, 7.802664e-4, 0.764694),
        (60, 200, 1e-3, 4.558471e-4, 1.326897),
        (100, 40, 0, 3.844180e-3, 0.666667),
        (60, 200, 0, 4.663271e-4, 1.464460),
    ],
)
def test_reference_values_with_a_width(n, width, shift, bias, variance):
    found = sweep.predict(K**-2, 1 / K, shift / n, n, width=width)
    assert [found.bias, found.variance] == approx([bias, variance], 1e-6)


def test_a_vast_width_and_an_equal_test_spectrum_change_nothing():
    plain = sweep.predict(K**-2, 1 / K, [0, 1e-4], 50)
    found = sweep.predict(K**-2, 1 / K, [0, 1e-4], 50, width=1e14, test_eigenvalues=K**-2)
    assert found.bias == approx(plain.bias, 1e-9) and found.variance == approx(plain.variance, 1e-9)


def test_the_edges_of_the_equivalent():
    peak = sweep.predict(K**-2, 1 / K, 0, 50, width=50)
    assert peak.bias_status == peak.variance_status == sweep.Status.OUT_OF_RANGE
    learned = sweep.predict([1, 0.5], [1, 1], 0, 10, width=[2, 30])
    assert learned.bias.tolist() == [0, 0] and learned.variance == approx([0.25, 0.25], 1e-12)
    unseen = sweep.predict([1, 0], [1, 3], 0, 5, test_eigenvalues=[2, 0.5])
    assert [unseen.bias, unseen.variance] == approx([4.5, 0.5], 1e-12)


@pytest.mark.parametrize("width", [None, [30, 150]])
def test_the_equivalent_of_a_shift_is_the_mean_over_seeds(width):
    k = K[:200]
    arrays = {"eigenvalues": k**-2, "target": 1 / k, "test_eigenvalues": k**-1.2}
    ds = sweep.run(
        **arrays, features="gaussian", n=60, ridge=1e-4, width=width, seeds=80, workers=1
    )
    fits = sweep.fit(ds)
    for name in "bias", "variance":
        predicted, error = fits[f"{name}_equivalent"], ds[name].std("seed") / np.sqrt(80)
        # The equivalent itself is off by about 1/n.
        assert (abs(ds[name].mean("seed") - predicted) <= 3 * error + 0.03 * predicted).all()


def test_with_no_ridge_the_mean_variance_is_that_of_least_squares():
    keys = {"features": "gaussian", "n": 20, "p": 60, "a": 2, "b": np.inf, "r": 1, "seeds": 200}
    variance = sweep.run(width=[3, 10], **keys, workers=1).variance.squeeze()
    expected, error = (
        variance.width / (20 - variance.width - 1),
        variance.std("seed") / np.sqrt(200),
    )
    assert (abs(variance.mean("seed") - expected) < 3 * error).all()


@pytest.mark.parametrize(("decay", "a"), [("polynomial", 1), ("exponential", 0.5)])
def test_the_sums_of_a_law_keep_the_tails_of_rough_targets_and_heavy_test_spectra(decay, a):
    laws = Laws(DECAYS[decay], np.array([a]), np.array([0.02, 2]), True, np.array([0.98 * a]))
    position, n, width = laws.decay.position(K), np.array([40.0]), np.array([25.0])
    summed = law_curves(laws, np.log([[1e-6]]), n, np.array([1000.0]), width=width)
    logs = laws.log_eigenvalues(position)[0]
    tested = np.exp(logs + laws.log_ratios(position)[0])
    target = np.exp(laws.log_targets(position)[0])
    found = sweep.predict(np.exp(logs), target, 1e-6, 40, width=25, test_eigenvalues=tested)
    assert np.exp(summed.bias.ravel()) == approx(found.bias, 1e-3)
    assert np.exp(summed.variance.item()) == approx(found.variance, 1e-3)


def assert_slopes(laws, rates, n=FAR, width=None, along=FAR, b=B):
    found = law_curves(
        laws, -np.outer(POLYNOMIAL.position(n), b), n, np.full(2, np.inf), width=width
    )
    for logs, rate in zip((found.bias, found.variance[..., None]), (rates.bias, rates.variance)):
        slope = np.diff(logs, axis=0)[0] / np.diff(np.log(along))
        # What is left at these sizes is a small power of n.
        np.testing.assert_allclose(slope, np.broadcast_to(rate, slope.shape), rtol=0, atol=2e-3)


@pytest.mark.parametrize(("q", "factor"), [(0.2, 1), (0.5, 1), (1, 0.5), (1, 2), (1.4, 1)])
def test_the_rates_of_a_width_are_the_limits_of_the_equivalent(q, factor):
    rates = width_rates(A, B[:, None], S, q)
    assert_slopes(Laws(POLYNOMIAL, A, S, True), rates, width=factor * FAR**q)


def test_so_are_those_along_the_width():
    widths, laws = np.array([1e20, 1e22]), Laws(POLYNOMIAL, A, S, True)
    assert_slopes(laws, bottleneck_rates(A, S), np.full(2, 1e40), widths, widths, np.array([3.0]))


@pytest.mark.parametrize("test_a", [0.6, 1, 1.5, 5])
def test_so_are_those_of_a_shift(test_a):
    laws = Laws(POLYNOMIAL, A, S, True, np.array([test_a]))
    assert_slopes(laws, shift_rates(A, B[:, None], laws.r, test_a))


def test_the_rates_of_an_estimator():
    rates = table_1(POLYNOMIAL, True, A, B[:, None], POLYNOMIAL.target_decay(A, S))
    assert estimator_rates(A, B[:, None], S, 1).bias == approx(rates.bias, 1e-12)
    flow = estimator_rates(A, np.array(0.4), np.array([3, 5.5]), np.inf).bias
    assert flow == approx([-1.2, -1.6], 1e-12)
