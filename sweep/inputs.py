"""Checks on the arrays that users hand to `risk`, `predict` and `bounds`."""

import numpy as np
from numpy.typing import ArrayLike

from sweep.cells import Array
from sweep.errors import InputError


def real_array(
    name: str,
    values: ArrayLike,
    *,
    ndim: int | None = None,
    signed: bool = True,
    finite: bool = True,
) -> Array:
    """`values` as float64 without NaN, or an error that names the argument."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise InputError(f"{name} holds masked entries; fill them or leave them out")
    try:
        array = np.asarray(values).astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of real numbers") from None
    if ndim is not None and array.ndim != ndim:
        raise InputError(f"{name} must have {ndim} dimension(s), but has shape {array.shape}")
    if array.size == 0:
        raise InputError(f"{name} is empty")
    if finite and not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity")
    if not finite and np.isnan(array).any():
        raise InputError(f"{name} holds NaN")
    if not signed and array.min() < 0:
        raise InputError(f"{name} must not be negative, but holds {array.min():g}")
    return array


def same_modes(**arrays: Array) -> None:
    """Require that the last axes, which run over the p modes, agree."""
    lengths = {array.shape[-1:] for array in arrays.values()}
    if len(lengths) > 1 or () in lengths:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(f"the last axes must all have length p, but the shapes are: {shapes}")


def shifted_spectrum(values: ArrayLike | None, eigenvalues: Array, projected: bool) -> Array | None:
    """The test eigenvalues, if there are any, checked against the eigenvalues (..., p)."""
    if values is None:
        return None
    tested = real_array("test_eigenvalues", values, ndim=1, signed=False)
    same_modes(eigenvalues=eigenvalues, test_eigenvalues=tested)
    if projected and ((eigenvalues == 0) & (tested > 0)).any():
        raise InputError(
            "test_eigenvalues: with projected features they must be zero wherever the eigenvalues "
            "are; give those modes a small eigenvalue, or leave them out"
        )
    return tested


def positive_modes(eigenvalues: Array) -> Array:
    """The indices of the eigenvalues that are not zero, largest first."""
    return np.argsort(-eigenvalues, kind="stable")[: np.count_nonzero(eigenvalues)]
