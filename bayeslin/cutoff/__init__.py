"""Where to stop a sum of noisy terms: the rules of Golubev, Goldenshluger-Lepski and Akaike."""

from bayeslin.cutoff.paths import select_path
from bayeslin.cutoff.result import Selection, Trace
from bayeslin.cutoff.rules import RULES
from bayeslin.cutoff.sequences import select

__all__ = ["RULES", "Selection", "Trace", "select", "select_path"]
