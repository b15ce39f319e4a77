"""What the models store, against the formulas that the manual gives for it."""

import numpy as np
import pandas as pd
import pytest
from oracle import approx, balls

import sweep
from sweep.model.kernel.domains import DOMAINS
from sweep.model.kernel.targets import TARGETS


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("linear", [0, 0.125, 0.25, -0.5]),
        ("cosine", [1, np.sqrt(0.5), np.cos(0.3125 * np.pi), -1]),
        ("kink", [0.25, 0, 0.0625, 1.25]),
        ("step", [-1, -1, 1, -1]),
    ],
)
@pytest.mark.parametrize("arithmetic", [np.array, balls])
def test_targets_have_their_values(name, expected, arithmetic):
    points = arithmetic([[0, 0], [0.125, 0.125], [0.25, 0.0625], [-0.5, -0.5]])
    assert TARGETS[name](points, DOMAINS["disk"]).astype(float) == approx(expected, 1e-14)


@pytest.mark.parametrize(
    ("name", "d", "mean", "square", "fourth"),
    [
        ("interval", 1, 1 / 2, 1 / 3, 1 / 5),
        ("disk", 2, 0, 1 / 4, 1 / 8),
        ("ball", 3, 0, 1 / 5, 3 / 35),
        ("sphere", 3, 0, 1 / 3, 1 / 5),
        ("hypercube", 4, 0, 1 / 4, 1 / 16),
    ],
)
def test_domains_are_sampled_uniformly(name, d, mean, square, fourth):
    points = DOMAINS[name].place(np.random.default_rng(0).random((100_000, d + 1)))
    assert np.abs(points.mean(axis=0) - mean).max() < 0.01  # five standard errors, as below
    assert (points**2).mean(axis=0) == approx([square] * d, 0.02)
    assert (points**4).mean(axis=0) == approx([fourth] * d, 0.03)


def test_the_bounds_model_stores_the_least_bound_and_its_split():
    keys = {"features": "gaussian", "n": 12, "a": [1, 3], "b": [1, "inf"], "r": [0.5, 2]}
    ds = sweep.run(model="bounds", **keys, seeds=1, signs="random").squeeze()
    for i, j, k in np.ndindex(2, 2, 2):
        cell = ds.isel(a=i, b=j, r=k)
        problem = sweep.problem(cell)
        found = sweep.bounds(problem.design, problem.eigenvalues, problem.target, problem.ridge)
        assert cell.bias_bound.item() == approx(found.bias.min(), 1e-9)
        assert cell.variance_bound.item() == approx(found.variance.min(), 1e-9)
        assert cell.bias_k == found.bias.argmin() + 1 == found.best_bias_k
        assert cell.variance_k == found.variance.argmin() + 1 == found.best_variance_k


def test_the_bound_on_the_variance_does_not_depend_on_the_targets():
    keys = {"model": "bounds", "features": "gaussian", "n": 12, "a": 1, "b": 1, "seeds": 1}
    steep, mild = (sweep.run(**keys, r=r) for r in (200, 1))
    assert steep.variance_bound.item() == mild.variance_bound.item()
    assert steep.bias_bound.item() > steep.bias.item() > 0


def test_the_estimates_of_a_table_obey_the_source_condition():
    u = np.random.default_rng(0).random(100)
    keys = {"features": "laplace", "n": 10, "ridge": 0.1, "pilot": 40, "seeds": 3, "workers": 1}
    ds = sweep.run(data=pd.DataFrame({"u": u, "y": np.sin(5 * u)}), target="y", **keys)
    a, r, s = (ds[f"{name}_estimate"].values.ravel() for name in "ars")
    assert s == approx((2 * r + a) / (1 + a), 1e-12)
