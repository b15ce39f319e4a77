"""The factorisations of several Grams at once, against dense algebra on each."""

import numpy as np
import oracle
import pytest

import sweep
from sweep.solver.shifted import factorise
from sweep.solver.trace import inverse_norms


@pytest.mark.parametrize("m", [2, 33, 70, 230])
@pytest.mark.parametrize("weak", [1, 1e-12, 1e-100, 0])
def test_blocked_norms_equal_dense_ones(m, weak):
    rng = np.random.default_rng(m)
    pivots, multipliers = rng.uniform(1, 2, (2, 3, m)), rng.uniform(-1, 1, (2, 3, m))
    multipliers[1, 1, : m // 2] *= weak
    multipliers[..., -1] = 0
    y = rng.standard_normal((2, m, m))
    lowers = np.eye(m) + np.eye(m, k=-1) * multipliers[..., None, :]
    solved = np.linalg.solve(lowers * pivots[..., None, :] @ lowers.mT, y[:, None])
    dense = (solved**2).sum(axis=(2, 3))
    np.testing.assert_allclose(inverse_norms(pivots, multipliers, y), dense, rtol=1e-12)


def lower_triangles(matrices):
    return np.triu(matrices).mT


@pytest.mark.parametrize("m", [9, 256])
@pytest.mark.parametrize(
    "shifts",
    [
        [[1.0], [-1e6], [2.0]],
        [[1.0, -1e6, 2.0], [-1e6, 3.0, np.nan], [4.0, 5.0, -1e6]],
    ],
)
@pytest.mark.parametrize("order", "CF")
def test_a_shift_that_fails_leaves_the_others_right(m, shifts, order):
    rng, shifts = np.random.default_rng(m), np.array(shifts, order=order)
    roots = rng.standard_normal((2, 3, m, 2 * m))
    grams, seconds = roots @ roots.mT
    constant, slope = rng.standard_normal((2, 3, 2, m))
    factors = factorise(lower_triangles(grams), shifts)
    solved = factors.solve(factors.rotate(constant), factors.rotate(slope))
    traces, forms = factors.trace_and_forms(lower_triangles(seconds), solved)
    for i, j in np.ndindex(shifts.shape):
        if not shifts[i, j] > 0:
            assert np.isnan(traces[i, j]) and np.isnan(forms[i, :, j]).all()
            continue
        inverse = np.linalg.inv(grams[i] + shifts[i, j] * np.eye(m))
        x = (constant[i] - shifts[i, j] * slope[i]) @ inverse
        np.testing.assert_allclose(traces[i, j], np.trace(inverse @ inverse @ seconds[i]), 1e-11)
        np.testing.assert_allclose(forms[i, :, j], np.vecdot(x, x @ seconds[i]), 1e-11)


@pytest.mark.parametrize(("n", "p"), [(3, 3), (12, 6), (40, 40)])
@pytest.mark.parametrize(("entry", "ridge"), [(1e-13, 1e-12), (1e-15, 1e-14), (1e-20, 1e-18)])
def test_a_tiny_first_pivot_does_not_spoil_the_variance_of_several_ridges(n, p, entry, ridge):
    design = np.random.default_rng(0).standard_normal((n, p))
    design[0] = design[:, 0] = 0.0
    design[0, 0] = entry
    arrays = design, 1 / np.arange(1.0, p + 1), np.ones(p)
    found = sweep.risk(*arrays, [ridge, 2 * ridge, 3 * ridge])
    _, variance = oracle.exact(lambda: (*arrays, ridge))
    assert found.variance[0] == oracle.approx(float(variance), 1e-7)
