from dataclasses import fields

import numpy as np
import pytest

from sweep.model.claims import Theory
from sweep.model.linear.paper_claims import paper_claims
from sweep.model.linear.predictions import Sweep
from sweep.theory import laws
from sweep.theory.decay import DECAYS, POLYNOMIAL, Laws
from sweep.theory.laws import law_curves, limits

R = np.array([0.1, 0.7, 4.0])
GRID = {"n": np.array([32, 64, 128]), "a": np.array([0.5]), "b": np.array([1, np.inf]), "r": R}


@pytest.mark.parametrize("decay", DECAYS.values(), ids=DECAYS)
@pytest.mark.parametrize("ratio", [0, 0.5, 4, np.inf])
@pytest.mark.parametrize("a", [0.3, 2.0])
def test_the_closed_limits_are_the_slopes_of_the_equivalent_far_out(decay, ratio, a):
    b = decay.critical(a) * np.array([0, 0.3, 0.7, 1.5])
    n = np.array([3e4, 4e4]) if decay.exponential else np.array([1e60, 1e64])
    p = ratio * n if ratio else np.full(2, 10.0)
    found = law_curves(Laws(decay, np.array([a]), R), -np.outer(decay.position(n), b), n, p)
    limit = limits(decay, np.array(a), b, R, ratio)
    bias = np.diff(found.bias, axis=0)[0] / np.diff(decay.position(n))
    variance = np.diff(found.variance, axis=0)[0] / np.diff(np.log(n))
    # What is left at these sizes is of the order of log n/n, or a small power of n.
    np.testing.assert_allclose(bias, limit.bias, rtol=0, atol=2e-3)
    np.testing.assert_allclose(variance, limit.variance, rtol=0, atol=2e-3)


@pytest.mark.parametrize("decay", DECAYS.values(), ids=DECAYS)
@pytest.mark.parametrize("a", [0.03, 1.0])
def test_coarse_sums_and_pieces_are_close_to_the_full_ones(decay, a, monkeypatch):
    n = np.array([8.0, 100, 3000])
    arguments = (
        Laws(decay, np.array([a]), R),
        -np.outer(decay.position(n), [a / 2, np.inf]),
        n,
        4 * n,
    )
    full = law_curves(*arguments)
    monkeypatch.setattr(laws, "_ENTRIES", 1)
    np.testing.assert_allclose(law_curves(*arguments).bias, full.bias, rtol=1e-10)
    coarse = law_curves(*arguments, coarse=True)
    np.testing.assert_allclose(coarse.bias, full.bias, rtol=0, atol=0.02)
    np.testing.assert_allclose(coarse.variance, full.variance, rtol=0, atol=0.02)


def test_every_rank_gives_fields_of_the_same_shape():
    shapes = [
        [
            getattr(theory, part.name).sizes
            for theory in paper_claims(Sweep.of(POLYNOMIAL, rank, 1.0, GRID), False).values()
            for part in fields(Theory)
        ]
        for rank in ("4n", "inf", "2000", "64", "10", "0.5n")
    ]
    assert all(shape == shapes[0] for shape in shapes)


@pytest.mark.parametrize(
    ("decay", "independent", "rank", "scale", "valid", "truncated"),
    [
        ("polynomial", True, "4n", 1, [True, True], [False, False]),
        ("polynomial", False, "inf", 1, [True, False], [False, False]),
        ("polynomial", False, "4n", 1, [True, False], [False, True]),
        ("polynomial", False, "4n", 1e-6, [False, False], [True, True]),
        ("polynomial", False, "10", 1, [True, True], [False, False]),
        ("exponential", False, "4n", 1, [False, False], [False, False]),
    ],
)
def test_where_the_equivalent_holds(decay, independent, rank, scale, valid, truncated):
    grid = GRID | {"b": np.array([0.25, np.inf])}
    theory = paper_claims(Sweep.of(DECAYS[decay], rank, scale, grid), independent)["variance"]
    assert theory.valid.values.tolist() == [valid] and theory.exact == independent
    assert theory.truncated.values.tolist() == [truncated]


def test_the_earlier_bound_is_only_for_generic_features_under_a_weak_ridge():
    prior = paper_claims(Sweep.of(POLYNOMIAL, "inf", 1.0, GRID), False)["bias"].prior.values[0]
    np.testing.assert_allclose(prior, [[np.nan] * 3, [0, -0.4, -1.5]])
    assert paper_claims(Sweep.of(POLYNOMIAL, "4n", 1.0, GRID), True)["bias"].prior.isnull().all()
