"""Regression on random projections of the features."""
