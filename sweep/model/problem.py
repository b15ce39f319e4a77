"""What `sweep.problem` returns, for any model."""

from dataclasses import dataclass

from sweep.cells import Array


@dataclass(frozen=True, kw_only=True)
class Problem:
    """One cell, as the arguments of `sweep.risk`.

    Attributes
    ----------
    design : ndarray, (n, p)
        The whitened features.
    eigenvalues, target : ndarray, (p,)
        The spectrum, and θ with its signs.
    ridge : float
        λ.
    points : ndarray, or None
        Where sine features were drawn, (n,); or a kernel's sample, (n, d). A kernel or a table has
        no design, eigenvalues or target, and they are None.
    train, test : ndarray or None
        For a table, the positions of its rows from 0, as for `iloc`. If there is a fixed `test`
        table, the second are in that.
    bandwidth : float or None
        For a table, the one that was given, or the median distance between its training rows.
    estimator : str
        What is done with the ridge.
    test_eigenvalues : ndarray, (p,), or None
        The spectrum at test time, if it differs.
    projection : ndarray, (p, width), or None
        F, with entries N(0, 1/width), if the learner sees only ZΣ^½F.

    Examples
    --------
    >>> import sweep
    >>> cell = sweep.run(features="gaussian", n=8, a=1, b=1, r=1, seeds=1)
    >>> sweep.problem(cell).design.shape
    (8, 32)
    """

    design: Array | None = None
    eigenvalues: Array | None = None
    target: Array | None = None
    ridge: float
    points: Array | None = None
    train: Array | None = None
    test: Array | None = None
    bandwidth: float | None = None
    estimator: str = "ridge"
    test_eigenvalues: Array | None = None
    projection: Array | None = None
