import numpy as np
import oracle
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import sweep


@settings(max_examples=60)
@given(
    features=st.sampled_from(["sine", "rademacher", "gaussian"]),
    decay=st.sampled_from(["exponential", "polynomial"]),
    n=st.sampled_from([24, 1, 3, 6, 13, 40]),
    p=st.sampled_from(["2n", "0.5n", "n", "1.1n", "4n", "8n"]),
    a=st.floats(0.05, 8),
    ratio=st.just(np.inf) | st.floats(0, 2),
    r=st.floats(0.05, 8),
    shared=st.booleans(),
    seed=st.integers(0, 10**6),
)
@example(
    "sine", "exponential", 33, "4n", 0.69, np.inf, 0.13, False, 918356
)  # rounding in Z costs float64 digits
@example("sine", "exponential", 60, "8n", 8, np.inf, 0.5, True, 0)
@example("sine", "polynomial", 60, "n", 8, np.inf, 3, False, 0)
@example("sine", "exponential", 60, "2n", 1.5, 0.9, 1, True, 0)
@example("rademacher", "exponential", 4, "n", 8, np.inf, 1, False, 0)
def test_every_small_cell_has_six_digits(features, decay, n, p, a, ratio, r, shared, seed):
    """With `shared`, the cell sits in a grid whose spectra and ridges share their work."""
    grid = (
        {"a": [a, *np.linspace(1, 2, 9)], "b_ratio": [ratio, 0.3, 0.6]}
        if shared
        else {"a": a, "b_ratio": ratio}
    )
    ds = sweep.run(
        features=features, decay=decay, n=n, p=p, r=r, seeds=[seed], signs="random", **grid
    )
    at = {"a": a, "b_ratio": ratio}
    cell = ds.isel(
        {
            axis: np.abs(np.minimum(ds[axis].values, 9) - min(x, 9)).argmin()
            for axis, x in at.items()
        }
    )
    cell = cell.squeeze()
    mild = sweep.problem(
        cell.assign_coords(r=0.01)
    )  # whose target does not underflow, and so shows the signs
    a, r, rank = cell.a.item(), cell.r.item(), int(cell.p)

    def build():
        spectrum, target, ridge = oracle.law(
            decay, a, r, cell.b_ratio.item() * (a + (decay == "polynomial")), n, rank
        )
        design = mild.design if mild.points is None else oracle.sines(mild.points, rank)
        return design, spectrum, target * np.sign(mild.target), ridge

    for name, ball in zip(["bias", "variance"], oracle.exact(build)):
        oracle.assert_cell(cell[name].item(), cell[f"{name}_status"].item(), ball)


def structured(kind, rng):
    design = rng.standard_normal((12, 30))
    if kind == "orthogonal":
        design[:, :12] = np.linalg.qr(design[:, :12])[0]
    elif kind == "repeated rows":
        design[5] = design[2]
    elif kind == "repeated columns":
        design[:, 1] = design[:, 0]
    elif kind == "zero column":
        design[:, 3] = 0
    elif kind == "sparse":
        design *= rng.random(design.shape) < 0.2
    elif kind == "scaled rows":
        design *= np.logspace(0, -12, 12)[:, None]
    return design


@pytest.mark.parametrize(
    "kind",
    ["orthogonal", "repeated rows", "repeated columns", "zero column", "sparse", "scaled rows"],
)
@pytest.mark.parametrize("steepness", [0.3, 4])
def test_structured_designs_have_six_digits(kind, steepness):
    rng = np.random.default_rng(0)
    design, spectrum, target = (
        structured(kind, rng),
        np.exp(-steepness * np.arange(30)),
        rng.standard_normal(30),
    )
    ridges = [0, 1e-25, 1e-9, 1]
    found = sweep.risk(design, spectrum, target, ridges)
    for j, ridge in enumerate(ridges):
        bias, variance = oracle.exact(lambda ridge=ridge: (design, spectrum, target, ridge))
        oracle.assert_cell(found.bias[j], found.bias_status[j], bias)
        oracle.assert_cell(found.variance[j], found.variance_status[j], variance)


def test_a_cell_past_the_budget_is_unresolved_and_not_wrong():
    cell = sweep.run(
        features="sine", decay="exponential", n=60, a=2, b="inf", r=1, seeds=1, precision_budget=0
    )
    assert cell.bias_status.item() == cell.variance_status.item() == sweep.Status.UNRESOLVED
    assert cell.bias.isnull().all()


def test_a_bias_below_float64_is_out_of_range_and_the_variance_is_kept():
    cell = sweep.run(
        features="gaussian",
        decay="exponential",
        n=256,
        a=3,
        b=[0.1, "inf"],
        r=3,
        seeds=1,
        precision_budget=0,
    )
    assert cell.bias_status.values.ravel().tolist() == [sweep.Status.OK, sweep.Status.OUT_OF_RANGE]
    assert (cell.variance_status == sweep.Status.OK).all()
