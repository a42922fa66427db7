"""A PyMC model's intervals, in the units of the user's own variables."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayeslin.arrays import Floats, numerical
from bayeslin.diagnostics.assessment import Assessment
from bayeslin.inference.effort import FIT
from bayeslin.inference.importance import by_weights
from bayeslin.inference.marginals import SCORES, Marginals
from bayeslin.models.pymc.density import Functions
from bayeslin.models.pymc.targets import Targets
from bayeslin.models.regression.engines import chain_marginals
from bayeslin.studies.intervals import Interval, credible, symmetric

_WEIGHTS = softmax(-(SCORES**2) / 2)
"""The trapezoid rule for an expectation over a table of quantiles."""


def intervals(
    functions: Functions,
    targets: Targets,
    marginals: Marginals,
    centre: Floats,
    se: Floats,
    level: float,
    truth: Floats,
) -> dict[str, Interval]:
    """The credible interval, and the `wald` interval of the Laplace Gaussian N(centre, se^2).

    The arguments describe `functionals @ theta`. A monotone map carries an interval's ends with
    it, so coverage is the same in either units.
    """

    def in_units(*values: Floats) -> Floats:
        return np.moveaxis(targets.in_units(functions, np.stack(values, axis=-1)), -1, 0)

    def carried(interval: Interval, estimate: Floats, scale: Floats) -> Interval:
        ends = in_units(interval.lower, interval.upper)
        increasing = in_units(truth[None] + 1)[0] >= in_units(truth[None])[0]
        score = np.where(increasing, interval.score, -interval.score)
        return Interval(estimate, scale, ends.min(axis=0), ends.max(axis=0), score)

    table = targets.in_units(functions, marginals.table)
    curved = np.array([bool(each.scale) for each in targets.chosen])
    mean = np.where(curved, table @ _WEIGHTS, marginals.mean + targets.offsets)
    sd = np.where(curved, np.sqrt((table - mean[..., None]) ** 2 @ _WEIGHTS), marginals.sd)
    below, mode, above = in_units(centre - se, centre, centre + se)
    return {
        "credible": carried(credible(marginals, level, truth), mean, sd),
        "wald": carried(symmetric(centre, se, level, truth), mode, np.abs(above - below) / 2),
    }


@numerical
def observed_intervals(
    functions: Functions, targets: Targets, assessment: Assessment, level: float
) -> pd.DataFrame:
    """Both kinds on the user's own data, by target and kind.

    Importance sampling gives the more precise ends, so it is used wherever NUTS has confirmed it.
    """
    subject, marginals = assessment.subject, None
    assert subject.draws is not None
    if not assessment.doubt:
        rng = np.random.default_rng(np.random.SeedSequence(assessment.seed, spawn_key=(9,)))
        marginals = by_weights(subject.pieces, subject.shares, subject.functionals, rng, FIT)
    marginals = marginals or chain_marginals(subject.draws @ subject.functionals.T)
    centre, se = subject.marginal.mean, np.sqrt(np.diag(subject.marginal.covariance))
    kinds = intervals(functions, targets, marginals, centre[None], se[None], level, centre)
    parts = ("estimate", "scale", "lower", "upper")
    tables = {
        kind: pd.DataFrame({part: getattr(each, part)[0] for part in parts}, targets.names)
        for kind, each in kinds.items()
    }
    return pd.concat(tables, names=["interval", "target"]).swaplevel().loc[list(targets.names)]
