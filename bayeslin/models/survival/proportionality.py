"""Whether hazards are proportional, by Grambsch and Therneau's test on the ranks of the times."""

import numpy as np

from bayeslin.families.cox import Cox
from bayeslin.families.risk_sets import Risks, RiskSets
from bayeslin.inference.newton import maximise
from bayeslin.models.bound.trends import trend_p_values
from bayeslin.models.regression.bound import density_of
from bayeslin.models.regression.columns import Columns
from bayeslin.models.regression.penalty import Penalty
from bayeslin.models.regression.solution import Solution

_CONSTANT = 1e-9
"""Working columns have unit size, so a direction with less variance than this is the intercept."""


def hazard_trends(solution: Solution) -> dict[str, float]:
    """A parametric model is tested at Cox's fit, so that a wrong baseline raises no alarm."""
    spec, density = solution.spec, solution.estimate.density
    theta = solution.estimate.mode.point
    if not isinstance(density.family, Cox):
        if spec.sample.sampling is not None:  # Efron's ties need whole weights
            return {}
        centred = density.columns.t - density.columns.t.mean(axis=1, keepdims=True)
        sizes, axes = np.linalg.eigh(centred @ centred.T / density.columns.n)
        columns = Columns(axes[:, sizes > _CONSTANT].T @ centred)
        if not columns.p:
            return {}
        cox, flat = Cox(Cox.links[0], {}), Penalty.of_ridge(np.zeros(columns.p))
        density = density_of(cox, columns, None, spec.sample, flat)
        theta = maximise(density, np.zeros((1, columns.p)), tolerance=1e-6).point
    assert isinstance(density.family, Cox)
    sets: RiskSets = density.family.sets
    risks, times = Risks.of(sets, density.predictor(theta)), sets.sorted(density.y)[0, sets.last[0]]
    ranks = np.searchsorted(np.sort(times), times) / len(times)
    t, x = density.columns.t, spec.design.x - spec.design.x.mean(axis=0)
    means = risks.mean(design := sets.sorted(t[:, None]))
    own, drift = (
        sets.unsorted(risks.residuals(design, means, weights))[:, 0]
        for weights in (1.0, ranks - ranks.mean())
    )
    return trend_p_values(spec, own, np.linalg.lstsq(t @ t.T, t @ x)[0].T @ drift)
