"""Estimators other than ridge, as functions of the eigenvalues of K."""
