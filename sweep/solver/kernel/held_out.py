"""Errors on held-out rows and with rows left out, from one factorisation for all ridges."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
from flint import arb, ctx
from scipy import linalg

from sweep.cells import EPS, Array, log
from sweep.solver import ball
from sweep.solver.estimate import FIRST_ORDER, SMALLEST, TOLERANCE, Estimate
from sweep.solver.kernel.band import Band, BandGain
from sweep.solver.kernel.duals import ball_gain
from sweep.solver.kernel.leave_out import AnyGain, Gain, ball_residuals, residuals
from sweep.solver.kernel.mean_squares import BLOCK, Rows
from sweep.solver.products import dot, probes, symmetric_times, times

_ROUNDOFF, _SAFETY = 8 * EPS, 4.0
_SHARE_FROM = 6  # shifts, from which one eigendecomposition is cheaper than a Cholesky for each
# A band is cheaper still for a large matrix, unless there are very many shifts.
_BAND_FROM, _ROWS_PER_SHIFT = 600, 50
_TOGETHER = 64  # shifts whose solutions are held at once
_TIE = 1e-9  # scores of classes that are this close count as equal
_ROUGH = 1e-2  # the relative error that a statistical use can bear


@dataclass(frozen=True)
class Training:
    """gram (n, n) and labels (T, n), of moderate size, in floats or in balls.

    groups: (n,), the rows that are left out together. copies: (n,), those of equal inputs.
    most_rank: what the kernel allows, however many rows there are.
    intercept: a constant c that the kernel has had added because its rows summed to zero. With
    centred labels that moves no prediction. But centring alone would give away a label that is
    left out, as minus the others' sum, so those residuals are taken in the limit of a large c:
    each fit finds its own centre.
    rounding: of the kernel's floats relative to the largest, if it is more than their last bits.
    """

    gram: Array
    labels: Array
    groups: Array
    copies: Array
    most_rank: float
    intercept: float = 0.0
    rounding: float = 0.0

    def part(self, rows: slice) -> Self:
        return replace(
            self,
            gram=self.gram[rows, rows],
            labels=self.labels[:, rows],
            groups=self.groups[rows],
            copies=self.copies[rows],
        )

    def gain_of_intercept(self, shifts: Any) -> Any:
        """What each entry of G loses in the limit of a large intercept, in floats or in balls."""
        n = len(self.gram)
        return 1 / (n * (shifts + self.intercept * n)) if self.intercept else 0 * shifts

    @property
    def distinct(self) -> int:
        return len(np.unique(self.copies))

    @property
    def nullity(self) -> int:
        return len(self.gram) - int(min(self.distinct, self.most_rank))


# The kernel between the test rows and the training rows, (m, n), and their labels, (T, m).
Tested = tuple[Rows, Array]


@dataclass(frozen=True)
class _Misses:
    """squares: (B, rows), each row's squared error. errors: (B,), relative, of their mean."""

    squares: Array
    errors: Array

    def log_mean(self) -> Array:
        return log(self.squares.mean(axis=-1))


class _Fit:
    """α = Gy in floats, with first-order errors as in `mean_squares`.

    Errors δ in the kernel's entries move a prediction hᵀy by about δ‖α‖(1 + ‖h‖). Random probes
    serve as further labels, whose predictions give ‖h‖ and whose residuals give δ.
    """

    def __init__(self, training: Training, gain: AnyGain) -> None:
        gram, count = training.gram, len(training.labels)
        self.training, self.gain, self.count = training, gain, count
        self.vectors = np.vstack([training.labels, probes(len(gram))])
        self.solved = gain.times(self.vectors)
        unfitted = self.vectors @ gain.null @ gain.null.T
        probed = self.solved[:, count:]
        reached = symmetric_times(gram.T, probed) + gain.shifts[:, None, None] * probed
        residual = _rms(reached + unfitted[count:] - self.vectors[count:])
        gain_norm = _rms(probed) * np.sqrt(len(gram))
        backward = np.where(gain_norm > 0, residual / gain_norm, 0.0)
        entries = max(_ROUNDOFF, training.rounding) * gram.diagonal().max()
        self.delta = _SAFETY * np.maximum(entries, backward)
        self.delta[~(self.delta * np.maximum(gain_norm, gain.tilt) < FIRST_ORDER)] = np.inf
        weights = _rms(self.solved[:, :count]) + gain.tilt * _rms(unfitted[:count])
        self.move = self.delta * weights * np.sqrt(len(gram)) + _ROUNDOFF * _rms(training.labels)

    def tested(self, cross: Rows, truth: Array) -> tuple[_Misses, Array]:
        """The misses on the test rows, and the predictions, (B, T, m)."""
        step = max(256, BLOCK // self.solved.shape[-1])
        blocks = (cross[start : start + step] for start in range(0, len(cross), step))
        found = np.concatenate([times(x.T, self.solved, transposed=True) for x in blocks], axis=-1)
        predictions, hat_norm = found[:, : self.count], _rms(found[:, self.count :])
        squares = np.mean((predictions - truth) ** 2, axis=1)
        return _Misses(squares, _relative(self.move * (1 + hat_norm), squares)), predictions

    def left_out(self) -> _Misses:
        """The misses on rows left out. Leaving row i out changes α by its residual times Gᵢ."""
        lost = self.training.gain_of_intercept(self.gain.shifts)
        found = residuals(self.gain, self.vectors, self.solved, self.training.groups, lost)
        squares = np.mean(found[:, : self.count] ** 2, axis=1)
        hat_norms = np.sqrt(np.mean(found[:, self.count :] ** 2, axis=1))
        gain_norms = np.sqrt(np.mean(self.solved[:, self.count :] ** 2, axis=1))
        moves = self.move[:, None] + self.delta[:, None] * gain_norms * np.sqrt(squares)
        return _Misses(squares, _relative(_rms((moves * (1 + hat_norms))[:, None]), squares))


def _rms(values: Array) -> Array:
    """Over the last two axes."""
    return np.sqrt(dot(values, values).mean(axis=-1) / values.shape[-1])


def _relative(move: Array, squares: Array) -> Array:
    """The relative error of the mean square, if each miss may be off by `move`."""
    mean = squares.mean(axis=-1)
    sound = (mean > SMALLEST) & (mean < np.inf) & np.isfinite(move)
    return np.where(sound, 2 * move / np.sqrt(mean), np.where(move == 0, 0.0, np.inf))


def _gains(training: Training, shifts: Array, result: Estimate) -> Iterator[tuple[Array, AnyGain]]:
    """One way to G after another, each for the shifts that are still in doubt."""
    gram, nullity = training.gram, training.nullity
    decomposed = cache(partial(linalg.eigh, gram, driver="evd", check_finite=False))

    def doubtful(together: int, singular: bool = False) -> list[Array]:
        which = [j for j in result.doubtful() if singular or shifts[j] > 0 or not nullity]
        return [np.array(which[i : i + together]) for i in range(0, len(which), together)]

    if len(gram) >= _BAND_FROM and 3 < len(shifts) < len(gram) / _ROWS_PER_SHIFT:
        band = Band.of(gram)
        yield from ((some, BandGain(band, shifts[some])) for some in doubtful(_TOGETHER))
    # In a small matrix the time goes to the calls, not to the arithmetic.
    elif len(shifts) >= _SHARE_FROM or len(gram) <= 64:
        for some in doubtful(_TOGETHER):
            yield some, Gain.by_eigenvalues(decomposed(), shifts[some], 0)
    for one in doubtful(1):
        yield one, Gain.by_cholesky(gram, shifts[one[0]])
    for some in doubtful(_TOGETHER, singular=True) if nullity else ():
        yield some, Gain.by_eigenvalues(decomposed(), shifts[some], nullity)


def _in_floats(
    training: Training, shifts: Array, size: int, measure: Callable[[_Fit], Estimate]
) -> Estimate:
    """measure: gives `size` quantities for each shift of a fit."""
    result = Estimate.unknown(len(shifts), size)
    with np.errstate(all="ignore"):
        for which, gain in _gains(training, shifts, result):
            found = measure(_Fit(training, gain))
            for place, j in enumerate(which):
                result[j].improve(found[place])
    return result


def row_errors(training: Training, shifts: Array, tested: Tested | None = None) -> Array:
    """The squared error of each test row, or else of each row left out; shape (B, rows).

    NaN for a shift at which floats do not give two digits.
    """

    def measure(fit: _Fit) -> Estimate:
        misses = fit.tested(*tested)[0] if tested else fit.left_out()
        scaled = misses.errors[:, None] * (TOLERANCE / _ROUGH)
        return Estimate(np.log(misses.squares), np.broadcast_to(scaled, misses.squares.shape))

    found = _in_floats(training, shifts, len(tested[0] if tested else training.gram), measure)
    return np.where(found.errors <= TOLERANCE, np.exp(found.logs), np.nan)


def held_out(
    problem: Callable[[bool], tuple[Training, Tested]],
    log_shifts: Array,
    budget: float,
    centre: Array,
) -> Estimate:
    """For each shift: the test error, the error rate, and the error with rows left out; (B, 3).

    problem: gives it, in balls if its argument is true. centre: (T,), what was taken from the
    labels. The error rate is that of the largest score, if the labels are indicators of classes.
    """
    training, (cross, truth) = problem(False)
    classes = (truth + centre[:, None]).argmax(axis=0)

    def log_rate(predictions: Array) -> Array:
        scores = predictions + centre[:, None]
        chosen = (scores >= scores.max(axis=-2, keepdims=True) - _TIE).argmax(axis=-2)
        return log(np.mean(chosen != classes, axis=-1))

    def measure(fit: _Fit) -> Estimate:
        tested, predictions = fit.tested(cross, truth)
        left_out = fit.left_out()
        logs = [tested.log_mean(), log_rate(predictions), left_out.log_mean()]
        errors = [tested.errors, tested.errors, left_out.errors]
        return Estimate(np.transpose(logs), np.transpose(errors))

    result = _in_floats(training, np.exp(log_shifts), 3, measure)
    # No precision can tell a rank that only the kernel's form limits.
    hopeless = (log_shifts == -np.inf) & (training.most_rank < training.distinct)
    rest = np.flatnonzero(~hopeless)
    refined, n = Estimate(result.logs[rest], result.errors[rest]), len(training.gram)
    if len(rest):
        ball.refine(
            refined,
            lambda: [problem(True)],
            lambda exact, j: _in_balls(*exact, log_shifts[rest[j]], log_rate),
            ball.precisions(256, n * n * (n + len(cross)), budget),
        )
    result.logs[rest], result.errors[rest] = refined.logs, refined.errors
    return result


def _in_balls(
    training: Training, tested: Tested, log_shift: float, log_rate: Callable[[Array], Array]
) -> Estimate:
    """The same for one shift, in ball arithmetic."""
    cross, truth = tested
    labels, ridgeless = training.labels, log_shift == -np.inf
    if ridgeless and training.nullity:
        gain, whole, slack = _ridgeless_with_copies(training)
    else:
        gain = whole = ball.entries(ball_gain(training.gram, log_shift))
        slack = arb(0)
    duals = ball.matrix(gain) * ball.matrix(labels.T)
    predictions = ball.entries(ball.matrix(cross[:]) * duals).T
    lost = np.array(training.gain_of_intercept(arb(log_shift).exp()))
    left_out = ball_residuals(whole - lost, labels, training.groups) + np.array(slack)
    means = [(miss * miss).sum() / miss.size for miss in (predictions - truth, left_out)]
    if ridgeless:  # an interpolant returns its labels
        means = [arb(0) if mean.contains(0) and mean.upper() < 1e-308 else mean for mean in means]
    (log_test, error), (log_left_out, its_error) = map(ball.log_and_error, means)
    logs = [log_test, float(log_rate(predictions.astype(float))), log_left_out]
    return Estimate(np.array(logs), np.array([error, error, its_error]))


def _ridgeless_with_copies(training: Training) -> tuple[Array, Array, arb]:
    """K⁺, then K⁺ + N/μ for a tiny μ, and a ball that holds what that μ does to a residual.

    N projects on K's null space: it takes from each row the mean of its copies.
    """
    same = training.copies[:, None] == training.copies
    null = ball.balls(np.eye(len(same))) - ball.balls(same) / ball.balls(same.sum(axis=1))
    gain = ball.entries(ball_gain(training.gram + null, -np.inf)) - null
    shift = arb(2) ** -(ctx.prec // 3)
    reach = shift * gain.trace() * len(same) ** 2 * np.abs(training.labels).sum()
    return gain, gain + null / np.array(shift), reach * arb(0, 1)
