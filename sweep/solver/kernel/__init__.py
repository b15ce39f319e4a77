"""Kernel ridge regression from kernel matrices, and the integrals of its risk."""
