"""A user's kernel, domain and target: their numbers, their faults, and their place in a store."""

import json
import math
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import QUIET, REFERENCE, cli
from oracle import approx
from scipy import special
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import RBF, ExpSineSquared, Matern, WhiteKernel
from sklearn.metrics.pairwise import euclidean_distances, laplacian_kernel

import sweep
from sweep.model.kernel.functions import Kernel
from sweep.pipeline.workflow.schema import load

SMALL = {"model": "kernel", "features": "laplace", "domain": "disk", "n": 8, "ridge": 0, "seeds": 1}
OWN = """
import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

SPREAD, SLOPE = 1.0, 1.0

def kernel(X, Y):
    return np.exp(-cdist(X, Y))

def cloud(rng, n):
    return SPREAD * rng.standard_normal((n, 2)) / np.sqrt(2)

def linear(X):
    return SLOPE * X[:, 0]

def square(X):
    return X[:, 0] ** 2
"""


def run(**keys):
    return sweep.run(**SMALL | keys)


def laplace(x, z):
    return np.exp(-cdist(x, z))


def step(x):
    return np.sign(x.sum(axis=1) - 0.3)


def assert_within_errors(ours, theirs):
    for name in "bias", "variance":
        gap = np.abs(ours[name].values - theirs[name].values)
        assert (gap <= ours[f"{name}_error"].values + theirs[f"{name}_error"].values).all()


@pytest.mark.parametrize(
    ("domain", "d", "exact"),
    [
        ("interval", 1, True),
        ("sphere", 2, True),
        ("hypercube", 5, True),
        ("sphere", 4, False),
        ("hypercube", 15, False),
        ("ball", 3, False),
    ],
)
def test_plain_functions_give_the_numbers_of_the_built_ins(domain, d, exact):
    keys = {"domain": domain, "dimension": d, "n": 20, "ridge": [0, 1e-3]}
    built_in, own = run(**keys, target="step"), run(**keys, features=laplace, target=step)
    assert_within_errors(own, built_in)
    assert (own.bias_error < 1e-6 * own.bias).all() == exact
    assert (own.variance_error < 1e-6 * own.variance).all() == (domain != "ball")


def test_functions_from_a_workflow_file_give_the_same_on_two_workers():
    Path("own.py").write_text(OWN)
    Path("flow.toml").write_text(
        'model = "kernel"\nfeatures = "own.py:kernel"\ndomain = "own.py:cloud"\n'
        'target = "own.py:linear"\nn = [8, 16]\nridge = [0, 1e-3]\nseeds = 2\n'
    )
    alone = sweep.run("flow.toml", workers=1)
    with pytest.importorskip("distributed").Client(
        n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0", host="127.0.0.1"
    ) as client:
        xr.testing.assert_allclose(sweep.run("flow.toml", client=client), alone, rtol=1e-9, atol=0)
    assert_within_errors(alone, sweep.run("flow.toml", features="laplace", target="linear"))


def test_scikit_learn_kernels_work_as_they_are_on_a_domain_and_on_a_table():
    keys = {"domain": "sphere", "dimension": 3, "ridge": 1e-3}
    own = run(**keys, features=[Matern(0.5, nu=1.5), RBF(0.5)])
    assert own.features.values.tolist() == [
        "Matern(length_scale=0.5, nu=1.5)",
        "RBF(length_scale=0.5)",
    ]
    built_in = run(**keys, features=["matern-1.5", "gaussian"], bandwidth=0.5)
    assert own.bias.values.ravel() == approx(built_in.bias.values.ravel()[::-1], 1e-6)

    u = np.random.default_rng(0).random((40, 2))
    keys = {"data": pd.DataFrame({"u": u[:, 0], "v": u[:, 1], "y": u.prod(axis=1)}), "target": "y"}
    keys |= {"n": 10, "ridge": 1e-3, "seeds": 1, "pilot": 8, "bandwidth": 1}
    first, second = sweep.run(**keys, features=["gaussian", RBF(1)]).test_error.values.ravel()
    assert first == approx(second, 1e-9)


def risks_on_a_mesh(ds, kernel, target, breaks=()):
    """The bias and variance on the interval, from 20,000 Gauss panels."""
    x = sweep.problem(ds).points
    edges = np.unique(np.concatenate([np.linspace(0, 1, 20001), x[:, 0], breaks]))
    u, w = np.polynomial.legendre.leggauss(8)
    nodes = (edges[:-1, None] + np.outer(np.diff(edges), (u + 1) / 2)).reshape(-1, 1)
    weights = np.outer(np.diff(edges), w / 2).ravel()
    gram = kernel(x, x) + len(x) * ds.ridge.item() * np.eye(len(x))
    hat = np.linalg.solve(gram, kernel(x, nodes))
    return [(target(x) @ hat - target(nodes)) ** 2 @ weights, (hat**2).sum(axis=0) @ weights]


@pytest.mark.parametrize(
    ("centre", "width", "shape"),
    [
        (0.293, 1e-3, lambda t: np.abs(t) < 1),
        (0.7071, 5e-5, lambda t: np.abs(t) < 1),
        (0.6137, 1e-4, lambda t: np.exp(-(t**2))),
        (0.6137, 2e-4, lambda t: t * np.exp(-(t**2))),
    ],
)
def test_a_narrow_feature_of_a_target_is_integrated(centre, width, shape):
    def target(x):
        return x[:, 0] + shape((x[:, 0] - centre) / width)

    ds = run(domain="interval", n=20, target=target)
    bias, _ = risks_on_a_mesh(ds, laplace, target, [centre - width, centre + width])
    assert ds.bias.item() == approx(bias, 1e-6)


@pytest.mark.parametrize("length", [0.005, 0.002])
def test_narrow_peaks_of_a_kernel_away_from_the_sample_are_integrated(length):
    kernel = ExpSineSquared(length, 0.37)
    ds = run(domain="interval", features=kernel, n=10, ridge=1e-3)
    expected = risks_on_a_mesh(ds, kernel, lambda x: np.cos(np.pi * x[:, 0]))
    assert [ds.bias.item(), ds.variance.item()] == approx(expected, 1e-6)


class Periodic(Kernel):
    def __call__(self, x):
        sines = np.sin(x * (np.pi / 0.37)) / 0.002
        return np.exp(-2 * sines * sines)


def test_narrow_peaks_of_a_kernel_class_are_integrated_too():
    ds = run(domain="interval", features=Periodic, n=10, ridge=1e-3)
    expected = risks_on_a_mesh(ds, ExpSineSquared(0.002, 0.37), lambda x: np.cos(np.pi * x[:, 0]))
    assert [ds.bias.item(), ds.variance.item()] == approx(expected, 1e-6)


def raised_in_a_corner(x, z):
    return laplace(x, z) + 5 * np.outer(x.sum(axis=1) > 2.9, z.sum(axis=1) > 2.9)


def raised_at_a_pole(x, z):
    left, right = (np.maximum(0, 1 - ((p - [0, 0, 1]) ** 2).sum(axis=1) / 0.04) for p in (x, z))
    return RBF(0.5)(x, z) + 5 * np.outer(left, right) ** 2


@pytest.mark.parametrize(
    ("kernel", "keys", "variance"),
    [
        (
            raised_in_a_corner,
            {"domain": "hypercube", "dimension": 13, "n": 100, "seeds": [9]},
            0.1152075,
        ),
        (raised_at_a_pole, {"domain": "sphere", "dimension": 3, "n": 60}, 0.628169),
    ],
)
def test_a_kernel_of_more_than_the_angle_in_a_small_region_is_sampled(kernel, keys, variance):
    ds = run(**keys, features=kernel, ridge=1e-3, target="linear")
    assert abs(ds.variance.item() - variance) <= ds.variance_error.item()
    assert ds.variance_error > 1e-6 * ds.variance
    with pytest.raises(sweep.InputError, match="more than the angle"):
        sweep.spectrum(kernel, keys["domain"], keys["dimension"], 2)


def test_a_kernel_of_more_than_the_angle_at_one_point_of_the_sample_is_sampled():
    keys = {"domain": "sphere", "dimension": 3, "ridge": 1e-3}
    point = sweep.problem(run(**keys)).points[:1]

    def raised(x, z):
        return laplace(x, z) + (cdist(x, point) < 1e-4) * (cdist(point, z) < 1e-4)

    ds = run(**keys, features=raised)
    assert ds.variance_error > 1e-6 * ds.variance


def test_a_kernel_of_more_than_the_angle_is_sampled_on_the_sphere():
    ds = run(features=laplacian_kernel, domain="sphere", dimension=3, n=4)
    assert 1e-6 < ds.variance_error.item() / ds.variance.item() <= 0.01


@pytest.mark.parametrize(
    "noisy",
    [
        lambda x, z: np.exp(-euclidean_distances(x, z)),
        lambda x, z: laplace(x, z).astype(np.float32),
    ],
)
def test_a_kernel_with_fewer_digits_states_an_error_that_covers_them(noisy):
    keys = {"domain": "sphere", "dimension": 3, "n": 20}
    found = run(**keys, features=noisy)
    assert found.variance_error > 1e-6 * found.variance
    assert_within_errors(found, run(**keys))


def test_without_balls_a_hard_cell_is_unresolved_and_only_that():
    keys = {"domain": "interval", "n": 12, "ridge": [0, 1e-3]}
    status = run(**keys, features=RBF(1)).variance_status.values.ravel()
    assert status.tolist() == [sweep.Status.UNRESOLVED, sweep.Status.OK]
    ds = run(**keys, features="gaussian", target=["linear", step]).sel(ridge=0).squeeze()
    assert ds.variance.notnull() and ds.bias.notnull().values.tolist() == [True, False]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"features": lambda x, z: laplace(x, z) * (2 + x[:, :1])}, "lambda: it is not symmetric"),
        ({"features": lambda x, z: np.cos(9 * cdist(x, z))}, "not positive"),
        ({"features": lambda x, z: laplace(z, x)}, r"shape \(96, 5\)"),
        ({"features": lambda x, z: laplace(x, z) * np.nan}, "NaN"),
        ({"features": lambda x, z: laplace(x / x.std(), z / x.std())}, "other rows"),
        ({"features": lambda x: x}, "features: lambda: TypeError"),
        ({"features": RBF}, "neither"),
        ({"features": RBF() + WhiteKernel(0.25)}, "adds 0.25 to the diagonal"),
        ({"features": "ntk-0"}, "at least 1"),
        ({"features": "ntk", "domain": "gaussian", "dimension": 3}, "ntk-1 takes any"),
        ({"domain": lambda rng, n: rng.random((2, n))}, "domain: lambda: .* shape"),
        ({"domain": lambda rng, n: np.random.default_rng().random(n)}, "only its rng"),
        ({"domain": [lambda rng, n: rng.random(n), lambda rng, n: -rng.random(n)]}, "rename one"),
        ({"test_domain": "interval"}, "test_domain: the interval has dimension 1, not 2"),
        ({"target": lambda x: x}, "one value for each row"),
        ({"target": lambda x: np.random.default_rng().random(len(x))}, "the key noise"),
        ({"target": "degree-2", "domain": "interval"}, "a degree needs"),
        ({"target": "degree-4", "domain": "hypercube", "dimension": 3}, "no degree above 3"),
    ],
)
def test_a_faulty_function_gets_one_error_before_the_run(keys, message):
    with pytest.raises(sweep.InputError, match=message):
        load(None, SMALL | keys)


def test_a_store_takes_a_new_target_and_refuses_changed_functions():
    keys = QUIET | {"domain": "own.py:cloud", "target": "own.py:linear", "test_points": 64}
    Path("own.py").write_text(OWN)
    first = run(**keys)
    grown = run(**keys | {"target": ["own.py:square", "own.py:linear", "kink"]})
    assert grown.bias.notnull().all() and grown.bias.sel(target="linear") == first.bias.item()
    with pytest.raises(sweep.InputError, match="target linear was your own"):
        run(**keys | {"target": "linear"})
    for before, after, message in [
        ("1.0, 1.0", "2.0, 1.0", "SPREAD, which the domain cloud uses"),
        ("1.0, 1.0", "1.0, 2.0", "SLOPE, which the target linear uses"),
        ("** 2", "** 4", "the code of the target square"),
    ]:
        Path("own.py").write_text(OWN.replace(before, after))
        with pytest.raises(sweep.InputError, match=message):
            run(**keys | {"target": ["own.py:linear", "own.py:square"]})


def test_problem_gives_the_points_of_a_users_domain_only_from_that_function():
    def line(rng, n):
        return 2 * rng.random(n)

    def other(rng, n):
        return rng.random(n)

    cell = run(domain=other, ridge=0.5, ridge_scale=3, test_points=64)
    found = sweep.problem(cell, domain=other)
    assert found.points.shape == (8, 1) and found.ridge == approx(1.5, 1e-12)
    for wrong, message in (None, "pass that function"), (line, "not the function"):
        with pytest.raises(sweep.InputError, match=message):
            sweep.problem(cell, domain=wrong)


def test_an_old_store_made_without_test_points_opens_and_says_how_to_go_on():
    with tarfile.open(REFERENCE / "format-1-models" / "kernel-default.tar.gz") as archive:
        archive.extractall(filter="data")
    old, keys = sweep.open("result"), QUIET | {"out": "result"}
    assert "test_points" not in json.loads(old.attrs["workflow"])
    with pytest.raises(sweep.InputError, match="to go on, set test_points = 2048"):
        sweep.run("workflow.toml", **keys)
    with pytest.raises(sweep.InputError, match="target step was built in"):
        sweep.run("workflow.toml", test_points=2048, target=step, **keys)
    with pytest.raises(sweep.InputError, match="test_domain was None"):
        sweep.run("workflow.toml", test_points=2048, test_domain="ball", **keys)
    fresh = sweep.run("workflow.toml", test_points=2048)
    xr.testing.assert_allclose(fresh, old, rtol=1e-9, atol=0)


def test_init_copies_the_file_of_functions_and_overwrites_neither():
    Path("spiky-smooth.py").write_text("mine")
    assert cli("init", "spiky-smooth").returncode != 0
    assert [path.name for path in Path().iterdir()] == ["spiky-smooth.py"]
    Path("spiky-smooth.py").unlink()
    assert cli("init", "spiky-smooth").returncode == 0
    assert "spiky_smooth" in load("spiky-smooth.toml", {}).experiment.model.features


@pytest.mark.parametrize(
    "profile",
    [
        lambda x: np.exp(-(np.asarray(x, float) ** 2)),
        lambda x: (1 + x) * np.vectorize(math.exp)(-x),
        special.erfc,
    ],
)
def test_a_kernel_class_that_rounds_balls_to_floats_is_refused(profile):
    rounding = type("Rounding", (Kernel,), {"__call__": staticmethod(profile)})
    with pytest.raises(sweep.InputError, match="Rounding must work on balls"):
        sweep.run(model="kernel", features=rounding, domain="interval", n=12, ridge=0, seeds=1)


def test_problem_gives_the_estimator_of_a_kernels_cell():
    found = sweep.problem(run(domain="interval", ridge=0.1, estimator="flow"))
    assert (found.estimator, found.train) == ("flow", None)


def test_a_users_kernel_does_not_get_the_spectral_claim_of_its_namesake():
    class Laplace(Kernel):
        def __call__(self, x):
            return 1 / (1 + x * x)

    keys = {"model": "spectrum", "dimension": 3, "n": [4, 9, 16], "workers": 1}
    fits = sweep.fit(sweep.run(**keys, features=["laplace", Laplace]))
    assert fits.eigenvalue_theory.sel(features="laplace") == -1.5
    assert fits.eigenvalue_theory.sel(features="Laplace").isnull()


@pytest.mark.parametrize("keys", [{"domain": "interval"}, {"domain": "sphere", "dimension": 6}])
def test_a_function_is_swept_over_the_bandwidth_like_a_built_in_kernel(keys):
    keys = keys | {"model": "kernel", "n": 12, "ridge": 1e-3, "bandwidth": [0.4, 3], "seeds": 1}
    own, built_in = (sweep.run(**keys, features=each) for each in (laplace, "laplace"))
    np.testing.assert_allclose(own.bias, built_in.bias, rtol=1e-6)
    np.testing.assert_allclose(own.variance, built_in.variance, rtol=1e-6)


def test_a_function_takes_the_bandwidth_on_a_table_and_in_a_spectrum():
    x = np.random.default_rng(0).random((30, 2))
    keys = {"data": x, "target": x[:, 0], "n": 12, "ridge": 1e-3, "bandwidth": [0.4, 3], "seeds": 1}
    own, built_in = (sweep.run(**keys, features=each) for each in (laplace, "laplace"))
    np.testing.assert_allclose(own.test_error, built_in.test_error, rtol=1e-6)
    own, built_in = (sweep.spectrum(each, "sphere", 4, 3, 0.4) for each in (laplace, "laplace"))
    np.testing.assert_allclose(own.eigenvalues, built_in.eigenvalues, rtol=1e-6)


def test_a_run_says_which_kernels_have_no_bandwidth():
    keys = {"features": ["laplace", "ntk"], "n": 4, "ridge": 1}
    assert "no effect on ntk" in run(**keys, bandwidth=2).attrs["notes"]
    assert "no effect" not in run(**keys).attrs.get("notes", "")
