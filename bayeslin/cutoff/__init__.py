"""Where to stop a sum of noisy terms: the rules of Golubev, Goldenshluger-Lepski and Akaike."""

from bayeslin.cutoff.linear import select_linear
from bayeslin.cutoff.paths import select_path
from bayeslin.cutoff.result import LinearSelection, Selection, SequenceSelection, Trace
from bayeslin.cutoff.rules import RULES
from bayeslin.cutoff.sequences import select
from bayeslin.cutoff.theory import Oracle, RiskBound, oracle, risk_bound

__all__ = [
    "RULES",
    "LinearSelection",
    "Oracle",
    "RiskBound",
    "Selection",
    "SequenceSelection",
    "Trace",
    "oracle",
    "risk_bound",
    "select",
    "select_linear",
    "select_path",
]
