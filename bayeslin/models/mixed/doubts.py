"""Signs of trouble in a mixed model that cost no simulation, each as a sentence."""

import numpy as np

from bayeslin.arrays import numerical
from bayeslin.models.mixed.density import FAST_COLUMNS, FAST_EFFECTS
from bayeslin.models.mixed.solution import MixedSolution
from bayeslin.models.regression import doubts
from bayeslin.terms.grouped import LARGEST_SD

_VERY_FEW, _FEW = 4, 15
"""Degrees of freedom between groups. Below the first, the posterior has little but its prior for
an sd. Below the second, Wald's 95% interval for a group-level coefficient covers under 93%."""
_DRIFT = 0.5
"""In standard errors. A 95% interval that is off centre by this much covers 92%."""
_LEAST_RATIO = 1.15
"""Errors too small by less than this still leave 91% coverage."""


@numerical
def about_model(solution: MixedSolution) -> list[str]:
    """What holds for the maximum and the posterior alike."""
    out, structure = doubts.about_estimate(solution.pooled), solution.own.batch.structure
    spec, w = solution.spec, solution.spec.sample.w[0]
    for factor in solution.grouped.factors if spec.family.binary else ():
        share = np.bincount(factor.codes, w * spec.sample.y[0]) / np.bincount(factor.codes, w)
        mixed = int(((share > 0) & (share < 1)).sum())
        if mixed <= factor.count - structure.freedom[factor.span.start]:
            out.append(
                f"Only {mixed:,} of the {factor.count:,} groups of {factor.name} hold both "
                "outcomes, so the data put no upper limit on their sd, and the coefficients grow "
                f"with it. Only its prior ends it, by default near {LARGEST_SD:g}."
            )
    return out


@numerical
def about_maximum(solution: MixedSolution) -> list[str]:
    best, grouped, out = solution.own.maximum, solution.grouped, []
    values = grouped.reported(best.cases.entries * ~best.at_zero)[:, 0]
    for j in np.flatnonzero(best.at_zero[:, 0]):
        name, factor = grouped.columns[grouped.rows[j]]
        if values[j] == 0:
            finding = (
                f"{grouped.names[j]} is estimated at zero: the groups differ no more than their "
                "own noise explains"
            )
        else:
            finding = (
                f"The covariance of the effects of {factor} is estimated as singular: the data "
                f"cannot tell {name} from a fixed function of the others"
            )
        out.append(
            f"{finding}. The standard errors take that as known, and are too small if it is not. "
            "The posterior and model.intervals() allow for the doubt."
        )
    if best.shape_at_limit.any() and not solution.pooled.estimate.at_boundary().any():
        out.append(
            "The random effects explain all the overdispersion, so the shape has no finite "
            "estimate. The coefficients' estimates are those of the Poisson model."
        )
    return out + [
        f"{fact}, so estimate ± 1.96 se is too short for what varies between groups. Use "
        "model.intervals()."
        for fact in _few(solution, _FEW)
    ]


@numerical
def about_posterior(solution: MixedSolution) -> list[str]:
    spec, posterior = solution.spec, solution.posterior
    out = [
        f"{fact}, so the data say little of how the groups vary. Intervals for what differs "
        "between groups are wide, and depend on the prior for the groups' sd."
        for fact in _few(solution, _VERY_FEW)
    ]
    if posterior.note:
        out.append(
            "A flat prior would give no posterior, so the separated directions get a weak normal "
            "prior that does not depend on units. The check compares with the Laplace Gaussian."
        )
    if spec.prior.coefficients:
        errors = solution.own.errors(spec.targets)
        means = posterior.locate(spec.targets).value(posterior.moments(0).mean)
        moves = np.abs(means - errors.estimate[0]) / errors.se[0]
        named = zip(spec.targets.names, moves, strict=True)
        if listed := [f"{name} by {move:.1f}" for name, move in named if move > _DRIFT]:
            out.append(f"The prior moves {', '.join(listed)} standard errors from the MLE.")
    return out


@numerical
def about_noise(solution: MixedSolution) -> list[str]:
    """Where leaving out groups shows more error than the model's, beyond what chance explains."""
    targets, own = solution.spec.targets, solution.own
    se, found = own.errors(targets).se[0], own.jackknife(targets)
    by_chance = np.maximum(np.exp(3 / np.sqrt(2 * found.df[0])), _LEAST_RATIO)
    wide = np.flatnonzero(found.adjusted[0] / se > by_chance)
    if not wide.size:
        return []
    listed = [f"{targets.names[j]} ({found.se[0, j]:.3g} against {se[j]:.3g})" for j in wide]
    return [
        f"Leaving out each group shows far more error than the model expects for "
        f"{', '.join(listed)}. If its effect differs between groups, add a random slope, as in "
        "(1 + x | g). model.intervals() allows for the extra error."
    ]


def about_reach(solution: MixedSolution, seconds: float) -> str:
    """For a model that the fast engine cannot fit."""
    structure = solution.own.batch.structure
    time = f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:.0f} minutes"
    return (
        f"The fast engine takes up to {FAST_COLUMNS} effects a group, and {FAST_EFFECTS} outside "
        f"the largest factor; this model has {len(structure.leading.x)} and {structure.effects:,}. "
        f"NUTS will fit it, in about {time} on one core."
    )


def _few(solution: MixedSolution, least: int) -> list[str]:
    freedom = solution.own.batch.structure.freedom
    return [
        f"{factor.name} has only {factor.count} groups, which leaves {left:.0f} "
        f"degree{'s' * (left != 1)} of freedom between them"
        for factor in solution.grouped.factors
        if (left := float(freedom[factor.span].min())) < least
    ]
