"""What cannot be done with absorbed effects, each refused with a way out."""

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.data.columns import listed
from bayeslin.data.rank import triangular_factor
from bayeslin.errors import InputError
from bayeslin.families.links import Logit
from bayeslin.families.poisson import Poisson
from bayeslin.models.absorbed.groups import factors_of
from bayeslin.models.absorbed.specification import WithinSpecification
from bayeslin.models.regression.specification import Specification
from bayeslin.terms.absorbed import Factors

_ABSORBED = 1e-7
"""A column of whose spread the effects leave less than this is theirs, but for rounding."""
_ROUNDING = 1e-14
"""The same, as a share of its size."""
_SLACK = 100
"""For the error that the search for several factors' effects leaves in the response."""


def as_dummies(spec: Specification) -> str:
    """The way out that suits any model."""
    terms = " + ".join(
        ":".join(f"C({name})" for name in factor) for factor in spec.design.parts.absorbed
    )
    return f"write + {terms} in place of the part after the |, if the levels are few"


def check_model(spec: Specification) -> None:
    design, family, instead = spec.design, spec.family, as_dummies(spec)
    names = [each.factor for each in design.absorbed]
    logit = family.binary and isinstance(family.link, Logit)
    if not (family.least_squares or logit or isinstance(family, Poisson)):
        hint = ' For counts, family="poisson" has an interval that allows for overdispersion.'
        raise InputError(
            f"Effects cannot be absorbed for the {family.name} family with the {family.link.name} "
            "link: only for gaussian, poisson, and binomial with the logit link. Use one of those, "
            f"or {instead}." + hint * (family.can_separate and not family.binary)
        )
    if logit and len(names) > 1:
        raise InputError(
            f"A binary response has a conditional likelihood for one factor only; got "
            f"{listed(names)}. Keep the one with most levels after the |, and put the others "
            f"before it, as in + C({names[-1]})."
        )
    if design.groups:
        raise InputError(
            f"A formula cannot have both random and absorbed effects. Keep one kind, or {instead}."
        )
    if design.sampling_weights_column or design.strata_column:
        raise InputError(
            "Effects cannot be absorbed with sampling_weights= or strata=. Leave those out, or "
            f"{instead}."
        )
    if not family.least_squares:
        _check_priors(spec)


def _check_priors(spec: Specification) -> None:
    if spec.prior.jeffreys:
        raise InputError(
            "With absorbed effects, this prior is offered only for a Gaussian response. Leave "
            "prior unset: model.intervals() uses the matching prior, and serves separated data."
        )
    for smooth in spec.smooths:
        if smooth.learnt:
            raise InputError(
                f"With absorbed effects, prior={smooth.prior!r} on {smooth.label} is offered only "
                "for a Gaussian response. Leave it out, and the smooth's size is chosen for you."
            )


def check_identified(spec: WithinSpecification) -> None:
    """Refuse data that the effects leave nothing of, and name any column that they absorb."""
    design, taken = spec.design, spec.absorption
    factors = listed([each.factor for each in design.absorbed])
    if taken.w.sum() <= taken.rank:
        why = "no level has more rows than the effects need to fit it exactly"
        if not taken.live.any():
            why = "no level has both outcomes" if spec.family.binary else "every count is zero"
        raise InputError(
            f"The effects of {factors} leave nothing to estimate from: {why}. Absorb a factor "
            "whose levels have several rows that differ."
        )
    if spec.family.least_squares:
        left = spec.sample.y[0] - (0 if design.offset is None else design.offset)
        if np.abs(left).max() <= _ROUNDING * np.abs(design.y).max() * taken.stretch * _SLACK:
            raise InputError(
                f"The effects of {factors} fit {design.response} exactly, so nothing is left to "
                "explain. Absorb only factors within whose levels it varies."
            )
    names = [*design.names, *(term.variable for term in design.smooths)]
    curves = np.array([term.values for term in design.smooths]).reshape(-1, len(design.y))
    raw, within = np.vstack([design.x.T, curves]), spec.matrix.linear
    if len(curves):
        within = np.vstack([within, taken.within(curves)])
    floor = np.sqrt(len(design.y)) * np.maximum(
        _ABSORBED * raw.std(axis=1), _ROUNDING * np.abs(raw).max(axis=1)
    )
    r = triangular_factor(within.T)
    for j in np.flatnonzero(np.abs(r.diagonal()) <= floor)[:1]:
        if np.linalg.norm(r[:, j]) <= floor[j]:
            raise InputError(_absorbed(spec, names[j], raw[j], floor[j]))
        shares = np.abs(np.linalg.solve(r[:j, :j], r[:j, j])) * np.linalg.norm(r[:, :j], axis=0)
        involved = [names[i] for i in np.flatnonzero(shares > 1e-6 * shares.max())]
        raise InputError(
            f"Given the effects of {factors}, {names[j]!r} is a linear combination of "
            f"{listed(involved, 30)}, so their effects cannot be told apart. Remove one of them."
        )


def _absorbed(spec: WithinSpecification, name: str, column: Floats, floor: float) -> str:
    taken, absorbed = spec.absorption, spec.design.absorbed
    way_out = (
        "so it has no coefficient of its own. Remove it, or keep only its interaction with a "
        "column that varies."
    )
    for named, factor in zip(absorbed, factors_of(spec.design), strict=True):
        if np.linalg.norm(Factors((factor,)).within(column, taken.w)[taken.live]) <= floor:
            some = "" if taken.live.all() else " that carries information"
            return (
                f"{name!r} is absorbed by the effects of {named.factor}: it is constant within "
                f"each level{some}, {way_out}"
            )
    factors = listed([each.factor for each in absorbed])
    return f"{name!r} is absorbed by the effects of {factors} together, {way_out}"
