"""The built-in models, by name."""

from importlib import import_module
from typing import Any

from sweep.model.base import Model

# Named, not imported: a worker or a fit loads only the model that it uses.
MODELS = {
    "spectral": "sweep.model.linear.spectral.Spectral",
    "bounds": "sweep.model.linear.bounds.Bounded",
    "arrays": "sweep.model.linear.fixed_spectrum.Arrays",
    "random-features": "sweep.model.linear.random_features.RandomFeatures",
    "kernel": "sweep.model.kernel.on_domain.KernelOnDomain",
    "spectrum": "sweep.model.kernel.nth_eigenvalue.KernelSpectrum",
    "data": "sweep.model.table.data.Data",
}


def model_class(name: str) -> type[Model]:
    module, _, attribute = MODELS[name].rpartition(".")
    return getattr(import_module(module), attribute)


def name_of(kind: type[Model]) -> str:
    """A built-in model's name in workflows, or that of the user's class."""
    names = {path: name for name, path in MODELS.items()}
    if kind.__name__ in MODELS:  # a user's class must not pass for the built-in model
        return f"class {kind.__name__}"
    return names.get(f"{kind.__module__}.{kind.__name__}", kind.__name__)


def is_built_in(definition: Any) -> bool:
    """Whether a function or class is the package's own."""
    return str(getattr(definition, "__module__", "")).startswith("sweep.")
