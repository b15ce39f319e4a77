"""The deterministic equivalent of a decay law at any n and p, and where its slope is heading."""

from collections.abc import Callable

import numpy as np

from sweep.cells import Array
from sweep.theory.decay import Decay
from sweep.theory.equivalent import equivalent

_EXACT_MODES = 128
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_POLYNOMIAL_LADDER = 10.0 ** np.array([2, 3, 4, 5, 6, 8, 12, 18, 24])


def law_curves(
    decay: Decay,
    a: float,
    r: Array,
    log_ridge: Array,
    n: Array,
    p: Array,
    formula: Callable[..., tuple[Array, Array]] = equivalent,
    stride: float = 1.0,
) -> tuple[Array, Array]:
    """log bias (N, B, R) and log variance (N, B), for r (R,), log_ridge (N, B), and n and p (N,); p may be inf.

    Under polynomial decay, modes past the 128th are summed by quadrature, to about four digits.
    """
    critical, n = decay.critical(a), np.asarray(n, dtype=float)
    k, counts = (
        _exponential_modes(a, n, p, stride) if decay.exponential else _polynomial_modes(a, n, p)
    )
    position = decay.position(k)
    with np.errstate(divide="ignore"):
        log_power = np.log(counts)[:, None] - (2 * r + critical)[:, None] * position[:, None]
    if (
        not decay.exponential
    ):  # the last group stands for a whole tail, in which c² falls faster than λ
        log_power[..., -1] += np.log(a / (2 * r + a))
    return formula(
        -critical * position[:, None], counts[:, None], log_power[:, None], log_ridge, n[:, None]
    )


def ladder(
    decay: Decay, a: float, r: Array, b: Array, log_scale: Array, multiple: float
) -> tuple[Array, Array, Array]:
    """log bias (L, B, R) and log variance (L, B) at sizes n (L,) so large that the last slope stands for n → ∞.

    p = multiple · n, and log λ = log_scale − b u_n for b and log_scale (B,).
    """
    stride = max(1.0, 0.5 / a)
    n = stride * 32 * 2.0 ** np.arange(6) if decay.exponential else _POLYNOMIAL_LADDER
    return *law_curves(
        decay, a, r, log_scale - np.outer(decay.position(n), b), n, multiple * n, stride=stride
    ), n


def _exponential_modes(a: float, n: Array, p: Array, stride: float) -> tuple[Array, Array]:
    """Indices and counts, (N, P), of every `stride`-th mode that is not negligible."""
    k = np.arange(0, min(p.max(), n.max() + 40 / a), stride) + 1
    return np.broadcast_to(k, (len(n), len(k))), np.clip(p[:, None] - k + 1, 0, stride)


def _polynomial_modes(a: float, n: Array, p: Array) -> tuple[Array, Array]:
    """Indices and counts, (N, P): the first modes, a Gauss rule in log k, and one group for an infinite tail."""
    first = np.arange(1.0, _EXACT_MODES + 1)
    end = np.maximum(np.where(p < np.inf, p, 1e5 * n), _EXACT_MODES)[:, None]
    span = np.log(end / _EXACT_MODES)
    panels = int(span.max() * min(1 + a, 20) / 2.5) + 1
    x = _EXACT_MODES * np.exp(
        span * (np.arange(panels)[:, None] + (_NODES + 1) / 2).ravel() / panels
    )
    weights = x * span * np.tile(_WEIGHTS, panels) / (2 * panels)
    return (
        np.hstack([np.tile(first, (len(n), 1)), x + 0.5, end + 0.5]),
        np.hstack([first <= p[:, None], weights, np.where(p[:, None] < np.inf, 0.0, end / a)]),
    )
