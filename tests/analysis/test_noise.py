import numpy as np
import pytest

import sweep


@pytest.fixture(scope="module")
def ridges():
    return sweep.run("optimal-ridge", n=[32, 64, 128, 256], r=1, seeds=16, workers=1).squeeze(
        ["features", "a", "r"]
    )


def test_the_risk_crosses_from_the_bias_to_the_variance(ridges):
    ds = ridges.sel(b=1.25)
    fits = sweep.fit(ds, noise=1e-4)
    np.testing.assert_allclose(fits.risk_curve, (ds.bias + 1e-4 * ds.variance).mean("seed"))
    assert fits.bias_exponent < fits.risk_exponent < fits.variance_exponent
    assert fits.risk_theory == fits.variance_theory
    louder = (1e-4 * fits.variance_curve > fits.bias_curve).values
    assert ds.n[~louder].max() < fits.crossover < ds.n[louder].min()
    assert fits.crossover == pytest.approx(fits.crossover_predicted.item(), rel=0.1)
    assert sweep.fit(ds, noise=0).risk_exponent == fits.bias_exponent


def test_the_best_ridge_has_the_least_risk_and_the_papers_rate(ridges):
    best, risk = sweep.best_ridge(ridges, 1e-4), (ridges.bias + 1e-4 * ridges.variance).mean("seed")
    assert (best.risk <= risk.min("b")).all()
    np.testing.assert_array_equal(best.nearest, risk.idxmin("b"))
    np.testing.assert_allclose(best.ridge, ((ridges.n - 0.5) * np.pi) ** -best.b)
    assert (best.ridge_theory, best.risk_theory) == (-0.5, -0.75)
    # At these sizes the rate is still faster than the paper's, in the equivalent too.
    predicted = np.log(sweep.fit(ridges, noise=1e-4).risk_equivalent.min("b"))
    assert best.risk_low < np.polyfit(np.log(ridges.n), predicted, 1)[0] < best.risk_high
    assert not best.on_edge.any()
    assert sweep.best_ridge(ridges.sel(n=64), 10).on_edge
