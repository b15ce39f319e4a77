"""Ridge regression on whitened features with a known spectrum."""
