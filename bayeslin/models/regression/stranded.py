"""Whether resampling can judge an effect that is averaged over all the rows."""

import numpy as np
from scipy.linalg import null_space

from bayeslin.models.regression.specification import Specification
from bayeslin.targets.standardised import CurvedEffect

_TRIALS = 20
_NEGLIGIBLE = 0.25
"""Over the root of the number of units, the share of the rows that a resample may leave without a
coefficient. A row's effect is off by perhaps a quarter of the response's sd, so this moves the
average by under a tenth of its standard error."""
_MOVED = 1e-4
"""A row that a lost direction moves by less is moved only by rounding."""


def strands_rows(spec: Specification) -> str:
    """Why not, if resamples lose the levels of many rows; otherwise nothing.

    Every resample is averaged over the same rows, the user's, as its true value is. A row whose
    level it has lost is then given another level's predictor.
    """
    effects = [each.name for each in spec.targets.members if isinstance(each, CurvedEffect)]
    if not effects:
        return ""
    clusters, frequency = spec.design.clusters, spec.sample.frequency[0]
    t, w = spec.matrix.working[: spec.matrix.n_linear], spec.sample.w[0]
    rng, share = np.random.default_rng(0), 0.0
    for _ in range(_TRIALS):
        if clusters is None:
            kept = rng.poisson(frequency) > 0
        else:
            kept = (rng.poisson(1, spec.n_clusters) > 0)[clusters]
        if len(lost := null_space((t * kept) @ t.T, 1e-9).T):
            share += w @ (np.abs(lost @ t).max(axis=0) > _MOVED) / (w.sum() * _TRIALS)
    if share * np.sqrt(spec.n_clusters or spec.n_obs) < _NEGLIGIBLE:
        return ""
    return (
        f"{effects[0]} is averaged over every row, and a resample loses the levels of about "
        f"{share:.0%} of them"
    )
