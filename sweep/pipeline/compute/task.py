"""What runs on a worker."""

import hashlib
import pickle
import time
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from sweep import __version__
from sweep.cells import Cells, Grid
from sweep.model.base import Model

Outcome = dict[str, Cells] | str  # the cells, or why there are none
Call = tuple[str, int, int, Grid]


@cache
def build() -> str:
    """The version, and a hash of the code that decides the numbers."""
    package = Path(__file__).parents[2]
    files = sorted(
        path for part in ("solver", "theory", "model") for path in (package / part).rglob("*.py")
    )
    code = "".join(path.read_text(encoding="utf-8") for path in files)
    return f"{__version__} (build {hashlib.sha256(code.encode()).hexdigest()[:8]})"


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)

    # Freeing one large block raises glibc's thresholds, after which it reuses temporaries' pages.
    np.empty(32_000_000, dtype=np.uint8)
    return ThreadpoolController()


def compute(model: Model, calls: list[Call], threads: int) -> list[Outcome]:
    """Outcomes of the first calls, at least one. Stops early if they are slow, so finished ones reach the store."""
    outcomes, start = [], time.monotonic()
    with _blas().limit(limits=threads):
        for call in calls:
            outcomes.append(_attempt(model, call))
            if time.monotonic() - start > 2:
                break
    return outcomes


def _attempt(model: Model, call: Call, retries: int = 2) -> Outcome:
    try:
        cells, grid = model.compute(*call), call[3]
        shapes = {
            name: [len(grid[dim]) for dim in variable.dims]
            for name, variable in model.variables().items()
        }
        return {
            name: Cells(cells[name].values.reshape(shape), cells[name].status.reshape(shape))
            for name, shape in shapes.items()
        }
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"[:500]
    return _attempt(model, call, retries - 1) if retries else reason


_unpickled = lru_cache(maxsize=1)(pickle.loads)


def compute_pickled(model: bytes, calls: list[Any], threads: int) -> bytes:
    return pickle.dumps(compute(_unpickled(model), calls, threads), protocol=5)
