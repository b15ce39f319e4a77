"""The integrals of the kernel model, against quadratures that share no code with it."""

from itertools import product

import numpy as np
import pytest
from kernel_oracle import KERNELS, TARGETS, dense_risk, rule_on_disk, rule_on_line, rule_on_sphere
from oracle import approx

import sweep
from sweep.model.kernel.domains import DOMAINS
from sweep.model.kernel.functions import look_up
from sweep.model.kernel.integrate import Setting, integrate
from sweep.model.kernel.targets import Harmonic

OK, UNRESOLVED = sweep.Status.OK, sweep.Status.UNRESOLVED


def run(**keys):
    return sweep.run(model="kernel", workers=1, **{"seeds": 1, "ridge": 0} | keys)


def points(ds, seed=0):
    first = {dim: 0 for dim in ds.dims if dim != "seed"}
    return sweep.problem(ds.isel(first).sel(seed=seed)).points


def test_a_step_in_one_small_gap_is_not_missed():
    ds = run(features="laplace", domain="interval", target="step", n=128, seeds=[13])
    assert ds.bias.item() == approx(8.39e-4, 1e-3)


def test_a_large_sample_on_the_interval_has_the_risk_of_a_markov_process():
    """The Laplace interpolant is a sum of two sinh in each gap, and an exponential at each end."""
    ds = run(features="laplace", domain="interval", target="step", n=1024)
    x = np.sort(points(ds)[:, 0])
    h, ends = np.diff(x), np.array([x[0], 1 - x[-1]])
    u, w = np.polynomial.legendre.leggauss(8)
    gaps = h * (np.sinh(np.outer(h, (u + 1) / 2)) ** 2 @ w) / np.sinh(h) ** 2
    assert ds.variance.item() == approx(gaps.sum() - np.expm1(-2 * ends).sum() / 2, 1e-6)


def test_a_narrow_kernel_in_high_dimension_has_its_variance():
    ds = run(features="gaussian", domain="sphere", dimension=20, bandwidth=0.2, n=64, seeds=[22])
    assert ds.variance.item() == approx(1.52e-7, 3e-3)


@pytest.mark.parametrize(
    ("name", "d", "variance", "bias"),
    [
        ("laplace", 3, 0.418857, 1.369937e-3),
        ("ntk", 3, 0.500176, 6.24756e-6),
        ("laplace", 10, 0.1363852, 0.3767571),
        ("ntk", 20, 0.5272356, 0.5574854),
    ],
)
def test_reference_values_on_the_sphere(name, d, variance, bias):
    """They come from another quadrature's eigenvalues, and have six or seven digits."""
    x = np.random.default_rng(0).standard_normal((200, d))
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    setting = Setting(look_up(name)[1], 1.0, DOMAINS["sphere"], DOMAINS["sphere"], d, budget=0)
    found = integrate(setting, x, 0, np.array([-np.inf]), [Harmonic(2)], None)
    assert found.means.values[0] == approx([bias, variance], 1.5e-6)


def quadrature(domain, d, x):
    if domain == "hypercube":
        corners = np.array(list(product([-1, 1], repeat=d))) / np.sqrt(d)
        return corners, np.full(len(corners), 2.0**-d)
    return rule_on_sphere(x) if d == 3 else rule_on_line(x)


def random_case(seed):
    rng = np.random.default_rng(seed)
    spaces = [("interval", 1), ("sphere", 2), ("sphere", 3), ("hypercube", 5), ("hypercube", 13)]
    domain, d = spaces[seed % len(spaces)]
    names = [name for name in KERNELS if d > 1 or not name.startswith("ntk-")]
    return {
        "features": rng.choice(names),
        "domain": domain,
        "dimension": d,
        "bandwidth": rng.choice([0.2, 0.7]),
        "n": rng.integers(1, 9 if (domain, d) == ("sphere", 3) else 25),
        "ridge": [0, 1e-7, 1e-2] if rng.random() < 0.5 else 10.0 ** -rng.integers(1, 9),
        "target": list(TARGETS),
        "seeds": [seed],
        "precision_budget": 0,  # the oracle has only float64 too
    }


def compared_with_quadrature(seed):
    """The relative errors of the `ok` cells of a random case."""
    keys, errors = random_case(seed), []
    ds = run(**keys).squeeze(["features", "n", "seed"], drop=False)
    x = points(ds.expand_dims("seed"), seed)
    nodes, weights = quadrature(keys["domain"], keys["dimension"], x)
    kernel = KERNELS[keys["features"]](keys["bandwidth"])
    for ridge in ds.ridge.values:
        cell = ds.sel(ridge=ridge, target=list(TARGETS))
        expected = dense_risk(kernel, TARGETS.values(), x, ridge, nodes, weights)
        found = np.append(cell.bias, cell.variance)
        # An exact zero stands against the oracle's rounding.
        errors += (np.abs(found - expected) / np.where(found == 0, 1e-9, expected)).tolist()
    return np.array(errors)[~np.isnan(errors)]


@pytest.mark.parametrize("seed", range(20))
def test_no_ok_cell_is_off_by_a_millionth(seed):
    errors = compared_with_quadrature(seed)
    assert len(errors) and errors.max() < 1e-6


@pytest.mark.parametrize(
    ("name", "domain", "d"),
    [
        ("gaussian", "sphere", 3),
        ("gaussian", "sphere", 9),
        ("polynomial-3", "sphere", 3),
        ("ntk-2", "hypercube", 13),
        ("gaussian", "interval", 1),
        ("matern-3.5", "sphere", 2),
    ],
)
def test_what_float64_vouches_for_agrees_with_balls(name, domain, d, monkeypatch):
    keys = {"features": name, "domain": domain, "dimension": d, "n": 12 if d < 3 else 30}
    keys |= {"ridge": [0, 1e-10, 1e-6], "target": list(TARGETS), "bandwidth": 2}
    floats = run(**keys, precision_budget=0)
    monkeypatch.setattr("sweep.solver.kernel.mean_squares._ROUNDOFF", 1.0)
    balls = run(**keys)
    for variable in "bias", "variance":
        assert balls[variable].notnull().all() and floats[variable].notnull().any()
        assert not (abs(floats[variable] - balls[variable]) > 1e-6 * balls[variable]).any()


def test_a_series_that_is_cut_too_early_is_not_ok(monkeypatch):
    monkeypatch.setattr("sweep.model.kernel.zonal._LENGTHS", {64: 0})
    ds = run(features="laplace", domain="sphere", dimension=3, bandwidth=0.987, n=100)
    assert ds.variance_status.item() == UNRESOLVED


@pytest.mark.parametrize(("bandwidth", "status"), [(1e-6, OK), (1e-17, UNRESOLVED)])
def test_a_spike_on_the_interval_is_integrated_or_is_not_ok(bandwidth, status):
    """Far apart, each point adds ∫ e^(−2|x|/h) = h, over (1 + nλ)²."""
    ds = run(features="laplace", domain="interval", bandwidth=bandwidth, n=2, ridge=0.1)
    assert ds.variance_status.item() == status
    if status == OK:
        assert ds.variance.item() == approx(2 * bandwidth / 1.2**2, 1e-6)


def test_the_stated_error_covers_the_truth_on_the_disk():
    ds = run(features="laplace", domain="disk", target="step", n=16, seeds=30).squeeze()
    kernel, truth = KERNELS["laplace"](1.0), []
    for seed in ds.seed.values:
        x = points(ds, seed)
        truth.append(dense_risk(kernel, [TARGETS["step"]], x, 0, *rule_on_disk(96)))
    for name, expected in zip(["bias", "variance"], np.transpose(truth)):
        error = ds[f"{name}_error"]
        assert (error <= 0.01 * ds[name]).all()
        assert (abs(ds[name] - expected) <= error).mean() >= 0.9
        assert (abs(ds[name] - expected) / error).mean() > 0.1  # nor is it far too wide


def test_a_cell_is_unresolved_past_the_budget_and_a_larger_one_settles_it():
    keys = {"features": "laplace", "domain": "ball", "dimension": 4, "bandwidth": 0.1, "n": 16}
    keys |= {"out": "mine", "plots": False}
    assert run(**keys, precision_budget=1e7).variance_status.item() == UNRESOLVED
    assert run(**keys).variance_status.item() == OK


def test_spikes_that_every_node_misses_count_towards_the_error():
    """The wide part gives a small, smooth variance, and the spikes could hold over 1% of it."""

    def spiky(x, z):
        return 1e-3 + KERNELS["gaussian"](0.01)(x, z)

    ds = run(features=spiky, domain="ball", dimension=4, n=8, precision_budget=1e9)
    assert ds.variance_status.item() == UNRESOLVED


def test_a_sampled_cell_does_not_depend_on_the_others():
    keys = {"features": "laplace", "domain": "disk", "n": 24}
    alone = run(**keys, target="linear", ridge=0.1)
    among = run(**keys, target=["linear", "step"], ridge=[0, 1e-3, 0.1]).reindex_like(alone)
    for name in "bias", "bias_error", "variance", "variance_error":
        assert among[name].item() == approx(alone[name].item(), 1e-9)


@pytest.mark.parametrize(
    ("domain", "test_domain", "d"),
    [("ball", "interval", 1), ("disk", "sphere", 2), ("gaussian", "hypercube", 5)],
)
def test_a_shifted_risk_is_the_integral_over_the_test_domain(domain, test_domain, d):
    keys = {"features": "matern-2.5", "domain": domain, "dimension": d, "n": 10, "ridge": 1e-4}
    ds = run(**keys, test_domain=test_domain, target="kink")
    x = points(ds)
    assert np.array_equal(x, points(run(**keys, test_points=64)))
    rule = quadrature(test_domain, d, x)
    expected = dense_risk(KERNELS["matern-2.5"](1.0), [TARGETS["kink"]], x, 1e-4, *rule)
    assert [ds.bias.item(), ds.variance.item()] == approx(expected, 1e-6)


def test_a_polynomial_that_the_kernel_spans_is_recovered_exactly():
    ds = run(features="polynomial-3", domain="interval", n=9, target="linear")
    assert ds.bias.item() == 0 < ds.variance.item()


def test_a_target_may_be_infinite_at_an_end_of_the_interval():
    ds = run(features="laplace", domain="interval", n=2, ridge=1e12, target=np.log)
    assert ds.bias.item() == approx(2, 1e-6)


@pytest.mark.parametrize("n", [3, 12])
def test_the_linear_kernel_on_gaussian_inputs_is_least_squares(n):
    ds = run(features="linear", domain="gaussian", dimension=5, n=n, target="linear")
    inverse = np.linalg.pinv(x := points(ds))
    bias = 0 if n > 5 else np.sum((inverse @ x[:, 0] - np.eye(5)[0]) ** 2) / 5
    assert abs(ds.bias.item() - bias) <= 2 * ds.bias_error.item()
    assert abs(ds.variance.item() - np.sum(inverse**2) / 5) <= 2 * ds.variance_error.item()


@pytest.mark.parametrize(
    ("domain", "d"), [("sphere", 2), ("sphere", 7), ("hypercube", 6), ("ball", 3), ("gaussian", 9)]
)
def test_a_target_by_degree_has_unit_norm(domain, d):
    """Under a huge ridge the predictor is zero."""
    keys = {"features": "laplace", "domain": domain, "dimension": d, "n": 2, "ridge": 1e12}
    ds = run(**keys, target=["degree-0", "degree-1", "degree-2"])
    assert (abs(ds.bias - 1) <= 2 * ds.bias_error + 1e-9).all()


def test_a_target_by_degree_is_orthogonal_to_lower_polynomials():
    x, weights = rule_on_sphere(np.eye(3)[:1])
    cubic = Harmonic(3)(x, DOMAINS["sphere"])
    assert cubic == pytest.approx(7**0.5 * (5 * x[:, 0] ** 3 - 3 * x[:, 0]) / 2, abs=1e-12)
    assert abs(weights @ (cubic * x[:, 0])) < 1e-9
