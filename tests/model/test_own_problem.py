import numpy as np
import pytest
from helpers import TINY
from oracle import approx

import sweep
from sweep.model.linear.random_features import Relu

ARRAYS = {"features": "gaussian", "n": [4, 8, 16], "ridge": [0, 0.1], "seeds": 2}
ARRAYS |= {"eigenvalues": np.append(np.arange(30.0, 0, -1) ** -2, 0), "target": np.ones(31)}


def uniform(width):
    def features(rng, n, p):
        return rng.uniform(-width, width, (n, p))

    return features


def test_own_features_run_on_workers_and_can_be_looked_up():
    ds = sweep.run(**TINY | {"features": ["gaussian", uniform(3**0.5)]}, workers=2)
    cell = ds.sel(features="features", n=8, a=1, b=1, r=1, seed=1)
    problem = sweep.problem(cell, features=uniform(3**0.5))
    assert sweep.risk(
        problem.design, problem.eigenvalues, problem.target, problem.ridge
    ).bias == approx(cell.bias.item(), 1e-9)
    with pytest.raises(sweep.InputError, match="not the function"):
        sweep.problem(cell, features=uniform(1.73))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda rng, n, p: np.random.default_rng().random((n, p)), "two different draws"),
        (lambda rng, n, p: rng.random((p, n)), "returned shape"),
        (lambda n, p: np.ones((n, p)), "positional arguments"),
    ],
)
def test_a_faulty_function_is_refused(function, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.run(**TINY | {"features": function})


def test_arrays_are_swept_predicted_and_guarded():
    ds = sweep.run(**ARRAYS, out="mine")
    arrays = ARRAYS["eigenvalues"], ARRAYS["target"], 0.1
    cell = ds.sel(features="gaussian", n=8, ridge=0.1, seed=1)
    assert cell.bias.item() == approx(
        sweep.risk(sweep.design("gaussian", 8, 31, 1), *arrays).bias, 1e-9
    )
    np.testing.assert_array_equal(sweep.problem(cell).eigenvalues, arrays[0])
    np.testing.assert_allclose(
        sweep.fit(ds.sel(ridge=0.1)).bias_equivalent[0], sweep.predict(*arrays, ds.n).bias
    )
    with pytest.raises(sweep.InputError, match="target was"):
        sweep.run(**ARRAYS | {"target": -ARRAYS["target"]}, out="mine")


def test_relu_features_are_white():
    design = Relu(5).draw(np.random.default_rng(0), 400_000, 12)
    assert (
        np.abs(design.T @ design / len(design) - np.eye(12)).max() < 0.02
    )  # about five standard errors
