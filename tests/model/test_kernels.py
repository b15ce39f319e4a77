import numpy as np
import pytest
from helpers import reference
from kernel_oracle import KERNELS
from oracle import approx
from sklearn.gaussian_process.kernels import Matern

import sweep
from sweep.model.base import stream
from sweep.model.kernel import functions as kernels
from sweep.model.kernel.domains import DOMAINS
from sweep.model.kernel.functions import UserSubclass, look_up
from sweep.model.kernel.matrices import evaluate
from sweep.model.kernel.spectrum import log_eigenvalues

PEERS = {name: kernel(0.7) for name, kernel in KERNELS.items()} | {
    "matern-3.5": Matern(0.7, nu=3.5)
}


@pytest.mark.parametrize("name", PEERS)
@pytest.mark.parametrize("dimension", [3, 20])
def test_kernels_equal_their_definitions_in_floats_and_in_balls(name, dimension):
    x = np.random.default_rng(0).uniform(-1, 1, (6, dimension)) / np.sqrt(dimension)
    for exact in False, True:
        found = evaluate(kernels.look_up(name)[1], x, x[:4], 0.7, exact).astype(float)
        np.testing.assert_allclose(found, PEERS[name](x, x[:4]), rtol=1e-12)


@pytest.mark.parametrize(
    ("domain", "dimension"), [("interval", 1), ("ball", 3), ("sphere", 3), ("hypercube", 4)]
)
@pytest.mark.parametrize("ridges", [[0], [0, 1e-3, 1e-1]])
def test_the_risk_equals_a_dense_pseudo_inverse(domain, dimension, ridges):
    """The hypercube repeats points, so that with no ridge its matrix is singular."""
    keys = {
        "features": "laplace",
        "domain": domain,
        "dimension": dimension,
        "n": 12,
        "ridge": ridges,
        "seeds": 1,
    }
    keys |= {"bandwidth": 0.7, "target": "linear", "test_points": 256}
    ds = sweep.run(model="kernel", **keys)
    train = sweep.problem(ds.isel(ridge=0)).points
    test = next(DOMAINS[domain].nodes(stream(0, "nodes", 12), dimension, 8, 256))
    for ridge in ridges:
        hat = PEERS["laplace"](test, train) @ np.linalg.pinv(
            PEERS["laplace"](train, train) + 12 * ridge * np.eye(12), rcond=1e-12
        )
        expected = np.mean((hat @ train[:, 0] - test[:, 0]) ** 2), np.sum(hat**2) / 256
        assert (ds.bias.sel(ridge=ridge).item(), ds.variance.sel(ridge=ridge).item()) == approx(
            expected, rel=1e-9
        )


def test_integration_errors_cover_the_distance_to_a_finer_rule():
    keys = {
        "model": "kernel",
        "features": "laplace",
        "domain": "disk",
        "n": 20,
        "ridge": 0,
        "seeds": 30,
    }
    coarse, fine = sweep.run(**keys, test_points=256), sweep.run(**keys, test_points=2**14)
    for name in "bias", "variance":
        assert (
            0.6 < np.sqrt((((coarse[name] - fine[name]) / coarse[f"{name}_error"]) ** 2).mean()) < 2
        )


@pytest.mark.parametrize("name", ["ntk", "gaussian", "matern-3.5"])
@pytest.mark.parametrize(("domain", "dimension"), [("disk", 2), ("sphere", 3)])
def test_what_float64_vouches_for_agrees_with_balls(name, domain, dimension, monkeypatch):
    keys = {
        "model": "kernel",
        "features": name,
        "domain": domain,
        "dimension": dimension,
        "n": [6, 30],
        "seeds": 1,
    }
    keys |= {
        "ridge": [0, 1e-10, 1e-7, 1e-3],
        "target": ["linear", "cosine", "kink", "step"],
        "test_points": 64,
    }
    floats = sweep.run(**keys, precision_budget=0)
    monkeypatch.setattr("sweep.solver.kernel.mean_squares._ROUNDOFF", 1.0)
    balls = sweep.run(**keys)
    for variable in "bias", "variance":
        assert balls[variable].notnull().all() and floats[variable].notnull().any()
        assert abs(floats[variable] / balls[variable] - 1).max() < 1e-6


def test_on_the_disk_laplace_is_tempered_and_the_ntk_is_catastrophic():
    ds = sweep.run("disk-kernels", n=[40, 160], seeds=3, test_points=256, workers=1)
    variance = ds.variance.median("seed").squeeze()
    np.testing.assert_allclose(variance.sel(features="laplace"), 0.43, rtol=0.069)
    assert variance.sel(features="ntk", n=160) > 1e13 > variance.sel(features="ntk", n=40)


def test_the_ntk_spectrum_on_the_sphere_is_reproduced():
    table, found = reference("sphere_ntk"), sweep.spectrum("ntk", "sphere", 3, 7)
    np.testing.assert_allclose(found.eigenvalues, table.eigenvalue, rtol=1e-10, atol=0)
    np.testing.assert_array_equal(found.multiplicities, table.multiplicity)


@pytest.mark.parametrize("domain", ["sphere", "hypercube"])
@pytest.mark.parametrize("name", ["ntk", "ntk-1", "ntk-2"])
def test_a_kernel_lacks_the_degrees_that_a_quadrature_finds_to_vanish(name, domain):
    kernel = look_up(name)[1]
    logs = log_eigenvalues(UserSubclass(kernel), domain, 7, 6, 1.0)  # which claims to lack none
    assert [kernel.lacks(degree) for degree in range(7)] == [x == -np.inf for x in logs]


def test_a_hypercube_spectrum_is_that_of_the_whole_matrix():
    corners = (2.0 * np.array(list(np.ndindex((2,) * 5))) - 1) / np.sqrt(5)
    found = sweep.spectrum("matern-2.5", "hypercube", 5, 9, bandwidth=0.7)
    dense = np.linalg.eigvalsh(PEERS["matern-2.5"](corners) / 32)
    np.testing.assert_allclose(
        np.sort(np.repeat(found.eigenvalues, found.multiplicities.astype(int))), dense, rtol=1e-10
    )


def test_smoothness_sets_the_eigen_decay():
    fits = sweep.fit(
        sweep.run(
            "matern-spectrum", features=["matern-0.5", "matern-2"], n=[1089, 2401, 4225], workers=1
        )
    )
    np.testing.assert_array_equal(fits.eigenvalue_theory, [-1.5, -3])
    np.testing.assert_allclose(
        fits.eigenvalue_exponent, [-1.5, -3], rtol=0.016
    )  # degree 32 is not yet the limit
