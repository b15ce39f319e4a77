"""Integration over [0, 1] by Gauss panels, which are split until a second rule agrees.

The integrands are smooth between the sample's points and the targets' breaks, so that the first
panels are usually exact to rounding.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import legendre

from sweep.cells import EPS, Array, Cells, Status
from sweep.solver.estimate import TOLERANCE
from sweep.solver.kernel.integrals import Integrals, Solve

_ORDER = 9
NODES_PER_PANEL = 2 * _ORDER
_NARROWEST = 1e-14
_ROUNDS = 24
# So many equal panels leave no gap of 10⁻⁴ between nodes. Splitting eight in fours arrives at them.
FINE = 8 * 4**4


def _rules() -> tuple[Array, Array]:
    """Nodes and weights on [0, 1]: (3 kinds of panel, Gauss and Lobatto, order).

    The kinds are plain, and crowded to the left or right end by x = u³. That tames a kernel which
    is like a fractional power there.
    """
    last = legendre.Legendre.basis(_ORDER - 1)
    lobatto = np.concatenate([[-1], last.deriv().roots(), [1]])
    gauss, gauss_weights = legendre.leggauss(_ORDER)
    u = (np.array([gauss, lobatto]) + 1) / 2
    weights = np.array([gauss_weights / 2, 1 / (_ORDER * (_ORDER - 1) * last(lobatto) ** 2)])
    crowded = 3 * u**2 * weights
    # The end itself keeps a little weight, so that a peak narrower than the first node is noticed.
    crowded[1, :2] += u[0, 0] ** 3 * np.array([1, -1])
    return np.array([u, u**3, 1 - u**3]), np.array([weights, crowded, crowded])


_NODES, _WEIGHTS = _rules()


def _rule(edges: Array, rough: Array) -> tuple[Array, Array]:
    """Nodes and weights, (panels, 2, order), crowded towards the edges that are `rough`."""
    left, right = np.isin(edges[:-1], rough), np.isin(edges[1:], rough)
    kind = np.select([left & ~right, right & ~left], [1, 2])
    widths = np.diff(edges)[:, None, None]
    return edges[:-1, None, None] + widths * _NODES[kind], widths * _WEIGHTS[kind]


def _split(edges: Array, chosen: Array) -> Array:
    """With each chosen panel in four, unless floats can hardly tell its ends apart."""
    widths = np.diff(edges)
    chosen = chosen & (widths > _NARROWEST)
    return np.union1d(edges, edges[:-1][chosen, None] + np.outer(widths[chosen], [0.25, 0.5, 0.75]))


def _on_nodes(function: Callable[[Array], Array], edges: Array) -> tuple[Array, Array]:
    """Its values and their weights, (panels, 2, order)."""
    nodes, weights = _rule(edges, np.empty(0))
    return function(nodes.ravel()).reshape(nodes.shape), weights


def revealing(function: Callable[[Array], Array]) -> Array:
    """Few edges whose nodes see all that those of the FINE panels see of a function.

    Its square is compared too, since a narrow feature may have no integral.
    """
    mesh = np.linspace(0, 1, FINE + 1)
    on_mesh, _ = _on_nodes(function, mesh)
    size = np.abs(on_mesh[:, 0]).max() or 1.0

    def moments(edges: Array) -> Array:
        values, weights = (each[:, 0] for each in _on_nodes(function, edges))
        return np.array([((values / size) ** power * weights).sum(axis=-1) for power in (1, 2)])

    edges, fine = np.linspace(0, 1, 9), moments(mesh)
    while True:
        within = np.add.reduceat(fine, np.searchsorted(mesh, edges[:-1]), axis=1)
        blind = (np.abs(moments(edges) - within) > 1e-14).any(axis=0) & (np.diff(edges) > 1 / FINE)
        if not blind.any():
            return edges
        edges = _split(edges, blind)


def resolving(function: Callable[[Array], Array], edges: Array) -> Array:
    """Finer edges, between which a function is smooth. They close in on its jumps and kinks."""
    for _ in range(_ROUNDS):
        values, weights = _on_nodes(function, edges)
        gauss, lobatto = (values * weights).sum(axis=-1).T
        finer = _split(edges, np.abs(gauss - lobatto) > 1e-14 * np.abs(values).max())
        if not len(edges) < len(finer) < 4096:
            break
        edges = finer
    return edges


def on_panels(
    solve: Solve, rough: Array, edges: Array, shape: tuple[int, int], most: float
) -> Integrals:
    """Each cell takes the first round in which the two rules agree on it.

    rough: where the kernel may be singular. edges: others, with 0 and 1 among them.
    shape: the ridges and the columns. most: the nodes that the budget allows.
    """
    result, pending = Integrals.unknown(*shape), np.ones(shape, dtype=bool)
    edges = np.union1d(edges, rough)
    most_panels = max(most / NODES_PER_PANEL, 8 * len(edges))
    for attempt in range(_ROUNDS):
        ridges = np.flatnonzero(pending.any(axis=1))
        nodes, weights = _rule(edges, rough if attempt else np.empty(0))
        found = solve(nodes.ravel(), weights.ravel() / 2, np.arange(nodes.size) // _ORDER, ridges)
        gauss, lobatto = 2 * found.shares[..., 0::2], 2 * found.shares[..., 1::2]
        gaps = np.abs(gauss - lobatto)
        # A node's place is itself rounded, which no splitting cures.
        floor = (gauss * EPS / np.maximum(np.diff(edges), EPS)).sum(axis=-1)
        good = (gaps.sum(axis=-1) + floor <= TOLERANCE) | (found.means.values == 0)
        lost = found.means.status != Status.OK
        cells = Cells(found.means.values * gauss.sum(axis=-1), found.means.status)
        result.take(ridges, Integrals.exact(cells), pending[ridges] & (good | lost))
        pending[ridges] &= ~(good | lost | (floor > TOLERANCE))

        worst = gaps[pending[ridges]].max(axis=0, initial=0.0)
        finer = _split(edges, worst > TOLERANCE / 2 / len(worst))
        if not len(edges) < len(finer) <= most_panels:
            break
        edges = finer
    return result
