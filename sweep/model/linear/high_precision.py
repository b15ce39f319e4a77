"""The spectral model in ball arithmetic, with true sines and true power laws."""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb, arb_poly, ctx

from sweep.cells import Array
from sweep.solver import ball
from sweep.solver.problem import Family
from sweep.theory.decay import POLYNOMIAL, Decay


def with_basis(design: Array, points: Array | None) -> tuple[Array, Array]:
    """The design and a basis of its columns. Sines at distinct points always have full rank."""
    return design, ball.independent_columns(design) if points is None else np.arange(
        min(design.shape)
    )


def finite_rank(
    decay: Decay,
    sample: Callable[[], tuple[Array, Array]],
    points: Array | None,
    family: Family,
    a: Array,
    r: Array,
    i: int,
) -> ball.Exact:
    """The problem of the i-th value of a."""
    design, basis = sample()
    p = design.shape[1]
    position = _position(decay, p)
    return ball.finite_rank(
        ball.balls(design) if points is None else _sines(points, np.arange(p)),
        basis,
        np.exp(position * -decay.critical(arb(a[i]))),
        np.exp(-np.outer(ball.balls(r), position)) * family.signs,
        _ridges(family, i),
    )


def infinite_rank(points: Array, family: Family, a: Array, r: Array, i: int) -> ball.Exact:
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

    flipped = np.flatnonzero(family.signs[0] < 0)
    sines, position = (
        ball.matrix(_sines(points, flipped)),
        _position(POLYNOMIAL, family.signs.shape[1])[flipped],
    )

    def projection(exponents: Array) -> Any:
        positive = (
            ball.matrix(np.array([_series(s, odd=True)(x) for s in exponents]).T) * arb(2).sqrt()
        )
        return positive - 2 * sines * ball.matrix(np.exp(-np.outer(position, exponents)))

    power = [(2 * s).zeta(0.5) / arb.pi() ** (2 * s) for s in rates]
    projections = projection(rates), projection(rates + np.array(decay))
    return ball.Exact(gram(decay), gram(2 * decay), *projections, power, list(_ridges(family, i)))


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


def _sines(points: Array, modes: Array) -> Array:
    turns = np.outer(ball.balls(points), ball.balls(modes + 0.5))
    return np.frompyfunc(arb.sin_pi, 1, 1)(turns) * np.array(arb(2).sqrt())


def _ridges(family: Family, i: int) -> Array:
    return np.array([arb(0) if x == -np.inf else arb(x).exp() for x in family.log_ridges[i]])
