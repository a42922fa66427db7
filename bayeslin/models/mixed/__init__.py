"""Regressions with random effects, which are integrated out of the likelihood."""
