"""What is swept: each model declares its axes and variables, and computes the cells of one sample."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sweep.model.base import Model

# Named, not imported: a worker or a fit loads only the model that it uses.
MODELS = {
    "spectral": "linear.spectral.Spectral",
    "bounds": "linear.bounds.Bounded",
    "arrays": "linear.fixed_spectrum.Arrays",
    "random-features": "linear.random_features.RandomFeatures",
    "kernel": "kernel.on_domain.KernelOnDomain",
    "spectrum": "kernel.nth_eigenvalue.KernelSpectrum",
    "data": "kernel.on_table.Data",
}


def model_class(name: str) -> "type[Model]":
    module, attribute = MODELS[name].rsplit(".", 1)
    return getattr(import_module(f"sweep.model.{module}"), attribute)
