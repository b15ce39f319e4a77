"""The spectral model in ball arithmetic, with true power laws."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from flint import arb, arb_mat, arb_poly, ctx

from sweep.cells import Array
from sweep.solver import ball, certified
from sweep.solver.certified import BallProblem
from sweep.solver.design import Design
from sweep.theory.decay import POLYNOMIAL, Decay, Laws

# The series have poles that cancel at whole exponents. Multiplying all by this steps off them.
_OFF_POLES = 1 + 3 * 2.0**-50


def finite_rank(
    laws: Laws, design: Design, signs: Array, projection: Array | None
) -> list[BallProblem]:
    """The problem of one spectrum, on each version of the design. signs: of θ, (p,)."""
    laws, position = _in_balls(laws), _position(laws.decay, np.arange(len(signs)))
    eigenvalues = np.exp(laws.log_eigenvalues(position)[0])
    targets = np.exp(laws.log_targets(position).reshape(-1, len(signs))) * signs
    log_ratios = laws.log_ratios(position)
    ratios = None if log_ratios is None else np.exp(log_ratios[0])
    return [
        certified.finite_rank(z, eigenvalues, targets, ratios, projection)
        for z in design.in_balls()
    ]


def infinite_rank(laws: Laws, points: Array, signs: Array) -> list[BallProblem]:
    """The same for sines at p = inf, from the whole series: in balls nothing needs grading.

    λ_k = λ₀ ω_k^(−decay) and c_k = ±c₀ ω_k^(−rate). The modes past the signs given are positive.
    """
    laws, origin = _in_balls(laws, _OFF_POLES), ball.balls([0.0])
    decay, rates = 1 + laws.a[0], (1 + laws.tail_rates[0]) / 2
    unit = np.exp(laws.log_eigenvalues(origin))[0, 0]
    scales = np.exp(laws.log_coefficients(origin))[0, :, 0]
    problem = BallProblem(
        gram=_gram(points, decay) * unit,
        second=_gram(points, 2 * decay) * unit**2,
        labels=ball.matrix(_projections(points, signs, rates) * scales),
        cross=ball.matrix(_projections(points, signs, rates + np.array(decay)) * scales) * unit,
        power=ball.each(lambda s: s.zeta(0.5) / arb.pi() ** s, 2 * rates) * scales**2,
        recovered=np.zeros(len(rates), dtype=bool),
    )
    return [problem]


def _in_balls(laws: Laws, factor: float = 1.0) -> Laws:
    return replace(
        laws,
        a=ball.balls(laws.a) * factor,
        targets=ball.balls(laws.targets) * factor,
        test_a=None if laws.test_a is None else ball.balls(laws.test_a),
    )


def _gram(points: Array, s: arb) -> arb_mat:
    """Σ_k ω_k^(−s) 2 sin(ω_k x) sin(ω_k x′) = C(x − x′) − C(x + x′), where C(2 − t) = −C(t)."""
    n, x = len(points), ball.balls(points)
    cosines = _series(s, odd=False)
    rows, columns = np.triu_indices(n)
    beyond, sums = points[rows] > 1 - points[columns], x[rows] + x[columns]
    near = ball.each(cosines, np.abs(x[rows] - x[columns]))
    far = ball.each(cosines, np.where(beyond, 2 - sums, sums))
    gram = np.empty((n, n), dtype=object)
    gram[rows, columns] = gram[columns, rows] = near + np.where(beyond, 1, -1) * far
    return ball.matrix(gram)


def _projections(points: Array, signs: Array, exponents: Array) -> Array:
    """Σ_k ±ω_k^(−s) √2 sin(ω_k x), with a row for each point and a column for each exponent."""
    x, negative = ball.balls(points), np.flatnonzero(signs < 0)
    whole = np.array([ball.each(_series(s, odd=True), x) for s in exponents])
    weights = np.exp(-np.outer(_position(POLYNOMIAL, negative), exponents))
    flipped = ball.matrix(ball.sines(points, negative)) * ball.matrix(weights)
    return ball.entries(ball.matrix(whole.T) * arb(2).sqrt() - 2 * flipped)


def _series(s: arb, *, odd: bool) -> Callable[[arb], arb]:
    """t ↦ Σ_k ω_k^(−s) cos(ω_k t), or the sines if `odd`, for t in [0, 1].

    It is the real or imaginary part of

        π^(−s) [Γ(1 − s)(−iπt)^(s−1) + Σ_j ζ(s − j, ½)(iπt)^j/j!],

    whose terms fall as 2⁻ʲ. What is left out goes into the radius.
    """
    pi, last = arb.pi(), ctx.prec + 2 * int(float(s)) + 32
    terms = [
        (-1) ** (j // 2) * (2 ** (s - j) - 1) * (s - j).zeta() * pi ** (j - s) / arb.fac_ui(j)
        for j in range(odd, last, 2)
    ]
    regular, omitted = arb_poly(terms), arb(0, 1) * abs(terms[-1]) * 4
    phase = ((1 - s) / 2).sin_pi() if odd else ((s - 1) / 2).cos_pi()
    singular, power = (1 - s).gamma() / pi * phase, s - 1

    def evaluate(t: arb) -> arb:
        smooth = regular(t * t) * (t if odd else 1) + omitted
        return smooth if t.is_zero() else smooth + singular * t**power

    return evaluate


def _position(decay: Decay, modes: Array) -> Array:
    """`Decay.position` in balls, for modes counted from 0."""
    k = ball.balls(modes + 1)
    return k if decay.exponential else np.log((k - 0.5) * np.array(arb.pi()))
