"""The errors are those of scikit-learn, or of exact arithmetic, on the rows of `sweep.problem`."""

import numpy as np
import pandas as pd
import pytest
from flint import arb, arb_mat, ctx
from oracle import approx
from scipy.spatial.distance import pdist
from sklearn.dummy import DummyRegressor
from sklearn.gaussian_process.kernels import RBF, Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, cross_val_predict
from sklearn.preprocessing import KernelCenterer, StandardScaler

import sweep
from sweep.model.from_dataset import pilot_rows
from sweep.solver.kernel.band import Band, BandGain
from sweep.solver.kernel.leave_out import by_size

RNG = np.random.default_rng(0)
X = RNG.normal(size=(100, 3)) * [1, 10, 100] + 5
Y = np.sin(X[:, 0]) + X[:, 1] / 10 + 0.2 * RNG.normal(size=100)
ONE = {"seeds": [3], "workers": 1}
KERNELS = {
    "laplace": lambda width: Matern(width, nu=0.5),
    "gaussian": RBF,
    "polynomial-2": lambda width: lambda x, z: (1 + x @ z.T) ** 2,
}


def prepared(cell, x, y):
    """The problem, its scaled training and test inputs, and their centred labels."""
    rows = sweep.problem(cell)
    scaled, centred = StandardScaler().fit(x[rows.train]).transform(x), y - y[rows.train].mean(0)
    return rows, scaled[rows.train], scaled[rows.test], centred[rows.train], centred[rows.test]


def cells(ds):
    return [ds.sel(ridge=ridge) for ridge in ds.ridge.values]


# Few ridges take a Cholesky factor each, and many share one eigendecomposition.
@pytest.mark.parametrize("ridges", [[1e-3], np.geomspace(1e-5, 1, 6)])
@pytest.mark.parametrize("name", KERNELS)
def test_errors_agree_with_scikit_learn(name, ridges):
    ds = sweep.run(data=X, target=Y, features=name, n=66, ridge=ridges, **ONE)
    for cell in cells(ds)[::5]:
        rows, train, test, labels, truth = prepared(cell, X, Y)
        assert rows.bandwidth == approx(np.median(pdist(train)), 1e-12)
        kernel = KERNELS[name](rows.bandwidth)
        gram, model = kernel(train, train), KernelRidge(66 * rows.ridge, kernel="precomputed")
        predicted = model.fit(gram, labels).predict(kernel(test, train))
        left_out = cross_val_predict(model, gram, labels, cv=LeaveOneOut())
        constant = DummyRegressor().fit(train, labels).predict(test)
        assert cell.test_error.item() == approx(mean_squared_error(truth, predicted), 1e-7)
        assert cell.loo_error.item() == approx(mean_squared_error(labels, left_out), 1e-7)
        assert cell.constant_error.item() == approx(mean_squared_error(truth, constant), 1e-12)


@pytest.mark.parametrize("columns", [3, 40])
@pytest.mark.parametrize("features", ["linear", lambda x, z: x @ z.T])
def test_a_linear_kernel_is_ridge_regression_with_an_intercept(features, columns):
    """With more columns than rows, a centre kept fixed would make the leave-one-out error zero."""
    x = np.column_stack([X, np.random.default_rng(1).normal(size=(100, columns - 3))])
    ridges = [0, 0.1] if features == "linear" else [0.1]
    for cell in cells(sweep.run(data=x, target=Y, features=features, n=20, ridge=ridges, **ONE)):
        rows, train, test, labels, truth = prepared(cell, x, Y)
        model = Ridge(20 * rows.ridge) if rows.ridge else LinearRegression()
        predicted = model.fit(train, labels).predict(test)
        left_out = cross_val_predict(model, train, labels, cv=LeaveOneOut())
        assert cell.test_error.item() == approx(mean_squared_error(truth, predicted), 1e-7)
        assert cell.loo_error.item() == approx(mean_squared_error(labels, left_out), 1e-7)


@pytest.mark.parametrize(("dtype", "tolerance"), [(float, 1e-7), (np.float32, 1e-4)])
@pytest.mark.parametrize("kernel", [lambda x, z: x @ z.T, RBF(10)])
def test_a_centred_gram_matrix_is_centred_again_without_each_row(kernel, dtype, tolerance):
    x = np.random.default_rng(1).normal(size=(40, 100))
    raw, y = kernel(x, x[:20]), Y[:40]
    gram = KernelCenterer().fit(raw[:20]).transform(raw).astype(dtype)
    keys = {"features": "precomputed", "n": 20, "ridge": 1e-3} | ONE
    ds = sweep.run(data=gram[:20], target=y[:20], test=(gram[20:], y[20:]), **keys)

    def squared_error(known, at):
        centred, mean = KernelCenterer().fit(raw[np.ix_(known, known)]), y[known].mean()
        train, test = (centred.transform(raw[np.ix_(rows, known)]) for rows in (known, at))
        fit = KernelRidge(20e-3, kernel="precomputed").fit(train, y[known] - mean)
        return mean_squared_error(y[at], fit.predict(test) + mean)

    errors = [squared_error(*split) for split in LeaveOneOut().split(raw[:20])]
    assert ds.loo_error.item() == approx(np.mean(errors), tolerance)
    assert ds.test_error.item() == approx(squared_error(*np.arange(40).reshape(2, 20)), tolerance)
    assert "a precomputed kernel with 20 columns" in str(ds.attrs["notes"])


@pytest.mark.parametrize("groups", [None, np.arange(100) % 25, np.arange(100) ** 2 % 23])
def test_repeated_inputs_and_groups_with_and_without_a_ridge(groups):
    """Groups that keep the copies together, and groups of many sizes that part them."""
    x = np.tile(X[:25], (4, 1))
    keys = {"features": "laplace", "n": 50, "ridge": [0, 1e-13, 0.01], "precision_budget": 0}
    for cell in cells(sweep.run(data=x, target=Y, groups=groups, **keys, **ONE)):
        rows, train, test, labels, truth = prepared(cell, x, Y)
        kernel = KERNELS["laplace"](rows.bandwidth)

        def predict(known, at, shift=50 * rows.ridge, kernel=kernel, train=train, labels=labels):
            gram = kernel(train[known]) + shift * np.eye(len(known))
            return kernel(at, train[known]) @ np.linalg.pinv(gram, rcond=1e-9) @ labels[known]

        own = np.arange(50) if groups is None else groups[rows.train]
        left_out = np.empty(50)
        for known, rest in LeaveOneGroupOut().split(train, groups=own):
            left_out[rest] = predict(known, train[rest])
        predicted = predict(np.arange(50), test)
        assert cell.test_error.item() == approx(mean_squared_error(truth, predicted), 1e-7)
        assert cell.loo_error.item() == approx(mean_squared_error(labels, left_out), 1e-7)


@pytest.mark.parametrize("copies", [1, 2])
def test_where_floats_fail_balls_give_the_errors(copies):
    x = np.tile(np.random.default_rng(2).random(40 // copies), copies)
    keys = {"data": x, "target": Y[:40], "features": "gaussian", "n": 14, "ridge": 0} | ONE
    keys |= {"standardize": False, "bandwidth": 1}
    assert sweep.run(**keys, precision_budget=0).loo_error_status == sweep.Status.UNRESOLVED
    cell = sweep.run(**keys)
    rows = sweep.problem(cell)
    x, y = x - x[rows.train].mean(), Y - Y[rows.train].mean()

    def squared_miss(known, at):
        def kernel(left):
            return arb_mat([[(-((arb(a) - b) ** 2) / 2).exp() for b in x[known]] for a in left])

        gram = kernel(x[known]) + arb_mat(len(known), len(known), arb(2) ** -500)
        predicted = kernel([x[at]]) * gram.solve(arb_mat(y[known, None].tolist()))
        return float(predicted[0, 0] - y[at]) ** 2

    with ctx.workprec(2000):
        tested = [squared_miss(rows.train, at) for at in rows.test]
        left_out = [squared_miss(rows.train[rows.train != at], at) for at in rows.train]
    assert cell.test_error.item() == approx(np.mean(tested), 1e-7)
    assert cell.loo_error.item() == approx(np.mean(left_out), 1e-7)


def test_an_interpolant_of_every_test_row_has_no_error():
    table = {"kind": list("abc") * 10, "y": [0.1, 0.7, 3] * 10}
    ds = sweep.run(data=table, target="y", features="laplace", n=20, ridge=0, **ONE)
    assert ds.test_error.item() == ds.loo_error.item() == 0


def test_several_targets_give_the_mean_of_their_errors():
    table = pd.DataFrame(X).assign(y=Y, z=X[:, 0] ** 2)
    keys = {"data": table, "features": "laplace", "n": 30, "ridge": 0.01} | ONE
    both = sweep.run(target=["y", "z"], **keys)
    each = [sweep.run(target=one, ignore=other, **keys) for one, other in ("yz", "zy")]
    assert "error_rate" not in both
    for name in "test_error", "loo_error":
        assert both[name].item() == approx(np.mean([ds[name].item() for ds in each]), 1e-12)


@pytest.mark.parametrize("names", [["high", "low", "mid"], [7, 8, 9]])
def test_classes_give_the_error_rate_of_the_largest_score(names):
    classes = np.digitize(Y, [-0.5, 1.2])
    keys = {"categorical": "target"} if names[0] == 7 else {}
    keys |= {"features": "gaussian", "n": 30, "ridge": [1e-3, 1e3], "test_rows": 60} | ONE
    for cell in cells(sweep.run(data=X, target=np.array(names)[classes], **keys)):
        indicators = np.eye(3)[classes]
        rows, train, test, labels, truth = prepared(cell, X, indicators)
        model = KernelRidge(30 * rows.ridge, kernel="rbf", gamma=0.5 / rows.bandwidth**2)
        predicted = model.fit(train, labels).predict(test)
        chosen = (predicted + indicators[rows.train].mean(axis=0)).argmax(axis=1)
        assert cell.test_error.item() == approx(mean_squared_error(truth, predicted), 1e-7)
        assert cell.error_rate.item() == approx(np.mean(chosen != classes[rows.test]), 1e-12)


@pytest.mark.parametrize("fixed", [False, True])
def test_a_function_and_a_gram_matrix_give_the_built_in_kernel(fixed):
    kernel, y = Matern(50, nu=0.5), np.where(np.arange(100) == 4, np.nan, Y)
    keys = {"n": [20, 80], "ridge": [0, 0.01, 1], "standardize": False, "missing": "drop"} | ONE
    keys["pilot"], rows = 79, slice(80 if fixed else 100)

    def run(data, **more):
        test = (data[80:], y[80:]) if fixed else None
        return sweep.run(data=data[rows], target=y[rows], test=test, **keys, **more)

    expected = run(X, features="laplace", bandwidth=50)
    assert expected.forecast.notnull().any()
    for ds in run(X, features=kernel), run(kernel(X, X[rows]), features="precomputed"):
        for name in "test_error", "loo_error", "forecast", "eigenvalue":
            np.testing.assert_allclose(ds[name], expected[name], rtol=1e-7, atol=0)


def test_setting_the_pilot_adds_its_spectrum_and_moves_nothing_else():
    keys = {"data": X, "target": Y, "features": "laplace", "n": [20, 1000], "ridge": 0.01} | ONE
    plain = sweep.run(**keys)
    full = sweep.run(**keys, pilot=pilot_rows(plain))
    added = {name for name in full.keys() - plain.keys() if "status" not in name}
    assert added == {"eigenvalue", "a_estimate", "r_estimate", "s_estimate"}
    assert plain.forecast.notnull().any() and plain.equals(full[list(plain)])


def test_the_eigenvalues_are_the_pilots_and_those_below_rounding_are_absent():
    ds = sweep.run(data=X, target=Y, features="linear", n=20, pilot=20, ridge=1, **ONE)
    train = prepared(ds, X, Y)[1]
    expected = np.linalg.eigvalsh(train.T @ train / 20)[::-1]
    assert ds.eigenvalue.values.ravel()[:3] == approx(expected, 1e-9)
    assert (ds.eigenvalue_status.values.ravel()[3:] == sweep.Status.ABSENT).all()


@pytest.mark.parametrize("groups", [np.arange(210), np.arange(210)[::-1], np.arange(210) ** 2 % 41])
def test_a_band_gives_the_inverse(groups):
    """Each route is checked by its probes, so a broken one would only be passed over."""
    x, shifts = np.random.default_rng(3).random((210, 2)), np.array([0, 1e-3, 1])
    gram = Matern(nu=0.5)(x)
    gain, inverses = (
        BandGain(Band.of(gram), shifts),
        np.linalg.inv(gram + shifts[:, None, None] * np.eye(210)),
    )
    np.testing.assert_allclose(gain.times(x.T.copy()), x.T @ inverses, rtol=0, atol=1e-9)
    for members in by_size(groups):
        expected = inverses[:, members[:, :, None], members[:, None]]
        np.testing.assert_allclose(gain.blocks(members), expected, rtol=0, atol=1e-8)


def test_a_large_sample_has_the_same_errors_with_one_ridge_or_many():
    x = np.random.default_rng(4).random((800, 3))
    keys = {"data": x, "target": x.prod(axis=1), "features": "laplace", "n": 620, "pilot": 8} | ONE
    many, one = sweep.run(ridge=[0, 1e-4, 1e-2, 1], **keys), sweep.run(ridge=1e-4, **keys)
    for name in "test_error", "loo_error":
        assert many[name].sel(ridge=1e-4).item() == approx(one[name].item(), 1e-9)


@pytest.mark.parametrize("centred", [False, True])
def test_a_centred_gram_matrix_is_pointed_out(centred):
    x = np.random.default_rng(0).standard_normal((20, 30))
    gram = KernelCenterer().fit_transform(x @ x.T) if centred else x @ x.T
    ds = sweep.run(data=gram, target=x[:, 0], features="precomputed", n=10, ridge=1e-3, **ONE)
    assert ("pass it uncentred" in ds.attrs["notes"]) == centred
