"""Posteriors for the problem that `bayeslin.cutoff` solves by selection."""
