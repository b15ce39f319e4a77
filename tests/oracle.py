"""Risks straight from their definitions, in ball arithmetic. Shares no code with the package."""

import numpy as np
import pytest
from flint import arb, arb_mat, ctx

balls = np.frompyfunc(arb, 1, 1)


def _array(matrix):
    return np.array(matrix.tolist(), dtype=object)


def _matrix(array):
    return arb_mat(array.tolist())


def exact(build):
    """Bias and variance as balls. `build()` gives design, eigenvalues, target and ridge."""
    for bits in 512, 2048, 8192:
        with ctx.workprec(bits):
            z, spectrum, theta, ridge = (balls(np.array(part, dtype=object)) for part in build())
            n, p = z.shape
            x = _matrix(z * np.sqrt(spectrum))
            # With no ridge, a vanishing one gives the minimum-norm limit to far over six digits.
            shift = (
                n * ridge if ridge > 0 else min(spectrum[: min(n, p)]) * arb(2) ** (-3 * bits // 8)
            )
            gram = x * x.transpose() + arb_mat(n, n, shift)
            hat = gram.solve(x, nonstop=True, algorithm="precond").transpose()
            miss = theta - _array(hat * (x * _matrix(theta[:, None])))[:, 0]
            bias, variance = (
                (spectrum * miss * miss).sum(),
                (spectrum[:, None] * _array(hat) * _array(hat)).sum(),
            )
            settled = ridge > 0 or bits > 512
            if settled and all(
                v.rad() < 1e-12 * v.mid() or abs(v) < 1e-310 for v in (bias, variance)
            ):
                return bias, variance
    raise AssertionError("the oracle needs more precision")


def law(decay, a, r, b, n, p):
    """Eigenvalues, target and ridge of a decay law, as balls."""
    k = [arb(k) for k in [*range(1, p + 1), n]]
    base = [x.exp() if decay == "exponential" else (x - 0.5) * arb.pi() for x in k]
    rate = arb(a) + (decay == "polynomial")
    ridge = arb(0) if b == np.inf else base[-1] ** -arb(b)
    return [x**-rate for x in base[:-1]], np.array([x ** -arb(r) for x in base[:-1]]), ridge


def sines(points, p):
    return [[arb(2).sqrt() * (arb(x) * (k + 0.5)).sin_pi() for k in range(p)] for x in points]


def equivalent(eigenvalues, counts, target, ridge, n):
    """The deterministic equivalent's bias and variance as balls, by bisection on log κ."""
    with ctx.workprec(2500):
        spectrum, counts, theta = (balls(x) for x in (eigenvalues, counts, target))
        low, high = -3000.0, 3000.0
        for _ in range(56):
            middle = (low + high) / 2
            kappa = arb(middle).exp().mid()
            learned = spectrum / (spectrum + np.array(kappa))
            if (counts * learned).sum() + n * arb(ridge) / kappa > n:
                low = middle
            else:
                high = middle
        missed = np.array(kappa) / (spectrum + np.array(kappa))
        # n(1 − γ), in the form that does not magnify the error of κ.
        slack = (counts * learned * missed).sum() + n * arb(ridge) / kappa
        if low == -3000:
            return arb(0), counts.sum() / (n - counts.sum())
        bias = (counts * missed * missed * spectrum * theta * theta).sum() * n / slack
        return bias, (counts * learned * learned).sum() / slack


def assert_cell(value, status, ball):
    """`ok` and right to six digits, or else truly beyond float64."""
    if ball < 2.3e-308:
        assert value == 0 or (status == 3 and np.isnan(value))
    elif ball > 1.79e308:
        assert status == 3
    else:
        assert status == 1
        assert abs(value / float(ball) - 1) < 1e-6


def assert_risk(cell, problem):
    """A dataset's one cell, or a `Risk` of scalars, is that of the problem's four arrays."""
    for name, ball in zip(["bias", "variance"], exact(lambda: problem)):
        assert_cell(float(getattr(cell, name)), int(getattr(cell, f"{name}_status")), ball)


def approx(expected, rel):
    """A relative tolerance alone. Pytest's default adds 1e-12, which many values are under."""
    return pytest.approx(expected, rel=rel, abs=0)


def general(build, estimator, projection=None):
    """As `exact`, for any estimator and projection. `build()` also gives the test eigenvalues."""
    for bits in 512, 2048, 8192:
        with ctx.workprec(bits):
            z, spectrum, theta, ridge, tested = (balls(np.array(x, dtype=object)) for x in build())
            x = _matrix(z * np.sqrt(spectrum))
            f = _matrix(balls(np.eye(len(theta)) if projection is None else projection))
            vanishing = min(spectrum[spectrum > 0]) * arb(2) ** (-3 * bits // 10)
            shift = len(z) * ridge if ridge > 0 else vanishing
            hat = f * _hat(x * f, shift, estimator if ridge > 0 else "ridge")
            miss = theta - _array(hat * (x * _matrix(theta[:, None])))[:, 0]
            values = (
                (tested * miss * miss).sum(),
                (tested[:, None] * _array(hat) * _array(hat)).sum(),
            )
            settled = ridge > 0 or bits > 512
            if settled and all(v.rad() < 1e-12 * v.mid() or abs(v) < 1e-310 for v in values):
                return values
    raise AssertionError("the oracle needs more precision")


def _hat(features, shift, estimator):
    """From labels to the weights of the features, by running the estimator."""
    n = features.nrows()
    gram, identity = features * features.transpose(), arb_mat(n, n, 1)
    if estimator == "flow":  # α′ = y − Kα, with y as a constant part of the state
        system = np.block([[_array(-gram), _array(identity)], [balls(np.zeros((n, 2 * n)))]])
        duals = _matrix(_array((_matrix(system) / shift).exp())[:n, n:])
    else:
        step = (gram + identity * shift).solve(identity, nonstop=True, algorithm="precond")
        duals = step
        for _ in range(int(estimator.partition("-")[2] or 1) - 1):
            duals += step * (identity - gram * duals)
    return features.transpose() * duals
