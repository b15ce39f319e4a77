"""The forecast on curves whose continuation is known."""

import numpy as np
from oracle import approx
from scipy.optimize import nnls

from sweep.theory.forecast import fit_law, forecast, sizes_within

SIZES = sizes_within(320)


def from_curves(curves, rows=None, groups=None):
    rows = np.ones(320) if rows is None else rows
    groups = np.arange(320) if groups is None else groups
    errors = np.transpose(curves)[:, :, None] * rows
    return forecast(SIZES, errors, groups, 10**6, np.random.default_rng(0))


def test_a_planted_law_is_continued_exactly():
    laws = [lambda n: 3 * n**-0.5 + 0.1, lambda n: 7 / n, lambda n: 2 + 0 * n]
    found = from_curves([law(SIZES) for law in laws])
    assert found.passed.all()
    for quantile in np.exp(found.log_quantiles(2560)):
        assert quantile == approx([law(2560) for law in laws], 1e-9)


def test_the_law_is_the_best_with_no_negative_term():
    sizes = SIZES[1:]
    for errors in np.random.default_rng(0).lognormal(0, 0.3, (30, 4)) * sizes**-0.3:
        law = fit_law(sizes, errors)
        misses = [np.exp(law.log_error(n)) / error - 1 for n, error in zip(sizes, errors)]
        terms = (np.transpose([sizes**-b, sizes**0.0] / errors) for b in np.arange(1, 41) / 20)
        least = min(nnls(matrix, np.ones(4))[1] for matrix in terms)
        assert np.linalg.norm(misses) == approx(least, 1e-8)


def test_a_curve_that_turns_fails_and_one_that_bends_widens_with_n():
    found = from_curves([[8, 4, 2, 1, 3], [8, 4, 2, 1, 0.7], [1, 1, 1, np.nan, 1], [0] * 5])
    assert found.passed.tolist() == [False, True, False, False]
    # Both backtests forecast 0.5: over one doubling, and over two.
    drift = np.log(0.7 / 0.5) * np.sqrt((1 + 1 / 4) / 2)
    for doublings in 1, 3:
        _, centre, high = found.log_quantiles(320 * 2**doublings)[:, 1]
        assert high - centre == approx(1.5 * drift * doublings, 1e-6)


def test_the_interval_holds_the_sampling_error_of_rows_or_of_groups():
    """64 resamples give a deviation to about 9%, so 30% is three times that."""
    rows = np.repeat(np.random.default_rng(0).exponential(size=40), 8)
    for groups, count in (None, 320), (np.arange(320) // 8, 40):
        _, centre, high = from_curves([1 / SIZES], rows, groups).log_quantiles(1280)
        assert high - centre == approx([1.5 * rows.std() / rows.mean() / np.sqrt(count)], 0.3)
