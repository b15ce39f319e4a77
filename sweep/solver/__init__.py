"""Exact bias and variance of one sample."""
