"""Trial draws of a user's features. They show a faulty or a changed function before the run."""

import math
import time
from contextlib import suppress

import numpy as np

from sweep.cells import Array
from sweep.errors import InputError
from sweep.model.base import stream
from sweep.model.features import Family

_MOST_ENTRIES = 2**24  # of a design that is tried
# The test for whiteness looks at this much of each draw, and draws until a limit is reached.
_ROWS, _COLUMNS = 16, 16
_DRAWS, _MOST_SECONDS = 256, 1.0
_LEAST_DRAWS = 32
# A moment is wrong if it misses by the slack plus so many standard errors.
_STANDARD_ERRORS, _SLACK = 6.0, 0.05
_LIGHT_KURTOSIS = 5.0  # a normal law has 3


def digest(family: Family, n: int, p: int) -> str:
    """Eight digits of a random projection, so that another machine's rounding gives the same."""
    rng = stream(0, "trial")
    return f"{rng.random(n) @ family.draw(rng, n, p) @ rng.random(p):.7e}"


def checked_draws(name: str, family: Family, shapes: list[tuple[int, int]]) -> dict[str, str]:
    """A digest at each of the sweep's shapes (n, p), and at a small one that most sweeps share."""
    shapes = [shape for shape in shapes if math.prod(shape) <= _MOST_ENTRIES]
    small = 8, min([32, *(p for _, p in shapes[:1])])
    digests = {}
    for n, p in [small, *shapes]:
        try:
            first, second = digest(family, n, p), digest(family, n, p)
        except Exception as error:
            if isinstance(error, InputError | TypeError) and (n, p) in shapes:
                raise InputError(
                    f"features: {name}(rng, n={n}, p={p}) is no design: {error}"
                ) from None
            continue  # any other trouble is a sample's failure, and is shown with its traceback
        if first != second:
            raise InputError(
                f"features: {name} gave two different draws from one seed; use only its rng"
            )
        digests[f"n = {n}, p = {p}"] = first
    _require_white(name, _several_draws(family, *(shapes[0] if shapes else small)))
    return digests


def _several_draws(family: Family, n: int, p: int) -> Array:
    """(draws, rows, columns), on columns spread over all p. A slow function gets fewer draws."""
    columns = np.unique(np.linspace(0, p - 1, _COLUMNS).astype(int))
    rng, deadline = stream(0, "whiteness"), time.monotonic() + _MOST_SECONDS
    draws: list[Array] = []
    with suppress(Exception):  # a failing draw is the run's to report
        while len(draws) < _DRAWS and time.monotonic() < deadline:
            draws.append(family.draw(rng, min(n, _ROWS), p)[:, columns])
    return np.array(draws)


def _require_white(name: str, z: Array) -> None:
    """Refuse only what the draws rule out, for the mean of the E z_k² and for each E z_j z_k.

    Rare large values make a sample moment too small far more often than too large. So a small one
    counts only if every column has light tails.
    """
    if len(z) < _LEAST_DRAWS:
        return
    j, k = np.triu_indices(z.shape[-1])
    wanted = np.append(1.0, j == k)
    with np.errstate(all="ignore"):
        squares = z**2
        kurtosis = np.mean(squares**2, axis=(0, 1)) / np.mean(squares, axis=(0, 1)) ** 2
        products = np.dstack([squares.mean(axis=-1), z[..., j] * z[..., k]])
        # The rows of a draw may be dependent, and a design on a fixed grid repeats its rows.
        by_draws = products.mean(axis=1).std(axis=0) / math.sqrt(len(z))
        by_rows = products.std(axis=(0, 1)) / math.sqrt(len(np.unique(np.vstack(list(z)), axis=0)))
        moments = products.mean(axis=(0, 1))
        gap = moments - wanted
        excess = np.abs(gap) if (kurtosis < _LIGHT_KURTOSIS).all() else gap * wanted
    if (wrong := excess > _SLACK + _STANDARD_ERRORS * np.maximum(by_draws, by_rows)).any():
        first = wrong.argmax()
        which = "z_j z_k of two features" if wanted[first] == 0 else "z²"
        raise InputError(
            f"features: {name} is not whitened: in trial draws the mean of {which} is "
            f"{moments[first]:.3g}, not {wanted[first]:g}; E zzᵀ must be I"
        )
