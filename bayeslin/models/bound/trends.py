"""A score test of whether a coefficient drifts: over time, or up an ordered scale."""

import numpy as np
from scipy.special import chdtrc

from bayeslin.arrays import Floats
from bayeslin.models.regression.specification import Specification

FALSE_ALARMS = 0.01
"""How often a right model may be warned about, over all its coefficients together."""


def trend_p_values(spec: Specification, own: Floats, drift: Floats) -> dict[str, float]:
    """By linear coefficient, from each row's scores at the MLE, one parameter to a row of each.

    `own` are the scores of the model's parameters, and `drift` those of each coefficient's trend.
    The variance is that of the rows' or the clusters' own scores, so dependence within a cluster
    raises no alarm.
    """
    design, frequency = spec.design, spec.sample.frequency[0]
    each, root = spec.sample.each[0], np.sqrt(frequency)
    own, drift = own * each, drift * each
    slopes = np.linalg.lstsq((own * root).T, (drift * root).T)[0]
    efficient = drift - slopes.T @ own
    if design.clusters is None:
        variance = efficient**2 @ frequency
    else:
        totals = np.array([np.bincount(design.clusters, row * frequency) for row in efficient])
        variance = np.vecdot(totals, totals)
    # Projection takes a share of the variance with it. The floor is for a score that is all error.
    variance *= spec.n_obs / max(spec.n_obs - len(own), 1)
    variance += 1e-12 * (drift**2 @ frequency) + 1e-300
    p_values = chdtrc(1, (efficient @ frequency) ** 2 / variance)
    named = zip(design.names, p_values.tolist(), strict=True)
    return {name: value for name, value in named if name not in design.baselines}


def drifting(p_values: dict[str, float]) -> str:
    """The coefficients whose trend is clear, in words; empty if there are none."""
    clear = [name for name, value in p_values.items() if value < FALSE_ALARMS / len(p_values)]
    clear.sort(key=p_values.__getitem__)
    return ", ".join(f"{name} (p = {max(p_values[name], 1e-300):.1g})" for name in clear[:8])
