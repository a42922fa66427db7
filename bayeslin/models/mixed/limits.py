"""The mixed models that cannot be fitted, each refused with its cause and a way out."""

from dataclasses import replace

import numpy as np

from bayeslin.errors import InputError
from bayeslin.models.mixed.batch import holders
from bayeslin.models.mixed.prior import GroupPrior
from bayeslin.models.mixed.structure import Structure
from bayeslin.models.regression.specification import Specification
from bayeslin.terms.grouped import Grouped, GroupingFactor

MOST_COLUMNS = 10
"""Of one factor. Its covariance then has 55 parameters."""
MOST_EFFECTS, MOST_CELLS = 1500, 20_000_000
"""Effects outside the leading factor, which are factorised together; and the leading factor's
effects times those and the coefficients."""
_GROUPS_PER_TERM = 4


def check_model(spec: Specification, grouped: Grouped) -> None:
    """What can be seen before the smooths are sized."""
    design, family, label = spec.design, spec.family, spec.design.groups[0].label
    if not family.takes_groups or design.censoring:
        raise InputError(
            f"Random effects such as {label} need a gaussian, binomial, poisson or "
            "negative_binomial response, without censoring. Remove the term, and allow for the "
            f"groups with cluster={design.groups[0].factor!r}."
        )
    if design.absorbed or design.sampling_weights_column or design.strata_column:
        raise InputError(
            f"{label} cannot stand beside absorbed effects, sampling weights or strata. Remove the "
            f"term, and allow for the groups with cluster={design.groups[0].factor!r}."
        )
    if spec.prior.jeffreys or spec.prior.matching:
        raise InputError(
            f"That prior is not defined beside {label}. Leave prior unset, or use bl.priors.Normal."
        )
    for smooth in spec.smooths:
        if smooth.learnt:
            raise InputError(
                f"{smooth.label} cannot learn its prior beside {label}. Leave its prior unset."
            )
    for factor in grouped.factors:
        _check_factor(spec, factor)
    leading, effects = grouped.factors[0], sum(each.size for each in grouped.factors[1:])
    if effects > MOST_EFFECTS or leading.size * (effects + len(spec.matrix.names)) > MOST_CELLS:
        raise InputError(
            f"{leading.name} has {leading.size:,} effects, beside {effects:,} of other factors and "
            f"{len(spec.matrix.names):,} columns. The limits are {MOST_EFFECTS:,} other "
            f"effects, and {MOST_CELLS:,} for the first number times the sum of the others. Keep "
            "one factor and name the other in cluster=, or absorb them, as in y ~ x | g + h."
        )


def _check_factor(spec: Specification, factor: GroupingFactor) -> None:
    name, family, columns = factor.name, spec.family, len(factor.x)
    if factor.count < 2:
        raise InputError(f"{name} has one group, so its effects cannot vary. Remove its term.")
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{columns} coefficients vary by {name}, above the limit of {MOST_COLUMNS}. For the "
            f"levels of a factor f, write (1 | {name}) + (1 | {name}:f)."
        )
    if not np.isfinite(factor.x).all() or np.linalg.matrix_rank(factor.x @ factor.x.T) < columns:
        raise InputError(
            f"Of the coefficients that vary by {name}, one is constant or repeats others, so their "
            f"variances cannot be told apart. A second term needs a 0, as in (0 + x | {name})."
        )
    largest = np.bincount(factor.codes, spec.sample.w[0]).max()
    noisy = family.binary or bool(family.free)
    if noisy and largest <= (columns if family.least_squares else 1):
        raise InputError(
            f"No group of {name} has more rows than effects ({columns}), so the effects cannot be "
            "told from the noise. Remove the term, or a slope from it."
        )


def check_identified(structure: Structure, prior: GroupPrior) -> None:
    for column, (name, factor) in enumerate(prior.grouped.columns):
        if structure.freedom[column] < 1 and column not in prior.sds:
            raise InputError(
                f"The coefficients already give every group of {factor} its own {name}, so the "
                f"data say nothing of sd({name} | {factor}). Remove the term or a predictor that "
                "is constant within groups, or give that sd a prior such as bl.priors.HalfNormal."
            )


def with_group_caps(spec: Specification, grouped: Grouped) -> Specification:
    """Sizing sees rows, not groups. Left alone it would spend every group on a smooth of theirs."""
    smooths = []
    for smooth, term in zip(spec.smooths, spec.design.smooths, strict=True):
        values = np.unique(term.values, return_inverse=True)[1]
        counts = [f.count for f in grouped.factors if holders(f.codes, values) is not None]
        cap = min([smooth.cap, *(max(count // _GROUPS_PER_TERM, 1) for count in counts)])
        smooths.append(replace(smooth, cap=cap))
    return replace(spec, matrix=replace(spec.matrix, smooths=tuple(smooths))) if smooths else spec
