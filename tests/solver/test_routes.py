"""Each route by itself. Through `sweep.risk`, the next route would hide a fault in this one."""

import numpy as np
import oracle
import pytest
from oracle import approx

from sweep.cells import EPS, log
from sweep.solver import ball
from sweep.solver.certified import certified, finite_rank
from sweep.solver.estimate import TOLERANCE
from sweep.solver.graded import graded
from sweep.solver.pivoted import pivoted
from sweep.solver.problem import Problems
from sweep.solver.sample import Sample
from sweep.solver.tails import tails

RIDGES = np.array([0, 1e-14, 1e-3, 10])
ALL = slice(None)


def arrays(n, p, exponents):
    rng, k = np.random.default_rng(n + p), np.arange(1.0, p + 1)
    targets = k ** np.array([[-0.3], [-6]]) * rng.choice([-1, 1], p)
    return rng.standard_normal((n, p)), k ** -np.array(exponents)[:, None], targets


def posed(design, spectra, targets):
    log_ridges = np.tile(log(RIDGES), (len(spectra), 1))
    problems = Problems(np.log(spectra), np.log(abs(targets)), np.sign(targets), log_ridges)
    return Sample(design.copy(), EPS), problems


def in_balls(design, spectrum, targets):
    """Logarithms (B, R + 1) by the last route, which the first test holds to the oracle."""
    with ball.precision(1024):
        problem = finite_rank(*map(ball.balls, (design, spectrum, targets)))
        return np.array([certified(problem, shift).logs for shift in log(len(design) * RIDGES)])


def assert_vouched_for(estimate, logs):
    assert estimate.errors.max() <= TOLERANCE
    assert np.exp(estimate.logs) == approx(np.exp(logs), 1e-8)


@pytest.mark.parametrize(("n", "p"), [(5, 12), (7, 4)])
def test_balls_agree_with_the_oracle(n, p):
    design, (spectrum,), targets = arrays(n, p, [3])
    for ridge, logs in zip(RIDGES, in_balls(design, spectrum, targets)):
        expected = oracle.exact(lambda ridge=ridge: (design, spectrum, targets[0], ridge))
        assert np.exp(logs[[0, -1]]) == approx(np.array(expected, dtype=float), 1e-12)


@pytest.mark.parametrize(("n", "p"), [(1, 3), (10, 30), (10, 10), (12, 5), (70, 150)])
@pytest.mark.parametrize("exponents", [[9.0], np.linspace(1.1, 3, 12)], ids=["one", "a grid"])
def test_the_graded_route_settles_ordinary_cells(n, p, exponents):
    design, spectra, targets = arrays(n, p, exponents)
    sample, problems = posed(design, spectra, targets)
    moments, expected = list(tails(sample, problems, None)), in_balls(design, spectra[-1], targets)
    with np.errstate(all="ignore"):
        for ridges in [slice(j, j + 1) for j in range(len(RIDGES))] + [ALL] * (n > 1):
            found = graded(sample, moments, problems, ridges)
            assert_vouched_for(found[-1], expected[ridges])


@pytest.mark.parametrize(("n", "p"), [(1, 3), (10, 30), (10, 10), (12, 5)])
@pytest.mark.parametrize("exponent", [2.0, 60.0])
def test_the_pivoted_route_settles_any_range_of_spectrum(n, p, exponent):
    design, spectra, targets = arrays(n, p, [exponent])
    sample, problems = posed(design, spectra, targets)
    with np.errstate(all="ignore"):
        for j, expected in enumerate(in_balls(design, spectra[0], targets)):
            assert_vouched_for(pivoted(sample, problems, 0, j), expected)


@pytest.mark.parametrize("gap", 10.0 ** -np.arange(2, 15))
@pytest.mark.parametrize("p", [8, 20])
def test_error_estimates_cover_the_true_errors_as_two_rows_merge(gap, p):
    design, spectra, targets = arrays(8, p, [4.0])
    design[1] = design[0] + gap * design[1]
    sample, problems = posed(design, spectra, targets)
    moments, expected = list(tails(sample, problems, None)), in_balls(design, spectra[0], targets)
    with np.errstate(all="ignore"):
        shared = graded(sample, moments, problems, ALL)[0]
        for j, logs in enumerate(expected):
            alone = graded(sample, moments, problems, slice(j, j + 1))[0, 0]
            for found in shared[j], alone, pivoted(sample, problems, 0, j):
                wrong = np.abs(found.logs - logs)
                assert not (wrong > 1e-13 + 3 * found.errors).any()


def test_precision_doubles_within_the_budget():
    assert list(ball.precisions(100, 10, budget=5120)) == [128, 256, 512]


@pytest.mark.parametrize("p", [2, 3, 4])
def test_true_sines_in_balls_recover_the_target_only_up_to_p_equal_n(p):
    points, spectrum, target = np.array([0.1, 0.5, 0.8]), 0.5 ** np.arange(p), np.ones(p)
    with ball.precision(256):
        design = ball.sines(points, np.arange(p))
        found = certified(finite_rank(design, *map(ball.balls, (spectrum, [target]))), -np.inf)
    bias, variance = oracle.exact(lambda: (oracle.sines(points, p), spectrum, target, 0))
    assert np.exp(found.logs) == approx([float(bias) if p > 3 else 0, float(variance)], 1e-12)


@pytest.mark.parametrize("row", [0, 1], ids=["gram", "second"])
@pytest.mark.parametrize("exponent", [2.0, 9.0])
def test_the_graded_estimate_covers_the_noise_that_a_tail_declares(row, exponent):
    design, spectra, targets = arrays(8, 20, [exponent])
    sample, problems = posed(design, spectra, targets)
    (tail,), weakest = tails(sample, problems, None), slice(1)
    signs = np.random.default_rng(0).choice([-1, 1], (8, 8))
    (tail.gram, tail.second)[row][...] += 1e-8 * np.tril(signs)
    tail.noise[row] += 1e-8
    with np.errstate(all="ignore"):
        found = graded(sample, [tail], problems, weakest)[0, 0]
    wrong = np.abs(found.logs - in_balls(design, spectra[0], targets)[0])
    assert (wrong < 3 * found.errors).all()
    assert found.errors[-1] < 1e3 * wrong[-1]
