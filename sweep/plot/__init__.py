"""Figures. Each function takes a dataset, accepts `ax`, and returns the figure."""

from sweep.plot.bounds import master_bounds
from sweep.plot.curves import learning_curves, ridge_curves
from sweep.plot.exponents import exponents
from sweep.plot.phase import phase_diagram

__all__ = ["exponents", "learning_curves", "master_bounds", "phase_diagram", "ridge_curves"]
