import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import approx

import sweep


@settings(max_examples=80)
@given(
    features=st.sampled_from(["gaussian", "rademacher", "sine"]),
    n=st.integers(4, 40),
    multiple=st.sampled_from([2, 4, 8]),
    a=st.floats(0.1, 5),
    r=st.floats(0.1, 4),
    b=st.just(np.inf) | st.floats(0, 6),
    seed=st.integers(0, 1000),
)
def test_master_inequalities_lie_above_the_exact_risk(features, n, multiple, a, r, b, seed):
    k = np.arange(1.0, multiple * n + 1)
    arrays = sweep.design(features, n, len(k), seed), k ** (-1 - a), k**-r, n**-b
    bounds, exact = sweep.bounds(*arrays), sweep.risk(*arrays)
    assert exact.bias <= bounds.bias.min() and exact.variance <= bounds.variance.min()
    assert features != "gaussian" or np.isfinite(bounds.bias.min() + bounds.variance.min())


SPECTRUM, TARGET = np.arange(1.0, 41) ** -2, np.cos(np.arange(40.0))
DESIGN = np.random.default_rng(0).standard_normal((12, 40))


@pytest.mark.parametrize("ridge", [0, 0.01])
@pytest.mark.parametrize("k", [1, 4, 12])
def test_bounds_and_coefficients_follow_their_definitions(k, ridge):
    n, z, tail, theta = len(DESIGN), DESIGN[:, k:], SPECTRUM[k:], TARGET[k:]
    rest = np.linalg.eigvalsh(z * tail @ z.T + n * ridge * np.eye(n))
    head = np.linalg.eigvalsh(DESIGN[:, :k].T @ DESIGN[:, :k])
    rho, zeta, xi = (n * tail[0] + rest[-1]) / rest[0], head[-1] / head[0], head[-1] / n
    r_k, big_r_k = tail.sum() / tail[0], tail.sum() ** 2 / (tail @ tail)
    inverse_norm = np.sum(TARGET[:k] ** 2 / SPECTRUM[:k])
    bias = (
        tail @ theta**2
        + (rho**2 * zeta**2 / xi + rho) * np.sum((z * np.sqrt(tail) @ theta) ** 2) / n
        + (zeta**2 / xi**2 + rho * zeta**2 / xi) * rest[-1] ** 2 / n**2 * inverse_norm
    )
    spread = np.trace(z * tail**2 @ z.T) / (n * (tail @ tail))
    variance = rho**2 * (zeta**2 / xi * k / n + spread * r_k**2 / (n * big_r_k))
    found = sweep.bounds(DESIGN, SPECTRUM, TARGET, ridge, k=k)
    expected = [k, rho, zeta, xi, r_k, big_r_k, bias, variance]
    assert np.ravel(dataclasses.astuple(found)) == approx(expected, 1e-9)


def test_a_bound_that_underflows_is_not_zero():
    plain, tiny = (sweep.bounds(DESIGN, SPECTRUM, TARGET * unit, 0.01) for unit in (1, 1e-170))
    assert np.isinf(tiny.bias).all()
    assert tiny.variance == approx(plain.variance, 1e-12)
    assert not sweep.bounds(DESIGN, SPECTRUM, 0 * TARGET, 0.01).bias.any()


def test_a_split_that_rounding_decides_has_no_bound():
    design = DESIGN.copy()
    design[:, 2] = design[:, 0] + 1e-12 * design[:, 2]
    found = sweep.bounds(design, SPECTRUM, TARGET, 0.01, k=[2, 3])
    for values in found.zeta, found.bias, found.variance:
        assert np.isfinite(values).tolist() == [True, False]


def test_the_splits_are_all_or_a_geometric_choice_of_them():
    assert sweep.bounds(DESIGN[:, :5], SPECTRUM[:5], TARGET[:5], 1).k.tolist() == [1, 2, 3, 4]
    k = sweep.bounds(sweep.design("gaussian", 70, 71, 0), np.ones(71), np.ones(71), 1).k
    assert (k[0], k[-1]) == (1, 70) and 30 < len(k) <= 64


@pytest.mark.parametrize("k", [0, 13, 1.5])
def test_an_impossible_split_is_refused(k):
    with pytest.raises(sweep.InputError, match=r"whole numbers from 1 to .* = 12"):
        sweep.bounds(DESIGN, SPECTRUM, TARGET, 0, k=k)


def test_feature_constants_follow_their_definitions():
    found, squares = sweep.feature_constants(DESIGN, SPECTRUM, quantile=0), DESIGN**2
    for k in range(1, 40):
        first, second = (squares[:, k:] @ w[k:] / w[k:].sum() for w in (SPECTRUM, SPECTRUM**2))
        assert found.alpha[k] == approx(first.min(), 1e-12)
        assert found.beta[k] == approx(np.max([first, second, squares[:, :k].mean(axis=1)]), 1e-12)


def test_assumption_gf_has_constants_one_for_rademacher_and_at_most_two_for_sines():
    spectrum = np.arange(1.0, 101) ** -2
    flat, sine = (
        sweep.feature_constants(sweep.design(name, 200, 100, 0), spectrum)
        for name in ("rademacher", "sine")
    )
    assert np.append(flat.alpha, flat.beta) == approx(1, 1e-12)
    assert 0 < sine.alpha.min() <= sine.alpha.max() < 1 < sine.beta.min() <= sine.beta.max() <= 2


def test_a_bound_that_overflows_is_infinite_and_a_negative_ridge_is_refused():
    assert np.isinf(sweep.bounds(DESIGN, SPECTRUM, TARGET * 1e200, 0.01).bias).all()
    with pytest.raises(sweep.InputError, match="ridge must not be negative"):
        sweep.bounds(DESIGN, SPECTRUM, TARGET, -1)


def test_the_last_split_leaves_one_mode():
    assert sweep.bounds(DESIGN[:, :5], SPECTRUM[:5], TARGET[:5], 1, k=4).r_k == [1]
