"""Exact learning curves of kernel ridge regression."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sweep import plot as plot
    from sweep.analysis.fit import fit as fit
    from sweep.analysis.optimum import best_ridge as best_ridge
    from sweep.cells import Status as Status
    from sweep.errors import InputError as InputError
    from sweep.errors import RunError as RunError
    from sweep.model.kernel.spectrum import spectrum as spectrum
    from sweep.model.lookup import design as design
    from sweep.model.lookup import problem as problem
    from sweep.model.lookup import rates as rates
    from sweep.pipeline.run import run as run
    from sweep.solver.arrays import risk as risk
    from sweep.theory.bounds import bounds as bounds
    from sweep.theory.bounds import feature_constants as feature_constants
    from sweep.theory.equivalent import predict as predict

__version__ = "0.1.0"

# Loaded on first use, which keeps `import sweep` and `sweep --help` instant.
_HOMES = {
    "run": "pipeline.run",
    "fit": "analysis.fit",
    "best_ridge": "analysis.optimum",
    "risk": "solver.arrays",
    "design": "model.lookup",
    "problem": "model.lookup",
    "rates": "model.lookup",
    "spectrum": "model.kernel.spectrum",
    "predict": "theory.equivalent",
    "bounds": "theory.bounds",
    "feature_constants": "theory.bounds",
    "Status": "cells",
    "InputError": "errors",
    "RunError": "errors",
}
__all__ = ["plot"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("sweep.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'sweep' has no attribute {name!r}")
    return getattr(import_module(f"sweep.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
