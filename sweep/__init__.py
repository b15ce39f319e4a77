"""Exact learning curves of kernel ridge regression."""

__version__ = "0.1.0"
