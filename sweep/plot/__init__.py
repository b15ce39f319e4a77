"""Figures. Each function takes a dataset, accepts `ax`, and returns the figure."""

import lazy_loader

# Loaded on first use, so that checking a workflow's figures does not wait for Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
