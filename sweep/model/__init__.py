"""What is swept: each model declares its axes and variables, and computes the cells of one sample."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sweep.model.base import Model

# Named, not imported: a worker or a fit loads only the model that it uses.
MODELS = {
    "spectral": "spectral.Spectral",
    "bounds": "bounded.Bounded",
    "arrays": "arrays.Arrays",
    "random-features": "random_features.RandomFeatures",
    "kernel": "kernel.KernelOnDomain",
    "spectrum": "harmonics.KernelSpectrum",
    "data": "data.Data",
}


def model_class(name: str) -> "type[Model]":
    module, attribute = MODELS[name].split(".")
    return getattr(import_module(f"sweep.model.{module}"), attribute)
