"""Widths, estimators and shifts, alone and together, against their definitions in balls."""

import numpy as np
import oracle
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from oracle import approx

import sweep
from sweep.model.linear.width import Projector

ESTIMATORS = ["ridge", "iterated-2", "iterated-5", "flow"]


@settings(max_examples=80)
@given(
    features=st.sampled_from(["gaussian", "sine", "rademacher"]),
    decay=st.sampled_from(["polynomial", "exponential"]),
    n=st.sampled_from([10, 1, 3, 6, 16]),
    rank=st.sampled_from([3, 0.5, 1, 1.2]),
    a=st.floats(0.05, 8),
    ratio=st.floats(0, 2) | st.just(np.inf),
    s=st.floats(0.05, 10),
    estimator=st.sampled_from(ESTIMATORS[::-1]),
    width=st.sampled_from([None, "0.5n", "n", None, "2n", "n^0.5"]),
    test_a=st.floats(0.05, 8) | st.none(),
    seed=st.integers(0, 10**6),
)
@example("gaussian", "exponential", 16, 3, 8, 0.7, 0.1, "flow", None, None, 0)
@example("sine", "polynomial", 16, 3, 8, 1.0, 5, "flow", "2n", 0.5, 0)
@example("gaussian", "polynomial", 16, 0.5, 2, 1.1, 5, "flow", None, 1.0, 0)
def test_every_small_cell_has_six_digits(
    features, decay, n, rank, a, ratio, s, estimator, width, test_a, seed
):
    """The cell shares its decomposition with a strong ridge and with none."""
    p, ratio = max(1, round(rank * n)), round(ratio, 3)
    choices = {"estimator": estimator, "width": width, "test_a": test_a, "signs": "random"}
    grid = {"a": a, "s": s, "b_ratio": [ratio, 0.3, np.inf], "n": n, "p": p, "seeds": [seed]}
    cell = sweep.run(features=features, decay=decay, **grid, **choices).sel(b_ratio=ratio).squeeze()
    mild = sweep.problem(cell.assign_coords(s=1.0, a=0.1))  # whose target shows the signs
    a, s, polynomial = cell.a.item(), cell.s.item(), decay == "polynomial"

    def build():
        r = (oracle.arb(s) * (oracle.arb(a) + polynomial) - a) / 2
        spectrum, target, ridge = oracle.law(decay, a, r, ratio * (a + polynomial), n, p)
        design = mild.design if mild.points is None else oracle.sines(mild.points, p)
        tested = oracle.law(decay, test_a or a, 1, 1, n, p)[0]
        return design, spectrum, target * np.sign(mild.target), ridge, tested

    for name, ball in zip(["bias", "variance"], oracle.general(build, estimator, mild.projection)):
        oracle.assert_cell(cell[name].item(), cell[f"{name}_status"].item(), ball)


def assert_all_cells(design, spectrum, target, ridges, **choices):
    found = sweep.risk(design, spectrum, target, ridges, **choices)
    tested = choices.get("test_eigenvalues", spectrum)
    for j, ridge in enumerate(ridges):
        bias, variance = oracle.general(
            lambda ridge=ridge: (design, spectrum, target, ridge, tested),
            choices.get("estimator", "ridge"),
            choices.get("projection"),
        )
        oracle.assert_cell(found.bias[j], found.bias_status[j], bias)
        oracle.assert_cell(found.variance[j], found.variance_status[j], variance)


@pytest.mark.parametrize("estimator", ["ridge", "flow"])
@pytest.mark.parametrize("width", [None, 4, 12])
@pytest.mark.parametrize("kind", ["repeated rows", "zero column", "sparse"])
def test_singular_designs_and_unsorted_spectra_with_zeros(estimator, width, kind):
    rng = np.random.default_rng(0)
    design, spectrum = rng.standard_normal((7, 16)), rng.permutation(0.05 ** np.arange(16))
    tested = rng.permutation(0.2 ** np.arange(16)) * (rng.random(16) < 0.7)
    if kind == "repeated rows":
        design[5] = design[2]
    else:
        design *= rng.random(design.shape) < 0.3 if kind == "sparse" else spectrum != 0.05
    spectrum[tested.argmin() if width else tested.argmax()] = 0
    choices = {"estimator": estimator, "test_eigenvalues": tested}
    choices |= {"projection": rng.standard_normal((16, width))} if width else {}
    assert_all_cells(design, spectrum, rng.standard_normal(16), [0, 1e-9, 1], **choices)


@pytest.mark.parametrize("estimator", ["iterated-2", "iterated-5", "flow"])
@pytest.mark.parametrize("width", [None, 3, 9])
def test_the_ball_route_alone_gives_the_same(estimator, width, monkeypatch):
    monkeypatch.setattr("sweep.solver.escalate._projected", lambda *_: None)
    monkeypatch.setattr("sweep.solver.escalate._unprojected", lambda *_: None)
    rng, k = np.random.default_rng(1), np.arange(1.0, 13)
    choices = {"estimator": estimator, "test_eigenvalues": 1 / k}
    choices |= {"projection": rng.standard_normal((12, width))} if width else {}
    assert_all_cells(rng.standard_normal((5, 12)), k**-3, 1 / k, [0, 1e-30, 1e-3], **choices)


def test_a_flow_that_has_learned_every_mode_needs_no_balls():
    design, spectrum = sweep.design("gaussian", 12, 3, 0), np.array([1, 0.5, 0.2])
    ridges = [1e-1, 1e-3, 4e-4, 1e-9]
    assert_all_cells(design, spectrum, np.ones(3), ridges, estimator="flow", precision_budget=0)


def test_polynomial_cells_at_n_256_need_no_balls():
    grid = {"n": 256, "p": 600, "a": 4, "b_ratio": [0.4, 1, np.inf], "s": [0.3, 5], "seeds": 1}
    keys = {"features": ["gaussian", "sine"], "estimator": "flow", "precision_budget": 0}
    for choices in {}, {"test_a": 1}, {"width": [64, 300]}:
        ds = sweep.run(**grid, **keys, **choices, workers=1)
        assert (ds.bias_status == 1).all() and (ds.variance_status == 1).all()


def test_a_cell_does_not_depend_on_the_widths_before_it():
    keys = {"features": "gaussian", "n": 70, "p": 200, "a": [1, 3], "b": 2, "s": 1, "seeds": 2}
    together = sweep.run(width=[5, 70, 130, 260], **keys, workers=1)
    for width in 130, 5:
        alone = sweep.run(width=width, **keys, workers=1)
        assert alone.bias.values == approx(together.bias.sel(width=width).values, 1e-10)


def test_arrays_in_another_order_do_not_get_the_last_samples_factors():
    k = np.arange(1.0, 21)
    keys = {"features": "gaussian", "n": 8, "width": 5, "ridge": 0, "seeds": 1, "workers": 1}
    for order in slice(None), slice(None, None, -1):
        cell = sweep.run(eigenvalues=k[order] ** -2, target=1 / k[order], **keys).squeeze()
        found = sweep.problem(cell)
        assert found.projection == approx(Projector.of(0, 20).matrix(5) / np.sqrt(5), 0)
        arrays = found.design, found.eigenvalues, found.target, 0
        assert cell.bias.item() == approx(
            sweep.risk(*arrays, projection=found.projection).bias, 1e-9
        )


@pytest.mark.parametrize("estimator", ["iterated-3", "flow"])
@pytest.mark.parametrize("s", [0.1, 3])
def test_sines_of_infinite_rank_agree_between_floats_and_balls(estimator, s, monkeypatch):
    keys = {"features": "sine", "n": 6, "a": [1, 2], "b": 1.5, "s": s, "seeds": 1}
    floats = sweep.run(**keys, estimator=estimator, precision_budget=0, workers=1)
    monkeypatch.setattr("sweep.solver.escalate._unprojected", lambda *_: None)
    balls = sweep.run(**keys, estimator=estimator, workers=1)
    assert floats.bias.values == approx(balls.bias.values, 1e-8)
    assert floats.variance.values == approx(balls.variance.values, 1e-8)


@pytest.mark.parametrize("estimator", ["iterated-3", "flow"])
@pytest.mark.parametrize("in_floats", [True, False])
def test_a_kernel_equals_its_features(estimator, in_floats, monkeypatch):
    """On the hypercube the linear kernel has the white features √d x. Its samples repeat."""
    if not in_floats:
        monkeypatch.setattr("sweep.solver.kernel.mean_squares.FIRST_ORDER", 0)
    keys = {"model": "kernel", "domain": "hypercube", "dimension": 4, "target": "linear"}
    ds = sweep.run(**keys, features="linear", n=9, ridge=[1e-3, 0.1], estimator=estimator, seeds=1)
    design = 2 * sweep.problem(ds.sel(ridge=0.1)).points
    found = sweep.risk(design, np.full(4, 0.25), np.eye(4)[0], [1e-3, 0.1], estimator=estimator)
    assert ds.bias.values.ravel() == approx(found.bias, 1e-6)
    assert ds.variance.values.ravel() == approx(found.variance, 1e-6)
