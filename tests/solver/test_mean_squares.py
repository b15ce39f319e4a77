"""The kernel solver on given matrices."""

import numpy as np
import pytest
from oracle import approx

from sweep.cells import Status
from sweep.solver.ball import balls
from sweep.solver.kernel.mean_squares import Matrices, mean_squares

NO_RIDGE = np.array([-np.inf])


def solve(arrays, batches=1, budget=0):
    def matrices(exact):
        return Matrices(*(balls(x) if exact else np.array(x, dtype=float) for x in arrays))

    return mean_squares(matrices, NO_RIDGE, batches, budget, variance=True)


@pytest.mark.parametrize("route", ["floats", "balls"])
def test_batches_give_the_mean_and_its_standard_error(route, monkeypatch):
    """With K = 1 and y = 1 the prediction is k(x), so the squares are 1, 1, 4, 4, 9 and 25."""
    if route == "balls":
        monkeypatch.setattr("sweep.solver.kernel.mean_squares._ROUNDOFF", 1.0)
    found = solve([[[1]], [[1], [1], [2], [2], [3], [5]], [[1]], np.zeros((1, 6))], 3, 1e6)
    by_batch = np.array([1, 4, 17])
    assert found.means.values[0] == approx([by_batch.mean()] * 2, 1e-12)
    assert found.standard_errors().values[0] == approx([by_batch.std(ddof=1) / 3**0.5] * 2, 1e-12)


@pytest.mark.parametrize("reach", [1e-9, 1])
def test_floats_doubt_a_variance_that_the_rounding_of_the_cross_terms_could_move(reach):
    found = solve([np.eye(2), [[reach, 0]], [[1, 1]], [[5]]])
    assert found.means.status[0].tolist() == [
        Status.OK,
        Status.OK if reach == 1 else Status.UNRESOLVED,
    ]


def test_floats_vouch_for_nothing_once_the_gram_is_lost_in_rounding():
    """The labels miss the weak direction, so the first-order error of the bias is small."""
    found = solve([np.diag([1, 1e-14]), [[1, 0]], [[1, 0]], [[5]]])
    assert (found.means.status == Status.UNRESOLVED).all()
