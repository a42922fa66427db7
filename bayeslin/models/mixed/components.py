"""The groups' sds, correlations and intraclass correlations, as they are reported."""

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.models.mixed.solution import MixedSolution

_LATENT_VARIANCE = {"logit": np.pi**2 / 3, "probit": 1.0, "cloglog": np.pi**2 / 6}
"""Of the noise that, added to the predictor and cut at zero, gives a binary response."""


def components(solution: MixedSolution, s: Floats, entries: Floats) -> dict[str, Floats]:
    """By name, at each column of the log scales `s` and the `entries` of L.

    A factor's intraclass correlation is its share of a row's variance on the link's scale, averaged
    over the rows if slopes vary. For counts the noise is that of a log-normal with their average
    mean and its variance (Nakagawa and Schielzeth).
    """
    spec, grouped, family = solution.spec, solution.grouped, solution.spec.family
    sigma, w = solution.own.batch.sigma(s), spec.sample.w[0]
    out = dict(zip(grouped.names, grouped.reported(entries, sigma), strict=True))
    for name, each, log in zip(spec.scale_names, family.free, s, strict=True):
        out[name] = each.value(log)
    root, shares = grouped.root(entries), {}
    for factor in grouped.factors:
        own, moments = root[factor.span], (factor.x * w) @ factor.x.T / w.sum()
        shares[f"icc({factor.name})"] = np.einsum("ab,acm,bcm->m", moments, own, own)
    noise: Floats | float
    if family.least_squares or family.binary:
        noise = _LATENT_VARIANCE.get(family.link.name, 1.0)
    else:
        level = family.first_predictor(np.array([w @ spec.sample.y[0] / w.sum()]), w.sum())
        noise = np.log1p(1 / family.expected_information(level, s.T)[..., 0])
    total = sum(shares.values()) + noise
    return out | {name: share / total for name, share in shares.items()}
