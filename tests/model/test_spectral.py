import numpy as np
import pytest
from flint import acb, arb, arb_mat, ctx
from helpers import TINY
from oracle import approx

import sweep


@pytest.mark.parametrize("features", ["gaussian", "rademacher", "sine"])
@pytest.mark.parametrize(
    "keys", [{}, {"p": 30}, {"decay": "exponential", "b": None, "b_ratio": 0.5, "ridge_scale": 3}]
)
def test_a_problem_gives_the_stored_numbers(features, keys):
    cell = sweep.run(**TINY | {"features": features, "signs": "random"} | keys).isel(
        n=1, a=1, r=0, seed=2
    )
    cell = cell.isel(b=-1, missing_dims="ignore").squeeze()
    problem = sweep.problem(cell)
    found = sweep.risk(problem.design, problem.eigenvalues, problem.target, problem.ridge)
    assert (found.bias, found.variance) == approx(
        (cell.bias.item(), cell.variance.item()), rel=1e-9
    )
    assert problem.ridge == approx(cell.ridge.item(), 1e-12)
    drawn = int(min(cell.p, 48))
    np.testing.assert_array_equal(problem.design[:, :drawn], sweep.design(features, 12, drawn, 2))


def test_a_cell_does_not_depend_on_the_rest_of_the_grid():
    keys = {"features": ["gaussian", "sine"], "n": 70, "seeds": [3], "signs": "random"}
    grid = sweep.run(**keys, a=np.arange(1, 17) / 8, b=[0.5, 1, 2, 3, "inf"], r=[0.2, 1, 3])
    alone = sweep.run(**keys, a=1.5, b=["inf"], r=3)
    for name in "bias", "variance":
        np.testing.assert_allclose(grid[name].reindex_like(alone[name]), alone[name], rtol=1e-9)


def test_a_larger_rank_keeps_the_points_and_the_leading_signs():
    keys = {"features": "sine", "n": 9, "a": 1, "b": 1, "r": 1, "seeds": [5], "signs": "random"}
    narrow, wide = (sweep.problem(sweep.run(**keys, p=p).squeeze()) for p in (20, 50))
    np.testing.assert_array_equal(narrow.points, wide.points)
    np.testing.assert_array_equal(narrow.target, wide.target[:20])
    np.testing.assert_allclose(
        wide.design,
        np.sqrt(2) * np.sin(np.outer(wide.points, np.arange(0.5, 50) * np.pi)),
        atol=1e-13,
    )
    assert set(np.sign(wide.target)) == {-1, 1}


def test_the_min_kernel_has_its_closed_forms():
    cell = sweep.run(features="sine", n=500, a=1, b="inf", r=2, seeds=1).squeeze()
    x = np.sort(sweep.problem(cell).points)
    assert cell.p == np.inf
    assert cell.variance.item() == approx(x[0] / 3 + 2 * (x[-1] - x[0]) / 3 + 1 - x[-1], rel=1e-6)
    assert cell.bias.item() == approx(
        np.sum(np.diff(x, prepend=0) ** 5) / 240 + (1 - x[-1]) ** 5 / 15, rel=1e-6
    )


def lerch(s, t):
    """Σ ω_k^(−s) e^(iω_k t) by flint's Lerch function, which the package does not use."""
    if t.is_zero():
        return acb(s.zeta(0.5) / arb.pi() ** s)
    return acb(t / 2).exp_pi_i() * acb(t).exp_pi_i().lerch_phi(s, 0.5) / arb.pi() ** s


@pytest.mark.parametrize(("a", "r"), [(0.3, 0.1), (5.5, 2.25), (1e-12, 1e-12)])
@pytest.mark.parametrize("route", ["floats", "balls"])
def test_infinite_rank_agrees_with_the_lerch_function(a, r, route, monkeypatch):
    if route == "balls":
        monkeypatch.setattr("sweep.solver.graded_errors._SAFETY", 1e30)
    budget = {"precision_budget": 0} if route == "floats" else {}
    cell = sweep.run(
        features="sine", n=5, a=a, b="inf", r=r, seeds=1, signs="random", **budget
    ).squeeze()
    problem = sweep.problem(cell)
    with ctx.workprec(128):
        x, s, rate = [arb(x) for x in problem.points], 1 + arb(a), arb(r) + (1 + arb(a)) / 2
        flipped = [(k + 0.5) * arb.pi() for k in np.flatnonzero(problem.target[:20] < 0).tolist()]
        gram, second = (
            arb_mat([[(lerch(e, abs(u - v)) - lerch(e, u + v)).real for u in x] for v in x])
            for e in (s, 2 * s)
        )
        labels, cross = (
            arb_mat(
                [[lerch(e, u).imag - 2 * sum(w**-e * (w * u).sin() for w in flipped)] for u in x]
            )
            * arb(2).sqrt()
            for e in (rate, rate + s)
        )
        alpha = gram.solve(labels)
        bias = (
            lerch(2 * rate, arb(0)).real + (alpha.transpose() * (second * alpha - 2 * cross))[0, 0]
        )
        variance = gram.solve(gram.solve(second)).trace()
    assert (cell.bias.item(), cell.variance.item()) == approx(
        (float(bias), float(variance)), rel=1e-9
    )
