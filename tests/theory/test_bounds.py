import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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


def test_coefficients_follow_their_definitions():
    n, k, ridge, spectrum = 12, 4, 0.01, np.arange(1.0, 41) ** -2
    z = sweep.design("gaussian", n, 40, 0)
    found = sweep.bounds(z, spectrum, np.ones(40), ridge, k=k)
    rest = np.linalg.eigvalsh(z[:, k:] * spectrum[k:] @ z[:, k:].T + n * ridge * np.eye(n))
    head, tail = np.linalg.eigvalsh(z[:, :k].T @ z[:, :k]), spectrum[k:]
    expected = [(n * tail[0] + rest[-1]) / rest[0], head[-1] / head[0], head[-1] / n]
    np.testing.assert_allclose(np.ravel([found.rho, found.zeta, found.xi]), expected, rtol=1e-10)
    np.testing.assert_allclose(
        [found.r_k[0], found.R_k[0]], [tail.sum() / tail[0], tail.sum() ** 2 / (tail @ tail)]
    )


def test_assumption_gf_has_constants_one_for_rademacher_and_at_most_two_for_sines():
    spectrum = np.arange(1.0, 101) ** -2
    flat, sine = (
        sweep.feature_constants(sweep.design(name, 200, 100, 0), spectrum)
        for name in ("rademacher", "sine")
    )
    assert np.append(flat.alpha, flat.beta) == pytest.approx(1)
    assert 0 < sine.alpha.min() <= sine.alpha.max() < 1 < sine.beta.min() <= sine.beta.max() <= 2
