"""Exponents, verdicts and the effect of noise. Takes datasets, not paths."""
