"""Bayesian regression that tells you whether its error bars can be trusted."""

from bayeslin.errors import BayeslinWarning, InputError

__all__ = ["BayeslinWarning", "InputError"]
