"""The spectral model in ball arithmetic, with true sines and true power laws."""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb, arb_poly, ctx

from sweep.cells import Array
from sweep.solver import ball, certified
from sweep.solver.certified import BallProblem
from sweep.solver.design import Design
from sweep.theory.decay import POLYNOMIAL, Decay


def finite_rank(
    decay: Decay, design: Design, signs: Array, a: Array, r: Array, i: int
) -> list[BallProblem]:
    """The problem of the i-th value of a, on each version of the design. signs: of θ, (p,)."""
    position = _position(decay, len(signs))
    eigenvalues = np.exp(position * -decay.critical(arb(a[i])))
    targets = np.exp(-np.outer(ball.balls(r), position)) * signs
    return [certified.finite_rank(z, eigenvalues, targets) for z in design.in_balls()]


def infinite_rank(points: Array, signs: Array, a: Array, r: Array, i: int) -> list[BallProblem]:
    """The same for p = inf, from the whole series: at this precision nothing needs grading."""
    # The series have poles that cancel at whole exponents. Moving a and r by 3 · 2⁻⁴⁸ steps off them.
    nudge = arb(3 * 2.0**-48)
    decay, x, n = 1 + arb(a[i]) + nudge, ball.balls(points), len(points)
    rates = ball.balls(r) + (nudge + decay / 2)
    rows, columns = np.triu_indices(n)
    beyond = points[rows] > 1 - points[columns]
    near = np.abs(x[rows] - x[columns])
    far = np.where(beyond, 2 - x[rows] - x[columns], x[rows] + x[columns])

    def gram(s: Any) -> Any:
        full = np.empty((n, n), dtype=object)
        cosines = _series(s, odd=False)
        full[rows, columns] = full[columns, rows] = cosines(near) + np.where(
            beyond, 1, -1
        ) * cosines(far)
        return ball.matrix(full)

    flipped = np.flatnonzero(signs < 0)
    sines, position = (
        ball.matrix(ball.sines(points, flipped)),
        _position(POLYNOMIAL, len(signs))[flipped],
    )

    def projection(exponents: Array) -> Any:
        positive = (
            ball.matrix(np.array([_series(s, odd=True)(x) for s in exponents]).T) * arb(2).sqrt()
        )
        return positive - 2 * sines * ball.matrix(np.exp(-np.outer(position, exponents)))

    power = [(2 * s).zeta(0.5) / arb.pi() ** (2 * s) for s in rates]
    projections = projection(rates), projection(rates + np.array(decay))
    recovered = np.zeros(len(r), dtype=bool)
    return [BallProblem(gram(decay), gram(2 * decay), *projections, np.array(power), recovered)]


def _series(s: Any, *, odd: bool) -> Callable[[Array], Array]:
    """t ↦ Σ_k ω_k^(−s) cos(ω_k t), or the sines if `odd`, for t in [0, 1]. It is the real or imaginary part of

        π^(−s) [Γ(1 − s)(−iπt)^(s−1) + Σ_j ζ(s − j, ½)(iπt)^j/j!],

    whose terms fall as 2⁻ʲ. What is left out goes into the radius.
    """
    pi, last = arb.pi(), ctx.prec + 2 * int(float(s)) + 32
    terms = [
        (-1) ** (j // 2) * (2 ** (s - j) - 1) * (s - j).zeta() * pi ** (j - s) / arb.fac_ui(j)
        for j in range(odd, last, 2)
    ]
    regular, omitted = arb_poly(terms), arb(0, 1) * abs(terms[-1]) * 4
    singular = (1 - s).gamma() / pi * (((1 - s) / 2).sin_pi() if odd else ((s - 1) / 2).cos_pi())
    power = s - 1

    def evaluate(t: Any) -> Any:
        return (
            regular(t * t) * (t if odd else 1)
            + omitted
            + (0 if t.is_zero() else singular * t**power)
        )

    return np.frompyfunc(evaluate, 1, 1)


def _position(decay: Decay, p: int) -> Array:
    k = ball.balls(np.arange(1, p + 1))
    return k if decay.exponential else np.log((k - 0.5) * np.array(arb.pi()))
