"""Kernels, targets and quadratures from their definitions. Shares no code with the package."""

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import RBF, Matern


def _cosines(x, z):
    """Exactly ±1 for a vector and itself or its opposite, where arccos would magnify rounding."""
    t = np.clip(x @ z.T, -1, 1)
    return np.where(1 - np.abs(t) < 1e-15, np.sign(t), t)


def _layers(t, depth):
    tangent = t
    for _ in range(depth):
        slope = 1 - np.arccos(t) / np.pi
        t = np.minimum(t * slope + np.sqrt(1 - t * t) / np.pi, 1)
        tangent = tangent * slope + t
    return tangent


def ntk(x, z):
    return _layers(_cosines(x, z), 1)


def deep_ntk(x, z):
    left, right = (np.linalg.norm(points, axis=1, keepdims=True) for points in (x, z))
    return left * right.T * _layers(_cosines(x / left, z / right), 3)


# Each takes the bandwidth.
KERNELS = {
    "laplace": lambda h: lambda x, z: np.exp(-cdist(x, z) / h),
    "gaussian": RBF,
    "matern-1.2": lambda h: Matern(h, nu=1.2),
    "matern-2.5": lambda h: Matern(h, nu=2.5),
    "ntk": lambda h: ntk,
    "ntk-3": lambda h: deep_ntk,
    "polynomial-3": lambda h: lambda x, z: (1 + x @ z.T) ** 3,
    "linear": lambda h: lambda x, z: x @ z.T,
}
TARGETS = {
    "linear": lambda x: x[:, 0],
    "cosine": lambda x: np.cos(np.pi * x.sum(axis=1)),
    "kink": lambda x: np.abs(x.sum(axis=1) - 0.25),
    "step": lambda x: np.sign(x.sum(axis=1) - 0.3),
}
_BREAKS = np.array([0.25, 0.3])  # of the targets, in the sum of the coordinates


def dense_risk(kernel, targets, x, ridge, nodes, weights):
    """The bias of each target, and then the variance."""
    values, vectors = np.linalg.eigh(kernel(x, x))
    kept = values > 1e-13 * values[-1] * (ridge == 0) - (ridge > 0)
    hat = kernel(nodes, x) @ vectors[:, kept] / (values[kept] + len(x) * ridge) @ vectors[:, kept].T
    return (
        np.array([*((hat @ f(x) - f(nodes)) ** 2 for f in targets), (hat**2).sum(axis=1)]) @ weights
    )


def _between(edges, order):
    """Gauss rules that crowd towards the edges, by u ↦ sin²(πu/2)."""
    u, w = leggauss(order)
    angle, widths = np.pi * (u + 1) / 4, np.diff(edges := np.unique(edges))[:, None]
    nodes = edges[:-1, None] + widths * np.sin(angle) ** 2
    return nodes.ravel(), (widths * w * np.sin(2 * angle) * np.pi / 4).ravel()


def rule_on_line(x):
    """On [0, 1] for points in one dimension, and on the circle for points in two."""
    if x.shape[1] == 1:
        u, weights = _between([0, 1, *_BREAKS, *np.clip(x[:, 0], 0, 1)], 64)
        return u[:, None], weights
    own, off = np.arctan2(x[:, 1], x[:, 0]), np.arccos(_BREAKS / 2**0.5)
    edges = np.concatenate([own, own + np.pi, np.pi / 4 + off, np.pi / 4 - off]) % (2 * np.pi)
    angle, weights = _between([0, 2 * np.pi, *edges], 64)
    return np.column_stack([np.cos(angle), np.sin(angle)]), weights / (2 * np.pi)


def _frame(d):
    """Orthonormal rows, the first along (1, …, 1)."""
    q = np.linalg.qr(np.column_stack([np.ones(d), np.eye(d)[:, 1:]]))[0].T
    return q * np.sign(q[0, 0])


def rule_on_sphere(x, order=24):
    """In latitude and longitude about (1, 1, 1), with edges through each point and its opposite."""
    local = np.vstack([x, -x]) @ _frame(3).T
    latitudes = np.arccos([*local[:, 0], *_BREAKS / 3**0.5])
    longitudes = np.arctan2(local[:, 2], local[:, 1])
    theta, across = _between([*np.linspace(0, np.pi, 5), *latitudes], order)
    phi, along = _between([*np.linspace(-np.pi, np.pi, 9), *longitudes], order)
    ring = np.sin(theta)[:, None]
    nodes = np.broadcast_arrays(np.cos(theta)[:, None], ring * np.cos(phi), ring * np.sin(phi))
    weights = np.outer(across * np.sin(theta), along).ravel() / (4 * np.pi)
    return np.reshape(nodes, (3, -1)).T @ _frame(3), weights


def rule_on_disk(order, d=2):
    """On the disk or the ball of R³, by slices across (1, …, 1) with an edge at the step."""
    s, across = _between([-1, 0.3 / d**0.5, 1], order)
    radius, (u, w) = np.sqrt(1 - s * s)[:, None], leggauss(2 * order if d == 2 else order)
    if d == 2:
        inside, w = [u], w / np.pi
    else:
        r, phi = (u[:, None] + 1) / 2, np.arange(2 * order) * np.pi / order
        inside = [(r * np.cos(phi)).ravel(), (r * np.sin(phi)).ravel()]
        w = np.repeat(w * r[:, 0], 2 * order) * 3 / (8 * order)
    nodes = np.broadcast_arrays(s[:, None], *(radius * part for part in inside))
    return np.reshape(nodes, (d, -1)).T @ _frame(d), (
        across[:, None] * radius ** (d - 1) * w
    ).ravel()
