"""What each kind of interval is, for a reader who knows only what an interval is."""

from collections.abc import Iterable

from bayeslin.intervals import RULES

_STORED = {
    "debiased": "Wald's interval, moved by the estimate's predicted bias (from bayeslin 0.1.0)",
    "robust_hc3": "Wald's interval with the HC3 error (from bayeslin 0.1.0)",
    "robust_cr1": "Wald's interval with the CR1 error for clusters (from bayeslin 0.1.0)",
}
"""Only a checkpoint can hold these."""


def definitions(kinds: Iterable[str]) -> dict[str, str]:
    """Of those among `kinds` that bayeslin computes."""
    known = {name: rule.definition for name, rule in RULES.items()} | _STORED
    known["plug_in"] = (
        "the estimate at the chosen cutoff, give or take errors that ignore the choice"
    )
    return {kind: known[kind] for kind in dict.fromkeys(kinds) if kind in known}
