"""Regressions with a free effect for each level of some factors: `y ~ x | firm + year`."""
