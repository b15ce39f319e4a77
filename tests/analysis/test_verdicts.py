import numpy as np
import pytest

import sweep


@pytest.fixture(scope="module")
def diagram():
    """The Gaussian part of the phase diagram, thinned along a."""
    return sweep.run("phase-diagram", features="gaussian", a=[0.125, 0.75, 1.375, 2], workers=1)


def test_true_rates_are_met_and_never_contradicted(diagram):
    fits = sweep.fit(diagram)
    for name, gap in ("bias", 0.15), ("variance", 0.05):
        assert abs(fits[f"{name}_exponent"] - fits[f"{name}_theory"]).median() < gap
        assert not (fits[f"{name}_verdict"] == "contradicts").any()
    assert fits.bias_settles_at.where(fits.bias_verdict == "pre_asymptotic", 0).notnull().all()


@pytest.mark.parametrize("error", [-0.5, 0.5])
def test_a_wrong_rate_is_contradicted(diagram, error):
    fits = sweep.fit(diagram, claims={"bias": sweep.fit(diagram).bias_theory + error})
    assert (fits.bias_verdict == "contradicts").mean() > 0.5


def test_the_printed_exponential_variance_is_contradicted():
    fits = sweep.fit(sweep.run("exponential", features="gaussian", workers=1))
    assert (fits.variance_verdict.sel(b_ratio=slice(0, 0.8)) == "contradicts").all()
    assert (fits.variance_verdict.sel(b_ratio=np.inf) == "undetermined").all()
    assert (fits.bias_verdict.sel(b_ratio=slice(0, 0.8)) == "matches").all()


def test_truncated_sines_are_not_blamed_on_the_paper():
    keys = {
        "features": "sine",
        "n": [32, 64, 128],
        "a": 0.25,
        "b": "inf",
        "r": 1,
        "seeds": 32,
        "workers": 1,
    }
    assert (
        sweep.fit(sweep.run(**keys, p="2n"), statistic="median").variance_verdict.item()
        == "truncated"
    )
    assert sweep.fit(sweep.run(**keys)).variance_verdict.item() == "within_bound"


def test_below_n_the_claim_is_proposition_f2_and_across_n_there_is_none():
    keys = {"features": "gaussian", "p": 10, "a": 1, "b": 2, "r": 1, "seeds": 32, "workers": 1}
    below, across = (
        sweep.fit(sweep.run(**keys, n=n)).squeeze() for n in ([400, 800, 1600], [5, 20, 40])
    )
    assert (below.bias_theory, below.variance_theory) == pytest.approx((-4, -1), abs=0.01)
    assert below.bias_verdict == below.variance_verdict == "matches"
    assert np.isnan(across.bias_theory) and across.bias_verdict == "undetermined"


def test_few_seeds_decide_nothing(small):
    assert (sweep.fit(small.isel(seed=slice(3))).bias_verdict == "undetermined").all()
