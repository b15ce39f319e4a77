"""What one sample costs the solver. The steps are those of docs/methods.md.

Operations are counted from the LAPACK routines. The seconds and bytes are fitted to runs, and
`python benchmarks/commands.py plans` sets them beside new ones.
"""

import math

from sweep.model.base import Cost

_SHARED_GRAMS = 14  # the numerical rank of the tails' weights, over any grid of spectra
_EIGENVECTORS = 12  # times m³: the operations of a matrix product that take as long
_DRAW_SECONDS = 1.5e-8  # an entry of the design
_PASS_SECONDS = 1e-8  # an entry that NumPy goes over several times
_SPECTRUM_SECONDS = 8e-4  # of calls, whatever the size
_SOLVE_SECONDS = 3e-7  # a row of a tridiagonal system


def solver_cost(n: int, p: int, spectra: int, ridges: int, targets: int, is_ridge: bool) -> Cost:
    """Of so many spectra, ridges and targets on one (n, p) design."""
    m = min(n, p)
    rotation = 3 * n * m * p
    grams = 1.1 * m * m * (p - m) * min(2 * spectra, _SHARED_GRAMS)
    # A Cholesky inverse for each of one or two ridges; for more, one tridiagonalisation.
    for_ridges = 2.6 * ridges if ridges < 3 else 6
    factors = m**3 * (1 + for_ridges if is_ridge else 3 + _EIGENVECTORS)
    solves = m * targets * (4 * p + m * (10 + 4 * ridges)) + 100 * m * m * ridges
    entries = m * m + targets * (p + 2 * m * ridges)
    each = _SPECTRUM_SECONDS + _PASS_SECONDS * entries + _SOLVE_SECONDS * m * ridges

    squares = 72 * m * m
    kept_grams = min(2**30, 56 * m * m) + min(2**26, 64 * m * m) if spectra > 4 else 0
    columns = 48 * min(2**25, m * ridges * (targets + 64)) + 40 * (targets + 2 * spectra) * p
    return Cost(
        flops=rotation + grams + spectra * (factors + solves),
        seconds=_DRAW_SECONDS * n * p + spectra * each,
        memory=8 * n * p + squares + kept_grams + columns + 64 * spectra * ridges * targets,
    )


def projected_cost(n: int, p: int, width: int, spectra: int, ridges: int, targets: int) -> Cost:
    """As if the width were alone. In a list, only the widest pays for the two QRs."""
    q, m = min(p, width), min(n, p, width)
    bases = 2 * p * width * q + 4 * n * p * q + 4 * n * m * width
    columns = ridges * (targets + 3)
    solves = _EIGENVECTORS * m**3 + 2 * (m + columns) * width * (2 * m + q)
    each = _SPECTRUM_SECONDS + _PASS_SECONDS * (p * (n + width) + columns * width)
    kept = min(2**28, (spectra - 1) * 8 * p * (n + 3 * width))
    return Cost(
        flops=spectra * (bases + solves),
        seconds=_DRAW_SECONDS * p * (n + width) + spectra * each,
        memory=24 * p * (n + 2 * width) + 72 * m * width + 48 * min(2**25, columns * p) + kept,
    )


def with_sine_tail(cost: Cost, n: int, spectra: int) -> Cost:
    """The series are looked up for each pair of points, in batches of spectra, and then rotated."""
    batches = math.ceil(spectra / max(1, 2**23 // n**2))
    lookups = 4e-3 + 1.5e-7 * n * n * batches + spectra * (5e-8 * n * n + 3e-4)
    return Cost(
        flops=cost.flops + 7 * spectra * n**3,
        seconds=cost.seconds + lookups,
        memory=cost.memory + 32 * n * n + 2**26,
    )
