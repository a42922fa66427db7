"""Posteriors for the problem that `bayeslin.cutoff` solves by selection, and their comparison."""

from bayeslin.sequence.comparison import Comparison, compare
from bayeslin.sequence.posteriors import SequencePosterior, posterior
from bayeslin.sequence.priors import RandomTruncation, Sobolev, Truncated

__all__ = [
    "Comparison",
    "RandomTruncation",
    "SequencePosterior",
    "Sobolev",
    "Truncated",
    "compare",
    "posterior",
]
